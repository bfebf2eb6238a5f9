"""The class ids of `recordkit pack`: those of its sources follow one another, and those of the packs beside it hold."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from recordkit.core.errors import UsageError
from recordkit.core.sample import Sample
from recordkit.core.text import printable
from recordkit.layout.labelmap import LabelMap
from recordkit.sources.dataset import Dataset
from recordkit.sources.parts import Part, SampleList
from recordkit.targets.numbering import Numbering, OutputClasses
from recordkit.targets.rec import Pack
from recordkit.targets.target import Job


class MergedPack(Pack):
    """One pack of all the sources, whatever their splits are called."""

    def __init__(self, job: Job) -> None:
        first = job.inputs.datasets[0]
        for dataset in job.inputs.datasets:
            if (dataset.task == "detection") != (first.task == "detection"):
                raise UsageError(
                    f"{dataset.path} and {first.path} cannot be merged: only one of them has detection labels"
                )
        super().__init__(job)

    def parts_by_split(self) -> dict[str, list[Part]]:
        return {"train": [SampleList(d.origin("train"), samples_of(d)) for d in self.inputs.datasets]}

    def settle(self, known: dict[int, str]) -> OutputClasses:
        datasets, notes = self.inputs.datasets, self.job.report.notes
        names = _merge_classes(datasets, notes)
        ids = {name: label for label, name in known.items()}
        # Where a name stands for two classes, it cannot tell their ids.
        if names and known and len(ids) == len(known) and len(set(names.values())) == len(names):
            added = [name for name in map(printable, names.values()) if name not in ids]
            ids |= {name: label for label, name in enumerate(added, max(known) + 1)}
            moved = {label: ids[printable(name)] for label, name in names.items()}
            if any(old != new for old, new in moved.items()):
                notes.append(f"The class ids follow those of the packs already in {self.job.folder}.")
                _relabel((sample for dataset in datasets for sample in samples_of(dataset)), lambda n: moved.get(n, n))
            names = {label: name for name, label in ids.items()}
        return OutputClasses(Numbering(), LabelMap(), LabelMap(names))


def samples_of(dataset: Dataset) -> list[Sample]:
    return [sample for samples in dataset.splits.values() for sample in samples]


def _merge_classes(datasets: Sequence[Dataset], notes: list[str]) -> dict[int, str]:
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


def _relabel(samples: Iterable[Sample], new_label: Callable[[int], int]) -> None:
    for sample in samples:
        if sample.label is not None:
            sample.label = new_label(sample.label)
            sample.vector = sample.vector and [float(sample.label), *sample.vector[1:]]
