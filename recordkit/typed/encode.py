"""From a nested dict of values to the flat lists of an Example, as TensorFlow Datasets stores them.

The first example gives the description. Each function raises ValueError, which names the place in the example.
"""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from recordkit.core.sample import Feature, Features
from recordkit.core.text import quoted, some_of
from recordkit.images.encode import encode_image
from recordkit.typed.description import Description, Level, TypedFeature, shape_text

Path = tuple[str, ...]

_MANY_VALUES = 1024
"""A tensor of so many is compressed, since a list takes up to ten bytes for each value."""
_PYTHON_VALUES = (bool, int, float, str, bytes)
_KINDS_THAT_FIT = {"b": "b", "i": "iu", "u": "iu", "f": "iuf", "O": "O"}
"""By the kind of a dtype: the kinds of Python's own values that it takes."""


def describe_example(example: Any, image_format: str) -> Description:
    if not isinstance(example, Mapping):
        raise ValueError(f"an example is a dict, not {type(example).__name__}")
    features: dict[str, TypedFeature] = {}
    for feature in _leaves(example, (), (), image_format):
        if features.setdefault(feature.key, feature) is not feature:
            raise ValueError(f"two features would have the key {feature.key}; rename one")
    return Description(features, "the first example")


def _leaves(value: Any, path: Path, levels: tuple[Level, ...], image_format: str) -> Iterator[TypedFeature]:
    key = "/".join(path)
    is_list = isinstance(value, list | tuple) and (not value or isinstance(value[0], Mapping))
    if is_list or (key == "steps" and isinstance(value, Mapping)):
        value, levels = next(iter(_rows(value, key)), {}), (*levels, Level(key, kind="dataset"))
    if not isinstance(value, Mapping):
        yield _leaf(value, path, levels, image_format)
        return
    if not value:
        raise ValueError(f"{key or 'it'} is empty, so its features are unknown; start with an example that has some")
    for name, child in value.items():
        if not (name and isinstance(name, str)):
            raise ValueError(f"the key {quoted(name)} is no name; keys are strings")
        yield from _leaves(child, (*path, name), levels, image_format)


def _leaf(value: Any, path: Path, levels: tuple[Level, ...], image_format: str) -> TypedFeature:
    key = "/".join(path)
    array = _as_array(value, key)
    dtype = "float32" if array.dtype.kind == "f" and _is_pythons_own(value) else _dtype_of(array)
    feature = TypedFeature(key, dtype, array.shape, levels=levels, path=path)
    if dtype == "string":
        return replace(feature, encoding="text" if isinstance(value, str) else "plain")
    if dtype == "uint8" and array.shape[2:] == (3,) and array.size:
        return replace(feature, encoding="image", image_format=image_format)
    # A list of floats would lose the digits of float64.
    return replace(feature, encoding="zlib" if array.size >= _MANY_VALUES else "raw" if dtype == "float64" else "plain")


class Encoder:
    """Encodes examples whose features all have one shape, as those of `describe_example` do."""

    def __init__(self, description: Description) -> None:
        self.description = description
        self._leaves = {feature.path: feature for feature in description.features.values()}
        self._sequences = {level.key for feature in self._leaves.values() for level in feature.levels}
        self._names: dict[Path, set[str]] = defaultdict(set)
        for path in self._leaves:
            for depth, name in enumerate(path):
                self._names[path[:depth]].add(name)

    def encode(self, example: Any) -> Features:
        values: dict[str, list[Any]] = defaultdict(list)
        lengths: dict[str, list[int]] = defaultdict(list)

        def add(value: Any, path: Path, place: str) -> None:
            if feature := self._leaves.get(path):
                values[feature.key] += _stored(feature, value, place)
            elif (key := "/".join(path)) in self._sequences:
                lengths[key].append(len(rows := _rows(value, place)))
                for index, row in enumerate(rows):
                    add_members(row, path, f"{place}[{index}]")
            else:
                add_members(value, path, place)

        def add_members(members: Any, path: Path, place: str) -> None:
            _require_names(members, self._names[path], place or "it")
            for name, member in members.items():
                add(member, (*path, name), f"{place}/{name}" if place else name)

        add_members(example, (), "")
        features = {}
        for feature in self._leaves.values():
            features[feature.values_key] = Feature(feature.kind, values[feature.key])
            for key, level in zip(feature.stored_keys[1:], feature.levels[1:], strict=True):
                features[key] = Feature("int64", lengths[level.key])
        return features


