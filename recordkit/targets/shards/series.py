"""From a source's splits to series of shards: names, the validation split, source ids and order."""

from __future__ import annotations

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.numbers import permutation
from recordkit.core.sample import Sample
from recordkit.core.text import whole_number
from recordkit.layout.splits import split_in
from recordkit.options.option import Settings
from recordkit.options.shared import KEEP_EMPTY, SEED
from recordkit.parallel import Runner
from recordkit.sources.splits import batches
from recordkit.targets.shards.options import MAX_SIDE, NAME, SHARDS, VAL_FRACTION

SHARD_BYTES = 128_000_000
MOST_SHARDS = 99_999


def named_series(splits: dict[str, list[Sample]], settings: Settings, runner: Runner) -> dict[str, list[Sample]]:
    if settings[VAL_FRACTION]:
        splits = _with_validation(splits, settings, runner)
    if (given := settings[NAME]) is None:
        return {re.sub(r"[^\w.+= -]", "_", name).lstrip("."): samples for name, samples in splits.items()}
    return {f"{given}_{name}" if len(splits) > 1 else given: samples for name, samples in splits.items()}


def source_ids(samples: Sequence[Sample], highest_taken: int) -> list[int]:
    """The source's own id where it is a number, else a running number after all those in use."""
    own = [whole_number(sample.image_id) for sample in samples]
    following = max([highest_taken, *(number for number in own if number is not None and number < 1 << 62)])
    return [(following := following + 1) if number is None else number for number in own]


def deal(samples: Sequence[Sample], settings: Settings) -> list[list[int]]:
    """The positions of each shard's samples. Those that will be refused are dealt last, so that none is empty."""
    order, keep_empty, max_side = permutation(len(samples), settings[SEED]), settings[KEEP_EMPTY], settings[MAX_SIDE]
    hopeful = [index for index in order if _is_hopeful(samples[index], keep_empty)]
    hopeless = [index for index in order if not _is_hopeful(samples[index], keep_empty)]
    wanted = settings[SHARDS] or round(sum(expected_size(samples[index], max_side) for index in hopeful) / SHARD_BYTES)
    count = max(1, min(wanted, len(hopeful), MOST_SHARDS))
    return [hopeful[shard::count] + hopeless[shard::count] for shard in range(count)]


def _is_hopeful(sample: Sample, keep_empty: bool) -> bool:
    return sample.image_file is not None and sample.objects is not None and bool(sample.objects or keep_empty)


def expected_size(sample: Sample, max_side: int | None) -> float:
    longest = max(sample.width or 0, sample.height or 0)
    scale = min(1.0, (max_side or longest) / longest) if longest else 1.0
    return (sample.image_file.size if sample.image_file else 0) * scale**2


def _with_validation(splits: dict[str, list[Sample]], settings: Settings, runner: Runner) -> dict[str, list[Sample]]:
    kinds = {name: split_in(name) for name in splits}
    candidates = list(splits) if len(splits) == 1 else [name for name, kind in kinds.items() if kind == "train"]
    if len(candidates) != 1 or (len(splits) > 1 and "val" in kinds.values()):
        raise UsageError(f"the source has the splits {', '.join(splits)}; use --val-fraction with --image-set")
    samples, keep_empty = splits[candidates[0]], settings[KEEP_EMPTY]
    groups = _copies(samples, runner)
    wanted = max(1, round((settings[VAL_FRACTION] or 0) * sum(_is_hopeful(sample, keep_empty) for sample in samples)))
    chosen: set[int] = set()
    for position in permutation(len(groups), settings[SEED], 1)[:-1]:
        if wanted > 0:
            chosen.update(groups[position])
            wanted -= sum(_is_hopeful(samples[index], keep_empty) for index in groups[position])
    return {
        "train": [sample for index, sample in enumerate(samples) if index not in chosen],
        "val": [samples[index] for index in sorted(chosen)],
        **{name: others for name, others in splits.items() if name != candidates[0]},
    }


def _copies(samples: Sequence[Sample], runner: Runner) -> list[list[int]]:
    """Positions, grouped so that identical files, and Roboflow's augmentations of one photo, stay together."""
    sizes = Counter(sample.image_file.size for sample in samples if sample.image_file and sample.image_file.size)
    paths = [sample.image_file.path for sample in samples if sample.image_file and sizes[sample.image_file.size] > 1]
    results = runner.map(_digests, batches(paths), "Looking for copies")
    digests = dict(zip(paths, (digest for batch in results for digest in batch), strict=True))
    leaders = list(range(len(samples)))

    def leader(index: int) -> int:
        while leaders[index] != index:
            leaders[index] = leaders[leaders[index]]  # Shortening the way keeps many copies of one file linear.
            index = leaders[index]
        return index

    first: dict[object, int] = {}
    for index, sample in enumerate(samples):
        photo, is_augmented, _ = (sample.name or "").partition(".rf.")
        for key in (
            digests.get(sample.image_file.path) if sample.image_file else None,
            photo if is_augmented else None,
        ):
            if key is not None:
                leaders[leader(index)] = leader(first.setdefault(key, index))
    groups = defaultdict(list)
    for index in range(len(samples)):
        groups[leader(index)].append(index)
    return list(groups.values())


def _digests(paths: Sequence[str]) -> list[bytes]:
    return [hashlib.sha256(storage.read_bytes(path)).digest() for path in paths]
