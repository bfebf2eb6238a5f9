"""The files below an input's folder. Each folder is walked once, however many sources look at it."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from recordkit import storage
from recordkit.images.probe import IMAGE_SUFFIXES
from recordkit.layout import inventory


def _walk(folder: str) -> storage.Listing:
    files = storage.walk(folder)
    outputs = [name.removesuffix(inventory.FILE_NAME) for name in files.own if name.endswith(f"/{inventory.FILE_NAME}")]
    written = {below + name for below in outputs for name in inventory.read(storage.join(folder, below)).sizes}
    if written.isdisjoint(files) or not any(storage.suffix(name) in IMAGE_SUFFIXES for name in files.keys() - written):
        return files
    others = storage.Listing(((name, file) for name, file in files.items() if name not in written), files.hidden)
    others.outputs = outputs
    return others


_walker: ContextVar[Callable[[str], storage.Listing]] = ContextVar("walker", default=_walk)


def files_in(folder: str) -> storage.Listing:
    """What recordkit wrote into a folder further down is left out, unless there is nothing else to read."""
    return _walker.get()(folder)


@contextlib.contextmanager
def one_look() -> Iterator[None]:
    """While the inputs of one job are gathered, they are taken not to change."""
    token = _walker.set(functools.cache(_walk))
    try:
        yield
    finally:
        _walker.reset(token)
