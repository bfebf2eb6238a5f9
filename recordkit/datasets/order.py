"""Which records a reader of a stream gets, and in what order. It is arithmetic alone, so any point can be resumed."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

LANES = 4
"""A shuffling reader draws on this many places at once, which mostly lie in different shards."""


class Run(NamedTuple):
    """Consecutive records of one shard."""

    shard: int
    start: int
    stop: int


def part(whole: range, number: int, parts: int) -> range:
    """One of `parts` consecutive pieces that differ in length by at most one."""
    return whole[len(whole) * number // parts : len(whole) * (number + 1) // parts]


def worker_part(places: range, worker: int, workers: int, batch_size: int | None) -> range:
    """A worker's places. Given a batch size, all workers but one get whole batches, so that only one batch is short."""
    if batch_size is None:
        return part(places, worker, workers)
    batches = part(range(-(-len(places) // batch_size)), worker, workers)
    return places[batches.start * batch_size : batches.stop * batch_size]


def share(total: int, rank: int, ranks: int, even: bool) -> range:
    """A rank's places in the epoch. To even the ranks out, the last places run past `total` and wrap around."""
    return part(range(-(-total // ranks) * ranks if even else total), rank, ranks)


def runs(places: range, shards: Sequence[int], counts: Sequence[int]) -> Iterator[Run]:
    """The records at `places`, when the shards are laid end to end in the order `shards`, again and again."""
    start = 0
    for shard in itertools.cycle(shards):
        if start >= places.stop:
            return
        first, last = max(places.start - start, 0), min(places.stop - start, counts[shard])
        if first < last:
            yield Run(shard, first, last)
        start += counts[shard]
