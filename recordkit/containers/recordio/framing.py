"""MXNet RecordIO framing: `magic | kind and length | data | padding`, with no checksum."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Iterator

import numpy as np

from recordkit.containers.recordio.header import HEADER, NO_HEADER, Packed, unpack
from recordkit.containers.window import Run, Scanned, Window
from recordkit.core import limits
from recordkit.core.errors import RecordkitError
from recordkit.core.sample import Defect
from recordkit.core.text import plural

MAGIC = b"\x0a\x23\xd7\xce"

PART_HEADER_SIZE = 8
ID_OFFSET = PART_HEADER_SIZE + 8
"""How many bytes after the start of a record the id in its image header lies."""


_PART = struct.Struct("<4sI")
_PART_AND_LABEL = struct.Struct("<4sIIf")
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_LENGTH_BITS = 29
_LENGTH_MASK = (1 << _LENGTH_BITS) - 1
_BLOCK = 1 << 18
_MAGIC_WORD = np.frombuffer(MAGIC, "<u4")
_MAGIC_PATTERN = re.compile(re.escape(MAGIC))


def frame(payload: bytes) -> bytes:
    """The bytes that MXNet writes: split wherever the magic word is aligned, and padded."""
    if len(payload) > _LENGTH_MASK:
        raise RecordkitError(f"a record of {len(payload):,} bytes is over RecordIO's limit of 512 MiB")
    pieces, start = [], 0
    for word in (np.frombuffer(payload, "<u4", len(payload) // 4) == _MAGIC_WORD).nonzero()[0].tolist():
        kind = _MIDDLE if start else _FIRST
        pieces += [_PART.pack(MAGIC, kind << _LENGTH_BITS | 4 * word - start), payload[start : 4 * word]]
        start = 4 * word + 4
    header = _PART.pack(MAGIC, (_LAST if start else _WHOLE) << _LENGTH_BITS | len(payload) - start)
    return b"".join([*pieces, header, payload[start:], bytes(-len(payload) % 4)])


def read_record(window: Window, offset: int) -> tuple[int, bytes | Defect]:
    """The end and the payload of the record at `offset`, with its parts joined."""
    header = window.read(offset, PART_HEADER_SIZE)
    if len(header) == PART_HEADER_SIZE:  # Nearly every record is one small, whole part.
        magic, length = _PART.unpack(header)
        end = offset + PART_HEADER_SIZE + length + -length % 4
        if magic == MAGIC and length < _BLOCK and end <= window.end:
            return end, window.read(offset + PART_HEADER_SIZE, length)
    parts: list[bytes] = []
    start, size = offset, window.end
    while True:
        header = window.read(offset, PART_HEADER_SIZE)
        if len(header) < PART_HEADER_SIZE and MAGIC.startswith(header[:4]):
            return size, _cut(f"at least {plural(offset + PART_HEADER_SIZE - size, 'byte')}")
        if not header.startswith(MAGIC):
            return offset, Defect("corrupt-record", "no RecordIO magic word is where a record should start")
        kind, length = divmod(_PART.unpack(header)[1], 1 << _LENGTH_BITS)
        if kind not in ((_MIDDLE, _LAST) if parts else (_WHOLE, _FIRST)):
            return offset, Defect("corrupt-record", "a part of a split record is out of place")
        end = offset + PART_HEADER_SIZE + length + -length % 4
        if end > size:
            return size, _cut(plural(end - size, "byte"))
        if limits.is_over_record_limit(end - start):
            return end, Defect("record-too-large", limits.describe_record_limit(end - start))
        parts.append(window.read(offset + PART_HEADER_SIZE, length))
        if kind in (_WHOLE, _LAST):
            return end, MAGIC.join(parts)
        offset = end


def read_packed(window: Window, offset: int) -> Packed | Defect:
    _, payload = read_record(window, offset)
    return payload if isinstance(payload, Defect) else unpack(payload) or NO_HEADER


def label_and_body(data: bytes) -> tuple[float, bytes] | None:
    """The first label and the body of the record that `data` starts with. None unless it is there in one part."""
    start = PART_HEADER_SIZE + HEADER.size
    if len(data) < start:
        return None
    magic, length, flag, label = _PART_AND_LABEL.unpack_from(data)
    if magic != MAGIC or not start + 4 * flag < PART_HEADER_SIZE + length <= len(data):
        return None
    if flag:
        label, *others = struct.unpack_from(f"<{flag}f", data, start)
        if not math.isfinite(sum(others)):
            return None
    return label, data[start + 4 * flag : PART_HEADER_SIZE + length]


def find_start(window: Window, offset: int) -> int | None:
    """The next record. It need not be aligned: the file may have lost or gained bytes."""

    def magic_words(chunk: bytes) -> Iterator[int]:
        return (match.start() for match in _MAGIC_PATTERN.finditer(chunk))

    return window.search(magic_words, offset, PART_HEADER_SIZE, lambda part: part[7] >> 5 in (_WHOLE, _FIRST))


def scan_runs(window: Window, offset: int, stop: int | None) -> Iterator[Run | Scanned]:
    """The records that start from `offset` up to `stop`. After damage it goes on at the next magic word."""
    stop = window.end if stop is None else min(stop, window.end)
    are_small = False
    while offset < stop:
        if are_small and (run := _plain_run(window, offset, stop)):
            yield run
            offset = run.edges[-1]
            continue
        end = _swallowed_record(window, offset)
        payload: bytes | Defect
        if end is not None:
            payload = Defect("corrupt-record", "its length reaches into the next record")
        else:
            end, payload = read_record(window, offset)
            if isinstance(payload, Defect) and payload.rule != "record-too-large":
                following = find_start(window, offset + 1)
                end = window.end if following is None else following
                if payload.rule == "corrupt-record":
                    payload = Defect(payload.rule, f"{payload.message}; {plural(end - offset, 'byte')} cannot be read")
                elif following is not None:
                    payload = Defect("corrupt-record", "its length reaches past the end of the file")
        yield offset, end, payload
        offset, are_small = end, end - offset < _BLOCK // 8 and isinstance(payload, bytes)


def _plain_run(window: Window, offset: int, stop: int) -> Run | None:
    """The leading records of one block that are whole, and end just where the next magic word is."""
    block = window.read(offset, _BLOCK)
    words = np.frombuffer(block, "<u4", len(block) // 4)
    starts = np.flatnonzero(words == _MAGIC_WORD)
    if len(starts) < 2 or starts[0]:
        return None
    lengths = words[starts[:-1] + 1].astype(np.int64)  # A part of a split record has a kind, and so a huge length.
    is_plain = (starts[:-1] + 2 + (lengths + 3) // 4 == starts[1:]) & (offset + 4 * starts[:-1] < stop)
    count = len(is_plain) if is_plain.all() else int(is_plain.argmin())
    edges = 4 * starts[: count + 1]
    spans = zip((edges[:-1] + PART_HEADER_SIZE).tolist(), lengths.tolist(), strict=False)
    return Run((offset + edges).tolist(), [block[start : start + length] for start, length in spans]) if count else None


def _swallowed_record(window: Window, offset: int) -> int | None:
    """Where a record starts inside the length that this one claims. With no checksum, only this shows it false."""
    header = window.read(offset, PART_HEADER_SIZE)
    if len(header) < PART_HEADER_SIZE or not header.startswith(MAGIC):
        return None
    length = _PART.unpack(header)[1] & _LENGTH_MASK
    start = offset + PART_HEADER_SIZE
    end = start + length + -length % 4
    for step in range(start, min(end, window.end), 1 << 16):  # In steps, so that a false length costs little.
        data = window.read(step, min(1 << 16, end - step) + 3)
        found = data.find(MAGIC)
        while found >= 0:
            # A writer leaves an unaligned magic word in the data, so that one counts only if this record ends badly.
            if found % 4 == 0 or window.read(end, 4) != (MAGIC if end != window.end else b""):
                return step + found
            found = data.find(MAGIC, found + 1)
    return None


def _cut(missing: str) -> Defect:
    return Defect("truncated-file", f"the file ends inside this record, {missing} short")
