"""Who is asking a dataset for its length or its records.

PyTorch tells an iterable dataset nothing about the loader around it, so the call stack is the only place to learn it.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from recordkit.datasets.pytorch import DataLoader

_ACCELERATE = "accelerate.data_loader"


def is_prepared_by_accelerate() -> bool:
    """Whether the call comes through a loader from `accelerator.prepare`. A forked worker inherits the answer."""
    return _ACCELERATE in sys.modules and any(frame.f_globals.get("__name__") == _ACCELERATE for frame in _frames())


def measuring_loader(dataset: object) -> DataLoader[Any] | None:
    """The DataLoader over `dataset` whose `len` is being worked out, if there is one."""
    for frame in _frames():
        owner = frame.f_locals.get("self") if frame.f_code.co_name == "__len__" else None
        if isinstance(owner, DataLoader) and owner.dataset is dataset:
            return owner
    return None


def _frames() -> Iterator[FrameType]:
    frame = inspect.currentframe()
    while frame is not None:
        yield frame
        frame = frame.f_back
