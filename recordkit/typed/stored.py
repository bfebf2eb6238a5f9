"""Finding a typed feature's elements among the flat lists of an Example, without decoding any."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordkit.core import limits
from recordkit.core.sample import Feature, Features
from recordkit.core.text import plural, some_of, text_of
from recordkit.typed.description import BadValueError, Level, Shape, TypedFeature, shape_text

_NOTHING = Feature(None, [])


class Stored(NamedTuple):
    """The elements of one feature in one record, one after another, however deep their sequences are."""

    values: Any
    """Encoded elements are a list of bytes. Plain ones are an array of their dtype, whose first axis counts them, or
    a list of arrays if they differ in shape."""
    lengths: tuple[tuple[int, ...], ...] = ()
    """For each level, the length of each of its rows. The outermost has one row."""
    shapes: NDArray[np.int64] | None = None
    """The shape of each element, if the record states it."""


def numpy_dtype(dtype: str) -> np.dtype[Any]:
    """NumPy has no bfloat16, whose values float32 holds exactly."""
    return np.dtype({"string": "O", "bfloat16": "float32"}.get(dtype, dtype))


def stored_of(feature: TypedFeature, features: Features) -> Stored:
    """Raises BadValueError. An optional feature that is absent has no values."""
    key, levels = feature.values_key, feature.levels
    found = features.get(key, _NOTHING)
    if found.kind is None and feature.optional:
        return Stored([], ((0,), *[()] * (len(levels) - 1)) if levels else ())
    if levels and levels[0].kind == "feature_list":
        return _of_feature_list(feature, found)
    shape = () if feature.is_encoded else feature.shape
    count = 1 if not levels else None if feature.is_ragged else levels[0].length
    if found.kind is None and None not in (count, *shape):
        raise BadValueError(f"there is no {key}", "missing-feature")
    values = _values(key, found, feature.kind)
    whole = _solved(key, len(values), (count, *shape), is_sequence=bool(levels))
    lengths = _lengths(feature, key.removesuffix("/ragged_flat_values"), features, whole[0])
    if not feature.is_encoded:
        return Stored(_array(feature, values).reshape(whole), lengths)
    if not feature.stores_shape:
        return Stored(values, lengths)
    key = f"{feature.key}/shape" + "/ragged_flat_values" * feature.is_ragged
    sizes = _values(key, features.get(key, _NOTHING), "int64")
    shapes = np.array(sizes, np.int64).reshape(_solved(key, len(sizes), (len(values), len(feature.shape)), True))
    if _lengths(feature, f"{feature.key}/shape", features, len(values)) != lengths:
        raise BadValueError(f"the rows of {key} are not those of its values", "steps-misaligned")
    return Stored(values, lengths, shapes)


def misaligned(found: Iterable[tuple[TypedFeature, Stored]]) -> Iterator[BadValueError]:
    """An error for each sequence whose members differ in length. The length of most of them counts as right."""
    members: dict[tuple[int, Level], dict[str, tuple[int, ...]]] = defaultdict(dict)
    for feature, stored in found:
        if len(stored.values) or not feature.optional:
            for depth, level in enumerate(feature.levels):
                members[depth, level][feature.key] = stored.lengths[depth]
    named: set[str] = set()
    for (depth, level), lengths in members.items():
        counts = Counter(lengths.values())
        usual = max(counts, key=lambda rows: (counts[rows], rows))
        if odd := [key for key, rows in lengths.items() if rows != usual and key not in named]:
            named.update(odd)
            other = next(key for key, rows in lengths.items() if rows == usual)
            unit = "step" if level.kind != "sequence" or level.key == "steps" else "element"
            said = (f"{key} has {'other rows' if depth else plural(lengths[key][0], unit)}" for key in odd)
            norm = f" than {other}" if depth else f", but {other} has {usual[0]:,}"
            yield BadValueError(some_of(said, len(odd), 3) + norm, "steps-misaligned")


def filler(feature: TypedFeature) -> NDArray[Any]:
    """What TFDS gives for an optional feature that is absent: the least value of its dtype."""
    dtype, shape = numpy_dtype(feature.dtype or "float32"), [size or 0 for size in feature.shape]
    require_within_limit(feature.key, math.prod(shape) * dtype.itemsize)
    least = np.finfo(dtype).min if dtype.kind in "fc" else np.iinfo(dtype).min if dtype.kind in "iu" else False
    return np.full(shape, ("" if feature.encoding == "text" else b"") if dtype.kind == "O" else least, dtype)


def require_within_limit(key: str, size: int) -> None:
    if limits.is_over_record_limit(size):
        raise BadValueError(f"{key}, once decoded: {limits.describe_record_limit(size)}", "record-too-large")


def _of_feature_list(feature: TypedFeature, found: Feature) -> Stored:
    key = feature.key
    if found.kind not in (None, "sequence"):
        raise BadValueError(f"{key} is a plain feature, and no feature list", "wrong-type")
    steps = [_values(key, step, feature.kind) for step in found.values]
    values: Any = [value for step in steps for value in step]
    if not feature.is_encoded:
        shapes = {size: _solved(f"a step of {key}", size, feature.shape, True) for size in map(len, steps)}
        if len(shapes) > 1:
            values = [_array(feature, step).reshape(shapes[len(step)]) for step in steps]
        else:
            shape = next(iter(shapes.values()), [size or 0 for size in feature.shape])
            values = _array(feature, values).reshape(len(steps), *shape)
    return Stored(values, ((len(values),),))


def _values(key: str, found: Feature, kind: str) -> Any:
    if found.kind not in (None, kind):
        raise BadValueError(f"{key} holds {found.kind} values, not {kind}", "wrong-type")
    return found.values


def _solved(key: str, count: int, shape: Shape, is_sequence: bool) -> tuple[int, ...]:
    """The shape of so many values. At most one of its dimensions varies."""
    known = math.prod(size for size in shape if size is not None)
    solved = tuple(count // max(known, 1) if size is None else size for size in shape)
    if math.prod(solved) == count:
        return solved
    has = f"{key} has {plural(count, 'value')}"
    if None not in shape:
        raise BadValueError(f"{has}, not {known:,}", "length-mismatch")
    raise BadValueError(f"{has}, which do not divide into the shape {shape_text(shape[not is_sequence :])}")


def _lengths(feature: TypedFeature, stem: str, features: Features, count: int) -> tuple[tuple[int, ...], ...]:
    """From the innermost level outwards, each one's rows must add up to the number of things inside it."""
    lengths = []
    for depth in reversed(range(len(feature.levels))):
        key, stated = f"{stem}/ragged_row_lengths_{depth - 1}", feature.levels[depth].length
        rows = tuple(map(int, _values(key, features.get(key, _NOTHING), "int64"))) if depth else (count,)
        if min(rows, default=0) < 0 or sum(rows) != count:
            cause = "has a negative length" if min(rows, default=0) < 0 else f"adds up to {sum(rows):,}"
            raise BadValueError(f"{key} {cause}, but its rows hold {plural(count, 'element')}", "steps-misaligned")
        if stated is not None and (odd := set(rows) - {stated}):
            raise BadValueError(f"{feature.key} has a sequence of {min(odd):,}, not of {stated:,}")
        lengths.append(rows)
        count = len(rows)
    return tuple(reversed(lengths))


def _array(feature: TypedFeature, values: Any) -> NDArray[Any]:
    dtype = numpy_dtype(feature.dtype)
    if dtype.kind == "O":
        return np.array(list(map(text_of, values)) if feature.encoding == "text" else values, dtype)
    if dtype.kind == "f":
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(values, np.float32).astype(dtype, copy=False)
    wide = np.asarray(values, np.int64)
    narrow = wide.astype(dtype, copy=False)  # A uint64 is stored as the int64 with the same bits.
    if dtype.itemsize < 8 and (is_changed := narrow != wide).any():
        raise BadValueError(f"{feature.key} holds {wide[is_changed][0]}, which is no {feature.dtype}")
    return narrow
