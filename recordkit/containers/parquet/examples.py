"""From Arrow's columns to serialized Examples, a column at a time."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace
from numpy.typing import NDArray

from recordkit.containers.columns import AS_FLOAT32, Field
from recordkit.containers.parquet.arrays import (
    BYTES,
    Array,
    cut_at,
    from_numbers,
    from_strings,
    is_valid,
    kept_where,
    to_numbers,
)
from recordkit.containers.tfrecord.encoding import FIRST, SECOND, TAG_OF_KIND, head, name_of_entry, nested
from recordkit.core.sample import Defect
from recordkit.core.text import quoted

_NO_SEPARATOR = from_strings([b""])[0]
_VARINT_LIMITS = np.uint64(1) << np.arange(7, 64, 7, dtype=np.uint64)
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)
_FLOATS = {"halffloat": "float16", "float": "float32", "double": "float64"}
AS_INT64, AS_TEXT, AS_JSON = "read as signed int64", "read as text", "read as JSON"


class _Leaf(NamedTuple):
    field: Field
    values: Array
    """As int64, float32 or bytes."""
    lengths: Sequence[Array]
    """Of the lists around the values, from the outermost on. That of a null is null."""
    column: str = ""


def fields_of(schema: Any) -> dict[str, Field]:
    leaves = _leaves_of(schema.names, [pa.nulls(0, field.type) for field in schema])
    structs = set(schema.names) - leaves.keys()
    return {key: replace(own.field, struct=own.column * (own.column in structs)) for key, own in leaves.items()}


def layout_of(members: Any, prefix: str = "") -> Iterator[str]:
    """Of a schema or a struct."""
    for member in members:
        place, kind = prefix + member.name, member.type
        while _nesting(kind):
            place, kind = f"{place}[{getattr(kind, 'list_size', '')}]", kind.value_type
        if not pa.types.is_struct(kind):
            yield f"{place}: {_FLOATS.get(str(kind), kind)}"
        elif {own.name for own in kind} == {"bytes", "path"}:
            yield f"{place}: file"
        else:
            yield from layout_of(kind, place + ".")


def examples_of(batch: Any, fields: Mapping[str, Field]) -> list[bytes | Defect]:
    """A null is an absent feature. The keys are sorted, so the bytes are those that `serialize` gives."""
    features, lists, faults = list[Array](), list[Array](), dict[int, Defect]()
    for key, leaf in sorted(_leaves_of(batch.schema.names, batch.columns).items()):
        name = name_of_entry(key)
        heads, bodies = _entries(name, leaf) if leaf.field.kind else [pa.nulls(batch.num_rows, BYTES)] * 2
        if fields[key].has_blanks:
            heads = _filled(heads, nested(name + b"\0", FIRST))
        (lists if leaf.field.depth == 2 else features).extend([heads, bodies])
        if leaf.field.kind == "int64" and leaf.lengths and leaf.values.null_count:
            message = f"the column {quoted(key)} has a null among its whole numbers, which a record cannot hold"
            faults |= dict.fromkeys(_rows_with_gaps(leaf).tolist(), Defect("unparsable-record", message))
    pieces = []
    for tag, own in [(FIRST, features), *([(SECOND, lists)] if lists else [])]:
        sizes = sum(
            (to_numbers(pc.binary_length(piece), np.int64) for piece in own), np.zeros(batch.num_rows, np.int64)
        )
        pieces += [_heads_for(from_numbers(sizes), [tag]), *own]
    payloads: list[bytes | Defect] = _joined(*pieces, null_handling="replace").to_pylist()
    for row, defect in faults.items():
        payloads[row] = defect
    return payloads


def _leaves_of(names: Sequence[str], arrays: Sequence[Array]) -> dict[str, _Leaf]:
    leaves: dict[str, _Leaf] = {}
    for name, array in zip(names, arrays, strict=True):
        for key, leaf in _leaves(name, array, ()):
            while key in leaves:  # A column `a/b` may stand beside a struct `a` with a member `b`.
                key += "_"
            leaves[key] = leaf._replace(column=name)
    return leaves


def _leaves(key: str, array: Array, lengths: Sequence[Array], is_image: bool = False) -> Iterator[tuple[str, _Leaf]]:
    kind, depth = array.type, len(lengths)
    if isinstance(kind, pa.BaseExtensionType):
        yield from _leaves(key, array.storage, lengths)
    elif pa.types.is_dictionary(kind):
        yield from _leaves(key, array.dictionary_decode(), lengths)
    elif pa.types.is_struct(kind):
        members = dict(zip((member.name for member in kind), array.flatten(), strict=True))
        if {"bytes", "path"} <= set(members):  # The metadata tells an image from a sound, if there is any.
            yield from _leaves(key, members.pop("bytes"), lengths, is_image=True)
        for name, member in members.items():
            yield from _leaves(f"{key}/{name}", member, lengths)
    elif _nesting(kind) and (not depth or depth + _nesting(kind) <= 2):
        yield from _leaves(key, array.flatten(), [*lengths, pc.list_value_length(array)])
    else:
        yield key, _Leaf(*_as_stored(array, depth, is_image), lengths)


def _nesting(kind: Any) -> int:
    return 1 + _nesting(kind.value_type) if isinstance(kind, _LISTS) and not pa.types.is_map(kind) else 0


def _as_stored(array: Array, depth: int, is_image: bool) -> tuple[Field, Array]:
    kind, types = array.type, pa.types
    if types.is_null(kind):
        return Field(None, depth), array
    if types.is_integer(kind) or types.is_boolean(kind):
        field = Field("int64", depth, change=AS_INT64 * (kind == pa.uint64()), dtype=str(kind) * (kind != pa.int64()))
        return field, array.cast(pa.int64(), safe=False)
    if types.is_floating(kind):
        return Field("float", depth, change=AS_FLOAT32 * (kind == pa.float64())), array.cast(pa.float32(), safe=False)
    if types.is_nested(kind):
        texts = [None if value is None else json.dumps(value, default=str).encode() for value in array.to_pylist()]
        return Field("bytes", depth, is_text=True, change=AS_JSON), pa.array(texts, BYTES)
    if "binary" in str(kind) or "string" in str(kind):  # Arrow has seven such types.
        return Field("bytes", depth, "string" in str(kind), is_image), array.cast(BYTES)
    return Field("bytes", depth, is_text=True, change=AS_TEXT), array.cast(pa.large_string()).cast(BYTES)


def _entries(name: bytes, leaf: _Leaf) -> tuple[Array, Array]:
    """Each row's entry in the map of features or of feature lists, in two halves, so that an image is copied once."""
    (field, values, lengths, _), tags = leaf, [TAG_OF_KIND[leaf.field.kind or ""], FIRST]
    if field.kind == "float":
        encoded = cut_at(np.arange(len(values) + 1) * 4, to_numbers(values, np.float32, np.nan))
    else:
        encoded = values if field.kind == "bytes" else _varints(to_numbers(values, np.int64).view(np.uint64))
    if not lengths:
        encoded = kept_where(is_valid(values), encoded) if values.null_count > encoded.null_count else encoded
        return _heads(encoded, [FIRST, name, *tags]), encoded
    if field.kind == "bytes":  # Numbers are packed under one tag, and each string has its own.
        encoded = _filled(encoded, b"")
        encoded = _joined(_heads(encoded, [tags.pop()]), encoded)
    encoded = _by_list(encoded, lengths[-1])
    if field.depth == 2:
        steps = _joined(_heads(encoded, [FIRST, *tags], is_packed=len(tags) > 1), encoded)
        encoded, tags = _by_list(_filled(steps, FIRST + b"\0"), lengths[0]), []
    elif values.null_count:  # A member that every struct of a list lacks is absent.
        counts = to_numbers(lengths[0], np.int64)
        encoded = kept_where((_nulls_by_list(values, lengths[0]) < counts) | (counts == 0), encoded)
    return _heads(encoded, [FIRST, name, *tags], is_packed=len(tags) > 1), encoded


