"""The keys of TensorFlow Datasets, whose classes count from 0, and the formats of its boxes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from recordkit.containers.tfrecord.encoding import Values
from recordkit.core.sample import Box, Feature, Features, Sample, Size
from recordkit.images.probe import ImageError, probe
from recordkit.schemas.images import Segmentation
from recordkit.schemas.keyed import KeyedSchema
from recordkit.schemas.own_keys import OWN_KEYS
from recordkit.schemas.raw_pixels import single_bytes
from recordkit.schemas.schema import Change, KeypointNames, Schema

_USUAL_FORMAT = "REL_YXYX"
_IMAGE_KEYS = {"image": "image", "name": "image/filename", "number": "image/id"}


class TfdsDetection(KeyedSchema):
    name = "tfds"
    task = "detection"
    keys = _IMAGE_KEYS | {
        "yxyx": "objects/bbox",
        "labels": "objects/label",
        "crowd": "objects/is_crowd",
        "whole_area": "objects/area",
    }

    def recognise(self, features: Features) -> Schema | None:
        return self if self.keys["image"] in features and self.keys["yxyx"] in features else None

    def read_sample(self, features: Features) -> Sample:
        return super().read_sample(self._with_boxes(features, self.contents.box_format, _USUAL_FORMAT))

    def edited(self, features: Features, change: Change) -> Features:
        edited = super().edited(self._with_boxes(features, self.contents.box_format, _USUAL_FORMAT), change)
        return self._with_boxes(edited, _USUAL_FORMAT, self.contents.box_format)

    def _with_boxes(self, features: Features, old_format: str, new_format: str) -> Features:
        kind, flat = features.get(self.keys["yxyx"], (None, []))
        if old_format == new_format or kind != "float" or len(flat) % 4:
            return features
        flat = _reformatted(flat, old_format, new_format, single_bytes(features, self.keys["image"]))
        return features | {self.keys["yxyx"]: Feature("float", flat)}

    def features_of(self, sample: Sample, keypoint_names: KeypointNames) -> dict[str, Values]:
        objects = sample.objects or []
        roles: dict[str, list[Any]] = {
            "number": [int(sample.image_id or -1)],
            "yxyx": [thing.box[index] for thing in objects for index in (1, 0, 3, 2)],
            "crowd": [int(thing.crowd) for thing in objects],
            "whole_area": [round(thing.area or 0) for thing in objects],
        }
        return super().features_of(sample, keypoint_names) | self.by_key(roles)


class TfdsClassification(KeyedSchema):
    name = "tfds-classification"
    task = "classification"
    keys = _IMAGE_KEYS | {"label": "label"}

    def recognise(self, features: Features) -> Schema | None:
        fitted = OWN_KEYS.recognise(features)
        return self if fitted and fitted.keys == {"image": "image", "label": "label"} else None


class TfdsSegmentation(Segmentation):
    name = "tfds-segmentation"
    is_writable = is_usual = False
    keys = {"image": "image", "name": "image/filename", "mask": "segmentation_mask"}
    constants: ClassVar[Features] = {}

    def recognise(self, features: Features) -> Schema | None:
        """Only what `--to tfds` writes. The masks of other datasets may hold instances or colours."""
        return self if features.keys() == set(self.keys.values()) else None


TFDS = TfdsDetection()
TFDS_CLASSIFICATION = TfdsClassification()
TFDS_SEGMENTATION = TfdsSegmentation()


def as_corners(flat: Sequence[float], box_format: str, size: Size) -> list[Box]:
    """The boxes of a BBoxFeature as fractions. Only the formats in pixels need the image's size."""
    x, y = (1, 0) if box_format.endswith("YXYX") else (0, 1)
    boxes = zip(flat[x::4], flat[y::4], flat[x + 2 :: 4], flat[y + 2 :: 4], strict=True)
    if box_format.startswith("REL_"):
        return list(boxes)
    (width, height), is_size = size, box_format == "XYWH"
    return [
        (left / width, top / height, (right + left * is_size) / width, (bottom + top * is_size) / height)
        for left, top, right, bottom in boxes
    ]


def _reformatted(flat: Sequence[float], old_format: str, new_format: str, image: bytes | None) -> list[float]:
    try:
        size = probe(image or b"").size
    except ImageError:
        size = 1 << 20, 1 << 20  # The image has its finding, and its boxes are to get none from that.
    width, height = (1, 1) if new_format.startswith("REL_") else size
    numbers: list[float] = []
    for xmin, ymin, xmax, ymax in as_corners(flat, old_format, size):
        left, top, right, bottom = xmin * width, ymin * height, xmax * width, ymax * height
        if new_format == "XYWH":
            right, bottom = right - left, bottom - top
        numbers += (top, left, bottom, right) if new_format.endswith("YXYX") else (left, top, right, bottom)
    return numbers
