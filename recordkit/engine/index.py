"""The index: a row for each record and a row for each object, made in one look that decodes no image.

Choosing works on these columns alone, and so never asks whether an input is a dataset or a file of records.
"""

from __future__ import annotations

import functools
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from google_crc32c import value as crc32c
from numpy.typing import NDArray

from recordkit import storage
from recordkit.classes.own import InputClasses
from recordkit.core.sample import NO_CLASS, ClassKey, Defect, Location, Sample, StoredFile
from recordkit.core.text import text_of, whole_number
from recordkit.engine.reader import Reader, map_parts
from recordkit.images.class_masks import MaskContents, read_class_mask
from recordkit.images.probe import ImageError
from recordkit.parallel import Runner
from recordkit.rules.dataset.fingerprints import photo_hash
from recordkit.schemas.batch import Record
from recordkit.schemas.roles import KEYPOINT
from recordkit.sources.dataset import location
from recordkit.sources.loading import load, read_mask
from recordkit.sources.parts import NO_NUMBER, ByteRange, FileRows, Listed, Part, SampleList, batches
from recordkit.targets.shards.series import HUGE_ID

Flags = NDArray[np.bool_]
Numbers = NDArray[Any]


class Named(NamedTuple):
    """A line or a report of --exclude that names a record, or one of its objects."""

    demand: str
    box: int | None = None


Naming = Callable[[Location], Sequence[Named]]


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

    def __len__(self) -> int:
        return len(self.is_whole)

    def rows_with(self, objects: Flags) -> Flags:
        """Whether each record has one of these objects."""
        flags = np.zeros(len(self), bool)
        flags[self.object_rows[objects]] = True
        return flags

    def by_part(self, column: Numbers) -> Iterator[tuple[Listed, Numbers]]:
        return zip(self.parts, np.split(column, self.sizes.cumsum()[:-1]), strict=False)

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
        results = runner.map(_image_hashes, batches([sample for _, sample in loose]), "Looking for copies")
        images[[row for row, _ in loose]] = [value for some in results for value in some]
        return images, photos


@dataclass
class _Columns:
    """The rows of one part, while they are gathered."""

    naming: Naming | None
    keys: dict[ClassKey | MaskContents, int] = field(default_factory=dict)
    states: bytearray = field(default_factory=bytearray)
    """0 for a stretch that holds no record, 1 for a record that is not whole, and 2."""
    object_rows: array[int] = field(default_factory=lambda: array("i"))
    object_keys: array[int] = field(default_factory=lambda: array("i"))
    offsets: array[int] = field(default_factory=lambda: array("q"))
    numbers: array[int] = field(default_factory=lambda: array("q"))
    images: array[int] = field(default_factory=lambda: array("Q"))
    photos: array[int] = field(default_factory=lambda: array("Q"))
    named: list[tuple[int, Location, Named]] = field(default_factory=list)
    points: dict[ClassKey, tuple[str, ...]] = field(default_factory=dict)
    highest_image_id: int = 0

    def add(self, place: Location | None, state: int, keys: Sequence[ClassKey | MaskContents] = ()) -> None:
        row = len(self.states)
        self.states.append(state)
        if place and self.naming and (found := self.naming(place)):
            found = [named for named in found if named.box is None or named.box < len(keys)]
            self.named += [(row, place, named) for named in found]
            keys = [key for box, key in enumerate(keys) if all(named.box != box for named in found)]
        numbers = [self.keys.setdefault(key, len(self.keys)) for key in keys if key != NO_CLASS]
        self.object_keys.fromlist(numbers)
        self.object_rows.fromlist([row] * len(numbers))


