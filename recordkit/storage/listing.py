"""Finding out what is there."""

from __future__ import annotations

import fnmatch
import operator
import os
import re
from collections.abc import Iterable, Iterator
from stat import S_ISREG

from recordkit.core.errors import MissingFileError, StorageError
from recordkit.core.sample import StoredFile
from recordkit.storage import remote, web
from recordkit.storage.failures import NO_SUCH_FILE, blaming, changed, failure
from recordkit.storage.paths import contains, is_remote, join, name, split_url, suffix

DANGLING = "dangling"
"""The stamp of a link that leads nowhere. Such a link is listed, so that whoever wants the file reports it missing."""

# Systems and tools make these for themselves. They hold nobody's data, and some cannot be read.
_HOUSEKEEPING = frozenset({"__MACOSX", "lost+found", "System Volume Information", "$RECYCLE.BIN", ".DS_Store"})
_STARTS_OF_HOUSEKEEPING = ("._", ".git", ".recordkit")
_WILDCARD = re.compile(r"[*?\[]")


class Listing(dict[str, StoredFile]):
    """The visible files below a folder, by relative path and in that order."""

    def __init__(self, files: Iterable[tuple[str, StoredFile]] = (), hidden: Iterable[str] = ()) -> None:
        super().__init__(sorted(files, key=operator.itemgetter(0)))
        self.hidden = sorted(set(hidden))
        """The relative paths of what is left out for the dot that starts its name. A folder's ends in a slash."""
        self.own: list[str] = []
        """The relative paths of the hidden files that recordkit keeps."""
        self.outputs: list[str] = []
        """The folders whose files were taken out of the listing, since recordkit wrote them."""

    def ending_in(self, *suffixes: str) -> dict[str, StoredFile]:
        return {path: file for path, file in self.items() if suffix(path) in suffixes}


def _is_hidden(entry: str) -> bool:
    return entry.startswith(".") or entry in _HOUSEKEEPING


def _stored(path: str, status: os.stat_result) -> StoredFile:
    return StoredFile(path, status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}")


def stat(path: str) -> StoredFile | None:
    """The size and stamp of a regular file, or None if `path` is anything else."""
    try:
        if remote.is_web(path):
            return web.stat(path)
        if is_remote(path):
            details = remote.details_of(path)
            return remote.stored_file(path, details) if details["type"] == "file" else None
        status = os.stat(path)
    except FileNotFoundError:
        return None
    except StorageError:
        raise
    except OSError as error:
        if error.errno in NO_SUCH_FILE:
            return None
        raise failure(path, error) from error
    return _stored(path, status) if S_ISREG(status.st_mode) else None


def stat_or_dangling(path: str) -> StoredFile | None:
    """As `stat`, but a link that leads nowhere counts as a file with the stamp DANGLING."""
    is_dangling = not is_remote(path) and os.path.islink(path) and not os.path.exists(path)
    return StoredFile(path, 0, DANGLING) if is_dangling else stat(path)


def find_file(path: str) -> StoredFile | None:
    """As `stat`, for a file that nobody has named, so that a web server's answer for it may mean nothing."""
    try:
        file = stat(path)
        return None if file and remote.is_web(path) and web.is_stand_in(path) else file
    except remote.ForbiddenError:
        if remote.is_web(path):
            return None  # A signed URL opens one file only, so this is the answer for every file beside it.
        raise


def is_file(path: str) -> bool:
    return find_file(path) is not None if is_remote(path) else os.path.isfile(path)


def exists(path: str) -> bool:
    return is_folder(path) or is_file(path)


def is_folder(path: str) -> bool:
    if not is_remote(path):
        return os.path.isdir(path)
    try:
        return not remote.is_web(path) and remote.details_of(path)["type"] == "directory"
    except MissingFileError:
        return False


def list_folder(folder: str) -> list[str]:
    """The names of the visible files and folders in `folder`; none if it is absent."""
    if not is_folder(folder):
        return []
    if is_remote(folder):
        paths = remote.call(folder, lambda client, path: client.ls(path, detail=False))
        names = [name(path.rstrip("/")) for path in paths]
    else:
        with blaming(folder):
            names = os.listdir(folder)
    return sorted(entry for entry in names if not _is_hidden(entry))


