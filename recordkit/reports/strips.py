"""An episode or a clip as a picture: a strip of frames for each camera."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from recordkit.core.text import plural, printable, text_of
from recordkit.reports.overlays import ALERT, FAINT, font
from recordkit.reports.pictures import Drawing
from recordkit.reports.shown import ShownRecord
from recordkit.schemas.fitting import byte_values
from recordkit.typed.description import TypedFeature
from recordkit.typed.pixels import decode_image

_FRAMES, _MOST_CAMERAS = 8, 8
_GAP, _LINE = 2, 16


def cameras_of(shown: ShownRecord) -> list[tuple[TypedFeature, list[bytes]]]:
    """Each feature that is a sequence of images, with its frames. A record that has an image of its own has none."""
    description, features = shown.origin.contents.typed, shown.features or {}
    films = (
        (feature, byte_values(features[feature.values_key]))
        for _, feature in sorted(description.features.items() if description and not shown.origin.task else ())
        if feature.encoding == "image" and feature.levels and feature.values_key in features
    )
    return [(feature, frames) for feature, frames in films if frames]


def about(shown: ShownRecord) -> Iterator[str]:
    """Phrases for the caption: the length, and what the robot was told."""
    if cameras := cameras_of(shown):
        feature, frames = max(cameras, key=lambda camera: len(camera[1]))
        yield plural(len(frames), "step" if "steps" in feature.axis_names else "frame")
        for key, stored in sorted((shown.features or {}).items()):
            texts = dict.fromkeys(filter(None, byte_values(stored))) if "instruction" in key else ()
            yield from (f'"{text_of(text[:200])}"' for text in list(texts)[:2])


def draw_strips(shown: ShownRecord, width: int) -> Drawing:
    """The first frame, the last one, and some that are evenly spread between them."""
    cameras = cameras_of(shown)
    strips = [_strip(feature, frames, width) for feature, frames in cameras[:_MOST_CAMERAS]]
    image, top = Image.new("RGB", (width, sum(strip.height for strip in strips)), "white"), 0
    for strip in strips:
        image.paste(strip, (0, top))
        top += strip.height
    more = len(cameras) - len(strips)
    return Drawing(image, [f"not drawn: {plural(more, 'more camera')}"] * bool(more))


def _strip(feature: TypedFeature, frames: list[bytes], width: int) -> Image.Image:
    steps = np.unique(np.linspace(0, len(frames) - 1, _FRAMES).round().astype(int)).tolist()
    side = (width + _GAP) // _FRAMES - _GAP
    pictures = _visible([_small(feature, frames[step], side) for step in steps])
    height = max((len(pixels) for pixels in pictures if pixels is not None), default=_LINE * 2)
    strip = Image.new("RGB", (width, _LINE + height + _GAP), "white")
    canvas = ImageDraw.Draw(strip)
    canvas.text((0, 0), printable(feature.key[:200]), FAINT, font())
    for place, (step, pixels) in enumerate(zip(steps, pictures, strict=True)):
        left = place * (side + _GAP)
        if pixels is None:
            canvas.text((left + 3, 2 * _LINE), "broken", ALERT, font())
        else:
            strip.paste(Image.fromarray(pixels), (left, _LINE))
        canvas.text((left + 3, _LINE), str(step), "white", font(), stroke_width=1, stroke_fill="black")
    return strip


def _small(feature: TypedFeature, data: bytes, side: int) -> Any:
    """H×W×3 for a picture and H×W for depths and ids, with `side` pixels on the longer side. None if it is broken."""
    is_picture = feature.is_picture or (feature.shape[-1] or 3) >= 3
    try:
        pixels = decode_image(data, "uint8", 3) if is_picture else decode_image(data, feature.dtype, 1)[..., 0]
    except ValueError:
        return None
    image = Image.fromarray(pixels if is_picture else pixels.astype(np.float32))
    size = [max(1, round(length * side / max(image.size))) for length in image.size]
    return np.asarray(image.resize((size[0], size[1]), Image.Resampling.BICUBIC if is_picture else 0))


def _visible(frames: list[Any]) -> list[Any]:
    """Depths and ids become greys, on one scale for the whole strip."""
    finite = [frame[np.isfinite(frame)] for frame in frames if frame is not None and frame.ndim == 2]
    if not finite:
        return frames
    values = np.concatenate(finite).astype(float)
    low, span = (values.min(), np.ptp(values) or 1) if values.size else (0, 1)
    scaled = (frame if frame is None else np.nan_to_num((frame - low) / span).clip(0, 1) for frame in frames)
    return [frame if frame is None else (255 * frame).astype(np.uint8) for frame in scaled]
