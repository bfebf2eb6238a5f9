"""What the VOC and YOLO readers share about choosing a split and about reading many small files."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from recordkit.core.errors import UsageError
from recordkit.core.text import some_of

T = TypeVar("T")

_BATCH = 500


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
