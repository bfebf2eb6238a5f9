"""Where the values of an Example lie in its payload, so that one can be read without the others."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordkit.containers.tfrecord.fields import FIELD_1, FIELD_2, FIELD_3, Fields
from recordkit.core.text import text_of

Span = tuple[int, int]
"""Where some bytes start and end."""


def lists_of(payload: bytes) -> dict[str, Span]:
    """Each feature's list, in a payload that is known to parse. Raises ValueError for an unusual encoding."""
    lists = {}
    for features in _fields(payload, (0, len(payload)), FIELD_1):
        for entry in _fields(payload, features, FIELD_1):
            (key,), (feature,) = _fields(payload, entry, FIELD_1), _fields(payload, entry, FIELD_2)
            for values in _fields(payload, feature, FIELD_1, FIELD_2, FIELD_3):
                lists[text_of(payload[slice(*key)])] = values
    return lists


def string_spans(payload: bytes, values: Span) -> list[Span]:
    """Each value of a list of bytes. Raises ValueError."""
    return list(_fields(payload, values, FIELD_1))


def number_spans(payload: bytes, values: Span, kind: str, group: int) -> list[Span]:
    """Each `group` numbers of a packed list. Raises ValueError."""
    ((start, end),) = _fields(payload, values, FIELD_1)
    if kind == "float":
        edges = list(range(start, end + 1, 4 * group))
    else:  # The last byte of a varint lacks the top bit.
        lasts = np.flatnonzero(np.frombuffer(payload, np.uint8, end - start, start) < 0x80)
        edges = [start, *(start + 1 + lasts[group - 1 :: group]).tolist()]
    return list(itertools.pairwise(edges))


def numbers_in(data: bytes, kind: str) -> NDArray[Any]:
    """The numbers in one of `number_spans`."""
    return np.frombuffer(data, "<f4") if kind == "float" else _Packed([data], np.zeros(1, np.int64), 1).integers()


class _Packed(Fields):
    def integers(self) -> NDArray[Any]:
        return self._decode_integers(self._records)[1]


def _fields(payload: bytes, message: Span, *wanted: int) -> Iterator[Span]:
    """The contents of those fields of a message that have one of these tags."""
    at, end = message
    while at < end:
        tag, size, shift = payload[at], 0, 0
        if tag & 0x87 != 2:
            raise ValueError("a field has no length")
        while True:
            at += 1
            size, shift = size | (payload[at] & 0x7F) << shift, shift + 7
            if payload[at] < 0x80:
                break
        if tag in wanted:
            yield at + 1, at + 1 + size
        at += 1 + size
