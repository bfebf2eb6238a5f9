"""Whether two pictures are one, but for its size, its compression, its brightness or its colour.

Both are brought to one size and one brightness. They are the same if no spot then differs by more than resizing and
compression explain. One small object is enough to tell them apart, however alike the rest is.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from PIL import Image

from recordkit.core.sample import Sample, Size
from recordkit.images import glance
from recordkit.images.pixels import turn
from recordkit.images.probe import probe

Floats = NDArray[np.float32]

DETAIL_SIDE = 192
_GREY_MIXES = ((0.299, 0.587, 0.114), (0.2126, 0.7152, 0.0722), (1 / 3, 1 / 3, 1 / 3), (0.114, 0.587, 0.299))
"""The weights of red, green and blue by which programs make grey. The last is the first with BGR taken for RGB."""
_LARGEST_GAIN = 2.5
_LARGEST_OFFSET = 100
_CLIPPED = 245
_GREY_RANGE = 3
_TINY_SIDE = 48


class _Allowance(NamedTuple):
    """How much a spot may differ: some of the 255 levels, and a share of the contrast around it."""

    least: float
    most: float
    share_of_edge: float


# These were set by measuring copies of photos. scripts/near_duplicates.py shows what a change to them does.
_SAME_SIZE = _Allowance(3, 8, 0.1)
_SAME_SMALL_SIZE = _Allowance(3, 12, 0.1)  # Too few pixels are averaged to hide the blocks of a JPEG.
_RESIZED = _Allowance(6, 13, 0.15)
_TINT = _Allowance(8, 36, 0.2)  # JPEG keeps colour far less exactly than brightness.
_PEAK_OF_NOISE = 3
_UNREACHED = 0.8
_OVERALL = 0.15
"""The spread of the differences, as a share of the picture's own. It tells apart pictures that are dark or faint."""
_OVERALL_OF_GLYPHS = 0.04  # Two handwritten ones of 28×28 pixels can be as close as 0.06.


class Detail(NamedTuple):
    """A picture of at most DETAIL_SIDE pixels a side."""

    jpeg: bytes
    """The picture as a JPEG of the highest quality, which takes a quarter of the room of the pixels."""
    size: Size
    """The width and height of the image that it was made from."""
    orientation: int
    is_grey: bool


def detail_of(sample: Sample) -> Detail | None:
    data = sample.image or b""
    if sample.raw_shape:
        whole = glance.from_raw(data, sample.raw_shape)
        image, size, orientation = whole and glance.fitted(whole, side=DETAIL_SIDE), sample.raw_shape[1::-1], 1
    else:
        info = probe(data)
        image, size, orientation = glance.reduced(data, info, DETAIL_SIDE), info.size, info.orientation
    if image is None:
        return None
    pixels = np.asarray(image.convert("RGB"))
    is_grey = bool(np.abs(np.diff(pixels.astype(np.int16))).max() <= _GREY_RANGE)
    return Detail(simplejpeg.encode_jpeg(pixels, 98, colorsubsampling="444"), size, orientation, is_grey)


def is_same_picture(first: Detail, second: Detail) -> bool:
    """A copy may have kept the stored pixels of a photo with an EXIF orientation, or have turned them upright."""
    return _match(first, second, upright=False) or (
        first.orientation != second.orientation and _match(first, second, upright=True)
    )


