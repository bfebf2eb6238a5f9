"""The index: a row for each record and a row for each object, made in one look that decodes no image.

Choosing works on these columns alone, and so never asks whether an input is a dataset or a file of records.
"""

from __future__ import annotations

import bisect
import functools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordkit import storage
from recordkit.classes.own import InputClasses
from recordkit.core.sample import ClassKey, Location, Sample
from recordkit.engine.details import NO_KEY, Details, join_details
from recordkit.engine.index_scan import Columns, MoreColumns, Named, Naming, image_hash, scan_parts
from recordkit.images.class_masks import MaskContents
from recordkit.parallel import Runner
from recordkit.rules.dataset.fingerprints import photo_hash
from recordkit.sources.loading import load
from recordkit.sources.parts import FileRows, Listed, Part, SampleList, map_each

Flags = NDArray[np.bool_]
Numbers = NDArray[Any]


@dataclass
class Index:
    """The rows of each part follow those of the part before."""

    parts: list[Listed]
    sizes: Numbers
    """How many rows each part has."""
    is_readable: Flags
    is_whole: Flags
    """Whether a record has an image and an annotation, without which it is sure to be refused."""
    object_rows: Numbers
    """The record of each object. The class of a whole image counts as one, and so does each class of a mask."""
    object_keys: Numbers
    """The position of each object's class in `keys`."""
    keys: list[tuple[InputClasses, ClassKey]]
    named: list[tuple[int, Location, Named]]
    highest_image_id: int
    _hashes: list[tuple[Numbers, Numbers] | None]
    details: Details
    """They are empty unless they were asked for."""

    def __len__(self) -> int:
        return len(self.is_whole)

    def rows_with(self, objects: Flags) -> Flags:
        """Whether each record has one of these objects."""
        flags = np.zeros(len(self), bool)
        flags[self.object_rows[objects]] = True
        return flags

    def by_part(self, column: Numbers) -> Iterator[tuple[Listed, Numbers]]:
        return zip(self.parts, np.split(column, self.sizes.cumsum()[:-1]), strict=False)

    def records_by_file(self) -> Counter[str]:
        counts = Counter[str]()
        for part, is_readable in self.by_part(self.is_readable):
            counts[part.origin.path] += int(is_readable.sum())
        return counts

    def part_of(self, row: int) -> int:
        return bisect.bisect_right(self._starts, row) - 1

    def place(self, row: int) -> Location:
        number = self.part_of(row)
        return self.parts[number].place(row - self._starts[number])

    @functools.cached_property
    def _starts(self) -> list[int]:
        return [0, *self.sizes.cumsum().tolist()]

    def hashes(self, wanted: Flags, runner: Runner) -> tuple[Numbers, Numbers]:
        """Two columns: one that is equal for identical images, and that of `photo_hash`. 0 says nothing.

        Of a dataset's wanted images, only those are read that may share their size with another.
        """
        images, photos = np.zeros(len(self), np.uint64), np.zeros(len(self), np.uint64)
        sizes, loose = np.zeros(len(self), np.int64), list[tuple[int, Sample]]()
        for (part, rows), known in zip(self.by_part(np.arange(len(self))), self._hashes, strict=True):
            if known:
                images[rows], photos[rows] = known
                sizes[rows] = known[0] >> np.uint64(32)
            elif isinstance(part, SampleList):
                sizes[rows] = list(map(_size_of_image, part.samples))
                photos[rows] = [photo_hash(sample.name) for sample in part.samples]
                loose += [(row, sample) for row, sample in zip(rows.tolist(), part.samples, strict=True) if wanted[row]]
        counts = Counter(sizes[wanted & self.is_readable].tolist())
        loose = [(row, sample) for row, sample in loose if counts[0] or counts[int(sizes[row])] > 1]
        hashes = map_each(runner, _hash_of_image, [sample for _, sample in loose], "Looking for copies")
        images[[row for row, _ in loose]] = hashes
        return images, photos


def build_index(
    parts: Sequence[Part],
    classes: Mapping[str, InputClasses],
    runner: Runner,
    naming: Naming | None = None,
    with_hashes: bool = False,
    keeps_all: bool = False,
    with_details: bool = False,
    more: MoreColumns | None = None,
) -> Index:
    """`classes` has those of each input by its path, and they learn here what only the records tell."""
    builder = IndexBuilder(classes)
    for part, columns in scan_parts(parts, classes, runner, naming, with_hashes, with_details, more):
        builder.add(part, columns)
    return builder.index(keeps_all)


