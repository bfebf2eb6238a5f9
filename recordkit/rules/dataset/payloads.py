"""Equal records among those that have no image to compare, such as episodes and texts."""

from __future__ import annotations

import bisect
import itertools
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recordkit.containers.tfrecord import example
from recordkit.core.sample import Location
from recordkit.rules.dataset.fingerprints import fingerprints_of, repeats
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Tally
from recordkit.rules.subjects import EXAMPLES
from recordkit.schemas.batch import Origin

SMALLEST = 1000
"""Smaller records are often equal by chance."""
_WORTH_SORTING = 8000


def compared_rows(batch: InspectedBatch) -> Sequence[int]:
    payloads = batch.batch.payloads
    if batch.origin.task or not EXAMPLES.applies(batch) or max(map(len, payloads), default=0) < SMALLEST:
        return []
    if min(map(len, payloads)) >= SMALLEST:
        return range(len(payloads))
    return [row for row, payload in enumerate(payloads) if len(payload) >= SMALLEST]


def as_compared(payloads: Sequence[bytes], origin: Origin) -> list[bytes]:
    """Protobuf writes the keys in any order. Sorting them would slow down a table of small records."""
    description = origin.contents.description
    smallest = SMALLEST if description and description.has_episodes else _WORTH_SORTING
    return [example.in_order(payload) if len(payload) >= smallest else payload for payload in payloads]


@dataclass(eq=False)
class Payloads(Tally):
    """A hash and a place for each record of a file, in 24 bytes."""

    def __post_init__(self) -> None:
        self.hashes, self.numbers, self.offsets = array("Q"), array("q"), array("q")

    @staticmethod
    def group_of(batch: InspectedBatch) -> str | None:
        return batch.origin.path if compared_rows(batch) else None

    def observe(self, batch: InspectedBatch) -> None:
        rows, own = compared_rows(batch), batch.batch
        if rows and batch.policy.would_keep:
            is_kept = batch.policy.would_keep(own)
            rows = [row for row in rows if is_kept[row]]
        self.hashes.frombytes(fingerprints_of(as_compared([own.payloads[row] for row in rows], own.origin), 0))
        self.numbers.extend([own.numbers[row] or 0 for row in rows])
        self.offsets.extend([own.offsets[row] for row in rows])

    def merge(self, other: Payloads, part: int, first_record: int) -> None:
        self.hashes += other.hashes
        self.numbers.frombytes((np.frombuffer(other.numbers, np.int64) + first_record).tobytes())
        self.offsets += other.offsets


class Copy(NamedTuple):
    place: Location
    split: str | None
    content: int


def copies_in(files: Sequence[Payloads]) -> Iterator[tuple[Copy, Copy]]:
    """Each record that repeats an earlier one, and the first of those."""
    starts = [0, *itertools.accumulate(len(file.hashes) for file in files)]

    def copy_at(entry: int) -> Copy:
        number = bisect.bisect_right(starts, entry) - 1
        file, row = files[number], entry - starts[number]
        return Copy(
            Location(file.origin.path, file.numbers[row], file.offsets[row]), file.origin.split, file.hashes[row]
        )

    for later, first in repeats(np.frombuffer(b"".join(file.hashes for file in files), np.uint64)):
        yield copy_at(later), copy_at(first)
