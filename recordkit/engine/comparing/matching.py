"""Which record of B is which record of A: by content, and then by name."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from recordkit.core.numbers import repeated
from recordkit.engine.comparing.facts import hash_of_features, unpack
from recordkit.engine.comparing.sides import Side
from recordkit.engine.index import Numbers

NO_PARTNER = -1
_AT_ONCE = 1 << 16
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_AMONG_COPIES = (
    ("split", "classes", "digest"),
    ("stem", "split", "classes", "shape"),
    ("split", "classes", "shape"),
    ("classes", "shape"),
    ("stem", "split"),
    ("stem",),
    ("split",),
    (),
)
"""Records with one content are paired by what else they share, so that the fewest changes are reported."""


def match(a: Side, b: Side) -> Numbers:
    """The row in B of each record of A, or NO_PARTNER."""
    pairs = _Pairs(a, b)
    pairs.add_unique(a.facts["content"], b.facts["content"])
    pairs.add_alike(["content", "stem", "split", "classes", "digest"], needs_content=False)
    for columns in _AMONG_COPIES:
        pairs.add_alike(["content", *columns])
    for columns in (("name", "split"), ("name",), ("stem", "split"), ("stem",)):
        if pairs.are_left() and a.facts[columns[0]].any() and b.facts[columns[0]].any():
            pairs.add_unique(*(_key(side, columns) * (side.facts[columns[0]] != 0) for side in (a, b)))
    if pairs.are_left() and a.facts["shape"].any() and not (a.facts["name"].any() and b.facts["name"].any()):
        # A pack has no names, so only its boxes tell which picture was saved anew.
        pairs.add_unique(*(_key(side, ["shape", "classes", "split"]) * (side.facts["shape"] != 0) for side in (a, b)))
    shared = a.facts.keys.keys() & b.facts.keys.keys()
    if shared and a.facts.keys != b.facts.keys and not any(p.origin.task for s in (a, b) for p in s.index.parts):
        # A key that only one side has does not make its Examples other ones.
        left = pairs.left()
        pairs.add_in_order(left, [_content_under(shared, *both) for both in zip((a, b), left, strict=True)])
    return pairs.partners


class _Pairs:
    def __init__(self, a: Side, b: Side) -> None:
        self.sides = a, b
        self.partners = np.full(len(a.index), NO_PARTNER, np.int32)
        self._is_free = [side.index.is_readable.copy() for side in self.sides]

    def left(self) -> list[Numbers]:
        return list(map(np.flatnonzero, self._is_free))

    def are_left(self) -> bool:
        return all(flags.any() for flags in self._is_free)

    def add_unique(self, a: Numbers, b: Numbers) -> None:
        """Pair the records whose key is not 0, and occurs once on each side."""
        unfit, order = np.concatenate([np.zeros(1, np.uint64), repeated(a), repeated(b)]), np.argsort(b)
        unfit.sort()
        for start in range(0, len(a) if len(b) else 0, _AT_ONCE):
            keys = a[start : start + _AT_ONCE]
            found = order[b.searchsorted(keys, sorter=order).clip(max=len(b) - 1)]
            is_pair = (b[found] == keys) & (unfit[unfit.searchsorted(keys).clip(max=len(unfit) - 1)] != keys)
            is_pair &= self._is_free[0][start : start + _AT_ONCE] & self._is_free[1][found]
            self._add(start + np.flatnonzero(is_pair), found[is_pair])

    def add_alike(self, columns: Sequence[str], needs_content: bool = True) -> None:
        if self.are_left():
            left = self.left()
            if needs_content:
                contents = [side.facts["content"][rows] for side, rows in zip(self.sides, left, strict=True)]
                left = [left[n][np.isin(contents[n], contents[1 - n]) & (contents[n] != 0)] for n in (0, 1)]
            self.add_in_order(left, [_key(side, columns, rows) for side, rows in zip(self.sides, left, strict=True)])

    def add_in_order(self, rows: Sequence[Numbers], keys: Sequence[Numbers]) -> None:
        """Of the records with one key, pair the first with the first, the second with the second, and so on."""
        a_order, b_order = (np.argsort(column, kind="stable") for column in keys)
        a, b = keys[0][a_order], keys[1][b_order]
        places = b.searchsorted(a) + np.arange(len(a)) - a.searchsorted(a)
        is_pair = places < b.searchsorted(a, "right")
        self._add(rows[0][a_order[is_pair]], rows[1][b_order[places[is_pair]]])

    def _add(self, a_rows: Numbers, b_rows: Numbers) -> None:
        self.partners[a_rows] = b_rows
        self._is_free[0][a_rows] = self._is_free[1][b_rows] = False


def _key(side: Side, columns: Sequence[str], rows: Numbers | None = None) -> Numbers:
    """One hash of several columns."""
    rows = np.arange(len(side.index)) if rows is None else rows
    key = np.zeros(len(rows), np.uint64)
    for name in columns if len(rows) else ():
        if name == "classes":  # A sum, in which their order does not count.
            sums = np.zeros(len(side.object_classes) + 1, np.uint64)
            _mixed(side.object_classes.astype(np.uint64)).cumsum(out=sums[1:])
            values = sums[side.edges[rows + 1]] - sums[side.edges[rows]]
        else:
            values = (side.split if name == "split" else side.facts[name])[rows]
        key = _mixed(key ^ values.astype(np.uint64))
    return key


def _mixed(values: Numbers) -> Numbers:
    values += np.uint64(1)
    values *= _MIXER
    values ^= values >> np.uint64(32)
    values *= _MIXER
    return values


def _content_under(keys: set[int], side: Side, rows: Numbers) -> Numbers:
    each = (unpack(side.facts.packed(row))[1].features for row in rows.tolist())
    return np.array(
        [hash_of_features({key: features[key] for key in features if key in keys}) for features in each], np.uint64
    )
