"""Equal records among those that have no image to compare, such as episodes and texts."""

from __future__ import annotations

import bisect
from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from recordkit.containers.tfrecord import example
from recordkit.core.sample import Location
from recordkit.rules.dataset.fingerprints import fingerprints_of, repeats
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Evidence
from recordkit.rules.subjects import EXAMPLES
from recordkit.schemas.batch import Origin
from recordkit.schemas.example import contents_of

SMALLEST = 1000
"""Smaller records are often equal by chance."""
_WORTH_SORTING = 8000


class Copy(NamedTuple):
    place: Location
    split: str | None
    content: int


def compared_rows(batch: InspectedBatch) -> Sequence[int]:
    payloads = batch.batch.payloads
    if batch.origin.task or not EXAMPLES.applies(batch) or max(map(len, payloads), default=0) < SMALLEST:
        return []
    if min(map(len, payloads)) >= SMALLEST:
        return range(len(payloads))
    return [row for row, payload in enumerate(payloads) if len(payload) >= SMALLEST]


def as_compared(payloads: Sequence[bytes], origin: Origin) -> list[bytes]:
    """Protobuf writes the keys in any order. Sorting them would slow down a table of small records."""
    description = contents_of(origin.schema).description
    smallest = SMALLEST if description and description.has_episodes else _WORTH_SORTING
    return [example.in_order(payload) if len(payload) >= smallest else payload for payload in payloads]


class Payloads(Evidence):
    """A hash and a place for each record, in 24 bytes."""

    def __init__(self) -> None:
        self._hashes, self._numbers, self._offsets = array("Q"), array("q"), array("q")
        self._runs: list[tuple[int, str, str | None, int]] = []
        """For consecutive entries of a file: the first one, the path, the split, and what to add to their numbers."""

    def observe(self, batch: InspectedBatch) -> None:
        rows, own = compared_rows(batch), batch.batch
        if rows and batch.policy.would_keep:
            is_kept = batch.policy.would_keep(own)
            rows = [row for row in rows if is_kept[row]]
        if not rows:
            return
        self._runs.append((len(self._hashes), batch.origin.path, batch.origin.split, 0))
        self._hashes.frombytes(fingerprints_of(as_compared([own.payloads[row] for row in rows], own.origin), 0))
        self._numbers.extend([own.numbers[row] or 0 for row in rows])
        self._offsets.extend([own.offsets[row] for row in rows])

    def merge(self, other: Payloads, part: int, first_record: int) -> None:
        self._runs += [(len(self._hashes), path, split, first_record) for _, path, split, _ in other._runs[:1]]
        self._hashes += other._hashes
        self._numbers += other._numbers
        self._offsets += other._offsets

    @property
    def splits(self) -> set[str | None]:
        return {split for _, _, split, _ in self._runs}

    def copies(self) -> Iterator[tuple[Copy, Copy]]:
        """Each record that repeats an earlier one, and the first of those."""
        for later, first in repeats(np.frombuffer(self._hashes, np.uint64)):
            yield self._copy(later), self._copy(first)

    def _copy(self, entry: int) -> Copy:
        _, path, split, first_record = self._runs[bisect.bisect_right(self._runs, entry, key=lambda run: run[0]) - 1]
        return Copy(
            Location(path, first_record + self._numbers[entry], self._offsets[entry]), split, self._hashes[entry]
        )
