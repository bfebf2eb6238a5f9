"""Which records are kept, and in which split. Each choice is a mask over the columns of the index."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from recordkit.classes.merging import Class
from recordkit.classes.relabel import GONE, Corrections
from recordkit.classes.table import ClassTable
from recordkit.core.address import with_object
from recordkit.core.errors import UsageError
from recordkit.core.numbers import random_order
from recordkit.core.report import ReportFields
from recordkit.core.text import Aside, some_of, valid_unicode
from recordkit.engine.choosing.options import MARKS
from recordkit.engine.choosing.splits import set_aside, split_to_divide
from recordkit.engine.copies import first_copies
from recordkit.engine.index import Flags, Index, Numbers
from recordkit.layout.splits import role_of
from recordkit.parallel import Runner
from recordkit.rules.dataset.fingerprints import photos_with_augmentations
from recordkit.schemas.batch import Origin
from recordkit.sources.parts import Part, SampleList

_NO_CLASS = -1


class Selection:
    def __init__(self, index: Index, table: ClassTable, needs_a_class: bool) -> None:
        """With `needs_a_class`, a record without an object of a chosen class is going to be refused."""
        self._index, self._classes, self.needs_a_class = index, table.all, needs_a_class
        names = [part.origin.split_name or "train" for part in index.parts]
        self.splits = list(dict.fromkeys(names))
        self._split_of_row = np.array([self.splits.index(name) for name in names], np.int16).repeat(index.sizes)
        places = {entry: place for place, entry in enumerate(self._classes)}
        of_key = [places.get(table.class_of(own, key), _NO_CLASS) for own, key in index.keys]  # type: ignore[arg-type]
        self._object_classes = np.array(of_key, np.int32)[index.object_keys]
        self.is_kept, self._sides = np.ones(len(index), bool), np.zeros(len(index), np.int8)
        self._divided: str | None = None
        self._new_splits: list[str] = []
        """What becomes of the divided split. `_sides` has each record's position in this list."""

    @property
    def left_out(self) -> int:
        return int((~self.is_kept).sum())

    def apply_named(self, report: ReportFields) -> dict[str, Corrections]:
        """Leave out the records that --exclude and --marks name, and give what else they ask for to the plan."""
        corrections: dict[str, Corrections] = {}
        addresses, ends = dict[str, None](), self._index.sizes.cumsum()
        for row, place, named in sorted(self._index.named, key=lambda entry: not entry[2].new_class):
            if named.box is None and not named.new_class:
                self.is_kept[row] = False
            else:
                own = corrections.setdefault(self._index.parts[int(ends.searchsorted(row, "right"))].origin.path, {})
                own.setdefault(place.identity, {})[named.box] = named.new_class or GONE
            if named.demand != MARKS.flag:
                addresses[with_object(valid_unicode(place.address or place.file), named.box)] = None
        if addresses:
            report.details["excluded"] = list(addresses)
            report.notes.append(Aside(f"--exclude names {some_of(addresses, len(addresses))}."))
        return corrections

    def count_images(self) -> None:
        """Give each class the number of kept records that have it."""
        rows, count = self._index.object_rows, len(self._classes)
        is_counted = self.is_kept[rows] & (self._object_classes != _NO_CLASS)
        pairs = np.sort(rows[is_counted].astype(np.int64) * count + self._object_classes[is_counted])
        pairs = pairs[np.diff(pairs, prepend=-1) != 0]  # np.unique is several times slower, and slow to import.
        for entry, images in zip(self._classes, np.bincount(pairs % max(count, 1), minlength=count), strict=True):
            entry.images = int(images)

    def splits_without_classes(self) -> list[Origin]:
        """The first input of each split in which no kept record has a class, if there are others."""
        index, origins = self._index, dict[str | None, Origin]()
        has_a_class, labelled = index.rows_with(self._object_classes != _NO_CLASS), set()
        for part, flags in index.by_part(np.stack([self.is_kept, self.is_kept & has_a_class], axis=1)):
            if flags[:, 0].any():
                origins.setdefault(part.origin.split, part.origin)
            if flags[:, 1].any():
                labelled.add(part.origin.split)
        return [origin for split, origin in origins.items() if labelled and split not in labelled]

    def has_only_unwanted_classes(self) -> Flags:
        has_a_class = self._index.rows_with(self._object_classes != _NO_CLASS)
        return has_a_class & ~self._index.rows_with(self._is_wanted())

    def boxes_of_unwanted_classes(self) -> int:
        is_box = np.array([own.task == "detection" for own, _ in self._index.keys], bool)[self._index.object_keys]
        return int((is_box & (self._object_classes != _NO_CLASS) & ~self._is_wanted()).sum())

    def keep_at_most(self, limit: int, seed: int | None) -> None:
        """Keep `limit` records of each split: a random sample, or the first ones if there is no seed."""
        is_candidate = self.is_kept & self._is_likely()
        for split in range(len(self.splits)):
            rows = np.flatnonzero(is_candidate & (self._split_of_row == split))
            if len(rows) > limit:
                self.is_kept[self._split_of_row == split] = False
                self.is_kept[rows[:limit] if seed is None else rows[random_order(len(rows), seed, 2)[:limit]]] = True

    def divide(self, fractions: Mapping[str, float], seed: int, by_class: bool, near: bool, runner: Runner) -> None:
        """Set these shares of the training data aside. Copies of an image stay on one side."""
        self._divided, self._new_splits = split_to_divide(self.splits, fractions), ["train", *fractions]
        members = self.is_kept & (self._split_of_row == self.splits.index(self._divided))
        if by_class:  # One photo under two identities must not chain them together, so only the classes count.
            groups = [self._only_classes(members)]
        else:
            images, photos = self._index.hashes(members, runner)
            groups = [images, photos_with_augmentations(photos), *([self._pictures(members, runner)] if near else [])]
        self._sides[members] = set_aside(self._is_likely()[members], [own[members] for own in groups], fractions, seed)

    def classes_set_aside(self) -> set[Class]:
        numbers = np.unique(self._object_classes[(self._sides > 0)[self._index.object_rows] & self._is_wanted()])
        return {self._classes[number] for number in numbers.tolist()}

    def parts_by_split(self) -> dict[str, list[Part]]:
        others = [name for name in self.splits if name != self._divided]
        splits: dict[str, list[Part]] = {name: [] for name in (*self._new_splits, *others)}
        columns = np.stack([*(self.is_kept & (self._sides == side) for side in range(3)), self._is_likely()], axis=1)
        for part, flags in self._index.by_part(columns):
            name = part.origin.split_name or "train"
            part = replace(part, is_likely=flags[:, -1]) if isinstance(part, SampleList) else part
            for column, split in enumerate(self._new_splits if name == self._divided else [name]):
                if flags[:, column].any() or not len(flags):
                    origin = (
                        replace(part.origin, split=role_of(split), split_name=split) if self._divided else part.origin
                    )
                    splits[split].append(replace(part.take(np.flatnonzero(flags[:, column])), origin=origin))
        return splits

    def _is_wanted(self) -> Flags:
        """For each object. The last entry is that of _NO_CLASS."""
        is_wanted: Flags = np.array([*(entry.is_kept for entry in self._classes), False])[self._object_classes]
        return is_wanted

    def _is_likely(self) -> Flags:
        """Whether each record is likely to be written, as far as that shows before its image is decoded."""
        index = self._index
        return index.is_whole & index.rows_with(self._is_wanted()) if self.needs_a_class else index.is_whole

    def _only_classes(self, members: Flags) -> Numbers:
        """The class of each record, from 1. One with boxes of several classes is refused later, and joins the first."""
        rows, classes = self._index.object_rows[self._is_wanted()], self._object_classes[self._is_wanted()] + 1
        groups = np.zeros(len(members), np.int64)
        groups[rows[::-1]] = classes[::-1]
        is_listed = np.array([own.task == "classification" for own, _ in self._index.keys], bool)
        is_listed = is_listed[self._index.object_keys[self._is_wanted()]]
        if (members[rows] & is_listed & (groups[rows] != classes)).any():
            raise UsageError("--val-by class needs one class for each image, and some of these have several")
        return groups

    def _pictures(self, members: Flags, runner: Runner) -> Numbers:
        """Equal for the records that show one picture, in whatever bytes."""
        wanted, groups = members & self._index.is_readable, np.zeros(len(members), np.int64)
        taken = (part.take(np.flatnonzero(flags)) for part, flags in self._index.by_part(wanted) if flags.any())
        groups[wanted] = np.asarray(first_copies([some for part in taken for some in part.cut()], runner)) + 1
        return groups
