"""Masks that cover a part of their image, as CVAT and labelme store them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from recordkit.core.sample import Size
from recordkit.images.masks import Mask


@dataclass
class Patch:
    left: int
    top: int
    width: int
    height: int
    pixels: Callable[[], Mask]
    """Makes them. They are wanted only with masks, and then one patch at a time."""


def coco_rle_of(patches: Sequence[Patch], size: Size) -> dict[str, Any]:
    """The patches as one mask of the image, at a cost that follows their own size and not the image's."""
    from pycocotools import mask as coco_mask

    width, height = size
    left, top, window = _window(patches, size)
    # Runs go down the columns. With a 0 above and below each column, every run starts and ends in its own.
    columns, rows = np.diff(np.pad(window.T, ((0, 0), (1, 1)))).nonzero()
    edges, repeats = np.unique((left + columns) * height + top + rows, return_counts=True)
    edges = edges[(repeats == 1) & (edges < width * height)]  # An edge comes twice where a run goes on in the next.
    counts = np.diff(edges, prepend=0, append=width * height).tolist()
    runs = coco_mask.frPyObjects({"size": [height, width], "counts": counts}, height, width)
    return {"size": [height, width], "counts": runs["counts"].decode()}


def _window(patches: Sequence[Patch], size: Size) -> tuple[int, int, Mask]:
    """The left, the top and the pixels of the part of the image that the patches span."""
    width, height = size
    inside = [p for p in patches if -p.width < p.left < width and -p.height < p.top < height]
    if not inside:
        return 0, 0, np.zeros((0, 0), np.uint8)
    left, right = max(0, min(p.left for p in inside)), min(width, max(p.left + p.width for p in inside))
    top, bottom = max(0, min(p.top for p in inside)), min(height, max(p.top + p.height for p in inside))
    window = np.zeros((bottom - top, right - left), np.uint8)
    for patch in inside:
        pixels = patch.pixels()[max(0, -patch.top) : height - patch.top, max(0, -patch.left) : width - patch.left]
        x, y = max(0, patch.left) - left, max(0, patch.top) - top
        window[y : y + pixels.shape[0], x : x + pixels.shape[1]] |= pixels
    return left, top, window
