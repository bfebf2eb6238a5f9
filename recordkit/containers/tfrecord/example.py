"""Parsing `tf.train.Example` and `SequenceExample`, through descriptors in a private pool.

Maps are declared as the repeated entries that they are on the wire, which is faster.
"""

from __future__ import annotations

import functools
from typing import Any

from google.protobuf.message import DecodeError

from recordkit.core.protos import message_classes
from recordkit.core.sample import Feature, Features, Kind
from recordkit.core.text import text_of

Shape = tuple[tuple[str, Kind | None], ...]
"""The keys of a record and the kind of each."""

UNPARSABLE = "the payload is not a serialized Example"

_MESSAGES = {
    "BytesList": ["repeated bytes values 1"],
    "FloatList": ["packed float values 1"],
    "Int64List": ["packed int64 values 1"],
    "Feature": ["oneof BytesList bytes 1", "oneof FloatList float 2", "oneof Int64List int64 3"],
    "Entry": ["optional string key 1", "optional Feature value 2"],
    "Features": ["repeated Entry entries 1"],
    "FeatureList": ["repeated Feature steps 1"],
    "ListEntry": ["optional string key 1", "optional FeatureList value 2"],
    "FeatureLists": ["repeated ListEntry entries 1"],
    "Example": ["optional Features features 1", "optional FeatureLists lists 2"],
}
_CLASSES = message_classes(_MESSAGES)
_Example, Int64List = _CLASSES["Example"], _CLASSES["Int64List"]
_new = tuple.__new__  # A third of the time that calling Feature takes.


def parse(payload: bytes) -> Features:
    """Raises ValueError. A feature list whose name the context has too is given as `feature_lists/NAME`."""
    try:
        message = _Example.FromString(payload)
    except (DecodeError, UnicodeDecodeError):
        raise ValueError(UNPARSABLE) from None
    features = {entry.key: _feature(entry.value) for entry in message.features.entries}
    context = set(features) if message.HasField("lists") else ()
    for entry in message.lists.entries:
        key = f"feature_lists/{entry.key}" if entry.key in context else entry.key
        features[key] = Feature("sequence", [_feature(step) for step in entry.value.steps])
    if not any(features):  # Any message parses as an Example without keys, if its fields are taken for unknown ones.
        size = message.ByteSize()
        message.DiscardUnknownFields()
        if message.ByteSize() < size:
            raise ValueError("the payload is a protobuf message, but not an Example")
    for key in features:
        if type(key) is not str:  # TensorFlow accepts keys that are not UTF-8.
            return {_text(key): feature for key, feature in features.items()}
    return features


def in_order(payload: bytes) -> bytes:
    """Bytes that are equal for Examples that differ only in the order of their keys."""
    try:
        message = _unopened_class().FromString(payload)
    except DecodeError:
        return payload
    return b"".join([*sorted(message.features.entries), *sorted(message.lists.entries), b"%d" % len(payload)])


@functools.cache
def _unopened_class() -> Any:
    maps = ["optional Map features 1", "optional Map lists 2"]
    return message_classes({"Map": ["repeated bytes entries 1"], "Example": maps})["Example"]


def shape_of(features: Features) -> Shape:
    return tuple([(key, feature.kind) for key, feature in features.items()])


def _feature(message: Any) -> Feature:
    kind = message.WhichOneof("kind")
    return _new(Feature, (kind, getattr(message, kind).values[:] if kind else []))


def _text(key: str | bytes) -> str:
    return key if isinstance(key, str) else text_of(key)