def _require_names(members: Any, names: set[str], place: str) -> None:
    if not isinstance(members, Mapping):
        raise ValueError(f"{place} is of the type {type(members).__name__}, and no dict")
    if lacking := names - set(members):
        raise ValueError(f"{place} lacks {some_of(sorted(lacking))}, which the first example has")
    if further := set(members) - names:
        raise ValueError(f"{place} has {some_of(map(str, further))}, which the first example lacks")


def _rows(value: Any, place: str) -> Sequence[Any]:
    """The elements of a sequence. A dict stands for them all, with time first in each of its members."""
    if isinstance(value, list | tuple) or getattr(value, "ndim", None):
        return list(value)
    if not isinstance(value, Mapping):
        raise ValueError(f"{place} is of the type {type(value).__name__}, and no list")
    columns = {name: _rows(column, f"{place}/{name}") for name, column in value.items()}
    if len(set(map(len, columns.values()))) > 1:
        lengths = (f"{name} {len(column):,}" for name, column in columns.items())
        raise ValueError(f"the members of {place} differ in length: {some_of(lengths, len(columns), 20)}")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _stored(feature: TypedFeature, value: Any, place: str) -> list[Any]:
    """What one element adds to the feature's list."""
    array = _as_array(value, place)
    if array.shape != feature.shape:
        shapes = f"the shape {shape_text(array.shape)}, and the first example has {shape_text(feature.shape)}"
        raise ValueError(f"{place} has {shapes}; only a list of dicts may vary in length")
    if (dtype := _dtype_of(array)) != feature.dtype:
        wanted = np.dtype("O" if feature.dtype == "string" else feature.dtype)
        if not (_is_pythons_own(value) and array.dtype.kind in _KINDS_THAT_FIT[wanted.kind]):
            raise ValueError(f"{place} is {dtype}, and the first example has {feature.dtype}")
        with np.errstate(over="ignore"):
            given, array = array, array.astype(wanted)
        if (np.isinf(array) != np.isinf(given) if wanted.kind == "f" else array != given).any():
            raise ValueError(f"{place} has a value that {feature.dtype} cannot hold")
    if feature.encoding == "image":
        return [encode_image(array, feature.image_format or "png")]
    if feature.is_encoded:
        data = array.astype(array.dtype.newbyteorder("<")).tobytes()
        return [zlib.compress(data) if feature.encoding == "zlib" else data]
    if feature.dtype == "string":
        return [item.encode() if isinstance(item, str) else bytes(item) for item in array.flat]
    return list(array.astype(feature.kind).ravel().tolist())


def _as_array(value: Any, place: str) -> NDArray[Any]:
    """Numbers, or objects that are all strings."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ValueError(f"{place} is no array: {error}") from None
    if array.dtype.kind in "biuf" and array.itemsize <= 8:
        return array
    array = np.asarray(value, object)  # NumPy's own strings lose the zero bytes at their end.
    for item in array.flat:
        if not isinstance(item, str | bytes):
            raise ValueError(f"{place} holds {quoted(item)}; TFDS stores real numbers of up to 64 bits, or strings")
    return array


def _dtype_of(array: NDArray[Any]) -> str:
    return "string" if array.dtype.kind == "O" else array.dtype.name


def _is_pythons_own(value: Any) -> bool:
    """Whether it states no dtype."""
    return all(map(_is_pythons_own, value)) if isinstance(value, list | tuple) else type(value) in _PYTHON_VALUES
