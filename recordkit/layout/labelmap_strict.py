"""A label map as the Object Detection API loads it. Our own reader forgives much more."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from recordkit.core.protos import message_classes
from recordkit.core.text import decode_text, is_plain_utf8, quoted
from recordkit.layout.labelmap import describe_parse_error, parse

_ITEM = [
    "optional string name 1",
    "optional int32 id 2",
    "optional string display_name 3",
    "repeated Keypoint keypoints 4",
    "repeated int32 ancestor_ids 5",
    "repeated int32 descendant_ids 6",
    "optional Frequency frequency 7",
    "optional int32 instance_count 8",
]


@functools.cache
def _label_map_class() -> Any:
    keypoint = ["optional int32 id 1", "optional string label 2"]
    messages = {"Keypoint": keypoint, "Item": _ITEM, "LabelMap": ["repeated Item item 1"]}
    return message_classes(messages, {"Frequency": ("UNSPECIFIED", "FREQUENT", "COMMON", "RARE")})["LabelMap"]


def problems(data: bytes) -> Iterator[str]:
    """Why the Object Detection API refuses this file, or gets wrong classes from it."""
    from google.protobuf import text_format

    if not is_plain_utf8(data):
        yield "it is UTF-16, or starts with a byte-order mark; save it as plain UTF-8"
    try:
        text = decode_text(data)
        items = text_format.Merge(text, _label_map_class()()).item
    except text_format.ParseError as error:
        hint = "" if "item" in text else "; it must be protobuf text, such as item { id: 1 name: 'cat' }"
        yield describe_parse_error(error, text) + hint
        return
    except ValueError as error:
        yield str(error)
        return
    found = [problem for position, item in enumerate(items, 1) if (problem := _item_problem(position, item))]
    yield from found
    try:
        parse(text, is_pbtxt=True)
    except ValueError as error:  # It takes repeated ids and names without a word, and mixes the classes up.
        if not found:
            yield str(error)


def _item_problem(position: int, item: Any) -> str | None:
    title = f"item {position} ({quoted(item.name or item.display_name)})"
    if item.id < 0:
        return f"{title} has the id {item.id}; count from 1"
    if item.id == 0 and "background" not in (item.name, item.display_name):
        start = f"{title} has id 0" if item.HasField("id") else f"{title} has no id, which counts as 0"
        return f"{start}, and only a class named exactly 'background' may; count from 1, and leave the background out"
    return None
