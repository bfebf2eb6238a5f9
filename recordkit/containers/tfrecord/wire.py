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

from recordkit.containers.tfrecord.column import NOTHING, ByteStrings, Column, Integers, positions
from recordkit.core.sample import Kind

_FIELD_1, _FIELD_2, _FIELD_3 = 0x0A, 0x12, 0x1A  # The tags of fields that have a length.
_KIND_OF_TAG: dict[int, Kind] = {_FIELD_1: "bytes", _FIELD_2: "float", _FIELD_3: "int64"}
_TAG_OF_KIND = {kind: tag for tag, kind in _KIND_OF_TAG.items()}
_LONGEST_KEY = 256
_LONGEST_VARINT = 10
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
"""Masks that keep so many bytes of a word."""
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
        features, sequences = dict(self._map(context)), dict(self._map(lists))
        for key in features.keys() & sequences.keys():
            self.misfits[sequences[key].rows] = True
        if self.misfits.any():
            return []
        columns = [column for key, spans in features.items() for column in self._features(key, spans)]
        return columns + [self._feature_lists(key, spans) for key, spans in sequences.items()]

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

    def _repeated(self, messages: Spans) -> tuple[Integers, Integers, Integers]:
        """The items of messages that only repeat field 1: the message of each, its start and its end.

        The first items of all messages come first, then the second items, and so on.
        """
        owners = np.flatnonzero(messages.starts < messages.ends)
        at, limits = messages.starts[owners], messages.ends[owners]
        found = []
        while len(owners):
            if len(found) > _MANY_STEPS and len(owners) < _FEW_LISTS:
                self.misfits[messages.rows[owners]] = True
                break
            tags, starts, at = self._field(at)
            fits = (tags == _FIELD_1) & (at <= limits)
            if not fits.all():
                self.misfits[messages.rows[owners[~fits]]] = True
                owners, starts, at, limits = owners[fits], starts[fits], at[fits], limits[fits]
            found.append((owners, starts, at))
            if not (goes_on := at < limits).all():
                owners, at, limits = owners[goes_on], at[goes_on], limits[goes_on]
        if len(found) <= 1:
            return found[0] if found else (NOTHING, NOTHING, NOTHING)
        owners, starts, ends = map(np.concatenate, zip(*found, strict=True))
        return owners, starts, ends

    def _lists(self, messages: Spans) -> tuple[Integers, Spans]:
        """How many items each message has, and the items, message by message."""
        owners, starts, ends = self._repeated(messages)
        items = Spans(messages.rows[owners], starts, ends)
        in_order = items if (owners[1:] > owners[:-1]).all() else items.pick(np.argsort(starts, kind="stable"))
        return np.bincount(owners, minlength=len(messages.rows)), in_order

    def _map(self, maps: Spans) -> Iterator[tuple[str, Spans]]:
        """Each key of the maps, with its values in the order of the records."""
        owners, starts, ends = self._repeated(maps)
        rows = maps.rows[owners]
        tags, key_starts, key_ends = self._field(starts)
        key_sizes = key_ends - key_starts
        values = self._only_field(Spans(rows, key_ends, ends), _FIELD_2)
        self._mark(rows, (tags != _FIELD_1) | (key_sizes > _LONGEST_KEY))
        if self.misfits.any() or not len(rows):
            return
        for key, pieces in self._by_key(key_starts, key_sizes, rows).items():
            spans = values.pick(pieces[0] if len(pieces) == 1 else np.r_[tuple(pieces)])
            if not (spans.rows[1:] > spans.rows[:-1]).all():
                spans = spans.pick(np.argsort(spans.rows))
                self._mark(spans.rows[1:], spans.rows[1:] == spans.rows[:-1])  # A key that a record has twice.
            try:
                yield key.decode(), spans
            except UnicodeDecodeError:
                self.misfits[spans.rows] = True

    def _by_key(self, starts: Integers, sizes: Integers, rows: Integers) -> dict[bytes, list[slice | Integers]]:
        """Which entries have each key. Mostly all records have one order of keys, so that equal keys lie in runs."""
        shortest, words = int(sizes.min()), [sizes.view(np.uint64)]
        for skipped in range(0, int(sizes.max()), 8):
            words.append(self._words[skipped:][starts])
            if skipped + 8 > shortest:
                words[-1] &= _FIRST_BYTES.take(sizes - skipped, mode="clip")
        edges, order = _edges_of_runs(words), None
        if len(edges) > len(starts) // 64:
            # A hash only brings equal keys together. The keys themselves still tell where a run ends.
            hashes = np.zeros(len(starts), np.uint64)
            for word in words:
                hashes = (hashes ^ (hashes >> np.uint64(32)) ^ word) * _MIXER
            order = np.argsort(hashes >> np.uint64(32) << np.uint64(32) | rows.view(np.uint64))
            edges = _edges_of_runs([word[order] for word in words])
        groups: dict[bytes, list[slice | Integers]] = defaultdict(list)
        for begin, end in itertools.pairwise(edges.tolist()):
            first = begin if order is None else order[begin]
            key = self._buffer[starts[first] : starts[first] + sizes[first]]
            groups[key].append(slice(begin, end) if order is None else order[begin:end])
        return groups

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
                yield Column(
                    key, kind, own.rows, lengths, ByteStrings(self._buffer, items.starts, items.ends - items.starts)
                )
            else:
                decode = self._decode_floats if kind == "float" else self._decode_integers
                yield Column(key, kind, own.rows, *decode(self._packed(own)))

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
        self._mark(packed.rows, (self._bytes.take(packed.ends - 1) >= 0x80) & (sizes > 0))  # The last number is cut.
        data = self._contents(packed.starts, sizes)
        is_last = data < 0x80
        if is_last.all():
            return sizes, data.astype(np.int64)
        lasts = np.flatnonzero(is_last)
        firsts = np.concatenate([[0], lasts + 1])[:-1]
        if len(lasts) == len(sizes) and (lasts - firsts + 1 == sizes).all():
            lengths = np.ones(len(sizes), np.int64)
        else:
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


def _edges_of_runs(words: list[NDArray[np.uint64]]) -> Integers:
    """Where each run of entries that are equal in all words starts, and where the last one ends."""
    is_edge = np.zeros(len(words[0]) + 1, bool)
    is_edge[[0, -1]] = True
    for word in words:
        is_edge[1:-1] |= word[1:] != word[:-1]
    return np.flatnonzero(is_edge)
