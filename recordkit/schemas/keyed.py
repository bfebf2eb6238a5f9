"""The base of the schemas that keep an image and its labels under known feature keys."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from recordkit.containers.tfrecord.encoding import Values, serialize
from recordkit.core.sample import Defect, Features, Sample
from recordkit.schemas.decode import from_features
from recordkit.schemas.edit import edit_features
from recordkit.schemas.example import AnyExample
from recordkit.schemas.raw_pixels import RawLayout
from recordkit.schemas.roles import CHANNELS_KEY, KINDS
from recordkit.schemas.schema import Change, FeatureSpec, KeypointNames, Schema

_DEFAULTS: dict[str, Any] = {
    "image": None,
    **dict.fromkeys(("name", "image_id", "image_format", "label_name"), b""),
    **dict.fromkeys(("width", "height", "number", "label"), -1),
}


class KeyedSchema(AnyExample):
    """A subclass gives `name`, `task` and `keys`. Decoding, editing and the feature spec follow from the keys."""

    holds_raw_pixels = False
    """Whether every image is raw pixels. Otherwise only those are whose format says so."""

    def recognise(self, features: Features) -> Schema | None:
        """By default, a record shows the schema if it has the key of the image and that of the labels."""
        wanted = (self.keys[role] for role in ("image", "labels", "label") if role in self.keys)
        return self if all(key in features for key in wanted) else None

    def read_sample(self, features: Features) -> Sample:
        sample = from_features(features, self)
        if self.holds_raw_pixels or (sample.image_format and sample.image_format.lower() == "raw"):
            self._read_raw_pixels(features, sample)
        return sample

    def _read_raw_pixels(self, features: Features, sample: Sample) -> None:
        """Pixels that do not fit their size are no image, so the sample is left without one."""
        layout = next((layout for layout in self.contents.raw if layout.key == self.keys["image"]), None)
        if layout is None:
            sides = self.keys.get("height", ""), self.keys.get("width", "")
            layout = RawLayout(self.keys["image"], (*sides, CHANNELS_KEY) if CHANNELS_KEY in features else sides)
        elif layout.dimensions(features) is None and not sample.defects:
            message = f"the size of {layout.key} is unknown, for want of {' or '.join(layout.size_keys)}"
            sample.defects += (Defect("missing-feature", message),)
        sample.image_format = sample.image_format or "raw"
        if defect := layout.defect(features):
            sample.image, sample.defects = None, (*sample.defects, defect)
        elif shape := layout.shape(features):
            sample.raw_shape, sample.height, sample.width = shape, shape[0], shape[1]

    def encode(self, sample: Sample, keypoint_names: KeypointNames) -> bytes:
        return serialize(self.features_of(sample, keypoint_names))

    def features_of(self, sample: Sample, keypoint_names: KeypointNames) -> dict[str, Values]:
        objects = sample.objects or []
        xmin, ymin, xmax, ymax = zip(*[thing.box for thing in objects], strict=True) if objects else [()] * 4
        roles: dict[str, Sequence[Any]] = {
            "image": [sample.image],
            "name": [(sample.name or "").encode()],
            "image_format": [(sample.image_format or "").encode()],
            "width": [sample.width],
            "height": [sample.height],
            "labels": [thing.label for thing in objects],
            "names": [(thing.name or "").encode() for thing in objects],
            "xmin": xmin,
            "ymin": ymin,
            "xmax": xmax,
            "ymax": ymax,
        }
        if "label" in self.keys:  # An image of several classes lists them all, as Model Garden's `is_multilabel` wants.
            roles["label"] = [sample.label] if sample.label is not None else list(map(int, sample.vector or [-1]))
        return self.by_key(roles)

    def by_key(self, values_by_role: Mapping[str, Sequence[Any]]) -> dict[str, Values]:
        """The features for those of the roles that this schema has a key for."""
        keys = self.keys
        return {keys[role]: (KINDS[role], values) for role, values in values_by_role.items() if role in keys}

    def edit(self, payload: bytes, features: Features | None, change: Change) -> bytes:
        return serialize(self.edited(features or {}, change))

    def edited(self, features: Features, change: Change) -> Features:
        return edit_features(features, self, change)

    def feature_spec(self) -> dict[str, FeatureSpec]:
        return {
            key: FeatureSpec(KINDS[role], (), _DEFAULTS[role]) if role in _DEFAULTS else FeatureSpec(KINDS[role])
            for role, key in self.keys.items()
        }
