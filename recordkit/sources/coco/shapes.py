"""What pycocotools needs of an annotation's `segmentation` and `area`."""

from __future__ import annotations

import bisect
import contextlib
import operator
import re
from collections import Counter
from collections.abc import Iterator

import msgspec

from recordkit.core.findings import Located
from recordkit.core.sample import Defect, Location, Outline
from recordkit.images import masks
from recordkit.sources.coco.coco_json import Annotation, is_number

_RANGE_STARTS = (0, 32**2, 96**2, 1e10)
_RANGE_NAMES = ("out of range", "small", "medium", "large", "out of range")
_SLACK = 1.1  # A drawn mask and the polygon behind it differ a little in area.
_THINNEST = 0.02  # Hardly any real mask covers less of its box.
_STARTS_WITH_A_POLYGON = re.compile(rb"\[\s*\[(?:[^,\]]*,){5}")
_EMPTY_PART = re.compile(rb"\[\s*\]")


_decode_segmentation = msgspec.json.Decoder(list[list[float]] | masks.Runs).decode


def is_blank(value: msgspec.Raw) -> bool:
    return len(value) < 100 and masks.is_blank(Outline(bytes(value)))


def _has_empty_part(text: bytes) -> bool:
    return text.count(b"[") > 2 and _EMPTY_PART.search(text) is not None


def segmentation_problem(raw: msgspec.Raw) -> str | None:
    """Why `annToMask` raises. What our own reader cannot draw either is left to the rule about masks."""
    if is_blank(raw):
        return "it has no `segmentation`, though other annotations do"
    text = bytes(raw)
    if _STARTS_WITH_A_POLYGON.match(text):
        return "its `segmentation` has an empty polygon; remove that" if _has_empty_part(text) else None
    if text.startswith(b"["):
        if not text[1:].lstrip().startswith(b"["):
            return "its `segmentation` is a flat list; put it inside another, as [[x1, y1, x2, y2, ...]]"
        return "the first polygon of its `segmentation` has fewer than three points; remove that"
    try:
        _decode_segmentation(text)
    except (msgspec.DecodeError, RecursionError):
        return "its `segmentation` is no RLE with `size` and `counts` in whole numbers"
    return None


class Areas:
    """Finds each `area` that puts its object into the wrong one of COCOeval's size ranges.

    The area of the box and that of the mask are both right, since both are in use.
    """

    def __init__(self) -> None:
        self._certain: list[Located] = []
        self._doubtful: list[Located] = []
        """Areas that would be right for a mask which the file has left out."""
        self._shares_of_box: Counter[float] = Counter()

    def observe(self, entry: Annotation, position: int, place: Location) -> None:
        area, box = entry.area, entry.bbox
        if not (is_number(area) and type(box) is list and len(box) == 4 and is_number(box[2]) and is_number(box[3])):
            return
        if entry.iscrowd or min(box[2:]) <= 0 or not (box_area := box[2] * box[3]):
            return
        self._shares_of_box[round(area / box_area, 2)] += 1
        if _fits(area, box_area):
            return
        mask_area = _mask_area(entry.segmentation)
        if mask_area and _fits(area, mask_area, _SLACK):
            return
        covered = f"its mask covers {mask_area:.0f}" if mask_area else f"its box covers {box_area:.0f}"
        message = (
            f"annotations[{position}]: its area is {area:.6g}, which counts as {_size_range(area)}, "
            f"but {covered} pixels, which is {_size_range(mask_area or box_area)}"
        )
        is_doubtful = not mask_area and _THINNEST * box_area < area < _SLACK * box_area
        (self._doubtful if is_doubtful else self._certain).append((place, Defect("area-mismatch", message)))

    def defects(self) -> Iterator[Located]:
        yield from self._certain
        # Masks fill their boxes to all degrees. One share for most objects shows that the areas come from the boxes.
        commonest = max(self._shares_of_box.values(), default=0)
        if commonest > 1 and 2 * commonest >= self._shares_of_box.total():
            yield from self._doubtful


def _size_range(area: float) -> str:
    return _RANGE_NAMES[bisect.bisect_right(_RANGE_STARTS, area)]


def _fits(area: float, true_area: float, slack: float = 1.001) -> bool:
    is_in_its_range = bisect.bisect_right(_RANGE_STARTS, area) == bisect.bisect_right(_RANGE_STARTS, true_area)
    return is_in_its_range or true_area / slack <= area <= true_area * slack


def _mask_area(raw: msgspec.Raw) -> float | None:
    with contextlib.suppress(msgspec.DecodeError, RecursionError, ValueError):
        shape = _decode_segmentation(raw)
        if isinstance(shape, masks.Runs):
            return float(masks.parse(Outline(bytes(raw)), (shape.size[1], shape.size[0]))[1::2].sum())  # type: ignore[union-attr]
        return sum(map(_polygon_area, shape))
    return None


def _polygon_area(polygon: list[float]) -> float:
    """The area in square pixels, by the shoelace formula."""
    xs, ys = polygon[0::2], polygon[1::2]
    forward, backward = map(operator.mul, xs, ys[1:] + ys[:1]), map(operator.mul, ys, xs[1:] + xs[:1])
    area: float = abs(sum(forward) - sum(backward)) / 2
    return area
