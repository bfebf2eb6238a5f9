"""The Boxes rules."""

from __future__ import annotations

import math
import struct
from collections.abc import Collection, Sequence

from recordkit.core.sample import Box, Defect, Object, Outline, Sample
from recordkit.images import masks
from recordkit.images.probe import ImageError, probe
from recordkit.images.verify import verify
from recordkit.rules.images import Size
from recordkit.rules.policy import Policy

_FLOAT32_BOX = struct.Struct("4f")  # Native mode rounds as a cast does, and gives infinity on overflow.
_ROUNDING_WITHOUT_SIZE = 1e-3
_SMALLEST_SIDE_FOR_SPECKS = 16


def as_fractions(sample: Sample, frame: Size | None) -> list[Box]:
    """The boxes as a record holds them: divided by the size, in float32."""
    objects = sample.objects or ()
    if not (sample.in_pixels or sample.annotation_file):
        return [thing.box for thing in objects]
    width, height = frame if frame and sample.in_pixels else (1, 1)
    boxes = []
    for thing in objects:
        xmin, ymin, xmax, ymax = thing.box
        try:
            boxes.append(
                _FLOAT32_BOX.unpack(_FLOAT32_BOX.pack(xmin / width, ymin / height, xmax / width, ymax / height))
            )
        except OverflowError:
            boxes.append((math.inf,) * 4)
    return boxes


def clip(box: Box) -> Box:
    xmin, ymin, xmax, ymax = box
    if xmin >= 0 and ymin >= 0 and xmax <= 1 and ymax <= 1:
        return box
    return max(xmin, 0.0), max(ymin, 0.0), min(xmax, 1.0), min(ymax, 1.0)


def is_wholly_outside(box: Box) -> bool:
    return box[0] >= 1 or box[1] >= 1 or box[2] <= 0 or box[3] <= 0


def is_speck(box: Box, frame: Size | None) -> bool:
    """Whether a box is less than a pixel in size and at the origin, which no annotator draws."""
    if frame is None or min(frame) < _SMALLEST_SIDE_FOR_SPECKS:
        return False
    xmin, ymin, xmax, ymax = box[0] * frame[0], box[1] * frame[1], box[2] * frame[0], box[3] * frame[1]
    width, height = xmax - xmin, ymax - ymin
    return max(xmin, ymin) < 1 and min(xmin, ymin) > -0.01 and max(width, height) < 1.001 and min(width, height) < 0.999


def check_boxes(
    sample: Sample, boxes: Sequence[Box], frame: Size | None, policy: Policy, skip: Collection[int | None]
) -> list[Defect]:
    objects = sample.objects or []
    defects = []
    slack_x, slack_y = (1 / frame[0], 1 / frame[1]) if frame else (_ROUNDING_WITHOUT_SIZE,) * 2
    for index, box in enumerate(boxes):
        xmin, ymin, xmax, ymax = box
        if 0 <= xmin < xmax <= 1 and 0 <= ymin < ymax <= 1 and (xmax > 2 * slack_x or not is_speck(box, frame)):
            continue
        if index in skip:
            continue
        if not all(map(math.isfinite, box)):
            rule, problem = "box-not-finite", "is not finite"
        elif xmin > xmax or ymin > ymax:
            rule, problem = "box-inverted", "has xmin > xmax" if xmin > xmax else "has ymin > ymax"
        elif xmin == xmax or ymin == ymax:
            rule, problem = "box-zero-area", "has no width" if xmin == xmax else "has no height"
        elif is_speck(box, frame):
            rule, problem = "box-zero-area", "lies within the first pixel"
        elif sample.in_pixels and not frame:
            continue
        elif is_wholly_outside(box):
            rule, problem = "box-out-of-bounds", "lies wholly outside the image"
        # Float32 must not turn exactly one pixel into a little less.
        elif max(max(-xmin, xmax - 1) / slack_x, max(-ymin, ymax - 1) / slack_y) > 0.999 or (
            policy.trainer == "slim" and not policy.is_source
        ):
            rule, problem = "box-out-of-bounds", "reaches past the border"
        else:
            continue
        size = f" of {frame[0]}x{frame[1]}" if frame and rule == "box-out-of-bounds" else ""
        defects.append(Defect(rule, f"{describe_box(objects[index])} {problem}{size}", index))
    if len(set(boxes)) < len(boxes):
        defects += _duplicates(objects, boxes, {*skip, *(defect.box for defect in defects)})
    return defects


def describe_box(thing: Object) -> str:
    return f"{describe_origin(thing)}[{', '.join(f'{value:.6g}' for value in thing.box)}]"


def describe_origin(thing: Object) -> str:
    return f"{thing.origin}: " if isinstance(thing.origin, str) else ""


def check_masks(sample: Sample, frame: Size | None, policy: Policy, skip: Collection[int | None]) -> list[Defect]:
    defects = []
    for index, thing in enumerate(sample.objects or ()):
        if (thing.mask is not None or policy.masks == "required") and frame and index not in skip:
            try:
                _check_mask(thing.mask, frame, policy)
            except ValueError as error:
                defects.append(Defect("mask-invalid", f"{describe_origin(thing)}{error}", index))
    return defects


def check_keypoints(sample: Sample, most: int, skip: Collection[int | None]) -> list[Defect]:
    defects = []
    for index, thing in enumerate(sample.objects or ()):
        points = thing.keypoints or []
        if len(points) % 3 or len(points) > 3 * most:
            problem = f"{len(points)} keypoint values are not x, y, visibility for up to {most} points"
        elif not all(abs(value) < 1e30 for value in points) or not set(points[2::3]) <= {0, 1, 2}:
            problem = "a keypoint is not finite, or its visibility is not 0, 1 or 2"
        else:
            continue
        if index not in skip:
            defects.append(Defect("keypoints-invalid", describe_origin(thing) + problem, index))
    return defects


def _duplicates(objects: Sequence[Object], boxes: Sequence[Box], skip: Collection[int | None]) -> list[Defect]:
    first: dict[tuple[Box, int | None, str | None], int] = {}
    return [
        Defect("box-duplicate", f"{describe_box(thing)} repeats box {earlier}", index)
        for index, (thing, box) in enumerate(zip(objects, boxes, strict=True))
        if index not in skip and (earlier := first.setdefault((box, thing.label, thing.name), index)) != index
    ]


def _check_mask(mask: Outline | bytes | None, frame: Size, policy: Policy) -> None:
    if mask is None:
        raise ValueError("it has no segmentation")
    if isinstance(mask, Outline):
        if policy.masks == "required" or not masks.is_blank(mask):
            masks.parse(mask, frame)
        return
    try:
        info = probe(mask)
    except ImageError as error:
        raise ValueError(f"the mask is no image: {error}") from None
    if info.format != "png":
        raise ValueError(f"the mask is a {info.format.upper()} image, not a PNG")
    if info.size != frame:
        raise ValueError(f"the mask is {info.width}x{info.height}, but the image is {frame[0]}x{frame[1]}")
    if verdict := verify(mask, info, policy.decode):
        raise ValueError(f"the mask cannot be decoded: {verdict.cause}")
    if policy.decode and policy.trainer in ("garden", "efficientdet"):
        values = masks.read_png(mask)
        if values.max() > (values.dtype != bool):  # TensorFlow decodes a 1-bit PNG to 0 and 255.
            raise ValueError(f"the mask is not 0 and 1 in 8 bits, and {policy.trainer} does not binarise it")
