"""Which input a path means that a report, a list or a mark spells in its own way."""

from __future__ import annotations

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Collection

from recordkit import storage
from recordkit.core.text import valid_unicode


def same_file_among(paths: Collection[str]) -> Callable[[str], str]:
    """A function that gives the one of these paths that a reported one means, or else "".

    The report may have been made in another folder, so a path that leads nowhere counts by how it ends.
    """

    @functools.cache
    def by_ending() -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in paths:
            for ending in endings(storage.absolute(path)):
                found[ending].append(path)
        return found

    @functools.cache
    def same_file(reported: str) -> str:
        if reported in paths:
            return reported
        if _exists(reported):
            return by_ending().get(endings(storage.absolute(reported))[0], [""])[0]
        fitting = (by_ending().get(ending, ()) for ending in endings(reported))
        return next((some[0] for some in fitting if len(some) == 1), "")

    return same_file


def may_be(reported: str, path: str) -> bool:
    if _exists(reported):
        return storage.absolute(reported) == storage.absolute(path)
    return storage.name(reported) == valid_unicode(storage.name(path))


def endings(path: str) -> list[str]:
    """The path, and what is left of it as each folder is taken off its start."""
    parts = path.replace("\\", "/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _exists(reported: str) -> bool:
    """A URL in a report is text from the data, and is never contacted."""
    return storage.is_remote(reported) or os.path.exists(reported)
