"""Runs tasks and gives their results in order."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

from recordkit.core.errors import require_at_least
from recordkit.parallel.processes import ProcessPool

if TYPE_CHECKING:
    from recordkit.parallel.cluster import RayPool

Task = TypeVar("Task")
Result = TypeVar("Result")

_TASKS_AHEAD_PER_WORKER = 4  # Bounds the results that wait behind a slow task.


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError), open("/sys/fs/cgroup/cpu.max") as limit:  # As `docker --cpus` sets.
        quota, period = map(int, limit.read().split())
        return min(cores, -(-quota // period))
    return cores


class Runner:
    """A context manager whose workers end with it, however it ends."""

    def __init__(self, jobs: int | None = None, ray: str | None = None, progress: bool = False) -> None:
        require_at_least("--jobs", jobs, 1)
        self._progress = progress and sys.stderr.isatty()
        self._pool: ProcessPool | RayPool | None = None
        self._cluster: RayPool | None = None
        if ray is not None:
            from recordkit.parallel.cluster import RayPool

            self._pool = self._cluster = RayPool(ray)
        elif jobs != 1 and not multiprocessing.current_process().daemon:
            self._pool = ProcessPool(jobs or usable_cores())
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()
        if self._pool is not None:
            self._pool.close()

    def start_workers(self) -> None:
        """Fork now, before this process holds a dataset that every worker would inherit."""
        if isinstance(self._pool, ProcessPool):
            self._pool.start()

    def share(self, *paths: str) -> None:
        """Raise unless every node that may run a task sees these paths."""
        if self._cluster:
            self._cluster.share(paths)

    def stop_sharing(self, path: str) -> None:
        """Later tasks do not need this path, which is about to go."""
        if self._cluster:
            self._cluster.stop_sharing(path)

    def map(self, function: Callable[[Task], Result], tasks: Sequence[Task], doing: str = "") -> Iterator[Result]:
        """`function` is picklable; tasks and results are plain data. One map ends before the next begins."""
        # Real work goes to a worker even if it is one task, so that a decoder's crash ends only the worker.
        alone = len(tasks) < 2 and not doing and isinstance(self._pool, ProcessPool)
        results = map(function, tasks) if self._pool is None or alone else _in_order(self._pool, function, tasks)
        if not (self._progress and doing):
            return results
        return self._with_progress(results, len(tasks), doing)

    def _with_progress(self, results: Iterator[Result], total: int, doing: str) -> Iterator[Result]:
        from rich.console import Console
        from rich.progress import Progress

        # No refresh thread, since workers may still be forked.
        bar = Progress(
            console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False,
            redirect_stderr=False,
        )  # fmt: skip
        row = bar.add_task(doing, total=total)
        self._cleanup.enter_context(bar)
        bar.refresh()
        for result in results:
            bar.update(row, advance=1, refresh=True)
            yield result
        self._cleanup.close()


def _in_order(
    pool: ProcessPool | RayPool, function: Callable[[Task], Result], tasks: Sequence[Task]
) -> Iterator[Result]:
    finished: dict[int, Result] = {}
    submitted = running = 0
    for wanted in range(len(tasks)):
        while True:
            last = min(len(tasks), wanted + pool.size * _TASKS_AHEAD_PER_WORKER)
            while running < pool.size and submitted < last:
                pool.submit(submitted, function, tasks[submitted])
                submitted, running = submitted + 1, running + 1
            if wanted in finished:
                break
            number, result = pool.wait()
            finished[number] = result
            running -= 1
        yield finished.pop(wanted)
