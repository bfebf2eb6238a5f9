"""A Parquet file as a record file. It is read some rows at a time, however large its row groups are."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, cast

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from recordkit import storage
from recordkit.containers.columns import Columns
from recordkit.containers.files import PARQUET_MAGIC, RecordFile
from recordkit.containers.parquet.examples import examples_of, fields_of, layout_of
from recordkit.containers.parquet.metadata import described
from recordkit.containers.window import Run, Scanned, Window
from recordkit.core import limits
from recordkit.core.errors import StorageError
from recordkit.core.sample import Defect, StoredFile
from recordkit.core.text import printable

_BATCH_BYTES = 5 << 20
_BATCH_ROWS = 4096
_BATCH_IMAGES = 256  # An image that repeats is stored once, so the size of a row group may promise too little.
_MOST_ROWS_IN_A_BYTE = 10_000
_BYTES_FOR_A_VALUE = 8
_FAULTS = (pa.ArrowException, OSError, ValueError, OverflowError, RecursionError)


@dataclass(frozen=True)
class ParquetFile(RecordFile):
    groups: tuple[int, ...] = field(default=(0,), compare=False, repr=False)
    """The first row of each row group, and then the number of rows."""

    @property
    def extent(self) -> int:
        return self.groups[-1]

    def cuts(self, count: int) -> list[int]:
        wanted = (self.extent * number // count for number in range(count))
        return sorted({self.groups[bisect.bisect_right(self.groups, row) - 1] for row in wanted})

    def window(self, block: int | None = None) -> Window:
        return _Rows(self)

    def find_start(self, window: Window, offset: int) -> int | None:
        return offset

    def scan_runs(self, window: Window, start: int, stop: int | None) -> Iterator[Run | Scanned]:
        for first, rows in cast(_Rows, window).between(start, stop):
            if Defect in set(map(type, rows)):
                yield from zip(itertools.count(first), itertools.count(first + 1), rows)
            else:
                yield Run(list(range(first, first + len(rows) + 1)), cast(list[bytes], rows))


def opened(file: RecordFile) -> RecordFile:
    """The file with what its footer says, or else with a defect."""

    def faulty(rule: str, message: str) -> RecordFile:
        return RecordFile(file.stored, "parquet", None, Defect(rule, message))

    size = file.stored.size
    if size < 12 or storage.RangeReader(file.stored).read(size - 4, 4) != PARQUET_MAGIC:
        return faulty("truncated-file", "the Parquet file lacks its footer, without which no row can be found")
    try:
        footer = _footer(file.stored)
        schema = _open(file.stored, footer).schema_arrow
        columns = replace(described(fields_of(schema), schema.metadata or {}), layout=tuple(layout_of(schema)))
        counts = [footer.row_group(number).num_rows for number in range(footer.num_row_groups)]
        if min(counts, default=0) < 0 or sum(counts) != footer.num_rows or sum(counts) > _MOST_ROWS_IN_A_BYTE * size:
            raise ValueError("its counts of rows cannot be true")
    except StorageError:
        raise
    except _FAULTS as error:
        return faulty("corrupt-record", f"the footer of the Parquet file cannot be read: {_cause(error)}")
    if not (sum(counts) and columns.fields):
        return faulty("empty-file", "the file holds no record")
    return ParquetFile(file.stored, "parquet", columns=columns, groups=(0, *itertools.accumulate(counts)))


class _Rows(Window):
    """It keeps its place in the file, so that scans which follow one another decode each row once."""

    def __init__(self, file: ParquetFile) -> None:
        super().__init__(storage.RangeReader(file.stored))
        self._file, self._columns = file, cast(Columns, file.columns)
        self._batches: Iterator[tuple[int, int, Any]] = iter(())
        self._first = self._past = 0
        self._rows: list[bytes | Defect] = []

    def between(self, start: int, stop: int | None) -> Iterator[tuple[int, list[bytes | Defect]]]:
        """Runs of rows, each with the number of its first one."""
        stop = self._file.extent if stop is None else min(stop, self._file.extent)
        while start < stop:
            if not self._first <= start < self._past:
                try:
                    self._move_to(start)
                except MemoryError:
                    raise StorageError(
                        f"{self._file.path}: the rows from {start:,} on do not fit in memory. A row may be far over "
                        "the limit for a record. If none is, use fewer --jobs or a larger machine."
                    ) from None
            yield start, self._rows[start - self._first : stop - self._first]
            start = self._past

    def _move_to(self, row: int) -> None:
        group = bisect.bisect_right(self._file.groups, row) - 1
        if not self._file.groups[group] < self._past <= row:
            self._batches = self._read(group)
        self._first, self._past, batch = next(found for found in self._batches if found[1] > row)
        rows: list[bytes | Defect]
        try:
            rows = [batch] if isinstance(batch, Defect) else examples_of(batch, self._columns.fields)
        except MemoryError:  # Arrow's is an ArrowException too, but it says nothing about the data.
            raise
        except _FAULTS as error:
            rows = [Defect("unparsable-record", f"the rows cannot be made records: {_cause(error)}")]
        self._rows = rows if len(rows) > 1 else rows * (self._past - self._first)
        if not isinstance(batch, Defect) and limits.is_over_record_limit(batch.nbytes):
            self._rows = list(map(_within_limit, self._rows))

    def _read(self, group: int) -> Iterator[tuple[int, int, Any]]:
        """The first row of each batch, the row after it, and the batch or what is wrong with its rows."""
        (row, end), stored = self._file.groups[group : group + 2], self._file.stored
        most = _BATCH_IMAGES if any(own.is_image for own in self._columns.fields.values()) else _BATCH_ROWS
        cause = "it has fewer rows than the footer says"
        try:
            stated = _footer(stored).row_group(group)
            count = max(1, min(most, _BATCH_BYTES * (end - row) // max(_decoded_size(stated), 1)))
            # 0 fetches each column with one read.
            block = self.block if stated.total_byte_size > 2 * _BATCH_BYTES else 0
            for batch in _open(stored, _footer(stored), block).iter_batches(count, [group], use_threads=False):
                yield row, (row := row + batch.num_rows), batch
        except (StorageError, MemoryError):
            raise
        except _FAULTS as error:
            cause = _cause(error)
        defect = Defect("corrupt-record", f"row group {group} cannot be read from row {row:,} to {end - 1:,}: {cause}")
        yield from ((first, min(first + most, end), defect) for first in range(row, end, most))


def _decoded_size(group: Any) -> int:
    """Numbers that repeat, such as padding, take next to no room in the file."""
    columns = map(group.column, range(group.num_columns))
    return sum(max(column.total_uncompressed_size, _BYTES_FOR_A_VALUE * column.num_values) for column in columns)


def _within_limit(row: bytes | Defect) -> bytes | Defect:
    if isinstance(row, bytes) and limits.is_over_record_limit(len(row)):
        return Defect("record-too-large", limits.describe_record_limit(len(row)))
    return row


@functools.lru_cache(maxsize=16)
def _footer(stored: StoredFile) -> Any:
    return _open(stored).metadata


def _open(stored: StoredFile, footer: Any = None, block: int = 0) -> Any:
    file = storage.ReaderFile(storage.RangeReader(stored))
    return pq.ParquetFile(file, metadata=footer, buffer_size=block, pre_buffer=False, page_checksum_verification=True)


def _cause(error: Exception) -> str:
    return printable(" ".join(str(error).split()))[:200]
