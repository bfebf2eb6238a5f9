"""Memory for batches that is used again, since the system is slow to hand out and clear new pages."""

from __future__ import annotations

import math
import weakref
from collections import deque

import numpy as np

from recordkit.images.pixels import Pixels

_MOST_SPARE_BLOCKS = 4


class BatchMemory:
    """A block comes back only when nothing refers to its array any more, so a batch that is kept never changes."""

    def __init__(self) -> None:
        self._spare: deque[bytearray] = deque(maxlen=_MOST_SPARE_BLOCKS)

    def take(self, shape: tuple[int, ...]) -> Pixels:
        try:
            block = self._spare.pop()
        except IndexError:
            block = bytearray()
        if len(block) != math.prod(shape):
            block = bytearray(math.prod(shape))
        images: Pixels = np.ndarray(shape, np.uint8, block)
        weakref.finalize(images, self._spare.append, block)
        return images
