"""What datasets do about bad records."""

import contextlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from recordkit.containers.tfrecord import example
from recordkit.core.errors import BadRecordError, require_choice
from recordkit.core.sample import Defect
from recordkit.datasets.pytorch import get_worker_info, shared_integers
from recordkit.typed.description import BadValueError

ON_ERROR = ("raise", "substitute")
_WORKER_SLOTS = 257
_logger = logging.getLogger("recordkit")


class UnusableError(Exception):
    """A record cannot become an item. The dataset, which knows its place, turns this into BadRecordError."""

    def __init__(self, defect: Defect) -> None:
        self.defect = defect


def parsed(payload: bytes | Defect, parse: Callable[[bytes], dict[str, Any]] = example.parse) -> dict[str, Any]:
    """The features of a record. Raises UnusableError."""
    if isinstance(payload, Defect):
        raise UnusableError(payload)
    try:
        return parse(payload)
    except ValueError as error:
        raise UnusableError(Defect("unparsable-record", str(error))) from None


@contextlib.contextmanager
def values_checked() -> Iterator[None]:
    """A value that does not fit its description makes its record unusable."""
    try:
        yield
    except BadValueError as error:
        raise UnusableError(Defect(error.rule, str(error))) from None


class Substitutions:
    """Counts bad records over all of a loader's workers. Each has a slot of its own, which its threads share."""

    def __init__(self, on_error: str) -> None:
        require_choice("on_error", on_error, ON_ERROR)
        self._slots = shared_integers(_WORKER_SLOTS) if on_error == "substitute" else None

    def note(self, error: BadRecordError) -> None:
        """Raises the error, unless records are to be substituted."""
        if self._slots is None:
            raise error from None
        worker = get_worker_info()
        # NumPy, unlike PyTorch, keeps the GIL while it adds, so that threads lose no count.
        np.asarray(self._slots)[(worker.id + 1) % _WORKER_SLOTS if worker else 0] += 1
        _logger.warning("A bad record is passed over: %s", error)

    def __int__(self) -> int:
        return 0 if self._slots is None else int(self._slots.sum())


class Substituting(ABC):
    """A dataset that takes `on_error`."""

    _substitutions: Substitutions

    @property
    def substituted(self) -> int:
        """How often a bad record was met, in this process and its loader workers."""
        return int(self._substitutions)

    @abstractmethod
    def _error(self, position: int, defect: Defect) -> BadRecordError: ...
