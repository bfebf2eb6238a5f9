"""The names of splits as parts of file names."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from recordkit.core.errors import UsageError
from recordkit.options.option import Option, Settings


def _series_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+= -]{0,150}", name):
        raise UsageError(f"--name {name!r} becomes a file name; use letters, digits and . _ -")
    return name


NAME: Option[str | None] = Option(
    "name",
    str,
    None,
    "The name for the output's split, or a prefix if there are several splits.",
    "NAME",
    parse=_series_name,
    topic="output",
)


def series_names(splits: Collection[str], settings: Settings) -> dict[str, str]:
    """The name of the series that each split is written as."""
    given, safe = settings[NAME], safe_names(splits)
    if given is None:
        return safe
    return {split: f"{given}_{name}" if len(splits) > 1 else given for split, name in safe.items()}


def safe_names(splits: Iterable[str]) -> dict[str, str]:
    """A name for each split that any file system takes. No two splits get the same one, or one would be lost."""
    names: dict[str, str] = {}
    for split in splits:
        name = re.sub(r"[^\w.+= -]", "_", split).lstrip(".")
        while name in names.values():
            name += "_"
        names[split] = name
    return names
