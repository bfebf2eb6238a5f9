"""Records as `cat` prints them: a JSON object for each, with a list of values under every key."""

from __future__ import annotations

import base64
import json
import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from recordkit.core.sample import Feature, Features
from recordkit.core.text import valid_unicode
from recordkit.reports.record_text import describe_bytes
from recordkit.reports.shown import ShownRecord
from recordkit.reports.typed_text import typed_of
from recordkit.specs.profile import shortest_number
from recordkit.typed.description import TypedFeature

SHAPES_KEY = "@shapes"
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


def columns_of(shown: ShownRecord) -> Features:
    """An Example's own features. What a pack or a source dataset holds is put in the same form."""
    if shown.features is not None:
        return dict(sorted(shown.features.items()))
    if shown.payload is not None:
        return {"payload": Feature("bytes", [shown.payload])}
    sample, objects = shown.sample, shown.sample.objects
    is_pack = shown.origin.format == "recordio"
    columns = {
        "key": Feature("int64", [shown.place.record if is_pack else sample.key]),
        "name": Feature("bytes", [_encoded(sample.name)]),
        "id": Feature("bytes", [_encoded(sample.image_id)]),
        "image": Feature("bytes", [sample.image]),
        "mask": Feature("bytes", [sample.class_mask]),
        "label": Feature("float", sample.vector) if sample.vector else Feature("int64", [sample.label]),
        "class": Feature("bytes", [_encoded(shown.known_name(sample.label, sample.label_name))]),
    }
    columns = {key: feature for key, feature in columns.items() if feature.values != [None]}
    if objects is not None:
        names = [shown.class_name(thing.label, thing.name) for thing in objects]
        columns["boxes"] = Feature("sequence", [Feature("float", list(thing.box)) for thing in objects])
        columns["classes"] = Feature("bytes", [_encoded(name) for name in names])
    return columns


class JsonLines:
    """With `as_base64`, all values of a key are base64 once one of them is binary, so a reader need not guess."""

    def __init__(self, as_base64: bool, first_rows: Iterable[Features]) -> None:
        self._as_base64 = as_base64
        self._binary_keys = {key for row in first_rows for key, feature in row.items() if _has_binary(feature)}

    def line(self, row: Features, shown: ShownRecord) -> str:
        """All ASCII, so that text from the data can neither steer a terminal nor depend on its encoding.

        Programs rely on a list under each key, with an item for each stored value, so shapes are given beside them.
        """
        lists: dict[str, Any] = {key: self._values(key, feature) for key, feature in row.items()}
        typed = (
            {} if self._as_base64 else typed_of(shown, lambda one: _is_more_than_a_list(one) and one.values_key in row)
        )
        for one in typed.values():
            if (arrays := one.decoded()) is not None:
                lists[one.feature.values_key] = list(map(_as_json_numbers, arrays))
        if shapes := {key: one.shape for key, one in typed.items() if one.is_shaped}:
            lists[SHAPES_KEY] = shapes
        return json.dumps(lists) + "\n"

    def _values(self, key: str, feature: Feature) -> list[Any]:
        if feature.kind == "sequence":
            return [self._values(key, step) for step in feature.values]
        if feature.kind == "float":
            return list(map(_as_json_number, feature.values))
        if feature.kind != "bytes":
            return feature.values
        if self._as_base64 and (key in self._binary_keys or _has_binary(feature)):
            self._binary_keys.add(key)
            return [base64.b64encode(value).decode() for value in feature.values]
        return [describe_bytes(value) if _is_binary(value) else value.decode() for value in feature.values]


def _encoded(text: str | None) -> bytes | None:
    return None if text is None else valid_unicode(text).encode()


def _as_json_number(value: float) -> float | str | None:
    """A float32 is written with the fewest digits that give it back. JSON has no NaN or infinity, so those are text."""
    if not math.isfinite(value):
        return str(value)
    is_float32 = abs(value) < 3.5e38 and float(np.float32(value)) == value
    return shortest_number(value) if is_float32 else value


def _is_more_than_a_list(feature: TypedFeature) -> bool:
    return feature.is_encoded or len(feature.levels) + len(feature.shape) > 1


def _as_json_numbers(nested: Any) -> Any:
    if isinstance(nested, list):
        return list(map(_as_json_numbers, nested))
    return _as_json_number(nested) if isinstance(nested, float) else nested


def _has_binary(feature: Feature) -> bool:
    if feature.kind == "sequence":
        return any(map(_has_binary, feature.values))
    return feature.kind == "bytes" and any(map(_is_binary, feature.values))


def _is_binary(data: bytes) -> bool:
    if _CONTROL_BYTES.search(data):
        return True
    try:
        data.decode()
    except UnicodeDecodeError:
        return True
    return False


def with_address(line: str, address: str | None) -> str:
    """The address is no feature, so it is plain text and no list."""
    separator = "" if line.startswith("{}") else ", "
    return f'{{"address": {json.dumps(address and valid_unicode(address))}{separator}{line[1:]}'
