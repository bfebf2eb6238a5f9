"""Memory for batches that is used again, since the system is slow to hand out and clear new pages."""

from __future__ import annotations

import math
import weakref
from collections import defaultdict, deque
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_MOST_SPARE_BLOCKS = 4


class BatchMemory:
    """A block comes back only when nothing refers to its array any more, so a batch that is kept never changes."""

    def __init__(self) -> None:
        self._spare: dict[str, deque[bytearray]] = defaultdict(lambda: deque(maxlen=_MOST_SPARE_BLOCKS))

    def take(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        spare, size = self._spare[name], math.prod(shape) * np.dtype(dtype).itemsize
        try:
            block = spare.pop()
        except IndexError:
            block = bytearray()
        if len(block) != size:
            block = bytearray(size)
        array: NDArray[Any] = np.ndarray(shape, dtype, block)
        weakref.finalize(array, spare.append, block)
        return array
