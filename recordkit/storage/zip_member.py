"""Reading one file in a zip, whole or by range, in time that is linear in its size."""

from __future__ import annotations

import contextlib
import functools
import io
import lzma
import os
import struct
import tempfile
import threading
import zipfile
import zlib
from collections import Counter, OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, cast

from recordkit.core.errors import StorageError
from recordkit.storage.reading import RangeReader, ReaderFile

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ROOM_FOR_HEADER = 1024
_LARGEST_FETCH = 8 << 20
_STEP = 1 << 20
_MOST_CURSORS = 16
_MOST_PASSES = 3
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)


class _InSips(io.BufferedReader):
    """`zipfile` inflates all that it is given of bzip2 and LZMA, however large that becomes."""

    def read(self, size: int | None = -1) -> bytes:
        return super().read(min(size or 0, 64))


@dataclass(eq=False)
class Member:
    archive: RangeReader
    info: zipfile.ZipInfo

    def read(self) -> bytes:
        """Read the whole member with one request, and check its checksum."""
        with self._blaming_damage():
            stream = self.open(fetch=self.archive.size)
            return b"".join(iter(lambda: stream.read(_LARGEST_FETCH), b""))

    def read_range(self, start: int, stop: int) -> bytes:
        with self._blaming_damage():
            if self.info.compress_type == zipfile.ZIP_STORED:
                return self.archive.read(self._data_offset + start, max(0, min(stop, self.info.file_size) - start))
            return _inflated(os.getpid()).read(self, start, stop)

    def open(self, fetch: int = _STEP) -> IO[bytes]:
        """Its content. Each request to the archive is for up to `fetch` bytes, unless more are wanted at once."""
        file = self._after_header(min(fetch, self.info.compress_size + _ROOM_FOR_HEADER))
        return cast(IO[bytes], zipfile.ZipExtFile(file, "r", self.info))

    @functools.cached_property
    def _data_offset(self) -> int:
        return self._after_header(_LOCAL_HEADER.size).tell()

    def _after_header(self, fetch: int) -> IO[bytes]:
        if self.info.flag_bits & 1:
            raise StorageError(f"{self.archive.path} is protected by a password; unpack it first")
        if self.info.compress_type not in _METHODS:
            method = zipfile.compressor_names.get(self.info.compress_type, "an unknown method")  # type: ignore[attr-defined]
            raise StorageError(f"{self.archive.path} is compressed with {method}, which is not read; unpack it first")
        buffered = _InSips if self.info.compress_type in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA) else io.BufferedReader
        file = buffered(ReaderFile(self.archive, max(0, self.info.header_offset)), fetch)
        signature, name_size, extra_size = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
        if signature != b"PK\x03\x04":
            raise zipfile.BadZipFile("it is not where the zip's directory says")
        file.seek(name_size + extra_size, os.SEEK_CUR)
        return file

    @contextlib.contextmanager
    def _blaming_damage(self) -> Iterator[None]:
        try:
            yield
        except StorageError:
            raise
        except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, struct.error, EOFError, OSError) as error:
            raise StorageError(
                f"{self.archive.path} is damaged at {self.info.filename}: {error or 'it ends early'}. "
                "Download it or make it again."
            ) from error


@dataclass
class _Cursor:
    """A member that is being inflated, and the last bytes that came out of it."""

    stream: IO[bytes]
    start: int = 0
    data: bytearray = field(default_factory=bytearray)


class _Inflated:
    """What one process has inflated.

    Compressed data can only be read from its start. A reader that moves forward goes on where it stopped. One that
    jumps back starts again, until that has cost a few passes; then the member is inflated into a temporary file.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cursors: OrderedDict[Member, _Cursor] = OrderedDict()
        self._work: Counter[Member] = Counter()
        self._spooled: dict[Member, int] = {}

    def read(self, member: Member, start: int, stop: int) -> bytes:
        stop = min(stop, member.info.file_size)
        with self._lock:
            cursor = self._cursors.pop(member, None)
            if cursor is None or start < cursor.start:
                if self._work[member] >= (_MOST_PASSES - 1) * max(member.info.file_size, _STEP):
                    return self._read_spooled(member, start, stop)
                cursor = _Cursor(member.open())
            self._advance(member, cursor, start, stop)
            self._cursors[member] = cursor
            if len(self._cursors) > _MOST_CURSORS:
                self._cursors.popitem(last=False)
            return bytes(memoryview(cursor.data)[start - cursor.start : stop - cursor.start])

    def _advance(self, member: Member, cursor: _Cursor, start: int, stop: int) -> None:
        while (reached := cursor.start + len(cursor.data)) < stop:
            piece = cursor.stream.read(min(stop - reached, _LARGEST_FETCH))
            if not piece:
                raise EOFError
            self._work[member] += len(piece)
            cursor.data += piece
            # Some bytes before `start` are kept, since readers often step back a little.
            spent = min(max(0, start - _STEP - cursor.start), len(cursor.data))
            del cursor.data[:spent]
            cursor.start += spent

    @functools.cached_property
    def _spool(self) -> IO[bytes]:
        return tempfile.TemporaryFile(prefix="recordkit-")

    def _read_spooled(self, member: Member, start: int, stop: int) -> bytes:
        if member not in self._spooled:
            offset, stream = self._spool.seek(0, os.SEEK_END), member.open()
            while piece := stream.read(_STEP):
                try:
                    self._spool.write(piece)
                    self._spool.flush()
                except OSError as error:
                    raise StorageError(f"{tempfile.gettempdir()}: {error.strerror}; set TMPDIR to another") from error
            self._spooled[member] = offset
        self._spool.seek(self._spooled[member] + start)
        return self._spool.read(max(0, stop - start))


@functools.cache
def _inflated(process: int) -> _Inflated:
    """The process id is the key, so that no position in a stream or a file is shared across a fork."""
    return _Inflated()
