"""Examples as batches of NumPy columns, for `recordkit.tfrecord.read_batches`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recordkit import storage
from recordkit.containers import tfrecord
from recordkit.containers.files import RecordFile
from recordkit.containers.tfrecord.column import DTYPES, Column
from recordkit.containers.tfrecord.table import Table, parse_table
from recordkit.containers.window import Run
from recordkit.core.errors import BadRecordError, UsageError, bad_record
from recordkit.core.sample import Defect
from recordkit.core.text import nearest_name, quoted, some_of
from recordkit.specs import violations
from recordkit.specs.spec import Expected, Spec

# Whole batches are parsed together up to these sizes, since NumPy's calls cost the same for few records as for many.
_BLOCK_RECORDS = 4096
_BLOCK_BYTES = 4 << 20
_READ_BYTES = 1 << 19
_CHECKS = (
    ("wrong-type", violations.wrong_kinds),
    ("missing-feature", violations.missing_features),
    ("length-mismatch", violations.wrong_lengths),
)


@dataclass
class _Block:
    payloads: list[bytes] = field(default_factory=list)
    runs: list[tuple[int, str, int, list[int]]] = field(default_factory=list)
    """For each run of records: its first row, its file, the number of its first record, and its records' offsets."""
    error: BadRecordError | None = None
    """The damage that follows these records."""

    def cut(self, count: int) -> _Block:
        """Keep so many records, and give the others."""
        runs = [
            (row - count, path, record, edges) for row, path, record, edges in self.runs if row + len(edges) > count
        ]
        rest = _Block(self.payloads[count:], runs)
        del self.payloads[count:]
        return rest

    def error_at(self, row: int, defect: Defect) -> BadRecordError:
        first_row, path, first_record, offsets = next(run for run in reversed(self.runs) if run[0] <= row)
        return bad_record(defect, path, first_record + row - first_row, offsets[row - first_row])


def _blocks(files: Sequence[RecordFile], batch_size: int) -> Iterator[_Block]:
    """Each block but the last holds a whole number of batches."""
    block, size = _Block(), 0
    for file in files:
        record = 0
        for run in tfrecord.scan_runs(file.window(None if storage.is_remote(file.path) else _READ_BYTES)):
            if not isinstance(run, Run):
                block.error = bad_record(run[2], file.path, record, run[0])
                yield block
                return
            block.runs.append((len(block.payloads), file.path, record, run.edges))
            block.payloads += run.payloads
            record, size = record + len(run.payloads), size + run.edges[-1] - run.edges[0]
            if len(block.payloads) >= batch_size and (len(block.payloads) >= _BLOCK_RECORDS or size >= _BLOCK_BYTES):
                rest = block.cut(len(block.payloads) - len(block.payloads) % batch_size)
                yield block
                block, size = rest, 0
    if block.payloads:
        yield block


