"""Segmentation records, as DeepLab's own scripts write them."""

import numpy as np
from PIL import Image

from tests.support.images import jpeg, save

MASK = "image/segmentation/class/encoded"


def ids(value=1, size=(64, 48)):
    """A background of 0, with `value` in the right half."""
    pixels = np.zeros(size[::-1], np.uint8)
    pixels[:, size[0] // 2 :] = value
    return pixels


def png(pixels, mode=None):
    image = Image.fromarray(pixels)
    if mode == "P":
        image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0] + [9] * 759)
    return save(image.convert(mode) if mode else image, "PNG")


def segmentation(seed=0, mask=None, more=None):
    return {
        "image/encoded": jpeg(seed),
        "image/filename": f"{seed}.jpg",
        "image/format": "jpeg",
        "image/width": 64,
        "image/height": 48,
        "image/channels": 3,
        MASK: png(ids()) if mask is None else mask,
        "image/segmentation/class/format": "png",
        **(more or {}),
    }