def build_index(
    parts: Sequence[Part],
    classes: Mapping[str, InputClasses],
    runner: Runner,
    naming: Naming | None = None,
    with_hashes: bool = False,
    keeps_all: bool = False,
) -> Index:
    """`classes` has those of each input by its path, and they learn here what only the records tell."""
    gathered = _gather(parts, classes, runner, naming, with_hashes)
    masks: dict[InputClasses, set[MaskContents]] = defaultdict(set)
    for part, columns in gathered:
        if (own := classes[part.origin.path]).task == "segmentation":
            masks[own].update(key for key in columns.keys if isinstance(key, MaskContents))
    for own, contents in masks.items():
        own.learn_masks(contents)

    keys: dict[tuple[InputClasses, ClassKey], int] = {}
    listed, rows, numbers, named, start = list[Listed](), [], [], list[tuple[int, Location, Named]](), 0
    points: dict[InputClasses, dict[ClassKey, tuple[str, ...]]] = defaultdict(dict)
    for part, columns in gathered:
        own = classes[part.origin.path]
        meant = [own.keys_in(key) if isinstance(key, MaskContents) else [key] for key in columns.keys]
        own_rows, own_numbers = _expanded(columns, [[keys.setdefault((own, k), len(keys)) for k in m] for m in meant])
        rows.append(own_rows + np.int32(start))
        numbers.append(own_numbers)
        listed.append(replace(part, keys={k for m in meant for k in m}) if isinstance(part, FileRows) else part)
        named += [(start + row, place, entry) for row, place, entry in columns.named]
        points[own] = columns.points | points[own]
        start += len(columns.states)
    object_keys = np.concatenate([np.zeros(0, np.int32), *numbers])
    counts: dict[InputClasses, Counter[ClassKey]] = defaultdict(Counter)
    for (own, key), count in zip(keys, np.bincount(object_keys, minlength=len(keys)).tolist(), strict=True):
        counts[own][key] = count
    for own in dict.fromkeys(classes.values()):
        own.learn(counts[own], points[own], keeps_all)
    states = np.frombuffer(b"".join(columns.states for _, columns in gathered), np.uint8)
    return Index(
        listed,
        np.array([len(columns.states) for _, columns in gathered], np.int64),
        states > 0,
        states > 1,
        np.concatenate([np.zeros(0, np.int32), *rows]),
        object_keys,
        list(keys),
        named,
        max((columns.highest_image_id for _, columns in gathered), default=0),
        [(np.asarray(c.images), np.asarray(c.photos)) if c.images else None for _, c in gathered],
    )


def _expanded(columns: _Columns, meant: Sequence[Sequence[int]]) -> tuple[Numbers, Numbers]:
    """The objects' rows and keys, where each of a part's own keys stands for several, as a mask's contents do."""
    rows, own = np.asarray(columns.object_rows, np.int32), np.asarray(columns.object_keys, np.int32)
    if all(len(keys) == 1 for keys in meant):
        return rows, np.array(meant, np.int32).reshape(-1)[own]
    each = [meant[number] for number in own.tolist()]
    return rows.repeat(list(map(len, each))), np.array([key for keys in each for key in keys], np.int32)


def _gather(
    parts: Sequence[Part], classes: Mapping[str, InputClasses], runner: Runner, naming: Naming | None, with_hashes: bool
) -> list[tuple[Listed, _Columns]]:
    ranges = [part for part in parts if isinstance(part, ByteRange)]
    scanned = iter(
        list(map_parts(runner, functools.partial(_of_records, naming, with_hashes), ranges, "Reading labels"))
    )
    gathered: list[tuple[Listed, _Columns]] = []
    for part in parts:
        if isinstance(part, SampleList):
            gathered.append((part, _of_samples(part, classes[part.origin.path].task == "detection", naming, runner)))
        elif isinstance(part, ByteRange):
            where, columns = next(scanned)
            columns.named = [(row, place.renumbered(where.first_record), named) for row, place, named in columns.named]
            offsets, numbers = np.asarray(columns.offsets), np.asarray(columns.numbers) + where.first_record
            gathered.append((FileRows(part.origin, part.file, offsets, numbers, part.index is not None), columns))
    return gathered


