"""A mended record as the payload that it came in, or as a sample for another schema."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from recordkit.core.sample import Feature, Features, Object, Outline, Sample
from recordkit.core.text import some_of
from recordkit.images.encode import encode_png
from recordkit.images.masks import is_blank
from recordkit.schemas.edit import edges_of_objects
from recordkit.schemas.roles import KEYPOINT, OBJECT_PREFIXES, SHA256_KEY
from recordkit.schemas.schema import Change, Schema
from recordkit.targets.stream import MendedRecord

# These say nothing that the image or the labels do not.
DERIVED_KEYS = {SHA256_KEY, "image/shape", "image/channels", "image/colorspace", KEYPOINT + "num", KEYPOINT + "text"}
DERIVED_KEYS.add("image/segmentation/class/format")
FURTHER_COLUMNS = "the further values in the pack's labels"
DETAILS = {
    "mask": "masks",
    "keypoints": "keypoints",
    "crowd": "crowd flags",
    "difficult": "difficult flags",
    "truncated": "truncated flags",
    "view": "poses",
}
"""What an object may have beside its box and class, so that a target can name what it cannot hold."""
ATTRIBUTES = ("difficult", "truncated", "view")
"""Those that VOC has, and for which COCO has no field."""


def is_unchanged(mended: MendedRecord) -> bool:
    before, prepared = mended.record.sample, mended.inspection.sample
    return (prepared is before or prepared == before) and mended.sample.image is before.image and not mended.was_changed


def edited_payload(mended: MendedRecord) -> bytes:
    """The record with the changes made, and all that a sample does not show left as it is."""
    record = mended.record
    assert record.schema is not None
    features = record.features and record.features | _features_beyond_edit(mended, record.schema, record.features)
    change = Change(record.sample, mended.sample, mended.positions)
    return record.schema.edit(record.payload or b"", features, change)


def _features_beyond_edit(mended: MendedRecord, schema: Schema, features: Features) -> Features:
    """Class names, and what scaling does to masks and areas. The lists keep their length until the schema edits."""
    sample, changed = mended.sample, {}

    def put(role: str, values: dict[int, Any]) -> None:
        if (old := features.get(schema.keys.get(role, ""))) and old.values:
            new = [value if values.get(index) is None else values[index] for index, value in enumerate(old.values)]
            changed[schema.keys[role]] = Feature(old.kind, new)

    read = mended.record.sample
    if sample.label_name != read.label_name:
        put("label_name", {0: sample.label_name and sample.label_name.encode()})
    objects = dict(zip(mended.positions, sample.objects or (), strict=True))
    if objects:
        renamed = {n: thing.name for n, thing in objects.items() if thing.name != (read.objects or [])[n].name}
        put("names", {index: name and name.encode() for index, name in renamed.items()})
        put("mask", {index: thing.mask for index, thing in objects.items()})
        put("area", {index: thing.area for index, thing in objects.items()})
        put("whole_area", {index: round(thing.area or 0) for index, thing in objects.items()})
    return changed


def with_image_file(sample: Sample) -> Sample:
    """Raw pixels mean nothing under another schema, so they become a PNG."""
    shape = sample.raw_shape
    if not (shape and sample.image) or len(sample.image) != shape[0] * shape[1] * shape[2] or shape[2] not in (1, 3, 4):
        return sample
    pixels = np.frombuffer(sample.image, np.uint8).reshape(shape[:2] if shape[2] == 1 else shape)
    return replace(sample, image=encode_png(pixels), image_format="png", raw_shape=None)


def has(thing: Object, detail: str) -> bool:
    """Whether one of the DETAILS says anything of an object."""
    if not (value := getattr(thing, detail)):
        return False
    if isinstance(value, Outline):
        return not is_blank(value)
    return any(value[2::3]) if detail == "keypoints" else detail != "view" or value.lower() != "unspecified"


def unknown_features(mended: MendedRecord) -> list[str]:
    """The keys of a record that its schema does not read."""
    record = mended.record
    if not (record.features and record.schema):
        return []
    known = DERIVED_KEYS | set(record.schema.keys.values())
    return [key for key in record.features if key not in known and not key.endswith("/format")]


def carried_features(mended: MendedRecord) -> Features:
    """The unknown features, for a record in another schema. Lists lose the values of the objects that are gone."""
    record, carried = mended.record, {}
    features, count = record.features or {}, len(record.sample.objects or ())
    for key in unknown_features(mended):
        kind, values = features[key]
        if count and record.schema and (key.startswith(OBJECT_PREFIXES) or key in record.schema.object_keys):
            edges = edges_of_objects(key, features, count)
            values = [v for n in mended.positions for v in values[edges[n] : edges[n + 1]]] if edges[-1] else values
        carried[key] = Feature(kind, values)
    return carried


def has_further_columns(sample: Sample) -> bool:
    """Whether a detection label has more than the two sizes in its header, or than a class and a box in its rows."""
    return sample.objects is not None and tuple(sample.vector or (2, 5))[:2] != (2, 5)


def unwritten(mended: MendedRecord, held: Collection[str]) -> Iterator[str]:
    """What a record has and a new one lacks, if that holds only these details of an object."""
    sample, objects = mended.inspection.sample, mended.inspection.sample.objects or ()
    yield from unknown_features(mended)
    if "vector" not in held and has_further_columns(sample):
        yield FURTHER_COLUMNS
    for detail, title in DETAILS.items():
        if detail not in held and any(has(thing, detail) for thing in objects if getattr(thing, detail)):
            yield "instance masks" if detail == "mask" else title
    vector = sample.vector or ()
    if "vector" not in held and sample.objects is None and sample.label is not None and len(vector) > 1:
        yield "the labels after the first"


def describe_unscaled(keys: Collection[str]) -> list[str]:
    note = (
        "These features are copied as they were, so any sizes, pixel positions or masks in them no longer fit "
        f"the scaled images: {some_of(sorted(keys), shown=12)}."
    )
    return [note] if keys else []


def describe_unwritten(things: Collection[str], output: str) -> list[str]:
    if not things:
        return []
    return [f"These have no place in {output}, and are not written: {some_of(sorted(things), shown=12)}."]
