"""Between a spec, which is about the flat lists of an Example, and a description of typed features."""

from __future__ import annotations

import math

from recordkit.specs.spec import Expected, Spec
from recordkit.typed.description import Description, Level, Shape, TypedFeature

_DTYPE_OF_KIND = {"bytes": "string", "float": "float32", "int64": "int64"}
_USUAL: dict[str, tuple[str, Shape]] = {
    "image": ("uint8", (None, None, None)),
    "wav": ("float32", (None, None)),
    "tensor": ("", ()),
    "raw": ("uint8", (None,)),
    "zlib": ("uint8", (None,)),
}
"""The dtype and the shape of an encoded value, where none is stated."""


def flat_spec(description: Description) -> Spec:
    """What a description implies for each list, which can be checked for many records at once."""
    features: dict[str, Expected] = {}
    for feature in description.features.values():
        features |= dict.fromkeys(feature.stored_keys, Expected("int64", required=False))
        sizes = [level.length for level in feature.levels] + ([] if feature.is_encoded else list(feature.shape))
        length = None if feature.is_ragged or None in sizes else math.prod(filter(None, sizes)) * all(sizes)
        has_range = feature.kind != "bytes" and feature.dtype != "uint64"
        features[feature.values_key] = Expected(
            feature.kind,
            required=bool(length) and not feature.optional,
            length=length,
            min=feature.minimum if has_range else None,
            max=feature.maximum if has_range else None,
            image=feature.encoding == "image",
        )
    return Spec(features, description.source)


def typed_feature(key: str, expected: Expected) -> TypedFeature:
    """What a spec states of a feature's values. Raises ValueError."""
    encoding = expected.encoding or ("image" if expected.image else "plain")
    is_one_value = encoding not in _USUAL and expected.group and not expected.sequence
    dtype, shape = _USUAL.get(encoding, (_DTYPE_OF_KIND[expected.kind], () if is_one_value else (None,)))
    levels: tuple[Level, ...] = ()
    if expected.group or expected.sequence or (encoding in _USUAL and expected.length != 1):
        levels = (Level(expected.group or key, None, "feature_list" if expected.sequence else "sequence"),)
    feature = TypedFeature(
        key,
        expected.dtype or dtype,
        shape if expected.shape is None else expected.shape,
        encoding,
        levels,
        optional=not expected.group or expected.required is False,  # The spec itself reports what is missing.
        minimum=expected.min,
        maximum=expected.max,
        has_any_rank=encoding == "tensor" and expected.shape is None,
    ).validated()
    is_in_one_list = bool(levels) and not expected.sequence and not feature.is_encoded
    if encoding not in ("tensor", "image", "wav") and feature.shape.count(None) + is_in_one_list > 1:
        raise ValueError("the number of its values cannot tell the sizes of two dimensions that vary")
    if feature.kind != expected.kind:
        raise ValueError(f"{feature.dtype or 'a tensor'} in the encoding {encoding} has the kind {feature.kind}")
    return feature
