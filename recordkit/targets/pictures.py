"""Scaling the pictures that a description states, such as the frames of an episode, and leaving all else as it is."""

from __future__ import annotations

import dataclasses
import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec.structs import replace

from recordkit.containers.tfrecord import example
from recordkit.containers.tfrecord.encoding import serialize
from recordkit.core.sample import Feature
from recordkit.images import masks
from recordkit.images.encode import encode_png, reencode, resize
from recordkit.images.probe import ImageError, probe
from recordkit.rules.fixes import scaled_size
from recordkit.rules.policy import FixOptions
from recordkit.schemas.own_keys import USUAL_IMAGE_KEYS
from recordkit.schemas.schema import Schema

if TYPE_CHECKING:
    from recordkit.typed.description import TypedFeature

# Most datasets state a mask as a plain image.
_NAME_OF_MASK = re.compile(r"mask|seg|label|annotation|depth|instance|semantic|panoptic|class", re.IGNORECASE)


def is_mask(feature: TypedFeature) -> bool:
    """Whether its pixels must not be blended, nor saved with a loss."""
    is_named_so = feature.dtype == "uint8" and feature.image_format != "jpeg" and _NAME_OF_MASK.search(feature.key)
    return feature.is_mask or bool(is_named_so)


def is_scaled(feature: TypedFeature) -> bool:
    """Images of floats, and most of 16 bits, hold measurements such as depth. They and animations keep their bytes."""
    if feature.encoding != "image" or len(feature.shape) != 3:
        return False
    is_deep_picture = feature.dtype == "uint16" and feature.key in USUAL_IMAGE_KEYS
    return feature.is_picture or feature.is_mask or is_deep_picture


def stated_images(schema: Schema | None) -> list[TypedFeature]:
    description = schema and schema.contents.description
    return [feature for feature in description.features.values() if feature.encoding == "image"] if description else []


def divide_work(fixes: FixOptions, schema: Schema | None) -> tuple[FixOptions, Scaler | None]:
    """What changes the images of records that are copied.

    The fixes reach only the main image and its masks, and take that image for a photo. They must keep off one that is
    stated to be something else.
    """
    keys, asked, further = schema.keys if schema else {}, fixes, []
    for feature in stated_images(schema):
        is_photo = is_scaled(feature) and not is_mask(feature) and feature.shape[-1] in (1, 3)
        if feature.key == keys.get("mask") or (feature.key == keys.get("image") and is_photo):
            continue
        if feature.key == keys.get("image"):
            fixes = dataclasses.replace(fixes, change_images=False)
            fixes = fixes if is_scaled(feature) else dataclasses.replace(fixes, max_side=None, short_side=None)
        further += [feature] * is_scaled(feature)
    is_asked = asked.max_side or asked.short_side or asked.quality
    return fixes, Scaler(tuple(further), asked) if further and is_asked else None


class Scaler(NamedTuple):
    """Does what --max-side, --short-side and --quality ask, for the features that the fixes do not reach."""

    features: tuple[TypedFeature, ...]
    fixes: FixOptions

    @property
    def keys(self) -> list[str]:
        return [key for feature in self.features for key in feature.stored_keys]

    def scaled(self, payload: bytes) -> bytes:
        """Raises ImageError."""
        record, changed = example.parse(payload), {}
        for feature in self.features:
            kind, values = record.get(feature.values_key, (None, []))
            try:
                if kind == "bytes" and (new := [v and self._scaled_image(feature, v) for v in values]) != values:
                    changed[feature.values_key] = Feature("bytes", new)
            except ImageError as error:
                raise ImageError(f"an image of {feature.key} cannot be scaled: {error}") from None
        return serialize(record | changed) if changed else payload

    def _scaled_image(self, feature: TypedFeature, data: bytes) -> bytes:
        from recordkit.typed.pixels import decode_image

        info = probe(data)
        size, has_alpha = scaled_size(info.size, self.fixes), "alpha" in info.color or feature.shape[2] in (2, 4)
        if not (is_mask(feature) or has_alpha):
            is_changed = size != info.size or self.fixes.quality
            return reencode(data, info, False, size, self.fixes.quality) if is_changed else data
        if size == info.size:
            return data
        planes = decode_image(data, feature.dtype, feature.shape[2]).transpose(2, 0, 1)
        return encode_png(np.dstack([(masks.resize if is_mask(feature) else resize)(plane, size) for plane in planes]))


def restated(feature: TypedFeature, fixes: FixOptions) -> TypedFeature:
    """What is true of a feature once its images have been through a `Scaler`, or through the fixes."""
    if not is_scaled(feature):
        return feature
    height, width, channels = feature.shape
    if height and width:
        width, height = scaled_size((width, height), fixes)
    elif fixes.max_side or fixes.short_side:
        width = height = None
    is_jpeg = fixes.quality and feature.dtype == "uint8" and channels in (1, 3) and not is_mask(feature)
    return replace(feature, shape=(height, width, channels), image_format="jpeg" if is_jpeg else feature.image_format)
