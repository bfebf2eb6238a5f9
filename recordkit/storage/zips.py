"""A zip as a folder that can only be read. Its files have URLs such as `zip://train/1.jpg::export.zip`.

fsspec's own client for zips inflates a file from its start for each range that is read, and sets no limit on size.
"""

from __future__ import annotations

import functools
import os
import time
import zipfile
from collections import defaultdict
from typing import Any, NoReturn

from recordkit.core.errors import MissingFileError, StorageError, UsageError
from recordkit.core.sample import StoredFile
from recordkit.core.text import byte_size, quoted
from recordkit.storage import listing
from recordkit.storage.paths import as_path, is_remote, is_zip_member, join, split_url, suffix, without_chain
from recordkit.storage.reading import RangeReader, ReaderFile
from recordkit.storage.zip_member import Member

MAX_RATIO = 100
MAX_DEPTH = 100
ALWAYS_ALLOWED_BYTES = 256 << 20
_SECONDS_BETWEEN_LOOKS = 10
_NAME_IS_UTF8 = 0x800


def as_folder(path: str) -> str:
    """The URL of what a zip holds, or of its top folder if that is all. Any other path is given back as it is."""
    if suffix(path) != ".zip" or not listing.is_file(path):
        return path
    _recent_stat.cache_clear()
    folder = f"zip://::{path}"
    names = listing.list_folder(folder)
    return join(folder, names[0]) if len(names) == 1 and listing.is_folder(join(folder, names[0])) else folder


def as_given(folder: str) -> str:
    """The zip's own path for the URL of all that it holds. Any other path is given back as it is."""
    return folder.removeprefix("zip://::")


def client_for(url: str) -> ZipClient:
    archive = as_path(split_url(url).tail.removeprefix("::"))
    is_slow = is_remote(archive) and not is_zip_member(archive)
    file = _recent_stat(archive, int(time.monotonic() / _SECONDS_BETWEEN_LOOKS)) if is_slow else listing.stat(archive)
    if file is None:
        raise MissingFileError(f"{archive}: no such file")
    return _client(file, "" if is_remote(archive) else os.getcwd())


@functools.lru_cache(maxsize=64)
def _recent_stat(archive: str, period: int) -> StoredFile | None:
    return listing.stat(archive)


@functools.lru_cache(maxsize=64)
def _client(file: StoredFile, working_folder: str) -> ZipClient:
    """A client reads only by position, so it stays right across a fork."""
    return ZipClient(file)


class ZipClient:
    """Has those methods of an fsspec client that `storage` calls."""

    def __init__(self, file: StoredFile) -> None:
        self._archive = RangeReader(file)
        self._members: dict[str, Member] = {}
        self._children: dict[str, set[str]] = defaultdict(set, {"": set()})
        for info in _directory(self._archive):
            if path := _path_of(info, file.path):
                self._add(path, info)

    def _add(self, path: str, info: zipfile.ZipInfo) -> None:
        if info.filename.endswith(("/", "\\")):
            self._children.setdefault(path, set())
        else:
            self._members[path] = Member(self._archive, info)
        while path and path not in self._children[folder := path.rpartition("/")[0]]:
            self._children[folder].add(path)
            path = folder

    def info(self, path: str) -> dict[str, Any]:
        if path not in self._members and path in self._children:
            return {"type": "directory", "size": 0}
        info = self._members[path].info
        return {"type": "file", "size": info.file_size, "CRC": info.CRC}

    def ls(self, path: str, detail: bool = False) -> list[str]:
        return list(self._children.get(path, ()))

    def find(self, path: str, detail: bool = True) -> dict[str, dict[str, Any]]:
        found: dict[str, dict[str, Any]] = {}
        pending = [path]
        while pending:
            children = self._children.get(pending.pop(), ())
            found |= {child: self.info(child) for child in children if child in self._members}
            pending += children
        return found

    def cat_file(self, path: str, start: int | None = None, end: int | None = None) -> bytes:
        member = self._members[path]
        return member.read() if start is None or end is None else member.read_range(start, end)

    def _refuse_to_write(self, *arguments: object, **options: object) -> NoReturn:
        raise UsageError(f"{self._archive.path} is a zip, which is only read; unpack it, or write somewhere else")

    open = pipe_file = makedirs = cp_file = rm_file = _refuse_to_write


def _directory(archive: RangeReader) -> list[zipfile.ZipInfo]:
    try:
        entries = zipfile.ZipFile(ReaderFile(archive)).infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        is_cut = archive.read(0, 2) == b"PK"
        cause = "it is cut short or damaged" if is_cut else f"it starts with {quoted(archive.read(0, 24))}"
        raise StorageError(f"{archive.path} cannot be read as a zip: {cause}. Download it or make it again.") from error
    # No file is inflated past the size that it has here, so this sum is a bound.
    total = sum(entry.file_size for entry in entries)
    if total > max(ALWAYS_ALLOWED_BYTES, MAX_RATIO * archive.size):
        raise UsageError(
            f"{archive.path} has {byte_size(archive.size)} but inflates to {byte_size(total)}, which is over the limit "
            f"of {MAX_RATIO} times its size. If you trust it, unpack it and name the folder."
        )
    return entries


def _extra_name(extra: bytes) -> bytes | None:
    """Info-ZIP's field for the name in UTF-8, which has a version and a checksum before it."""
    while len(extra) >= 4:
        kind, end = extra[:2], 4 + int.from_bytes(extra[2:4], "little")
        if kind == b"up":
            return extra[9:end]
        extra = extra[end:]
    return None


def _path_of(info: zipfile.ZipInfo, archive: str) -> str:
    """The path that the file would have once unpacked."""
    name = info.filename
    if not info.flag_bits & _NAME_IS_UTF8:
        stored = info.orig_filename.encode("cp437")
        try:  # macOS and Linux write UTF-8 without saying so. Some programs add the name in UTF-8 as an extra.
            name = (_extra_name(info.extra) or stored).decode()
        except UnicodeError:
            raise UsageError(
                f"{archive} holds {quoted(stored)}, a name in a code page that the zip does not state, such as GBK. "
                "Unpack it with that code page, as `unzip -O gbk` does, and name the folder."
            ) from None
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
    if ".." in parts:
        raise UsageError(f"{archive} holds {quoted(name)}, which leads out of the zip. Make it again without that.")
    if len(parts) > MAX_DEPTH:
        raise UsageError(f"{archive} holds {quoted(name)}, which is nested past the limit of {MAX_DEPTH} folders")
    return without_chain("/".join(parts))
