"""The names of splits as parts of file names."""

from __future__ import annotations

import re
from collections.abc import Iterable


def safe_names(splits: Iterable[str]) -> dict[str, str]:
    """A name for each split that any file system takes. No two splits get the same one, or one would be lost."""
    names: dict[str, str] = {}
    for split in splits:
        name = re.sub(r"[^\w.+= -]", "_", split).lstrip(".")
        while name in names.values():
            name += "_"
        names[split] = name
    return names
