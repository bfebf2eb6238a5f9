"""Features as users see them: NumPy arrays for numbers, lists for bytes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from recordkit.containers.tfrecord import example
from recordkit.core.errors import UsageError
from recordkit.core.sample import Feature, Features
from recordkit.core.text import quoted

_DTYPES: dict[str | None, Any] = {"float": np.dtype(np.float32), "int64": np.dtype(np.int64)}


def parse_to_arrays(payload: bytes) -> dict[str, Any]:
    """Raises ValueError."""
    return {key: to_array(feature) for key, feature in example.parse(payload).items()}


def from_arrays(values: Mapping[str, Any]) -> Features:
    return {key: _from_array(key, value) for key, value in values.items()}


def to_array(feature: Feature) -> Any:
    kind, values = feature
    if kind in _DTYPES:
        return np.array(values, _DTYPES[kind])
    if kind == "sequence":
        return [to_array(step) for step in values]
    return values if kind else None


def _from_array(key: str, value: Any) -> Feature:
    if value is None:
        return Feature(None, [])
    if isinstance(value, np.ndarray) and value.dtype.kind in "OSU":
        value = value.ravel().tolist()
    items = value if isinstance(value, list | tuple) else [value]
    if all(isinstance(item, bytes | bytearray | str) for item in items):
        return Feature("bytes", [item.encode() if isinstance(item, str) else bytes(item) for item in items])
    if items is value and all(item is None or isinstance(item, list | tuple | np.ndarray) for item in items):
        steps = [_from_array(key, step) for step in items]
        if all(step.kind != "sequence" for step in steps):
            return Feature("sequence", steps)
    elif not any(isinstance(item, list | tuple) for item in items):
        array = np.asarray(value).ravel()
        if array.dtype.kind == "f" and not all(isinstance(item, int) for item in items):
            return Feature("float", array.tolist())
        if array.dtype.kind in "biu" and not (array.size and int(array.max()) >= 1 << 63):
            return Feature("int64", array.astype(np.int64).tolist())
    raise UsageError(f"feature {key!r}: {quoted(value)} is neither bytes, text, floats nor integers of 64 bits")
