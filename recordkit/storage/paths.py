"""Paths are strings with forward slashes, on every system and for URLs alike."""

import os
import posixpath
from collections.abc import Iterable

from recordkit.core.errors import UsageError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


def is_remote(path: str) -> bool:
    return "://" in path


def as_path(path: PathLike) -> str:
    text = os.fspath(path).removeprefix("file://")
    if not text:
        raise UsageError("a path is empty")
    if is_remote(text):
        return text.rstrip("/")
    return os.path.expanduser(text).replace(os.sep, "/").rstrip("/") or "/"


def as_list(paths: Paths) -> list[str]:
    found = [as_path(paths)] if isinstance(paths, str | os.PathLike) else [as_path(path) for path in paths]
    if not found:
        raise UsageError("no path was given")
    return found


def join(folder: str, path: str) -> str:
    if is_remote(folder):
        scheme, _, rest = folder.partition("://")
        return f"{scheme}://{posixpath.normpath(f'{rest}/{path}')}"
    return posixpath.normpath(posixpath.join(folder, path))


def parent(path: str) -> str:
    if name(path) in (".", ".."):
        return join(path, "..")
    return posixpath.dirname(path) or "."


def name(path: str) -> str:
    return path.rpartition("/")[2]


def suffix(path: str) -> str:
    """The extension, in lower case and with its dot."""
    before, dot, extension = name(path).rpartition(".")
    return dot + extension.lower() if before else ""


def with_suffix(path: str, new: str) -> str:
    return (path.rpartition(".")[0] if suffix(path) else path) + new


def stem(path: str) -> str:
    return with_suffix(name(path), "")


def absolute(path: str) -> str:
    return path if is_remote(path) else os.path.realpath(path).replace(os.sep, "/")


def contains(folder: str, path: str) -> bool:
    """Whether `path` is `folder` or lies below it, once links are followed."""
    return (absolute(path) + "/").startswith(absolute(folder).rstrip("/") + "/")


def relative(path: str, folder: str) -> str:
    return posixpath.relpath(path.replace("://", "/"), folder.replace("://", "/"))
