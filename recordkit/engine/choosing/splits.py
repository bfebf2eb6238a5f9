"""The names of the output's splits, and which examples are set aside for validation and testing."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordkit.core.errors import UsageError
from recordkit.core.numbers import random_order
from recordkit.layout.splits import choose_split, split_in
from recordkit.schemas.batch import Origin
from recordkit.schemas.schema import Task
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import Part, SampleList


def parts_with_splits(inputs: Inputs, image_set: str | None, task: Task | None, keeps_tasks: bool) -> list[Part]:
    """The parts in the image set, with the split and the task that each has in the output."""
    parts = inputs.wholes() + [SampleList(d.origin("train"), []) for d in inputs.datasets if not d.splits]
    in_files = dict.fromkeys(part.origin.split_name or "train" for part in parts if part.origin.file)
    stated = {part.origin.split_name or "": part.origin.contents.stated_split for part in parts}
    if image_set and in_files:  # Datasets were read with it.
        wanted = {name for name in in_files if image_set in (name, split_in(name), stated.get(name))}
        in_files = dict.fromkeys(wanted or choose_split(in_files, image_set, inputs.paths[0]))
        parts = [part for part in parts if not part.origin.file or (part.origin.split_name or "train") in in_files]
    common = common_names([in_files, *(dataset.splits for dataset in inputs.datasets)])
    for name, split in stated.items():  # The shards mnist-extra of TFDS join a dataset's folder `extra`.
        if split and not split_in(split) and any(split in dataset.splits for dataset in inputs.datasets):
            common[name] = split

    def as_in_output(origin: Origin) -> Origin:
        name = common.get(origin.split_name or "train", origin.split_name)
        own_task = origin.task if keeps_tasks else task
        return replace(origin, split_name=name, task=own_task, label_map=None, stated_classes=None)

    return [replace(part, origin=as_in_output(part.origin)) for part in parts]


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


def split_to_divide(names: Sequence[str], new: Collection[str]) -> str:
    kinds = {name: split_in(name) for name in names}
    candidates = list(names) if len(names) == 1 else [name for name, kind in kinds.items() if kind == "train"]
    clashing = [split for split in new if len(names) > 1 and split in kinds.values()]
    if len(candidates) != 1 or clashing:
        flags = " and ".join(f"--{split}-fraction" for split in clashing or new)
        raise UsageError(
            f"the source has the splits {', '.join(names)}; leave out {flags} to keep them, "
            "add --pool to divide them all anew, or name the one to divide with --image-set"
        )
    return candidates[0]


def set_aside(
    is_likely: NDArray[np.bool_], columns: Iterable[NDArray[Any]], fractions: Mapping[str, float], seed: int
) -> NDArray[np.int8]:
    """For each example 0 if it stays in train, or else the number from 1 of its split among the `fractions`.

    Those that share a value other than 0 stay together, and train is never emptied. Val and test are taken from the
    two ends of one random order, so that the size of one does not move the other.
    """
    leaders, groups = np.unique(_leaders(len(is_likely), [c for c in columns if c.any()]), return_inverse=True)
    order, sizes = random_order(len(leaders), seed, 1)[:-1], np.bincount(groups, is_likely, len(leaders))
    sides = np.zeros(len(leaders), np.int8)
    for side, (split, fraction) in enumerate(fractions.items(), 1):
        free = order[sides[order] == 0][:: -1 if split == "test" else 1]
        wanted = max(1, round(fraction * int(is_likely.sum())))
        sides[free[sizes[free].cumsum() - sizes[free] < wanted]] = side
    if not sizes[sides == 0].any():  # Only examples that will be refused are left in train.
        sides[order[sizes[order] > 0][-1:]] = 0
    return sides[groups]


def _leaders(count: int, columns: Sequence[NDArray[Any]]) -> NDArray[np.intp]:
    """For each example, the first one that a chain of shared values leads to."""
    leaders = np.arange(count)
    sharing = [(np.flatnonzero(row), np.unique(row[row != 0], return_inverse=True)[1]) for row in columns]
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
