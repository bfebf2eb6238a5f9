"""Which of the processes of a distributed job this one is."""

from __future__ import annotations

import os
import warnings
from typing import Any

from recordkit.core.errors import UsageError
from recordkit.datasets import callers
from recordkit.datasets.pytorch import get_worker_info, torch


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
        if not callers.is_prepared_by_accelerate():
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
