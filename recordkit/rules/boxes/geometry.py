"""Arithmetic on boxes, and how messages show them."""

from __future__ import annotations

from array import array

from recordkit.core.sample import Box, Object, Sample, Size

_SMALLEST_SIDE_FOR_SPECKS = 16
A_PIXEL = 0.999  # Float32 must not turn exactly one pixel into a little less.


def as_fractions(sample: Sample, frame: Size | None) -> list[Box]:
    """The boxes as a record holds them: divided by the size, in float32."""
    objects = sample.objects or ()
    if not (sample.in_pixels or sample.annotation_file):
        return [thing.box for thing in objects]
    width, height = frame if frame and sample.in_pixels else (1, 1)
    flat: list[float] = []
    for thing in objects:
        xmin, ymin, xmax, ymax = thing.box
        flat += xmin / width, ymin / height, xmax / width, ymax / height
    rounded = iter(array("f", flat))  # It rounds as a cast does, and gives infinity on overflow.
    return list(zip(rounded, rounded, rounded, rounded, strict=True))


def clip(box: Box) -> Box:
    xmin, ymin, xmax, ymax = box
    if xmin >= 0 and ymin >= 0 and xmax <= 1 and ymax <= 1:
        return box
    return max(xmin, 0.0), max(ymin, 0.0), min(xmax, 1.0), min(ymax, 1.0)


def is_wholly_outside(box: Box) -> bool:
    return box[0] >= 1 or box[1] >= 1 or box[2] <= 0 or box[3] <= 0


def overshoot(box: Box, frame: Size | None) -> float:
    """By how many pixels a box reaches past the border."""
    pixel = one_pixel(frame)
    return max(max(-box[0], box[2] - 1) / pixel[0], max(-box[1], box[3] - 1) / pixel[1])


def is_speck(box: Box, frame: Size | None) -> bool:
    """Whether a box is less than a pixel in size and at the origin, which no annotator draws."""
    if frame is None or min(frame) < _SMALLEST_SIDE_FOR_SPECKS:
        return False
    xmin, ymin, xmax, ymax = box[0] * frame[0], box[1] * frame[1], box[2] * frame[0], box[3] * frame[1]
    width, height = xmax - xmin, ymax - ymin
    return max(xmin, ymin) < 1 and min(xmin, ymin) > -0.01 and max(width, height) < 1.001 and min(width, height) < 0.999


def describe_box(thing: Object) -> str:
    """The box in the notation of its file."""
    x, y, third, fourth = thing.box
    if thing.notation not in ("corners", "outline"):
        third, fourth = third - x, fourth - y
    if thing.notation == "centre and size":
        x, y = round(x + third / 2, 12), round(y + fourth / 2, 12)
    return f"{describe_origin(thing)}[{', '.join(f'{value:.6g}' for value in (x, y, third, fourth))}]"


def describe_origin(thing: Object) -> str:
    return f"{thing.origin}: " if isinstance(thing.origin, str) else ""


def one_pixel(frame: Size | None) -> tuple[float, float]:
    """The width and height of a pixel as fractions, or a usual rounding error where the size is unknown."""
    return (1 / frame[0], 1 / frame[1]) if frame else (1e-3, 1e-3)
