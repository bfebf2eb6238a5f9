"""Dividing samples into splits by their folders, and choosing the split that `--image-set` names."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from recordkit.core.errors import UsageError
from recordkit.core.text import some_of
from recordkit.layout.splits import default_split, is_split_name, split_in, splits_by_folder

T = TypeVar("T")


def divide_by_folder(samples: Mapping[str, T], root: str, place: Callable[[str], str] = str) -> dict[str, list[T]]:
    """`samples` are by their paths below `root`. `place` gives the part of such a path that may tell a split."""
    split_of = splits_by_folder(set(map(place, samples)), default_split(root))
    splits: dict[str, list[T]] = {}
    for name, sample in samples.items():
        splits.setdefault(split_of[place(name)], []).append(sample)
    return splits


def choose_split(splits: Mapping[str, T], image_set: str | None, path: str) -> dict[str, T]:
    """The splits that `--image-set` means. Where none has that very name, `val` also means `valid` and `val2017`."""
    if image_set is None:
        return dict(splits)
    name = image_set.removesuffix(".txt")
    chosen = [name] if name in splits else [own for own in splits if is_split_name(own) and split_in(own) == name]
    if not chosen:
        known = some_of(sorted(splits, key=lambda name: (len(name), name)), len(splits), 8)
        raise UsageError(f"{path} has no image set {image_set!r}; it has {known}")
    return {own: splits[own] for own in chosen}
