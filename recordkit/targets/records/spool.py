"""Putting records in a new order without holding them.

A first pass checks the records and notes where each one lies: in the input, if it is unchanged and can be read there
at random, or else in a spool file. It shuffles them in runs that fit in memory. Merging those runs at random gives a
uniform shuffle of the whole, and lets the second pass read each run of a spool from its start to its end.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from recordkit import storage
from recordkit.containers.compression import Compression, compressor
from recordkit.core.sample import StoredFile
from recordkit.sources.parts import Part

Numbers = NDArray[np.int64]

_RUN_BYTES = 64 << 20
_RUN_RECORDS = 1 << 18
_LOCAL_CHUNK = 1 << 19  # Stays in the processor's cache.
_REMOTE_CHUNK = 64 << 20
_MOST_OPEN_FILES = 128


_ROW = np.dtype([("is_spooled", "?"), ("offset", "<i8"), ("size", "<u4"), ("arrival", "<u4")])
"""Where a framed record lies, and its number in the stream."""


@dataclass(frozen=True)
class SpoolPlan:
    path: str
    source: StoredFile | None = None
    """The input, if its records can be fetched from it again."""
    seeds: tuple[int, ...] | None = None
    """None keeps the order."""
    is_whole_file: bool = False
    """Whether the spool is a file of the output as it is, so that no second pass is needed."""
    compression: Compression | None = None
    expected_size: int = 0

    @classmethod
    def for_part(cls, part: Part, staging: str, number: int, seed: int | None) -> SpoolPlan:
        file = part.origin.file
        source = (
            file.stored if file and not (file.compression or file.columns or storage.is_remote(file.path)) else None
        )
        return cls(storage.join(staging, f"spool-{number}"), source, None if seed is None else (seed, number))


class Spooled(msgspec.Struct):
    """Where the framed records of one piece lie, in the order of its runs."""

    packed_rows: bytes
    runs: list[int]
    """How many records each has."""
    size: int
    """Of the spool file. If it is 0, there is none."""

    @property
    def rows(self) -> NDArray[Any]:
        return np.frombuffer(self.packed_rows, _ROW)


class Spool:
    """A context manager, after which `result` is complete."""

    def __init__(self, plan: SpoolPlan) -> None:
        self._plan, self._rows, self._runs = plan, bytearray(), list[int]()
        self._pending: list[tuple[int, int, bytes | None]] = []
        self._pending_bytes = self._framed = self._written = 0
        self._run_bytes = _RUN_BYTES if plan.seeds else _LOCAL_CHUNK
        self._files = contextlib.ExitStack()
        self._write: Callable[[bytes], object] | None = None
        self._deflater = compressor(plan.compression) if plan.compression else None

    def __enter__(self) -> Spool:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: object) -> None:
        if error is not None:
            self._files.__exit__(kind, error, error.__traceback__)
            return
        with self._files:
            self._end_run()
            if self._deflater and self._framed:
                self._emit(self._deflater.flush())

    def result(self) -> Spooled:
        return Spooled(bytes(self._rows), self._runs, self._written)

    def refer(self, offset: int, size: int) -> None:
        """Take a record as it lies in the input."""
        self._append(offset, size, None)

    def add(self, frame: bytes) -> None:
        self._append(0, len(frame), frame)

    def _append(self, offset: int, size: int, frame: bytes | None) -> None:
        self._pending.append((offset, size, frame))
        self._pending_bytes += size
        if self._pending_bytes >= self._run_bytes or len(self._pending) >= _RUN_RECORDS:
            self._end_run()

    def _end_run(self) -> None:
        pending, seeds, rows = self._pending, self._plan.seeds, []
        order = _generator(*seeds, len(self._runs)).permutation(len(pending)).tolist() if seeds else range(len(pending))
        first = len(self._rows) // _ROW.itemsize
        for arrival in order:
            offset, size, frame = pending[arrival]
            rows.append((frame is not None, offset if frame is None else self._framed, size, first + arrival))
            if frame is not None:
                self._emit(self._deflater.compress(frame) if self._deflater else frame)
                self._framed += size
        self._rows += np.array(rows, _ROW).tobytes()
        self._runs.append(len(pending))
        self._pending, self._pending_bytes = [], 0

    def _emit(self, data: bytes) -> None:
        if self._write is None:
            self._write = self._files.enter_context(storage.open_output(self._plan.path, self._plan.expected_size))
        self._write(data)
        self._written += len(data)


@dataclass(frozen=True)
class Places:
    """Where some framed records lie, in the order in which they are wanted."""

    files: Sequence[StoredFile | None]
    file_numbers: NDArray[np.int32]
    offsets: Numbers
    sizes: NDArray[np.uint32]

    @classmethod
    def of(cls, plans: Sequence[SpoolPlan], pieces: Sequence[Spooled]) -> Places:
        return cls(
            [
                file
                for plan, own in zip(plans, pieces, strict=True)
                for file in (plan.source, StoredFile(plan.path, own.size))
            ],
            np.concatenate([piece.rows["is_spooled"] + np.int32(2 * n) for n, piece in enumerate(pieces)]),
            np.concatenate([piece.rows["offset"] for piece in pieces]),
            np.concatenate([piece.rows["size"] for piece in pieces]),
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
    """The positions in `Places.of` the pieces, in the order of the output."""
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
