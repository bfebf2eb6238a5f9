"""An image and a mask whose pixels are class ids, under the keys of DeepLab and of Model Garden."""

from __future__ import annotations

from recordkit.containers.tfrecord import example
from recordkit.core.sample import Defect, Feature, Features, Sample
from recordkit.images.class_masks import IGNORED
from recordkit.schemas.edit import edit_features
from recordkit.schemas.keyed import KeyedSchema
from recordkit.schemas.roles import CHANNELS_KEY, IMAGE_KEYS
from recordkit.schemas.schema import Change, FeatureSpec, KeypointNames, Schema, TrainerConfigs, WrittenFacts

MASK_KEY = "image/segmentation/class/encoded"
MASK_FORMAT_KEY = "image/segmentation/class/format"


class Segmentation(KeyedSchema):
    name = "segmentation"
    task = "segmentation"
    is_writable = True
    is_usual = True
    keys = IMAGE_KEYS | {"mask": MASK_KEY}

    def recognise(self, features: Features) -> Schema | None:
        """DeepLab2 keeps panoptic ids under the same key, as raw numbers. Those are no class masks."""
        is_panoptic = features.get(MASK_FORMAT_KEY) == ("bytes", [b"raw"])
        return self if MASK_KEY in features and self.keys["image"] in features and not is_panoptic else None

    def trainer_configs(self, written: WrittenFacts) -> TrainerConfigs:
        return {"Model Garden and DeepLab": {"num_classes": written.classes, "ignore_label": IGNORED}}

    def read_sample(self, features: Features) -> Sample:
        sample = super().read_sample(features)
        kind, values = features.get(MASK_KEY, (None, []))
        if kind is None:
            sample.defects += (Defect("missing-feature", f"there is no {MASK_KEY}"),)
        elif kind != "bytes":
            sample.defects += (Defect("wrong-type", f"{MASK_KEY} holds {kind} values, not bytes"),)
        elif len(values) > 1:
            sample.defects += (Defect("length-mismatch", f"{MASK_KEY} has {len(values)} values, not one"),)
        else:
            sample.class_mask = values[0] if values else b""
        return sample

    def features_of(self, sample: Sample, keypoint_names: KeypointNames) -> Features:
        """The sample's `class_mask` must be an 8-bit grey PNG by now."""
        roles = {"image_format": [(sample.image_format or "").encode()], "mask": [sample.class_mask or b""]}
        constants = {CHANNELS_KEY: Feature("int64", [3]), MASK_FORMAT_KEY: Feature("bytes", [b"png"])}
        return super().features_of(sample, keypoint_names) | self.by_key(roles) | constants

    def edit(self, payload: bytes, features: Features | None, change: Change) -> bytes:
        edited = edit_features(features or {}, self, change)
        if change.after.class_mask and change.after.class_mask != change.before.class_mask:
            edited[MASK_KEY] = Feature("bytes", [change.after.class_mask])
            edited[MASK_FORMAT_KEY] = Feature("bytes", [b"png"])
        return example.serialize(edited)

    def feature_spec(self) -> dict[str, FeatureSpec]:
        return super().feature_spec() | {
            MASK_KEY: FeatureSpec("bytes", ()),
            MASK_FORMAT_KEY: FeatureSpec("bytes", (), b"png"),
            CHANNELS_KEY: FeatureSpec("int64", (), 3),
        }


SEGMENTATION = Segmentation()
