"""The two keys of a file's metadata: the features of Hugging Face's `datasets`, and what those have no place for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from recordkit.containers.columns import Columns, Field

_THEIRS, _OURS = b"huggingface", b"recordkit"
_VERSION = 1
_LISTS = ("List", "LargeList", "Sequence")


class _Info(msgspec.Struct):
    features: dict[str, Any] | None = None


class _Theirs(msgspec.Struct):
    info: _Info = msgspec.field(default_factory=_Info)


class _Ours(msgspec.Struct):
    version: int
    blanks: list[str] = []
    mask_classes: dict[int, str] = {}
    keypoints: dict[int, tuple[str, ...]] = {}


def described(fields: Mapping[str, Field], metadata: Mapping[bytes, bytes]) -> Columns:
    """The fields, with what the metadata says of them. Raises ValueError."""
    try:
        theirs = msgspec.json.decode(metadata.get(_THEIRS, b"{}"), type=_Theirs)
        ours = msgspec.json.decode(metadata.get(_OURS, b'{"version": 0}'), type=_Ours)
        features, known = dict(_leaves("", theirs.info.features or {})), {}
        for key, field in fields.items():
            feature = features.get(key, {})
            names = (feature.get("names") or ()) if field.kind == "int64" else ()
            is_image = field.kind == "bytes" and feature["_type"] == "Image" if feature else field.is_image
            medium = msgspec.json.encode(feature) if field.is_image and not is_image else b""
            known[key] = replace(
                field, names=tuple(map(str, names)), is_image=is_image, medium=medium, has_blanks=key in ours.blanks
            )
    except (msgspec.DecodeError, RecursionError, TypeError) as error:
        raise ValueError(f"its metadata is malformed: {error}") from None
    if ours.version > _VERSION:
        raise ValueError(f"its metadata has format version {ours.version}; upgrade recordkit to read it")
    return Columns(known, ours.mask_classes, ours.keypoints, _OURS in metadata)


def _leaves(key: str, feature: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(feature, list) and feature:
        yield from _leaves(key, feature[0])
    elif isinstance(feature, dict) and feature.get("_type") in _LISTS:
        yield from _leaves(key, feature.get("feature"))
    elif isinstance(feature, dict) and isinstance(feature.get("_type"), str):
        yield key, feature
    elif isinstance(feature, dict):
        for name, member in feature.items():
            yield from _leaves(f"{key}/{name}" if key else name, member)


def feature_of(field: Field, dtype: str) -> dict[str, Any]:
    feature: dict[str, Any] = {"dtype": dtype, "_type": "Value"}
    if field.is_image:
        feature = {"_type": "Image"}
    elif field.medium:
        feature = msgspec.json.decode(field.medium)
    elif field.names:
        feature = {"names": field.names, "_type": "ClassLabel"}
    for _ in range(field.depth):
        feature = {"feature": feature, "_type": "Sequence"}  # Versions of `datasets` before 4 know no List.
    return feature


def metadata_of(columns: Columns, features: dict[str, Any]) -> dict[bytes, bytes]:
    blanks = [key for key, field in columns.fields.items() if field.has_blanks]
    ours = _Ours(_VERSION, blanks, dict(columns.mask_classes), dict(columns.keypoints))
    return {_THEIRS: msgspec.json.encode(_Theirs(_Info(features))), _OURS: msgspec.json.encode(ours)}
