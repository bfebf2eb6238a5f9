"""Warnings that most records of a dataset may share, such as a camera that is always blank."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from recordkit import storage
from recordkit.core.findings import Located
from recordkit.core.sample import Defect, Location

_MOST_NAMED = 1000


class SharedDefect(Defect, frozen=True, gc=False):
    """A warning whose message is the same for every record that has the fault."""


@dataclass
class SharedFaults:
    """Each is named record by record, unless most records of its folder have it. Then it is one finding."""

    counts: Counter[tuple[str, Defect]] = field(default_factory=Counter)
    """By the folder, and the defect without the identity of any record."""
    named: dict[tuple[str, Defect], list[Located]] = field(default_factory=lambda: defaultdict(list))

    def take_from(self, found: Iterable[Located]) -> Iterator[Located]:
        """Gives back the others."""
        for place, defect in found:
            if isinstance(defect, SharedDefect):
                self.add(place, defect)
            else:
                yield place, defect

    def add(self, place: Location, defect: SharedDefect) -> None:
        self._add((storage.parent(place.file), replace(defect, identity=None)), 1, [(place, defect)])

    def merge(self, later: SharedFaults, first_record: int) -> None:
        for fault, count in later.counts.items():
            self._add(fault, count, [(place.renumbered(first_record), own) for place, own in later.named[fault]])

    def findings(self, records_by_file: Mapping[str, int]) -> Iterator[Located]:
        records: Counter[str] = Counter()
        for path, count in records_by_file.items() if self.counts else ():
            records[storage.parent(path)] += count
        for (folder, defect), count in self.counts.items():
            named = self.named[folder, defect]
            if count > _MOST_NAMED or (count > 2 and 2 * count > records[folder]):
                share = f"all {count:,}" if count == records[folder] else f"{count:,} of {records[folder]:,}"
                message = f"{defect.message}, in {share} records"
                yield named[0][0], replace(defect, message=message, identity=defect.message, records=count)
            else:
                yield from named

    def _add(self, fault: tuple[str, Defect], count: int, named: list[Located]) -> None:
        self.counts[fault] += count
        self.named[fault] += named[: _MOST_NAMED - len(self.named[fault])]
