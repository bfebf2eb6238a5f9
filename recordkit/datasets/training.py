"""What a reader can tell of the training around it: its rank, its epoch, and who is asking for its records.

PyTorch tells an iterable dataset nothing about the loader around it, so the call stack is the only place to learn it.
"""

from __future__ import annotations

import inspect
import os
import sys
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any

from recordkit.core.errors import UsageError
from recordkit.datasets.pytorch import DataLoader, get_worker_info, shared_integers, torch

_RANK_SLOTS = 256
_ACCELERATE = "accelerate.data_loader"


class Ranks:
    """The rank and the number of ranks: as given, else from `torch.distributed`, else from RANK and WORLD_SIZE.

    What cannot be told yet is looked up again when it is needed, since Lightning starts its processes only in `fit`.
    """

    def __init__(self, rank: int | None, num_replicas: int | None) -> None:
        self._rank, self._count = rank, num_replicas
        self._job = _job_of_group() or _job_of_environment()
        self._of_parent: tuple[int, int] | None = None
        self._settle()  # Refuses impossible values at once.

    def current(self) -> tuple[int, int]:
        """The rank of this process, and how many ranks share the records."""
        if self._of_parent and get_worker_info() and not _job_of_group():
            return self._of_parent
        if not _is_prepared_by_accelerate():
            return self._settle()
        # Accelerate deals the records out to the ranks itself, so it must be given all of them.
        if self._rank is None and self._count is None:
            return 0, 1
        rank, count = self._settle()
        if count > 1:
            warnings.warn(
                f"This stream gives one rank's share (rank {rank} of {count}), and accelerator.prepare splits that "
                "share again, so most records are never seen. Remove rank= and num_replicas= from TFRecordStream(...), "
                "or leave its loader out of accelerator.prepare(...).",
                stacklevel=2,
            )
        return rank, count

    def __getstate__(self) -> dict[str, Any]:
        """A spawned loader worker has no process group, so it takes the answer along."""
        return {**self.__dict__, "_of_parent": self.current()}

    def _settle(self) -> tuple[int, int]:
        job = self._job or _job_of_group() or _job_of_environment()
        is_stated = self._rank is not None or self._count is not None
        own, world = job or (0, int(os.environ.get("WORLD_SIZE", 1)) if is_stated else 1)
        if self._rank is None and self._count is not None and self._count > 1 and world == 1:
            raise UsageError(f"num_replicas is {self._count}, but nothing tells which rank this is; pass rank")
        count = world if self._count is None else self._count
        rank = (own if count > 1 else 0) if self._rank is None else self._rank
        if not 0 <= rank < count:
            raise UsageError(f"rank must be from 0 to num_replicas - 1; got rank {rank} of {count}")
        return rank, count


def _job_of_group() -> tuple[int, int] | None:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return None


def _job_of_environment() -> tuple[int, int] | None:
    return (int(os.environ["RANK"]), int(os.environ.get("WORLD_SIZE", 1))) if "RANK" in os.environ else None


class Epoch:
    """All workers of one pass must agree on the epoch, or they would split different orders and lose records.

    A new worker takes the value from when it was started, since `set_epoch` may be called while the workers are still
    starting, as Lightning does after a resume. A persistent worker reads its later epochs from shared memory.
    """

    def __init__(self) -> None:
        self._shared, self._was_set = shared_integers(1), shared_integers(1)
        self._passes = shared_integers(_RANK_SLOTS)  # Ranks that were spawned from one process share it too.
        self._at_start: int | None = 0

    def set(self, epoch: int) -> None:
        self._shared.fill_(epoch)
        self._was_set.fill_(1)
        self._at_start = int(self._shared)

    def current(self) -> int:
        if get_worker_info() is None or self._at_start is None:
            return int(self._shared)
        return self._at_start

    def begin_pass(self) -> int:
        """The epoch of the pass that starts now."""
        epoch = self.current()
        if get_worker_info() is not None:
            self._at_start = None
        return epoch

    def count_shuffled_pass(self, rank: int, is_resumed: bool) -> None:
        """Warns if the pass has the order of the one before, because nobody sets the epoch."""
        self._passes[rank % _RANK_SLOTS] += 1
        if self._passes[rank % _RANK_SLOTS] > 1 and not is_resumed and not self._was_set:
            warnings.warn(
                "This shuffled stream is read again, and set_epoch was never called, so every epoch has the same "
                "order. Call stream.set_epoch(epoch) before each epoch; in Lightning, do so in on_train_epoch_start.",
                stacklevel=3,
            )


def _is_prepared_by_accelerate() -> bool:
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
