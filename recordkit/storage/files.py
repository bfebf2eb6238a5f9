"""Reading, listing and writing."""

from __future__ import annotations

import contextlib
import glob as local_glob
import os
import shutil
import threading
import uuid
from collections.abc import Callable, Iterator
from stat import S_ISREG
from typing import IO

from recordkit.core import limits
from recordkit.core.errors import MissingFileError, StorageError
from recordkit.core.sample import StoredFile
from recordkit.core.text import decode_text
from recordkit.storage import remote
from recordkit.storage.paths import is_remote, join, name, parent

Write = Callable[[bytes | bytearray], object]

_READ_ONLY = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_UPLOAD_PART_BYTES = 32 << 20


class OverLimitError(Exception):
    def __init__(self, size: int) -> None:
        self.size = size


def _failure(path: str, error: OSError) -> StorageError:
    kind = MissingFileError if isinstance(error, FileNotFoundError) else StorageError
    return kind(f"{path}: {error.strerror or error}")


@contextlib.contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_remote(path):
            raise remote.failure(path, error) from error
        if isinstance(error, OSError):
            raise _failure(path, error) from error
        raise


def _is_hidden(entry: str) -> bool:
    """Dot files include macOS's `._` twins, notebook checkpoints and our own unfinished output."""
    return entry.startswith(".") or entry == "__MACOSX"


def _stored(path: str, status: os.stat_result) -> StoredFile:
    return StoredFile(path, status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}")


def stat(path: str) -> StoredFile | None:
    """None unless `path` is a regular file."""
    try:
        if is_remote(path):
            details = remote.call(path, lambda client: client.info(path))
            return remote.stored_file(path, details) if details["type"] == "file" else None
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except StorageError:
        raise
    except OSError as error:
        raise _failure(path, error) from error
    return _stored(path, status) if S_ISREG(status.st_mode) else None


def is_file(path: str) -> bool:
    return stat(path) is not None if is_remote(path) else os.path.isfile(path)


def is_folder(path: str) -> bool:
    if not is_remote(path):
        return os.path.isdir(path)
    try:
        return bool(remote.call(path, lambda client: client.info(path))["type"] == "directory")
    except MissingFileError:
        return False


def list_folder(folder: str) -> list[str]:
    """The names of the visible files and folders in `folder`; none if it is absent."""
    if not is_folder(folder):
        return []
    if is_remote(folder):
        names = [name(path.rstrip("/")) for path in remote.call(folder, lambda client: client.ls(folder, detail=False))]
    else:
        with _blaming(folder):
            names = os.listdir(folder)
    return sorted(entry for entry in names if not _is_hidden(entry))


def walk(folder: str) -> dict[str, StoredFile]:
    """The visible files below `folder`, by relative path and in its order."""
    prefix = "" if folder == "." else folder.rstrip("/") + "/"
    found: dict[str, StoredFile] = {}
    if is_remote(folder):
        for path, details in remote.find(folder):
            if path and not path.endswith("/") and not any(map(_is_hidden, path.split("/"))):
                found[path] = remote.stored_file(prefix + path, details)
        return dict(sorted(found.items()))
    pending: list[tuple[str, tuple[str, ...]]] = [("", (os.path.realpath(folder),))]
    while pending:
        below, ancestors = pending.pop()
        with _blaming(prefix + below), os.scandir(prefix + below or ".") as entries:
            for entry in entries:
                if _is_hidden(entry.name):
                    continue
                path = below + entry.name
                if entry.is_file():
                    found[path] = _stored(prefix + path, entry.stat())
                elif entry.is_dir():
                    real = os.path.realpath(entry.path) if entry.is_symlink() else join(ancestors[-1], entry.name)
                    if real not in ancestors:  # A link back up would never end.
                        pending.append((path + "/", (*ancestors, real)))
    return {path: found[path] for path in sorted(found)}


def glob(pattern: str) -> list[str]:
    if is_remote(pattern):
        scheme = pattern.partition("://")[0]
        found = remote.call(pattern, lambda client: client.glob(pattern))
        return sorted(f"{scheme}://{path}" for path in found if not any(map(_is_hidden, path.split("/"))))
    return sorted(path.replace(os.sep, "/") for path in local_glob.glob(pattern, recursive=True))


def read_bytes(path: str, limit: int | None = None) -> bytes:
    """Raises OverLimitError, before it gives memory to a file of more than `limit` bytes."""
    if is_remote(path):
        data = bytes(remote.call(path, lambda client: client.cat_file(path)))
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
            raise _failure(path, error) from error
        except UnicodeEncodeError:
            raise MissingFileError(f"{path}: this locale cannot spell the name; set PYTHONUTF8=1") from None
    if limit is not None and size > limit:
        raise OverLimitError(size)
    return data


