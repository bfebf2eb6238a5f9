"""What the two map-style datasets share."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from torch.utils.data import Dataset

from recordkit.containers.cache import Columns, Int64s, cached
from recordkit.containers.window import Window
from recordkit.core.errors import BadRecordError, UsageError
from recordkit.core.sample import Sample, Size, StoredFile
from recordkit.datasets.errors import Substitutions, UnusableError
from recordkit.datasets.items import Items, Transform

MOST_SUBSTITUTES = 1000
_LABEL_BATCH = 1 << 16


class IndexedDataset(Dataset[Any], ABC):
    # There is no `__getitems__`: a loader would prefer it, and so bypass a subclass's `__getitem__`.

    def __init__(self, items: Items, length: int, sources: Sequence[StoredFile]) -> None:
        self._items, self._length, self._sources = items, length, sources
        self._substitutions = Substitutions(items.options.on_error)
        self._labels: Columns | None = None

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Any:
        position = operator.index(index)
        if not -self._length <= position < self._length:
            raise IndexError(f"index {position} is out of range for {self._length} records")
        for attempt in range(min(self._length, MOST_SUBSTITUTES)):
            # Bad records come in runs, so each further try lands further away.
            candidate = (position + (attempt if self._length <= MOST_SUBSTITUTES else attempt**3)) % self._length
            try:
                item = self._load(candidate)
            except UnusableError as unusable:
                error = self._error(candidate, unusable)
                self._substitutions.note(error)
            else:
                return self._items.transform(item)
        raise BadRecordError(f"no sound record was found to substitute. The last one tried: {error}")

    @property
    def transform(self) -> Transform | None:
        return self._items.options.transform

    @transform.setter
    def transform(self, transform: Transform | None) -> None:
        self._items = self._items.with_transform(transform)

    @property
    def labels(self) -> Int64s:
        """The class of each item, or of each box for box targets. Read once, without decoding, and cached.

        Under `on_error="substitute"`, a record whose label cannot be read has -1.
        """
        if self._labels is None:
            if self._items.target == "features":
                raise UsageError("with target='features' there are no labels")
            purpose = f"labels {self._items.signature} {self._items.options.on_error}"
            self._labels = cached(purpose, self._sources, self._read_labels)
        return self._labels["labels"]

    @property
    def num_classes(self) -> int:
        """The highest label plus one."""
        return int(self.labels.max(initial=-1)) + 1

    @property
    def substituted(self) -> int:
        """How often a bad record was met, in this process and its loader workers."""
        return int(self._substitutions)

    def _sample_at(self, position: int, window: Window | None = None) -> Sample:
        """A sample that has an image and no defect, with its checksums verified. Raises UnusableError.

        `window` is one over the file that `_locate` names. Without it, the record is read by itself.
        """
        sample = self._read_sample(position, window)
        self._items.usable_image(sample)
        return sample

    def _target(self, sample: Sample, size: Size, position: int) -> Any:
        """The target, before transforms, for an image of this width and height. Raises UnusableError."""
        return self._items.target_of(sample, size, position)

    @abstractmethod
    def _locate(self, position: int) -> tuple[StoredFile, int]:
        """The record's file, and its offset there."""

    @abstractmethod
    def _read_sample(self, position: int, window: Window | None = None) -> Sample:
        """The sample, sound or not. Raises UnusableError if the record cannot be read."""

    @abstractmethod
    def _load(self, position: int) -> Any:
        """The item before transforms. Raises UnusableError."""

    @abstractmethod
    def _load_labels(self, position: int) -> list[int]: ...

    @abstractmethod
    def _error(self, position: int, unusable: UnusableError) -> BadRecordError: ...

    def _read_labels(self) -> Iterator[dict[str, list[int]]]:
        for start in range(0, self._length, _LABEL_BATCH):
            labels: list[int] = []
            for position in range(start, min(start + _LABEL_BATCH, self._length)):
                try:
                    labels += self._load_labels(position)
                except UnusableError as unusable:
                    if self._items.options.on_error == "raise":
                        raise self._error(position, unusable) from None
                    labels += [] if self._items.target == "boxes" else [-1]
            yield {"labels": labels}
