"""TFRecord framing: `uint64 length | masked CRC of it | payload | masked CRC of it`."""

from __future__ import annotations

import functools
import hashlib
import struct
from collections.abc import Callable, Iterator

import numpy as np
from google_crc32c import value as crc32c
from numpy.typing import NDArray

from recordkit.containers.compression import Compression, compressor
from recordkit.containers.window import Run, Window
from recordkit.core import limits
from recordkit.core.errors import RecordkitError
from recordkit.core.sample import Defect
from recordkit.core.text import plural

HEADER_SIZE = 12
FRAME_SIZE = 16

_HEADER = struct.Struct("<QI")
_CRC = struct.Struct("<I")
_MAX_PAYLOAD = (1 << 31) - 1  # protobuf's own limit.
_MASK_DELTA = 0xA282EAD8
_SMALL_RECORD = 4096
_SHORTEST_STREAK = 16
"""After so many sound records in a row, small ones are read in runs."""
_LONGEST_RUN = 2048


def masked_crc(data: bytes) -> int:
    crc: int = crc32c(data)
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) & 0xFFFFFFFF


def payload_size(header: bytes) -> int | None:
    """The length that a header states, or None if it is short or fails its checksum."""
    if len(header) < HEADER_SIZE:
        return None
    size, crc = _HEADER.unpack_from(header)
    return int(size) if crc == masked_crc(header[:8]) else None


def find_start(window: Window, offset: int) -> int | None:
    return window.search(_possible_headers, offset, HEADER_SIZE, lambda data: payload_size(data) is not None)


def _possible_headers(chunk: bytes) -> list[int]:
    """A length under 4 GiB ends in four zeros. The checksum after it rules out plain runs of zeros."""
    is_zero = np.ndarray(len(chunk) - 3, "<u4", chunk, strides=(1,)) == 0  # A word at every byte.
    starts: list[int] = np.flatnonzero(is_zero[4:-4] & ~is_zero[8:]).tolist()
    return starts


def scan_runs(window: Window, offset: int = 0, stop: int | None = None) -> Iterator[Run | tuple[int, int, Defect]]:
    """The records that start from `offset` up to `stop`. After damage it goes on at the next sound header."""
    read, limit = window.read, limits.max_record_bytes()
    first, wasted, streak = offset, 0, 0
    while stop is None or offset < stop:
        header = read(offset, HEADER_SIZE)
        size = payload_size(header)
        # A run grows with the streak, so that little work is lost to one that meets damage.
        is_worth_a_run = streak >= _SHORTEST_STREAK and size is not None and size <= min(_SMALL_RECORD, limit)
        if is_worth_a_run and (run := _sound_run(window, offset, stop, min(4 * streak, _LONGEST_RUN))):
            yield run
            offset, streak = run.edges[-1], streak + len(run.payloads)
            continue
        streak += 1
        if size is None or size > limit:
            if not header:
                break
            following, defect = _bad_header(window, offset, header, size)
        else:
            following = offset + size + FRAME_SIZE
            fits = window.size is None or following <= window.size
            payload = read(offset + HEADER_SIZE, size, offset) if fits else b""
            stored = read(following - 4, 4, offset) if fits else b""
            if stored == _CRC.pack(masked_crc(payload)):
                yield Run([offset, following], [payload], stored)
                offset = following
                continue
            # Looking inside every failed payload for the next header could take quadratic time.
            wasted += len(payload)
            look_inside = wasted <= 4 * (offset - first) + limit
            following, defect = _bad_payload(window, offset, following, len(stored) == 4, look_inside)
        streak = 0
        if window.fault and not read(following, 1) and (defect.rule == "truncated-file" or following >= window.end):
            yield offset, following, window.fault if window.fault.rule == "corrupt-record" else defect
            return
        yield offset, following, defect
        offset = following
    if window.fault and (stop is None or offset < stop):
        yield offset, offset, window.fault


def _sound_run(window: Window, offset: int, stop: int | None, most: int) -> Run | None:
    """The sound small records from `offset` on that the window holds already. NumPy compares their checksums."""
    data, position = window.data, offset - window.start
    last_start = len(data) - FRAME_SIZE if stop is None else min(len(data) - FRAME_SIZE, stop - 1 - window.start)
    if not 0 <= position <= last_start:
        return None
    starts = []
    for _ in range(most):  # Two bytes of each length lead the way. The whole headers are verified below.
        starts.append(position)
        position += data[position] + (data[position + 1] << 8) + FRAME_SIZE
        if position > last_start:
            break
    words: NDArray[np.uint32] = np.ndarray(len(data) - 3, "<u4", data, strides=(1,))
    edges = np.array([*starts, position])
    at, sizes = edges[:-1], np.diff(edges) - FRAME_SIZE
    is_sound = (sizes <= _SMALL_RECORD) & (edges[1:] <= len(data)) & (words[at] == sizes) & (words[at + 4] == 0)
    edges = edges[: _count_leading(is_sound & (words[at + 8] == _length_checksums().take(sizes, mode="clip"))) + 1]
    bounds = zip((edges[:-1] + HEADER_SIZE).tolist(), (edges[1:] - 4).tolist(), strict=True)
    payloads, stored = [data[start:end] for start, end in bounds], words[edges[1:] - 4]
    count = _count_leading(stored == _masked_crcs(payloads))
    return (
        Run((edges[: count + 1] + window.start).tolist(), payloads[:count], stored[:count].tobytes()) if count else None
    )


