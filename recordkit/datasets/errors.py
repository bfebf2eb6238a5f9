"""What datasets do about bad records."""

import logging

from recordkit.core.errors import BadRecordError
from recordkit.core.sample import Defect
from recordkit.datasets.pytorch import get_worker_info, shared_integers

_WORKER_SLOTS = 257
_logger = logging.getLogger("recordkit")


class UnusableError(Exception):
    """A record cannot become an item. The dataset, which knows its place, turns this into BadRecordError."""

    def __init__(self, defect: Defect) -> None:
        self.defect = defect


class Substitutions:
    """Counts bad records over all of a loader's workers. Each has a slot of its own, so none needs a lock."""

    def __init__(self, on_error: str) -> None:
        self._slots = shared_integers(_WORKER_SLOTS) if on_error == "substitute" else None

    def note(self, error: BadRecordError) -> None:
        """Raises the error, unless records are to be substituted."""
        if self._slots is None:
            raise error from None
        worker = get_worker_info()
        self._slots[(worker.id + 1) % _WORKER_SLOTS if worker else 0] += 1
        _logger.warning("A bad record is passed over: %s", error)

    def __int__(self) -> int:
        return 0 if self._slots is None else int(self._slots.sum())
