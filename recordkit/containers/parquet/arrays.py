"""Between NumPy and Arrow without a copy. pyarrow's own conversions import pandas, which takes half a second."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Array = Any  # pyarrow has no type annotations.

BYTES = pa.large_binary()


def from_numbers(numbers: NDArray[Any], is_valid: NDArray[np.bool_] | None = None) -> Array:
    validity = None if is_valid is None else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def to_numbers(array: Array, dtype: Any, for_null: float = 0) -> NDArray[Any]:
    array = array.cast(pa.from_numpy_dtype(dtype))
    array = array.fill_null(from_numbers(np.array([for_null], dtype))[0]) if array.null_count else array
    return np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))[array.offset :]


def cut_at(offsets: NDArray[Any], data: Any) -> Array:
    """The byte strings between the offsets."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int64)), pa.py_buffer(data)]
    return pa.Array.from_buffers(BYTES, len(offsets) - 1, buffers)


def from_strings(values: Sequence[bytes]) -> Array:
    return cut_at(np.cumsum([0, *map(len, values)]), b"".join(values))


def kept_where(is_kept: NDArray[np.bool_], array: Array) -> Array:
    """With a null in every other place."""
    return array.take(from_numbers(np.arange(len(array)), is_kept))


def is_valid(array: Array) -> NDArray[np.bool_]:
    return to_numbers(array.is_valid(), np.int8).astype(bool)
