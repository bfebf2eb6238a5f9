"""Which part of an image goes into the batch, and what that does to its pixels and its target."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from recordkit.core.errors import UsageError
from recordkit.core.sample import Size
from recordkit.datasets.decoding import resized
from recordkit.datasets.pytorch import torch
from recordkit.images import masks
from recordkit.images.pixels import Pixels
from recordkit.images.probe import ImageInfo

RANDOM_NUMBERS = 23
"""For each image: whether to flip it, where the crop lies, and ten tries at its area and its shape."""

# As torchvision's RandomResizedCrop has them.
_LEAST_AREA = 0.08
_WIDEST_RATIO = 4 / 3
_LEAST_COARSE_SCALE = 0.9
_WHOLE_PIXEL = np.dtype("V3")


class View(NamedTuple):
    """A crop in the image's own pixels, the size that it is given, and whether it is then mirrored."""

    left: int
    top: int
    width: int
    height: int
    size: Size
    flip: bool


def choose_view(frame: Size, size: Size, crop: str | None, flip: bool, numbers: Sequence[float]) -> View:
    width, height = frame
    ratio = size[0] / size[1]
    if crop == "random":
        for area, shape in zip(numbers[3::2], numbers[4::2], strict=True):
            pixels, tried = (
                width * height * (_LEAST_AREA + (1 - _LEAST_AREA) * area),
                ratio * _WIDEST_RATIO ** (2 * shape - 1),
            )
            wide, high = round(math.sqrt(pixels * tried)), round(math.sqrt(pixels / tried))
            if 0 < wide <= width and 0 < high <= height:
                return View(
                    int(numbers[1] * (width - wide + 1)), int(numbers[2] * (height - high + 1)), wide, high, size, flip
                )
    if crop is None:
        return View(0, 0, width, height, size, flip)
    wide, high = min(width, max(1, round(height * ratio))), min(height, max(1, round(width / ratio)))
    return View((width - wide) // 2, (height - high) // 2, wide, high, size, flip)


def decode_reduced(data: bytes, info: ImageInfo, view: View, is_coarse: bool = False) -> tuple[Pixels, int] | None:
    """A JPEG's pixels at the smallest scale that is no coarser than the view, and the factor of that scale.

    None if the image must take the general way. libjpeg-turbo is quick only at a half, a quarter and an eighth.
    `is_coarse` takes the fast transform that is TensorFlow's default, and lets the scale fall a little short.
    """
    if not info.is_reducible:
        return None
    room = min(view.width / view.size[0], view.height / view.size[1]) / (_LEAST_COARSE_SCALE if is_coarse else 1)
    factor = next((factor for factor in (8, 4, 2) if factor <= room), 1)
    width, height = -(-info.width // factor), -(-info.height // factor)
    try:
        pixels: Pixels = simplejpeg.decode_jpeg(
            data, fastdct=is_coarse, min_height=height, min_width=width, min_factor=factor
        )
    except ValueError:
        return None
    return (pixels, factor) if pixels.shape[:2] == (height, width) else None


def draw_view(pixels: Pixels, factor: int, view: View, output: Pixels, antialias: bool = True) -> None:
    """Put the view into `output`. `pixels` are the image at 1/`factor` of its size."""
    left, top = min(round(view.left / factor), pixels.shape[1] - 1), min(round(view.top / factor), pixels.shape[0] - 1)
    pixels = pixels[top : top + max(1, round(view.height / factor)), left : left + max(1, round(view.width / factor))]
    pixels = resized(pixels, view.size, antialias)
    if view.flip:
        mirror(pixels, output)
    else:
        output[...] = pixels


def mirror(pixels: Pixels, output: Pixels) -> None:
    """Moving whole pixels is several times as fast as moving their three bytes."""
    output.view(_WHOLE_PIXEL)[...] = np.ascontiguousarray(pixels).view(_WHOLE_PIXEL)[:, ::-1]


def view_of_mask(mask: Any, view: View) -> NDArray[Any]:
    """The view of an H×W mask, by the nearest pixel."""
    cropped = np.asarray(mask)[view.top : view.top + view.height, view.left : view.left + view.width]
    return masks.resize(cropped, view.size)[:, :: -1 if view.flip else 1]


def view_of_boxes(target: dict[str, Any], view: View) -> dict[str, Any]:
    """A box target in the pixels of the view. An object of which no pixel is left goes, with all its fields."""
    (width, height), boxes = view.size, target["boxes"].numpy()
    scale = np.array([width / view.width, height / view.height], np.float32)
    whole = (boxes - np.array([view.left, view.top] * 2, np.float32)) * np.tile(scale, 2)
    moved = whole.clip(0, np.array([width, height] * 2, np.float32))
    if view.flip:
        moved[:, [0, 2]] = width - moved[:, [2, 0]]
    sides, whole_sides = moved[:, 2:] - moved[:, :2], whole[:, 2:] - whole[:, :2]
    changed: dict[str, Any] = {"boxes": moved}
    if "area" in target:
        changed["area"] = target["area"].numpy() * scale.prod() * sides.prod(1) / whole_sides.prod(1)
    if "masks" in target:
        planes = [view_of_mask(plane, view) for plane in target["masks"].numpy()]
        changed["masks"] = np.array(planes, np.uint8).reshape(-1, height, width)
    if "keypoints" in target:
        changed["keypoints"] = _view_of_keypoints(target["keypoints"].numpy(), view, scale)
    kept = (sides >= np.minimum(whole_sides / 2, 1)).all(1)
    result = dict(target)
    for key, value in target.items():
        if isinstance(value, torch.Tensor):
            result[key] = _like(
                value, torch.from_numpy((changed[key] if key in changed else value.numpy())[kept]), view
            )
    return result


def _view_of_keypoints(points: NDArray[Any], view: View, scale: NDArray[np.float32]) -> NDArray[Any]:
    if view.flip:
        raise UsageError("flip=True would give left keypoints the names of right ones; use it without keypoints")
    points = points.copy()
    points[..., :2] = (points[..., :2] - [view.left, view.top]) * scale
    if points.shape[-1] == 3:  # A point outside the view is no longer labelled.
        points[((points[..., :2] < 0) | (points[..., :2] > view.size)).any(-1) | (points[..., 2] == 0)] = 0
    return points


def _like(old: Any, new: torch.Tensor, view: View) -> Any:
    """The new values in torchvision's class of the old ones, if they had one."""
    if type(old) is torch.Tensor:
        return new
    facts = {"canvas_size": view.size[::-1]} if hasattr(old, "canvas_size") else {}
    return type(old)(new, **facts, **({"format": old.format} if hasattr(old, "format") else {}))
