"""One class for each image, under the keys of TF-Slim's ImageNet and of Model Garden."""

from __future__ import annotations

from recordkit.core.sample import Features
from recordkit.schemas.keyed import KeyedSchema
from recordkit.schemas.roles import IMAGE_KEYS, has_usual_keys
from recordkit.schemas.schema import Schema


class Classification(KeyedSchema):
    name = "classification"
    task = "classification"
    lowest_expected_label = 1  # Some writers count from 0, and some keep 0 for a background.
    keys = IMAGE_KEYS | {"label": "image/class/label", "label_name": "image/class/text"}

    def recognise(self, features: Features) -> Schema | None:
        """Slim's ImageNet has box keys too, empty for most images. Only its detection records mark boxes difficult."""
        is_slim_detection = "image/object/bbox/difficult" in features and "image/object/bbox/label" in features
        return self if self.keys["label"] in features and has_usual_keys(features) and not is_slim_detection else None


CLASSIFICATION = Classification()
