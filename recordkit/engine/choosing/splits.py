"""The names of the output's splits, and which examples are set aside for validation."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordkit import storage
from recordkit.containers.files import RecordFile
from recordkit.core.errors import UsageError
from recordkit.core.numbers import random_order
from recordkit.layout import naming
from recordkit.layout.splits import TRAIN_AND_VAL, split_in, splits_of


def split_names_of_files(files: Sequence[RecordFile]) -> dict[str, str]:
    """The split of each file, by its path. One that names no split is train, unless it lies beside train."""
    series = {file.path: _series_name(file.path) for file in files}
    with_train = {storage.parent(file.path) for file in files if split_in(storage.name(file.path)) == "train"}
    splits = splits_of(series)
    by_split: dict[str | None, set[str]] = {}
    by_folder: dict[tuple[str, str | None], set[str]] = {}
    for path, name in series.items():
        by_split.setdefault(splits[path], set()).add(name)
        by_folder.setdefault((storage.parent(path), splits[path]), set()).add(name)
    names = {}
    for path, name in series.items():
        split = splits[path]
        if split:
            # Two sets to evaluate on, such as validation_matched and validation_mismatched, stay two.
            is_one_of_several = split != "train" and len(by_folder[storage.parent(path), split]) > 1
            names[path] = name if (by_split[split] == {name} or is_one_of_several) and split_in(name) else split
        else:
            is_beside = storage.parent(path) in with_train
            names[path] = name if name and (is_beside or TRAIN_AND_VAL in name.lower()) else "train"
    return names


def _series_name(path: str) -> str:
    """TFDS has the suffix before the shard's number."""
    return storage.name(naming.series_of(path)).removesuffix(".tfrecord").removesuffix(".record")


def common_names(splits_of_inputs: Sequence[Iterable[str]]) -> dict[str, str]:
    """`valid` in one input and `val` in another are one split. `train2014` and `train2017` in one input are two."""
    spellings: dict[str, list[set[str]]] = {}
    for names in map(list, splits_of_inputs):
        for split in filter(None, set(map(split_in, names))):
            spellings.setdefault(split, []).append({name for name in names if split_in(name) == split})
    merged: dict[str, str] = {}
    for split, by_input in spellings.items():
        if len(everywhere := set().union(*by_input)) > 1 and all(len(own) == 1 for own in by_input):
            merged |= dict.fromkeys(everywhere, split)
    return merged


def split_to_divide(names: Sequence[str]) -> str:
    kinds = {name: split_in(name) for name in names}
    candidates = list(names) if len(names) == 1 else [name for name, kind in kinds.items() if kind == "train"]
    if len(candidates) != 1 or (len(names) > 1 and "val" in kinds.values()):
        raise UsageError(
            f"the source has the splits {', '.join(names)}; leave out --val-fraction to keep them, "
            "or name the one to divide with --image-set"
        )
    return candidates[0]


def set_aside(
    is_hopeful: NDArray[np.bool_], marks: Iterable[NDArray[Any]], fraction: float, seed: int
) -> NDArray[np.bool_]:
    """Which examples go to val. Those that share a mark other than 0 stay together, and train is never emptied."""
    leaders, groups = np.unique(_leaders(len(is_hopeful), [m for m in marks if m.any()]), return_inverse=True)
    order = random_order(len(leaders), seed, 1)[:-1]
    sizes = np.bincount(groups, is_hopeful, len(leaders))[order]
    wanted = max(1, round(fraction * int(is_hopeful.sum())))
    is_chosen = np.zeros(len(leaders), bool)
    is_chosen[order[sizes.cumsum() - sizes < wanted]] = True
    return is_chosen[groups]


def _leaders(count: int, marks: Sequence[NDArray[Any]]) -> NDArray[np.intp]:
    """For each example, the first one that a chain of shared marks leads to."""
    leaders = np.arange(count)
    sharing = [(np.flatnonzero(row), np.unique(row[row != 0], return_inverse=True)[1]) for row in marks]
    while True:
        before = leaders.copy()
        for members, numbers in sharing:
            lowest = np.full(len(members), count)
            np.minimum.at(lowest, numbers, leaders[members])
            np.minimum.at(leaders, leaders[members], lowest[numbers])
            leaders[members] = np.minimum(leaders[members], lowest[numbers])
        while not np.array_equal(leaders[leaders], leaders):
            leaders = leaders[leaders]
        if np.array_equal(before, leaders):
            return leaders
