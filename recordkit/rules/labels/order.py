"""The rule about training shards that were never shuffled."""

from __future__ import annotations

import itertools
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from recordkit.core.findings import Located
from recordkit.core.sample import Location
from recordkit.core.text import plural
from recordkit.layout.naming import parse_shard_name
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Observations, Rule, Subject, Tally

_FEWEST_CHANGES = 8  # Where a shuffle would give fewer, a sorted order may be chance.
_SHARE_OF_CHANGES = 0.25


@dataclass(eq=False)
class ClassOrder(Tally):
    """How often the class changes from one record of a series to the next."""

    paths: dict[str, None] = field(default_factory=dict)
    ends: tuple[int, ...] = ()
    """The first class and the last."""
    changes: int = 0
    counts: Counter[int] = field(default_factory=Counter)

    @staticmethod
    def group_of(batch: InspectedBatch) -> str | None:
        return batch.origin.series if _is_streamed_for_training(batch) else None

    def observe(self, batch: InspectedBatch) -> None:
        labels = [record.sample.label for record in batch.records if record.sample.label is not None]
        self.changes += sum(one != other for one, other in itertools.pairwise(labels))
        self.counts.update(labels)
        self._go_on_with(labels, batch.origin.path)

    def merge(self, other: ClassOrder, part: int, first_record: int) -> None:
        self.changes += other.changes
        self.counts.update(other.counts)
        self._go_on_with(other.ends, other.origin.path)

    def _go_on_with(self, labels: Sequence[int], path: str) -> None:
        if labels:
            first, last = self.ends or (labels[0], labels[0])
            self.changes += last != labels[0]
            self.ends, self.paths[path] = (first, labels[-1]), None


def _is_streamed_for_training(batch: InspectedBatch) -> bool:
    """Packs and loose files are read in any order, so theirs does not matter."""
    origin = batch.origin
    return origin.task == "classification" and origin.format == "tfrecord" and origin.split in ("train", None)


class SortedByClass(Rule):
    name = "sorted-by-class"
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
        for order in seen.each(ClassOrder):
            total = order.counts.total()
            if_shuffled = total - sum(count * count for count in order.counts.values()) / max(total, 1)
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
