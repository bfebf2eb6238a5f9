"""Fuzz targets for images, masks and verification files."""

import contextlib
import pickle

import numpy as np

from recordkit.containers import verification
from recordkit.core.sample import Location, Outline, Sample
from recordkit.images import masks
from recordkit.images.class_masks import read_class_mask
from recordkit.images.index_table import IndexTable
from recordkit.images.probe import ImageError
from recordkit.images.regions import regions
from recordkit.rules.catalog import RULES
from recordkit.rules.checker import Checker, can_run
from recordkit.rules.fixes import fix
from recordkit.rules.images.mask_view import look_at_mask
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.policy import FixOptions, Policy
from recordkit.schemas.batch import Batch, Origin, Record
from scripts.fuzz import scratch
from scripts.fuzz.mutations import in_json
from scripts.fuzz.target import Target

_MOST_MASK_PIXELS = 1 << 16
_WITHOUT_A_FIX = ("image-oversized", "image-blank")  # Warnings about images that are sound.


def image(data: bytes) -> None:
    """Whatever the fixes let through must pass the checks."""
    fixed = fix(_inspect(Sample(image=data), Policy(is_source=True)), FixOptions()).sample
    if fixed and (left := [d for d in _inspect(fixed, Policy()).defects if d.rule not in _WITHOUT_A_FIX]):
        raise AssertionError(left)


def outline(data: bytes) -> None:
    with contextlib.suppress(ValueError):
        masks.draw(Outline(data), (5, 4))


def class_mask(data: bytes) -> None:
    """The regions of any mask that can be read cover each of its pixels once."""
    header = look_at_mask(data, decode=False)
    if header.size is None or header.size[0] * header.size[1] > _MOST_MASK_PIXELS:
        return
    if (contents := look_at_mask(data, decode=True).contents) is None:
        return
    try:
        ids = IndexTable.of([contents]).apply(read_class_mask(data))
    except ImageError:
        return
    if sum(region.area for region in regions(ids, without=())) != ids.size:
        raise AssertionError("the regions do not add up to the mask")


def pairs(data: bytes) -> None:
    with contextlib.suppress(ValueError):
        verification.parse(data)


def _inspect(sample: Sample, policy: Policy) -> Inspection:
    batch = InspectedBatch(Batch(Origin("", "", None, "unlabelled", 0), [Record(Location(""), sample)]), policy)
    Checker([rule for rule in RULES if can_run(rule, policy)]).check(batch)
    return batch.records[0]


def targets() -> list[Target]:
    kinds = [("JPEG", "RGB"), ("PNG", "P"), ("BMP", "RGB"), ("GIF", "P"), ("TIFF", "RGB"), ("WEBP", "RGB")]
    images = [scratch.picture(*kind) for kind in kinds]
    images += [scratch.picture(image_format, "L", orientation=6) for image_format in ("JPEG", "PNG")]
    mask_kinds = [(mode, "PNG") for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")]
    mask_kinds += [("L", "JPEG"), ("P", "GIF"), ("1", "BMP"), ("F", "TIFF"), ("I", "TIFF")]
    outlines = [b"[[0,0,4,0,4,3.5]]", b'{"size":[4,5],"counts":"5220003"}', b'{"size":[4,5],"counts":[5,15]}']
    arrays = ([np.frombuffer(b"ab", np.uint8), b"cd"], [np.True_])
    return [
        Target(image, images),
        Target(outline, outlines, in_json),
        Target(class_mask, [scratch.class_mask(*kind) for kind in mask_kinds]),
        Target(pairs, [pickle.dumps(arrays, protocol) for protocol in (0, 2, 4, 5)]),
    ]
