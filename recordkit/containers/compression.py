"""Whole-file gzip and zlib, as TensorFlow wraps shards in them."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from typing import Any, Literal

from isal import isal_zlib

from recordkit.core.sample import Defect
from recordkit.storage import RangeReader

Compression = Literal["gzip", "zlib"]
COMPRESSIONS = (None, "gzip", "zlib")

_WINDOW_BITS = {"gzip": 31, "zlib": 15}
_INPUT_STEP = 1 << 16
_OUTPUT_STEP = 1 << 20


def recognise(head: bytes) -> Compression | None:
    if head.startswith(b"\x1f\x8b\x08"):
        return "gzip"
    if len(head) >= 2 and head[0] & 0x8F == 8 and not head[1] & 0x20 and int.from_bytes(head[:2], "big") % 31 == 0:
        return "zlib"
    return None


def compressor(compression: Compression) -> Any:
    # zlib's output is the same on every processor, and isal's is not.
    return zlib.compressobj(1, zlib.DEFLATED, _WINDOW_BITS[compression])


class Inflater:
    """Yields all that can be decompressed, and then sets `fault` if the stream did not end well."""

    def __init__(self, reader: RangeReader, compression: Compression) -> None:
        self._reader, self._compression = reader, compression
        self._input_offset = 0
        self.fault: Defect | None = None

    def __iter__(self) -> Iterator[bytes]:
        given = 0
        try:
            for piece in self._inflate(isal_zlib, None):
                given += len(piece)
                yield piece
            return
        except isal_zlib.error:  # type: ignore[misc]
            pass
        # The call that fails loses its output, sound records included. Go back for them a byte at a time.
        try:
            for piece in self._inflate(zlib, max(0, self._input_offset - _INPUT_STEP)):
                if given < len(piece):
                    yield piece[given:]
                given = max(0, given - len(piece))
        except zlib.error as error:
            cause = str(error).rpartition(": ")[2]
            self.fault = Defect(
                "corrupt-record", f"the {self._compression} stream is damaged ({cause}); nothing after it can be read"
            )

    def _inflate(self, library: Any, careful_from: int | None) -> Iterator[bytes]:
        bits = _WINDOW_BITS[self._compression]
        stream = library.decompressobj(bits)
        streams = 1
        for data in self._input(careful_from):
            while True:
                if stream.eof:
                    if not data:
                        break
                    stream, streams = library.decompressobj(bits), streams + 1
                piece = stream.decompress(data, _OUTPUT_STEP)
                yield piece
                data = stream.unused_data if stream.eof else stream.unconsumed_tail
                if not data and len(piece) < _OUTPUT_STEP:
                    break
        if not stream.eof:
            self.fault = Defect("truncated-file", f"the {self._compression} stream stops before its end")
        elif streams > 1 and self._compression == "zlib":
            self.fault = Defect(
                "corrupt-record", f"{streams} zlib streams are joined, and TensorFlow silently reads only the first"
            )

    def _input(self, careful_from: int | None) -> Iterator[bytes]:
        offset, size = 0, 4 * _INPUT_STEP
        while block := self._reader.read(offset, size):
            for start in range(0, len(block), _INPUT_STEP):
                self._input_offset = offset + start
                data = block[start : start + _INPUT_STEP]
                if careful_from is not None and 0 <= self._input_offset - careful_from <= 2 * _INPUT_STEP:
                    yield from (data[index : index + 1] for index in range(len(data)))
                else:
                    yield data
            offset += len(block)
            size = 8 << 20 if self._reader.is_remote else size
