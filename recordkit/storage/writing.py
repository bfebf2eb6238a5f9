"""Writing, moving and removing."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO

from recordkit.core.errors import UsageError
from recordkit.storage import remote
from recordkit.storage.failures import blaming, failure
from recordkit.storage.listing import is_file, is_folder
from recordkit.storage.paths import is_remote, join, parent, split_url

Write = Callable[[bytes | bytearray], object]

SMALLEST_PART_BYTES = 32 << 20
_MOST_PARTS = 5000  # Object stores allow 10,000. The rest is room for an object that outgrows its estimate.
_SYNC_THREADS = 16


def part_size(object_size: int) -> int:
    return max(SMALLEST_PART_BYTES, -(-object_size // _MOST_PARTS))


def open_output(path: str, expected_size: int = 0) -> contextlib.AbstractContextManager[Write]:
    """Gives a function that appends to `path`, which appears only once the block ends without an error."""
    _require_writable(path)
    return _upload(path, part_size(expected_size)) if is_remote(path) else _write_locally(path)


@contextlib.contextmanager
def _write_locally(path: str) -> Iterator[Write]:
    def write(data: bytes | bytearray) -> None:
        try:
            file.write(data)
        except OSError as error:
            raise failure(path, error) from error

    temporary = join(parent(path), f".{uuid.uuid4().hex}.partial")
    with blaming(path):
        file = open(temporary, "wb", buffering=1 << 16)  # noqa: SIM115
    try:
        yield write
        with blaming(path):
            file.close()
            os.replace(temporary, path)
    except BaseException:
        with contextlib.suppress(OSError):
            file.close()
        remove(temporary)
        raise


@contextlib.contextmanager
def _upload(url: str, part: int) -> Iterator[Write]:
    def write(data: bytes | bytearray) -> None:
        # fsspec sends all that it holds once it holds a part, and Cloudflare R2 wants all parts to be of one size.
        rest = memoryview(data)
        with blaming(url):
            while rest:
                room = part - file.tell() % part
                file.write(rest[:room])
                rest = rest[room:]

    file = remote.call(url, lambda client, path: client.open(path, "wb", block_size=part, autocommit=False))
    try:
        yield write
        with blaming(url):
            file.close()
            file.commit()
    except BaseException:
        with contextlib.suppress(Exception):
            file.discard()
        raise


def sync(paths: Iterable[str]) -> None:
    """Return once these local files and folders are on the disk, so that a power cut cannot undo them."""
    with ThreadPoolExecutor(_SYNC_THREADS) as threads:  # Together they share the file system's journal commits.
        list(threads.map(_sync, [path for path in paths if not is_remote(path)]))


def _sync(path: str) -> None:
    if os.name == "nt" and os.path.isdir(path):
        return  # Windows cannot open a folder.
    with blaming(path):
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network file systems have no sync.
                raise
        finally:
            os.close(descriptor)


def open_in_place(path: str) -> IO[bytes]:
    """Open a file under its final name. MXNet's writer needs this, since its callers may never close it."""
    _require_writable(path)
    with blaming(path):
        if not is_remote(path):
            return open(path, "wb")
        file: IO[bytes] = remote.call(path, lambda client, key: client.open(key, "wb"))
    return file


def write_bytes(path: str, data: bytes) -> None:
    _require_writable(path)
    if is_remote(path):
        remote.call(path, lambda client, key: client.pipe_file(key, data))
        return
    with open_output(path) as write:
        write(data)


def make_folder(path: str) -> None:
    """Object stores have no folders, and a missing bucket is not ours to create."""
    _require_writable(path)
    if not is_remote(path):
        with blaming(path):
            os.makedirs(path, exist_ok=True)
    elif not remote.is_object_store(path):
        remote.call(path, lambda client, key: client.makedirs(key, exist_ok=True))


def move(source: str, target: str) -> None:
    """Replace the file `target` by the file `source`."""
    make_folder(parent(target))
    if not is_remote(source):
        with blaming(target):
            os.replace(source, target)
        return
    # s3fs copies in parts of 50 MB unless it is told otherwise, which would end at 500 GB.
    size = remote.details_of(source)["size"]
    options = {"block": part_size(size)} if size > 5 << 30 and remote.scheme_of(source).startswith("s3") else {}
    remote.call(target, lambda client, key: client.cp_file(remote.locate(source)[1], key, **options))
    _remove_remote(source)


def remove(path: str) -> None:
    """Remove a file or a whole folder, if it is there."""
    if is_remote(path):
        if is_folder(path):
            for inner, _ in remote.find(path):
                _remove_remote(join(path, inner))
        if is_file(path):
            _remove_remote(path)
        return
    with blaming(path), contextlib.suppress(FileNotFoundError):
        shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)


def remove_file(path: str, up_to: str) -> None:
    """Remove a file, if it is there, and the local folders below `up_to` that this leaves empty."""
    if not is_folder(path):
        remove(path)
    with contextlib.suppress(OSError):
        while not is_remote(path) and (path := parent(path)) != join(up_to, "."):
            os.rmdir(path)


def _require_writable(path: str) -> None:
    if remote.is_web(path):
        server = split_url(path).root
        raise UsageError(f"{server} is a web address, which can only be read; write to a folder or a bucket")


def _remove_remote(path: str) -> None:
    remote.call(path, lambda client, key: client.rm_file(key))
