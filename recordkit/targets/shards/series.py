"""From splits to series of shards: source ids and order."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from recordkit.core.numbers import random_order
from recordkit.core.sample import Sample
from recordkit.core.text import whole_number
from recordkit.options.option import Settings
from recordkit.options.shared import SEED
from recordkit.sources.parts import SampleList
from recordkit.targets.checks import MAX_SIDE
from recordkit.targets.options import SHUFFLE
from recordkit.targets.records.spool import Numbers
from recordkit.targets.shards.options import SHARDS

SHARD_BYTES = 128_000_000
MOST_SHARDS = 99_999
HUGE_ID = 1 << 62
"""Ids from here on are hashes, and running numbers need not follow them."""


def source_ids(parts: Sequence[SampleList], highest_taken: int) -> tuple[Numbers, tuple[int, int] | None]:
    """The source's own id where it is a number that no earlier dataset has, else a running number after all in use.

    It also gives the first and the last of those running numbers.
    """
    ids = np.zeros(0, np.int64)
    for _, of_dataset in itertools.groupby(parts, lambda part: part.origin.path):
        numbers = (whole_number(sample.image_id) for part in of_dataset for sample in part.samples)
        own = np.array([-1 if number is None else number for number in numbers], np.int64)
        ids = np.concatenate([ids, np.where(np.isin(own, ids), -1, own) if len(ids) else own])
    first, count = int(ids[ids < HUGE_ID].max(initial=highest_taken)) + 1, int((ids < 0).sum())
    ids[ids < 0] = np.arange(first, first + count)
    return ids, (first, first + count - 1) if count else None


def shard_count(size: float, records: int, settings: Settings) -> int:
    return max(1, min(settings[SHARDS] or round(size / SHARD_BYTES), records, MOST_SHARDS))


def deal(whole: SampleList, settings: Settings) -> list[Numbers]:
    """The rows of each shard. Those that will be refused are dealt last, so that no shard is empty."""
    samples, keeps_order, max_side = whole.samples, settings[SHUFFLE] is False, settings[MAX_SIDE]
    order = np.arange(len(samples)) if keeps_order else random_order(len(samples), settings[SEED])
    is_likely = np.ones(len(samples), bool) if whole.is_likely is None else whole.is_likely
    likely, others = order[is_likely[order]], order[~is_likely[order]]
    count = shard_count(sum(expected_size(samples[row], max_side) for row in likely.tolist()), len(likely), settings)
    if keeps_order:
        return np.split(order, [likely[len(likely) * shard // count] for shard in range(1, count)])
    return [np.concatenate([likely[shard::count], others[shard::count]]) for shard in range(count)]


def expected_size(sample: Sample, max_side: int | None) -> float:
    if not max_side:
        return sample.image_file.size if sample.image_file else 0
    longest = max(sample.width or 0, sample.height or 0)
    scale = min(1.0, max_side / longest) if longest else 1.0
    return (sample.image_file.size if sample.image_file else 0) * scale**2