class BatchReader:
    """Iterate over it for a dict of columns for each batch."""

    def __init__(self, files: Sequence[RecordFile], batch_size: int, keys: Sequence[str] | None, spec: Spec | None):
        self._files, self._batch_size, self._keys, self._is_stated = files, batch_size, keys, spec is not None
        self._spec = Spec({}, "an earlier record")
        """Without a spec, this learns the kind of each key from the first record that has it."""
        self._lengths: dict[str, int | None] = {}
        """The length that each key has had in all records so far. None makes its column a list from then on."""
        self._rows_before = 0
        if spec is not None:
            _require_known(keys or (), spec.features, "the spec has")
            self._spec = Spec({key: spec.features[key] for key in (spec.features if keys is None else keys)})
            self._lengths = {key: expected.length for key, expected in self._spec.features.items()}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for block in _blocks(self._files, self._batch_size):
            table = parse_table(block.payloads)
            by_key = table.by_key()
            if not self._is_stated and len(table.unparsable) < table.size:
                self._learn(by_key)
            count, error = table.size, block.error
            if fault := self._first_fault(table):
                count, error = fault[0], block.error_at(*fault)
            if error:
                # The whole batches before a bad record are still given, however the blocks happen to be cut.
                table = parse_table(block.payloads[: count - count % self._batch_size])
                by_key = table.by_key()
            columns = {key: self._column(key, by_key.get(key, ()), table.size) for key in self._keys or self._lengths}
            for start in range(0, table.size, self._batch_size):
                yield {key: column[start : start + self._batch_size] for key, column in columns.items()}
            if error:
                raise error
            self._rows_before += table.size

    def _learn(self, by_key: dict[str, list[Column]]) -> None:
        if self._keys is not None and not self._rows_before:
            _require_known(self._keys, by_key, "the first records have", " (state a rare feature in spec=)")
        for key in sorted(by_key) if self._keys is None else self._keys:
            first = _first_with_a_kind(by_key.get(key, ()))
            self._lengths.setdefault(key, int(first.lengths[0]) if first and not self._rows_before else None)
            inner = _first_with_a_kind(first.steps) if first and first.kind == "sequence" else first
            if first and inner and inner.kind and inner.kind != "sequence":
                self._spec.features.setdefault(key, Expected(inner.kind, sequence=first.kind == "sequence"))

    def _first_fault(self, table: Table) -> tuple[int, Defect] | None:
        faults = [(row, "unparsable-record", message) for row, message in table.unparsable.items()]
        faults += [(row, rule, message) for rule, find in _CHECKS for row, _, message in find(table, self._spec)]
        if not faults:
            return None
        row, rule, message = min(faults)
        return row, Defect(rule, message)

    def _column(self, key: str, columns: Sequence[Column], size: int) -> Any:
        column, expected = _first_with_a_kind(columns), self._spec.features.get(key)
        kind, length = expected.kind if expected else None, self._lengths.get(key)
        is_sequence = expected.sequence if expected else column is not None
        if length and not is_sequence and column and len(column.rows) == size and (column.lengths == length).all():
            return column.values if length == 1 else column.values.reshape(size, length)
        self._lengths[key] = None
        lists: list[Any] = [[] if is_sequence else _no_values(kind) for _ in range(size)]
        if column is not None:
            pieces = _steps_of(column, kind) if is_sequence else _split(column)
            for row, piece in zip(column.rows.tolist(), pieces, strict=True):
                lists[row] = piece
        return lists


def _first_with_a_kind(columns: Sequence[Column]) -> Column | None:
    return min((column for column in columns if column.kind), key=lambda column: column.rows[0], default=None)


def _no_values(kind: str | None) -> Any:
    return np.empty(0, DTYPES[kind]) if kind in ("float", "int64") else []


def _cut(items: Any, lengths: Any) -> list[Any]:
    return [items[start:end] for start, end in itertools.pairwise([0, *np.cumsum(lengths).tolist()])]


def _split(column: Column) -> list[Any]:
    """The values of each row: an array of numbers, or a list of bytes."""
    return _cut(column.values.tolist() if column.kind == "bytes" else column.values, column.lengths)


def _steps_of(column: Column, kind: str | None) -> list[list[Any]]:
    """For each record, the values of each step of its feature list."""
    steps = [_no_values(kind) for _ in range(int(column.lengths.sum()))]
    first_steps = np.cumsum(column.lengths) - column.lengths
    for part in column.steps:
        positions = first_steps[column.rows.searchsorted(part.rows)] + part.step_numbers
        if part.kind:
            for position, values in zip(positions.tolist(), _split(part), strict=True):
                steps[position] = values
    return _cut(steps, column.lengths)


def _require_known(keys: Sequence[str], known: Any, where: str, otherwise: str = "") -> None:
    for key in keys:
        if key not in known:
            nearest = nearest_name(key, known)
            advice = f"did you mean {quoted(nearest)}?" if nearest else f"there are {some_of(known, shown=20)}"
            raise UsageError(f"keys: {where} no feature {quoted(key)}; {advice}{otherwise}")
