"""Which records a reader of a stream gets, and in what order. It is arithmetic alone, so any point can be resumed."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar, cast

from numpy.typing import NDArray

from recordkit.core.errors import UsageError

LANES = 4
"""A shuffling reader draws on this many places at once, which mostly lie in different shards."""


Places = TypeVar("Places", bound=Sequence[int] | NDArray[Any])


def require_resumable(state: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
    """A position means nothing in another order, so a state has all the settings that decide it."""
    for name, ours in settings.items():
        if state.get(name) != ours:
            raise UsageError(f"the state was saved with {name} = {state.get(name)!r}, but now it is {ours!r}")


def part(whole: Places, number: int, parts: int) -> Places:
    """One of `parts` consecutive pieces that differ in length by at most one."""
    return cast(Places, whole[len(whole) * number // parts : len(whole) * (number + 1) // parts])


def worker_part(places: range, worker: int, workers: int, batch_size: int | None) -> range:
    """A worker's places. Given a batch size, all workers but one get whole batches, so that only one batch is short."""
    if batch_size is None:
        return part(places, worker, workers)
    batches = part(range(-(-len(places) // batch_size)), worker, workers)
    return places[batches.start * batch_size : batches.stop * batch_size]


def share(total: int, rank: int, ranks: int, even: bool) -> range:
    """A rank's places in the epoch. To even the ranks out, the last places run past `total` and wrap around."""
    return part(range(-(-total // ranks) * ranks if even else total), rank, ranks)


def runs(places: range, shards: Sequence[int], counts: Sequence[int]) -> Iterator[tuple[int, int, int]]:
    """Each shard, start and stop in `places`, when the shards lie end to end in this order, again and again."""
    start = 0
    for shard in itertools.cycle(shards):
        if start >= places.stop:
            return
        first, last = max(places.start - start, 0), min(places.stop - start, counts[shard])
        if first < last:
            yield shard, first, last
        start += counts[shard]
