"""Protobuf's wire format, read in many messages at once: fields, repeated fields and packed numbers."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordkit.containers.tfrecord.column import NOTHING, ByteStrings, Integers, positions
from recordkit.core.sample import Kind

FIELD_1, FIELD_2, FIELD_3 = 0x0A, 0x12, 0x1A  # The tags of fields that have a length.
FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
"""Masks that keep so many bytes of a word."""
PADDING = 264
"""The zeros after the last payload, so that a read of a fixed width stays inside the buffer."""

_LONGEST_VARINT = 10
_TOP_BITS = np.uint64(0x8080808080808080)
# A step costs the same however few lists it serves, so a few very long lists are left to protobuf.
_MANY_STEPS, _FEW_LISTS = 64, 8


class Spans(NamedTuple):
    """Stretches of the joined payloads, each with the record that it lies in."""

    rows: Integers
    starts: Integers
    ends: Integers

    def pick(self, which: Any) -> Spans:
        return Spans(self.rows[which], self.starts[which], self.ends[which])

    def keep(self, is_kept: NDArray[np.bool_]) -> Spans:
        return self if is_kept.all() else self.pick(is_kept)


def concatenated(pieces: Sequence[Spans]) -> Spans:
    return (
        pieces[0]
        if len(pieces) == 1
        else Spans(*map(np.concatenate, zip(Spans(NOTHING, NOTHING, NOTHING), *pieces, strict=True)))
    )


def in_order(pieces: Sequence[Spans]) -> Spans:
    spans = concatenated(pieces)
    is_sorted = (spans.starts[1:] >= spans.starts[:-1]).all()
    return spans if is_sorted else spans.pick(np.argsort(spans.starts, kind="stable"))


class Fields:
    """The joined payloads of some `rows` of a batch of `count`. What is not as expected marks its row in `misfits`."""

    def __init__(self, payloads: Sequence[bytes], rows: Integers, count: int) -> None:
        self.misfits = np.zeros(count, bool)
        self._buffer = b"".join([*payloads, bytes(PADDING)])
        self._bytes = np.frombuffer(self._buffer, np.uint8)
        # A number starts at every byte of these two.
        self._words: NDArray[np.uint64] = np.ndarray(len(self._buffer) - 7, "<u8", self._buffer, strides=(1,))
        self._floats: NDArray[np.float32] = np.ndarray(len(self._buffer) - 3, "<f4", self._buffer, strides=(1,))
        sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
        ends = np.cumsum(sizes)
        self._records = Spans(rows, ends - sizes, ends)

    def _mark(self, rows: Integers, is_misfit: NDArray[np.bool_]) -> bool:
        """Returns whether there are any."""
        if not is_misfit.any():
            return False
        self.misfits[rows[is_misfit]] = True
        return True

    def _field(self, at: Integers) -> tuple[NDArray[np.uint8], Integers, Integers]:
        """The tag of the field at each position, and where its content starts and ends. Any position is safe."""
        tags, first = self._bytes.take(at, mode="clip"), self._bytes[1:].take(at, mode="clip")
        starts = at + 2
        ends = starts + first
        if first.max(initial=0) >= 0x80:
            longer = np.flatnonzero(first >= 0x80)
            for shift in (7, 14, 21, 28):
                byte = self._bytes.take(starts[longer], mode="clip").astype(np.int64)
                starts[longer] += 1
                ends[longer] += 1 + ((byte - 1) << shift)  # Less the bit that announced this byte.
                if not len(longer := longer[byte >= 0x80]):
                    break
        return tags, starts, ends

    def _only_field(self, messages: Spans, tag: int) -> Spans:
        """The content of the one field that each message has. It is empty where the message is at fault."""
        tags, starts, ends = self._field(messages.starts)
        if self._mark(messages.rows, is_misfit := (tags != tag) | (ends != messages.ends)):
            starts[is_misfit] = messages.ends[is_misfit]
        return Spans(messages.rows, starts, messages.ends)

    def _repeated(self, messages: Spans) -> Iterator[Spans]:
        """The items of messages that only repeat field 1: the first item of each, then the second, and so on."""
        rows, at, limits = messages.keep(messages.starts < messages.ends)
        for step in itertools.count():
            if not len(rows) or (step > _MANY_STEPS and len(rows) < _FEW_LISTS):
                self.misfits[rows] = True
                return
            tags, starts, at = self._field(at)
            goes_on = at < limits
            all_go_on = goes_on.all()
            if self._mark(rows, tags != FIELD_1) or (not all_go_on and self._mark(rows, at > limits)):
                fits = ~self.misfits[rows]
                rows, starts, at, limits, goes_on = rows[fits], starts[fits], at[fits], limits[fits], goes_on[fits]
            if len(rows):
                yield Spans(rows, starts, at)
            if not all_go_on:
                rows, at, limits = rows[goes_on], at[goes_on], limits[goes_on]

    def _lists(self, messages: Spans) -> tuple[Integers, Spans]:
        """How many items each message has, and the items, message by message."""
        steps = list(self._repeated(messages))
        if len(steps) == 1 and len(steps[0].rows) == len(messages.rows):
            return np.ones(len(messages.rows), np.int64), steps[0]
        items = in_order(steps)
        return np.diff(items.starts.searchsorted(messages.ends, "right"), prepend=0), items

    def _strings(self, items: Spans) -> ByteStrings:
        return ByteStrings(self._buffer, items.starts, items.ends - items.starts)

    def _numbers(self, kind: Kind, packed: Spans) -> tuple[Integers, NDArray[Any]]:
        """How many numbers each list has, and all of them."""
        return self._decode_floats(packed) if kind == "float" else self._decode_integers(packed)

    def _packed(self, lists: Spans) -> Spans:
        """The packed numbers of each list. An empty list has no field for them."""
        has_values = lists.starts < lists.ends
        if has_values.all():
            return self._only_field(lists, FIELD_1)
        starts = lists.starts.copy()
        starts[has_values] = self._only_field(lists.pick(has_values), FIELD_1).starts
        return lists._replace(starts=starts)

    def _decode_floats(self, packed: Spans) -> tuple[Integers, NDArray[Any]]:
        sizes = packed.ends - packed.starts
        if (sizes == 4).all():
            return sizes >> 2, self._floats[packed.starts]
        self._mark(packed.rows, sizes & 3 != 0)
        return sizes >> 2, self._contents(packed.starts, sizes & ~3).view("<f4")

    def _decode_integers(self, packed: Spans) -> tuple[Integers, NDArray[Any]]:
        sizes = packed.ends - packed.starts
        if 0 < sizes.min() <= (longest := int(sizes.max())) <= 8:
            # Each list fits one word. It is a single number if only its last byte lacks the top bit.
            kept = FIRST_BYTES.take(sizes)
            words = self._words[packed.starts] & kept
            if (words & _TOP_BITS == kept >> np.uint64(8) & _TOP_BITS).all():
                numbers = words.view(np.int64)
                values = numbers & 0x7F
                for position in range(1, longest):
                    values |= numbers >> position & 0x7F << 7 * position
                return np.ones(len(sizes), np.int64), values
        self._mark(packed.rows, (self._bytes.take(packed.ends - 1) >= 0x80) & (sizes > 0))  # The last number is cut.
        data = self._contents(packed.starts, sizes)
        is_last = data < 0x80
        if is_last.all():
            return sizes, data.astype(np.int64)
        lasts = np.flatnonzero(is_last)
        firsts = np.concatenate([[0], lasts + 1])[:-1]
        lengths = np.diff(lasts.searchsorted(np.cumsum(sizes)), prepend=0)
        extra = lasts - firsts
        values = (data.take(firsts) & 0x7F).astype(np.int64)
        longest = int(extra.max(initial=0)) + 1
        for position in range(1, min(longest, _LONGEST_VARINT)):
            seven_bits = (data[position:].take(firsts, mode="clip") & 0x7F) * (extra >= position)
            values |= seven_bits.astype(np.int64) << 7 * position
        if longest >= _LONGEST_VARINT:
            is_too_long = (extra >= _LONGEST_VARINT) | ((extra == _LONGEST_VARINT - 1) & (data[lasts] > 1))
            self._mark(np.repeat(packed.rows, lengths), is_too_long)
        return lengths, values

    def _contents(self, starts: Integers, sizes: Integers) -> NDArray[np.uint8]:
        """The bytes of several ranges, joined. Long ranges are cheaper to copy whole than byte by byte."""
        if sizes.sum() < 32 * len(sizes):
            return self._bytes.take(positions(starts, sizes))
        ranges = zip(starts.tolist(), (starts + sizes).tolist(), strict=True)
        return np.frombuffer(bytearray().join([self._buffer[start:end] for start, end in ranges]), np.uint8)
