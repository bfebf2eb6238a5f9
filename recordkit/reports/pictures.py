"""One record drawn with its boxes, masks and keypoints."""

from __future__ import annotations

import math
from io import BytesIO
from typing import NamedTuple

import numpy as np
from PIL import Image

from recordkit.core.errors import RecordkitError
from recordkit.core.sample import Sample, Size
from recordkit.core.text import plural, some_of
from recordkit.images.glance import from_raw
from recordkit.images.pixels import turn
from recordkit.images.probe import ImageError, open_with_pillow, probe, recognise
from recordkit.reports import overlays
from recordkit.reports.shown import ShownRecord
from recordkit.rules.boxes.geometry import as_fractions
from recordkit.rules.images.picture import look_at
from recordkit.rules.policy import Policy
from recordkit.schemas.fitting import byte_values
from recordkit.specs.profile import PER_OBJECT

_OVERSAMPLING = 4
_SMALLEST_RAW_IMAGE = 256  # Bytes.


class NoPictureError(RecordkitError):
    """Its message says why a record has no picture."""


class Drawing(NamedTuple):
    image: Image.Image | None
    omitted: list[str]
    """Phrases for what the record holds and the image does not show. Without an image, the one phrase says why."""


def draw(shown: ShownRecord, side: int, dims_sound_boxes: bool = False) -> Drawing:
    """The picture with `side` pixels on its longer side. Faulty boxes are red."""
    try:
        image, frame, omitted = undrawn(shown, side)
    except NoPictureError as error:
        return Drawing(None, [str(error)])
    image = scaled(image, side)
    omitted += overlays.draw_class_mask(image, shown, frame)
    omitted += overlays.draw_objects(image, shown, as_fractions(shown.sample, frame), frame, dims_sound_boxes)
    return Drawing(image, omitted)


def undrawn(shown: ShownRecord, side: int) -> tuple[Image.Image, Size, list[str]]:
    """The bare picture at a scale that is enough for `side` pixels, the size that its boxes refer to, and omissions."""
    sample, omitted = with_any_image(shown)
    picture = look_at(sample, Policy(decode=False, is_source=shown.origin.file is None, masks="ignored"))
    try:
        if sample.image and sample.raw_shape:
            if (raw := from_raw(sample.image, sample.raw_shape)) is None:
                raise NoPictureError("its raw pixels do not fit the size that it states")
            image = raw.convert("RGB")
        elif sample.image and picture.info:
            is_turned = picture.upright and picture.info.format != "tiff"
            image = _decoded(sample.image, side, picture.info.orientation if is_turned else 1)
        else:
            raise NoPictureError(str(picture.error) if picture.error else _why_no_image(shown))
    except (OSError, SyntaxError, ValueError) as error:
        raise NoPictureError(f"its image cannot be decoded: {error}") from None
    return image, picture.frame or image.size, omitted


def scaled(image: Image.Image, side: int) -> Image.Image:
    """With `side` pixels on its longer side. One that is enlarged much shows its pixels."""
    scale = side / max(image.size)
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return image.resize(size, Image.Resampling.BICUBIC if scale < 4 else Image.Resampling.NEAREST)


def encode(image: Image.Image, image_format: str, quality: int = 80, **options: int) -> bytes:
    output = BytesIO()
    image.save(output, image_format, quality=quality, **options)
    return output.getvalue()


def with_any_image(shown: ShownRecord) -> tuple[Sample, list[str]]:
    """Where no schema says which feature is the image, it is the first that holds one. Also names what is left over."""
    known = shown.origin.schema.keys.values() if shown.origin.schema else ()
    features = {key: feature for key, feature in sorted((shown.features or {}).items()) if key not in known}
    images = [
        (key, Sample(image=value))
        for key, feature in features.items()
        for value in byte_values(feature)
        if recognise(value) and _is_image(value)
    ]
    for layout in shown.origin.contents.raw:
        if layout.key in features and (shape := layout.shape(shown.features or {})):
            images.append((layout.key, Sample(image=features[layout.key].values[0], raw_shape=shape)))
    sample = images.pop(0)[1] if images and not shown.origin.task else shown.sample
    left_over = []
    if keys := list(dict.fromkeys(key for key, _ in images)):
        left_over.append(f"not drawn: {plural(len(images), 'more image')} in {some_of(keys, shown=2)}")
    boxes = [key for key, feature in features.items() if feature.values and PER_OBJECT.search(key)]
    if boxes and sample.objects is None:
        left_over.append(f"not drawn: the objects in {some_of(boxes, shown=2)}, whose form is not known")
    return sample, left_over


def _is_image(data: bytes) -> bool:
    try:
        return bool(probe(data))
    except ImageError:
        return False


def _why_no_image(shown: ShownRecord) -> str:
    # A finding about a row of a table does not tell why it has no picture.
    causes = (*shown.sample.defects, *shown.faults) if shown.origin.task else shown.sample.defects
    if faults := [fault for fault in causes if fault.box is None]:
        return faults[0].message
    if shown.sample.image == b"":
        return "its image is empty"
    for key, feature in (shown.features or {}).items():
        if any(len(value) >= _SMALLEST_RAW_IMAGE for value in byte_values(feature)):
            return f"{key} is no image file, and not 8-bit pixels whose height and width the record states"
    return "it holds no image"


def _decoded(data: bytes, side: int, orientation: int) -> Image.Image:
    image = open_with_pillow(data)
    image.draft("RGB", (side, side))
    if max(image.size) > _OVERSAMPLING * side:  # Every other way to shrink it starts with a full-size copy.
        shrink = _OVERSAMPLING * side / max(image.size)
        size = (max(1, math.ceil(image.width * shrink)), max(1, math.ceil(image.height * shrink)))
        image = image.resize(size, Image.Resampling.NEAREST)
    image.info.pop("transparency", None)
    pixels = np.asarray(image) >> 8 if image.mode.startswith("I") else np.asarray(image.convert("RGB"))
    return Image.fromarray(turn(pixels.astype(np.uint8), orientation)).convert("RGB")
