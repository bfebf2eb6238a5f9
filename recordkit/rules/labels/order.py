"""The rule about training shards that were never shuffled."""

from __future__ import annotations

import itertools
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from recordkit.core.findings import Located
from recordkit.core.sample import Location
from recordkit.core.text import plural
from recordkit.layout.naming import parse_shard_name
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Evidence, Observations, Rule, Subject

_FEWEST_CHANGES = 8  # Where a shuffle would give fewer, a sorted order may be chance.
_SHARE_OF_CHANGES = 0.25


@dataclass
class _Order:
    """The classes of consecutive records."""

    paths: dict[str, None]
    first: int
    last: int
    changes: int
    counts: Counter[int]

    def extend(self, more: _Order) -> None:
        self.paths |= more.paths
        self.changes += more.changes + (self.last != more.first)
        self.last = more.last
        self.counts.update(more.counts)


@dataclass
class ClassOrder(Evidence):
    by_series: dict[str, _Order] = field(default_factory=dict)

    def observe(self, batch: InspectedBatch) -> None:
        records = batch.records if _is_streamed_for_training(batch) else ()
        if labels := [record.sample.label for record in records if record.sample.label is not None]:
            changes = sum(one != other for one, other in itertools.pairwise(labels))
            self._add(
                batch.origin.series, _Order({batch.origin.path: None}, labels[0], labels[-1], changes, Counter(labels))
            )

    def merge(self, other: ClassOrder, part: int, first_record: int) -> None:
        for series, order in other.by_series.items():
            self._add(series, order)

    def _add(self, series: str, order: _Order) -> None:
        if self.by_series.setdefault(series, order) is not order:
            self.by_series[series].extend(order)


def _is_streamed_for_training(batch: InspectedBatch) -> bool:
    """Packs and loose files are read in any order, so theirs does not matter."""
    origin = batch.origin
    return origin.task == "classification" and origin.format == "tfrecord" and origin.split in ("train", None)


class SortedByClass(Rule):
    name = "sorted-by-class"
    family = "labels"
    severity = "warning"
    finds = "Classification shards, other than those of val and test, whose records come class by class."
    symptom = (
        "A shuffle buffer holds only one or a few classes, and so does each batch. The training loss looks good, and "
        "validation stays near chance."
    )
    fix = "`recordkit convert SHARDS -o OUT` shuffles all the records."
    subject = Subject(_is_streamed_for_training, lambda record: record.sample.label is not None)
    evidence = (ClassOrder,)

    def finish(self, seen: Observations) -> Iterator[Located]:
        for order in seen[ClassOrder].by_series.values():
            total = order.counts.total()
            if_shuffled = total - sum(count * count for count in order.counts.values()) / total
            if if_shuffled >= _FEWEST_CHANGES and order.changes <= _SHARE_OF_CHANGES * if_shuffled:
                paths = list(order.paths)
                message = (
                    f"the class changes only {plural(order.changes, 'time')} in {total:,} records, and would about "
                    f"{if_shuffled:,.0f} times after a shuffle; run: recordkit convert {_named(paths)} -o shuffled"
                )
                yield Location(paths[0]), self.defect(message)


def _named(paths: list[str]) -> str:
    """The shards as arguments of a command."""
    shard = parse_shard_name(paths[0])
    return shlex.quote(shard.pattern) if shard and len(paths) > 1 else shlex.join(paths)
