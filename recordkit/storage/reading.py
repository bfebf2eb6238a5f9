"""Reading whole files, and ranges of them."""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Callable
from typing import Any

from recordkit.core import limits
from recordkit.core.errors import MissingFileError, errors_about
from recordkit.core.sample import StoredFile
from recordkit.core.text import decode_text, numbered_lines
from recordkit.storage import remote, web
from recordkit.storage.failures import NO_SUCH_FILE, changed, failure
from recordkit.storage.paths import is_remote, is_slow, is_zip_member

_READ_ONLY = os.O_RDONLY | getattr(os, "O_BINARY", 0)


class OverLimitError(ValueError):
    def __init__(self, size: int, limit: int) -> None:
        shown = f"{limit >> 30} GB" if limit >> 30 else f"{limit >> 20} MB"
        super().__init__(f"the file is over the limit of {shown} for its kind")
        self.size = size


def read_bytes(path: str, limit: int | None = None) -> bytes:
    """Raises OverLimitError, before it gives memory to a file of more than `limit` bytes."""
    if limit is not None and is_zip_member(path) and (size := remote.details_of(path)["size"]) > limit:
        raise OverLimitError(size, limit)
    if is_remote(path):
        data = bytes(remote.call(path, lambda client, key: client.cat_file(key)))
        size = len(data)
    else:
        try:
            descriptor = os.open(path, _READ_ONLY)
            try:
                size = os.fstat(descriptor).st_size
                data = os.read(descriptor, size + 1) if limit is None or size <= limit else b""
                while (
                    len(data) != size
                    and data
                    and (more := os.read(descriptor, 1 << 30 if len(data) < size else 1 << 20))
                ):
                    data += more  # One read gives at most 2 GB, and a pipe has no size.
            finally:
                os.close(descriptor)
        except OSError as error:
            if error.errno in NO_SUCH_FILE:
                raise MissingFileError(f"{path}: {error.strerror}") from error
            raise failure(path, error) from error
        except UnicodeEncodeError:
            raise MissingFileError(f"{path}: this locale cannot spell the name; set PYTHONUTF8=1") from None
    if limit is not None and size > limit:
        raise OverLimitError(size, limit)
    return data


def read_text(path: str, encoding_of: Callable[[bytes], str | None] = lambda data: None) -> str:
    """The content of a text file. Raises ValueError if it is too large or cannot be decoded."""
    data = read_bytes(path, limits.MAX_TEXT_BYTES)
    return decode_text(data, encoding_of(data))


def read_lines(path: str) -> list[tuple[int, str]]:
    """The lines that are not blank, with their numbers. Raises a RecordkitError that names the file."""
    with errors_about(path):
        return numbered_lines(read_text(path))


def read_listing(path: str) -> bytes:
    """The bytes of a file that lists a whole dataset. Raises ValueError if it is too large."""
    return read_bytes(path, limits.MAX_LISTING_BYTES)


class RangeReader:
    """Reads by position, safe under threads, fork and pickling. It opens the file on first use."""

    def __init__(self, file: StoredFile) -> None:
        self._descriptors: list[int] = []
        self._file, self.path, self.size = file, file.path, file.size
        self._copy = web.local_copy(file) if remote.is_web(file.path) else None
        self._is_url = is_remote(file.path) and self._copy is None
        self.is_remote = self._is_url and is_slow(file.path)
        self._lock = threading.Lock()

    def read(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes; fewer only at the end of the file. Raises StorageError if the file has been cut."""
        size = min(size, self.size - offset)
        if size <= 0:
            return b""
        if self._is_url:
            return remote.read_range(self.path, offset, offset + size)
        try:
            if not self._descriptors:  # Threads that race here open it twice; `close` closes both.
                self._descriptors.append(os.open(self._copy.path if self._copy else self.path, _READ_ONLY))
            if hasattr(os, "pread"):
                data = os.pread(self._descriptors[0], size, offset)
            else:
                with self._lock:  # Windows has no pread, and no fork that could share the position.
                    os.lseek(self._descriptors[0], offset, os.SEEK_SET)
                    data = os.read(self._descriptors[0], size)
        except OSError as error:
            raise failure(self.path, error) from error
        if len(data) < size:
            raise changed(self.path)
        return data

    def close(self, _close: Callable[[int], None] = os.close) -> None:  # Bound early, for interpreter shutdown.
        while self._descriptors:
            _close(self._descriptors.pop())

    __del__ = close

    def __reduce__(self) -> tuple[type[RangeReader], tuple[StoredFile]]:
        return RangeReader, (self._file,)


class ReaderFile(io.RawIOBase):
    """A stored file as the file object that libraries want. Each has a position of its own."""

    def __init__(self, reader: RangeReader, position: int = 0) -> None:
        self._reader, self._position = reader, position

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._reader.size)[whence])
        return self._position

    def read(self, size: int = -1) -> bytes:
        data = self._reader.read(self._position, self._reader.size if size < 0 else size)
        self._position += len(data)
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
