"""From serialized Examples to a Parquet file that Hugging Face's `datasets` loads."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from recordkit import storage
from recordkit.containers.columns import IMAGE, PATH, Columns, Field, Row
from recordkit.containers.parquet.arrays import Array, from_numbers, from_strings
from recordkit.containers.parquet.examples import layout_of
from recordkit.containers.parquet.metadata import feature_of, metadata_of
from recordkit.containers.tfrecord.column import Column, Integers
from recordkit.containers.tfrecord.table import parse_table

_GROUP_BYTES = 8 << 20
"""A row group is what a reader must fetch for one row, and all that the writer holds."""
_DTYPES = {None: "null", "int64": "int64", "float": "float32", "bytes": "binary"}


def layout_for(columns: Columns) -> tuple[str, ...]:
    return tuple(layout_of(_table([], columns)[0].schema))


def write(path: str, rows: Iterable[list[Row]], columns: Columns, size: int = 0) -> None:
    empty, features = _table([], columns)
    schema = empty.schema.with_metadata(metadata_of(columns, features))
    # Images are compressed already, and seldom repeat.
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    options = plain if any(field.is_file for field in columns.fields.values()) else {}
    with (
        storage.open_output(path, size) as append,
        pq.ParquetWriter(_Sink(append), schema, write_page_checksum=True, **options) as writer,
    ):
        for group in _groups(rows):
            writer.write_table(_table(group, columns)[0], len(group))


def _groups(rows: Iterable[list[Row]]) -> Iterator[list[Row]]:
    group, size = list[Row](), 0
    for some in rows:
        group += some
        size += sum([len(payload) + len(image) for payload, image in some])
        if size >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _table(rows: list[Row], columns: Columns) -> tuple[Any, dict[str, Any]]:
    """The rows, and their features in the terms of `datasets`."""
    payloads, images = [payload for payload, _ in rows], [image for _, image in rows]
    found = {column.key: column for column in parse_table(payloads).columns if column.kind}
    if any(images):
        stored = np.fromiter(images, object, len(rows))
        found[IMAGE] = Column(IMAGE, "bytes", np.arange(len(rows)), np.ones(len(rows), np.int64), stored)
    arrays, features, fields = dict[str, Any](), dict[str, Any](), columns.fields
    names = {key + PATH for key, field in fields.items() if _has_name(field, fields.get(key + PATH))}
    for key, field in fields.items():
        if key in names:
            continue
        dtype = "string" if field.is_text else field.dtype or _DTYPES[field.kind]
        array = _array(found.get(key), field.depth, dtype, field.is_file, len(payloads))
        if key + PATH in names:
            paths = _array(found.get(key + PATH), 0, "string", False, len(payloads))
            array = pa.StructArray.from_arrays([array.field(0), paths], ["bytes", "path"], mask=array.is_null())
        if field.struct:
            member = key.removeprefix(field.struct + "/")
            arrays.setdefault(field.struct, {})[member] = array
            features.setdefault(field.struct, {})[member] = feature_of(field, dtype)
        else:
            arrays[key], features[key] = array, feature_of(field, dtype)
    for name, members in arrays.items():
        if isinstance(members, dict):
            arrays[name] = pa.StructArray.from_arrays(list(members.values()), list(members))
    return pa.table(arrays), features


def _has_name(file: Field, path: Field | None) -> bool:
    return file.is_file and path is not None and path.is_text and path.depth == file.depth == 0


def _array(column: Column | None, depth: int, dtype: str, is_file: bool, size: int) -> Array:
    nothing = np.zeros(0, np.int64)
    rows, lengths = (column.rows, column.lengths) if column else (nothing, nothing)
    if depth == 2:
        steps = next((own for own in column.steps if own.kind), None) if column else None
        if steps:  # From the row of each step to its place among all steps.
            places = (lengths.cumsum() - lengths)[rows.searchsorted(steps.rows)] + steps.step_numbers
            steps = Column(steps.key, steps.kind, places, steps.lengths, steps.stored)
        values = _array(steps, 1, dtype, is_file, int(lengths.sum()))
    else:
        values = pa.nulls(0, pa.type_for_alias(dtype))
        if column:
            values = from_strings(column.values.tolist()) if column.kind == "bytes" else from_numbers(column.values)
            values = values.cast(pa.type_for_alias(dtype), safe=dtype != "uint64")
        if is_file:
            values = pa.StructArray.from_arrays([values, pa.nulls(len(values), pa.string())], ["bytes", "path"])
    if depth:
        values = pa.ListArray.from_arrays(from_numbers(np.r_[0, lengths.cumsum()].astype(np.int32)), values)
    return values if len(rows) == size else _spread(values, rows, size)


def _spread(values: Array, rows: Integers, size: int) -> Array:
    """With a null in every other row."""
    positions = np.full(size, -1)
    positions[rows] = np.arange(len(rows))
    return values.take(from_numbers(positions, positions >= 0))


class _Sink(io.RawIOBase):
    def __init__(self, append: Callable[[bytes], object]) -> None:
        self._append = append

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._append(data)
        return len(data)
