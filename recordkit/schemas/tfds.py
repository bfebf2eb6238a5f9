"""The keys of TensorFlow Datasets, whose classes count from 0."""

from __future__ import annotations

from recordkit.core.sample import Features
from recordkit.schemas.keyed import KeyedSchema
from recordkit.schemas.own_keys import OWN_KEYS
from recordkit.schemas.schema import Schema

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


class TfdsClassification(KeyedSchema):
    name = "tfds-classification"
    task = "classification"
    keys = _IMAGE_KEYS | {"label": "label"}

    def recognise(self, features: Features) -> Schema | None:
        fitted = OWN_KEYS.recognise(features)
        return self if fitted and fitted.keys == {"image": "image", "label": "label"} else None


TFDS = TfdsDetection()
TFDS_CLASSIFICATION = TfdsClassification()
