"""The differences between two records that were matched. This runs in the workers."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from recordkit.core.changes import Change
from recordkit.core.sample import Outline, Size
from recordkit.core.text import plural, quoted
from recordkit.engine.comparing.facts import CLASS_MASKS, CLASSES, FLAGS, KEYPOINTS, MASKS, Facts, Thing, unpack
from recordkit.engine.index import Numbers
from recordkit.images import masks
from recordkit.images.class_masks import IGNORED, read_class_mask
from recordkit.images.index_table import IndexTable
from recordkit.images.probe import ImageError

_HALF_A_PIXEL = 0.501  # A box that was rounded to whole pixels must pass.
_USUAL_FRAME = (1000, 1000)
_OVERLAP_OF_MOVED = 0.1
_OVERLAP_OF_MOVED_AND_RELABELLED = 0.5
_NO_CLASS = "(none)"


class Labelled(NamedTuple):
    """One record of a pair."""

    packed: bytes
    classes: list[str]
    """The classes that the index has for it, in order."""
    is_classified: bool
    table: IndexTable | None


class Scope(NamedTuple):
    shared: Collection[str | int]
    """What both sides can state, and so is compared."""
    keys: Mapping[int, str]


def compare_all(task: tuple[Scope, Sequence[tuple[Labelled, Labelled]]]) -> list[list[Change]]:
    with np.errstate(all="ignore"):  # Boxes may hold any numbers.
        return [list(_compare(task[0], *pair)) for pair in task[1]]


def _compare(scope: Scope, old: Labelled, new: Labelled) -> Iterator[Change]:
    a, b = unpack(old.packed)[1], unpack(new.packed)[1]
    if a.objects is not None and b.objects is not None:
        yield from _objects(scope, a, old.classes, b, new.classes)
    if old.is_classified and new.is_classified and CLASSES in scope.shared:
        before, after = (", ".join(sorted(record.classes)) or _NO_CLASS for record in (old, new))
        if before != after:
            yield Change("relabelled", None, before, after)
    if CLASS_MASKS in scope.shared and (a.class_mask, old[1:]) != (b.class_mask, new[1:]):
        yield from _class_masks(a.class_mask, old, b.class_mask, new)
    for key in a.features | b.features:
        first, second = a.features.get(key), b.features.get(key)
        if key in scope.shared and first != second:
            how = " added" if first is None else " removed" if second is None else ""
            yield Change("feature", f"`{scope.keys[key]}`{how}", _value(first), _value(second))


def _value(packed: bytes | int | None) -> str | None:
    """None for a long one, of which only the hash was kept."""
    return quoted(msgspec.msgpack.decode(packed)) if isinstance(packed, bytes) else None


def _objects(scope: Scope, a: Facts, a_classes: list[str], b: Facts, b_classes: list[str]) -> Iterator[Change]:
    # Where a picture was resized, half a pixel is that of the smaller one.
    frame = min(filter(None, (a.frame, b.frame)), default=(1, 1) if a.in_pixels or b.in_pixels else _USUAL_FRAME)
    old, new = _Objects(a, a_classes, frame), _Objects(b, b_classes, frame)
    pairs = _pair_objects(old, new)
    for i, j in sorted(pairs.items()):
        name, things = old.classes[i], (old.things[i], new.things[j])
        is_same_mask = MASKS in scope.shared and _is_same_mask(old, i, new, j, frame)
        if name != new.classes[j]:
            yield Change("object-relabelled", None, name, new.classes[j], i, j)
        if not (all(map(_is_close, old.boxes[i], new.boxes[j])) or (is_same_mask and any(map(_is_polygon, things)))):
            yield Change("object-moved", name, old.shown(i), new.shown(j), i, j)
        for what, before, after in zip(FLAGS, old.things[i].flags, new.things[j].flags, strict=True):
            if (before or None) != (after or None) and what in scope.shared:
                yield Change("object-changed", what, before or False, after or False, i, j)
        if KEYPOINTS in scope.shared and not _are_same_points(old.points(i), new.points(j)):
            yield Change("object-changed", KEYPOINTS, None, None, i, j)
        if MASKS in scope.shared and not is_same_mask:
            yield Change("object-changed", MASKS, None, None, i, j)
    for i in sorted(set(range(len(old.things))) - pairs.keys()):
        yield Change("object-removed", old.classes[i], old.shown(i), None, i, None)
    for j in sorted(set(range(len(new.things))).difference(pairs.values())):
        yield Change("object-added", new.classes[j], None, new.shown(j), None, j)


class _Objects:
    """The objects of a record, in pixels of the frame that the pair is compared in."""

    def __init__(self, facts: Facts, classes: list[str], frame: Size) -> None:
        self.things, names = facts.objects or [], iter(classes)
        self.classes = [next(names) if thing.has_class else _NO_CLASS for thing in self.things]
        self.frame = facts.frame or frame
        self._zoom = np.divide(frame, self.frame)
        width, height = self.frame if facts.in_pixels else (1, 1)
        x, y = self._scale = frame[0] / width, frame[1] / height
        self.boxes = [(box[0] * x, box[1] * y, box[2] * x, box[3] * y) for box in (own.box for own in self.things)]

    def shown(self, index: int) -> list[float | None]:
        return [round(value, 1) if math.isfinite(value) else None for value in self.boxes[index]]

    def polygons(self, index: int) -> list[list[float]]:
        """Empty for a mask of pixels. The box stands in for a missing mask, as in the writers. Raises ValueError."""
        mask, (xmin, ymin, xmax, ymax) = self.things[index].mask, self.boxes[index]
        if not mask:
            return [[xmin, ymin, xmax, ymin, xmax, ymax, xmin, ymax]]
        shape = masks.parse(mask, self.frame) if isinstance(mask, Outline) else None
        return (
            [(np.reshape(own, (-1, 2)) * self._zoom).ravel().tolist() for own in shape]
            if isinstance(shape, list)
            else []
        )

    def points(self, index: int) -> dict[tuple[int, float], tuple[float, float]]:
        """The labelled keypoints, by their number and visibility."""
        flat, (x, y) = self.things[index].keypoints or [], self._scale
        return {(n, flat[n + 2]): (flat[n] * x, flat[n + 1] * y) for n in range(0, len(flat) - 2, 3) if flat[n + 2] > 0}


def _is_close(first: float, second: float) -> bool:
    return abs(first - second) <= _HALF_A_PIXEL or str(first) == str(second)  # NaN equals NaN here.


def _are_same_points(a: Mapping[Any, Sequence[float]], b: Mapping[Any, Sequence[float]]) -> bool:
    return a.keys() == b.keys() and all(all(map(_is_close, a[key], b[key])) for key in a)


def _pair_objects(old: _Objects, new: _Objects) -> dict[int, int]:
    """The position in `new` of each object of `old` that is still there."""
    waiting: dict[object, list[int]] = {}
    for j in reversed(range(len(new.boxes))):
        waiting.setdefault((new.classes[j], "%.1f %.1f %.1f %.1f" % new.boxes[j]), []).append(j)  # noqa: UP031
    keys = ((name, "%.1f %.1f %.1f %.1f" % box) for name, box in zip(old.classes, old.boxes, strict=True))  # noqa: UP031
    pairs = {i: waiting[key].pop() for i, key in enumerate(keys) if waiting.get(key)}
    free = [j for alike in waiting.values() for j in alike]
    if not free or len(pairs) == len(old.boxes):
        return pairs
    boxes, classes = np.array([new.boxes[j] for j in free]), np.array([new.classes[j] for j in free])
    candidates = []
    for i in (i for i in range(len(old.boxes)) if i not in pairs):
        distance, overlap = np.abs(boxes - old.boxes[i]).max(axis=1), _overlaps(np.array(old.boxes[i]), boxes)
        is_alike = classes == old.classes[i]
        has_moved = overlap >= np.where(is_alike, _OVERLAP_OF_MOVED, _OVERLAP_OF_MOVED_AND_RELABELLED)
        # What stayed in its place comes first, then what kept its class, and then what overlaps most.
        rank = np.where(distance <= _HALF_A_PIXEL, distance, 5 - overlap) + 2 * ~is_alike
        near = np.flatnonzero(has_moved | (distance <= _HALF_A_PIXEL))
        candidates += [(float(rank[k]), i, free[k]) for k in near[np.argsort(rank[near])[:16]].tolist()]
    taken = set()
    for _, i, j in sorted(candidates):
        if i not in pairs and j not in taken:
            pairs[i] = j
            taken.add(j)
    return pairs


def _overlaps(box: Numbers, boxes: Numbers) -> Numbers:
    """The intersection over the union, with each of the boxes."""
    both = (np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])).clip(0).prod(axis=1)
    overlaps: Numbers = both / ((box[2:] - box[:2]).prod() + (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) - both)
    return overlaps


def _is_polygon(thing: Thing) -> bool:
    """Whether it is a YOLO row with a polygon, which states no box of its own."""
    return isinstance(thing.mask, Outline) and thing.mask.in_fractions


def _is_same_mask(old: _Objects, i: int, new: _Objects, j: int, frame: Size) -> bool:
    a, b = old.things[i], new.things[j]
    if a.mask == b.mask:
        return True
    try:
        polygons = [old.polygons(i), new.polygons(j)]
        # Polygons are scaled as points. Where one has become pixels, it was drawn first and then resized.
        first, second = (
            masks.draw(Outline(msgspec.json.encode(own)), frame)
            if all(polygons) or not mask
            else masks.resize(masks.pixels_of(mask, side.frame), frame)
            for own, mask, side in zip(polygons, (a.mask, b.mask), (old, new), strict=True)
        )
    except ValueError:
        return False
    # A polygon that was computed is rounded, which turns a pixel here and there. Moving it by one turns far more.
    is_rounded = (
        _is_polygon(a) or _is_polygon(b) or not (a.mask and b.mask) or (all(polygons) and old.frame != new.frame)
    )
    return bool(np.count_nonzero(first != second) <= is_rounded * math.sqrt(np.count_nonzero(first)) / 2)


def _class_masks(a: bytes | None, old: Labelled, b: bytes | None, new: Labelled) -> Iterator[Change]:
    """A class that is another in all its pixels is relabelled, so that a renamed class is known as one."""
    if a is None or b is None:
        yield Change("mask", "added" if a is None else "removed")
        return
    try:
        (first, a_names), (second, b_names) = _class_ids(a, old), _class_ids(b, new)
    except ImageError:
        yield Change("mask", "not readable")
        return
    height, width = min(first.shape, second.shape)
    both = masks.resize(first, (width, height)).astype(np.uint16) << 8 | masks.resize(second, (width, height))
    counts, changed = np.bincount(both.ravel(), minlength=1 << 16).reshape(256, 256), 0
    for i, j in np.argwhere(counts).tolist():
        if a_names[i] != b_names[j] and counts[i, j] == counts[i].sum() == counts[:, j].sum():
            yield Change("relabelled", None, a_names[i], b_names[j])
        elif a_names[i] != b_names[j]:
            changed += int(counts[i, j])
    if changed:
        yield Change("mask", "pixels", None, f"{plural(changed, 'pixel')} of another class")


def _class_ids(data: bytes, record: Labelled) -> tuple[masks.Mask, dict[int, str]]:
    mask, table = read_class_mask(data), record.table or IndexTable()
    ids = [label for label in dict.fromkeys(table.indexes_in(mask.contents())) if label != IGNORED]
    return table.apply(mask), dict(zip(ids, record.classes, strict=True)) | {IGNORED: "(ignored)"}
