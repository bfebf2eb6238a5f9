"""The look that the index is made of: the columns of each part, as a worker finds them."""

from __future__ import annotations

import functools
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from google_crc32c import value as crc32c

from recordkit.classes.own import InputClasses
from recordkit.core.sample import NO_CLASS, ClassKey, Defect, Location, StoredFile
from recordkit.core.text import text_of, whole_number
from recordkit.engine.details import DetailsOfPart
from recordkit.engine.reader import Reader, map_parts
from recordkit.images.class_masks import MaskContents, read_class_mask
from recordkit.images.probe import ImageError
from recordkit.parallel import Runner
from recordkit.rules.dataset.fingerprints import photo_hash
from recordkit.rules.dataset.payloads import SMALLEST, as_compared
from recordkit.schemas.batch import Origin, Record
from recordkit.schemas.roles import KEYPOINT
from recordkit.sources.dataset import location
from recordkit.sources.loading import read_mask
from recordkit.sources.parts import NO_NUMBER, ByteRange, FileRows, Listed, Part, SampleList, batches, map_each
from recordkit.targets.records.series import HUGE_ID


class Named(NamedTuple):
    """A mark, or a line or a report of --exclude, that names a record or one of its objects."""

    demand: str
    box: int | None = None
    new_class: ClassKey | None = None
    """Without one, what is named is left out."""


Naming = Callable[[Location], Sequence[Named]]
Row = tuple[Location, Record | Defect | None]
"""A record, the damage that lies in its place, or None for a record that nobody needs decoded."""


class MoreColumns(Protocol):
    """A caller's own columns, for which every record is decoded and every image file read.

    Each task fills a new instance, and the driver adds those to the caller's in the order of the rows.
    """

    def add(self, origin: Origin, rows: Sequence[Row]) -> None: ...
    def merge(self, other: Any, first_record: int) -> None: ...


@dataclass
class Columns:
    """The rows of one part, while they are gathered."""

    naming: Naming | None
    keys: dict[ClassKey | MaskContents, int] = field(default_factory=dict)
    states: bytearray = field(default_factory=bytearray)
    """0 for a stretch that holds no record, 1 for a record that is not whole, and 2."""
    object_counts: array[int] = field(default_factory=lambda: array("i"))
    object_keys: array[int] = field(default_factory=lambda: array("i"))
    offsets: array[int] = field(default_factory=lambda: array("q"))
    numbers: array[int] = field(default_factory=lambda: array("q"))
    images: array[int] = field(default_factory=lambda: array("Q"))
    photos: array[int] = field(default_factory=lambda: array("Q"))
    named: list[tuple[int, Location, Named]] = field(default_factory=list)
    points: dict[ClassKey, tuple[str, ...]] = field(default_factory=dict)
    highest_image_id: int = 0
    details: DetailsOfPart | None = None
    more: MoreColumns | None = None

    def add(self, place: Location | None, state: int, keys: Sequence[ClassKey | MaskContents] = ()) -> None:
        if place and self.naming and (found := self.naming(place)):
            found = [named for named in found if named.box is None or named.box < len(keys)]
            self.named += [(len(self.states), place, named) for named in found]
            new = {named.box or 0: named.new_class for named in found if named.new_class}
            gone = {named.box for named in found if not named.new_class}
            keys = [new.get(box, key) for box, key in enumerate(keys) if box not in gone]
        try:
            numbers = list(map(self.keys.__getitem__, keys))
        except KeyError:
            numbers = [self.keys.setdefault(key, len(self.keys)) for key in keys if key != NO_CLASS]
        self.states.append(state)
        self.object_keys.fromlist(numbers)
        self.object_counts.append(len(numbers))


