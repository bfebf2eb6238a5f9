"""What `cv2.imencode` and `cv2.imdecode` give, without OpenCV."""

from __future__ import annotations

from io import BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordkit.core.errors import UsageError
from recordkit.images.encode import encode_png, stored_pixels
from recordkit.images.pixels import decode_rgb, turn
from recordkit.images.probe import FORMAT_OF_SUFFIX, open_with_pillow, probe

_GREY_WEIGHTS = np.array([9797, 19234, 3737])  # libpng's, in 15 bits.


def encode(pixels: NDArray[Any], suffix: str, quality: int) -> bytes:
    """`pixels` are grey, BGR or BGRA."""
    from PIL import Image

    image_format = FORMAT_OF_SUFFIX.get(suffix.lower())
    pixels = pixels[..., 0] if pixels.shape[2:] == (1,) else pixels
    if image_format not in ("jpeg", "png") or pixels.shape[2:] not in ((), (3,), (4,)) or pixels.ndim < 2:
        raise UsageError(
            f"an array of shape {pixels.shape} cannot be saved as {suffix}; use H×W×1, 3 or 4, and .jpg or .png"
        )
    if pixels.ndim == 3:
        pixels = pixels[..., [2, 1, 0, 3][: 3 if image_format == "jpeg" else pixels.shape[2]]]
    if image_format == "png" and pixels.dtype == np.uint16:
        return encode_png(pixels)
    output = BytesIO()
    image = Image.fromarray(pixels if pixels.dtype == np.uint8 else np.rint(pixels).clip(0, 255).astype(np.uint8))
    image.save(output, image_format, quality=min(max(quality, 0), 100), compress_level=min(max(quality, 0), 9))
    return output.getvalue()


def decode(data: bytes, flags: int) -> NDArray[Any]:
    """BGR for 1, grey for 0, and the stored channels and depth for -1, which alone ignores EXIF. Raises ImageError."""
    info, rgb = probe(data), decode_rgb(data)
    if flags > 0:
        return turn(rgb[..., ::-1], info.orientation)
    if flags == 0:
        if info.format == "jpeg" and info.color != "cmyk":  # Its luma plane, not a mix of the decoded colours.
            image = open_with_pillow(data)
            image.draft("L", None)
            return turn(np.array(image.convert("L")), info.orientation)
        return turn((rgb @ _GREY_WEIGHTS >> 15).astype(np.uint8), info.orientation)
    pixels = rgb if info.format == "jpeg" and info.color != "grey" else stored_pixels(data, info)
    if pixels.ndim == 2:
        return np.array(pixels)
    if not info.color.endswith("alpha"):
        return np.ascontiguousarray(pixels[..., ::-1])
    alpha = np.asarray(open_with_pillow(data, load=True).convert("RGBA"))[..., 3]
    return np.dstack([pixels[..., ::-1], alpha if pixels.itemsize == 1 else alpha * np.uint16(257)])
