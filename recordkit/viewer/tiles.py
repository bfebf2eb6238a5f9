"""The pictures that the page asks for. Masks are drawn here, and boxes by the page."""

from __future__ import annotations

import math

from PIL import Image

from recordkit.core.sample import Box, Sample, Size
from recordkit.engine.details import frame_of
from recordkit.reports import overlays, pictures
from recordkit.reports.shown import ShownRecord
from recordkit.reports.strips import cameras_of
from recordkit.rules.boxes.geometry import as_fractions

WHOLE: Box = (0, 0, 1, 1)
LARGEST_SIDE = 8192
_SMALLEST_CROP = 40  # Pixels. A speck means nothing without its surroundings.
_CROP_MARGIN = 1.25


def size_of(shown: ShownRecord) -> Size | None:
    sample = pictures.with_any_image(_still(shown))[0]
    return sample.raw_shape[1::-1] if sample.raw_shape else frame_of(sample, shown.origin.file is None)


def _still(shown: ShownRecord) -> ShownRecord:
    """An episode is shown by the first frame of a camera, rather than by its depths."""
    first = next((frames[0] for feature, frames in cameras_of(shown) if feature.is_picture), None)
    return ShownRecord(shown.place, Sample(image=first), shown.origin) if first else shown


def crop_of(box: Box, frame: Size) -> Box:
    """The part of the image that shows an object: a square around it, as far as the image allows."""
    if not all(map(math.isfinite, box)):
        return WHOLE
    spans = [sorted(min(max(value, 0), 1) for value in box[axis::2]) for axis in (0, 1)]
    side = max(_SMALLEST_CROP, *(_CROP_MARGIN * (high - low) * n for (low, high), n in zip(spans, frame, strict=True)))
    width, height = (min(1, side / n) for n in frame)
    left, top = (min(max((sum(span) - n) / 2, 0), 1 - n) for span, n in zip(spans, (width, height), strict=True))
    return left, top, left + width, top + height


def picture(shown: ShownRecord, side: int, box: int | None, with_masks: bool) -> bytes:
    """A JPEG with at most `side` pixels on its longer side. Raises RecordkitError with the reason why there is none."""
    sample, crop, needed = shown.sample, WHOLE, side
    objects = list(sample.objects or ())
    if box is not None and 0 <= box < len(objects) and (size := size_of(shown)):
        crop, objects = crop_of(as_fractions(sample, size)[box], size), [objects[box]]
        needed = math.ceil(side * max(size) / max((crop[2] - crop[0]) * size[0], (crop[3] - crop[1]) * size[1]))
    image, frame, _ = pictures.undrawn(_still(shown), needed)
    if crop == WHOLE and (max(image.size) > side or sample.class_mask):  # A mask's legend needs room.
        image = pictures.scaled(image, side)
    if with_masks:
        overlays.draw_class_mask(image, shown, frame)
        overlays.draw_instance_masks(image, objects, frame)
    if crop != WHOLE:
        left, top, right, bottom = (value * n for value, n in zip(crop, image.size * 2, strict=True))
        scale = side / max(right - left, bottom - top)
        new = max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale))
        image = image.resize(
            new, Image.Resampling.BICUBIC, (left, top, min(right, image.width), min(bottom, image.height))
        )
    return as_jpeg(image)


def as_jpeg(image: Image.Image) -> bytes:
    """Fine enough that its own blocks are not taken for the data's."""
    return pictures.encode(image, "JPEG", quality=92, subsampling=0)
