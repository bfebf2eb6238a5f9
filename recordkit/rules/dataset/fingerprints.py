"""A few bytes about each image, by which records are compared. Their names wait in a temporary file."""

from __future__ import annotations

import bisect
import hashlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
from google_crc32c import value as crc32c
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from recordkit.core.findings import TemporaryBytes
from recordkit.core.numbers import repeated
from recordkit.core.sample import Location, Sample
from recordkit.core.text import valid_unicode
from recordkit.rules.dataset.membership import dataset_of, scope_of_ids
from recordkit.rules.dataset.thumbnails import Thumbnails
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.rule import Evidence, Reread
from recordkit.rules.subjects import PICTURES, has_pixels
from recordkit.schemas.batch import Origin

COLORS = ("rgb", "grey", "grey+alpha", "rgb+alpha", "cmyk")
RAW = len(COLORS)
_POSITION_OF_COLOR = {color: position for position, color in enumerate(COLORS)}


class Group(NamedTuple):
    """What the rules about copies need to know of an origin."""

    path: str
    split: str | None
    dataset: str
    source: str
    """The name of the source that read it, or "" for a record file."""
    is_pack: bool
    is_benchmark: bool
    """Whether it is a list of trials, which repeats its images on purpose and tests models trained on anything."""

    @classmethod
    def of(cls, origin: Origin) -> Group:
        is_pack = origin.format == "recordio"
        return cls(origin.path, origin.split, dataset_of(origin), origin.source, is_pack, origin.repeats_images)


class Entry(NamedTuple):
    """One image."""

    number: int
    place: Location
    group: Group
    label: int | None
    """The class of the whole image, like `name`."""
    name: str | None
    pixels: int
    is_exact: bool = True
    """Whether it has the very bytes of a copy that it is held against."""


class _Run(NamedTuple):
    """Consecutive entries of one origin."""

    first_entry: int
    start: int
    """Where `_pack_rows` of them lies in the spool."""
    group: Group
    first_position: int
    """How many records of the part come before their batch."""
    part: int = 0
    first_record: int = 0


class Fingerprints(Evidence):
    """One entry for each image, in the order of the input. An entry takes 17 bytes of memory."""

    def __init__(self) -> None:
        self.images, self.ids = array("Q"), array("Q")
        """A hash of each image's bytes, and one of its id. Ids hash alike only where they must be unique."""
        self.augmented, self.photos = array("q"), array("Q")
        """The entries whose names show them to be made of some photo, and a hash of that photo's name."""
        self.colors = bytearray()
        """Positions in COLORS, or RAW for raw pixels, whose shape the reader states."""
        self.thumbnails = Thumbnails()
        self.near_pairs: list[tuple[int, int]] = []
        """The entries that were found to show one picture in different bytes."""
        self.records_by_part: list[int] = []
        self._records = 0
        self._places = TemporaryBytes()
        self._runs: list[_Run] = []

    def observe(self, batch: InspectedBatch) -> None:
        origin, would_keep, first_position = batch.origin, batch.policy.would_keep, self._records
        self._records += len(batch)
        records = PICTURES.records(batch) if origin.task else []
        if not records:
            return
        positions: Sequence[int] = range(len(records))
        if would_keep or len(records) < len(batch):
            is_kept = would_keep(batch.batch) if would_keep else [True] * len(batch)
            positions = [at for at, record in enumerate(batch.records) if is_kept[at] and has_pixels(record)]
            records = [batch.records[at] for at in positions]
            if not records:
                return
        start = self._places.append(_pack_rows(records, positions, origin))
        self._runs.append(_Run(len(self.images), start, Group.of(origin), first_position))
        if batch.policy.near_duplicates:
            self.thumbnails.add(records, len(self.images))
        for entry, record in enumerate(records, len(self.images)):
            if ".rf." in (record.sample.name or ""):
                self.augmented.append(entry)
                self.photos.append(photo_hash(record.sample.name))
        images = [record.sample.image or b"" for record in records]
        self.images.frombytes(fingerprints_of(images, 0))
        if any(ids := [record.record.place.image_id for record in records]):
            salt = crc32(valid_unicode(scope_of_ids(origin)).encode())
            self.ids.frombytes(fingerprints_of([valid_unicode(text or "").encode() for text in ids], salt))
        else:
            self.ids.frombytes(bytes(8 * len(records)))
        self.colors.extend([_POSITION_OF_COLOR[info.color] if (info := r.picture.info) else RAW for r in records])

    def merge(self, other: Fingerprints, part: int, first_record: int) -> None:
        start, entries = self._places.append(other._places.read(0, other._places.size)), len(self.images)
        self._runs += [
            run._replace(
                first_entry=entries + run.first_entry, start=start + run.start, part=part, first_record=first_record
            )
            for run in other._runs
        ]
        self.thumbnails.merge(other.thumbnails, entries)
        self.records_by_part.append(other._records)
        self.images += other.images
        self.ids += other.ids
        self.augmented.extend(entries + entry for entry in other.augmented)
        self.photos += other.photos
        self.colors += other.colors

    def settle(self, reread: Reread) -> None:
        def read(entries: Sequence[int], function: Callable[[Sample], Any]) -> Iterable[Any]:
            wanted: dict[int, list[int]] = defaultdict(list)
            for entry in entries:
                (part, position), offset = self.position(entry), self.entry(entry).place.offset
                wanted[part].append(position if offset is None else offset)
            return reread(wanted, function)

        self.near_pairs = self.thumbnails.same_pictures(np.frombuffer(self.images, np.uint64), read)
        self.thumbnails = Thumbnails()

    def groups(self) -> set[Group]:
        return {run.group for run in self._runs}

    def entry(self, entry: int) -> Entry:
        run, (_, label, name, record, offset, image, image_id, file, path, pixels) = self._row(entry)
        place = Location(file or run.group.path, record, offset, image, image_id, path)
        return Entry(entry, place.renumbered(run.first_record), run.group, label, name, pixels)

    def position(self, entry: int) -> tuple[int, int]:
        """The number of an entry's part, and how many records come before it there."""
        run, row = self._row(entry)
        return run.part, run.first_position + row[0]

    def _row(self, entry: int) -> tuple[_Run, list[Any]]:
        run = self._runs[bisect.bisect_right(self._runs, entry, key=attrgetter("first_entry")) - 1]
        start, end = array("I", self._places.read(run.start + 4 * (entry - run.first_entry), 8))
        return run, msgspec.msgpack.decode(self._places.read(run.start + start, end - start))


