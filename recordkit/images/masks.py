"""Instance masks: checking and drawing outlines, with pycocotools' pixels."""

from __future__ import annotations

import math
import re
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from recordkit.core import limits
from recordkit.core.sample import Box, Outline, Size
from recordkit.core.text import quoted
from recordkit.images.probe import open_with_pillow, probe

Mask = NDArray[np.uint8]


class Runs(msgspec.Struct):
    """COCO's run-length encoding of a mask. `size` is the height and the width."""

    size: tuple[int, int]
    counts: list[int] | str


_SEGMENTATION = msgspec.json.Decoder(list[list[float] | float] | Runs | None, strict=False)
# A count is up to seven characters that say that more follow, and one that does not.
_NOT_COUNTS = re.compile(r"[^0-o]|[P-o]{8}|(?<![0-O])\Z")


def is_blank(outline: Outline) -> bool:
    return not outline.json.strip(b'[]{}" \t\r\nnul')


def parse(outline: Outline, size: Size) -> list[list[float]] | NDArray[np.int64]:
    """Polygons in pixels, or run lengths. Raises ValueError for whatever pycocotools could not safely draw."""
    try:
        shape = _SEGMENTATION.decode(outline.json)
    except (msgspec.DecodeError, RecursionError):
        raise ValueError(f"{quoted(outline.json[:80].decode(errors='replace'))} is neither polygons nor RLE") from None
    if isinstance(shape, Runs):
        return _run_lengths(shape, size)
    polygons: Any = shape or []
    if polygons and not any(isinstance(polygon, list) for polygon in polygons):
        polygons = [polygons]
    if not all(isinstance(polygon, list) and len(polygon) % 2 == 0 for polygon in polygons):
        raise ValueError("a polygon is not a list of x, y pairs")
    usable = [polygon for polygon in polygons if len(polygon) >= 6]  # Fewer points enclose nothing.
    if not usable:
        raise ValueError("no polygon has three points" if any(polygons) else "it has no segmentation")
    if outline.in_fractions:
        usable = [[value * size[index % 2] for index, value in enumerate(polygon)] for polygon in usable]
    for polygon in usable:
        reach = max(max(polygon), -min(polygon))
        if not math.isfinite(sum(polygon)) or reach > 10 * max(size):
            raise ValueError("a polygon has a point far outside the image")
        is_long = reach * len(polygon) > limits.MAX_OUTLINE_PIXELS
        if is_long and np.abs(np.diff(np.reshape(polygon, (-1, 2)), axis=0)).sum() > limits.MAX_OUTLINE_PIXELS:
            raise ValueError(f"a polygon's outline is over the limit of {limits.MAX_OUTLINE_PIXELS:,} pixels")
    return usable


def draw(outline: Outline, size: Size) -> Mask:
    """The outline as an H×W array of 0 and 1. Raises ValueError."""
    width, height = size
    shape = parse(outline, size)
    if isinstance(shape, list):
        from pycocotools import mask as coco_mask

        shape = _decode_counts(coco_mask.merge(coco_mask.frPyObjects(shape, height, width))["counts"])
    return _paint(shape, size)


def pixels_of(mask: Outline | bytes, frame: Size) -> Mask:
    """An object's mask in either form as 0 and 1. An outline is drawn on an image of that size. Raises ValueError."""
    return draw(mask, frame) if isinstance(mask, Outline) else (read_png(mask) > 0).astype(np.uint8)


def bounds(outline: Outline, size: Size) -> Box:
    """The box around an outline, in pixels. Raises ValueError."""
    shape = parse(outline, size)
    if isinstance(shape, list):
        xs, ys = ([value for polygon in shape for value in polygon[axis::2]] for axis in (0, 1))
        return min(xs), min(ys), max(xs), max(ys)
    rows, columns = np.nonzero(_paint(shape, size))
    if not len(rows):
        raise ValueError("the mask is empty")
    return float(columns.min()), float(rows.min()), float(columns.max() + 1), float(rows.max() + 1)


def read_png(data: bytes) -> NDArray[Any]:
    """The values of a stored mask or an instance map, H×W. Raises ImageError."""
    probe(data)
    values = np.asarray(open_with_pillow(data, load=True))
    return values[..., 0] if values.ndim == 3 else values


def resize(mask: Mask, size: Size) -> Mask:
    """The mask at a new width and height. Each pixel takes the value of the nearest one."""
    height, width = mask.shape[:2]
    if size == (width, height):
        return mask
    rows = ((np.arange(size[1]) + 0.5) * height / size[1]).astype(np.intp)
    columns = ((np.arange(size[0]) + 0.5) * width / size[0]).astype(np.intp)
    resized: Mask = mask[rows][:, columns]
    return resized


def to_coco_rle(mask: NDArray[Any]) -> dict[str, Any]:
    from pycocotools import mask as coco_mask

    runs = coco_mask.encode(np.asfortranarray(mask > 0, np.uint8))
    return {"size": [int(side) for side in runs["size"]], "counts": runs["counts"].decode()}


def _paint(counts: NDArray[np.int64], size: Size) -> Mask:
    """Runs go down the columns. Turning them into rows is slow, so only the columns that hold the object are."""
    width, height = size
    mask = np.zeros((height, width), np.uint8)
    first = int(counts[0]) // height
    spare = int(counts[-1]) // height if len(counts) % 2 and len(counts) > 1 else 0
    inner = counts.copy()
    inner[0] -= first * height
    inner[-1] -= spare * height
    values = (np.arange(len(counts)) & 1).astype(np.uint8)
    mask[:, first : width - spare] = values.repeat(inner).reshape(-1, height).T
    return mask


def _run_lengths(runs: Runs, size: Size) -> NDArray[np.int64]:
    width, height = size
    if runs.size != (height, width):
        raise ValueError(f"the RLE is for {runs.size[1]}x{runs.size[0]} pixels, but the image has {width}x{height}")
    if isinstance(runs.counts, str) and _NOT_COUNTS.search(runs.counts):
        raise ValueError("the RLE's counts are not in COCO's string form")
    counts = _decode_counts(runs.counts.encode()).tolist() if isinstance(runs.counts, str) else runs.counts
    if min(counts, default=0) < 0 or sum(counts) != width * height:
        raise ValueError(f"the RLE's runs cover {sum(counts):,} pixels, not {width * height:,}")
    return np.array(counts, np.int64)


def _decode_counts(text: bytes) -> NDArray[np.int64]:
    """COCO's string form: signed groups of 5 bits, from the fourth count on as a difference.

    pycocotools reads it too, but trusts it to fit the image.
    """
    codes = np.frombuffer(text, np.uint8).astype(np.int64) - 48
    (ends,) = (codes < 32).nonzero()
    starts = np.concatenate(([0], ends[:-1] + 1))
    lengths = ends - starts + 1
    codes[ends] -= codes[ends] >> 4 << 5  # The last group holds the sign.
    codes[codes >= 32] -= 32
    counts: NDArray[np.int64] = np.add.reduceat(codes << 5 * (np.arange(len(codes)) - starts.repeat(lengths)), starts)
    counts[1::2] = counts[1::2].cumsum()
    counts[2::2] = counts[2::2].cumsum()
    return counts
