"""Finding out what is there."""

from __future__ import annotations

import glob as local_glob
import os
from stat import S_ISREG

from recordkit.core.errors import MissingFileError, StorageError
from recordkit.core.sample import StoredFile
from recordkit.storage import remote
from recordkit.storage.failures import blaming, failure
from recordkit.storage.paths import is_remote, join, name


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
        raise failure(path, error) from error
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
        with blaming(folder):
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
        with blaming(prefix + below), os.scandir(prefix + below or ".") as entries:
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
