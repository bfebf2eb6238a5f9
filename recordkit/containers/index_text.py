"""Index files: two whole numbers a line. A .rec's are `KEY<TAB>OFFSET`; a shard's are `OFFSET SIZE`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

import numpy as np

from recordkit import storage
from recordkit.containers.cache import Int64s
from recordkit.core import limits
from recordkit.core.errors import RecordkitError
from recordkit.core.sample import StoredFile
from recordkit.core.text import decode_text, is_plain_utf8, quoted

_CHUNK = 1 << 18
_LINE = re.compile(rb"\s*(-?\d{1,18})\s+(\d{1,18})(?:\s.*)?")


class BadIndexError(RecordkitError):
    """An index file cannot be parsed."""


def read_pairs(file: StoredFile) -> Iterator[Int64s]:
    """The lines, as arrays of shape (n, 2)."""
    line = 1
    for chunk in _whole_lines(file):
        pairs = _parse_regular(chunk)
        yield _parse_any(chunk, file.path, line) if pairs is None else pairs
        line += chunk.count(b"\n") if pairs is None else len(pairs)


def write_pairs(path: str, first: Sequence[int] | Int64s, second: Sequence[int] | Int64s, separator: str) -> None:
    with storage.open_output(path) as write:
        for start in range(0, len(first), _CHUNK):
            pairs = np.column_stack([first[start : start + _CHUNK], second[start : start + _CHUNK]])
            write((f"%d{separator}%d\n" * len(pairs) % tuple(pairs.ravel().tolist())).encode())


def _whole_lines(file: StoredFile) -> Iterator[bytes]:
    reader = storage.RangeReader(file)
    if not is_plain_utf8(reader.read(0, 4)) and file.size <= limits.MAX_TEXT_BYTES:
        try:
            yield decode_text(reader.read(0, file.size)).encode() + b"\n"
        except ValueError as error:
            raise BadIndexError(f"{file.path}: {error}") from None
        return
    rest, step = b"", 8 << 20 if reader.is_remote else _CHUNK
    for offset in range(0, file.size, step):
        data = rest + reader.read(offset, step)
        end = data.rfind(b"\n") + 1 or len(data)
        rest = data[end:]
        yield data[:end]
    if rest:
        yield rest + b"\n"


def _parse_regular(chunk: bytes) -> Int64s | None:
    """The lines as MXNet and DALI write them, or None if any differs."""
    separators = chunk.translate(None, b"0123456789")
    lines = len(separators) // 2
    if separators not in (b"\t\n" * lines, b" \n" * lines) or not chunk[:1].isdigit():
        return None
    numbers = np.fromstring(chunk, np.int64, sep=" ")
    if len(numbers) != 2 * lines or numbers.max() >= 10**18:
        return None
    return numbers.reshape(lines, 2)


def _parse_any(chunk: bytes, path: str, first_line: int) -> Int64s:
    pairs = []
    for number, line in enumerate(chunk.splitlines(), first_line):
        if match := _LINE.fullmatch(line):
            pairs.append((int(match[1]), int(match[2])))
        elif line.strip():
            text = quoted(line[:80].decode(errors="replace"))
            raise BadIndexError(f"{path}: line {number} is {text}, not two whole numbers")
    return np.array(pairs, np.int64).reshape(-1, 2)