def walk(folder: str) -> Listing:
    """Every file below a folder. Links are followed, and a folder that cannot be read raises StorageError."""
    files, hidden, own = [], [], []
    for path, file in (_walk_remote if is_remote(folder) else _walk_local)(folder):
        if file is not None:
            files.append((path, file))
        elif name(path).startswith(".recordkit"):
            own.append(path)
        elif (last := name(path.rstrip("/"))) not in _HOUSEKEEPING and not last.startswith(_STARTS_OF_HOUSEKEEPING):
            hidden.append(path)
    listing = Listing(files, hidden)
    listing.own = own
    return listing


def _walk_remote(folder: str) -> Iterator[tuple[str, StoredFile | None]]:
    for path, details in remote.find(folder):
        parts = path.split("/")
        depth = next((depth for depth, part in enumerate(parts, 1) if _is_hidden(part)), 0)
        if depth:
            yield "/".join(parts[:depth]) + "/" * (depth < len(parts)), None
        elif parts[-1]:
            url = split_url(folder)
            yield path, remote.stored_file(url.with_path(f"{url.path}/{path}" if url.path else path), details)


def _walk_local(folder: str) -> Iterator[tuple[str, StoredFile | None]]:
    prefix = "" if folder == "." else folder.rstrip("/") + "/"
    pending: list[tuple[str, tuple[str, ...]]] = [("", (os.path.realpath(folder),))]
    while pending:
        below, ancestors = pending.pop()
        with blaming(prefix + below), os.scandir(prefix + below or ".") as entries:
            for entry in entries:
                path = below + entry.name
                if _is_hidden(entry.name):
                    yield path + "/" * os.path.isdir(entry.path), None
                elif entry.is_symlink() and not os.path.exists(entry.path):
                    yield path, StoredFile(prefix + path, 0, DANGLING)
                elif entry.is_file():
                    yield path, _stored(prefix + path, entry.stat())
                elif entry.is_dir():
                    real = os.path.realpath(entry.path) if entry.is_symlink() else join(ancestors[-1], entry.name)
                    if real not in ancestors:  # A link back up would never end.
                        pending.append((path + "/", (*ancestors, real)))


def is_pattern(path: str) -> bool:
    return _WILDCARD.search(split_url(path).path) is not None


def escape(path: str) -> str:
    """The glob pattern that matches just this path, here and in Python's and TensorFlow's own globs."""
    url = split_url(path)
    return url.with_path(_WILDCARD.sub(r"[\g<0>]", url.path))


def glob(pattern: str) -> list[str]:
    """The files and folders that match. A part of the pattern that is itself a folder's name means that folder.

    The standard library's glob passes over a folder that it cannot read. This one raises StorageError.
    """
    url = split_url(pattern)
    parts = url.path.split("/")
    plain = next(depth for depth, part in enumerate(parts) if _WILDCARD.search(part))
    start = "/".join(parts[:plain])
    return sorted(set(_matches(url.with_path(start) or ("/" if plain else "."), parts[plain:])))


def _matches(path: str, parts: list[str]) -> Iterator[str]:
    if not parts:
        if stat_or_dangling(path) or is_folder(path):
            yield path
        return
    part, rest = parts[0], parts[1:]
    names = list_folder(path) if _WILDCARD.search(part) else [part]
    if part == "**":
        yield from _matches(path, rest)
        for folder in filter(is_folder, (join(path, entry) for entry in names)):
            if is_remote(folder) or not contains(folder, path):  # A link back up would never end.
                yield from _matches(folder, parts)
        return
    for entry in [part] if part in names else fnmatch.filter(names, part):
        yield from _matches(join(path, entry), rest)


def require_unchanged(files: Iterable[StoredFile]) -> None:
    """Raise StorageError if one of these files is no longer what it was when it was listed."""
    for file in files:
        now = stat_or_dangling(file.path)
        if now is None or (now.size, _stamp_of_content(now)) != (file.size, _stamp_of_content(file)):
            raise changed(file.path)


def _stamp_of_content(file: StoredFile) -> str:
    """A local stamp ends in the time of the last change to the file's links or permissions, which is left off here."""
    return file.stamp if is_remote(file.path) else file.stamp.partition("-")[0]
