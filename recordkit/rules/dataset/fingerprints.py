"""A few bytes about each image, by which records are compared. Their names wait in a temporary file."""

from __future__ import annotations

import bisect
import itertools
from array import array
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
from google_crc32c import value as crc32c
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from recordkit.core.findings import Spool
from recordkit.core.numbers import repeated
from recordkit.core.sample import Location
from recordkit.core.text import valid_unicode
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Evidence
from recordkit.rules.subjects import IMAGES

COLORS = ("rgb", "grey", "grey+alpha", "rgb+alpha", "cmyk")


class _Run(NamedTuple):
    """Consecutive entries of one origin."""

    first_entry: int
    start: int
    """Where their places are in the spool."""
    size: int
    path: str
    split: str | None
    first_record: int = 0


class Fingerprints(Evidence):
    """One entry for each image, in the order of the input. An entry takes 17 bytes of memory."""

    def __init__(self) -> None:
        self.images, self.ids = array("Q"), array("Q")
        """Of the bytes and of the id. Ids are the same only within a series, and images within one kind of source."""
        self.colors = bytearray()
        """Positions in COLORS."""
        self._places = Spool()
        self._runs: list[_Run] = []
        self._loaded: dict[int, list[Any]] = {}

    def observe(self, batch: InspectedBatch) -> None:
        origin, would_keep = batch.origin, batch.policy.would_keep
        records = IMAGES.records(batch) if origin.task else []
        if records and would_keep:
            records = [record for record in itertools.compress(batch.records, would_keep(batch)) if record.picture.info]
        if not records:
            return
        series, source = (crc32(valid_unicode(name).encode()) for name in (origin.series, origin.source))
        places = [record.record.place for record in records]
        packed = _pack_places(places, origin.path)
        self._runs.append(_Run(len(self.images), self._places.append(packed), len(packed), origin.path, origin.split))
        self.images.extend([fingerprint(record.sample.image or b"", source) for record in records])
        self.ids.extend([fingerprint(place.image_id.encode(), series) if place.image_id else 0 for place in places])
        self.colors.extend([COLORS.index(record.picture.info.color) for record in records if record.picture.info])

    def merge(self, other: Fingerprints, part: int, first_record: int) -> None:
        start = self._places.append(other._places.read(0, other._places.size))
        for run in other._runs:
            entry = len(self.images) + run.first_entry
            self._runs.append(run._replace(first_entry=entry, start=start + run.start, first_record=first_record))
        self.images += other.images
        self.ids += other.ids
        self.colors += other.colors

    def entry(self, entry: int) -> tuple[Location, str | None]:
        """The place and the split of an entry."""
        run = self._runs[bisect.bisect_right(self._runs, entry, key=lambda run: run.first_entry) - 1]
        if run.start not in self._loaded:
            if len(self._loaded) >= 64:
                self._loaded.clear()
            self._loaded[run.start] = _split_places(self._places.read(run.start, run.size))
        file, *rest = msgspec.msgpack.decode(self._loaded[run.start][entry - run.first_entry])
        return Location(file or run.path, *rest).renumbered(run.first_record), run.split


_split_places = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode


def _pack_places(places: list[Location], usual_file: str) -> bytes:
    rows = [
        (None if file == usual_file else valid_unicode(file), record, offset, image and valid_unicode(image), image_id)
        for file, record, offset, image, image_id in places
    ]
    return msgspec.msgpack.encode(rows)


def fingerprint(data: bytes, salt: int = 0) -> int:
    """64 bits from two unrelated CRCs, which run at memory speed."""
    return int(crc32c(data)) << 32 | crc32(data, salt)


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
