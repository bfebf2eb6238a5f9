"""Records that play: the cameras of an episode or a clip, and the numbers of its steps."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
from PIL import Image

from recordkit.core.errors import RecordkitError, UsageError
from recordkit.core.sample import Sample
from recordkit.core.text import plural, quoted, valid_unicode
from recordkit.reports import pictures
from recordkit.reports.shown import ShownRecord
from recordkit.typed.decode import decode_element, decode_feature
from recordkit.typed.description import BadValueError, Level, TypedFeature
from recordkit.typed.stored import stored_of
from recordkit.viewer.tiles import as_jpeg

_MOST_LINES = 16
_MOST_POINTS = 2000


def describe(shown: ShownRecord) -> dict[str, Any] | None:
    """The cameras with their numbers of frames, and for each step the other features. None if nothing plays."""
    members, features = _members(shown), shown.features or {}
    cameras, plots, texts = {}, {}, {}
    for feature in members:
        with contextlib.suppress(BadValueError):  # The findings say what is wrong with it.
            if _is_camera(feature):
                cameras[feature.key] = len(stored_of(feature, features).values)
            elif _is_text(feature):
                texts[feature.key] = [valid_unicode(text[:400]) for text in decode_feature(feature, features)]
            elif feature.encoding != "image" and len(lines := _lines(decode_feature(feature, features))):
                plots[feature.key] = lines
    steps = max([0, *cameras.values(), *map(len, texts.values()), *map(len, plots.values())])
    every = -(-steps // _MOST_POINTS)
    plotted = {key: lines[::every].T.tolist() for key, lines in plots.items()}
    return {"steps": steps, "cameras": cameras, "plots": plotted, "every": every, "texts": texts} if steps else None


def caption(shown: ShownRecord) -> str | None:
    """The instruction if there is one, and the number of steps."""
    with contextlib.suppress(BadValueError):
        if members := _members(shown):
            count = len(stored_of(members[0], shown.features or {}).values)
            texts = sorted(filter(_is_text, members), key=lambda feature: "instruction" not in feature.key)
            first = (text for f in texts for text in stored_of(f, shown.features or {}).values[:1] if text)
            return ", ".join([*(text[:200] for text in list(first)[:1]), plural(count, "step")])
    return None


def frame(shown: ShownRecord, camera: str, step: int, side: int) -> bytes:
    """A JPEG. Depth and other numbers are stretched from black to white."""
    feature = next((feature for feature in _members(shown) if feature.key == camera and _is_camera(feature)), None)
    try:
        if feature is None or step >= len((stored := stored_of(feature, shown.features or {})).values):
            raise UsageError(f"{quoted(camera)} has no frame {step}")
        if feature.is_picture:
            bare = ShownRecord(shown.place, Sample(image=stored.values[step]), shown.origin)
            image, _, _ = pictures.undrawn(bare, side)
        else:
            pixels = np.nan_to_num(
                np.atleast_3d(decode_element(feature, stored, step)).astype(float), posinf=0, neginf=0
            )
            if feature.dtype != "uint8" or feature.is_mask:
                pixels = 255 * (pixels - pixels.min()) / (np.ptp(pixels) or 1)
            image = Image.fromarray(pixels[..., [0, 1, 2] if pixels.shape[2] > 2 else [0] * 3].astype(np.uint8))
    except BadValueError as error:
        raise RecordkitError(str(error)) from None
    return as_jpeg(pictures.scaled(image, side) if max(image.size) > side else image)


def _members(shown: ShownRecord) -> list[TypedFeature]:
    """The features that have a value for each step."""
    description = shown.origin.contents.typed
    if shown.origin.task or not (shown.features and description):
        return []
    typed = [feature for _, feature in sorted(description.features.items())]
    levels = (feature.levels[0] for feature in typed if feature.levels and _is_camera(feature))
    level = description.steps or next(levels, None)
    return [feature for feature in typed if level and len(feature.levels) == 1 and _goes_with(feature.levels[0], level)]


def _goes_with(level: Level, other: Level) -> bool:
    return level.key == other.key or level.kind == other.kind == "feature_list"


def _is_camera(feature: TypedFeature) -> bool:
    is_pixels = feature.dtype == "uint8" and feature.shape[-1:] in ((1,), (3,), (4,))
    return len(feature.shape) == 3 and (feature.encoding == "image" or is_pixels)


def _is_text(feature: TypedFeature) -> bool:
    return feature.encoding == "text" and not feature.shape


def _lines(values: Any) -> Any:
    """A column for each number of a step. An embedding has too many to plot."""
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf" or not values.size:
        return []
    return values.reshape(len(values), -1).astype(float) if values.size <= _MOST_LINES * len(values) else []
