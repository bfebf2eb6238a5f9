"""Images of any dtype and number of channels, with the pixels that `tf.image.decode_image` gives."""

from __future__ import annotations

from typing import Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from recordkit.images.pixels import decode_rgb
from recordkit.images.probe import ImageError, ImageInfo, check_pixel_limit, open_with_pillow, probe

CHANNELS = {"grey": 1, "grey+alpha": 2, "rgb+alpha": 4}
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_GREY_WEIGHTS = np.array([9797, 19234, 3737], np.uint32)  # libpng's, in 32,768ths.
_BIT_DEPTH_AT = 24


def decode_image(data: bytes, dtype: str, channels: int | None, is_animated: bool = False) -> NDArray[Any]:
    """H×W×C. Without `channels`, the image keeps its own. Raises ImageError."""
    info = probe(data)
    if refusal := why_not(data, info, dtype, channels):
        raise ImageError(refusal)
    if dtype == "float32":  # The four bytes of each float are the channels of a PNG.
        return np.array(open_with_pillow(data, load=True)).view("<f4")
    channels = channels or CHANNELS.get(info.color, 3)
    if is_animated:
        pixels = _frames(data, info)
    elif info.format == "jpeg":
        pixels = _jpeg(data, info, channels)
    else:
        pixels = _with_channels(_deep_png(data, info) if is_deep(data, info) else _shallow(data, info), channels)
    if pixels.dtype == dtype:
        return pixels
    return (pixels >> 8).astype(np.uint8) if dtype == "uint8" else pixels.astype(np.uint16) * np.uint16(257)


def why_not(data: bytes, info: ImageInfo, dtype: str, channels: int | None) -> str | None:
    """What keeps an image from giving values of this dtype. Most differences in channels are converted."""
    if dtype == "float32" and ((info.format, info.color) != ("png", "rgb+alpha") or is_deep(data, info)):
        return f"float32 pixels are stored as an 8-bit RGBA PNG, and this is a {info.format.upper()} in {info.color}"
    if channels not in {"jpeg": (None, 0, 1, 3), "gif": (None, 0, 3)}.get(info.format, (channels,)):
        return f"a {info.format.upper()} cannot be decoded to {channels} channels"
    return None


def is_deep(data: bytes, info: ImageInfo) -> bool:
    return info.format == "png" and data[_BIT_DEPTH_AT] == 16


def _jpeg(data: bytes, info: ImageInfo, channels: int) -> NDArray[Any]:
    if info.color != "cmyk":
        try:
            pixels: NDArray[Any] = simplejpeg.decode_jpeg(data, "GRAY" if channels == 1 else "RGB", fastdct=True)
            return pixels
        except (KeyError, ValueError):
            pass  # Perhaps a harmless complaint, which the slower way tells from damage.
    return _with_channels(decode_rgb(data), channels)


def _shallow(data: bytes, info: ImageInfo) -> NDArray[Any]:
    image = open_with_pillow(data, load=True)
    channels = CHANNELS.get(info.color, 3)
    mode = _MODES[channels + (channels % 2 if "transparency" in image.info else 0)]
    return np.atleast_3d(np.array(image if image.mode == mode else image.convert(mode)))


def _deep_png(data: bytes, info: ImageInfo) -> NDArray[Any]:
    """Pillow keeps 16 bits only of grey. Told that the bytes lie in another order, it gives those that it drops."""

    def read_as(raw_mode: str) -> NDArray[Any]:
        image = open_with_pillow(data, load=False)
        image.tile = [tile._replace(args=raw_mode) for tile in image.tile]  # type: ignore[attr-defined]
        return np.array(image)

    high = np.array(open_with_pillow(data, load=True)).astype(np.uint16)
    if info.color == "grey":
        return high[..., None]
    if info.color == "grey+alpha":
        return read_as("RGBA").view(">u2").astype(np.uint16)
    pixels: NDArray[Any] = high << 8 | read_as(f"{_MODES[high.shape[2]]};16L")
    return pixels


def _with_channels(pixels: NDArray[Any], channels: int) -> NDArray[Any]:
    if (own := pixels.shape[2]) == channels:
        return pixels
    colour = pixels[..., : 1 if own < 3 else 3]
    if own >= 3 > channels:
        colour = (colour @ _GREY_WEIGHTS >> 15).astype(pixels.dtype)[..., None]
    elif channels >= 3 > own:
        colour = colour.repeat(3, axis=2)
    if channels % 2:
        return np.ascontiguousarray(colour)
    alpha = np.full_like(pixels[..., :1], np.iinfo(pixels.dtype).max) if own % 2 else pixels[..., -1:]
    return np.concatenate([colour, alpha], axis=2)


def _frames(data: bytes, info: ImageInfo) -> NDArray[Any]:
    from PIL import ImageSequence

    image = open_with_pillow(data, load=True)
    try:
        check_pixel_limit(info.width, info.height * getattr(image, "n_frames", 1))
        return np.stack([np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(image)])
    except (OSError, EOFError, IndexError) as error:
        raise ImageError(f"a frame cannot be decoded ({error})") from None
