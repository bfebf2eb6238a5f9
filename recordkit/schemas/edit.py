"""Carrying the changes made to a Sample back into the record that it came from, and leaving all else as it is."""

from __future__ import annotations

import itertools
from typing import Any

from recordkit.core.sample import Feature, Features
from recordkit.schemas.roles import CHANNELS_KEY, CORNERS, KEYPOINT, KINDS, OBJECT_PREFIXES, SHA256_KEY, sha256_feature
from recordkit.schemas.schema import Change, Schema

_SLIM_BOX_CLASSES = "image/object/bbox/label"  # Slim's ImageNet repeats the image's class for each box.
_COUNT_NAMES = ("object/count", "object/num", "object/number", "objects/count", "objects/num")


def edit_features(features: Features, schema: Schema, change: Change) -> Features:
    before, after, kept = change
    edited = dict(features)

    def put(role: str, values: list[Any]) -> None:
        if (key := schema.keys.get(role)) and (old := features.get(key)) and old.values:
            edited[key] = Feature(KINDS[role], values)

    if after.objects is not None and (count := len(before.objects or ())):
        for key, feature in features.items():
            if key.startswith(OBJECT_PREFIXES) and key.endswith(_COUNT_NAMES) and feature == ("int64", [count]):
                edited[key] = Feature("int64", [len(kept)])
            elif key.startswith(OBJECT_PREFIXES):
                edges = edges_of_objects(key, features, count)
                values = [value for index in kept for value in feature.values[edges[index] : edges[index + 1]]]
                edited[key] = Feature(feature.kind, values) if edges[-1] else feature
        points = [value for thing in after.objects for value in thing.keypoints or ()]
        if points != [value for index in kept for value in (before.objects or [])[index].keypoints or ()]:
            put("keypoint_x", points[0::3])
            put("keypoint_y", points[1::3])
        boxes = [thing.box for thing in after.objects]
        for index, corner in enumerate(CORNERS):
            put(corner, [box[index] for box in boxes])
        put("yxyx", [box[index] for box in boxes for index in (1, 0, 3, 2)])
        put("labels", [thing.label for thing in after.objects])
    if after.label is not None:
        put("label", [after.label])
        if (of_boxes := features.get(_SLIM_BOX_CLASSES)) and set(of_boxes.values) == {before.label}:
            edited[_SLIM_BOX_CLASSES] = Feature("int64", [after.label] * len(of_boxes.values))
    elif after.vector != before.vector:
        put("label", after.vector or [])
    put("width", [after.width])
    put("height", [after.height])
    if after.image_format and (before.image_format or "").lower().replace("jpg", "jpeg") != after.image_format:
        upper = (before.image_format or "").isupper()
        put("image_format", [(after.image_format.upper() if upper else after.image_format).encode()])
    if after.image is not None and after.image != before.image:
        put("image", [after.image])
        if SHA256_KEY in features:
            edited[SHA256_KEY] = sha256_feature(after.image)
        if (shape := features.get("image/shape")) and shape.kind == "int64" and len(shape.values) == 3:
            edited["image/shape"] = Feature("int64", [after.height, after.width, min(shape.values[2], 3)])
        if features.get(CHANNELS_KEY) == ("int64", [4]):
            edited[CHANNELS_KEY] = Feature("int64", [3])
    return edited


def edges_of_objects(key: str, features: Features, count: int) -> list[int]:
    """Where each object's values start in a list, known to us or not. All zeros if it is not one for each object."""
    total, group = len(features[key].values), key.rpartition("/")[0] + "/"
    if group + "ragged_row_lengths_0" in features:  # TFDS has a list of lengths for each level of nesting.
        edges, depth = list(range(count + 1)), 0
        while (name := f"{group}ragged_row_lengths_{depth}") != key and (rows := features.get(name)):
            if rows.kind not in ("int64", None) or len(rows.values) != edges[-1] or min(rows.values, default=0) < 0:
                return [0] * (count + 1)
            ends = [0, *itertools.accumulate(rows.values)]
            edges, depth = [ends[edge] for edge in edges], depth + 1
        return [edge * total // max(edges[-1], 1) for edge in edges]
    if total != count and group not in (*OBJECT_PREFIXES, KEYPOINT):
        # A ragged list has its lengths beside it, counted in values or in points.
        for other, lengths in features.items():
            is_candidate = other.startswith(group) and lengths.kind == "int64" and len(lengths.values) == count
            whole = sum(lengths.values) if is_candidate and min(lengths.values) >= 0 else 0
            if whole and total in (whole, 2 * whole):
                return [0, *(end * total // whole for end in itertools.accumulate(lengths.values))]
    return [0 if total % count else index * total // count for index in range(count + 1)]
