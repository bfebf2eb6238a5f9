"""The ways in which the records of a batch can break a spec. Each function gives rows, with a message for each."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from recordkit.containers.tfrecord.column import Column
from recordkit.containers.tfrecord.table import Table
from recordkit.core.text import plural
from recordkit.specs.spec import Expected, Spec

Violation = tuple[int, str, str]
"""A row, the key at fault, and a message."""

_LARGEST_FLOAT = float(np.finfo(np.float32).max)


def missing_features(table: Table, spec: Spec) -> Iterator[Violation]:
    by_key, rows = table.by_key(), table.rows
    for key, expected in spec.features.items():
        present = [column.rows for column in by_key.get(key, ()) if column.kind]
        if expected.required and sum(map(len, present)) < len(rows):
            for row in np.setdiff1d(rows, np.concatenate([rows[:0], *present])).tolist():
                yield row, key, f"there is no {key}, which {spec.source} requires"


def wrong_kinds(table: Table, spec: Spec) -> Iterator[Violation]:
    for column in table.columns:
        if column.kind is None or (expected := spec.features.get(column.key)) is None:
            continue
        if (column.kind == "sequence") != expected.sequence:
            plain, listed = "a plain feature", "a feature list"
            found, wanted = (plain, listed) if expected.sequence else (listed, plain)
            message = f"{column.key} is {found}, but {spec.source} says {wanted}"
            yield from ((row, column.key, message) for row in column.rows.tolist())
            continue
        for part in column.steps if expected.sequence else [column]:
            if part.kind not in (None, expected.kind):
                message = f"{column.key} holds {part.kind} values, but {spec.source} says {expected.kind}"
                yield from ((row, column.key, message) for row in np.unique(part.rows).tolist())


def wrong_lengths(table: Table, spec: Spec) -> Iterator[Violation]:
    for column, expected in _of_the_right_kind(table, spec, with_blank_steps=True):
        if expected.length is not None:
            subject = f"a step of {column.key}" if expected.sequence else column.key
            for row, length in _first_of_each_row(column.rows, column.lengths, column.lengths != expected.length):
                message = f"{subject} has {plural(length, 'value')}, but {spec.source} says {expected.length:,}"
                yield row, column.key, message


def wrong_sizes(table: Table, spec: Spec) -> Iterator[Violation]:
    for column, expected in _of_the_right_kind(table, spec):
        if expected.bytes is not None:
            sizes = column.sizes
            for row, size in _first_of_each_row(column.row_of_each_value, sizes, sizes != expected.bytes):
                message = f"{column.key} has {plural(size, 'byte')}, but {spec.source} says {expected.bytes:,}"
                yield row, column.key, message


def values_out_of_range(table: Table, spec: Spec) -> Iterator[Violation]:
    for column, expected in _of_the_right_kind(table, spec):
        if not expected.has_range or expected.kind == "bytes":  # Encoded values are judged once decoded.
            continue
        values, low, high = column.values, expected.min, expected.max
        is_inside = np.isfinite(values)
        if low is not None:
            is_inside &= values >= _as_stored(low, expected)
        if high is not None:
            is_inside &= values <= _as_stored(high, expected)
        if is_inside.all():
            continue
        allowed = f"at least {low}" if high is None else f"at most {high}" if low is None else f"{low} to {high}"
        for row, value in _first_of_each_row(column.row_of_each_value, values, ~is_inside):
            shown = str(values.dtype.type(value)).replace("nan", "NaN")
            yield row, column.key, f"{column.key} holds {shown}, but {spec.source} allows {allowed}"


def _as_stored(bound: float, expected: Expected) -> Any:
    """A stored 0.1 is a little over the 0.1 of a spec, unless that is rounded to float32 too."""
    return np.float32(max(-_LARGEST_FLOAT, min(bound, _LARGEST_FLOAT))) if expected.kind == "float" else bound


def _of_the_right_kind(table: Table, spec: Spec, with_blank_steps: bool = False) -> Iterator[tuple[Column, Expected]]:
    for column in table.columns:
        if (expected := spec.features.get(column.key)) is not None:
            for part in column.steps if expected.sequence else [column]:
                if part.kind == expected.kind or (with_blank_steps and expected.sequence and part.kind is None):
                    yield part, expected


def _first_of_each_row(rows: Any, values: Any, is_wrong: Any) -> Iterator[tuple[int, Any]]:
    if is_wrong.any():
        wrong_rows, firsts = np.unique(rows[is_wrong], return_index=True)
        yield from zip(wrong_rows.tolist(), values[is_wrong][firsts].tolist(), strict=True)
