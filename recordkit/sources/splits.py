"""What the VOC and YOLO readers share about splits and about reading many small files."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from recordkit.core.errors import UsageError
from recordkit.core.text import some_of

T = TypeVar("T")

_SPLIT_FOLDER = re.compile(r"(?i)(?:^|/)((?:train(?:ing|val)?|val(?:id|idation)?|test(?:ing)?)[-_]?\d*)/")
_BATCH = 500


def split_folder(path: str) -> str | None:
    """The folder in a relative path that is named after a split."""
    match = _SPLIT_FOLDER.search(path)
    return match[1] if match else None


def choose_split(splits: Mapping[str, T], image_set: str | None, path: str) -> dict[str, T]:
    if image_set is None:
        return dict(splits)
    name = image_set.removesuffix(".txt")
    if name not in splits:
        known = some_of(sorted(splits, key=lambda name: (len(name), name)), len(splits), 8)
        raise UsageError(f"{path} has no image set {image_set!r}; it has {known}")
    return {name: splits[name]}


def batches(items: Sequence[T], size: int = _BATCH) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
