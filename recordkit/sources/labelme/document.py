"""Parsing one labelme file."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recordkit import storage
from recordkit.core.errors import MissingFileError
from recordkit.core.sample import Defect, Sample
from recordkit.core.text import plural, quoted, valid_unicode
from recordkit.images import masks
from recordkit.images.probe import recognise
from recordkit.sources import shapes
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.patches import Patch
from recordkit.sources.shapes import Drawn, LeftOut, Point, Shape
from recordkit.sources.values import from_base64, number, side

IGNORE = "__ignore__"
"""The label of regions that count as no class, not even as background."""

Entry = dict[str, Any]


@dataclass
class Document:
    sample: Sample
    """Its name is `imagePath`. It has an `image_format` if the file holds the image itself."""
    flags: dict[str, bool] = field(default_factory=dict)
    left_out: LeftOut = field(default_factory=Counter)


def read(options: ReadOptions, path: str) -> Document | None:
    """None if the JSON is about something else."""
    try:
        return _parse(storage.read_text(path), options)
    except (MissingFileError, ValueError) as error:
        return Document(Sample(defects=(Defect("annotation-unreadable", str(error)),)))


def _parse(text: str, options: ReadOptions) -> Document | None:
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}, column {error.colno}: not JSON: {error.msg}") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    if not isinstance(content, dict) or not content.keys() & {"shapes", "imagePath", "imageData"}:
        return None
    if not isinstance(content.get("shapes"), list):
        raise ValueError("it has no list `shapes`")
    sample = Sample(name=valid_unicode(str(content.get("imagePath") or "")), in_pixels=True)
    sample.width, sample.height = (side(content.get(key), key) for key in ("imageWidth", "imageHeight"))
    if content.get("imageData"):
        sample.image_format = recognise(from_base64(content["imageData"], "imageData")) or "jpeg"
    document = Document(sample, _flags(content))
    drawn = (
        _drawn(entry, f"shapes[{place}]", options, document.left_out) for place, entry in enumerate(content["shapes"])
    )
    shapes.add_objects(sample, filter(None, drawn), options)
    for thing in sample.objects or ():
        thing.crowd = thing.name == IGNORE
    return document


def _flags(entry: Entry) -> dict[str, bool]:
    flags = entry.get("flags")
    return {valid_unicode(name): value is True for name, value in flags.items()} if isinstance(flags, dict) else {}


def _drawn(entry: object, origin: str, options: ReadOptions, left_out: LeftOut) -> Drawn | None:
    if not isinstance(entry, dict):
        return Drawn("", origin, ValueError(f"it is {quoted(entry)}, not a shape"))
    name = "" if entry.get("label") is None else valid_unicode(str(entry["label"]).strip())
    kind, group = str(entry.get("shape_type") or "polygon"), entry.get("group_id")
    if kind not in _PARSERS:
        left_out["shape", f"of the type {quoted(kind)}"] += 1
        return None
    if name == IGNORE and options.task != "segmentation":
        left_out["shape", f"labelled {IGNORE}"] += 1
        return None
    left_out["flag", "of shapes"] += sum(_flags(entry).values())
    left_out["description", ""] += bool(entry.get("description"))
    try:
        if not name:
            raise ValueError("it has no label")
        shape: Shape | ValueError = _PARSERS[kind](_points(entry.get("points")), entry)
    except ValueError as error:
        shape = error
    return Drawn(name, origin, shape, None if group in (None, "") else str(group))


def _points(points: object) -> list[Point]:
    if not isinstance(points, list) or not all(isinstance(point, list) and len(point) == 2 for point in points):
        raise ValueError(f"points is {quoted(points)}, not a list of [x, y]")
    return [(number(x, "a point's x"), number(y, "a point's y")) for x, y in points]


def _two(points: list[Point], kind: str) -> tuple[Point, Point]:
    if len(points) != 2:
        raise ValueError(f"the {kind} has {plural(len(points), 'point')}, and needs two")
    return points[0], points[1]


def _polygon(points: list[Point], entry: Entry) -> Shape:
    return shapes.polygon(points)


def _rectangle(points: list[Point], entry: Entry) -> Shape:
    if len(points) == 4:  # X-AnyLabeling saves all the corners.
        return shapes.polygon(points)
    (x1, y1), (x2, y2) = _two(points, "rectangle")
    return shapes.polygon([(x1, y1), (x2, y1), (x2, y2), (x1, y2)])


def _circle(points: list[Point], entry: Entry) -> Shape:
    centre, rim = _two(points, "circle")
    return shapes.ellipse(centre, math.dist(centre, rim), math.dist(centre, rim))


def _mask(points: list[Point], entry: Entry) -> Shape:
    left, top = map(math.floor, _rectangle(points, entry).box[:2])

    def decoded() -> masks.Mask:
        return (masks.read_png(from_base64(entry.get("mask"), "mask")) > 0).astype(np.uint8)

    pixels = decoded()
    columns, rows = (np.flatnonzero(pixels.any(axis)).tolist() for axis in (0, 1))
    if not rows:
        raise ValueError("the mask is empty")
    box = (left + columns[0], top + rows[0], left + columns[-1] + 1, top + rows[-1] + 1)
    return Shape(box, patch=Patch(left, top, pixels.shape[1], pixels.shape[0], decoded))


_PARSERS: dict[str, Callable[[list[Point], Entry], Shape]] = {
    "polygon": _polygon,
    "oriented_rectangle": _polygon,
    "rotation": _polygon,
    "rectangle": _rectangle,
    "circle": _circle,
    "mask": _mask,
}
"""The parser for each type of shape that encloses an area."""
