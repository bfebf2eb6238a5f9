"""Images to plant in test data."""

from io import BytesIO

import numpy as np
from PIL import Image


def noise(seed=0, size=(64, 48), mode="RGB"):
    pixels = np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8)
    return Image.fromarray(pixels).convert(mode)


def save(image, image_format="JPEG", orientation=None, **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][274] = orientation
    output = BytesIO()
    image.save(output, image_format, **options)
    return output.getvalue()


def jpeg(seed=0, size=(64, 48), mode="RGB", **options):
    return save(noise(seed, size, mode), **options)


def pixels(data):
    return np.asarray(Image.open(BytesIO(data)).convert("RGB"))


def with_stray_bytes(data):
    """Between two segments of a JPEG."""
    position = data.index(b"\xff\xdb")
    return data[:position] + b"\x01\x02\x03" + data[position:]


def png_with_bad_checksum():
    data = bytearray(save(noise(), "PNG"))
    data[-13] ^= 1
    return bytes(data)
