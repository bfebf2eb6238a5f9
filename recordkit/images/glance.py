"""One decode of an image that serves three ends: the decoders' verdict, whether it is blank, and a thumbnail."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from google_crc32c import value as crc32c
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from recordkit.images.probe import ImageError, ImageInfo, open_with_pillow
from recordkit.images.verdict import Verdict
from recordkit.images.verify import verify
from recordkit.images.verify_jpeg import decode_reduced, verify_jpeg

if TYPE_CHECKING:
    from PIL import Image

THUMBNAIL_SIDE = 32
_SIDE_FOR_THUMBNAIL = 40  # A decode with fewer pixels than this would blur the thumbnail.
_BLANK_RANGE = 2  # JPEG's rounding moves the pixels of a plain surface by this much.

Color = tuple[int, int, int]


class Thumbnail(NamedTuple):
    pixels: bytes
    """The 32×32 grey levels, row by row."""
    grid: int = 0
    """A number that images share if they were reduced in the same way, so that copies agree closely. 0 if small."""
    scan: int = 0
    """A checksum that is equal for JPEGs that differ only in their metadata. It is 0 for other formats."""


Glance = tuple[Verdict | None, Color | None, Thumbnail | None]
"""The verdict, the one colour of a blank image, and the thumbnail of any other."""


def glance(data: bytes, info: ImageInfo, with_thumbnail: bool = False) -> Glance:
    """Decode an image once, at the smallest size that will do. One that is not whole gets only a verdict."""
    if info.is_reducible and not verify_jpeg(data, info, False):
        factor = _reduction(info, _SIDE_FOR_THUMBNAIL) if with_thumbnail else 8
        try:
            grey = decode_reduced(data, info, "GRAY", factor)
        except ValueError:
            pass  # The complaint may be harmless, which takes longer to find out.
        else:
            is_varied = abs(grey.item(0) - grey.item(-1)) > _BLANK_RANGE or _is_varied(grey)
            # A fine pattern or a colour of the same brightness is lost in the reduction, so that proves nothing yet.
            if not is_varied and (image := _loaded(data)) and (color := _only_color(image)):
                return None, color, None
            return None, None, _jpeg_thumbnail(data, info, grey[..., 0], factor) if with_thumbnail else None
    image = _loaded(data)
    verdict = verify(data, info, pillow_loads=image is not None)
    if image is None or (verdict and not verdict.is_sound):
        return verdict, None, None
    return verdict, *glance_at_pixels(image, with_thumbnail)


def glance_at_pixels(image: Image.Image, with_thumbnail: bool) -> tuple[Color | None, Thumbnail | None]:
    """The last two parts of a `Glance`, for an image that is decoded already."""
    from PIL import Image

    color = _only_color(image)
    if color or not with_thumbnail:
        return color, None
    small = image.convert("L").resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BILINEAR)
    return None, Thumbnail(small.tobytes(), _grid(image.size, image.mode))


def from_raw(data: bytes, shape: tuple[int, int, int]) -> Image.Image | None:
    """Raw pixels in grey or RGB. None if they are not of the stated height, width and channels."""
    from PIL import Image

    if not data or min(shape) < 1 or len(data) != math.prod(shape):
        return None
    pixels = np.frombuffer(data, np.uint8).reshape(shape)
    return Image.fromarray(pixels[..., :3] if shape[2] >= 3 else pixels[..., 0])


def reduced(data: bytes, info: ImageInfo, side: int) -> Image.Image | None:
    """The stored picture in grey or RGB, with neither side longer than `side`. None if it cannot be decoded."""
    from PIL import Image

    if info.is_reducible:
        factor = _reduction(info, 2 * side)
        covered = (0, 0, info.width / factor, info.height / factor)  # A reduced decode pads its last row and column.
        try:
            return fitted(Image.fromarray(decode_reduced(data, info, "RGB", factor)), covered, side=side)
        except ValueError:
            pass
    image = _loaded(data)
    return image and fitted(image, side=side)


def fitted(image: Image.Image, box: tuple[float, float, float, float] | None = None, *, side: int) -> Image.Image:
    from PIL import Image

    return image.resize((min(image.width, side), min(image.height, side)), Image.Resampling.BILINEAR, box)


def _is_varied(grey: NDArray[np.uint8]) -> bool:
    some = grey.tobytes()[:: grey.size // 16 + 1]  # Nearly always they tell, and are quicker to ask than NumPy.
    return max(some) - min(some) > _BLANK_RANGE or bool(np.ptp(grey) > _BLANK_RANGE)


def _reduction(info: ImageInfo, side: int) -> int:
    """The greatest of the decoder's quick reductions that leaves each side at least so long."""
    most = min(info.width, info.height) // side
    return 8 if most >= 8 else 4 if most >= 4 else 2 if most >= 2 else 1


def _jpeg_thumbnail(data: bytes, info: ImageInfo, grey: NDArray[np.uint8], factor: int) -> Thumbnail:
    rows, columns = _shrinking(info.height / factor), _shrinking(info.width / factor)
    pixels = (rows.dot(grey.astype(np.float32)).dot(columns.T) + 0.5).astype(np.uint8).tobytes()
    scan = memoryview(data)[data.find(b"\xff\xda") :]
    return Thumbnail(pixels, _grid(info.size, f"{info.color} JPEG"), crc32c(pixels) << 32 | crc32(scan))


@functools.lru_cache(maxsize=1024)
def _grid(size: tuple[int, int], kind: str) -> int:
    return crc32(f"{size} {kind}".encode()) if min(size) >= 2 * _SIDE_FOR_THUMBNAIL else 0


@functools.lru_cache(maxsize=1024)
def _shrinking(extent: float) -> NDArray[np.float32]:
    """The matrix that does Pillow's bilinear resize along one side. At these sizes, calling Pillow costs more.

    `extent` is the number of pixels that the picture covers. A reduced decode pads the last to a whole one.
    """
    step = extent / THUMBNAIL_SIDE
    centres = np.arange(0.5, THUMBNAIL_SIDE, dtype=np.float32)[:, None] * step
    weights = np.maximum(max(step, 1) - np.abs(np.arange(0.5, math.ceil(extent), dtype=np.float32) - centres), 0)
    matrix: NDArray[np.float32] = weights / weights.sum(axis=1, keepdims=True)
    return matrix


def _loaded(data: bytes) -> Image.Image | None:
    """The picture in grey or RGB, without alpha, as a trainer takes it."""
    from PIL import Image

    try:
        image = open_with_pillow(data, load=True)
    except ImageError:
        return None
    if image.mode in ("L", "RGB"):
        return image
    if image.mode[0] in "IF":  # Depth maps and scans use a small part of their range, so that part is spread out.
        values = np.nan_to_num(np.asarray(image, np.float64), posinf=0, neginf=0)
        low, span = values.min(), np.ptp(values)
        spread = (values - low) * 255 / span if span else (values / 257).clip(0, 255)
        return Image.fromarray(spread.astype(np.uint8))
    image.info.pop("transparency", None)
    return image.convert("RGB")


def _only_color(image: Image.Image) -> Color | None:
    corner, centre = image.getpixel((0, 0)), image.getpixel((image.width // 2, image.height // 2))
    if corner != centre and np.abs(np.subtract(corner, centre)).max() > _BLANK_RANGE:  # type: ignore[arg-type]
        return None
    ranges = np.reshape(image.getextrema(), (-1, 2)).tolist()
    if any(high - low > _BLANK_RANGE for low, high in ranges):
        return None
    red, green, blue = [low for low, _ in ranges] * (3 // len(ranges))
    return red, green, blue
