"""Whole images under TensorFlow's usual keys: with no label, with a class, or with a mask of classes."""

from __future__ import annotations

from typing import ClassVar

from recordkit.containers.tfrecord.encoding import Values
from recordkit.core.sample import Feature, Features, Sample
from recordkit.core.text import valid_unicode
from recordkit.images.class_masks import IGNORED
from recordkit.schemas.keyed import KeyedSchema
from recordkit.schemas.roles import CHANNELS_KEY, IMAGE_KEYS, has_usual_keys
from recordkit.schemas.schema import Change, FeatureSpec, KeypointNames, Schema, TrainerConfigs, WrittenFacts

MASK_KEY = "image/segmentation/class/encoded"
MASK_FORMAT_KEY = "image/segmentation/class/format"


class Images(KeyedSchema):
    """No label that we know. A detection record without its box keys looks like this."""

    name = "images"
    task = "unlabelled"
    keys = IMAGE_KEYS


class Classification(KeyedSchema):
    """One class for each image, under the keys of TF-Slim's ImageNet and of Model Garden."""

    name = "classification"
    task = "classification"
    lowest_expected_label = 1  # Some writers count from 0, and some keep 0 for a background.
    is_writable = True
    is_usual = True
    keys = IMAGE_KEYS | {"label": "image/class/label", "label_name": "image/class/text"}

    def recognise(self, features: Features) -> Schema | None:
        """Slim's ImageNet has box keys too, empty for most images. Only its detection records mark boxes difficult."""
        is_slim_detection = "image/object/bbox/difficult" in features and "image/object/bbox/label" in features
        return self if self.keys["label"] in features and has_usual_keys(features) and not is_slim_detection else None

    def trainer_configs(self, written: WrittenFacts) -> TrainerConfigs:
        garden: dict[str, object] = {"num_classes": written.classes}
        if not written.are_all_jpeg:
            garden["decode_jpeg_only"] = False
        return {"Model Garden": garden}

    def features_of(self, sample: Sample, keypoint_names: KeypointNames) -> dict[str, Values]:
        names = {"label_name": [valid_unicode(sample.label_name).encode()]} if sample.label_name else {}
        return super().features_of(sample, keypoint_names) | self.by_key(names)


class Segmentation(KeyedSchema):
    """An image and a mask whose pixels are class ids, under the keys of DeepLab and of Model Garden."""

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

    def features_of(self, sample: Sample, keypoint_names: KeypointNames) -> dict[str, Values]:
        """The sample's `class_mask` must be an 8-bit grey PNG by now."""
        mask = self.by_key({"mask": [sample.class_mask or b""]})
        return super().features_of(sample, keypoint_names) | mask | self.constants

    def edited(self, features: Features, change: Change) -> Features:
        edited = super().edited(features, change)
        if change.after.class_mask and change.after.class_mask != change.before.class_mask:
            edited[self.keys["mask"]] = Feature("bytes", [change.after.class_mask])
            edited |= {key: value for key, value in self.constants.items() if key == MASK_FORMAT_KEY}
        return edited

    def feature_spec(self) -> dict[str, FeatureSpec]:
        constants = {key: FeatureSpec(kind or "bytes", (), values[0]) for key, (kind, values) in self.constants.items()}
        return super().feature_spec() | {self.keys["mask"]: FeatureSpec("bytes", ())} | constants


IMAGES = Images()
CLASSIFICATION = Classification()
SEGMENTATION = Segmentation()
