"""The keys of the SSD implementations built on TF-Slim, and of PocketFlow."""

from __future__ import annotations

from typing import Any

from recordkit.containers.tfrecord.encoding import Values
from recordkit.core.sample import Feature, Features, Sample
from recordkit.schemas.keyed import KeyedSchema
from recordkit.schemas.roles import BOX_KEYS, CHANNELS_KEY, IMAGE_KEYS, has_usual_keys
from recordkit.schemas.schema import FeatureSpec, KeypointNames, Schema, TrainerConfigs, WrittenFacts


class Slim(KeyedSchema):
    name = "slim"
    task = "detection"
    first_label = 1
    is_writable = True
    shard_suffix = ""
    keys = {
        **IMAGE_KEYS,
        **BOX_KEYS,
        "labels": "image/object/bbox/label",
        "names": "image/object/bbox/label_text",
        "difficult": "image/object/bbox/difficult",
        "truncated": "image/object/bbox/truncated",
    }

    def recognise(self, features: Features) -> Schema | None:
        return self if self.keys["labels"] in features and has_usual_keys(features) else None

    def trainer_configs(self, written: WrittenFacts) -> TrainerConfigs:
        return {"TF-Slim SSD": {"num_classes": written.classes + 1}}

    def features_of(self, sample: Sample, keypoint_names: KeypointNames) -> dict[str, Values]:
        objects = sample.objects or []
        roles: dict[str, list[Any]] = {
            "number": [int(sample.image_id or 0)],
            "image_format": [(sample.image_format or "").upper().encode()],
            "difficult": [int(bool(thing.difficult or thing.crowd)) for thing in objects],
            "truncated": [int(bool(thing.truncated)) for thing in objects],
        }
        # Slim's parsers decode every image to three channels, and take the result to have this shape.
        shape = {
            CHANNELS_KEY: Feature("int64", [3]),
            "image/shape": Feature("int64", [sample.height, sample.width, 3]),
        }
        return super().features_of(sample, keypoint_names) | self.by_key(roles) | shape

    def feature_spec(self) -> dict[str, FeatureSpec]:
        return super().feature_spec() | {
            CHANNELS_KEY: FeatureSpec("int64", (), 3),
            "image/shape": FeatureSpec("int64", (3,), [-1, -1, 3]),
        }


SLIM = Slim()
