"""What all map-style datasets share: indexing, and substitutes for bad records."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from recordkit import storage
from recordkit.core.errors import BadRecordError
from recordkit.core.sample import StoredFile
from recordkit.datasets.errors import Substitutions, UnusableError
from recordkit.datasets.pytorch import Dataset

MOST_SUBSTITUTES = 1000
MOST_OPEN_FILES = 32


class RandomAccess(Dataset[Any], ABC):
    # There is no `__getitems__`: a loader would prefer it, and so bypass a subclass's `__getitem__`.

    _length: int
    _sources: Sequence[StoredFile]
    _substitutions: Substitutions

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> Any:
        position = operator.index(index)
        if not -self._length <= position < self._length:
            raise IndexError(f"index {position} is out of range for {self._length} records")
        for attempt in range(min(self._length, MOST_SUBSTITUTES)):
            candidate = self._candidate(position, attempt)
            try:
                item = self._load(candidate)
            except UnusableError as unusable:
                error = self._error(candidate, unusable)
                self._substitutions.note(error)
            else:
                return self._transformed(item)
        raise BadRecordError(f"no sound record was found to substitute. The last one tried: {error}")

    @property
    def substituted(self) -> int:
        """How often a bad record was met, in this process and its loader workers."""
        return int(self._substitutions)

    def _candidate(self, position: int, attempt: int) -> int:
        """The record to try for this one. Bad records come in runs, so each further try lands further away."""
        return (position + (attempt if self._length <= MOST_SUBSTITUTES else attempt**3)) % self._length

    @abstractmethod
    def _load(self, position: int) -> Any:
        """The item before transforms. Raises UnusableError."""

    @abstractmethod
    def _transformed(self, item: Any) -> Any: ...

    @abstractmethod
    def _error(self, position: int, unusable: UnusableError) -> BadRecordError: ...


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
