"""The one decoder: from an Example's features to NumPy values, as TensorFlow Datasets gives them.

Text is `str`, and other strings are `bytes`. A sequence is an array with time first, or a list if its elements differ
in shape. A ragged feature is a list of its rows.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from recordkit.core import limits
from recordkit.core.sample import Features
from recordkit.core.text import plural
from recordkit.typed import tensors, wav
from recordkit.typed.description import ITEM_SIZES, BadValueError, Description, Shape, TypedFeature, fits, shape_text
from recordkit.typed.pixels import decode_image
from recordkit.typed.stored import Stored, filler, misaligned, require_within_limit, stored_of

DECODED_PER_RECORD_LIMIT = 16
"""All the elements of a feature, once decoded, may take so many times the limit for one record."""


def decode_example(description: Description, features: Features, keys: Collection[str] | None = None) -> dict[str, Any]:
    """The nested dict of a record, or of those of its flat `keys`. A sequence of dicts is a dict of sequences."""
    wanted = [feature for key, feature in description.features.items() if keys is None or key in keys]
    found = [(feature, stored_of(feature, features)) for feature in wanted]
    for error in misaligned(found):
        raise error
    return nested(description, {feature.key: decode_stored(feature, stored) for feature, stored in found})


def nested(description: Description, flat: dict[str, Any]) -> dict[str, Any]:
    """Values by their flat keys, put into the dicts that TFDS has them in."""
    root: dict[str, Any] = {}
    for key, value in flat.items():
        *parents, name = description.features[key].path or [key]
        inner = root
        for parent in parents:
            inner = inner.setdefault(parent, {})
        inner[name] = value
    return root


def decode_feature(feature: TypedFeature, features: Features) -> Any:
    """All that a record has for one feature."""
    return decode_stored(feature, stored_of(feature, features))


def decode_stored(feature: TypedFeature, stored: Stored) -> Any:
    if not feature.levels:
        return decode_element(feature, stored, 0) if len(stored.values) else filler(feature)[()]
    values = stored.values
    if feature.is_encoded or not len(values):
        values, size = [], 0
        for index in range(len(stored.values)):
            values.append(decode_element(feature, stored, index))
            require_total(feature, size := size + np.asarray(values[-1]).nbytes)
        if not values:
            values = filler(feature)[None][:0]
        elif len({np.shape(value) for value in values}) == 1:
            values = np.array(values, object if feature.dtype == "string" else None)
    for rows in reversed(stored.lengths[1:]):
        values = [values[start:end] for start, end in itertools.pairwise([0, *itertools.accumulate(rows)])]
    return values


def require_total(feature: TypedFeature, size: int) -> None:
    """`size` is that of the elements which have been decoded so far."""
    if limits.is_over_record_limit(size // DECODED_PER_RECORD_LIMIT):
        limit = DECODED_PER_RECORD_LIMIT * limits.max_record_bytes() >> 20
        message = f"{feature.key} decodes to more than the limit of {limit:,} MB"
        raise BadValueError(f"{message}; raise {limits.MAX_RECORD_MB_VARIABLE}", "record-too-large")


def decode_element(feature: TypedFeature, stored: Stored, index: int) -> Any:
    """One element, such as a frame. Ragged elements are counted through all rows."""
    if not feature.is_encoded:
        return stored.values[index]
    shape = None if stored.shapes is None else tuple(stored.shapes[index].tolist())
    return decode_value(feature, stored.values[index], shape, f"{feature.key}[{index}]" if feature.levels else None)[()]


def decode_value(
    feature: TypedFeature, data: bytes, shape: tuple[int, ...] | None = None, name: str | None = None
) -> NDArray[Any]:
    """One encoded element. `shape` is needed if the feature `stores_shape`, and `name` is what errors call it."""
    name = name or feature.key
    try:
        if feature.encoding in ("raw", "zlib"):
            return _from_bytes(feature, data, shape, name)
        if feature.encoding == "image":
            value = decode_image(data, feature.dtype, feature.shape[-1], is_animated=len(feature.shape) == 4)
        elif feature.encoding == "wav":
            value = wav.decode(data, feature.dtype)
            value = value[:, 0] if len(feature.shape) == value.shape[1] == 1 else value
        else:
            dtype, value = tensors.decode(data)
            if feature.dtype not in ("", dtype):
                raise BadValueError(f"{name} is a tensor of {dtype}, not of {feature.dtype}")
    except BadValueError:
        raise
    except ValueError as error:
        rule = "image-undecodable" if feature.encoding == "image" else "value-undecodable"
        raise BadValueError(f"{name}: {error}", rule) from None
    if not feature.has_any_rank:
        require_shape(name, value.shape, feature.shape)
    return value


def require_shape(name: str, shape: tuple[int, ...], stated: Shape) -> None:
    if not fits(shape, stated) or min(shape, default=0) < 0:
        raise BadValueError(f"{name} has the shape {shape_text(shape)}, not {shape_text(stated)}")


def _from_bytes(feature: TypedFeature, data: bytes, own_shape: tuple[int, ...] | None, name: str) -> NDArray[Any]:
    if own_shape is not None:
        require_shape(name, own_shape, feature.shape)
    shape = own_shape or feature.shape
    unit = math.prod(size for size in shape if size is not None) * ITEM_SIZES[feature.dtype]
    if feature.encoding == "zlib":
        require_within_limit(name, unit)
        most = limits.max_record_bytes() if None in shape else unit
        data = _inflated(data, most + 1)
        if len(data) > most:
            require_within_limit(name, len(data))
            raise BadValueError(
                f"{name} inflates to more than the {unit:,} bytes of {feature.dtype} {shape_text(shape)}"
            )
    if len(data) % unit if None in shape and unit else len(data) != unit:
        needed = f"{'a multiple of ' * (None in shape)}{unit:,}"
        message = f"{name} has {plural(len(data), 'byte')}, but {feature.dtype} {shape_text(shape)} takes {needed}"
        raise BadValueError(message)
    if feature.dtype == "bool" and (greatest := np.frombuffer(data, np.uint8).max(initial=0)) > 1:
        raise BadValueError(f"{name} holds {greatest}, which is no bool")
    solved = [len(data) // max(unit, 1) if size is None else size for size in shape]
    return tensors.from_bytes(data, feature.dtype).reshape(solved)


def _inflated(data: bytes, most: int) -> bytes:
    inflater = isal_zlib.decompressobj()
    try:
        inflated = inflater.decompress(data, most)
    except isal_zlib.error:  # type: ignore[misc]
        raise ValueError("it is no zlib stream, or a damaged one") from None
    if not inflater.eof and len(inflated) < most:
        raise ValueError("its zlib stream is cut short")
    return inflated
