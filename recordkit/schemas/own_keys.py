"""An encoded image, and perhaps a class, under keys that people commonly choose for themselves."""

from __future__ import annotations

from collections.abc import Mapping

from recordkit.core.sample import Features
from recordkit.images.content import image_as_text
from recordkit.images.probe import recognise as recognise_image
from recordkit.schemas.keyed import KeyedSchema
from recordkit.schemas.schema import Schema

_USUAL_IMAGE_KEYS = ("image", "image_raw", "img", "img_raw", "image_bytes")
_USUAL_LABEL_KEYS = ("label", "class", "target")


class OwnKeys(KeyedSchema):
    lowest_expected_label = 1

    def __init__(self, keys: Mapping[str, str]) -> None:
        self.keys = keys
        self.name = "other-classification" if "label" in keys else "other-images"
        self.task = "classification" if "label" in keys else "unlabelled"

    def recognise(self, features: Features) -> Schema | None:
        for key in _USUAL_IMAGE_KEYS:
            kind, values = features.get(key, (None, []))
            # The same keys often hold raw pixels, which are no image file.
            if kind == "bytes" and len(values) == 1 and (recognise_image(values[0]) or image_as_text(values[0])):
                labels = [name for name in _USUAL_LABEL_KEYS if name in features and features[name].kind == "int64"]
                return OwnKeys({"image": key, "label": labels[0]} if labels else {"image": key})
        return None


OWN_KEYS = OwnKeys({})
