"""The fuzz target for class masks."""

from collections.abc import Callable
from io import BytesIO

import numpy as np
from PIL import Image

from recordkit.images.class_masks import read_class_mask
from recordkit.images.index_table import IndexTable
from recordkit.images.probe import ImageError
from recordkit.images.regions import regions
from recordkit.rules.images.mask_view import look_at_mask

_MOST_PIXELS = 1 << 16


def class_mask(data: bytes) -> None:
    """The regions of any mask that can be read cover each of its pixels once."""
    header = look_at_mask(data, decode=False)
    if header.size is None or header.size[0] * header.size[1] > _MOST_PIXELS:
        return
    if (contents := look_at_mask(data, decode=True).contents) is None:
        return
    try:
        ids = IndexTable.of([contents]).apply(read_class_mask(data))
    except ImageError:
        return
    if sum(region.area for region in regions(ids, without=())) != ids.size:
        raise AssertionError("the regions do not add up to the mask")


def _saved(mode: str, image_format: str) -> bytes:
    ids, output = np.kron(np.array([[0, 255], [255, 0]], np.uint8), np.ones((8, 8), np.uint8)), BytesIO()
    Image.fromarray(ids).convert(mode).save(output, image_format)
    return output.getvalue()


def targets() -> dict[str, tuple[Callable[[bytes], None], list[bytes]]]:
    seeds = [_saved(mode, "PNG") for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")]
    seeds += [_saved("L", "JPEG"), _saved("P", "GIF"), _saved("1", "BMP"), _saved("F", "TIFF"), _saved("I", "TIFF")]
    return {"class_mask": (class_mask, seeds)}
