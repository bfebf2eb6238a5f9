"""From stored bytes to an image in the form that the user asked for."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np
import simplejpeg

from recordkit.core.errors import import_extra, require_choice
from recordkit.core.sample import Size
from recordkit.datasets.pytorch import HAS_TORCH, torch
from recordkit.images.pixels import Pixels, decode_rgb, turn
from recordkit.images.probe import ImageError, probe


def require_decoding(decoding: str) -> None:
    require_choice("decode", decoding, ("auto", "numpy", "pil", "tensor", "bytes"))
    if decoding == "tensor":
        import_extra("torch", "torch")


def decode_image(
    data: bytes,
    decoding: str,
    applies_exif: bool,
    needs_size: bool = False,
    raw_shape: tuple[int, int, int] | None = None,
) -> tuple[Any, Size]:
    """The image in the wanted form, and its width and height. Raises ImageError."""
    if decoding == "bytes":
        return data, (raw_shape[1], raw_shape[0]) if raw_shape else probe(data).size if needs_size else (0, 0)
    pixels = raw_rgb(data, raw_shape) if raw_shape else decode_rgb(data)
    if applies_exif and mxnet_reads_exif(data):
        pixels = turn(pixels, probe(data).orientation)
    size = (pixels.shape[1], pixels.shape[0])
    if decoding == "pil":
        from PIL import Image

        return Image.fromarray(pixels), size
    return torch.from_numpy(pixels).permute(2, 0, 1) if decoding == "tensor" else pixels, size


def frame_header(shape: tuple[int, ...]) -> bytes:
    """What every JPEG of 8 bits and this H×W×3 holds. Looking for it is much quicker than parsing the header."""
    return struct.pack(">HBHHB", 17, 8, *(size & 0xFFFF for size in shape))


def decode_jpeg_into(output: Pixels, data: bytes, header: bytes, fast_dct: bool = False) -> bool:
    """Whether `data` was a faultless colour JPEG of the shape that `output` and `header` have."""
    try:
        if data.startswith(b"\xff\xd8\xff") and header in data:  # The header may yet be a thumbnail's.
            return bool(simplejpeg.decode_jpeg(data, fastdct=fast_dct, buffer=output).shape == output.shape)
    except (KeyError, ValueError):
        pass
    return False


def resized(pixels: Pixels, size: Size, antialias: bool = True) -> Pixels:
    """H×W×C at a new width and height, bilinearly. PyTorch is the quicker, and gives Pillow's pixels to within 1."""
    if pixels.shape[:2] == size[::-1]:
        return pixels
    if HAS_TORCH:
        planes = torch.from_numpy(np.ascontiguousarray(pixels).reshape(1, *pixels.shape).transpose(0, 3, 1, 2))
        scaled = torch.nn.functional.interpolate(planes, size[::-1], mode="bilinear", antialias=antialias)
        return np.ascontiguousarray(scaled.numpy()[0].transpose(1, 2, 0))
    from PIL import Image

    bands = [pixels] if pixels.shape[2] == 3 else pixels.transpose(2, 0, 1)  # Pillow would weigh colours by alpha.
    return np.dstack([np.asarray(Image.fromarray(band).resize(size, Image.Resampling.BILINEAR)) for band in bands])


def mxnet_reads_exif(data: bytes) -> bool:
    """MXNet turns a JPEG by its EXIF orientation unless it starts with a JFIF segment."""
    return data.startswith(b"\xff\xd8\xff") and data[3:4] != b"\xe0"


def raw_rgb(data: bytes, shape: tuple[int, int, int]) -> Pixels:
    """Raw pixels as H×W×3. As with image files, grey is repeated and alpha is left out. Raises ImageError."""
    height, width, channels = shape
    if min(shape) < 1 or len(data) != height * width * channels:
        raise ImageError(f"{len(data):,} bytes are not {width}×{height} pixels of {channels} bytes each")
    if channels > 4:
        raise ImageError(f"{channels} channels make no RGB picture; decode='bytes' gives them as they are")
    pixels = np.frombuffer(data, np.uint8).reshape(shape)
    return pixels[..., :3].copy() if channels >= 3 else pixels[..., :1].repeat(3, axis=2)