_encode = msgspec.msgpack.Encoder().encode


def _pack_rows(records: Sequence[Inspection], positions: Sequence[int], origin: Origin) -> bytes:
    """The edges of the rows, in 4 bytes each, and then the rows. Copies lie anywhere, so each row is read by itself."""
    names, path = origin.label_map.names if origin.label_map else {}, origin.path
    rows: list[tuple[Any, ...]] = []
    for position, record in zip(positions, records, strict=True):
        (file, number, offset, image, image_id, own), label = record.record.place, record.sample.label
        name = record.sample.label_name or (None if label is None else names.get(label))
        pixels = info.width * info.height if (info := record.picture.info) else 0
        rows.append(
            (position, label, name, number, offset, image, image_id, None if file == path else file, own, pixels)
        )
    try:
        packed = list(map(_encode, rows))
    except UnicodeEncodeError:  # A file name that is not UTF-8.
        packed = [_encode([valid_unicode(v) if isinstance(v, str) else v for v in row]) for row in rows]
    edges = array("I", accumulate(map(len, packed), initial=4 * (len(packed) + 1)))
    return edges.tobytes() + b"".join(packed)


def fingerprints_of(values: Sequence[bytes], salt: int) -> bytes:
    """64 bits for each value, from two unrelated CRCs, which run at memory speed. An empty value gives 0."""
    halves = np.empty((len(values), 2), np.uint32)
    halves[:, 0], halves[:, 1] = list(map(crc32c, values)), list(map(crc32, values))
    halves[halves.any(axis=1), 1] ^= np.uint32(salt)
    return halves.tobytes()


def hash_of(data: bytes) -> int:
    """The same two CRCs for a single value."""
    return int(crc32c(data)) << 32 | crc32(data)


def photo_hash(name: str | None) -> int:
    """A hash of a photo's name, which Roboflow keeps in those of its augmentations: `x_jpg.rf.HASH.jpg` for `x.jpg`.

    The lowest bit says that the name is that of an augmentation.
    """
    photo, is_augmented, _ = (name or "").replace("\\", "/").rpartition("/")[2].partition(".rf.")
    digest = hashlib.blake2b(ascii(photo.replace(".", "_")).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little") & ~1 | bool(is_augmented) if photo else 0


def photos_with_augmentations(hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Equal for a photo and its augmentations. It is 0 for the others, which may share a name by chance."""
    photos = hashes | np.uint64(1)
    return np.where(np.isin(photos, hashes[hashes == photos]), photos, np.uint64(0))


def repeats(values: NDArray[np.uint64]) -> Iterator[tuple[int, int]]:
    """Each entry whose value, not 0, occurred before, and the first with that value."""
    twice = repeated(values)
    twice = twice[twice != 0]
    if not len(twice):
        return
    firsts = np.full(len(twice), -1)
    for start in range(0, len(values), 1 << 16):
        chunk = values[start : start + (1 << 16)]
        slots = np.searchsorted(twice, chunk).clip(max=len(twice) - 1)
        for index in np.flatnonzero(twice[slots] == chunk).tolist():
            if firsts[slots[index]] < 0:
                firsts[slots[index]] = start + index
            else:
                yield start + index, int(firsts[slots[index]])


def describe_other(place: Location) -> str:
    if place.record is None:
        return f"{place.image} ({place.file})" if place.image else f"{place.file} at offset {place.offset}"
    return f"record {place.record} of {place.file}"