class IndexBuilder:
    """It takes what `scan_parts` yields, and can give the index of the parts so far."""

    def __init__(self, classes: Mapping[str, InputClasses]) -> None:
        self._classes, self._gathered = classes, list[tuple[Listed, Columns, Numbers | None]]()
        self._found: dict[tuple[InputClasses, ClassKey | MaskContents], int] = {}

    def add(self, part: Listed, columns: Columns) -> None:
        """The part's classes get numbers that hold for all parts, so that each class is kept in memory only once."""
        own, found = self._classes[part.origin.path], self._found
        numbers = np.array([*(found.setdefault((own, key), len(found)) for key in columns.keys), NO_KEY], np.int32)
        for column in [columns.object_keys, *([columns.details.box_keys] if columns.details else [])]:
            np.asarray(column)[:] = numbers[np.asarray(column)]
        columns.keys = {}
        self._gathered.append((part, columns, None if columns.details or columns.more else numbers[:-1]))

    def index(self, keeps_all: bool = False, is_draft: bool = False) -> Index:
        """Classes learn only once, so a draft has copies of them."""
        owners = {o: replace(o, categories=[*o.categories]) if is_draft else o for o in self._classes.values()}
        masks: dict[InputClasses, set[MaskContents]] = {own: set() for own in owners if own.task == "segmentation"}
        for own, key in self._found if masks else ():
            if isinstance(key, MaskContents) and own in masks:
                masks[own].add(key)
        for own, contents in masks.items():
            owners[own].learn_masks(contents)

        keys: dict[tuple[InputClasses, ClassKey], int] = {}
        meant = [
            [keys.setdefault((owners[own], k), len(keys)) for k in _keys_in(owners[own], key)]
            for own, key in self._found
        ]
        listed, named, start = list[Listed](), list[tuple[int, Location, Named]](), 0
        points: dict[InputClasses, dict[ClassKey, tuple[str, ...]]] = defaultdict(dict)
        key_list, every = list(keys), [columns for _, columns, _ in self._gathered]
        for part, columns, numbers in self._gathered:
            if isinstance(part, FileRows) and numbers is not None:
                part = replace(part, keys={key_list[k][1] for number in numbers.tolist() for k in meant[number]})
            listed.append(part)
            named += [(start + row, place, entry) for row, place, entry in columns.named]
            own = owners[self._classes[part.origin.path]]
            points[own] = columns.points | points[own]
            start += len(columns.states)
        found = np.frombuffer(b"".join(columns.object_keys for columns in every), np.int32)
        per_row = np.frombuffer(b"".join(columns.object_counts for columns in every), np.int32)
        object_rows, object_keys = _expanded(np.arange(start, dtype=np.int32).repeat(per_row), found, meant)
        counts: dict[InputClasses, Counter[ClassKey]] = defaultdict(Counter)
        for (own, key), count in zip(keys, np.bincount(object_keys, minlength=len(keys)).tolist(), strict=True):
            counts[own][key] = count
        for own in owners.values():
            own.learn(counts[own], points[own], keeps_all)
        states = np.frombuffer(b"".join(columns.states for columns in every), np.uint8)
        details = [columns.details for columns in every if columns.details]
        firsts = np.array([*(own[0] if own else NO_KEY for own in meant), NO_KEY], np.int32)
        return Index(
            listed,
            np.array([len(columns.states) for columns in every], np.int64),
            states > 0,
            states > 1,
            object_rows,
            object_keys,
            key_list,
            named,
            max((columns.highest_image_id for columns in every), default=0),
            [(np.asarray(c.images), np.asarray(c.photos)) if c.images else None for c in every],
            join_details(details, firsts),
        )


def _keys_in(own: InputClasses, key: ClassKey | MaskContents) -> list[ClassKey]:
    return own.keys_in(key) if isinstance(key, MaskContents) else [key]


def _expanded(rows: Numbers, found: Numbers, meant: Sequence[Sequence[int]]) -> tuple[Numbers, Numbers]:
    """The objects' rows and keys, where each key that was found stands for several, as a mask's contents do."""
    if all(len(keys) == 1 for keys in meant):
        return rows, np.array(meant, np.int32).reshape(-1)[found]
    each = [meant[number] for number in found.tolist()]
    return rows.repeat(list(map(len, each))), np.array([key for keys in each for key in keys], np.int32)


def _size_of_image(sample: Sample) -> int:
    """0 if only reading it would tell: a .lst has no sizes, and labelme may hold the image in its JSON."""
    file = sample.image_file
    if file is None:
        return len(sample.image or b"") or -1
    return 0 if storage.suffix(file.path) == ".json" else file.size


def _hash_of_image(sample: Sample) -> int:
    (loaded,) = load([Sample(image=sample.image, image_file=sample.image_file)])
    return image_hash(loaded.image) if loaded.image else 0
