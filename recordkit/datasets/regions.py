"""The targets that lie in the image: torchvision's dict of boxes, and a mask of classes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordkit.core.sample import Defect, Object, Sample, Size
from recordkit.datasets.errors import UnusableError
from recordkit.datasets.pytorch import as_tensor
from recordkit.images import masks
from recordkit.images.class_masks import IGNORED, read_class_mask
from recordkit.images.index_table import class_ids
from recordkit.images.probe import ImageError
from recordkit.rules.boxes.coordinates import BoxOutOfBounds, coordinate_defects
from recordkit.rules.boxes.geometry import is_wholly_outside

_MOST_OVERSHOOT = 0.1  # A box is clipped up to where the Object Detection API starts to refuse it.


def boxes(objects: list[Object], size: Size) -> Any:
    """N×4 corners in pixels. Raises UnusableError for a box that a detector would reject."""
    fractions = [thing.box for thing in objects]
    for defect in coordinate_defects(objects, size):
        box = fractions[defect.box or 0]
        overshoot = max(max(box) - 1, -min(box))
        if defect.rule != BoxOutOfBounds.name or is_wholly_outside(box) or overshoot > _MOST_OVERSHOOT:
            raise UnusableError(defect)
    width, height = size
    scale = np.array([width, height, width, height], np.float32)
    pixels = as_tensor(np.array(fractions, np.float32).reshape(-1, 4).clip(0, 1) * scale)
    tv_tensors = _tv_tensors()
    return tv_tensors.BoundingBoxes(pixels, format="XYXY", canvas_size=(height, width)) if tv_tensors else pixels


def areas(objects: Sequence[Object], pixel_boxes: Any) -> Any:
    """In square pixels: what the record states, which for COCO is the mask's area, or else the box's."""
    of_boxes = [(xmax - xmin) * (ymax - ymin) for xmin, ymin, xmax, ymax in pixel_boxes.tolist()]
    stated = [thing.area if thing.area and thing.area > 0 else None for thing in objects]
    return as_tensor(np.array([own or of_box for own, of_box in zip(stated, of_boxes, strict=True)], np.float32))


def keypoints(objects: Sequence[Object], size: Size, points_each: int) -> Any:
    """N×K×3: x and y in pixels, and COCO's visibility. A point that is not labelled is all zeros, as in COCO."""
    points = np.zeros((len(objects), points_each, 3), np.float32)
    for row, thing in zip(points, objects, strict=True):
        own = np.array(thing.keypoints or (), np.float32).reshape(-1, 3)
        row[: len(own)] = own * (*size, 1)
    points[(points[..., 2] <= 0) | ~np.isfinite(points).all(axis=2)] = 0
    return as_tensor(points)


def instance_masks(objects: Sequence[Object], size: Size) -> Any:
    """N×H×W, of 0 and 1. Raises UnusableError."""
    stack = np.empty((len(objects), size[1], size[0]), np.uint8)
    try:
        for plane, thing in zip(stack, objects, strict=True):
            values = masks.read_png(thing.mask if isinstance(thing.mask, bytes) else b"")
            if values.shape != plane.shape:
                raise ValueError("its size is not the image's")
            plane[:] = values > 0
    except ValueError as error:
        raise UnusableError(Defect("mask-invalid", f"a mask cannot be used: {error}")) from None
    return _as_mask(stack)


def mask_ids(sample: Sample) -> NDArray[np.uint8]:
    """The class of each pixel, as stored. Raises UnusableError."""
    try:
        return class_ids(read_class_mask(sample.class_mask or b""))
    except ImageError as error:
        raise UnusableError(Defect("mask-invalid", f"the mask cannot be used: {error}")) from None


def class_mask(sample: Sample, size: Size, label_offset: int) -> Any:
    """H×W int64, as `cross_entropy` takes it. Ignored pixels stay 255. Raises UnusableError."""
    ids = mask_ids(sample).astype(np.int64)
    if ids.shape != (size[1], size[0]):
        message = f"the mask is {ids.shape[1]}×{ids.shape[0]}, but the image is {size[0]}×{size[1]}"
        raise UnusableError(Defect("mask-invalid", message))
    if label_offset:
        ids[ids != IGNORED] += label_offset
    return _as_mask(ids)


def _as_mask(values: NDArray[Any]) -> Any:
    """The type tells torchvision's v2 transforms to move it with the image, and not to blend its values."""
    tensor, tv_tensors = as_tensor(values), _tv_tensors()
    return tv_tensors.Mask(tensor) if tv_tensors else tensor


@functools.cache
def _tv_tensors() -> Any:
    try:
        from torchvision import tv_tensors
    except (ImportError, RuntimeError):  # The latter if it was built for another torch.
        return None
    return tv_tensors