def _count_leading(truths: NDArray[np.bool_]) -> int:
    return len(truths) if truths.all() else int(truths.argmin())


def _masked_crcs(pieces: list[bytes]) -> NDArray[np.uint32]:
    crcs = np.fromiter(map(crc32c, pieces), np.uint32, len(pieces))
    return (crcs >> np.uint32(15) | crcs << np.uint32(17)) + np.uint32(_MASK_DELTA)


@functools.cache
def _length_checksums() -> NDArray[np.uint32]:
    return _masked_crcs([size.to_bytes(8, "little") for size in range(_SMALL_RECORD + 1)])


def read_record(window: Window, offset: int) -> bytes | Defect:
    """The payload at an offset of a plain file. Unlike a scan, it does not look for where damage ends."""
    size = payload_size(window.read(offset, HEADER_SIZE))
    if size is None:
        return Defect("corrupt-record", "the length is cut short or fails its checksum")
    if offset + size + FRAME_SIZE > window.end:
        return _cut(offset + size + FRAME_SIZE - window.end)
    if limits.is_over_record_limit(size):
        return Defect("record-too-large", limits.describe_record_limit(size))
    payload = window.read(offset + HEADER_SIZE, size)
    is_sound = window.read(offset + HEADER_SIZE + size, 4) == _CRC.pack(masked_crc(payload))
    return payload if is_sound else Defect("corrupt-record", "the payload fails its checksum")


def hop(window: Window) -> list[int] | None:
    """Where each record of a plain file starts, from the headers alone; None if they do not lead to its end."""
    offsets, offset = [], 0
    while (size := payload_size(window.read(offset, HEADER_SIZE))) is not None:
        offsets.append(offset)
        offset += size + FRAME_SIZE
    return offsets if offset == window.size else None


def _bad_header(window: Window, offset: int, header: bytes, size: int | None) -> tuple[int, Defect]:
    if len(header) < HEADER_SIZE:
        message = f"the file ends {plural(len(header), 'byte')} into a header; TensorFlow takes that for a clean end"
        return offset + len(header), Defect("truncated-file", message)
    if size is not None:
        end = offset + size + FRAME_SIZE
        if window.size is not None and end > window.size:
            return _bad_payload(window, offset, end, whole=False, look_inside=True)
        return end, Defect("record-too-large", limits.describe_record_limit(size))
    following = find_start(window, offset + 1)
    where = "the end of the file" if following is None else "the next record"
    following = window.end if following is None else following
    message = f"the length fails its checksum; {plural(following - offset, 'byte')} up to {where} cannot be read"
    return following, Defect("corrupt-record", message)


def _bad_payload(window: Window, offset: int, end: int, whole: bool, look_inside: bool) -> tuple[int, Defect]:
    if whole:
        after = window.read(end, HEADER_SIZE, offset)
        if not after or payload_size(after) is not None or not look_inside:
            return end, Defect("corrupt-record", "the payload fails its checksum")
    # Bytes were lost or added, so the next record does not start where the header says.
    following = find_start(window, offset + 1)
    if following is not None:
        return following, Defect("corrupt-record", "the payload fails its checksum, and its end is out of place")
    if whole:
        return window.end, Defect("corrupt-record", "the payload fails its checksum, and no record follows")
    return window.end, _cut(end - window.end)


def _cut(missing: int) -> Defect:
    return Defect("truncated-file", f"the file ends inside this record, {plural(missing, 'byte')} short")


def digest(crcs: bytes | bytearray) -> str:
    """Identifies a shard's records and their order, at no cost beyond the checksums that they carry."""
    return hashlib.sha256(crcs).hexdigest()


def frame(payload: bytes) -> bytes:
    if len(payload) > _MAX_PAYLOAD:
        raise RecordkitError(f"a record of {len(payload):,} bytes is over the 2 GiB that protobuf can parse")
    length = len(payload).to_bytes(8, "little")
    return b"".join((length, _CRC.pack(masked_crc(length)), payload, _CRC.pack(masked_crc(payload))))


class Writer:
    """Frames payloads and hands the bytes to `write`."""

    def __init__(self, write: Callable[[bytes], object], compression: Compression | None = None) -> None:
        self._write = write
        self._compressor = compressor(compression) if compression else None
        self.size = 0
        self.crcs = bytearray()

    @property
    def records(self) -> int:
        return len(self.crcs) // _CRC.size

    def write(self, payload: bytes) -> None:
        framed = frame(payload)
        self.crcs += framed[-_CRC.size :]
        self._emit(self._compressor.compress(framed) if self._compressor else framed)

    def finish(self) -> None:
        if self._compressor:
            self._emit(self._compressor.flush())

    def _emit(self, data: bytes) -> None:
        self._write(data)
        self.size += len(data)
