"""The units of work that inputs are cut into. Each is plain data, so any worker can read it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace as edited
from numpy.typing import NDArray

from recordkit import storage
from recordkit.containers.cache import Int64s
from recordkit.containers.files import RecordFile
from recordkit.containers.index_text import BadIndexError
from recordkit.containers.recordio.index import index_file, read_index
from recordkit.containers.tfrecord.index import record_offsets
from recordkit.core.sample import ClassKey, Location, Sample
from recordkit.parallel import Runner
from recordkit.schemas.batch import Origin
from recordkit.sources.dataset import location

T = TypeVar("T")
Result = TypeVar("Result")

Rows = Sequence[int] | NDArray[np.integer[Any]]
NO_NUMBER = -1
SAMPLES_PER_PART = 200
_FILES_PER_TASK = 500
SMALLEST_RANGE = 4 << 20
_LARGEST_RANGE = 64 << 20
_LARGEST_REMOTE_RANGE = 256 << 20
_RANGES_WANTED = 32


@dataclass(frozen=True)
class SampleList:
    """Some samples of a dataset, still without their images."""

    origin: Origin
    samples: Sequence[Sample]
    is_likely: NDArray[np.bool_] | None = None
    """Whether each is likely to be written, once a conversion has chosen its classes."""

    @property
    def has_keys(self) -> bool:
        return False

    def place(self, row: int) -> Location:
        return location(self.samples[row])

    def with_objects(self) -> Iterator[Sample]:
        """The samples, each with its objects as an ordinary list."""
        for sample in self.samples:
            yield sample if isinstance(sample.objects, list | None) else edited(sample, objects=list(sample.objects))

    def take(self, rows: Rows) -> SampleList:
        is_likely = None if self.is_likely is None else self.is_likely[rows]
        return SampleList(self.origin, [self.samples[row] for row in np.asarray(rows).tolist()], is_likely)

    def cut(self) -> list[SampleList]:
        return [self.take(rows) for rows in batches(range(len(self.samples)), SAMPLES_PER_PART)]

    def class_keys(self) -> Collection[ClassKey] | None:
        """The classes that it may hold, if they are known."""
        if any(sample.class_mask_file for sample in self.samples):
            return None
        return {key for sample in self.samples for key in sample.class_keys()}


@dataclass(frozen=True)
class ByteRange:
    """The records of a file that start from `start` up to `stop`."""

    origin: Origin
    file: RecordFile
    start: int = 0
    stop: int | None = None
    is_aligned: bool = True
    """Whether a record is known to start at `start`."""
    stands_alone: bool = False
    """Whether it is a spot check, and does not go on from the range before."""
    index: tuple[Int64s, Int64s] | None = None
    """The offsets and keys that a .rec's index has in this range."""

    @property
    def count(self) -> int | None:
        """How many records it has, if that is known without reading them."""
        return (self.stop or self.file.extent) - self.start if self.file.columns else None

    @property
    def has_keys(self) -> bool:
        return self.index is not None

    def cut(self) -> list[ByteRange]:
        return [self]

    def class_keys(self) -> None:
        return None

    def keys_at(self, offsets: Sequence[int]) -> list[int | None]:
        """The key that the index gives each offset, if it gives one."""
        if self.index is None or not len(self.index[0]):
            return [None] * len(offsets)
        lines = self.index[0].searchsorted(offsets).clip(max=len(self.index[0]) - 1)
        found = zip(self.index[1][lines].tolist(), (self.index[0][lines] == offsets).tolist(), strict=True)
        return [key if is_listed else None for key, is_listed in found]


@dataclass(frozen=True)
class FileRows:
    """Records of a file whose places are known, in the order of the file."""

    origin: Origin
    file: RecordFile
    offsets: Int64s
    numbers: Int64s
    """The N of each one's address, or NO_NUMBER for a record that a pack's index lacks."""
    has_keys: bool = False
    """Whether those are the keys of a pack's index."""
    keys: Collection[ClassKey] | None = None

    @property
    def count(self) -> int:
        return len(self.offsets)

    def place(self, row: int) -> Location:
        """All but the name of its image, which only the record tells."""
        number = int(self.numbers[row])
        return Location(self.file.path, None if number == NO_NUMBER else number, int(self.offsets[row]))

    def take(self, rows: Rows) -> FileRows:
        return replace(self, offsets=self.offsets[rows], numbers=self.numbers[rows])

    def cut(self) -> list[FileRows]:
        return [self]

    def class_keys(self) -> Collection[ClassKey] | None:
        return self.keys


Listed = SampleList | FileRows
"""A part of which any rows can be taken."""
Part = Listed | ByteRange


def batches(items: Sequence[T], size: int = _FILES_PER_TASK) -> list[Sequence[T]]:
    """Cut files or samples into runs, so that each is worth a worker's while."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def map_each(
    runner: Runner, function: Callable[[T], Result], items: Sequence[T], doing: str, size: int = _FILES_PER_TASK
) -> list[Result]:
    """The result for each of many small items, which go to the workers in batches."""
    results = runner.map(functools.partial(_map_batch, function), batches(items, size), doing)
    return [result for of_batch in results for result in of_batch]


def _map_batch(function: Callable[[T], Result], batch: Sequence[T]) -> list[Result]:
    return list(map(function, batch))


def byte_ranges(origins: Sequence[Origin], whole_files: bool = False) -> list[ByteRange]:
    """Ranges that depend on the files alone, and not on the number of workers."""
    files = [(origin, origin.file) for origin in origins if origin.file]
    total = sum(file.stored.size for _, file in files)
    ranges = []
    for origin, file in files:
        largest = _LARGEST_REMOTE_RANGE if storage.is_remote(file.path) else _LARGEST_RANGE
        step = min(max(total // _RANGES_WANTED, SMALLEST_RANGE), largest)
        count = 1 if file.compression or whole_files else max(1, round(file.stored.size / step))
        starts, index = file.cuts(count), _index_by_offset(file)
        for start, stop in zip(starts, [*starts[1:], None], strict=True):
            own = None
            if index is not None:
                low, high = np.searchsorted(index[0], [start, stop or file.stored.size])
                own = index[0][low:high], index[1][low:high]
            ranges.append(ByteRange(origin, file, start, stop, is_aligned=start == 0, index=own))
    return ranges


def _index_by_offset(file: RecordFile) -> tuple[Int64s, Int64s] | None:
    index = index_file(file) if file.is_recordio else None
    if index is None:
        return None
    try:
        lines = read_index(file, index)
    except BadIndexError:
        return None  # The index rules report it.
    offsets, keys = lines["offsets"], lines["keys"]
    if (offsets[1:] >= offsets[:-1]).all():
        return offsets, keys
    order = np.argsort(offsets, kind="stable")
    return offsets[order], keys[order]


def fetched(part: Part, places: Sequence[int]) -> Listed:
    """Some records of a part, by their offsets in a file or else their positions. They must ascend."""
    if isinstance(part, SampleList):
        return part.take(places)
    return FileRows(part.origin, part.file, np.array(places, np.int64), np.full(len(places), NO_NUMBER))


def rows_of_file(origin: Origin, file: RecordFile) -> FileRows:
    """All the records of a file, by its index. One that has none is scanned once, and what that finds is cached."""
    if (index := _index_by_offset(file)) is not None:
        return FileRows(origin, file, *index, has_keys=True)
    offsets = np.arange(file.extent) if file.columns else record_offsets(file, strict=False)["offsets"]
    return FileRows(origin, file, offsets, np.arange(len(offsets)))
