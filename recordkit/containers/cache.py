"""Columns of int64 that are worked out once and then memory-mapped, so that all workers and ranks share them.

An entry is a folder of raw little-endian files. It appears by one rename, and its name holds the sizes and
stamps of the files that it was made from.
"""

from __future__ import annotations

import contextlib
import hashlib
import mmap
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

from recordkit import storage
from recordkit.core.sample import StoredFile

Int64s = NDArray[np.int64]
Build = Callable[[], Iterable[dict[str, Any]]]
"""Yields pieces of the columns, by name, to be joined. It is called again if a cache folder fails."""

CACHE_VARIABLE = "RECORDKIT_CACHE_DIR"
_VERSION = 2
_CONTENTS = "contents"
_CHECKED_PAGES = 256
_EMPTY = np.empty(0, np.int64)
_MAP_FROM_BYTES = 1 << 20  # Each mapping holds a file descriptor, and a dataset may have thousands of shards.


class CachedColumns:
    """Pickles as the place of its entry, so that a spawned worker maps the same pages."""

    def __init__(self, source: Path | dict[str, Int64s]) -> None:
        self._source = source
        self._arrays = _load(source) if isinstance(source, Path) else source

    def __getitem__(self, name: str) -> Int64s:
        return self._arrays.get(name, _EMPTY)

    def __reduce__(self) -> tuple[type[CachedColumns], tuple[Path | dict[str, Int64s]]]:
        mapped = any(array.nbytes >= _MAP_FROM_BYTES for array in self._arrays.values())
        return CachedColumns, (self._source if mapped else self._arrays,)


def cached(purpose: str, sources: Sequence[StoredFile], build: Build) -> CachedColumns:
    """The columns that `build` makes from `sources`; held in memory if no cache folder can be written."""
    if not all(file.stamp for file in sources):  # Nothing would tell when they change.
        return _in_memory(build)
    subject = _digest(purpose, *(storage.absolute(file.path) for file in sources))
    state = _digest(*(f"{file.size} {file.stamp}" for file in sources))
    for root in _roots():
        entry = root / f"v{_VERSION}" / subject / state
        with contextlib.suppress(OSError, ValueError):
            return CachedColumns(entry)
        try:
            return _store(entry, build)
        except (NotImplementedError, OSError):  # The former where the file system has no locks.
            continue  # If the sources were at fault and not the cache, the build below fails in the same way.
    return _in_memory(build)


def _in_memory(build: Build) -> CachedColumns:
    pieces: dict[str, list[Int64s]] = {}
    for piece in build():
        for name, values in piece.items():
            pieces.setdefault(name, []).append(np.asarray(values, np.int64))
    return CachedColumns({name: np.concatenate(arrays) for name, arrays in pieces.items()})


def _roots() -> Iterator[Path]:
    yield Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("recordkit", appauthor=False))
    user = os.getuid() if hasattr(os, "getuid") else 0
    with contextlib.suppress(OSError):
        private = Path(tempfile.gettempdir(), f"recordkit-{user}")
        private.mkdir(mode=0o700, exist_ok=True)
        if private.lstat().st_uid == user:  # Another user's folder could hand us any offsets.
            yield private


def _store(entry: Path, build: Build) -> CachedColumns:
    from filelock import FileLock

    entry.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(entry.parent.with_suffix(".lock")):  # One rank builds while the others wait.
        with contextlib.suppress(OSError, ValueError):
            return CachedColumns(entry)
        for outdated in entry.parent.iterdir():
            shutil.rmtree(outdated, ignore_errors=True)
        draft = Path(tempfile.mkdtemp(dir=entry.parent))
        try:
            for piece in build():
                for name, values in piece.items():
                    with open(draft / f"{name}.int64", "ab") as file:
                        file.write(np.ascontiguousarray(values, "<i8").data)
            (draft / _CONTENTS).write_text(_describe(draft))
            storage.sync(map(str, draft.iterdir()))
            draft.rename(entry)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return CachedColumns(entry)


def _load(entry: Path) -> dict[str, Int64s]:
    if (entry / _CONTENTS).read_text() != _describe(entry):
        raise ValueError(f"{entry} is not as it was written")
    return {path.stem: _read_column(path) for path in entry.glob("*.int64")}


def _read_column(path: Path) -> Int64s:
    is_large = path.stat().st_size >= _MAP_FROM_BYTES
    return np.asarray(np.memmap(path, "<i8", "r")) if is_large else np.fromfile(path, "<i8")


def _describe(entry: Path) -> str:
    """Each column's size, time and checksum. The checksum of a large one covers pages spread over it, to be quick."""
    lines = [f"version {_VERSION}"]
    for path in sorted(entry.glob("*.int64")):
        status, checksum = path.stat(), 0
        with open(path, "rb", buffering=0) as file:
            for start in range(0, status.st_size, max(mmap.PAGESIZE, status.st_size // _CHECKED_PAGES)):
                file.seek(start)
                checksum = zlib.crc32(file.read(mmap.PAGESIZE), checksum)
        lines.append(f"{path.name} {status.st_size} {status.st_mtime_ns} {checksum}")
    return "\n".join(lines)


def _digest(*parts: str) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:24]
