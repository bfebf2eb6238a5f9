"""Paths are strings with forward slashes, on every system and for URLs alike."""

import os
import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple

from recordkit.core.errors import UsageError

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


_URL = re.compile(
    r"""(?sx)
    (?P<caches>(?:\w+::)*)                  # Layers without a path of their own, such as `simplecache::`.
    (?:
        (?P<web>https?://[^/?]*)/?(?P<page>[^?]*)(?P<query>.*)
      | (?P<archive>(?:zip|tar)://)/?(?P<member>.*?)(?P<container>::.*|)
      | (?P<host>[\w+.-]+://[^/]*)/?(?P<key>.*)
    )"""
)


class Url(NamedTuple):
    """A URL, parted so that only its path is ever edited. No relative path can then leave a bucket or an archive."""

    root: str
    """What comes before the path: `s3://bucket/`, `https://host/` or `zip://`."""
    path: str
    tail: str
    """What comes after the path: a query, or `::` and the archive's own URL."""

    def with_path(self, path: str) -> str:
        root = self.root if path or self.root.endswith("://") else self.root.removesuffix("/")
        return root + (without_chain(path) if self.tail.startswith("::") else path) + self.tail


def without_chain(member: str) -> str:
    """The name of a file in an archive, spelled so that no part of it is taken for the URL of another archive."""
    return member.replace("::", "%3A%3A")


def split_url(url: str) -> Url:
    """A local path is all `path`."""
    match = _URL.fullmatch(url) if "://" in url else None
    if match is None:
        return Url("", url, "")
    if match["archive"]:
        return Url(match["caches"] + match["archive"], match["member"], match["container"])
    host = match["web"] or match["host"]
    return Url(f"{match['caches']}{host}/", match["page"] or match["key"] or "", match["query"] or "")


def is_remote(path: str) -> bool:
    return "://" in path


def is_absolute(path: str) -> bool:
    """Whether it leads to one place from any folder, as `/data`, a URL and, on Windows, `D:/data` do."""
    return path.startswith("/") or os.path.isabs(path) or is_remote(path)


def is_zip_member(path: str) -> bool:
    return path.startswith("zip://") and "::" in path


def is_slow(path: str) -> bool:
    """Whether each read of the file is a request to a server."""
    return is_slow(split_url(path).tail[2:]) if is_zip_member(path) else is_remote(path)


def is_reachable(path: str, root: str) -> bool:
    """Whether a file of the dataset at `root` may name `path`. Nothing in a zip leads outside it."""
    if is_zip_member(root):
        return is_zip_member(path) and split_url(path).tail == split_url(root).tail
    return is_remote(path) == is_remote(root)


def as_path(path: PathLike) -> str:
    text = os.fspath(path).removeprefix("file://")
    if not text:
        raise UsageError("a path is empty")
    if is_remote(text):
        url = split_url(text)
        return url.with_path(url.path.rstrip("/"))
    return os.path.expanduser(text).replace(os.sep, "/").rstrip("/") or "/"


def as_list(paths: Paths) -> list[str]:
    found = [as_path(paths)] if isinstance(paths, str | os.PathLike) else [as_path(path) for path in paths]
    if not found:
        raise UsageError("no path was given")
    return found


def join(folder: str, path: str) -> str:
    if not is_remote(folder):
        return posixpath.normpath(path if os.path.isabs(path) else posixpath.join(folder, path))
    url = split_url(folder)
    parts = url.path.split("/") if url.path else []  # An empty part stays, since `a//b` is a key of its own.
    for part in path.strip("/").split("/"):
        if part == "..":
            del parts[-1:]
        elif part != "." and path:
            parts.append(part)
    return url.with_path("/".join(parts))


def parent(path: str) -> str:
    if is_remote(path) or name(path) in (".", ".."):
        return join(path, "..")
    return posixpath.dirname(path) or "."


def name(path: str) -> str:
    if is_remote(path):
        url = split_url(path)
        if is_zip_member(path) and not url.path:
            return stem(url.tail[2:])  # It is the folder that unpacking would make.
        path = url.path or url.root.rstrip("/")
    return path.rpartition("/")[2]


def suffix(path: str) -> str:
    """The extension, in lower case and with its dot."""
    before, dot, extension = name(path).rpartition(".")
    return dot + extension.lower() if before else ""


def with_suffix(path: str, new: str) -> str:
    if is_remote(path):
        url = split_url(path)
        return url.with_path(with_suffix(url.path, new))
    return (path.rpartition(".")[0] if suffix(path) else path) + new


def stem(path: str) -> str:
    return with_suffix(name(path), "")


def absolute(path: str) -> str:
    if is_zip_member(path):
        url = split_url(path)
        return f"{url.root}{url.path}::{absolute(url.tail[2:])}"
    return path if is_remote(path) else os.path.realpath(path).replace(os.sep, "/")


def contains(folder: str, path: str) -> bool:
    """Whether `path` is `folder` or lies below it, once links are followed."""
    return is_below(absolute(folder), absolute(path))


def full_path(path: str) -> str:
    """As `absolute`, but links are not followed, since a dataset's layout is made of their names."""
    return path if is_remote(path) else os.path.abspath(path).replace(os.sep, "/")


def is_below(folder: str, path: str) -> bool:
    """Whether one full path is the other, or lies below it."""
    outer, inner = split_url(folder), split_url(path)
    prefix = outer.path.rstrip("/") + "/" if outer.path else ""
    return (outer.root, outer.tail) == (inner.root, inner.tail) and (inner.path + "/").startswith(prefix)


def relative(path: str, folder: str) -> str:
    return posixpath.relpath(split_url(path).path or ".", split_url(folder).path or ".")
