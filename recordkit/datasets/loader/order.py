"""The order of an epoch and its random choices. Each is a function of the seed, the epoch and the index alone."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from recordkit.containers.cache import Int64s
from recordkit.datasets.order import part

RUNS_PER_POOL = 32
"""With `shuffle="blocks"`, so many runs of consecutive records are mixed at a time."""

_MASK = (1 << 64) - 1


def hashes(indexes: Int64s, *seeds: int) -> NDArray[np.uint64]:
    """64 random bits for each index, by SplitMix64. NumPy's own generators may change from release to release."""
    state = np.zeros(1, np.uint64)
    for seed in seeds:
        state = _mix(state + np.uint64(seed & _MASK))
    return _mix(state + indexes.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15))


def _mix(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)


def uniforms(indexes: Int64s, count: int, *seeds: int) -> NDArray[np.float64]:
    """`count` numbers from 0 up to 1 for each index."""
    bits = hashes(indexes[:, None] * count + np.arange(count), *seeds)
    return (bits >> np.uint64(11)) / float(1 << 53)


def shuffled(indexes: Int64s, *seeds: int) -> Int64s:
    return indexes[np.argsort(hashes(indexes, *seeds))]


def run_numbers(indexes: Int64s, run_length: int, seed: int, epoch: int) -> Int64s:
    """The run that each index lies in. The borders move with the epoch, so that neighbours do not always meet."""
    shift = int(hashes(np.zeros(1, np.int64), seed, epoch, 1)[0]) % run_length
    return (indexes + shift) // run_length


def in_blocks(indexes: Int64s, run_length: int, rank: int, ranks: int, seed: int, epoch: int) -> Int64s:
    """A rank's order when the runs are shuffled, and then the records within each pool of runs."""
    by_run = np.argsort(hashes(run_numbers(indexes, run_length, seed, epoch), seed, epoch, 2), kind="stable")
    share = part(indexes[by_run], rank, ranks)
    pools = np.array_split(share, -(-len(share) // (RUNS_PER_POOL * run_length)) or 1)
    return np.concatenate([shuffled(pool, seed, epoch) for pool in pools])


def batch_count(total: int, ranks: int, batch_size: int, drop_last: bool) -> int:
    """The same on every rank."""
    return total // ranks // batch_size if drop_last else -(-total // (ranks * batch_size))


def batch_at(share: Int64s, number: int, count: int, batch_size: int) -> Int64s:
    """Batch `number` of `count`.

    A rank with one record fewer than the others may lack a whole batch. It then makes two of its last one, and
    repeats a record only if it has fewer records than batches.
    """
    if len(share) > (count - 1) * batch_size or number < count - 2:
        return share[number * batch_size : (number + 1) * batch_size]
    if number == count - 1:
        return share[-1:]
    return share[number * batch_size : len(share) - (batch_size > 1)]
