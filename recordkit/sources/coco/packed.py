"""The boxes of a large COCO file as rows of bytes. Making an `Object` of each is then left to the workers."""

from __future__ import annotations

import operator
import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from recordkit.core.sample import ClassKey, Object, ObjectList, Sample
from recordkit.sources.parts import batches

_ROW = struct.Struct("<5dqii?")
_COLUMNS = np.dtype(
    [("bbox", "<f8", 4), ("area", "<f8"), ("id", "<i8"), ("class", "<i4"), ("position", "<i4"), ("iscrowd", "?")]
)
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
    """The objects of one image. They reach a worker as an ordinary list."""

    __slots__ = ("_classes", "_rows")

    def __init__(self, rows: bytes, classes: list[ClassKey]) -> None:
        self._rows, self._classes = rows, classes

    def __len__(self) -> int:
        return len(self._rows) // _ROW.size

    def __iter__(self) -> Iterator[Object]:
        return iter(_unpack(self._rows, self._classes))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpack, (self._rows, self._classes)

    def class_keys(self) -> list[ClassKey]:
        return [self._classes[row[6]] for row in _ROW.iter_unpack(self._rows)]


def _unpack(rows: bytes, classes: list[ClassKey]) -> list[Object]:
    objects = []
    for x, y, width, height, area, identifier, number, position, crowd in _ROW.iter_unpack(rows):
        label, name = classes[number]
        thing = Object((x, y, x + width, y + height), label, name, crowd, area if 0 <= area < 1e30 else None)
        thing.origin, thing.position, thing.notation = f"annotation {identifier}", position, "corner and size"
        objects.append(thing)
    return objects


def rows_by_image(entries: Sequence[msgspec.Raw], images: Ids, classes: Ids) -> tuple[NDArray[Any], list[int]] | None:
    """The annotations in the order of their images, and where those of each image end. None unless all are plain.

    `images` and `classes` give the position of each by its id.
    """
    rows, owners = np.empty(len(entries), _COLUMNS), np.empty(len(entries), np.int32)
    rows["position"] = np.arange(len(entries))
    for number, batch in enumerate(batches(entries, _BATCH)):
        span = slice(number * _BATCH, (number + 1) * _BATCH)
        try:
            plain = _decode(b"[%b]" % b",".join(batch))
            for name in ("bbox", "area", "id", "iscrowd"):
                rows[name][span] = list(map(operator.attrgetter(name), plain))
            rows["class"][span] = [classes[entry.category_id] for entry in plain]
            owners[span] = [images[entry.image_id] for entry in plain]
        except (msgspec.DecodeError, KeyError, OverflowError, RecursionError, UnicodeError):
            return None
    if not rows["id"].all():
        return None
    return rows[np.argsort(owners, kind="stable")], np.bincount(owners, minlength=len(images)).cumsum().tolist()


def attach(rows: NDArray[Any], ends: Sequence[int], samples: Sequence[Sample], classes: list[ClassKey]) -> None:
    data = rows.view(np.uint8).data
    for sample, start, end in zip(samples, [0, *ends], ends, strict=False):
        sample.objects = PackedObjects(bytes(data[start * _ROW.size : end * _ROW.size]), classes)
