"""What is drawn over a picture. Each function returns phrases for what it could not draw."""

from __future__ import annotations

import colorsys
import functools
import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from recordkit.core.sample import Box, Object, Outline, Size
from recordkit.core.text import plural, printable
from recordkit.images import masks
from recordkit.images.class_masks import IGNORED, ClassMask, read_class_mask
from recordkit.images.index_table import IndexTable
from recordkit.images.probe import ImageError
from recordkit.reports.shown import ShownRecord

Color = tuple[int, int, int]

ALERT: Color = (215, 25, 45)
FAINT: Color = (95, 103, 112)
_QUIET: Color = (235, 235, 235)
_MASK_OPACITY = 110
_CLASS_MASK_OPACITY = 140
_LABEL_HEIGHT = 14
_MOST_BOXES = 300
_FONTS = ("NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "msyh.ttc", "DejaVuSans.ttf")


def draw_objects(
    image: Image.Image, shown: ShownRecord, boxes: Sequence[Box], frame: Size, dims_sound_boxes: bool
) -> list[str]:
    faulty, objects = {fault.box for fault in shown.faults if fault.box is not None}, shown.sample.objects or []
    finite = [index for index, box in enumerate(boxes) if all(map(math.isfinite, box))]
    drawn = sorted(finite, key=faulty.__contains__)[-_MOST_BOXES:]  # The faulty ones come last, and so lie on top.
    bad_masks = draw_instance_masks(image, [objects[index] for index in drawn], frame)
    canvas, units = ImageDraw.Draw(image), frame if shown.sample.in_pixels else (1, 1)
    labels = []
    for index in drawn:
        thing = objects[index]
        name = shown.class_name(thing.label, thing.name)
        if index in faulty:
            color, name, width = ALERT, f"box {index} {name}", 3
        elif faulty and dims_sound_boxes:
            color, name, width = _QUIET, "", 1
        else:
            color, width = _color_of(thing), 2
        labels.append((name, color, _draw_box(canvas, boxes[index], image.size, color, width)))
        _draw_keypoints(canvas, thing, (image.width / units[0], image.height / units[1]), image.size)
    for name, color, (left, top) in labels:  # They come last, so that no box runs through them.
        if name:
            _draw_label(canvas, name, color, left, top, image.width)
    counts = [
        (len(boxes) - len(finite), "box", "without finite coordinates"),
        (len(finite) - len(drawn), "box", f"over the limit of {_MOST_BOXES}"),
        (bad_masks, "mask", "that cannot be read"),
    ]
    return [f"not drawn: {plural(count, noun)} {why}" for count, noun, why in counts if count]


def draw_instance_masks(image: Image.Image, objects: Sequence[Object], frame: Size) -> int:
    """Returns how many of them cannot be read."""
    bad_masks = 0
    for thing in objects[:_MOST_BOXES]:
        try:
            if (mask := _instance_mask(thing, frame)) is not None:
                opacity = masks.resize(mask, image.size) * np.uint8(_MASK_OPACITY)
                image.paste(_color_of(thing), mask=Image.fromarray(opacity))
        except ValueError:
            bad_masks += 1
    return bad_masks


def draw_class_mask(image: Image.Image, shown: ShownRecord, frame: Size) -> list[str]:
    """Each class is tinted, and named in a corner. The background, 0, stays as it is."""
    if shown.sample.class_mask is None:
        return ["not drawn: its mask, which is missing"] if shown.origin.task == "segmentation" else []
    try:
        mask = read_class_mask(shown.sample.class_mask)
        legend = _legend(mask, shown)
    except ImageError as error:
        return [f"not drawn: its mask ({error})"]
    if mask.size != frame:
        return [f"not drawn: its mask, which is {mask.size[0]}x{mask.size[1]}"]
    values = masks.resize(mask.values, image.size)
    for value, (color, _) in legend.items():
        image.paste(color, mask=Image.fromarray((values == value) * np.uint8(_CLASS_MASK_OPACITY)))
    labels, room = list(dict.fromkeys(legend.values())), max(2, image.height // 2 // _LABEL_HEIGHT)
    if len(labels) > room:
        labels[room - 1 :] = [(_QUIET, f"and {len(labels) - room + 1} more")]
    for row, (color, name) in enumerate(labels):
        _draw_label(ImageDraw.Draw(image), name, color, 0, row * (_LABEL_HEIGHT + 1), image.width)
    return []


@functools.cache
def font() -> Any:
    for name in _FONTS:
        try:
            return ImageFont.truetype(name, 12)
        except OSError:
            continue
    return ImageFont.load_default(12)


def _legend(mask: ClassMask, shown: ShownRecord) -> dict[int, tuple[Color, str]]:
    """The colour and the name for each stored value but the background's."""
    contents = mask.contents()
    if contents.has_thin_greys and contents.is_smoothed:
        labels = IndexTable(is_binary=True).indexes_in(contents)
        white = _class_color(1), "white, with smoothed edges"
        return {value: white for value, label in zip(contents.values, labels, strict=True) if label}
    try:
        labels = IndexTable().indexes_in(contents)
    except ImageError:
        if mask.kind != "colour":
            raise
        return {rgb: ((rgb >> 16, rgb >> 8 & 255, rgb & 255), f"#{rgb:06x}") for rgb in contents.values if rgb}
    # In a source dataset, a black and white mask is mostly of an object, which a white tint would hardly show.
    is_object = shown.origin.file is None and contents.is_black_and_white
    ignored = (_class_color(1), "255") if is_object else ((255, 255, 255), "255 (ignored)")
    return {
        value: ignored if label == IGNORED else (_class_color(label), shown.class_name(label))
        for value, label in zip(contents.values, labels, strict=True)
        if label
    }


def _draw_box(canvas: ImageDraw.ImageDraw, box: Box, size: Size, color: Color, width: int) -> tuple[float, float]:
    """Returns the corner at which its label starts."""
    # A box off the picture is pulled to its edge, so that it can be seen.
    xs, ys = (sorted(min(max(value * side, 1), side - 2) for value in box[axis::2]) for axis, side in enumerate(size))
    is_tiny = max(xs[1] - xs[0], ys[1] - ys[0]) < 4
    margin = 7 if is_tiny else 1
    around = xs[0] - margin, ys[0] - margin, xs[1] + margin, ys[1] + margin
    if is_tiny:  # It keeps its true size, and a ring leads the eye to it.
        canvas.rectangle((xs[0], ys[0], xs[1], ys[1]), color)
        canvas.ellipse(around, outline=color)
    else:
        canvas.rectangle(around, outline=color, width=width)
    return xs[0] - 1, ys[0] - _LABEL_HEIGHT - margin if ys[0] >= _LABEL_HEIGHT + margin else ys[0] + margin * is_tiny


def _draw_label(canvas: ImageDraw.ImageDraw, text: str, color: Color, left: float, top: float, right: int) -> None:
    text = printable(text[:28]).strip()
    length = canvas.textlength(text, font()) + 5
    left = max(0, min(left, right - length))
    canvas.rectangle((left, top, left + length, top + _LABEL_HEIGHT), color)
    is_dark = 0.3 * color[0] + 0.6 * color[1] + 0.1 * color[2] < 110
    canvas.text((left + 3, top + _LABEL_HEIGHT / 2), text, "white" if is_dark else "black", font(), "lm")


def _draw_keypoints(canvas: ImageDraw.ImageDraw, thing: Object, scale: tuple[float, float], size: Size) -> None:
    points = thing.keypoints or []
    for x, y, visibility in zip(points[0::3], points[1::3], points[2::3], strict=False):
        x, y = x * scale[0], y * scale[1]
        if visibility > 0 and 0 <= x <= size[0] and 0 <= y <= size[1]:
            canvas.ellipse((x - 2.5, y - 2.5, x + 2.5, y + 2.5), _color_of(thing), "black")


def _instance_mask(thing: Object, frame: Size) -> masks.Mask | None:
    if isinstance(thing.mask, Outline) and masks.is_blank(thing.mask):
        return None
    return masks.pixels_of(thing.mask, frame) if thing.mask else None


def _color_of(thing: Object) -> Color:
    return color_of_class(thing.label, thing.name)


def color_of_class(label: int | None, name: str | None) -> Color:
    return _class_color(zlib.crc32(printable(name or "").encode()) if label is None else label)


def _class_color(number: int) -> Color:
    """Never a red, which marks faults."""
    red, green, blue = colorsys.hsv_to_rgb(0.1 + 0.72 * (number * 0.618 % 1), 0.65, 1)
    return round(255 * red), round(255 * green), round(255 * blue)
