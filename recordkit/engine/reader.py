"""The one reader: from a part of any input to batches of located records."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np

from recordkit import storage
from recordkit.containers.files import PEEK_BLOCK
from recordkit.containers.window import Run, Scanned
from recordkit.core.sample import Defect, Location
from recordkit.parallel import Runner
from recordkit.schemas.batch import Batch, Damage, Record
from recordkit.sources.dataset import location
from recordkit.sources.loading import load
from recordkit.sources.parts import NO_NUMBER, ByteRange, FileRows, Part, SampleList

Result = TypeVar("Result")

_SHORT_GAP = 4096
_BATCH_RECORDS = 4096
_BATCH_BYTES = 2 << 20  # Each rule has a cost for each batch, but a large one falls out of the processor's cache.
_BYTES_OF_LABELS = 8 << 10  # About what a sample and its objects take while they are checked.
_TABLE_BATCH_BYTES = 4 << 20  # Columns are parsed at a fixed cost for each key and batch.


class Reader:
    """Iterate over it for the batches of a part. For a byte range, it then tells where its records lay."""

    def __init__(self, part: Part) -> None:
        self.part = part
        self.start = self.end = self.count = 0

    def __iter__(self) -> Iterator[Batch]:
        part = self.part
        if isinstance(part, SampleList):
            return self._load(part)
        return self._scan(part) if isinstance(part, ByteRange) else self._fetch(part)

    def _load(self, part: SampleList) -> Iterator[Batch]:
        records, size = [], 0
        for sample in load(part.with_objects()):
            records.append(Record(location(sample), sample))
            size += len(sample.image or b"") + _BYTES_OF_LABELS
            if size >= _BATCH_BYTES:
                yield Batch(part.origin, records)
                records, size = [], 0
        if records:
            yield Batch(part.origin, records)

    def _fetch(self, part: FileRows) -> Iterator[Batch]:
        batch, size, step = Batch(part.origin), 0, part.file.step
        numbers = dict(zip(part.offsets.tolist(), part.numbers.tolist(), strict=True))
        for offset, end, payload in _around(part):
            if (found := numbers.get(offset)) is None:
                continue
            number, size = None if found == NO_NUMBER else found, size + (end - offset) * step
            if isinstance(payload, Defect):
                batch.damage.append(Damage(Location(part.file.path, number, offset), end, payload))
            else:
                batch.numbers.append(number)
                batch.offsets.append(offset)
                batch.payloads.append(payload)
            batch.has_keys = part.has_keys
            if size >= _BATCH_BYTES:
                yield batch
                batch, size = Batch(part.origin), 0
        if size:
            yield batch

    def _scan(self, part: ByteRange) -> Iterator[Batch]:
        is_a_peek = part.stop is not None and part.stop - part.start < PEEK_BLOCK
        file, is_table = part.file, not part.origin.task and not part.file.is_recordio
        window = file.window(PEEK_BLOCK if is_a_peek or (is_table and not storage.is_remote(file.path)) else None)
        start = part.start if part.is_aligned else file.find_start(window, part.start)
        self.start = self.end = file.extent if start is None else start
        scan = file.scan_runs(window, self.start, part.stop)
        while True:
            batch, first = Batch(part.origin), self.count
            limit = self.end + max(1, (_TABLE_BATCH_BYTES if is_table else _BATCH_BYTES) // file.step)
            while self.end < limit and self.count - first < _BATCH_RECORDS and (found := next(scan, None)):
                number = self.count
                if isinstance(found, Run):
                    self.count, self.end = number + len(found.payloads), found.edges[-1]
                    batch.numbers += range(number, self.count)
                    batch.offsets += found.edges[:-1]
                    batch.payloads += found.payloads
                    batch.checksums += found.checksums
                    continue
                (offset, self.end, payload), self.count = found, number + 1
                if isinstance(payload, Defect):
                    key = number if part.index is None else part.keys_at([offset])[0]
                    batch.damage.append(Damage(Location(file.path, key, offset), self.end, payload))
                else:
                    batch.numbers.append(number)
                    batch.offsets.append(offset)
                    batch.payloads.append(payload)
            if self.count == first:
                return
            if part.index is not None:
                batch.numbers, batch.has_keys = part.keys_at(batch.offsets), True
            yield batch


def _around(part: FileRows) -> Iterator[Scanned]:
    """The wanted records, and those that lie in the short gaps between them."""
    file, offsets = part.file, part.offsets
    if not len(offsets):
        return
    is_sparse = len(offsets) == 1 or int(offsets[-1] - offsets[0]) > _BATCH_BYTES * len(offsets)
    window = file.window(PEEK_BLOCK if is_sparse and not file.compression else None)
    if file.compression:
        yield from file.scan(window, 0, int(offsets[-1]) + 1)
        return
    breaks = np.flatnonzero(np.diff(offsets) > max(1, _SHORT_GAP // file.step))
    for first, last in zip(offsets[np.r_[0, breaks + 1]].tolist(), offsets[np.r_[breaks, -1]].tolist(), strict=True):
        yield from file.scan(window, first, last + 1)


class PartResult(NamedTuple):
    """Where the records of a part really lay."""

    part: Part
    """A byte range now starts at its first record."""
    size: int
    """The number of bytes that were scanned."""
    first_record: int
    """What to add to the record numbers in the task's result."""


def map_parts(
    runner: Runner, function: Callable[[Reader], Result], parts: Sequence[Part], doing: str
) -> Iterator[tuple[PartResult, Result]]:
    """Run one function on a reader of each part."""
    return run_tasks(runner, [(function, part) for part in parts], doing)


def run_tasks(
    runner: Runner, tasks: Sequence[tuple[Callable[[Reader], Result], Part]], doing: str
) -> Iterator[tuple[PartResult, Result]]:
    """Run each function on a reader of its part, which it must read to the end if that is a byte range.

    The byte ranges of a file are stitched, so that however it is cut, they add up to one scan of it.
    """
    reached = first_record = 0
    for (function, part), (start, end, count, result) in zip(tasks, runner.map(_read, tasks, doing), strict=True):
        if not isinstance(part, ByteRange):
            yield PartResult(part, 0, 0), result
            continue
        if part.start == 0:
            first_record = 0
        elif not (part.is_aligned or part.stands_alone) and start != reached:
            # The task guessed its first record wrongly: there is damage at the border, or a record inside a payload.
            start, end, count, result = _read((function, replace(part, start=reached, is_aligned=True)))
        size = max(0, end - start) * part.file.step
        yield PartResult(replace(part, start=start, is_aligned=True), size, first_record), result
        reached = end
        first_record += count if part.index is None else 0


def _read(task: tuple[Callable[[Reader], Result], Part]) -> tuple[int, int, int, Result]:
    function, part = task
    reader = Reader(part)
    result = function(reader)
    return reader.start, reader.end, reader.count, result
