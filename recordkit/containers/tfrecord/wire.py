"""Parsing many Examples at once, by stepping through the wire format of all of them with NumPy.

This knows only the plain encoding that protobuf's libraries write. A record that departs from it in any way is
marked as a misfit and left to protobuf, so nothing here decides that a record is broken.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordkit.containers.tfrecord.column import NOTHING, ByteStrings, Column, Integers, joined, positions
from recordkit.core.sample import Kind

_FIELD_1, _FIELD_2, _FIELD_3 = 0x0A, 0x12, 0x1A  # The tags of fields that have a length.
_KIND_OF_TAG: dict[int, Kind] = {_FIELD_1: "bytes", _FIELD_2: "float", _FIELD_3: "int64"}
_TAG_OF_KIND = {kind: tag for tag, kind in _KIND_OF_TAG.items()}
_LONGEST_KEY = 256
_LONGEST_VARINT = 10
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
"""Masks that keep so many bytes of a word."""
_TOP_BITS = np.uint64(0x8080808080808080)
_MIXER = np.uint64(0x9E3779B97F4A7C15)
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


def _joined(pieces: Sequence[Spans]) -> Spans:
    return (
        pieces[0]
        if len(pieces) == 1
        else Spans(*map(np.concatenate, zip(Spans(NOTHING, NOTHING, NOTHING), *pieces, strict=True)))
    )


def _in_order(pieces: Sequence[Spans]) -> Spans:
    spans = _joined(pieces)
    is_in_order = (spans.starts[1:] >= spans.starts[:-1]).all()
    return spans if is_in_order else spans.pick(np.argsort(spans.starts, kind="stable"))


class Wire:
    """One attempt at some payloads. Its columns count only if `misfits` marks no record afterwards."""

    def __init__(self, payloads: Sequence[bytes], rows: Integers, count: int) -> None:
        self.misfits = np.zeros(count, bool)
        self._buffer = b"".join([*payloads, bytes(_LONGEST_KEY + 8)])
        self._bytes = np.frombuffer(self._buffer, np.uint8)
        # A number starts at every byte of these two.
        self._words: NDArray[np.uint64] = np.ndarray(len(self._buffer) - 7, "<u8", self._buffer, strides=(1,))
        self._floats: NDArray[np.float32] = np.ndarray(len(self._buffer) - 3, "<f4", self._buffer, strides=(1,))
        sizes = np.fromiter(map(len, payloads), np.int64, len(payloads))
        ends = np.cumsum(sizes)
        self._records = Spans(rows, ends - sizes, ends)

    def columns(self) -> list[Column]:
        records = self._records
        tags, starts, ends = self._field(records.starts)
        has_context = tags == _FIELD_1
        context = Spans(records.rows, starts, ends).pick(has_context)
        rest = Spans(records.rows, np.where(has_context, ends, records.starts), records.ends)
        self._mark(records.rows, (rest.starts > rest.ends) | (records.starts == records.ends))
        lists = self._only_field(rest.pick(rest.starts < rest.ends), _FIELD_2)
        if self.misfits.any():
            return []
        columns, others = [], []
        for entries in self._repeated(context):
            if column := self._short_values_of_one_key(entries):
                columns.append(column)
            else:
                others.append(entries)
        columns += [column for key, values in self._by_key(others) for column in self._features(key, values)]
        columns += itertools.starmap(self._feature_lists, self._by_key(list(self._repeated(lists))))
        self._mark_repeated_keys(columns)
        return [] if self.misfits.any() else joined(columns)

    def _mark_repeated_keys(self, columns: Sequence[Column]) -> None:
        by_key: dict[str, list[Integers]] = defaultdict(list)
        for column in columns:
            by_key[column.key].append(column.rows)
        for pieces in by_key.values():
            rows = pieces[0] if len(pieces) == 1 else np.sort(np.concatenate(pieces))
            self._mark(rows[1:], rows[1:] == rows[:-1])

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
            if self._mark(rows, tags != _FIELD_1) or (not all_go_on and self._mark(rows, at > limits)):
                fits = ~self.misfits[rows]
                rows, starts, at, limits, goes_on = (array[fits] for array in (rows, starts, at, limits, goes_on))
            if len(rows):
                yield Spans(rows, starts, at)
            if not all_go_on:
                rows, at, limits = rows[goes_on], at[goes_on], limits[goes_on]

    def _lists(self, messages: Spans) -> tuple[Integers, Spans]:
        """How many items each message has, and the items, message by message."""
        steps = list(self._repeated(messages))
        if len(steps) == 1 and len(steps[0].rows) == len(messages.rows):
            return np.ones(len(messages.rows), np.int64), steps[0]
        items = _in_order(steps)
        return np.diff(items.starts.searchsorted(messages.ends, "right"), prepend=0), items

    def _short_values_of_one_key(self, entries: Spans) -> Column | None:
        """The column of entries that all have one key and kind, and one field of values, in under 128 bytes.

        That is the rule in tables. All that comes before the values then follows from the size of the entry, and is
        compared eight bytes at a time:  0a KEY_SIZE KEY 12 SIZE KIND SIZE 0a SIZE.
        """
        rows, starts, ends = entries
        first, sizes = int(starts[0]), ends - starts
        key_size = self._buffer[first + 1]
        head_size = key_size + 8
        if not head_size <= sizes.min() <= sizes.max() < 0x80:
            return None
        key, tag = self._buffer[first + 2 : first + 2 + key_size], self._buffer[first + key_size + 4]
        if tag not in _KIND_OF_TAG or not key.isascii():
            return None
        places = (key_size + 3, key_size + 5, key_size + 7)
        shortest = bytes([_FIELD_1, key_size, *key, _FIELD_2, 4, tag, 2, _FIELD_1, 0])
        is_size = bytes(place in places for place in range(head_size))
        width = -(-head_size // 8) * 8
        heads: NDArray[Any] = np.ndarray(len(self._buffer) - width + 1, f"V{width}", self._buffer, strides=(1,))
        words, value_sizes = heads[starts].view("<u8").reshape(len(rows), -1), (sizes - head_size).view(np.uint64)
        for word, at in zip(words.T, range(0, width, 8), strict=True):
            wanted = _word(shortest[at : at + 8])
            if any(is_size[at : at + 8]):
                wanted = wanted + value_sizes * _word(is_size[at : at + 8])
            if ((word if at + 8 <= head_size else word & _FIRST_BYTES[head_size - at]) != wanted).any():
                return None
        values, kind = Spans(rows, starts + head_size, ends), _KIND_OF_TAG[tag]
        if kind == "bytes":
            return Column(key.decode(), kind, rows, np.ones(len(rows), np.int64), self._strings(values))
        return Column(key.decode(), kind, rows, *self._numbers(kind, values))

    def _by_key(self, steps: Sequence[Spans]) -> Iterator[tuple[str, Spans]]:
        """The keys of some entries of maps, each with its values in the order of the records."""
        if not steps:
            return
        entries = _joined(steps)
        tags, starts, ends = self._field(entries.starts)
        sizes, values = ends - starts, self._only_field(entries._replace(starts=ends), _FIELD_2)
        self._mark(entries.rows, (tags != _FIELD_1) | (sizes > _LONGEST_KEY))
        if self.misfits.any():
            return
        words = [sizes.astype(np.uint64)]
        for skipped in range(0, int(sizes.max()), 8):
            words.append(self._words[skipped:][starts] & _FIRST_BYTES.take(sizes - skipped, mode="clip"))
        hashes = np.zeros(len(starts), np.uint64)
        for word in words:
            hashes = (hashes ^ (hashes >> np.uint64(32)) ^ word) * _MIXER
        # The hash only brings equal keys together. The keys themselves tell where a group ends.
        order = np.argsort((hashes >> np.uint64(48)).astype(np.uint16), kind="stable")
        edges = _edges_of_runs([word[order] for word in words])
        if len(edges) > len(np.unique(hashes[order[edges[:-1]]])) + 1:  # Two keys share those 16 bits.
            order = np.argsort(hashes)
            edges = _edges_of_runs([word[order] for word in words])
        for begin, end in itertools.pairwise(edges.tolist()):
            group = _in_order([values.pick(order[begin:end])])
            try:
                yield self._buffer[starts[order[begin]] : ends[order[begin]]].decode(), group
            except UnicodeDecodeError:
                self.misfits[group.rows] = True

    def _feature_lists(self, key: str, lists: Spans) -> Column:
        lengths, steps = self._lists(lists)
        numbers, kinds = positions(np.zeros_like(lengths), lengths), self._bytes.take(steps.starts)
        parts = list(self._features(key, steps))
        for part in parts:
            has_kind = steps.starts < steps.ends
            part.step_numbers = numbers[has_kind & (kinds == _TAG_OF_KIND[part.kind]) if part.kind else ~has_kind]
        return Column(key, "sequence", lists.rows, lengths, steps=parts)

    def _features(self, key: str, features: Spans) -> Iterator[Column]:
        """A column for each kind that the Feature messages hold."""
        if (is_blank := features.starts == features.ends).any():
            yield Column(key, None, features.rows[is_blank], np.zeros(np.count_nonzero(is_blank), np.int64))
            features = features.pick(~is_blank)
        tags, starts, ends = self._field(features.starts)
        if self._mark(features.rows, ends != features.ends) or not len(tags):
            return
        lists, is_one_kind = Spans(features.rows, starts, ends), tags.min() == tags.max()
        for tag in (tags[:1] if is_one_kind else np.unique(tags)).tolist():
            own, kind = lists if is_one_kind else lists.pick(tags == tag), _KIND_OF_TAG.get(tag)
            if kind is None:
                self.misfits[own.rows] = True
            elif kind == "bytes":
                lengths, items = self._lists(own)
                yield Column(key, kind, own.rows, lengths, self._strings(items))
            else:
                yield Column(key, kind, own.rows, *self._numbers(kind, self._packed(own)))

    def _strings(self, items: Spans) -> ByteStrings:
        return ByteStrings(self._buffer, items.starts, items.ends - items.starts)

    def _numbers(self, kind: Kind, packed: Spans) -> tuple[Integers, NDArray[Any]]:
        """How many numbers each list has, and all of them."""
        return self._decode_floats(packed) if kind == "float" else self._decode_integers(packed)

    def _packed(self, lists: Spans) -> Spans:
        """The packed numbers of each list. An empty list has no field for them."""
        has_values = lists.starts < lists.ends
        if has_values.all():
            return self._only_field(lists, _FIELD_1)
        starts = lists.starts.copy()
        starts[has_values] = self._only_field(lists.pick(has_values), _FIELD_1).starts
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
            kept = _FIRST_BYTES.take(sizes)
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


def _word(data: bytes) -> Any:
    return np.uint64(int.from_bytes(data, "little"))


def _edges_of_runs(words: list[NDArray[np.uint64]]) -> Integers:
    """Where each run of entries that are equal in all words starts, and where the last one ends."""
    is_edge = np.zeros(len(words[0]) + 1, bool)
    is_edge[[0, -1]] = True
    for word in words:
        is_edge[1:-1] |= word[1:] != word[:-1]
    return np.flatnonzero(is_edge)
