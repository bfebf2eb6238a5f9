"""What all map-style datasets share: indexing, and substitutes for bad records."""

from __future__ import annotations

import operator
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from recordkit import storage
from recordkit.core.errors import BadRecordError
from recordkit.core.sample import StoredFile
from recordkit.datasets.errors import Substituting, UnusableError
from recordkit.datasets.pytorch import Dataset

MOST_SUBSTITUTES = 1000
MOST_OPEN_FILES = 32


class RandomAccess(Dataset[Any], Substituting):
    # There is no `__getitems__`: a loader would prefer it, and so bypass a subclass's `__getitem__`.

    transform: Any
    _length: int
    _sources: Sequence[StoredFile]

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Any:
        position = operator.index(index)
        if not -self._length <= position < self._length:
            raise IndexError(f"index {position} is out of range for {self._length} records")
        return self._transformed(self._use_or_substitute(self._load, position))

    def _use_or_substitute(self, use: Callable[[int], Any], position: int) -> Any:
        """What `use` makes of this record, or else of the one in its place. It raises UnusableError for a bad one."""
        for attempt in range(min(self._length, MOST_SUBSTITUTES)):
            # Bad records come in runs, so each further try lands further away.
            candidate = (position + (attempt if self._length <= MOST_SUBSTITUTES else attempt**3)) % self._length
            try:
                return use(candidate)
            except UnusableError as unusable:
                error = self._error(candidate, unusable.defect)
                self._substitutions.note(error)
        raise BadRecordError(f"no sound record was found to substitute. The last one tried: {error}")

    def _transformed(self, item: Any) -> Any:
        return item if self.transform is None else self.transform(item)

    @abstractmethod
    def _load(self, position: int) -> Any:
        """The item before transforms. Raises UnusableError."""


class Readers:
    """A reader for each of many files, of which only a few are open at a time."""

    def __init__(self, files: Sequence[StoredFile]) -> None:
        self._files = files
        self._open: dict[int, storage.RangeReader] = {}

    def __getitem__(self, number: int) -> storage.RangeReader:
        reader = self._open.get(number)
        if reader is None:
            if len(self._open) >= MOST_OPEN_FILES:
                self._open = {}  # Each closes once no thread reads from it.
            reader = self._open[number] = storage.RangeReader(self._files[number])
        return reader
