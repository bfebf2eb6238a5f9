"""An Example as bytes. Filling protobuf's messages feature by feature would take twice as long as nesting them here."""

from __future__ import annotations

import functools
from array import array
from collections.abc import Mapping, Sequence
from typing import Any

from recordkit.containers.tfrecord.example import Int64List
from recordkit.core.sample import Kind

FIRST, SECOND = b"\x0a", b"\x12"
"""The tags of a message's first two fields."""
TAG_OF_KIND = {"bytes": FIRST, "float": SECOND, "int64": b"\x1a"}

Values = tuple[Kind | None, Sequence[Any]]
"""A `Feature`, or the plain pair that is quicker to make."""

_FEW_NUMBERS = 16


def serialize(features: Mapping[str, Values]) -> bytes:
    """Keys are sorted, so that equal features give equal bytes."""
    context, lists = list[bytes](), list[bytes]()
    for key in sorted(features):
        kind, values = features[key]
        if kind == "sequence":
            steps = [nested(b"".join(_feature(None, *step)), FIRST) for step in values]
            lists.append(nested(nested(b"".join(steps), name_of_entry(key)), FIRST))
        else:
            context += _feature(key, kind, values)
    after = nested(b"".join(lists), SECOND) if lists else b""
    return b"".join([FIRST, varint(sum(map(len, context))), *context, after])


def name_of_entry(key: str) -> bytes:
    """The key of an entry in a map, and the tag of the value that follows it."""
    return nested(key.encode(), FIRST) + SECOND


def nested(body: bytes, tag: bytes) -> bytes:
    return tag + varint(len(body)) + body


def head(size: int, tags: Sequence[bytes]) -> bytes:
    """What goes before so many bytes to nest them in these fields, of which the outermost comes first."""
    before = b""
    for tag in reversed(tags):
        before = tag + varint(size + len(before)) + before
    return before


@functools.lru_cache(maxsize=1 << 14)
def varint(number: int) -> bytes:
    """An int64, with seven of its bits in each byte."""
    number, digits = int.from_bytes(array("q", [number]), "little"), bytearray()
    while number > 127:
        digits.append(number & 127 | 128)
        number >>= 7
    return bytes([*digits, number])


def _feature(key: str | None, kind: Kind | None, values: Sequence[Any]) -> tuple[bytes, bytes]:
    """The feature in two halves, so that an image is copied only once. With a key, it is an entry of a map."""
    is_packed = bool(values)
    if kind == "float":
        body = array("f", values).tobytes()
    elif kind == "int64" and len(values) <= _FEW_NUMBERS:
        body = b"".join(map(varint, values))
    elif kind == "int64":
        body, is_packed = Int64List(values=values).SerializeToString(), False
    elif len(values) == 1:
        body = values[0]
    else:
        body, is_packed = b"".join([FIRST + varint(len(value)) + value for value in values]), False
    return _head_of_feature(key, kind, len(body), is_packed), body


@functools.lru_cache(maxsize=1 << 12)
def _head_of_feature(key: str | None, kind: Kind | None, size: int, is_packed: bool) -> bytes:
    entry = [] if key is None else [FIRST, name_of_entry(key)]
    return head(size, entry + ([TAG_OF_KIND[kind]] if kind else []) + [FIRST] * is_packed)
