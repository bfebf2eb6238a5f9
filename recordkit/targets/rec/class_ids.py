"""The class ids of a pack: those of merged sources follow one another, and those of the packs beside it hold."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from recordkit import storage
from recordkit.core.sample import Sample
from recordkit.core.text import printable
from recordkit.layout.packs import packs_in, read_class_names
from recordkit.layout.splits import split_in
from recordkit.sources.dataset import Dataset


def samples_of(dataset: Dataset) -> list[Sample]:
    return [sample for samples in dataset.splits.values() for sample in samples]


def merge_classes(datasets: Sequence[Dataset], notes: list[str]) -> dict[int, str]:
    """Raise each dataset's labels past those before it, and return the names. Detection sets share their classes."""
    names: dict[int, str] = {}
    first_label = 0
    for dataset in datasets:
        shift = first_label if dataset.task == "classification" else 0
        if shift:
            notes.append(f"The labels of {dataset.path} are raised by {shift:,}.")
            _relabel(samples_of(dataset), shift.__add__)
        names |= {category.id + shift: category.name for category in dataset.categories if category.id is not None}
        if dataset is not datasets[-1]:
            labels = (sample.label for sample in samples_of(dataset) if sample.label is not None)
            first_label = max(first_label, max(labels, default=-1) + 1)
    return names


def pin_classes(samples: Sequence[Sample], names: dict[int, str], path: str, notes: list[str]) -> dict[int, str]:
    """Give each class the id that it has in the packs beside `path`, if those are splits of the same data."""
    folder, known = storage.parent(path), dict[int, str]()
    for other in packs_in(folder):
        theirs = read_class_names(storage.join(folder, other)) if other != storage.name(path) else {}
        is_related = (split_in(other) and split_in(storage.name(path))) or set(theirs.values()) & set(names.values())
        known = max(known, theirs, key=len) if is_related else known
    ids = {name: label for label, name in known.items()}
    if not names or not known or len(ids) < len(known) or len(set(names.values())) < len(names):
        return names  # Where a name stands for two classes, it cannot tell their ids.
    added = [name for name in map(printable, names.values()) if name not in ids]
    ids |= {name: label for label, name in enumerate(added, max(known) + 1)}
    moved = {label: ids[printable(name)] for label, name in names.items()}
    if any(old != new for old, new in moved.items()):
        notes.append(f"The class ids follow those of the packs already in {folder}.")
        _relabel(samples, lambda label: moved.get(label, label))
    return {label: name for name, label in ids.items()}


def _relabel(samples: Iterable[Sample], new_label: Callable[[int], int]) -> None:
    for sample in samples:
        if sample.label is not None:
            sample.label = new_label(sample.label)
            sample.vector = sample.vector and [float(sample.label), *sample.vector[1:]]
