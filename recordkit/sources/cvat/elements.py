"""The shapes in CVAT's XML. Each function raises ValueError for one that cannot be read."""

from __future__ import annotations

import math
from collections.abc import Callable
from xml.etree.ElementTree import Element

import numpy as np

from recordkit.core.text import quoted, whole_number
from recordkit.images.masks import Mask
from recordkit.images.probe import check_pixel_limit
from recordkit.sources import shapes
from recordkit.sources.patches import Patch
from recordkit.sources.shapes import Shape
from recordkit.sources.values import number


def value_of(element: Element, name: str, default: str | None = None) -> float:
    text = element.get(name) or default
    if text is None:
        raise ValueError(f"<{element.tag}> has no {name}")
    return number(text, name)


def _box(element: Element) -> Shape:
    """The corners of a rotated box are those before it is turned. It becomes the upright box around it."""
    left, top, right, bottom = (value_of(element, name) for name in ("xtl", "ytl", "xbr", "ybr"))
    if not (radians := _rotation(element)):
        return Shape((left, top, right, bottom))
    return shapes.rectangle(((left + right) / 2, (top + bottom) / 2), right - left, bottom - top, radians)


def _ellipse(element: Element) -> Shape:
    x, y, x_radius, y_radius = (value_of(element, name) for name in ("cx", "cy", "rx", "ry"))
    return shapes.ellipse((x, y), x_radius, y_radius, _rotation(element))


def _rotation(element: Element) -> float:
    return math.radians(value_of(element, "rotation", "0") % 360)


def _polygon(element: Element) -> Shape:
    pairs = [point.split(",") for point in element.get("points", "").split(";") if point.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"points is {quoted(element.get('points'))}, not x,y;x,y;x,y")
    return shapes.polygon([(number(x, "a point's x"), number(y, "a point's y")) for x, y in pairs])


def _mask(element: Element) -> Shape:
    """The runs go row by row through the patch, and start with the background."""
    place = [value_of(element, name) for name in ("left", "top", "width", "height")]
    if not all(abs(value) < 1 << 31 for value in place) or min(place[2:]) < 1:
        raise ValueError("its left, top, width and height are not those of a patch")
    left, top, width, height = map(round, place)
    check_pixel_limit(width, height)
    texts = element.get("rle", "").split(",")
    runs = [run for text in texts if (run := whole_number(text.strip())) is not None]
    if len(runs) < len(texts) or sum(runs) != width * height:
        raise ValueError(f"rle is not a list of runs that cover the patch of {width}x{height} pixels")

    def pixels() -> Mask:
        return (np.arange(len(runs)) & 1).astype(np.uint8).repeat(runs).reshape(height, width)

    return Shape((left, top, left + width, top + height), patch=Patch(left, top, width, height, pixels))


PARSERS: dict[str, Callable[[Element], Shape]] = {"box": _box, "ellipse": _ellipse, "polygon": _polygon, "mask": _mask}
"""The parser for each tag whose shape encloses an area."""
