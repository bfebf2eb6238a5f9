"""Whether the records of a series agree in one trait, such as a feature's length, and which of them do not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from recordkit.containers.tfrecord.column import Integers
from recordkit.core.sample import Location

MOST_NAMED = 25
"""Up to so many odd records get a finding each. More of them get one finding together."""
FEWEST_TO_COMPARE = 12
_MOST_VALUES = 256

PlaceOfRow = Callable[[int], Location]


def is_rare(odd: int, total: int) -> bool:
    """One in fifty is rare. A small series is allowed one in twenty, up to three, and one in twelve if it is alone."""
    return odd <= max(total // 50, min(total // 20, 3), int(total >= FEWEST_TO_COMPARE))


def _distinct(values: Integers) -> tuple[Integers, Integers]:
    """The values that occur, and how often. Counting is far faster than sorting, if they are small."""
    if values.max() > 4096:
        return np.unique(values, return_counts=True)
    counts = np.bincount(values)
    return np.flatnonzero(counts), counts[counts > 0]


@dataclass
class Agreement:
    """Counts of a trait's values. Its size is bounded, however many records it has seen."""

    total: int = 0
    counts: Counter[int] = field(default_factory=Counter)
    places: dict[int, list[Location]] = field(default_factory=dict)
    """For each value, all its records while they are few, and else the first one."""

    @classmethod
    def of_one_value(cls, value: int, rows: Integers, place_of: PlaceOfRow) -> Agreement:
        if not len(rows):
            return cls()
        named = rows if len(rows) <= MOST_NAMED else rows[:1]
        return cls(len(rows), Counter({value: len(rows)}), {value: list(map(place_of, named.tolist()))})

    @classmethod
    def of(cls, values: Integers, rows: Integers, place_of: PlaceOfRow) -> Agreement:
        """`rows` gives the record of each value. No value is negative."""
        if not len(values) or values.min() == values.max():
            return cls.of_one_value(int(values[0]) if len(values) else 0, rows, place_of)
        distinct, counts = _distinct(values)
        agreement = cls(len(values))
        # Where many records differ from the commonest value, no more than a first one will ever be named.
        may_be_named = len(values) - counts.max() <= MOST_NAMED
        for index in np.argsort(-counts, kind="stable")[:_MOST_VALUES].tolist():
            value, count = int(distinct[index]), int(counts[index])
            named = (
                rows[values == value] if may_be_named and count <= MOST_NAMED else [rows[(values == value).argmax()]]
            )
            agreement.counts[value] = count
            agreement.places[value] = [place_of(int(row)) for row in named]
        return agreement

    def add(self, later: Agreement, first_record: int = 0) -> None:
        """Add the records of another, which follow these and count from `first_record`."""
        self.total += later.total
        for value, count in later.counts.items():
            if value in self.counts or len(self.counts) < _MOST_VALUES or count > MOST_NAMED:
                self.counts[value] += count
                places = self.places.setdefault(value, [])
                if self.counts[value] <= MOST_NAMED or not places:
                    added = later.places[value]
                    places += [place.renumbered(first_record) for place in added] if first_record else added
                if self.counts[value] > MOST_NAMED:
                    del places[1:]

    @property
    def commonest(self) -> int | None:
        return max(sorted(self.counts), key=self.counts.__getitem__, default=None)

    @property
    def usual(self) -> int | None:
        """The value that all or nearly all records have, if there is one."""
        value = self.commonest
        return value if value is not None and is_rare(self.total - self.counts[value], self.total) else None

    @property
    def only(self) -> int | None:
        """The value that all records have, if there is one."""
        usual = self.usual
        return usual if usual is not None and self.counts[usual] == self.total else None

    def others_than(self, usual: int) -> list[tuple[Location, int]]:
        """The known places of the other values, each with its value. The first record of a file comes first."""
        others = [(place, value) for value, places in self.places.items() if value != usual for place in places]
        return sorted(others, key=lambda other: (other[0].file, other[0].offset or 0))
