"""An image and a mask whose pixels are class ids, under the keys of DeepLab and of Model Garden."""

from __future__ import annotations

from typing import ClassVar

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
    constants: ClassVar[Features] = {CHANNELS_KEY: Feature("int64", [3]), MASK_FORMAT_KEY: Feature("bytes", [b"png"])}
    """What every record says beside its keys."""

    def recognise(self, features: Features) -> Schema | None:
        """DeepLab2 keeps panoptic ids under the same key, as raw numbers. Those are no class masks."""
        is_panoptic = features.get(MASK_FORMAT_KEY) == ("bytes", [b"raw"])
        return self if MASK_KEY in features and self.keys["image"] in features and not is_panoptic else None

    def trainer_configs(self, written: WrittenFacts) -> TrainerConfigs:
        return {"Model Garden and DeepLab": {"num_classes": written.classes, "ignore_label": IGNORED}}

    def read_sample(self, features: Features) -> Sample:
        sample, key = super().read_sample(features), self.keys["mask"]
        kind, values = features.get(key, (None, []))
        if kind is None:
            sample.defects += (Defect("missing-feature", f"there is no {key}"),)
        elif kind != "bytes":
            sample.defects += (Defect("wrong-type", f"{key} holds {kind} values, not bytes"),)
        elif len(values) > 1:
            sample.defects += (Defect("length-mismatch", f"{key} has {len(values)} values, not one"),)
        else:
            sample.class_mask = values[0] if values else b""
        return sample

    def features_of(self, sample: Sample, keypoint_names: KeypointNames) -> Features:
        """The sample's `class_mask` must be an 8-bit grey PNG by now."""
        roles = {"image_format": [(sample.image_format or "").encode()], "mask": [sample.class_mask or b""]}
        return super().features_of(sample, keypoint_names) | self.by_key(roles) | self.constants

    def edit(self, payload: bytes, features: Features | None, change: Change) -> bytes:
        edited = edit_features(features or {}, self, change)
        if change.after.class_mask and change.after.class_mask != change.before.class_mask:
            edited[self.keys["mask"]] = Feature("bytes", [change.after.class_mask])
            edited |= {key: value for key, value in self.constants.items() if key == MASK_FORMAT_KEY}
        return example.serialize(edited)

    def feature_spec(self) -> dict[str, FeatureSpec]:
        constants = {key: FeatureSpec(kind or "bytes", (), values[0]) for key, (kind, values) in self.constants.items()}
        return super().feature_spec() | {self.keys["mask"]: FeatureSpec("bytes", ())} | constants


SEGMENTATION = Segmentation()
