"""One record drawn with its boxes, masks and keypoints."""

from __future__ import annotations

import math
from io import BytesIO
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from recordkit.core.sample import Sample
from recordkit.core.text import byte_size
from recordkit.images.pixels import turn
from recordkit.images.probe import ImageError, open_with_pillow, probe, recognise
from recordkit.reports import overlays
from recordkit.reports.shown import ShownRecord
from recordkit.rules.geometry import as_fractions
from recordkit.rules.picture import look_at
from recordkit.rules.policy import Policy

if TYPE_CHECKING:
    from PIL import Image

_OVERSAMPLING = 4


class Drawing(NamedTuple):
    image: Image.Image | None
    omitted: list[str]
    """Phrases for what the record holds and the image does not show. Without an image, the one phrase says why."""


def draw(shown: ShownRecord, side: int, dims_sound_boxes: bool = False) -> Drawing:
    """The picture with `side` pixels on its longer side. Faulty boxes are red."""
    from PIL import Image

    sample, others = _with_any_image(shown)
    picture = look_at(sample, Policy(decode=False, is_source=shown.origin.file is None, masks="ignored"))
    try:
        if sample.image and sample.raw_shape:
            image = _from_raw(sample.image, sample.raw_shape)
        elif sample.image and picture.info:
            is_turned = picture.upright and picture.info.format != "tiff"
            image = _decoded(sample.image, side, picture.info.orientation if is_turned else 1)
        else:
            return Drawing(None, [str(picture.error) if picture.error else _why_no_image(shown)])
    except (OSError, SyntaxError, ValueError) as error:
        return Drawing(None, [f"its image cannot be decoded: {error}"])
    frame = picture.frame or image.size
    scale = side / max(image.size)
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    image = image.resize(size, Image.Resampling.BICUBIC if scale < 4 else Image.Resampling.NEAREST)
    omitted = [f"only the first of its {others + 1} images is drawn"] if others else []
    omitted += overlays.draw_class_mask(image, shown, frame)
    omitted += overlays.draw_objects(image, shown, as_fractions(sample, frame), frame, dims_sound_boxes)
    return Drawing(image, omitted)


def encode(image: Image.Image, image_format: str) -> bytes:
    output = BytesIO()
    image.save(output, image_format, quality=80)
    return output.getvalue()


def _with_any_image(shown: ShownRecord) -> tuple[Sample, int]:
    """Where no schema says which feature is the image, it is the first that holds one. Also gives how many more do."""
    if shown.origin.task or not shown.features:
        return shown.sample, 0
    images = [value for value in _byte_values(shown) if recognise(value) and _is_image(value)]
    return (Sample(image=images[0]), len(images) - 1) if images else (shown.sample, 0)


def _byte_values(shown: ShownRecord) -> list[bytes]:
    features = [feature for _, feature in sorted((shown.features or {}).items())]
    lists = [step for feature in features for step in (feature.values if feature.kind == "sequence" else [feature])]
    return [value for kind, values in lists if kind == "bytes" for value in values]


def _is_image(data: bytes) -> bool:
    try:
        return bool(probe(data))
    except ImageError:
        return False


def _why_no_image(shown: ShownRecord) -> str:
    if faults := [fault for fault in (*shown.sample.defects, *shown.faults) if fault.box is None]:
        return faults[0].message
    if shown.sample.image == b"":
        return "its image is empty"
    if (longest := max(map(len, _byte_values(shown)), default=0)) >= 256:
        return f"its longest value, of {byte_size(longest)}, is no image file and has no stated height and width"
    return "it holds no image"


def _from_raw(data: bytes, shape: tuple[int, int, int]) -> Image.Image:
    from PIL import Image

    pixels = np.frombuffer(data, np.uint8).reshape(shape)
    return Image.fromarray(np.ascontiguousarray(pixels[..., :3] if shape[2] >= 3 else pixels[..., 0])).convert("RGB")


def _decoded(data: bytes, side: int, orientation: int) -> Image.Image:
    from PIL import Image

    image = open_with_pillow(data)
    image.draft("RGB", (side, side))
    if max(image.size) > _OVERSAMPLING * side:  # Every other way to shrink it starts with a full-size copy.
        shrink = _OVERSAMPLING * side / max(image.size)
        size = (max(1, math.ceil(image.width * shrink)), max(1, math.ceil(image.height * shrink)))
        image = image.resize(size, Image.Resampling.NEAREST)
    image.info.pop("transparency", None)
    pixels = np.asarray(image) >> 8 if image.mode.startswith("I") else np.asarray(image.convert("RGB"))
    return Image.fromarray(turn(pixels.astype(np.uint8), orientation)).convert("RGB")