def _rows_with_gaps(leaf: _Leaf) -> NDArray[Any]:
    nulls = _nulls_by_list(leaf.values, leaf.lengths[-1])
    if leaf.field.depth == 1:
        return np.flatnonzero((nulls > 0) & (nulls < to_numbers(leaf.lengths[0], np.int64)))
    return np.asarray(_edges(leaf.lengths[0]).searchsorted(np.flatnonzero(nulls), "right") - 1)


def _nulls_by_list(values: Array, lengths: Array) -> NDArray[Any]:
    return np.asarray(np.diff(np.r_[0, (~is_valid(values)).cumsum()][_edges(lengths)]))


def _heads(bodies: Array, tags: Sequence[bytes], is_packed: bool = False) -> Array:
    """What goes before each body to nest it in these fields. An empty packed list has no field of its own."""
    return _heads_for(pc.binary_length(bodies), tags, is_packed)


def _heads_for(sizes: Array, tags: Sequence[bytes], is_packed: bool = False) -> Array:
    distinct = sizes.dictionary_encode()
    heads = [head(size, tags[:-1] if is_packed and not size else tags) for size in distinct.dictionary.to_pylist()]
    return from_strings(heads).take(distinct.indices)


def _varints(numbers: NDArray[np.uint64]) -> Array:
    sizes = _VARINT_LIMITS.searchsorted(numbers, "right") + 1
    places = np.arange(sizes.max(initial=1))
    digits = (numbers[:, None] >> (7 * places).astype(np.uint64)).astype(np.uint8) & 127
    digits[places < sizes[:, None] - 1] |= 128
    return cut_at(np.r_[0, sizes.cumsum()], digits[places < sizes[:, None]])


def _by_list(strings: Array, lengths: Array) -> Array:
    """The strings of each list as one. They lie side by side already."""
    _, offsets, data = strings.buffers()
    whole = cut_at(np.frombuffer(offsets, np.int64)[strings.offset :][_edges(lengths)], data or b"")
    return kept_where(is_valid(lengths), whole) if lengths.null_count else whole


def _edges(lengths: Array) -> NDArray[np.int64]:
    return np.concatenate([[0], to_numbers(lengths, np.int64).cumsum()])


def _filled(strings: Array, for_null: bytes) -> Array:
    return strings.fill_null(from_strings([for_null])[0]) if strings.null_count else strings


def _joined(*pieces: Array, **options: str) -> Array:
    return pc.binary_join_element_wise(*pieces, _NO_SEPARATOR, **options)
