"""The rules that compare records with each other. They keep about 20 bytes a record; names wait in a file."""

from __future__ import annotations

import bisect
from array import array
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np
from google_crc32c import value as crc32c
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from recordkit.core.findings import Location, Spool
from recordkit.core.numbers import repeated
from recordkit.core.sample import Defect
from recordkit.core.text import quoted, valid_unicode

_COLORS = ("rgb", "grey", "grey+alpha", "rgb+alpha", "cmyk")
_COLOR_CODES = {color: code for code, color in enumerate(_COLORS)}
_encode = msgspec.msgpack.Encoder().encode_into


def fingerprint(data: bytes, salt: int = 0) -> int:
    """64 bits from two unrelated CRCs, which run at memory speed."""
    return int(crc32c(data)) << 32 | crc32(data, salt)


class Page:
    """One task's entries. Ids count as the same within a `series`, and images within a `family`."""

    def __init__(self, file: str, series: str, split: str | None, family: str = "") -> None:
        self.file, self.split = file, split
        self._series, self._family = (crc32(valid_unicode(name).encode()) for name in (series, family))
        self.images, self.ids = array("Q"), array("Q")
        self.colors = bytearray()
        self.places, self.place_ends = bytearray(), array("I")

    def add(self, place: Location, image: bytes, color: str) -> None:
        file, record, offset, name, image_id = place
        self.images.append(fingerprint(image, self._family))
        self.ids.append(fingerprint(image_id.encode(), self._series) if image_id else 0)
        self.colors.append(_COLOR_CODES[color])
        own_file = None if file == self.file else valid_unicode(file)
        _encode((own_file, record, offset, name and valid_unicode(name), image_id), self.places, -1)
        self.place_ends.append(len(self.places))


class _Filed(NamedTuple):
    first_entry: int
    start: int
    file: str
    split: str | None
    first_record: int


class Ledger:
    def __init__(self) -> None:
        self._images, self._ids = array("Q"), array("Q")
        self._colors = bytearray()
        self._places, self._place_ends = Spool(), array("I")
        self._pages: list[_Filed] = []

    def add(self, page: Page, first_record: int = 0) -> None:
        if page.images:
            start = self._places.append(page.places)
            self._pages.append(_Filed(len(self._images), start, page.file, page.split, first_record))
            self._images += page.images
            self._ids += page.ids
            self._colors += page.colors
            self._place_ends += page.place_ends

    def check(self) -> Iterator[tuple[Location, Defect]]:
        images, ids = np.frombuffer(self._images, np.uint64), np.frombuffer(self._ids, np.uint64)
        is_copy = np.zeros(len(images), bool)
        for entry, first in _repeats(images):
            is_copy[entry] = True
            (place, split), (original, original_split) = self._entry(entry), self._entry(first)
            if split and original_split and split != original_split:
                yield place, Defect("split-leak", f"this {split} image is also in {original_split}: {_name(original)}")
            else:
                yield place, Defect("duplicate-image", f"the same image as {_name(original)}")
        if ids.any():
            for entry, first in _repeats(ids):
                if not is_copy[entry]:
                    place, original = self._entry(entry)[0], self._entry(first)[0]
                    yield (
                        place,
                        Defect("duplicate-id", f"id {quoted(place.image_id)} is also that of {_name(original)}"),
                    )
        colors = np.frombuffer(self._colors, np.uint8)
        if len(colors) and colors.min() != colors.max():
            for odd in np.flatnonzero(colors):
                message = f"it is {_COLORS[colors[odd]]}, and the images' channel counts are mixed"
                yield self._entry(int(odd))[0], Defect("image-not-rgb", message)

    def _entry(self, entry: int) -> tuple[Location, str | None]:
        page = self._pages[bisect.bisect_right(self._pages, entry, key=lambda page: page.first_entry) - 1]
        start = self._place_ends[entry - 1] if entry > page.first_entry else 0
        packed = self._places.read(page.start + start, self._place_ends[entry] - start)
        file, record, *rest = msgspec.msgpack.decode(packed)
        return Location(file or page.file, None if record is None else record + page.first_record, *rest), page.split


def _repeats(values: NDArray[np.uint64]) -> Iterator[tuple[int, int]]:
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


def _name(place: Location) -> str:
    if place.record is None:
        return f"{place.image} ({place.file})" if place.image else f"{place.file} at offset {place.offset}"
    return f"record {place.record} of {place.file}"