def _of_records(naming: Naming | None, with_hashes: bool, reader: Reader) -> _Columns:
    columns, has_images = _Columns(naming), reader.part.origin.task
    for batch in reader:
        sound = batch.records if has_images else map(batch.place, range(len(batch.payloads)))
        rows: list[tuple[Location, Record | Defect | None]] = [(d.place, d.defect) for d in batch.damage]
        rows += [(own.place, own) if isinstance(own, Record) else (own, None) for own in sound]
        for place, record in sorted(rows, key=lambda row: row[0].offset or 0) if batch.damage else rows:
            columns.offsets.append(place.offset or 0)
            columns.numbers.append(NO_NUMBER if place.record is None else place.record)
            if isinstance(record, Record):
                _add_record(columns, record)
            else:
                columns.add(place, 0 if record else 2)
            if with_hashes and has_images:
                image = record.sample.image if isinstance(record, Record) else None
                columns.images.append(_image_hash(image) if image else 0)
                columns.photos.append(photo_hash(place.image))
    columns.naming = None
    return columns


def _add_record(columns: _Columns, record: Record) -> None:
    sample = record.sample
    if sample.class_mask is not None:
        contents = _mask_contents(sample.class_mask)
        columns.add(record.place, 1 + bool(contents), [contents] if contents else ())
    else:
        columns.add(record.place, 1 + bool(sample.image), sample.class_keys())
    if sample.image_id and columns.highest_image_id < (number := whole_number(sample.image_id) or 0) < HUGE_ID:
        columns.highest_image_id = number
    if sample.objects and record.features and (names := record.features.get(KEYPOINT + "text")):
        count = len(sample.objects[0].keypoints or ()) // 3
        if count and names.kind == "bytes" and len(names.values) == count * len(sample.objects):
            for key, own in zip(sample.class_keys(), batches(names.values, count), strict=True):
                columns.points.setdefault(key, tuple(filter(None, map(text_of, own))))


def _of_samples(part: SampleList, needs_objects: bool, naming: Naming | None, runner: Runner) -> _Columns:
    columns = _Columns(naming)
    files = [(s.class_mask_file, s.class_mask_values) for s in part.samples if s.class_mask_file]
    masks = iter([mask for some in runner.map(_read_masks, batches(files, 100), "Reading masks") for mask in some])
    for sample in part.samples:
        is_whole = (sample.image_file or sample.image) and not (needs_objects and sample.objects is None)
        place = location(sample)._replace(record=sample.key) if naming else None
        if sample.class_mask_file:
            contents = next(masks)
            columns.add(place, 1 + bool(is_whole and contents), [contents] if contents else ())
        else:
            columns.add(place, 1 + bool(is_whole), sample.class_keys())
    return columns


def _size_of_image(sample: Sample) -> int:
    """0 if only reading it would tell: a .lst has no sizes, and labelme may hold the image in its JSON."""
    file = sample.image_file
    if file is None:
        return len(sample.image or b"") or -1
    return 0 if storage.suffix(file.path) == ".json" else file.size


def _image_hashes(samples: Sequence[Sample]) -> list[int]:
    bare = (Sample(image=sample.image, image_file=sample.image_file) for sample in samples)
    return [_image_hash(sample.image) if sample.image else 0 for sample in load(bare)]


def _image_hash(image: bytes) -> int:
    """Its size and its checksum. Should two images share that by chance, they only stay on one side."""
    return len(image) << 32 | int(crc32c(image))


def _read_masks(files: Sequence[tuple[StoredFile, bytes | None]]) -> list[MaskContents | None]:
    images = (read_mask(file, values) for file, values in files)
    return [_mask_contents(image) if isinstance(image, bytes) else None for image in images]


def _mask_contents(data: bytes) -> MaskContents | None:
    try:
        return read_class_mask(data).contents()
    except ImageError:
        return None  # The rules report it.
