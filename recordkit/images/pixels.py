"""Decoding to the RGB pixels that training code gets from MXNet or TensorFlow."""

from __future__ import annotations

from typing import Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from recordkit.core import limits
from recordkit.images.probe import ImageError, open_with_pillow, probe
from recordkit.images.verify import verify

Pixels = NDArray[np.uint8]


def decode_rgb(data: bytes) -> Pixels:
    """H×W×3 as stored, whatever EXIF says. Raises ImageError unless the picture is whole."""
    if data.startswith(b"\xff\xd8\xff"):
        try:
            height, width, colorspace, _ = simplejpeg.decode_jpeg_header(data)
            if colorspace not in ("CMYK", "YCCK") and height * width <= limits.max_pixels():
                pixels: Pixels = simplejpeg.decode_jpeg(data)
                return pixels
        except (KeyError, ValueError):
            pass  # Perhaps a harmless complaint.
    info = probe(data)
    if info.format == "jpeg" and (verdict := verify(data, info)) and verdict.refused_by != ("TensorFlow",):
        raise ImageError(verdict.cause)
    image = open_with_pillow(data, load=True)
    if image.mode.startswith("I"):
        return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
    image.info.pop("transparency", None)
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def turn(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Stored pixels as an EXIF orientation says to show them."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)
