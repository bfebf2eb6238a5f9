"""Writing a .rec with its index, and InsightFace's header and identity records."""

from __future__ import annotations

import itertools
from array import array
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from recordkit.containers import recordio


class PackWriter:
    def __init__(self, write: Callable[[bytes | bytearray], object]) -> None:
        self._write = write
        self.size = 0
        self.keys, self.offsets = array("q"), array("q")

    def write(self, key: int, payload: bytes) -> None:
        self.write_framed([key], [0], [recordio.frame(payload)])

    def write_framed(self, keys: Sequence[int], offsets: Sequence[int], blocks: Iterable[bytes | bytearray]) -> None:
        """Append records that are framed already; `offsets` are those within the joined `blocks`."""
        self.keys.extend(keys)
        self.offsets.extend([self.size + offset for offset in offsets])
        for block in blocks:
            self._write(block)
            self.size += len(block)

    def write_ranges(self, labels: Sequence[float]) -> None:
        """Finish an InsightFace pack whose images have the keys from 1, and these labels."""
        starts = [1, *(np.flatnonzero(np.diff(labels)) + 2).tolist()]
        first_identity = len(labels) + 1
        self.write(0, recordio.pack([first_identity, first_identity + len(starts)], 0, b""))
        for key, keys in enumerate(itertools.pairwise([*starts, first_identity]), first_identity):
            self.write(key, recordio.pack(keys, key, b""))
