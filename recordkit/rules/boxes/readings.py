"""The table of ways to read a box's four numbers, and applying one of them to a sample.

A reading says what the numbers really are, in the order in which the format has them: COCO's `bbox`, a YOLO row, or
else the fields xmin, ymin, xmax and ymax.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from recordkit.core.errors import UsageError
from recordkit.core.sample import Defect, Object, Outline, Sample, Size
from recordkit.core.text import quoted
from recordkit.options.option import Option
from recordkit.rules.boxes.geometry import describe_box

Floats = NDArray[np.float64]

NOTATIONS = ("corners", "corner and size", "centre and size", "outline")
_CORNERS, _CORNER_AND_SIZE, _CENTRE_AND_SIZE, _OUTLINE = range(4)
_LARGEST_FRACTION = 2  # A box may reach past the border.


class Layout(NamedTuple):
    notation: int
    order: str
    """The places of the first x, the first y, the second x or the width, and the second y or the height."""
    words: str

    @property
    def is_transposed(self) -> bool:
        return self.order in ("1032", "2031")


LAYOUTS = {
    "xyxy": Layout(_CORNERS, "0123", "corners (xmin, ymin, xmax, ymax)"),
    "xywh": Layout(_CORNER_AND_SIZE, "0123", "x, y, width, height"),
    "cxcywh": Layout(_CENTRE_AND_SIZE, "0123", "centre x, centre y, width, height"),
    "yxyx": Layout(_CORNERS, "1032", "ymin, xmin, ymax, xmax"),
    "yxhw": Layout(_CORNER_AND_SIZE, "1032", "y, x, height, width"),
    "cycxhw": Layout(_CENTRE_AND_SIZE, "1032", "centre y, centre x, height, width"),
    "xxyy": Layout(_CORNERS, "0213", "xmin, xmax, ymin, ymax"),
    "xwyh": Layout(_CORNER_AND_SIZE, "0213", "x, width, y, height"),
    "cxwcyh": Layout(_CENTRE_AND_SIZE, "0213", "centre x, width, centre y, height"),
    "yyxx": Layout(_CORNERS, "2031", "ymin, ymax, xmin, xmax"),
    "whxy": Layout(_CORNER_AND_SIZE, "2301", "width, height, x, y"),
    "trbl": Layout(_CORNERS, "3012", "top, right, bottom, left"),
}
EXCHANGED = "width-height-exchanged"
UNITS = {
    "pixels": "pixels, where fractions of the width and height belong",
    "fractions": "fractions where pixels belong, or were divided by the size twice",
    "percent": "percent of the width and height",
    EXCHANGED: "numbers for which width and height were exchanged: x scaled by the height, and y by the width",
}


class Boxes(NamedTuple):
    """Boxes as columns, with what a reading must know of each one's file and image."""

    corners: Floats
    """4×N, as the format reads them, in fractions."""
    frame: Floats
    """2×N: the width and height of the image."""
    notation: NDArray[Any]
    in_pixels: NDArray[Any]
    starts: NDArray[Any]
    """The first box of each image."""

    def over_image(self, function: np.ufunc, values: NDArray[Any]) -> NDArray[Any]:
        """For each box, the values of all boxes of its image brought together."""
        return np.repeat(function.reduceat(values, self.starts), np.diff(self.starts, append=len(values)))


class Reading(NamedTuple):
    """What is left empty is as the format has it."""

    layout: str = ""
    unit: str = ""
    sorts_corners: bool = False

    def __str__(self) -> str:
        return ",".join(filter(None, (self.layout, self.unit, "corners-exchanged" * self.sorts_corners)))

    def corners(self, boxes: Boxes) -> Floats:
        """The boxes under this reading, in fractions."""
        low, high = boxes.corners[:2], boxes.corners[2:]
        if self.layout:
            layout, stored = LAYOUTS[self.layout], np.where(boxes.in_pixels, boxes.frame, 1)
            first = np.where(boxes.notation == _CENTRE_AND_SIZE, (low + high) / 2, low)
            second = np.where((boxes.notation == _CORNERS) | (boxes.notation == _OUTLINE), high, high - low)
            numbers = np.vstack([first * stored, second * stored])[list(map(int, layout.order))]
            first, second = numbers[:2] / stored, numbers[2:] / stored
            first = first - second / 2 if layout.notation == _CENTRE_AND_SIZE else first
            second = second if layout.notation == _CORNERS else first + second
            # An outline has points and no four numbers, so all that a layout can say of it is that y comes first.
            axes, is_outline = slice(None, None, -1 if layout.is_transposed else 1), boxes.notation == _OUTLINE
            low = np.where(is_outline, (low * stored)[axes] / stored, first)
            high = np.where(is_outline, (high * stored)[axes] / stored, second)
        if self.sorts_corners:
            low, high = np.minimum(low, high), np.maximum(low, high)
        scale = self.scale(boxes)
        return np.vstack([low * scale, high * scale])

    def scale(self, boxes: Boxes) -> Floats:
        """2×N. Pixels and fractions tell themselves apart, so an image that has the right ones is left alone."""
        frame, corners = boxes.frame, np.nan_to_num(boxes.corners, posinf=0)
        if self.unit == "pixels":
            is_large = boxes.over_image(np.maximum, corners.max(axis=0)) > _LARGEST_FRACTION
            return np.where(is_large & ~boxes.in_pixels, 1 / frame, 1)
        if self.unit == "fractions":
            reach = boxes.over_image(np.maximum, (corners * np.vstack([frame, frame])).max(axis=0))
            return np.where(reach <= _LARGEST_FRACTION, frame, 1)
        if self.unit == "percent":
            return np.where(boxes.in_pixels, frame, 1) / 100
        if self.unit == EXCHANGED:
            return np.where(boxes.in_pixels, frame / frame[::-1], frame[::-1] / frame)
        return np.ones_like(frame)


