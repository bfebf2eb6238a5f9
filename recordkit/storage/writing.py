"""Writing, moving and removing."""

from __future__ import annotations

import contextlib
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from typing import IO

from recordkit.storage import remote
from recordkit.storage.failures import blaming
from recordkit.storage.listing import is_file, is_folder
from recordkit.storage.paths import is_remote, join, parent

Write = Callable[[bytes | bytearray], object]

_UPLOAD_PART_BYTES = 32 << 20


@contextlib.contextmanager
def open_output(path: str) -> Iterator[Write]:
    """A function that appends to `path`, which appears only once the block ends without an error."""

    def write(data: bytes | bytearray) -> None:
        try:
            file.write(data)
        except Exception:
            with blaming(path):
                raise

    temporary = join(parent(path), f".{uuid.uuid4().hex}.partial")
    if is_remote(path):
        file = remote.call(path, lambda client: client.open(path, "wb", _UPLOAD_PART_BYTES, autocommit=False))
    else:
        with blaming(path):
            file = open(temporary, "wb", buffering=1 << 16)  # noqa: SIM115
    try:
        yield write
        with blaming(path):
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
    with blaming(path):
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
        with blaming(path):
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
        with blaming(target):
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
    with blaming(path), contextlib.suppress(FileNotFoundError):
        shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)


def _remove_remote(path: str) -> None:
    remote.call(path, lambda client: client.rm_file(path))
