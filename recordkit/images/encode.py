"""Saving an image so that every decoder sees the same picture, with as little change as that takes."""

from __future__ import annotations

import itertools
import struct
from io import BytesIO
from typing import TYPE_CHECKING, Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from recordkit.images.pixels import turn
from recordkit.images.probe import (
    PNG_SIGNATURE,
    ImageError,
    ImageInfo,
    is_png_text_with_orientation,
    jpeg_segments,
    open_with_pillow,
    png_chunks,
)

if TYPE_CHECKING:
    from PIL import Image

JPEG_QUALITY = 95
_SAMPLES_PER_PIXEL = 277
_MOST_PAGES_COUNTED = 1000
_LONGEST_JPEG_SIDE = 65_500
_PNG_COLOR_TYPES: dict[tuple[int, ...], int] = {(): 0, (1,): 0, (2,): 4, (3,): 2, (4,): 6}
_UNDO_ORIENTATION = {6: 8, 8: 6}  # The others undo themselves.


def encode_png(pixels: NDArray[Any]) -> bytes:
    """1 to 4 channels of 8 or 16 bits, unfiltered. Pillow cannot write 16-bit colour, and is slower on masks."""
    height, width = pixels.shape[:2]
    samples = pixels.astype(">u2", order="C").view(np.uint8) if pixels.itemsize == 2 else pixels
    rows = np.zeros((height, 1 + samples.size // height), np.uint8)
    rows[:, 1:] = samples.reshape(height, -1)
    header = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, _PNG_COLOR_TYPES[pixels.shape[2:]], 0, 0, 0)
    chunks = ((b"IHDR", header), (b"IDAT", isal_zlib.compress(rows.data, 1)), (b"IEND", b""))
    return PNG_SIGNATURE + b"".join(
        struct.pack(">I4s", len(body), kind) + body + struct.pack(">I", isal_zlib.crc32(kind + body))
        for kind, body in chunks
    )


def without_orientation(data: bytes, info: ImageInfo) -> bytes:
    """A JPEG or PNG with the same compressed pixels, less the metadata that can turn them."""
    if info.format == "jpeg":
        unwanted = [(start, end) for marker, start, end in jpeg_segments(data) if marker == 0xE1]
    else:
        unwanted = [
            (start, end)
            for kind, start, end in png_chunks(data)
            if kind == b"eXIf" or is_png_text_with_orientation(data, start)
        ]
    edges = [0, *(edge for span in unwanted for edge in span), len(data)]
    return b"".join(data[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def reencode(data: bytes, info: ImageInfo, upright: bool, size: tuple[int, int], quality: int | None = None) -> bytes:
    """Grey or RGB pixels at `size`, without metadata. Raises ImageError.

    A JPEG stays one, and all else becomes a PNG. With a `quality`, whatever has 8 bits becomes a JPEG.
    """
    pixels = stored_pixels(data, info)
    pixels = turn(pixels, info.orientation if upright else 1)
    if size != (pixels.shape[1], pixels.shape[0]):
        pixels = resize(pixels, size)
    return encode_image(pixels, info.portable_format, quality)


def encode_image(pixels: NDArray[Any], image_format: str, quality: int | None = None) -> bytes:
    """Grey or RGB as "jpeg" or "png". With a `quality`, whatever has 8 bits becomes a JPEG."""
    from PIL import Image

    if pixels.itemsize == 2:
        return encode_png(pixels)
    output = BytesIO()
    if quality is not None and max(pixels.shape) <= _LONGEST_JPEG_SIDE:
        Image.fromarray(pixels).save(output, "JPEG", quality=quality)
    elif image_format == "jpeg":
        Image.fromarray(pixels).save(output, "JPEG", quality=JPEG_QUALITY, subsampling=0)
    else:
        Image.fromarray(pixels).save(output, "PNG", compress_level=3)
    return output.getvalue()


def stored_pixels(data: bytes, info: ImageInfo) -> NDArray[Any]:
    """Grey or RGB, in 8 or 16 bits as the file has them. Raises ImageError."""
    image = open_with_pillow(data, load=True)
    if info.format == "tiff" and (bands := _bands_of_tiff(data)) > len(image.getbands()):
        raise ImageError(f"it has {bands} pages or bands, and all but the first would be lost; choose up to three")
    image.info.pop("transparency", None)
    if image.mode.startswith(("I", "F")):
        exact = np.asarray(image)
        if image.mode == "F" or exact.min() < 0 or exact.max() > 0xFFFF:
            raise ImageError("its pixels are floats, or integers that PNG's 16 bits cannot hold; scale them first")
        pixels: NDArray[Any] = exact.astype(np.uint16)
    else:
        pixels = np.asarray(image.convert("L" if image.mode in ("1", "L") else "RGB"))
        if pixels.ndim == 3 and (low := _low_bytes(data)) is not None:
            pixels = pixels.astype(np.uint16) << 8 | np.asarray(low.convert("RGB"))
    if info.format == "tiff":  # Pillow turns a TIFF as it loads it.
        return turn(pixels, _UNDO_ORIENTATION.get(info.orientation, info.orientation))
    return pixels


def _bands_of_tiff(data: bytes) -> int:
    """Multispectral images have a page for each band. Smaller pages are previews, and do not count."""
    from PIL import ImageSequence

    image: Any = open_with_pillow(data)
    size = image.size
    try:
        pages: Any = itertools.islice(ImageSequence.Iterator(image), _MOST_PAGES_COUNTED)
        return sum(int(page.tag_v2.get(_SAMPLES_PER_PIXEL, 1)) for page in pages if page.size == size)
    except Exception as error:  # Pillow's plugins raise nearly anything on bad data.
        raise ImageError(f"one of its pages cannot be read: {error}") from None


def _low_bytes(data: bytes) -> Image.Image | None:
    """Pillow keeps the high byte of 16-bit colour. Told that the byte order is the other one, it keeps the low."""
    image: Any = open_with_pillow(data)
    tiles = []
    for tile in image.tile:
        arguments = tile.args if isinstance(tile.args, tuple) else (tile.args,)
        layout, _, order = str(arguments[0]).partition(";16")
        if layout not in ("RGB", "RGBA", "RGBX") or order not in ("B", "L", "N"):
            return None
        swapped = f"{layout};16{'L' if order == 'B' else 'B'}"
        tiles.append(tile._replace(args=(swapped, *arguments[1:]) if isinstance(tile.args, tuple) else swapped))
    image.tile = tiles
    return image if tiles else None


def resize(pixels: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    from PIL import Image

    if pixels.itemsize == 1:
        return np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC, reducing_gap=3))
    planes = np.atleast_3d(pixels).astype(np.float32).transpose(2, 0, 1)
    resized = np.dstack([np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.BICUBIC)) for plane in planes])
    return resized.round().clip(0, 0xFFFF).astype(np.uint16).reshape(size[1], size[0], *pixels.shape[2:])
