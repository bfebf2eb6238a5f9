"""The keys of TensorFlow Datasets, whose classes count from 0."""

from __future__ import annotations

from typing import Any, ClassVar

from recordkit.containers.tfrecord.encoding import Values
from recordkit.core.sample import Feature, Features, Sample
from recordkit.schemas.keyed import KeyedSchema
from recordkit.schemas.own_keys import OWN_KEYS
from recordkit.schemas.raw_pixels import single_bytes
from recordkit.schemas.schema import Change, KeypointNames, Schema
from recordkit.schemas.segmentation import Segmentation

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
        from recordkit.schemas.box_formats import reformatted

        flat = reformatted(flat, old_format, new_format, single_bytes(features, self.keys["image"]))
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
