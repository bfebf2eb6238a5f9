"""Every box of a job, kept in a temporary file so that other readings of their numbers can be tried."""

from __future__ import annotations

import itertools
import struct
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from recordkit import storage
from recordkit.core.findings import TemporaryBytes
from recordkit.core.sample import Box
from recordkit.rules.boxes.readings import NOTATIONS, Boxes
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.rule import Evidence
from recordkit.schemas.batch import Origin

_SIZES = struct.Struct("2q")
_CHUNK_BOXES = 1 << 14
_IN_PIXELS = len(NOTATIONS)
_KINDS = [{notation: number for number, notation in enumerate(NOTATIONS, first)} for first in (0, _IN_PIXELS)]
"""The byte for each notation, in fractions and in pixels."""


def pack_boxes(records: Iterable[Inspection]) -> bytes:
    """The boxes whose image has a known size, in 17 bytes each."""
    images, boxes, kinds = array("q"), list[Box](), bytearray()
    for record in records:
        picture, sample = record.picture, record.sample
        if record.boxes and picture.frame and (picture.is_usable or not picture.info):
            images.fromlist([len(record.boxes), *picture.frame])
            boxes += record.boxes
            kind_of = _KINDS[sample.in_pixels]
            kinds += bytes([kind_of[thing.notation] for thing in sample.objects or ()])
    corners = array("f", list(itertools.chain.from_iterable(boxes)))
    return b"".join([_SIZES.pack(len(images) // 3, len(kinds)), images, corners, kinds]) if kinds else b""


class AllBoxes(Evidence):
    """The file is read only if some box is faulty."""

    def __init__(self) -> None:
        self._packed = TemporaryBytes()
        self.groups: dict[str, list[tuple[int, int]]] = defaultdict(list)
        """The start and size of what was packed, for each split of each input. Each may have its own mistake."""

    def observe(self, batch: InspectedBatch) -> None:
        if batch.origin.task == "detection":
            self.add(batch.origin, pack_boxes(batch.records))

    def add(self, origin: Origin, packed: bytes | bytearray) -> None:
        place = storage.parent(origin.path) if origin.file and not origin.file.is_recordio else origin.path
        self._append(f"{place} (split {origin.split_title})", packed)

    def merge(self, other: AllBoxes, part: int, first_record: int) -> None:
        for group, spans in other.groups.items():
            self._append(group, b"".join([other._packed.read(*span) for span in spans]))

    def _append(self, group: str, packed: bytes | bytearray) -> None:
        if packed:
            self.groups[group].append((self._packed.append(packed), len(packed)))

    def chunks(self, groups: Iterable[str]) -> Iterator[Boxes]:
        images, corners, kinds = bytearray(), bytearray(), bytearray()
        for place, length in (span for group in groups for span in self.groups[group]):
            end = place + length
            while place < end:
                image_count, count = _SIZES.unpack(self._packed.read(place, _SIZES.size))
                place += _SIZES.size
                for column, size in ((images, 24 * image_count), (corners, 16 * count), (kinds, count)):
                    column += self._packed.read(place, size)
                    place += size
                if len(kinds) >= _CHUNK_BOXES:
                    yield _unpacked(images, corners, kinds)
                    images, corners, kinds = bytearray(), bytearray(), bytearray()
        if kinds:
            yield _unpacked(images, corners, kinds)


def _unpacked(images: bytearray, corners: bytearray, kinds: bytearray) -> Boxes:
    rows, kind = np.frombuffer(images, np.int64).reshape(-1, 3), np.frombuffer(kinds, np.uint8)
    return Boxes(
        np.frombuffer(corners, np.float32).reshape(-1, 4).T.astype(float, order="C"),
        np.repeat(rows[:, 1:].T, rows[:, 0], axis=1).astype(float),
        kind % _IN_PIXELS,
        kind >= _IN_PIXELS,
        rows[:, 0].cumsum() - rows[:, 0],
    )