NAMED = {
    "pixels-for-fractions": Reading(unit="pixels"),
    "fractions-for-pixels": Reading(unit="fractions"),
    EXCHANGED: Reading(unit=EXCHANGED),
    "corners-as-size": Reading("xyxy"),
    "size-as-corners": Reading("xywh"),
    "corners-exchanged": Reading(sorts_corners=True),
}
"""The mistakes that have a diagnosis of their own. `--boxes` takes these names too."""


def parse_reading(text: str) -> Reading:
    known = {name: Reading(name) for name in LAYOUTS} | {name: Reading(unit=name) for name in UNITS} | NAMED
    parts = [known.get(word.strip().lower()) for word in str(text).split(",")]
    fields = [[value for value in values if value] for values in zip(*filter(None, parts), strict=True)]
    if None in parts or any(len(values) > 1 for values in fields):
        raise UsageError(
            f"--boxes is {quoted(text)}. It takes an order ({', '.join(LAYOUTS)}), a unit ({', '.join(UNITS)}), "
            "or both with a comma between them; or corners-exchanged"
        )
    return Reading("".join(fields[0]), "".join(fields[1]), bool(fields[2]))


BOX_READING: Option[Reading | None] = Option(
    "boxes",
    str,
    None,
    "What the four numbers of a box really are, such as xywh or cxcywh,pixels. An audit's diagnosis names it.",
    "READING",
    parse=parse_reading,
    topic="mending",
)


def reread(sample: Sample, reading: Reading, frame: Size | None) -> Sample:
    """The sample with its boxes, outlines and keypoints as they were meant, in the unit that its format has."""
    if not sample.objects or frame is None:
        return sample
    count, stored = len(sample.objects), np.array(frame * 2 if sample.in_pixels else (1,) * 4, float)
    boxes = Boxes(
        (np.array([thing.box for thing in sample.objects], float) / stored).T,
        np.tile(np.array(frame, float)[:, None], count),
        np.array([NOTATIONS.index(thing.notation) for thing in sample.objects]),
        np.full(count, sample.in_pixels),
        np.zeros(1, int),
    )
    with np.errstate(all="ignore"):
        meant, scale = reading.corners(boxes).T, reading.scale(boxes)[:, 0]
        unsorted = reading._replace(sorts_corners=False).corners(boxes).T
        is_same = np.isclose(meant, boxes.corners.T, 1e-12, 1e-12, equal_nan=True).all(axis=1)
    objects, defects, vector = list(sample.objects), list(sample.defects), sample.vector and list(sample.vector)
    for index in np.flatnonzero(~is_same).tolist():
        thing = objects[index]
        if reading.sorts_corners and (unsorted[index, :2] > unsorted[index, 2:]).any():
            message = f"{describe_box(thing)} has its corners exchanged"
            defects.append(Defect("box-inverted", message, index, "changed", "warning"))
        objects[index] = thing = _moved(thing, meant[index], stored, scale, frame, reading)
        if vector and isinstance(thing.origin, int):
            vector[thing.origin + 1 : thing.origin + 5] = thing.box
    return sample if is_same.all() else replace(sample, objects=objects, defects=tuple(defects), vector=vector)


def _moved(thing: Object, box: Floats, stored: Floats, scale: Floats, frame: Size, reading: Reading) -> Object:
    moved = replace(thing, box=tuple((box * stored).round(10).tolist()))
    area = float(np.prod((box[2:] - box[:2]) * frame))
    if thing.area is not None and not 0.02 * area <= thing.area <= 1.05 * area:  # It came from the wrong numbers.
        moved.area = None
    if thing.keypoints and len(thing.keypoints) % 3 == 0:
        points = np.reshape(thing.keypoints, (-1, 3)).astype(float)
        # Keypoints may have been right all along. That shows where one unit is far from the other.
        seen, centre = points[points[:, 2] > 0, :2], (box[:2] + box[2:]) / 2 * stored[:2]
        if reading.unit == EXCHANGED or _is_nearer(seen * scale, seen, centre):
            moved.keypoints = (points * (*scale, 1)).ravel().tolist()
    if isinstance(thing.mask, Outline):
        with contextlib.suppress(ValueError):  # Run lengths have no unit, and the rules report a broken polygon.
            moved.mask = _moved_outline(thing.mask, box, scale, frame, reading)
    return moved


def _moved_outline(outline: Outline, box: Floats, scale: Floats, frame: Size, reading: Reading) -> Outline:
    """Polygons share their box's mistake if undoing it brings their bounds nearer to the box."""
    listed = msgspec.json.decode(outline.json, type=list[list[float] | float])
    nested: Sequence[Any] = listed if all(isinstance(entry, list) for entry in listed) else [listed]
    polygons = [np.array(polygon, float).reshape(-1, 2) for polygon in nested]
    axes = slice(None, None, -1 if reading.layout and LAYOUTS[reading.layout].is_transposed else 1)
    points, target = np.vstack(polygons), box.reshape(2, 2) * (1 if outline.in_fractions else frame)
    bounds = np.array([points.min(axis=0), points.max(axis=0)])
    if not _is_nearer(bounds[:, axes] * scale, bounds, target):
        return outline
    moved = [(polygon[:, axes] * scale).round(10).ravel().tolist() for polygon in polygons]
    return replace(outline, json=msgspec.json.encode(moved))


def _is_nearer(these: Floats, those: Floats, target: Floats) -> bool:
    return bool(np.abs(these - target).sum() < np.abs(those - target).sum())
