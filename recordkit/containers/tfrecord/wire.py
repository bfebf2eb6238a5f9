"""Parsing many Examples at once, by stepping through the wire format of all of them with NumPy.

This knows only the plain encoding that protobuf's libraries write. A record that departs from it in any way is
marked as a misfit and left to protobuf, so nothing here decides that a record is broken.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordkit.containers.tfrecord.column import Column, Integers, joined, positions
from recordkit.containers.tfrecord.fields import (
    FIELD_1,
    FIELD_2,
    FIELD_3,
    FIRST_BYTES,
    PADDING,
    Fields,
    Spans,
    concatenated,
    in_order,
)
from recordkit.core.sample import Kind

_KIND_OF_TAG: dict[int, Kind] = {FIELD_1: "bytes", FIELD_2: "float", FIELD_3: "int64"}
_TAG_OF_KIND = {kind: tag for tag, kind in _KIND_OF_TAG.items()}
_LONGEST_KEY = PADDING - 8
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Wire(Fields):
    """One attempt at some payloads. Its columns count only if `misfits` marks no record afterwards."""

    def columns(self) -> list[Column]:
        records = self._records
        tags, starts, ends = self._field(records.starts)
        has_context = tags == FIELD_1
        context = Spans(records.rows, starts, ends).pick(has_context)
        rest = Spans(records.rows, np.where(has_context, ends, records.starts), records.ends)
        self._mark(records.rows, (rest.starts > rest.ends) | (records.starts == records.ends))
        lists = self._only_field(rest.pick(rest.starts < rest.ends), FIELD_2)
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
        shortest = bytes([FIELD_1, key_size, *key, FIELD_2, 4, tag, 2, FIELD_1, 0])
        is_size = bytes(place in places for place in range(head_size))
        width = -(-head_size // 8) * 8
        heads: NDArray[Any] = np.ndarray(len(self._buffer) - width + 1, f"V{width}", self._buffer, strides=(1,))
        words, value_sizes = heads[starts].view("<u8").reshape(len(rows), -1), (sizes - head_size).view(np.uint64)
        for word, at in zip(words.T, range(0, width, 8), strict=True):
            wanted = _word(shortest[at : at + 8])
            if any(is_size[at : at + 8]):
                wanted = wanted + value_sizes * _word(is_size[at : at + 8])
            if ((word if at + 8 <= head_size else word & FIRST_BYTES[head_size - at]) != wanted).any():
                return None
        values, kind = Spans(rows, starts + head_size, ends), _KIND_OF_TAG[tag]
        if kind == "bytes":
            return Column(key.decode(), kind, rows, np.ones(len(rows), np.int64), self._strings(values))
        return Column(key.decode(), kind, rows, *self._numbers(kind, values))

    def _by_key(self, steps: Sequence[Spans]) -> Iterator[tuple[str, Spans]]:
        """The keys of some entries of maps, each with its values in the order of the records."""
        if not steps:
            return
        entries = concatenated(steps)
        tags, starts, ends = self._field(entries.starts)
        sizes, values = ends - starts, self._only_field(entries._replace(starts=ends), FIELD_2)
        self._mark(entries.rows, (tags != FIELD_1) | (sizes > _LONGEST_KEY))
        if self.misfits.any():
            return
        words = [sizes.astype(np.uint64)]
        for skipped in range(0, int(sizes.max()), 8):
            words.append(self._words[skipped:][starts] & FIRST_BYTES.take(sizes - skipped, mode="clip"))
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
            group = in_order([values.pick(order[begin:end])])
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


def _word(data: bytes) -> Any:
    return np.uint64(int.from_bytes(data, "little"))


def _edges_of_runs(words: list[NDArray[np.uint64]]) -> Integers:
    """Where each run of entries that are equal in all words starts, and where the last one ends."""
    is_edge = np.zeros(len(words[0]) + 1, bool)
    is_edge[[0, -1]] = True
    for word in words:
        is_edge[1:-1] |= word[1:] != word[:-1]
    return np.flatnonzero(is_edge)
