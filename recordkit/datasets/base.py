"""What all three record datasets share: their transforms, and what they can tell of their labels."""

from __future__ import annotations

import functools
import itertools
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from recordkit.containers.cache import CachedColumns, Int64s, cached
from recordkit.containers.window import Window
from recordkit.core.errors import UsageError
from recordkit.core.sample import Sample, StoredFile
from recordkit.datasets.errors import Substituting, Substitutions, UnusableError
from recordkit.datasets.items import Items
from recordkit.datasets.random_access import RandomAccess

BACKGROUND = "__background__"
MOST_CLASSES = 50_000_000
"""`classes` has an entry for every id up to the highest, so ids that are hashes would fill the memory."""
_LABEL_BATCH = 1 << 16


class _TransformAttribute:
    """A transform that can be read and set, as on torchvision's datasets."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, dataset: RecordDataset | None, owner: type | None = None) -> Any:
        if dataset is None:
            return self
        own = vars(dataset)
        return own[self._name] if self._name in own else getattr(dataset._items.transforms, self._name)

    def __set__(self, dataset: RecordDataset, transform: Any) -> None:
        if not hasattr(dataset, "_items") or dataset._belongs_to_subclass(self._name):
            vars(dataset)[self._name] = transform
        else:
            dataset._items = dataset._items.with_transforms(**{self._name: transform})
            vars(dataset).pop(self._name, None)


class RecordDataset(Substituting):
    transform = _TransformAttribute()
    target_transform = _TransformAttribute()
    transforms = _TransformAttribute()

    def __init__(self, items: Items, sources: Sequence[StoredFile]) -> None:
        self._items, self._sources = items, sources
        self._substitutions = Substitutions(items.options.on_error)
        self._labels: CachedColumns | None = None

    # These are cached properties, which unlike plain ones leave a subclass free to set attributes of the same names.

    @functools.cached_property
    def labels(self) -> Int64s:
        """The class of each item, of each box, or of each mask's regions. Read once, and cached on disk.

        Under `on_error="substitute"`, a record whose class cannot be read has -1.
        """
        return self._label_columns()["labels"]

    @functools.cached_property
    def num_classes(self) -> int:
        """The highest label plus one."""
        return int(self._label_columns()["labels"].max(initial=-1)) + 1

    @functools.cached_property
    def targets(self) -> list[Any]:
        """One entry for each item: its class, or the list of the classes of its boxes or in its mask."""
        labels: list[Any] = self._label_columns()["labels"].tolist()
        if not self._items.has_regions:
            return labels
        ends = itertools.accumulate(self._label_columns()["counts"].tolist(), initial=0)
        return [labels[start:stop] for start, stop in itertools.pairwise(ends)]

    @functools.cached_property
    def classes(self) -> list[str]:
        """The name of each label, so that `classes[label]` is its name. A label without a name has its number."""
        offset = self._items.label_offset
        names = {label + offset: name for label, name in self._class_names().items()}
        if self._items.target == "boxes":
            names.setdefault(0, BACKGROUND)
        count = max(self.num_classes, max(names, default=-1) + 1)
        if count > MOST_CLASSES:
            raise UsageError(f"the highest label is {count - 1:,}, which is too high for a list of classes")
        return [names.get(label) or str(label - offset) for label in range(count)]

    @abstractmethod
    def _all_samples(self) -> Iterator[tuple[int, Sample]]:
        """Every record with its position, in the order in which the files can be read fastest."""

    @abstractmethod
    def _belongs_to_subclass(self, name: str) -> bool:
        """Whether a transform of this name is left to a subclass that makes its own items, and so applies it."""

    def _is_stored_in_order(self) -> bool:
        """Whether `_all_samples` goes by position."""
        return True

    def _class_names(self) -> dict[int, str]:
        """By the ids that the records hold. A subclass first asks the files beside them."""
        names: dict[int, str] = {}
        self._label_columns()  # Raises for a dataset that has no labels.
        for _, sample in self._all_samples():
            for label, name in [(sample.label, sample.label_name), *((o.label, o.name) for o in sample.objects or ())]:
                if label is not None and name:
                    names.setdefault(label, name)
        return names

    def _label_columns(self) -> CachedColumns:
        if self._labels is None:
            target, options = self._items.target, self._items.options
            if self._items.gives_dicts:
                raise UsageError(f"with target={target!r} there are no labels")
            purpose = f"labels and counts {target} {options.label_offset} {options.keep_crowd} {options.on_error}"
            self._labels = cached(purpose, self._sources, self._read_labels)
        return self._labels

    def _read_labels(self) -> Iterator[dict[str, Any]]:
        if self._is_stored_in_order():
            yield from ({"labels": labels, "counts": counts} for _, labels, counts in self._label_batches())
            return
        positions, labels, counts = (np.concatenate(column) for column in zip(*self._label_batches(), strict=True))
        yield {"labels": labels[positions.repeat(counts).argsort(kind="stable")], "counts": counts[positions.argsort()]}

    def _label_batches(self) -> Iterator[tuple[Int64s, Int64s, Int64s]]:
        """The positions of some records, their labels end to end, and how many each has."""
        rows = ((position, self._labels_of(position, sample)) for position, sample in self._all_samples())
        while batch := list(itertools.islice(rows, _LABEL_BATCH)):
            yield (
                np.array([position for position, _ in batch], np.int64),
                np.array([label for _, labels in batch for label in labels], np.int64),
                np.array([len(labels) for _, labels in batch], np.int64),
            )

    def _labels_of(self, position: int, sample: Sample) -> list[int]:
        try:
            return self._items.labels(sample)
        except UnusableError as unusable:
            if self._items.options.is_strict:
                raise self._error(position, unusable.defect) from None
            return [] if self._items.has_regions else [-1]


class IndexedDataset(RecordDataset, RandomAccess):
    """What the map-style datasets of packs and of plain shards share."""

    def __init__(self, items: Items, length: int, sources: Sequence[StoredFile]) -> None:
        super().__init__(items, sources)
        self._length = length

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker maps the cached labels again, and so needs no copy of them."""
        is_ours = self._labels is not None and vars(self).get("labels") is self._labels["labels"]
        return {name: value for name, value in vars(self).items() if name != "labels" or not is_ours}

    def _transformed(self, item: Any) -> Any:
        return self._items.transform(item)

    def _belongs_to_subclass(self, name: str) -> bool:
        return name != "transform" and type(self).__getitem__ is not IndexedDataset.__getitem__

    def _images_and_classes(self, positions: Sequence[int]) -> list[tuple[bytes, int] | None]:
        """A short cut past `_sample_at` and `Items` for small images. None for a record that must take those."""
        return [None] * len(positions)

    @abstractmethod
    def _locate(self, position: int) -> tuple[StoredFile, int]:
        """The record's file, and its offset there."""

    @abstractmethod
    def _sample_at(self, position: int, window: Window | None = None) -> Sample:
        """The sample, with its checksums verified. A record that cannot be read gives one with that defect.

        `window` is one over the file that `_locate` names. Without it, the record is read by itself.
        """
