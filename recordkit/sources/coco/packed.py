"""The boxes of a large COCO file as rows of bytes. Making an `Object` of each is then left to the workers."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from recordkit.core.sample import ClassKey, Object, ObjectList, Sample
from recordkit.sources.parts import batches

_ROW = struct.Struct("<5dqii?")
"""The bbox, area, id, class, position in the file, and crowd flag of one annotation."""
_CLASS_IN_ROW = struct.Struct("<48xi5x")
_COLUMNS = np.dtype([("box", "V40"), ("id", "<i8"), ("class", "<i4"), ("rest", "V5")])
_BATCH = 2000

Ids = Mapping[int | str | None, int]


class _Plain(msgspec.Struct, gc=False):
    """An annotation about which there is nothing to report."""

    id: int
    image_id: int
    category_id: int
    bbox: tuple[float, float, float, float]
    area: float = -1.0
    iscrowd: Literal[0, 1] = 0
    attributes: None = None


_decode = msgspec.json.Decoder(list[_Plain]).decode


class PackedObjects(ObjectList):
    """The objects of one image."""

    __slots__ = ("_classes",)

    def __init__(self, packed: bytes, classes: list[ClassKey]) -> None:
        self.packed, self._classes = packed, classes

    def __len__(self) -> int:
        return len(self.packed) // _ROW.size

    def __iter__(self) -> Iterator[Object]:
        for x, y, width, height, area, identifier, number, position, crowd in _ROW.iter_unpack(self.packed):
            label, name = self._classes[number]
            thing = Object((x, y, x + width, y + height), label, name, crowd, area if 0 <= area < 1e30 else None)
            thing.origin, thing.position, thing.notation = f"annotation {identifier}", position, "corner and size"
            yield thing

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedObjects, (self.packed, self._classes)

    def class_keys(self) -> list[ClassKey]:
        classes = self._classes
        return [classes[number] for (number,) in _CLASS_IN_ROW.iter_unpack(self.packed)]


def rows_by_image(entries: Sequence[msgspec.Raw], images: Ids, classes: Ids) -> tuple[NDArray[Any], list[int]] | None:
    """The annotations in the order of their images, and where those of each image end. None unless all are plain.

    `images` and `classes` give the position of each by its id.
    """
    data, owners, pack = bytearray(), array("i"), _ROW.pack
    for batch in batches(entries, _BATCH):
        try:
            plain = _decode(b"[%b]" % b",".join(batch))
            data += b"".join(
                [
                    pack(*entry.bbox, entry.area, entry.id, classes[entry.category_id], position, entry.iscrowd)
                    for position, entry in enumerate(plain, len(owners))
                ]
            )
            owners.fromlist([images[entry.image_id] for entry in plain])
        except (msgspec.DecodeError, KeyError, struct.error, RecursionError, UnicodeError):
            return None
    rows = np.frombuffer(data, _COLUMNS)
    if not rows["id"].all():
        return None
    return rows.take(np.argsort(owners, kind="stable")), np.bincount(owners, minlength=len(images)).cumsum().tolist()


def attach(rows: NDArray[Any], ends: Sequence[int], samples: Sequence[Sample], classes: list[ClassKey]) -> None:
    data = rows.view(np.uint8).data
    for sample, start, end in zip(samples, [0, *ends], ends, strict=False):
        sample.objects = PackedObjects(bytes(data[start * _ROW.size : end * _ROW.size]), classes)
