"""The keys of the Object Detection API, which Model Garden and EfficientDet read too."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from recordkit.containers.tfrecord.encoding import Values
from recordkit.core.sample import Feature, Features, Object, Sample
from recordkit.schemas.keyed import KeyedSchema
from recordkit.schemas.roles import BOX_KEYS, IMAGE_KEYS, KEYPOINT, SHA256_KEY, has_usual_keys, sha256_feature
from recordkit.schemas.schema import FeatureSpec, KeypointNames, Schema, TrainerConfigs, WrittenFacts


class ObjectDetectionApi(KeyedSchema):
    name = "odapi"
    task = "detection"
    first_label = 1
    is_writable = True
    is_usual = True
    keys = {
        **IMAGE_KEYS,
        **BOX_KEYS,
        "labels": "image/object/class/label",
        "names": "image/object/class/text",
        "crowd": "image/object/is_crowd",
        "area": "image/object/area",
        "difficult": "image/object/difficult",
        "truncated": "image/object/truncated",
        "view": "image/object/view",
        "mask": "image/object/mask",
        "keypoint_x": KEYPOINT + "x",
        "keypoint_y": KEYPOINT + "y",
        "visibility": KEYPOINT + "visibility",
    }

    def recognise(self, features: Features) -> Schema | None:
        """Boxes with no class under anybody's key count as this schema's, so that the missing classes are reported."""
        if self.keys["labels"] in features or self.keys["names"] in features:
            return self if has_usual_keys(features) else None
        has_other_classes = "image/class/label" in features or "image/object/bbox/label" in features
        return self if not has_other_classes and any(key in features for key in BOX_KEYS.values()) else None

    def trainer_configs(self, written: WrittenFacts) -> TrainerConfigs:
        odapi: dict[str, object] = {"num_classes": written.classes}
        garden: dict[str, object] = {"num_classes": written.classes + 1}  # It counts the background.
        if written.has_masks:
            odapi |= {"load_instance_masks": True, "mask_type": "PNG_MASKS"}
            garden |= {"include_mask": True}
        return {"Object Detection API": odapi, "Model Garden": garden}

    def features_of(self, sample: Sample, keypoint_names: KeypointNames) -> dict[str, Values]:
        objects = sample.objects or []
        roles: dict[str, list[Any]] = {
            "image_id": [(sample.image_id or "").encode()],
            "crowd": [int(thing.crowd) for thing in objects],
            "area": [thing.area for thing in objects],
        }
        if any(thing.difficult is not None for thing in objects):
            roles["difficult"] = [int(bool(thing.difficult)) for thing in objects]
        if any(thing.truncated is not None for thing in objects):
            roles["truncated"] = [int(bool(thing.truncated)) for thing in objects]
        if any(thing.view is not None for thing in objects):
            roles["view"] = [(thing.view or "").encode() for thing in objects]
        if any(thing.mask is not None for thing in objects):
            roles["mask"] = [thing.mask for thing in objects]
        features = super().features_of(sample, keypoint_names) | self.by_key(roles)
        features[SHA256_KEY] = sha256_feature(sample.image or b"")
        return features | _keypoint_features(objects, keypoint_names) if keypoint_names else features

    def feature_spec(self) -> dict[str, FeatureSpec]:
        return super().feature_spec() | {
            SHA256_KEY: FeatureSpec("bytes", (), b""),
            KEYPOINT + "num": FeatureSpec("int64"),
            KEYPOINT + "text": FeatureSpec("bytes"),
        }


def _keypoint_features(objects: Sequence[Object], keypoint_names: KeypointNames) -> Features:
    count = len(keypoint_names[""])
    points = [(thing.keypoints or []) + [0.0] * (3 * count - len(thing.keypoints or ())) for thing in objects]
    flat = [value for triples in points for value in triples]
    names = [keypoint_names.get(thing.name or "", keypoint_names[""]) for thing in objects]
    return {
        KEYPOINT + "x": Feature("float", flat[0::3]),
        KEYPOINT + "y": Feature("float", flat[1::3]),
        KEYPOINT + "visibility": Feature("int64", [int(value) for value in flat[2::3]]),
        KEYPOINT + "num": Feature("int64", [sum(value > 0 for value in triples[2::3]) for triples in points]),
        KEYPOINT + "text": Feature("bytes", [name.encode() for of_object in names for name in of_object]),
    }


ODAPI = ObjectDetectionApi()
