"""From the features of a keyed schema to a Sample. What does not fit becomes a defect, never an exception."""

from __future__ import annotations

import math
from itertools import repeat
from typing import Any

from recordkit.core.sample import Defect, Features, Object, Sample
from recordkit.core.text import plural, text_of
from recordkit.schemas.roles import CORNERS, KINDS, SCALARS
from recordkit.schemas.schema import Schema

_PER_OBJECT = ("labels", "names", "crowd", "area", "whole_area", "difficult", "truncated", "view", "mask")
_ABSENT = repeat(None)


def from_features(features: Features, schema: Schema) -> Sample:
    defects: list[Defect] = []
    found: dict[str, Any] = {}
    for role, key in schema.keys.items():
        feature, kind = features.get(key), KINDS[role]
        if feature is None or feature.kind is None:
            continue
        if feature.kind == kind:
            found[role] = feature.values
        elif not (role in ("mask", "number") and feature.kind != "sequence"):  # Both have other forms in use.
            defects.append(Defect("wrong-type", f"{key} holds {feature.kind} values, not {kind}"))
    mistyped = bool(defects)
    for role in SCALARS:
        values = found.get(role)
        if values is not None:
            if len(values) > 1 or not (values or role == "image"):
                defects.append(Defect("length-mismatch", f"{schema.keys[role]} has {len(values)} values, not one"))
            found[role] = values[0] if values else b"" if role == "image" else None
    image_id, number = _text(found.get("image_id")), found.get("number")
    sample = Sample(
        name=_text(found.get("name")) or None,
        image_id=str(number) if number is not None and not (image_id or "").isdecimal() else image_id or None,
        image=found.get("image"),
        width=found.get("width"),
        height=found.get("height"),
        image_format=_text(found.get("image_format")) or None,
    )
    if sample.image is None and not mistyped:
        defects.append(Defect("missing-feature", f"there is no {schema.keys['image']}"))
    if schema.task == "detection":
        sample.objects = _objects(found, schema, defects, mistyped)
    elif schema.task == "segmentation":
        sample.class_mask = _class_mask(features, schema.keys["mask"], defects)
    elif "label" in schema.keys:
        _read_class(found, schema, sample, defects, mistyped)
    elif "label_name" in schema.keys:
        _read_class_name(found.get("label_name"), schema.keys["label_name"], sample, defects)
    sample.defects = tuple(defects)
    return sample


def _text(value: bytes | None) -> str | None:
    return None if value is None else text_of(value)


def _read_class(found: dict[str, Any], schema: Schema, sample: Sample, defects: list[Defect], mistyped: bool) -> None:
    labels, names = found.get("label"), found.get("label_name", ())
    if labels is None:
        if not mistyped:
            defects.append(Defect("missing-feature", f"there is no {schema.keys['label']}"))
        return
    sample.vector = labels
    if len(labels) == 1 and labels[0] != -1:  # TFDS gives -1 to the unlabelled images of test splits.
        sample.label = labels[0]
        sample.label_name = _text(names[0]) or None if len(names) == 1 else None


def _read_class_name(names: list[bytes] | None, key: str, sample: Sample, defects: list[Defect]) -> None:
    """For a schema whose classes have no ids."""
    if names and len(names) > 1:
        defects.append(Defect("length-mismatch", f"{key} has {len(names)} values, not one"))
    elif names and names[0]:
        sample.label_name = text_of(names[0])
    elif not defects:
        defects.append(Defect("missing-feature", f"there is no {key}"))


def _class_mask(features: Features, key: str, defects: list[Defect]) -> bytes | None:
    kind, values = features.get(key, (None, []))
    if kind is None:
        defects.append(Defect("missing-feature", f"there is no {key}"))
    elif kind != "bytes":
        defects.append(Defect("wrong-type", f"{key} holds {kind} values, not bytes"))
    elif len(values) > 1:
        defects.append(Defect("length-mismatch", f"{key} has {len(values)} values, not one"))
    else:
        return values[0] if values else b""
    return None


def _objects(found: dict[str, Any], schema: Schema, defects: list[Defect], mistyped: bool) -> list[Object] | None:
    """The objects of a record, or None if the boxes themselves cannot be made out. Faults go into `defects`."""

    def mismatch(role: str, count: int) -> None:
        key, length = schema.keys[role], len(found.get(role, ()))
        if role in found:
            defects.append(Defect("length-mismatch", f"{key} has {plural(length, 'value')} for {plural(count, 'box')}"))
        elif not mistyped:
            defects.append(Defect("missing-feature", f"there are {plural(count, 'box')}, but no {key}"))

    if "yxyx" in schema.keys:
        flat = found.get("yxyx", [])
        if len(flat) % 4:
            mismatch("yxyx", len(flat) // 4 + 1)
            return None
        corners = [flat[1::4], flat[0::4], flat[3::4], flat[2::4]]
    else:
        corners = [found.get(corner, ()) for corner in CORNERS]
    count = max(map(len, corners))
    if min(map(len, corners)) < count:
        mismatch(next(role for role, values in zip(CORNERS, corners, strict=True) if len(values) < count), count)
        return None
    if not count and mistyped:
        return None
    uneven = [role for role in _PER_OBJECT if (values := found.get(role)) and len(values) != count]
    if count and not (found.get("labels") or found.get("names")) and schema.keys.keys() & {"labels", "names"}:
        uneven.append("labels" if "labels" in schema.keys else "names")
    if uneven:
        mismatch(uneven[0], count)
        if not count:
            return None
        for role in uneven:
            found.pop(role, None)

    def column(role: str) -> Any:
        return found.get(role) or _ABSENT

    names = [text_of(name) or None for name in found.get("names", ())] or _ABSENT
    areas = found.get("area") or column("whole_area")
    boxes = zip(*corners, strict=True)
    objects = list(map(Object, boxes, column("labels"), names, found.get("crowd") or repeat(False), areas))
    for role in ("difficult", "truncated"):
        for thing, value in zip(objects, found.get(role, ()), strict=False):
            setattr(thing, role, bool(value))
    for thing, view in zip(objects, found.get("view", ()), strict=False):
        thing.view = text_of(view)
    for thing, mask in zip(objects, found.get("mask", ()), strict=False):
        thing.mask = mask
    if count and (points := len(found.get("keypoint_x") or found.get("keypoint_y") or ())):
        lists = ("keypoint_x", "keypoint_y", "visibility") if "visibility" in found else ("keypoint_x", "keypoint_y")
        wrong = [role for role in lists if len(found.get(role, ())) != points]
        if (wrong or points % count) and not uneven:
            mismatch(wrong[0] if wrong else "keypoint_x", count)
        elif not wrong and not points % count:
            _attach_keypoints(objects, found["keypoint_x"], found["keypoint_y"], found.get("visibility"))
    return objects


def _attach_keypoints(objects: list[Object], xs: list[float], ys: list[float], visibility: list[int] | None) -> None:
    """Without visibilities, the Object Detection API takes a point that is NaN for one that is not labelled."""
    seen = visibility or [0 if math.isnan(x) and math.isnan(y) else 2 for x, y in zip(xs, ys, strict=True)]
    flat = [value for point in zip(xs, ys, seen, strict=True) for value in point]
    step = len(flat) // len(objects)
    for index, thing in enumerate(objects):
        thing.keypoints = flat[index * step : (index + 1) * step]
