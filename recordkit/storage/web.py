"""Plain HTTP servers, which may tell no size and serve no ranges. A file on such a server is downloaded once."""

from __future__ import annotations

import contextlib
import functools
import os
import tempfile
import weakref
from typing import Any

from recordkit.core.sample import StoredFile
from recordkit.storage import remote
from recordkit.storage.paths import suffix


class Download:
    """A file that is deleted once nothing refers to this. It is not held open, since Windows lets nobody else in."""

    def __init__(self, url: str) -> None:
        descriptor, self.path = tempfile.mkstemp(prefix="recordkit-")
        os.close(descriptor)
        weakref.finalize(self, _remove, self.path, os.getpid())
        remote.call(url, lambda client, path: client.get_file(path, self.path))


def _remove(path: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked worker ends before its parent has finished with the file.
        with contextlib.suppress(OSError):
            os.remove(path)


def stat(url: str) -> StoredFile:
    details = remote.details_of(url)
    file = remote.stored_file(url, details)
    if details["size"] is None:
        return StoredFile(url, os.path.getsize(_download(url, file.stamp).path), file.stamp)
    return file


def is_stand_in(url: str) -> bool:
    """Whether the server gives a page in place of this file, as some do for every path that they lack."""
    return remote.details_of(url).get("mimetype") == "text/html" and suffix(url) not in (".html", ".htm")


def local_copy(file: StoredFile) -> Download | None:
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
def _download(url: str, stamp: str) -> Download:
    """The copy is deleted once it has left this cache and no reader holds it."""
    return Download(url)