def read_text(path: str, encoding_of: Callable[[bytes], str | None] = lambda data: None) -> str:
    """A small text file, decoded. Raises ValueError if it is neither."""
    try:
        data = read_bytes(path, limits.MAX_TEXT_BYTES)
    except OverLimitError:
        raise ValueError(f"the file is over the limit of {limits.MAX_TEXT_BYTES >> 20} MB for its kind") from None
    return decode_text(data, encoding_of(data))


class RangeReader:
    """Reads by position, safe under threads, fork and pickling. It opens the file on first use."""

    def __init__(self, file: StoredFile) -> None:
        self.path, self.size = file.path, file.size
        self.is_remote = is_remote(file.path)
        self._descriptors: list[int] = []
        self._lock = threading.Lock()

    def read(self, offset: int, size: int) -> bytes:
        """Up to `size` bytes; fewer only at the end of the file."""
        size = min(size, self.size - offset)
        if size <= 0:
            return b""
        if self.is_remote:
            return remote.read_range(self.path, offset, offset + size)
        try:
            if not self._descriptors:  # Threads that race here open it twice; `close` closes both.
                self._descriptors.append(os.open(self.path, _READ_ONLY))
            if hasattr(os, "pread"):
                return os.pread(self._descriptors[0], size, offset)
            with self._lock:  # Windows has no pread, and no fork that could share the position.
                os.lseek(self._descriptors[0], offset, os.SEEK_SET)
                return os.read(self._descriptors[0], size)
        except OSError as error:
            raise _failure(self.path, error) from error

    def close(self, _close: Callable[[int], None] = os.close) -> None:  # Bound early, for interpreter shutdown.
        while self._descriptors:
            _close(self._descriptors.pop())

    __del__ = close

    def __reduce__(self) -> tuple[type[RangeReader], tuple[StoredFile]]:
        return RangeReader, (StoredFile(self.path, self.size),)


@contextlib.contextmanager
def open_output(path: str) -> Iterator[Write]:
    """A function that appends to `path`, which appears only once the block ends without an error."""

    def write(data: bytes | bytearray) -> None:
        try:
            file.write(data)
        except Exception:
            with _blaming(path):
                raise

    temporary = join(parent(path), f".{uuid.uuid4().hex}.partial")
    if is_remote(path):
        file = remote.call(path, lambda client: client.open(path, "wb", _UPLOAD_PART_BYTES, autocommit=False))
    else:
        with _blaming(path):
            file = open(temporary, "wb", buffering=1 << 16)  # noqa: SIM115
    try:
        yield write
        with _blaming(path):
            file.close()
            if is_remote(path):
                file.commit()
            else:
                os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(Exception):
            file.discard() if is_remote(path) else file.close()
        if not is_remote(path):
            remove(temporary)
        raise


def open_in_place(path: str) -> IO[bytes]:
    """For the stand-in of MXNet's writer, whose callers may never close it."""
    with _blaming(path):
        file: IO[bytes] = remote.filesystem(path).open(path, "wb") if is_remote(path) else open(path, "wb")  # noqa: SIM115
    return file


def write_bytes(path: str, data: bytes) -> None:
    if is_remote(path):
        remote.call(path, lambda client: client.pipe_file(path, data))
        return
    with open_output(path) as write:
        write(data)


def make_folder(path: str) -> None:
    """Object stores have no folders, and a missing bucket is not ours to create."""
    if not is_remote(path):
        with _blaming(path):
            os.makedirs(path, exist_ok=True)
    elif not remote.is_object_store(path):
        remote.call(path, lambda client: client.makedirs(path, exist_ok=True))


def move(source: str, target: str) -> None:
    """Replace `target` by the file or folder `source`."""
    folder = is_folder(source)
    if folder:
        remove(target)
    make_folder(parent(target))
    if not is_remote(source):
        with _blaming(target):
            os.replace(source, target)
    elif folder:
        for path, _ in remote.find(source):
            _copy_remote(f"{source}/{path}", f"{target}/{path}")
    else:
        _copy_remote(source, target)
    remove(source)


def _copy_remote(source: str, target: str) -> None:
    make_folder(parent(target))
    remote.call(target, lambda client: client.cp_file(source, target))


def remove(path: str) -> None:
    """Remove a file or a whole folder, if it is there."""
    if is_remote(path):
        for inner, _ in remote.find(path) if is_folder(path) else ():
            _remove_remote(f"{path}/{inner}")
        if is_file(path):
            _remove_remote(path)
        return
    with _blaming(path), contextlib.suppress(FileNotFoundError):
        shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)


def _remove_remote(path: str) -> None:
    remote.call(path, lambda client: client.rm_file(path))
