"""Which examples are kept, and in which split."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordkit.core.numbers import random_order
from recordkit.core.sample import Sample
from recordkit.engine.choosing.census import Census, marks_of_samples
from recordkit.engine.choosing.merging import Class, MergedClasses
from recordkit.engine.choosing.spaces import ClassSpace
from recordkit.engine.choosing.splits import set_aside
from recordkit.engine.copies import first_copies
from recordkit.parallel import Runner
from recordkit.sources.dataset import Dataset
from recordkit.sources.parts import SAMPLES_PER_PART, ByteRange, Part, SampleList, batches

Flags = NDArray[np.bool_]


@dataclass(eq=False)
class ExampleRows:
    """The examples of one byte range, or of one split of a dataset."""

    part: Part
    split: str
    space: ClassSpace
    census: Census
    dataset: Dataset | None = None
    classes: list[frozenset[Class]] = field(default_factory=list)
    """The merged classes of each entry of `census.contents`."""

    def __post_init__(self) -> None:
        self.is_kept: Flags = np.ones(len(self.census), bool)
        self.is_kept[self.census.excluded] = False
        self.is_val: Flags = np.zeros(len(self.census), bool)

    def count_images(self, classes: MergedClasses) -> None:
        """Add the kept examples to the `images` of their classes."""
        class_of = functools.cache(lambda key: classes.of(self.space, self.space.category_of(key)))
        self.classes = [
            frozenset(filter(None, map(class_of, self.space.keys_in(contents)))) for contents in self.census.contents
        ]
        numbers = np.asarray(self.census.content_numbers)[self.is_kept]
        for entries, count in zip(
            self.classes, np.bincount(numbers, minlength=len(self.classes)).tolist(), strict=True
        ):
            for entry in entries:
                entry.images += count

    def objects_left_out(self, classes: MergedClasses) -> int:
        counts = self.census.classes.items() if self.space.task == "detection" else ()
        found = ((classes.of(self.space, self.space.category_of(key)), count) for key, count in counts)
        return sum(count for entry, count in found if entry and not entry.is_kept)

    def spread(self, by_contents: Sequence[Any], kind: type = bool) -> NDArray[Any]:
        """A value for each example, from one for each of the census's contents."""
        return np.array(by_contents, kind)[np.asarray(self.census.content_numbers, np.intp)]

    def has_a_kept_class(self) -> Flags:
        return self.spread([any(entry.is_kept for entry in entries) for entries in self.classes])

    def has_only_unwanted_classes(self) -> Flags:
        has_a_class: Flags = self.spread([bool(entries) for entries in self.classes])
        return has_a_class & ~self.has_a_kept_class()

    def is_hopeful(self, needs_a_class: bool) -> Flags:
        """Whether each example is likely to be written, as far as that shows before its image is decoded."""
        is_whole: Flags = self.spread([contents is not None for contents in self.census.contents])
        return is_whole & self.has_a_kept_class() if needs_a_class else is_whole

    def kept_parts(self, flags: Flags) -> Iterator[Part]:
        if isinstance(self.part, SampleList):
            yield from (SampleList(self.part.origin, some) for some in batches(self.samples(flags), SAMPLES_PER_PART))
        elif flags.any():
            yield self.byte_range(flags)

    def samples(self, flags: Flags) -> list[Sample]:
        assert isinstance(self.part, SampleList)
        return [sample for sample, is_wanted in zip(self.part.samples, flags.tolist(), strict=True) if is_wanted]

    def byte_range(self, flags: Flags) -> ByteRange:
        assert isinstance(self.part, ByteRange)
        return dataclasses.replace(self.part, only=np.asarray(self.census.offsets, np.int64)[flags])


def keep_at_most(limit: int, rows: Sequence[ExampleRows], needs_a_class: bool, seed: int | None) -> None:
    """Keep `limit` examples in the rows of one split: a random sample, or the first ones if there is no seed."""
    candidates = np.flatnonzero(np.concatenate([some.is_kept & some.is_hopeful(needs_a_class) for some in rows]))
    if len(candidates) <= limit:
        return
    flags = np.zeros(sum(len(some.census) for some in rows), bool)
    flags[candidates[:limit] if seed is None else candidates[random_order(len(candidates), seed, 2)[:limit]]] = True
    for some, own in zip(rows, _cut(flags, [len(some.census) for some in rows]), strict=True):
        some.is_kept &= own


def divide(
    rows: Sequence[ExampleRows],
    fraction: float,
    seed: int,
    needs_a_class: bool,
    by_class: bool,
    near: bool,
    runner: Runner,
) -> None:
    """Set `is_val` in the rows of one split. Copies of an image stay on one side."""
    samples = [sample for some in rows if some.dataset for sample in some.samples(some.is_kept)]
    own_marks = [iter(marks) for marks in marks_of_samples(samples, [some.census for some in rows], runner)]
    columns: list[list[NDArray[Any]]] = [[], []]
    for some in rows:
        for column, own, stored in zip(
            columns, own_marks, (some.census.image_marks, some.census.photo_marks), strict=True
        ):
            count = int(some.is_kept.sum())
            column.append(
                np.fromiter(own, np.uint64, count) if some.dataset else np.asarray(stored, np.uint64)[some.is_kept]
            )
    marks = list(map(np.concatenate, columns))
    if by_class:
        # One photo under two identities must not chain them together.
        marks = [np.concatenate([_class_marks(some)[some.is_kept] for some in rows])]
    elif near:
        marks.append(_picture_marks(rows, runner))
    is_hopeful = np.concatenate([some.is_hopeful(needs_a_class)[some.is_kept] for some in rows])
    is_val = set_aside(is_hopeful, marks, fraction, seed)
    for some, own_flags in zip(rows, _cut(is_val, [int(some.is_kept.sum()) for some in rows]), strict=True):
        some.is_val[some.is_kept] = own_flags


def classes_in_val(rows: Sequence[ExampleRows]) -> set[Class]:
    numbers = ((some, Counter(np.asarray(some.census.content_numbers)[some.is_val].tolist())) for some in rows)
    return {entry for some, counts in numbers for number in counts for entry in some.classes[number]}


def _class_marks(rows: ExampleRows) -> NDArray[Any]:
    return rows.spread([min(map(id, entries), default=0) for entries in rows.classes], np.uint64)


def _picture_marks(rows: Sequence[ExampleRows], runner: Runner) -> NDArray[Any]:
    is_example = [some.is_kept.copy() for some in rows]
    for some, flags in zip(rows, is_example, strict=True):
        flags[some.census.damaged] = False
    parts = [part for some, flags in zip(rows, is_example, strict=True) for part in some.kept_parts(flags)]
    among_kept = np.concatenate([flags[some.is_kept] for some, flags in zip(rows, is_example, strict=True)])
    marks = np.zeros(len(among_kept), np.int64)
    marks[among_kept] = np.asarray(first_copies(parts, runner), np.int64) + 1
    return marks


def _cut(flags: Flags, lengths: Sequence[int]) -> list[Flags]:
    return np.split(flags, np.cumsum(lengths)[:-1])
