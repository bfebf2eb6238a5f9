"""What the two framings share: what a scan yields, and a moving window on a file's bytes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from recordkit.containers.compression import Compression, Inflater
from recordkit.core.sample import Defect
from recordkit.storage import RangeReader

Scanned = tuple[int, int, bytes | Defect]
"""Where a record starts, where the next one does, and its payload or what is wrong with it."""

_LOCAL_BLOCK = 1 << 16
_REMOTE_BLOCK = 8 << 20
_BETWEEN_RECORDS = 64
"""Enough for the end of one frame and the header of the next."""


class Run(NamedTuple):
    """Sound records that follow one another."""

    edges: list[int]
    """Where each starts, and where the last one ends."""
    payloads: list[bytes]
    checksums: bytes = b""
    """The stored checksum of each payload, in a format that has them."""


class Window:
    """A file's bytes after decompression, read ahead in blocks."""

    def __init__(self, reader: RangeReader, compression: Compression | None = None, block: int | None = None) -> None:
        self._reader = reader
        self._inflater = Inflater(reader, compression) if compression else None
        self._pieces = iter(self._inflater) if self._inflater else None
        self.block = block or (_REMOTE_BLOCK if reader.is_remote else _LOCAL_BLOCK)
        self._ahead = self.block
        self.size = None if compression else reader.size
        """The size in bytes, or None for compressed data."""
        self.start = 0
        self.data = b""

    @classmethod
    def for_one_record(cls, reader: RangeReader) -> Window:
        """For random access: one read brings the header and, mostly, all of a small record."""
        return cls(reader, None, 1 << 18 if reader.is_remote else 1 << 13)

    def read(self, offset: int, size: int, keep: int | None = None) -> bytes:
        """Up to `size` bytes at `offset`. Compressed data before `keep`, or else before `offset`, is forgotten."""
        position = offset - self.start
        if position < 0 or position + size > len(self.data):
            if self._pieces is not None:
                self._advance(self._pieces, offset if keep is None else keep, offset + size)
            elif size >= self.block // 2 and (size >= self.block or not self._reader.is_remote):
                self._ahead = _BETWEEN_RECORDS  # The next record is likely to be large too.
                return self._reader.read(offset, size)  # Large records skip the copy through the window.
            else:
                self.start, self.data = offset, self._reader.read(offset, max(size, self._ahead))
                self._ahead = self.block
            position = offset - self.start
        return self.data[position : position + size]

    def search(
        self, candidates: Callable[[bytes], Iterable[int]], offset: int, reach: int, accept: Callable[[bytes], bool]
    ) -> int | None:
        """The first position from `offset` on whose `reach` bytes are accepted, of those that `candidates` gives."""
        step = 1 << 10
        while len(chunk := self.read(offset, step + reach)) >= reach:
            for start in candidates(chunk):
                if start + reach <= len(chunk) and accept(chunk[start : start + reach]):
                    return offset + start
            offset += step
            step = min(2 * step, 1 << 18)
        return None

    @property
    def end(self) -> int:
        """The size of the data, once a read has reached it."""
        return self.start + len(self.data) if self.size is None else self.size

    @property
    def fault(self) -> Defect | None:
        """What was wrong with the compressed stream, once a read has reached its end."""
        return self._inflater.fault if self._inflater else None

    def _advance(self, source: Iterator[bytes], keep: int, wanted: int) -> None:
        pieces, reached = [self.data[max(0, keep - self.start) :]], self.start + len(self.data)
        while reached < wanted and (piece := next(source, None)) is not None:
            if reached + len(piece) > keep:
                pieces.append(piece[max(0, keep - reached) :])
            reached += len(piece)
        self.data = b"".join(pieces)
        self.start = reached - len(self.data)