def scan_parts(
    parts: Sequence[Part],
    classes: Mapping[str, InputClasses],
    runner: Runner,
    naming: Naming | None = None,
    with_hashes: bool = False,
    with_details: bool = False,
    more: MoreColumns | None = None,
) -> Iterator[tuple[Listed, Columns]]:
    """For details or `more`, the workers read a dataset's images too, so its parts should have been cut."""
    read = [part for part in parts if with_details or more or isinstance(part, ByteRange)]
    task = functools.partial(_of_records, naming, with_hashes, with_details, type(more) if more else None)
    scanned = map_parts(runner, task, read, "Reading labels")
    if len(read) < len(parts):
        scanned = iter(list(scanned))  # One map must end before the next begins.
    for part in parts:
        if isinstance(part, SampleList) and not (with_details or more):
            yield part, _of_samples(part, classes[part.origin.path].task == "detection", naming, runner)
            continue
        where, columns = next(scanned)
        if more:
            more.merge(columns.more, where.first_record)
            columns.more = more
        if isinstance(part, ByteRange):
            columns.named = [(row, place.renumbered(where.first_record), named) for row, place, named in columns.named]
            offsets, numbers = np.asarray(columns.offsets), np.asarray(columns.numbers)
            numbers += where.first_record
            part = FileRows(part.origin, part.file, offsets, numbers, part.has_keys)
        yield part, columns
    next(scanned, None)  # This ends the progress bar.


def _of_records(
    naming: Naming | None, with_hashes: bool, with_details: bool, more: type[MoreColumns] | None, reader: Reader
) -> Columns:
    is_source = isinstance(reader.part, SampleList)
    columns, has_images = Columns(naming, more=more() if more else None), reader.part.origin.task or is_source
    columns.details = DetailsOfPart(is_source) if with_details else None
    for batch in reader:
        sound = batch.records if has_images or more else map(batch.place, range(len(batch.payloads)))
        rows: list[Row] = [(d.place, d.defect) for d in batch.damage]
        rows += [(own.place, own) if isinstance(own, Record) else (own, None) for own in sound]
        if batch.damage:
            rows.sort(key=lambda row: row[0].offset or 0)
        if columns.more:
            columns.more.add(batch.origin, rows)
        compared = {}
        if with_hashes and not has_images:  # Equal episodes must stay on one side of a split too.
            pairs = zip(batch.offsets, as_compared(batch.payloads, batch.origin), strict=True)
            compared = {offset: payload for offset, payload in pairs if len(payload) >= SMALLEST}
        for place, record in rows:
            columns.offsets.append(place.offset or 0)
            columns.numbers.append(NO_NUMBER if place.record is None else place.record)
            if isinstance(record, Record):
                _add_record(columns, record)
            else:
                columns.add(place, 0 if record else 2)
            if columns.details:
                columns.details.add(record.sample if isinstance(record, Record) else None, columns.keys)
            if with_hashes:
                image = (
                    record.sample.image
                    if has_images and isinstance(record, Record)
                    else compared.get(place.offset or 0)
                )
                columns.images.append(image_hash(image) if image else 0)
                columns.photos.append(photo_hash(place.image))
    columns.naming = None
    return columns


def _add_record(columns: Columns, record: Record) -> None:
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


def _of_samples(part: SampleList, needs_objects: bool, naming: Naming | None, runner: Runner) -> Columns:
    columns = Columns(naming)
    files = [(s.class_mask_file, s.class_mask_values) for s in part.samples if s.class_mask_file]
    masks = iter(map_each(runner, _read_mask, files, "Reading masks", 100))
    for sample in part.samples:
        is_whole = (sample.image_file or sample.image) and not (needs_objects and sample.objects is None)
        place = location(sample)._replace(record=sample.key) if naming else None
        if sample.class_mask_file:
            contents = next(masks)
            columns.add(place, 1 + bool(is_whole and contents), [contents] if contents else ())
        else:
            columns.add(place, 1 + bool(is_whole), sample.class_keys())
    return columns


def image_hash(image: bytes) -> int:
    """Its size and its checksum. Should two images share that by chance, they only stay on one side."""
    return len(image) << 32 | int(crc32c(image))


def _read_mask(file_and_values: tuple[StoredFile, bytes | None]) -> MaskContents | None:
    image = read_mask(*file_and_values)
    return _mask_contents(image) if isinstance(image, bytes) else None


def _mask_contents(data: bytes) -> MaskContents | None:
    try:
        return read_class_mask(data).contents()
    except ImageError:
        return None  # The rules report it.
