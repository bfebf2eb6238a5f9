"""The features that TFDS's own datasets have for each task."""

from __future__ import annotations

from msgspec.structs import replace

from recordkit.schemas.schema import Schema, Task
from recordkit.schemas.tfds import TFDS, TFDS_CLASSIFICATION, TFDS_SEGMENTATION
from recordkit.typed.description import Description, Level, TypedFeature

USUAL_SCHEMAS: dict[Task | None, Schema] = {own.task: own for own in (TFDS, TFDS_CLASSIFICATION, TFDS_SEGMENTATION)}


def usual_description(task: Task | None) -> Description:
    """What the task's schema encodes, as yet without classes."""
    label = TypedFeature("label", "int64", classes=0, minimum=-1, maximum=-1)
    features = [
        TypedFeature("image", "uint8", (None, None, 3), "image"),
        TypedFeature("image/filename", "string", encoding="text"),
    ]
    of_objects = []
    if task == "detection":
        features.append(TypedFeature("image/id", "int64"))
        box = TypedFeature("bbox", "float32", (4,), box_format="REL_YXYX")
        of_objects = [box, label, TypedFeature("area", "int64"), TypedFeature("is_crowd", "bool")]
    elif task == "segmentation":
        features.append(TypedFeature("segmentation_mask", "uint8", (None, None, 1), "image", classes=0, is_mask=True))
    else:
        features.append(label)
    features = [replace(own, path=(own.key,)) for own in features] + [
        replace(own, key=f"objects/{own.key}", path=("objects", own.key), levels=(Level("objects"),))
        for own in of_objects
    ]
    return Description({feature.key: feature for feature in features})
