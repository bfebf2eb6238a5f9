"""The files below an input's folder. Each folder is walked once, however many sources look at it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

from recordkit import storage
from recordkit.images.probe import IMAGE_SUFFIXES
from recordkit.layout import inventory

_walked: ContextVar[dict[str, storage.Listing] | None] = ContextVar("walked", default=None)


@contextlib.contextmanager
def one_look() -> Iterator[None]:
    """While the inputs of one job are gathered, they are taken not to change."""
    token = _walked.set({})
    try:
        yield
    finally:
        _walked.reset(token)


def files_in(folder: str) -> storage.Listing:
    """What recordkit wrote into a folder further down is left out, unless there is nothing else to read."""
    known = _walked.get()
    if known is None:
        return _without_own_output(folder, storage.walk(folder))
    if folder not in known:
        known[folder] = _without_own_output(folder, storage.walk(folder))
    return known[folder]


def _without_own_output(folder: str, files: storage.Listing) -> storage.Listing:
    outputs = [name.removesuffix(inventory.FILE_NAME) for name in files.own if name.endswith(f"/{inventory.FILE_NAME}")]
    written = {below + name for below in outputs for name in inventory.read(storage.join(folder, below)).sizes}
    if written.isdisjoint(files) or not any(storage.suffix(name) in IMAGE_SUFFIXES for name in files.keys() - written):
        return files
    others = storage.Listing(((name, file) for name, file in files.items() if name not in written), files.hidden)
    others.outputs = outputs
    return others
