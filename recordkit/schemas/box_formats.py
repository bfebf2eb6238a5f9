"""The boxes of a TFDS BBoxFeature, which are four numbers in the order and the units of its format."""

from __future__ import annotations

from collections.abc import Sequence

from recordkit.core.sample import Box, Size
from recordkit.images.probe import ImageError, probe


def as_corners(flat: Sequence[float], box_format: str, size: Size) -> list[Box]:
    """As fractions. Only the formats in pixels need the image's size."""
    x, y = (1, 0) if box_format.endswith("YXYX") else (0, 1)
    boxes = zip(flat[x::4], flat[y::4], flat[x + 2 :: 4], flat[y + 2 :: 4], strict=True)
    if box_format.startswith("REL_"):
        return list(boxes)
    (width, height), is_size = size, box_format == "XYWH"
    return [
        (left / width, top / height, (right + left * is_size) / width, (bottom + top * is_size) / height)
        for left, top, right, bottom in boxes
    ]


def reformatted(flat: Sequence[float], old_format: str, new_format: str, image: bytes | None) -> list[float]:
    try:
        size = probe(image or b"").size
    except ImageError:
        size = 1 << 20, 1 << 20  # The image has its finding, and its boxes are to get none from that.
    width, height = (1, 1) if new_format.startswith("REL_") else size
    numbers: list[float] = []
    for xmin, ymin, xmax, ymax in as_corners(flat, old_format, size):
        left, top, right, bottom = xmin * width, ymin * height, xmax * width, ymax * height
        if new_format == "XYWH":
            right, bottom = right - left, bottom - top
        numbers += (top, left, bottom, right) if new_format.endswith("YXYX") else (left, top, right, bottom)
    return numbers
