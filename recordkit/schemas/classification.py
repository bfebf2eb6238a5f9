"""One class for each image, under the keys of TF-Slim's ImageNet and of Model Garden."""

from __future__ import annotations

from recordkit.containers.tfrecord.encoding import Values
from recordkit.core.sample import Features, Sample
from recordkit.core.text import valid_unicode
from recordkit.schemas.keyed import KeyedSchema
from recordkit.schemas.roles import IMAGE_KEYS, has_usual_keys
from recordkit.schemas.schema import KeypointNames, Schema, TrainerConfigs, WrittenFacts


class Classification(KeyedSchema):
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


CLASSIFICATION = Classification()
