"""Putting records in a new order without holding them.

A first pass checks the records and notes where each one lies: in the input, if it is unchanged and can be read there
at random, or else in a spool file. It shuffles them in runs that fit in memory. Merging those runs at random gives a
uniform shuffle of the whole, and lets the second pass read each run of a spool from its start to its end.
"""

from __future__ import annotations

import contextlib
import itertools
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from recordkit import storage
from recordkit.core.sample import StoredFile
from recordkit.sources.parts import ByteRange, Part

Numbers = NDArray[np.int64]

_RUN_BYTES = 64 << 20
_RUN_RECORDS = 1 << 18
_LOCAL_CHUNK = 1 << 19  # Stays in the processor's cache.
_REMOTE_CHUNK = 64 << 20
_MOST_OPEN_FILES = 128


@dataclass(frozen=True)
class SpoolPlan:
    path: str
    source: StoredFile | None
    """The input, if its records can be fetched from it again."""
    seeds: tuple[int, ...] | None
    """None keeps the order."""

    @classmethod
    def for_part(cls, part: Part, staging: str, number: int, seed: int | None) -> SpoolPlan:
        file = part.file if isinstance(part, ByteRange) else None
        source = file.stored if file and not (file.compression or storage.is_remote(file.path)) else None
        return cls(storage.join(staging, f"spool-{number}"), source, None if seed is None else (seed, number))


@dataclass
class Spooled:
    """Where the framed records of one piece lie, in the order of its runs."""

    files: list[StoredFile | None]
    """The input and the spool."""
    is_spooled: array[int] = field(default_factory=lambda: array("b"))
    offsets: array[int] = field(default_factory=lambda: array("q"))
    sizes: array[int] = field(default_factory=lambda: array("I"))
    arrivals: array[int] = field(default_factory=lambda: array("I"))
    """The number of each record in the stream."""
    runs: list[int] = field(default_factory=list)
    """How many records each has."""


class Spool:
    """A context manager, after which `result` is complete."""

    def __init__(self, plan: SpoolPlan) -> None:
        self.result, self._plan = Spooled([plan.source, None]), plan
        self._pending: list[tuple[int, int, bytes | None]] = []
        self._pending_bytes = self._written = 0
        self._files = contextlib.ExitStack()

    def __enter__(self) -> Spool:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: object) -> None:
        if error is not None:
            self._files.__exit__(kind, error, error.__traceback__)
            return
        with self._files:
            self._end_run()
        if self._written:
            self.result.files[1] = StoredFile(self._plan.path, self._written)

    @property
    def can_refer(self) -> bool:
        return self._plan.source is not None

    def refer(self, offset: int, size: int) -> None:
        """Take a record as it lies in the input."""
        self._append(offset, size, None)

    def add(self, frame: bytes) -> None:
        self._append(0, len(frame), frame)

    def _append(self, offset: int, size: int, frame: bytes | None) -> None:
        self._pending.append((offset, size, frame))
        self._pending_bytes += size
        if self._pending_bytes >= _RUN_BYTES or len(self._pending) >= _RUN_RECORDS:
            self._end_run()

    def _end_run(self) -> None:
        result, pending, seeds = self.result, self._pending, self._plan.seeds
        order = _generator(*seeds, len(result.runs)).permutation(len(pending)) if seeds else np.arange(len(pending))
        result.arrivals.extend((order + len(result.arrivals)).tolist())
        for offset, size, frame in map(pending.__getitem__, order.tolist()):
            result.is_spooled.append(frame is not None)
            result.offsets.append(offset if frame is None else self._written)
            result.sizes.append(size)
            if frame is not None:
                if not self._written:
                    self._write = self._files.enter_context(storage.open_output(self._plan.path))
                self._write(frame)
                self._written += size
        result.runs.append(len(pending))
        self._pending, self._pending_bytes = [], 0


@dataclass(frozen=True)
class Places:
    """Where some framed records lie, in the order in which they are wanted."""

    files: Sequence[StoredFile | None]
    file_numbers: NDArray[np.int32]
    offsets: Numbers
    sizes: NDArray[np.uint32]

    @classmethod
    def of(cls, pieces: Sequence[Spooled]) -> Places:
        return cls(
            [file for piece in pieces for file in piece.files],
            np.concatenate([np.asarray(piece.is_spooled, np.int32) + 2 * n for n, piece in enumerate(pieces)]),
            np.concatenate([np.asarray(piece.offsets, np.int64) for piece in pieces]),
            np.concatenate([np.asarray(piece.sizes, np.uint32) for piece in pieces]),
        )

    def __len__(self) -> int:
        return len(self.offsets)

    @property
    def size(self) -> int:
        return int(self.sizes.sum(dtype=np.int64))

    def at(self, positions: Numbers) -> Places:
        used, numbers = np.unique(self.file_numbers[positions], return_inverse=True)
        files = [self.files[number] for number in used.tolist()]
        return Places(files, numbers.astype(np.int32), self.offsets[positions], self.sizes[positions])

    def read(self) -> Iterator[list[bytes]]:
        """The records, some at a time. Those that lie side by side are fetched with one read."""
        is_remote = any(file and storage.is_remote(file.path) for file in self.files)
        chunks = self.sizes.cumsum(dtype=np.int64) // (_REMOTE_CHUNK if is_remote else _LOCAL_CHUNK)
        readers: dict[int, storage.RangeReader] = {}
        for start, stop in itertools.pairwise([0, *(np.flatnonzero(np.diff(chunks)) + 1).tolist(), len(self)]):
            order = np.lexsort((self.offsets[start:stop], self.file_numbers[start:stop]))
            files, firsts = self.file_numbers[start:stop][order], self.offsets[start:stop][order]
            pasts = firsts + self.sizes[start:stop][order]
            breaks = np.flatnonzero((files[1:] != files[:-1]) | (firsts[1:] != pasts[:-1])) + 1
            numbers, starts, ends, positions = files.tolist(), firsts.tolist(), pasts.tolist(), order.tolist()
            frames = [b""] * (stop - start)
            for low, high in itertools.pairwise([0, *breaks.tolist(), stop - start]):
                data = self._reader(readers, numbers[low]).read(starts[low], ends[high - 1] - starts[low])
                for index in range(low, high):
                    frames[positions[index]] = data[starts[index] - starts[low] : ends[index] - starts[low]]
            yield frames

    def _reader(self, readers: dict[int, storage.RangeReader], number: int) -> storage.RangeReader:
        if number not in readers:
            if len(readers) >= _MOST_OPEN_FILES:
                readers.popitem()[1].close()
            file = self.files[number]
            assert file is not None
            readers[number] = storage.RangeReader(file)
        return readers[number]


def merged_order(pieces: Sequence[Spooled], seed: int | None) -> Numbers:
    """The positions in `Places.of(pieces)`, in the order of the output."""
    lengths = [length for piece in pieces for length in piece.runs]
    order = np.arange(sum(lengths), dtype=np.int64)
    if seed is not None:
        runs = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        _generator(seed).shuffle(runs)
        order[np.argsort(runs, kind="stable")] = order.copy()
    return order


def _generator(*seeds: int) -> np.random.RandomState:
    """Unlike NumPy's newer generators, this one gives the same numbers in every version."""
    return np.random.RandomState([seed % (1 << 32) for seed in seeds])
