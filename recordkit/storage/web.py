"""Plain HTTP servers, which may tell no size and serve no ranges. A file on such a server is downloaded once."""

from __future__ import annotations

import functools
import os
import tempfile
from typing import IO, Any

from recordkit.core.sample import StoredFile
from recordkit.storage import remote


def stat(url: str) -> StoredFile:
    details = remote.details_of(url)
    file = remote.stored_file(url, details)
    if details["size"] is None:
        return StoredFile(url, os.path.getsize(_download(url, file.stamp).name), file.stamp)
    return file


def local_copy(file: StoredFile) -> IO[bytes] | None:
    """A temporary copy of the file, or None if its server serves ranges and so none is needed."""
    return None if _serves_ranges(file) else _download(file.path, file.stamp)


@functools.lru_cache(maxsize=4096)
def _serves_ranges(file: StoredFile) -> bool:
    def read_second_byte(client: Any, path: str) -> bool:
        try:
            with client.open(path, "rb", size=file.size, cache_type="none") as opened:
                opened.seek(1)
                opened.read(1)
        except ValueError:  # This is how fsspec says that the whole file was about to come.
            return False
        return True

    return file.size < 2 or remote.call(file.path, read_second_byte)


@functools.lru_cache(maxsize=64)
def _download(url: str, stamp: str) -> IO[bytes]:
    """The copy is deleted once it has left this cache and no reader holds it."""
    copy = tempfile.NamedTemporaryFile(prefix="recordkit-")  # noqa: SIM115
    remote.call(url, lambda client, path: client.get_file(path, copy.name))
    return copy