def _match(first: Detail, second: Detail, upright: bool) -> bool:
    shortest, is_resized = min(*first.size, *second.size), sorted(first.size) != sorted(second.size)
    # Programs resize in different ways, which shows in the finest detail. So there, that is left out.
    side = max(2 * min(max(first.size), max(second.size)) // 5, _TINY_SIDE) if is_resized else DETAIL_SIDE
    dark, bright = sorted(_side_by_side(first, second, upright, side), key=lambda picture: _sampled(picture).mean())
    expected = dark.point(_brightening(_sampled(dark), _sampled(bright)) * len(dark.getbands()))
    found, wanted = _luma(bright), _luma(expected)
    difference = _smoothed(found - wanted)
    if is_resized:
        difference = _without_shift(difference, _smoothed(found))
    is_like_a_glyph = shortest < _TINY_SIDE and first.is_grey and second.is_grey
    if difference.std() > (_OVERALL_OF_GLYPHS if is_like_a_glyph else _OVERALL) * found.std():
        return False
    # A highlight that is smaller than our pixels was cut off at white, so its spot has gained less than the curve says.
    gained = wanted - _luma(dark)
    difference = np.maximum(difference, -difference - _UNREACHED * _smoothed(gained))
    allowed = _RESIZED if is_resized else _SAME_SIZE if shortest >= 2 * DETAIL_SIDE else _SAME_SMALL_SIZE
    if not _is_within(difference, allowed, found, wanted):
        return False
    if bright.mode == "L":
        return True
    tints = _tint(bright), _tint(expected)
    return _is_within(np.abs(tints[0] - tints[1]) - _UNREACHED * gained.mean(), _TINT, *tints)


def _side_by_side(first: Detail, second: Detail, upright: bool, side: int) -> list[Image.Image]:
    """The two pictures at one size. If one is grey, both are."""
    stored = (turn(simplejpeg.decode_jpeg(d.jpeg), d.orientation if upright else 1) for d in (first, second))
    pictures = [Image.fromarray(pixels) for pixels in stored]
    size = min(side, *(picture.width for picture in pictures)), min(side, *(picture.height for picture in pictures))
    pictures = [picture.resize(size, Image.Resampling.BILINEAR) for picture in pictures]
    if not (first.is_grey or second.is_grey):
        return pictures
    grey, other = pictures if first.is_grey else pictures[::-1]
    target = _sampled(grey := grey.convert("L"))
    mixes = (other.convert("L", (*weights, 0)) for weights in _GREY_MIXES)
    return [grey, min(mixes, key=lambda mix: (_sampled(mix) - target).std())]


def _sampled(picture: Image.Image) -> Floats:
    """A thousand or so of the pixels, which is enough to fit a curve."""
    some = picture.resize((min(picture.width, 32), min(picture.height, 32)), Image.Resampling.NEAREST)
    return np.asarray(some, np.float32).ravel()


def _luma(picture: Image.Image) -> Floats:
    return np.asarray(picture.convert("L"), np.float32)


def _tint(picture: Image.Image) -> Floats:
    """How far red, green and blue are from the brightness, at a quarter of the size."""
    small = picture.reduce(4)
    return np.asarray(small, np.float32).transpose(2, 0, 1) - _luma(small)


def _is_within(difference: Floats, allowed: _Allowance, one: Floats, other: Floats) -> bool:
    # Saving anew leaves a little noise everywhere. Where the rest agrees exactly, even a faint spot is an object.
    noise = np.partition(difference.ravel(), rank := int(0.99 * difference.size))[rank]
    levels = min(allowed.most, allowed.least + _PEAK_OF_NOISE * max(noise, 0))
    if difference.max() <= levels:
        return True
    # Only an edge that both pictures have excuses a difference, so an object that one of them lacks does not.
    edges = np.minimum(_local_range(one), _local_range(other))
    return bool((difference <= levels + allowed.share_of_edge * edges).all())


def _without_shift(difference: Floats, picture: Floats) -> Floats:
    """Take out what a shift by part of a pixel explains. Resizing by the nearest pixel makes such a shift."""
    for axis in (-1, -2):
        before, after = _neighbours(picture, axis)
        slope = (after - before) / 2
        shift = float(np.vdot(slope, difference)) / max(float(np.vdot(slope, slope)), 1)
        difference = np.subtract(difference, min(max(shift, -0.5), 0.5) * slope, dtype=np.float32)
    return difference


def _brightening(dark: Floats, bright: Floats) -> list[int]:
    """What each level becomes under the usual change of brightness that best turns the one picture into the other.

    A free curve would fit better still, but it could also turn one object on a plain ground into another.
    """
    is_kept = (bright > 0) & (bright < _CLIPPED)
    if bright.mean() - dark.mean() < 1 or np.count_nonzero(is_kept) < 8:
        return list(range(256))
    tables = [np.rint(curve).clip(0, 255) for curve in _curves(dark[is_kept], bright[is_kept])]
    best = min(tables, key=lambda table: np.abs(table[dark.astype(np.uint8)] - bright).mean())
    return [int(level) for level in best.tolist()]


def _curves(dark: Floats, bright: Floats) -> Iterator[NDArray[Any]]:
    """A factor, a constant, both, and a gamma, each fitted to the pixels."""
    levels, before, after = np.arange(256.0), max(float(dark.mean()), 1), float(bright.mean())
    yield levels * min(after / before, _LARGEST_GAIN)
    yield levels + min(after - before, _LARGEST_OFFSET)
    gain = min(float(bright.std()) / max(float(dark.std()), 1), _LARGEST_GAIN)
    if gain > 1 and 0 < after - gain * before < _LARGEST_OFFSET:
        yield levels * gain + after - gain * before
    powers = np.log(bright / 255) / np.log(dark.clip(1, 254) / 255)
    yield 255 * (levels / 255) ** max(float(np.median(powers)), 1 / _LARGEST_GAIN)


def _neighbours(pixels: Floats, axis: int) -> tuple[Floats, Floats]:
    """Each pixel's two neighbours along an axis. At the border it stands in for the one that it lacks."""
    positions = np.arange(pixels.shape[axis])
    return pixels.take(positions - 1, axis, mode="clip"), pixels.take(positions + 1, axis, mode="clip")


def _smoothed(pixels: Floats) -> Floats:
    for axis in (-1, -2):
        before, after = _neighbours(pixels, axis)
        pixels = np.divide(before + pixels + after, 3, dtype=np.float32)
    return pixels


def _local_range(pixels: Floats) -> Floats:
    """The greatest less the least value of the 3×3 pixels around each."""
    high = low = pixels
    for axis in (-1, -2):
        high = np.maximum(high, np.maximum(*_neighbours(high, axis)))
        low = np.minimum(low, np.minimum(*_neighbours(low, axis)))
    return high - low
