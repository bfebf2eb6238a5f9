"""The 20 classes of Pascal VOC itself."""

from __future__ import annotations

from collections.abc import Iterable

CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable", "dog"),
    *("horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor"),
)


def usual_ids(names: Iterable[str]) -> dict[str, int]:
    """VOC's own ids, if these are VOC's classes. A set that merely has a "person" among others is numbered afresh."""
    present = set(names)
    is_voc = present <= set(CLASSES) or present >= set(CLASSES)
    return {name: label for label, name in enumerate(CLASSES, 1) if is_voc and name in present}
