"""From a fixed Sample to the features that the converters write."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from recordkit.core.sample import Feature, Features, Object, Sample
from recordkit.schemas.keys import CORNERS, KEYPOINT, KINDS, ODAPI, SLIM, Schema

SHA256_KEY = "image/key/sha256"

KeypointNames = Mapping[str, Sequence[str]]
"""By class name. Every list has the same length; the one under "" is for classes without their own."""


def odapi_features(sample: Sample, keypoint_names: KeypointNames) -> Features:
    objects = sample.objects or []
    roles: dict[str, Any] = _shared_roles(sample) | {
        "image_id": [(sample.image_id or "").encode()],
        "image_format": [(sample.image_format or "").encode()],
        "crowd": [int(thing.crowd) for thing in objects],
        "area": [thing.area for thing in objects],
    }
    if any(thing.difficult is not None for thing in objects):
        roles["difficult"] = [int(bool(thing.difficult)) for thing in objects]
    if any(thing.truncated is not None for thing in objects):
        roles["truncated"] = [int(bool(thing.truncated)) for thing in objects]
    if any(thing.view is not None for thing in objects):
        roles["view"] = [(thing.view or "").encode() for thing in objects]
    if any(thing.mask is not None for thing in objects):
        roles["mask"] = [thing.mask for thing in objects]
    features = _features(ODAPI, roles)
    features[SHA256_KEY] = sha256_feature(sample.image or b"")
    return features | _keypoint_features(objects, keypoint_names) if keypoint_names else features


def slim_features(sample: Sample, keypoint_names: KeypointNames) -> Features:
    objects = sample.objects or []
    roles: dict[str, Any] = _shared_roles(sample) | {
        "number": [int(sample.image_id or 0)],
        "image_format": [(sample.image_format or "").upper().encode()],
        "difficult": [int(bool(thing.difficult or thing.crowd)) for thing in objects],
        "truncated": [int(bool(thing.truncated)) for thing in objects],
    }
    # Slim's parsers decode every image to three channels, and take the result to have this shape.
    shape = {"image/channels": Feature("int64", [3]), "image/shape": Feature("int64", [sample.height, sample.width, 3])}
    return _features(SLIM, roles) | shape


ENCODERS: dict[str, Callable[[Sample, KeypointNames], Features]] = {"odapi": odapi_features, "slim": slim_features}


def sha256_feature(image: bytes) -> Feature:
    return Feature("bytes", [hashlib.sha256(image).hexdigest().encode()])


def _features(schema: Schema, roles: dict[str, list[Any]]) -> Features:
    return {schema.keys[role]: Feature(KINDS[role], values) for role, values in roles.items()}


def _shared_roles(sample: Sample) -> dict[str, list[Any]]:
    objects = sample.objects or []
    return {
        "image": [sample.image],
        "name": [(sample.name or "").encode()],
        "width": [sample.width],
        "height": [sample.height],
        "labels": [thing.label for thing in objects],
        "names": [(thing.name or "").encode() for thing in objects],
        **{corner: [thing.box[index] for thing in objects] for index, corner in enumerate(CORNERS)},
    }


def _keypoint_features(objects: list[Object], keypoint_names: KeypointNames) -> Features:
    count = len(keypoint_names[""])
    points = [(thing.keypoints or []) + [0.0] * (3 * count - len(thing.keypoints or ())) for thing in objects]
    flat = [value for triples in points for value in triples]
    names = [keypoint_names.get(thing.name or "", keypoint_names[""]) for thing in objects]
    return {
        KEYPOINT + "x": Feature("float", flat[0::3]),
        KEYPOINT + "y": Feature("float", flat[1::3]),
        KEYPOINT + "visibility": Feature("int64", [int(value) for value in flat[2::3]]),
        KEYPOINT + "num": Feature("int64", [sum(value > 0 for value in triples[2::3]) for triples in points]),
        KEYPOINT + "text": Feature("bytes", [name.encode() for of_object in names for name in of_object]),
    }
