"""Verification files such as lfw.bin: a pickle of encoded images and of whether each pair shows one person.

No name in the pickle is ever imported. The few that NumPy's arrays need are answered by stand-ins that only
collect bytes.
"""

from __future__ import annotations

import pickle
import pickletools
from io import BytesIO
from typing import Any

from recordkit.core.text import quoted

# Dicts and sets hash what they are given, which nested tuples can make endless; the rest reach outside the data.
_REFUSED_OPCODES = frozenset(
    "DICT EMPTY_DICT SETITEM SETITEMS EMPTY_SET ADDITEMS FROZENSET INST OBJ NEWOBJ NEWOBJ_EX EXT1 EXT2 EXT4 PERSID "  # noqa: SIM905
    "BINPERSID".split()
)
_NUMPY_MODULES = (
    "numpy",
    "numpy.core.multiarray",
    "numpy._core.multiarray",
    "numpy.core.numeric",
    "numpy._core.numeric",
)
_ITEM_SIZES = {"u1": 1, "i1": 1, "b1": 1, "i4": 4, "i8": 8}
_SHAPE = "a verification file holds a list of encoded images and a list of half as many booleans"


class _Dtype:
    __slots__ = ("item_size",)

    def __init__(self, code: Any, *flags: Any) -> None:
        name = code.decode("latin-1") if isinstance(code, bytes) else code
        if not isinstance(name, str) or name not in _ITEM_SIZES:
            raise ValueError("it holds an array that is neither of bytes, booleans nor integers")
        self.item_size = _ITEM_SIZES[name]

    def __setstate__(self, state: Any) -> None:
        """Byte order is of no use for bytes, nor for telling zero from the rest."""


class _Array:
    __slots__ = ("data", "dtype")

    def __init__(self, data: Any = b"", dtype: Any = None) -> None:
        self.data, self.dtype = data, dtype

    def __setstate__(self, state: Any) -> None:
        self.dtype, self.data = state[-3], state[-1]

    def items(self) -> tuple[bytes, int]:
        """The bytes, and the size of one item."""
        if not isinstance(self.data, bytes | bytearray) or not isinstance(self.dtype, _Dtype):
            raise ValueError("it holds a damaged array")
        self.data = bytes(self.data)
        return self.data, self.dtype.item_size


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes) -> None:
        super().__init__(BytesIO(data), encoding="bytes")  # Python 2 wrote its images as str.
        self._budget = 2 * len(data)

    def find_class(self, module: str, name: str) -> Any:
        stand_ins = {
            "ndarray": lambda: None,
            "dtype": lambda *arguments: _Dtype(*arguments),
            "_reconstruct": lambda *arguments: _Array(),
            "scalar": lambda dtype, data: _Array(data, dtype),
            "_frombuffer": lambda data, dtype, *layout: _Array(data, dtype),
        }
        if module in _NUMPY_MODULES and name in stand_ins:
            return stand_ins[name]
        if (module, name) == ("_codecs", "encode"):
            return lambda text, encoding: self._latin1(text)
        if module in ("builtins", "__builtin__") and name == "bytes":
            return lambda: b""
        raise ValueError(f"it refers to {quoted(f'{module}.{name}')}, and only plain data and arrays are loaded")

    def _latin1(self, text: str) -> bytes:
        self._budget -= len(text)
        if self._budget < 0:
            raise ValueError("it expands to more than its size")
        return text.encode("latin-1")


def parse(data: bytes) -> tuple[list[bytes], list[bool]]:
    """Raises ValueError."""
    try:
        _check_opcodes(data)
        content = _Unpickler(data).load()
    except (pickle.UnpicklingError, ArithmeticError, AttributeError, EOFError, LookupError, TypeError) as error:
        raise ValueError(f"it is a damaged pickle ({error})") from None
    if not isinstance(content, tuple | list) or len(content) != 2 or not isinstance(content[0], tuple | list):
        raise ValueError(_SHAPE)
    images, same = [_image(item) for item in content[0]], _flags(content[1])
    if len(images) != 2 * len(same):
        raise ValueError(f"it has {len(images):,} images for {len(same):,} pairs")
    return images, same


def _check_opcodes(data: bytes) -> None:
    """This also checks each length against the data, before the unpickler would allocate it."""
    frame_end = 0
    for count, (opcode, argument, position) in enumerate(pickletools.genops(data)):
        if opcode.name in _REFUSED_OPCODES:
            raise ValueError(f"it holds more than lists, bytes and arrays; {_SHAPE}")
        if position == frame_end:
            frame_end = 0
        # After an opcode that crosses the end of a frame, the unpickler would read other opcodes than these.
        is_misframed = frame_end and (opcode.name == "FRAME" or (position or 0) > frame_end)
        if opcode.name == "FRAME":
            frame_end = (position or 0) + 9 + int(argument or 0)
        if is_misframed or frame_end > len(data) or (opcode.name.endswith("PUT") and int(argument or 0) > count + 1):
            raise ValueError("it is a damaged pickle")


def _image(item: Any) -> bytes:
    if isinstance(item, bytes):
        return item
    if not isinstance(item, _Array) or item.items()[1] != 1:
        raise ValueError(_SHAPE)
    return item.items()[0]


def _flags(flags: Any) -> list[bool]:
    if isinstance(flags, _Array):
        data, size = flags.items()
        return [any(data[start : start + size]) for start in range(0, len(data), size)]
    if not isinstance(flags, tuple | list) or not all(isinstance(flag, int | _Array) for flag in flags):
        raise ValueError(_SHAPE)
    return [any(flag.items()[0][:8]) if isinstance(flag, _Array) else bool(flag) for flag in flags]
