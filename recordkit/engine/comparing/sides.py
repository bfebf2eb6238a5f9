"""The two inputs of a comparison as indexes, with their splits and classes under names that both share."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

from recordkit.classes.own import InputClasses, classes_of_inputs
from recordkit.core.findings import Located
from recordkit.core.sample import ClassKey, Defect, Location
from recordkit.core.text import valid_unicode, whole_number
from recordkit.engine.choosing.splits import common_names, parts_with_splits
from recordkit.engine.comparing.facts import FactColumns, is_unreadable, unpack
from recordkit.engine.index import Flags, Numbers, build_index
from recordkit.images.index_table import IndexTable
from recordkit.parallel import Runner
from recordkit.rules.catalog import as_reported, is_error
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import ByteRange, Part, rows_of_file


class Side:
    split_names: list[str]
    """The split of each part. `align_splits` and `align_classes` set this and the next two."""
    split: Numbers
    """The number of each record's split, which means the same on the other side, as that of a class does."""
    object_classes: Numbers

    def __init__(self, title: str, inputs: Inputs, image_set: str | None, runner: Runner) -> None:
        self.title, self.inputs = title, inputs
        parts = [run for part in parts_with_splits(inputs, image_set, None, True) for run in part.cut()]
        self.classes, self.facts = classes_of_inputs(inputs), FactColumns()
        self.index = build_index(parts, self.classes, runner, more=self.facts)
        damaged = {place.file for _, (place, defect) in self.facts.damage if defect.rule == "truncated-file"}
        self._cut_files = [found for part in parts if part.origin.path not in damaged for found in _cut_short(part)]

    @property
    def lost_files(self) -> list[Located]:
        """What cannot be read, and belongs to no record."""
        of_files = (found for found in self.inputs.defects_of_files if is_error(found[1]))
        return [*of_files, *self._cut_files, *(found for found in self.inputs.strays if is_unreadable(found[1]))]

    @functools.cached_property
    def is_damaged(self) -> Flags:
        flags = np.zeros(len(self.index), bool)
        flags[[row for row, _ in self.facts.damage]] = True
        return flags

    @functools.cached_property
    def has_classes(self) -> Flags:
        """Whether the classes of a record are those of the whole image."""
        kinds = [part.origin.task == "classification" for part in self.index.parts]
        return np.repeat(np.array(kinds, bool), self.index.sizes)

    @functools.cached_property
    def edges(self) -> Numbers:
        """The objects of row N are those from `edges[N]` up to `edges[N + 1]`."""
        return self.index.object_rows.searchsorted(np.arange(len(self.index) + 1, dtype=np.int32)).astype(np.int32)

    @property
    def has_names(self) -> bool:
        return any(own.has_names for own in self.classes.values())

    @functools.cached_property
    def first_label(self) -> int:
        return min((own.first_label for own in self.classes.values()), default=0)

    def may_hide_records(self, is_lone: Flags) -> bool:
        """Whether a record that only the other side has may lie in a part of this one that cannot be read."""
        return bool(self.lost_files or (self.is_damaged & is_lone).any())

    def listed_names(self) -> set[str]:
        return {valid_unicode(c.name) for own in set(self.classes.values()) for c in own.categories if c.name}

    def place(self, row: int) -> Location:
        place = self.index.place(row)
        return as_reported(place if place.image else place._replace(image=unpack(self.facts.packed(row))[0]))

    def split_of(self, row: int) -> str:
        return self.split_names[self.index.part_of(row)]

    def mask_table(self, row: int) -> IndexTable | None:
        return self.classes[self.index.parts[self.index.part_of(row)].origin.path].masks


def _cut_short(part: Part) -> Iterator[Located]:
    """A file that was cut between two records looks whole, and only its manifest or its index tells."""
    if isinstance(part, ByteRange) and part.stop is None:
        size, listed, place = part.file.stored.size, part.origin.listed, Location(part.file.path)
        if listed and size < listed.size:
            yield place, Defect("manifest-mismatch", f"it has {size:,} bytes, and its manifest says {listed.size:,}")
        elif part.index is not None and rows_of_file(part.origin, part.file).offsets.max(initial=-1) >= size:
            yield place, Defect("bad-index", "its index points past its end")


def align_splits(a: Side, b: Side) -> bool:
    """Returns whether splits are compared. They are not if each side is one whole, and a name does not tell which."""
    stated = [[part.origin.split_name for part in side.index.parts] for side in (a, b)]
    common, numbers = common_names([{name or "train" for name in names} for names in stated]), dict[str, int]()
    are_compared = any(len(set(names)) > 1 for names in stated) or all(map(all, stated))
    for side, names in zip((a, b), stated, strict=True):
        side.split_names = [valid_unicode(common.get(name or "train", name or "train")) for name in names]
        of_parts = [numbers.setdefault(name, len(numbers)) * are_compared for name in side.split_names]
        side.split = np.repeat(np.array(of_parts, np.min_scalar_type(len(numbers))), side.index.sizes)
    return are_compared


def names_by_position(side: Side) -> dict[int, str]:
    """The names of the classes by their ids, counted from the format's first."""
    every = ((own, category) for own in dict.fromkeys(side.classes.values()) for category in own.categories)
    return {c.id - own.first_label: valid_unicode(c.name) for own, c in every if c.name and c.id is not None}


def align_classes(a: Side, b: Side) -> list[str]:
    """Number the classes of both sides by name, and return the names."""
    numbers: dict[str, int] = {}
    for side, other in ((a, b), (b, a)):
        names = names_by_position(other)
        if all(whole_number(name) is not None for name in other.listed_names()):  # They are named after ids.
            by_number = {int(name) - side.first_label: name for name in other.listed_names()}
            used = {label - own.first_label for own, (label, _) in side.index.keys if label is not None}
            names = by_number if len(used & by_number.keys()) > len(used & names.keys()) else names
        own_numbers = (numbers.setdefault(_title(*key, names, a.first_label), len(numbers)) for key in side.index.keys)
        side.object_classes = np.fromiter(own_numbers, np.int32)[side.index.object_keys]
    return list(numbers)


def _title(own: InputClasses, key: ClassKey, others: dict[int, str], first: int) -> str:
    """A class without a name is taken for the one that has its id on the other side."""
    category, (label, name) = own.category_of(key), key
    if category and category.name:
        return valid_unicode(category.name)
    if name or label is None:  # Its id and its name contradict the list of classes.
        return valid_unicode(name or "") + ("" if label is None else f" (id {label})")
    return others.get(label - own.first_label) or str(label - own.first_label + first)
