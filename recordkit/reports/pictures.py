"""Records drawn with their boxes, labels and masks."""

from __future__ import annotations

import colorsys
import functools
import math
import zlib
from collections.abc import Collection, Mapping, Sequence
from io import BytesIO
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from recordkit.core.sample import Box, Features, Location, Object, Outline, Sample
from recordkit.core.text import printable
from recordkit.images import masks
from recordkit.images.pixels import turn
from recordkit.images.probe import ImageError, open_with_pillow
from recordkit.rules.geometry import as_fractions
from recordkit.rules.picture import look_at
from recordkit.rules.policy import Policy

if TYPE_CHECKING:
    from PIL import Image, ImageDraw

Color = tuple[int, int, int]

_ALERT: Color = (230, 30, 50)
_QUIET: Color = (235, 235, 235)
_PAPER: Color = (244, 244, 242)
_TILE = 320
_CAPTION = 22
_OVERSAMPLING = 4
_MOST_BOXES = 300
_FONTS = ("NotoSansCJK-Regular.ttc", "Arial Unicode.ttf", "msyh.ttc", "DejaVuSans.ttf")


class ShownRecord(NamedTuple):
    """A record to look at."""

    place: Location
    sample: Sample
    features: Features | None = None
    class_names: Mapping[int, str] = {}
    payload: bytes | None = None
    """Set where the record is no sample."""

    def class_name(self, label: int | None, name: str | None) -> str:
        return name or ("" if label is None else self.class_names.get(label, str(label)))


def draw(shown_record: ShownRecord, side: int, offenders: Collection[int] = ()) -> Image.Image | None:
    """The picture with `side` pixels on its longer side, or None if it cannot be decoded. Offenders are red."""
    from PIL import Image, ImageDraw

    sample = shown_record.sample
    policy = Policy(decode=False, is_source=sample.annotation_file is not None, masks="ignored")
    picture = look_at(sample, policy)
    boxes = as_fractions(sample, picture.frame)
    if picture.info is None or not sample.image:
        return None
    try:
        image = open_with_pillow(sample.image)
        image.draft("RGB", (side, side))
        if max(image.size) > _OVERSAMPLING * side:  # Every other way to shrink it starts with a full-size copy.
            shrink = _OVERSAMPLING * side / max(image.size)
            size = (max(1, round(image.width * shrink)), max(1, round(image.height * shrink)))
            image = image.resize(size, Image.Resampling.NEAREST)
        image.info.pop("transparency", None)
        pixels = np.asarray(image) >> 8 if image.mode.startswith("I") else np.asarray(image.convert("RGB"))
    except (ImageError, OSError, SyntaxError, ValueError):
        return None
    is_turned = picture.upright and picture.info.format != "tiff"
    image = Image.fromarray(turn(pixels.astype(np.uint8), picture.info.orientation if is_turned else 1)).convert("RGB")
    scale = side / max(image.size)
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    image = image.resize(size, Image.Resampling.BICUBIC if scale < 4 else Image.Resampling.NEAREST)
    objects = list(enumerate(zip(sample.objects or (), boxes, strict=True)))
    objects = sorted(objects, key=lambda entry: entry[0] in offenders)[-_MOST_BOXES:]
    for _, (thing, _) in objects:
        if (mask := _mask(thing, picture.frame or size)) is not None:
            image.paste(_color(thing), mask=Image.fromarray(masks.resize(mask, size) * np.uint8(110)))
    canvas = ImageDraw.Draw(image)
    for index, (thing, box) in objects:
        if not offenders or index in offenders:
            _draw_box(
                canvas,
                box,
                size,
                _ALERT if offenders else _color(thing),
                shown_record.class_name(thing.label, thing.name),
            )
        else:
            _draw_box(canvas, box, size, _QUIET, "", width=1)
    return image


def contact_sheet(shown_records: Sequence[ShownRecord], as_png: bool) -> bytes:
    from PIL import Image, ImageDraw

    side = _TILE if len(shown_records) > 1 else 3 * _TILE
    columns = min(6, math.ceil(math.sqrt(len(shown_records) * 1.5)), len(shown_records))
    cell = (side + 8, side + 8 + _CAPTION)
    sheet = Image.new("RGB", (columns * cell[0] + 8, math.ceil(len(shown_records) / columns) * cell[1] + 8), "white")
    canvas = ImageDraw.Draw(sheet)
    for position, shown_record in enumerate(shown_records):
        left, top = 8 + position % columns * cell[0], 8 + position // columns * cell[1]
        canvas.rectangle((left, top, left + side - 1, top + side - 1), _PAPER)
        if image := draw(shown_record, side):
            sheet.paste(image, (left + (side - image.width) // 2, top + (side - image.height) // 2))
        else:
            canvas.text((left + side / 2, top + side / 2), "no picture", "gray", _font(), "mm")
        sample, record = shown_record.sample, shown_record.place.record
        parts = [
            "" if record is None else f"#{record}",
            shown_record.class_name(sample.label, sample.label_name),
            sample.name,
        ]
        canvas.text((left, top + side + 4), printable("  ".join(filter(None, parts)))[: side // 7], "black", _font())
    return encode(sheet, "PNG" if as_png else "JPEG")


def encode(image: Image.Image, image_format: str) -> bytes:
    output = BytesIO()
    image.save(output, image_format, quality=80)
    return output.getvalue()


def _draw_box(
    canvas: ImageDraw.ImageDraw, box: Box, size: tuple[int, int], color: Color, label: str, width: int = 2
) -> None:
    if not all(map(math.isfinite, box)):
        return
    # A box off the picture is pulled to its edge, and one without area is given some, so that both can be seen.
    xs, ys = (sorted(min(max(value * side, 1), side - 2) for value in box[axis::2]) for axis, side in enumerate(size))
    margin = 4 if max(xs[1] - xs[0], ys[1] - ys[0]) < 4 else 1
    canvas.rectangle((xs[0] - margin, ys[0] - margin, xs[1] + margin, ys[1] + margin), outline=color, width=width)
    if label := printable(label)[:24]:
        length = canvas.textlength(label, _font()) + 5
        left, top = max(0, min(xs[0] - 1, size[0] - length)), ys[0] - 14 - margin if ys[0] >= 18 else ys[0]
        canvas.rectangle((left, top, left + length, top + 14), color)
        canvas.text((left + 3, top + 7), label, "white" if color == _ALERT else "black", _font(), "lm")


def _mask(thing: Object, frame: tuple[int, int]) -> masks.Mask | None:
    try:
        if isinstance(thing.mask, Outline):
            return masks.draw(thing.mask, frame)
        return (masks.read_png(thing.mask) > 0).astype(np.uint8) if thing.mask else None
    except ValueError:
        return None


def _color(thing: Object) -> Color:
    """By class, and never a red, which marks offenders."""
    number = zlib.crc32((thing.name or "").encode()) if thing.label is None else thing.label
    red, green, blue = colorsys.hsv_to_rgb(0.1 + 0.72 * (number * 0.618 % 1), 0.65, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


@functools.cache
def _font() -> Any:
    from PIL import ImageFont

    for name in _FONTS:
        try:
            return ImageFont.truetype(name, 12)
        except OSError:
            continue
    return ImageFont.load_default(12)
