"""Columns of any values, kept in the cache's memory-mapped words, so that workers and ranks share one copy."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from msgspec import msgpack
from numpy.typing import NDArray

from recordkit.containers.cache import CachedColumns, Int64s

Name = int | str

_PIECE_BYTES = 1 << 22


class Dense(NamedTuple):
    """The layout of a column whose rows are all alike. Other columns, such as text, have None."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...] = ()


Layouts = Mapping[Name, Dense | None]


def pieces_of(layouts: Layouts, batches: Iterable[Mapping[Name, Any]]) -> Iterator[dict[str, Int64s]]:
    """Rows as the cache takes them. Each batch adds any number of rows to any of the columns."""
    pending: dict[str, bytearray] = defaultdict(bytearray)
    heap_sizes: Counter[Name] = Counter()

    def whole_words() -> dict[str, Int64s]:
        words = {file: np.frombuffer(bytes(data), "<i8", len(data) // 8) for file, data in pending.items()}
        for data in pending.values():
            del data[: len(data) // 8 * 8]
        return words

    for batch in batches:
        for number, (name, layout) in enumerate(layouts.items()):
            if name not in batch:
                continue
            if layout:
                pending[str(number)] += np.asarray(batch[name], layout.dtype).tobytes()
                continue
            spans, last = [], b""
            for packed in map(_pack, batch[name]):
                if packed != last:  # An instruction is mostly the same in every step, and is then stored once.
                    pending[str(number)] += (last := packed)
                    heap_sizes[name] += len(packed)
                spans.append((heap_sizes[name] - len(packed), heap_sizes[name]))
            pending[f"{number}-spans"] += np.array(spans, "<i8").tobytes()
        if sum(map(len, pending.values())) >= _PIECE_BYTES:
            yield whole_words()
    for data in pending.values():
        data += bytes(-len(data) % 8)
    yield whole_words()


class Table:
    """A column is indexed like an array, and is read-only. Padding may add some rows of zeros at its end."""

    def __init__(self, columns: CachedColumns, layouts: Layouts) -> None:
        self._columns, self.layouts = columns, layouts
        self._views = {name: self._view(str(number), layouts[name]) for number, name in enumerate(layouts)}

    def __getitem__(self, name: Name) -> Any:
        return self._views[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self._columns, self.layouts)

    def _view(self, file: str, layout: Dense | None) -> Any:
        data = self._columns[file].view(np.uint8)
        if layout is None:
            return _PackedColumn(data.data, self._columns[f"{file}-spans"].reshape(-1, 2))
        count = len(data) // (layout.dtype.itemsize * math.prod(layout.shape))
        return np.ndarray((count, *layout.shape), layout.dtype, data)


class _PackedColumn:
    def __init__(self, heap: memoryview, spans: Int64s) -> None:
        self._heap, self._spans = heap, spans

    def __getitem__(self, rows: Any) -> Any:
        """One value, or an array of objects."""
        spans = self._spans[rows].tolist()
        if isinstance(rows, int):
            return _unpack(self._heap[spans[0] : spans[1]])
        return np.fromiter((_unpack(self._heap[start:end]) for start, end in spans), object, len(spans))


def _pack_array(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise TypeError(f"a {type(value).__name__} is no number, text or array")
    content = value.ravel().tolist() if value.dtype == object else value.tobytes()
    return msgpack.Ext(0, _pack([value.dtype.str, value.shape, content]))


def _unpack_array(code: int, data: memoryview) -> NDArray[Any]:
    dtype, shape, content = _unpack(data)
    flat = np.fromiter(content, object) if isinstance(content, list) else np.frombuffer(content, dtype).copy()
    return flat.reshape(shape)


def _pack(value: Any) -> bytes:
    return msgpack.encode(value, enc_hook=_pack_array)


def _unpack(data: memoryview) -> Any:
    return msgpack.decode(data, ext_hook=_unpack_array)
