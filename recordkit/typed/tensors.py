"""What `tf.io.serialize_tensor` writes: a TensorProto."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from recordkit.core import limits
from recordkit.core.protos import message_classes
from recordkit.core.text import plural
from recordkit.typed.description import ITEM_SIZES, MAX_RANK, shape_text

MAX_REPEATS = 1 << 16

_DTYPES = {
    1: ("float32", "floats"),
    2: ("float64", "doubles"),
    3: ("int32", "ints"),
    4: ("uint8", "ints"),
    5: ("int16", "ints"),
    6: ("int8", "ints"),
    7: ("string", "strings"),
    8: ("complex64", "float_pairs"),
    9: ("int64", "longs"),
    10: ("bool", "bools"),
    14: ("bfloat16", "halves"),
    17: ("uint16", "ints"),
    18: ("complex128", "double_pairs"),
    19: ("float16", "halves"),
    22: ("uint32", "unsigned"),
    23: ("uint64", "unsigned_longs"),
}
"""By TensorFlow's number: the dtype, and the field in which `tf.make_tensor_proto` may list its values instead."""
_MESSAGES = {
    "Dimension": ["optional int64 size 1"],
    "Shape": ["repeated Dimension dimensions 2"],
    "Tensor": [
        *("optional int32 dtype 1", "optional Shape shape 2", "optional bytes content 4", "packed float floats 5"),
        *("packed double doubles 6", "packed int32 ints 7", "repeated bytes strings 8", "packed float float_pairs 9"),
        *("packed int64 longs 10", "packed bool bools 11", "packed double double_pairs 12", "packed int32 halves 13"),
        *("packed uint32 unsigned 16", "packed uint64 unsigned_longs 17"),
    ],
}


@functools.cache
def _tensor_class() -> Any:
    return message_classes(_MESSAGES)["Tensor"]


def decode(data: bytes) -> tuple[str, NDArray[Any]]:
    """The name of its dtype, and its values. Raises ValueError."""
    try:
        tensor = _tensor_class().FromString(data)
    except DecodeError:
        raise ValueError("it is no serialized tensor, or one that is cut short") from None
    shape = [dimension.size for dimension in tensor.shape.dimensions]
    if tensor.dtype not in _DTYPES or len(shape) > MAX_RANK or min(shape, default=0) < 0:
        raise ValueError("it is no serialized tensor of a known dtype and shape")
    (dtype, field), count, content = _DTYPES[tensor.dtype], math.prod(shape), tensor.content
    size = count * (8 if dtype == "string" else ITEM_SIZES[dtype])
    if limits.is_over_record_limit(size):
        raise ValueError(f"its shape is {shape_text(shape)}, and {limits.describe_record_limit(size)}")
    if content and dtype != "string":
        if len(content) != size:
            raise ValueError(f"it has {plural(len(content), 'byte')}, but {dtype} {shape_text(shape)} takes {size:,}")
        return dtype, from_bytes(content, dtype).reshape(shape)
    values = np.array(getattr(tensor, field)[:], object if dtype == "string" else None)
    if field == "halves":
        values = from_bytes(values.astype("<u2").tobytes(), dtype)
    elif dtype != "string":
        values = (values.view(complex) if "pairs" in field else values).astype(dtype)
    if len(values) == 1 and count:  # One value stands for all.
        if count > MAX_REPEATS:
            raise ValueError(f"its one value stands for {count:,}, which is over the limit of {MAX_REPEATS:,}")
        return dtype, np.broadcast_to(values[0, ...], shape)
    if len(values) != count:
        raise ValueError(f"it has {plural(len(values), 'value')} for the shape {shape_text(shape)}")
    return dtype, values.reshape(shape)


def from_bytes(data: bytes, dtype: str) -> NDArray[Any]:
    """Little-endian values, in an array that may be written to."""
    if dtype == "bfloat16":
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
    return np.frombuffer(data, np.dtype(dtype).newbyteorder("<")).astype(dtype)
