"""Turning any failure into a StorageError that names its path."""

from __future__ import annotations

import contextlib
import errno
from collections.abc import Iterator

from recordkit.core.errors import MissingFileError, StorageError, UsageError
from recordkit.storage import remote
from recordkit.storage.paths import is_remote

NO_SUCH_FILE = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ENAMETOOLONG)
"""What the system answers to a path that names no file. That is the fault of whoever gave the path, not the disk's."""


def failure(path: str, error: OSError) -> StorageError:
    kind = MissingFileError if isinstance(error, FileNotFoundError) else StorageError
    return kind(f"{path}: {error.strerror or error}")


def changed(path: str) -> StorageError:
    return StorageError(f"{path}: the file changed while it was being read. Let its writer finish, and run this again.")


@contextlib.contextmanager
def blaming(path: str) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        if is_remote(path):
            raise remote.failure(path, error) from error
        if isinstance(error, OSError):
            raise failure(path, error) from error
        raise
