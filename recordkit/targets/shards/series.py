"""From splits to series of shards: source ids and order."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from recordkit.core.numbers import permutation
from recordkit.core.sample import Sample
from recordkit.core.text import whole_number
from recordkit.options.option import Settings
from recordkit.options.shared import KEEP_EMPTY, SEED
from recordkit.sources.recast import LEFT_OUT
from recordkit.targets.checks import MAX_SIDE
from recordkit.targets.options import SHUFFLE
from recordkit.targets.shards.options import SHARDS

SHARD_BYTES = 128_000_000
MOST_SHARDS = 99_999
HUGE_ID = 1 << 62
"""Ids from here on are hashes, and running numbers need not follow them."""


def source_ids(datasets: Sequence[Sequence[Sample]], highest_taken: int) -> list[int]:
    """The source's own id where it is a number that no earlier dataset has, else a running number after all in use."""
    own: list[int | None] = []
    for samples in datasets:
        earlier = set(own)
        own += [None if (number := whole_number(sample.image_id)) in earlier else number for sample in samples]
    following = max([highest_taken, *(number for number in own if number is not None and number < HUGE_ID)])
    return [(following := following + 1) if number is None else number for number in own]


def shard_count(size: float, records: int, settings: Settings) -> int:
    return max(1, min(settings[SHARDS] or round(size / SHARD_BYTES), records, MOST_SHARDS))


def deal(samples: Sequence[Sample], has_boxes: bool, settings: Settings) -> list[list[int]]:
    """The positions of each shard's samples. Those that will be refused are dealt last, so that none is empty."""
    keeps_order, keep_empty, max_side = settings[SHUFFLE] is False, settings[KEEP_EMPTY], settings[MAX_SIDE]
    order = range(len(samples)) if keeps_order else permutation(len(samples), settings[SEED])
    is_hopeful = [_is_hopeful(sample, has_boxes, keep_empty) for sample in samples]
    hopeful, hopeless = ([index for index in order if is_hopeful[index] == wanted] for wanted in (True, False))
    count = shard_count(sum(expected_size(samples[index], max_side) for index in hopeful), len(hopeful), settings)
    if keeps_order:
        starts = [hopeful[len(hopeful) * shard // count] for shard in range(1, count)]
        return [list(range(*ends)) for ends in itertools.pairwise([0, *starts, len(samples)])]
    return [hopeful[shard::count] + hopeless[shard::count] for shard in range(count)]


def _is_hopeful(sample: Sample, has_boxes: bool, keep_empty: bool) -> bool:
    if sample.image_file is None or not has_boxes or sample.class_mask_file:
        return sample.image_file is not None
    return sample.objects is not None and (keep_empty or any(thing.name != LEFT_OUT for thing in sample.objects))


def expected_size(sample: Sample, max_side: int | None) -> float:
    longest = max(sample.width or 0, sample.height or 0)
    scale = min(1.0, (max_side or longest) / longest) if longest else 1.0
    return (sample.image_file.size if sample.image_file else 0) * scale**2
