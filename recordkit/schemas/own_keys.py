"""An encoded image, and perhaps a class, under keys that people commonly choose for themselves."""

from __future__ import annotations

from collections.abc import Mapping

from recordkit.core.sample import Defect, Features, Sample
from recordkit.images.content import image_as_text
from recordkit.images.probe import recognise as recognise_image
from recordkit.schemas.keyed import KeyedSchema
from recordkit.schemas.schema import Schema

USUAL_IMAGE_KEYS = ("image", "image_raw", "img", "img_raw", "image_bytes")
USUAL_LABEL_KEYS = ("label", "class", "target")
_AS_WARNING = {"missing-feature": "feature-absent", "length-mismatch": "odd-length"}


class OwnKeys(KeyedSchema):
    lowest_expected_label = 1

    def __init__(self, keys: Mapping[str, str]) -> None:
        self.keys = keys
        self.name = "other-classification" if "label" in keys else "other-images"
        self.task = "classification" if "label" in keys else "unlabelled"

    def recognise(self, features: Features) -> Schema | None:
        for key in USUAL_IMAGE_KEYS:
            kind, values = features.get(key, (None, []))
            # The same keys often hold raw pixels, which are no image file.
            if kind == "bytes" and len(values) == 1 and (recognise_image(values[0]) or image_as_text(values[0])):
                labels = [name for name in USUAL_LABEL_KEYS if name in features and features[name].kind == "int64"]
                return OwnKeys({"image": key, "label": labels[0]} if labels else {"image": key})
        return None


class GuessedKeys(OwnKeys):
    """Keys that only the first records of a file suggest, so that a record without one is odd, and not wrong."""

    is_guessed = True

    def __init__(self, keys: Mapping[str, str], holds_raw_pixels: bool) -> None:
        super().__init__(keys)
        self.holds_raw_pixels = holds_raw_pixels
        self.is_loaded_as_features = not holds_raw_pixels  # Programs for version 0.1 look such an image up by its key.

    def read_sample(self, features: Features) -> Sample:
        sample = super().read_sample(features)
        if sample.vector is not None and len(sample.vector) != 1:
            message = f"{self.keys['label']} has {len(sample.vector)} values, not one"
            sample.defects += (Defect("length-mismatch", message),)
        sample.defects = tuple(
            Defect(_AS_WARNING[defect.rule], defect.message, severity="warning")
            if defect.rule in _AS_WARNING
            else defect
            for defect in sample.defects
        )
        return sample


OWN_KEYS = OwnKeys({})
