"""The boxes of a large COCO file as rows of bytes. Making an `Object` of each is then left to the workers."""

from __future__ import annotations

import functools
import itertools
import re
import struct
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from recordkit.core.sample import ClassKey, Object, ObjectList, Sample
from recordkit.parallel import Runner

_ROW = struct.Struct("<5dqii?")
"""The bbox, area, id, category id, position in the file, and crowd flag of one annotation."""
_CLASS_IN_ROW = struct.Struct("<48xi5x")
_COLUMNS = np.dtype([("box", "V40"), ("id", "<i8"), ("class", "<i4"), ("position", "<i4"), ("crowd", "?")])
_BYTES_PER_TASK = 2 << 20
_BETWEEN_OBJECTS = re.compile(rb"\}\s*(,)\s*\{")

Classes = Mapping[Any, ClassKey]
"""By the id of each category."""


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

    class_of: Callable[[int], ClassKey]
    """By the id of a category."""

    def __len__(self) -> int:
        return len(self.packed) // _ROW.size

    def __iter__(self) -> Iterator[Object]:
        for x, y, width, height, area, identifier, number, position, crowd in _ROW.iter_unpack(self.packed):
            label, name = self.class_of(number)
            thing = Object((x, y, x + width, y + height), label, name, crowd, area if 0 <= area < 1e30 else None)
            thing.origin, thing.position, thing.notation = f"annotation {identifier}", position, "corner and size"
            yield thing

    def class_keys(self) -> list[ClassKey]:
        return list(itertools.starmap(self.class_of, _CLASS_IN_ROW.iter_unpack(self.packed)))


def rows_by_image(
    annotations: msgspec.Raw, image_ids: NDArray[np.int64], classes: Classes, runner: Runner
) -> tuple[NDArray[Any], list[int]] | None:
    """The annotations in the order of their images, and where those of each image end. None unless all are plain.

    The workers parse them, since that would be a quarter of all that the driver does.
    """
    data, ids, is_plain = bytearray(), bytearray(), True
    for packed in runner.map(functools.partial(_pack, set(classes)), _stretches(memoryview(annotations)[1:-1])):
        is_plain &= packed is not None
        if packed and is_plain:
            data += packed[0]
            ids += packed[1]
    rows, owners, order = np.frombuffer(data, _COLUMNS), np.frombuffer(ids, np.int64), np.argsort(image_ids)
    if not (is_plain and rows["id"].all()):
        return None
    places = order[image_ids[order].searchsorted(owners).clip(max=len(order) - 1)]
    if (image_ids[places] != owners).any():
        return None
    rows["position"] = np.arange(len(rows))
    return rows.take(np.argsort(places, kind="stable")), np.bincount(places, minlength=len(order)).cumsum().tolist()


def _stretches(text: memoryview) -> list[msgspec.Raw]:
    """Runs of whole annotations. Should a cut fall inside one after all, the run before it does not parse."""
    stretches, start = [], 0
    while cut := _BETWEEN_OBJECTS.search(text, start + _BYTES_PER_TASK):
        stretches.append(msgspec.Raw(text[start : cut.start(1)]))
        start = cut.end(1)
    return [*stretches, msgspec.Raw(text[start:])]


def _pack(known: set[Any], stretch: msgspec.Raw) -> tuple[bytes, bytes] | None:
    """The rows, still without their positions, and the image id of each."""
    try:
        plain = _decode(b"[%b]" % stretch)
        if not known.issuperset([entry.category_id for entry in plain]):
            return None
        rows = [_ROW.pack(*entry.bbox, entry.area, entry.id, entry.category_id, 0, entry.iscrowd) for entry in plain]
        return b"".join(rows), array("q", [entry.image_id for entry in plain]).tobytes()
    except (msgspec.DecodeError, OverflowError, struct.error, RecursionError, UnicodeError):
        return None


def attach(rows: NDArray[Any], ends: Sequence[int], samples: Sequence[Sample], classes: Classes) -> None:
    data, class_of = rows.view(np.uint8).data, classes.__getitem__
    for sample, start, end in zip(samples, [0, *ends], ends, strict=False):
        sample.objects = cast(Any, PackedObjects(data[start * _ROW.size : end * _ROW.size].tobytes(), class_of))
