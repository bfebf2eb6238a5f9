"""Worker processes.

Each has a pipe of its own. The standard library's pools share one, and wait for ever when a worker is killed
while it writes to it.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from recordkit.core.errors import RecordkitError, StorageError

# Fork starts at once and needs no `__main__` guard in the caller's script; only Linux does it safely.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"


class ProcessPool:
    def __init__(self, size: int) -> None:
        self.size = size
        self._workers: dict[Any, BaseProcess] = {}
        self._running: dict[Any, int] = {}

    def start(self) -> None:
        while len(self._workers) < self.size:
            self._add_worker()

    def submit(self, number: int, function: Callable[[Any], Any], task: Any) -> None:
        pipe = next((pipe for pipe in self._workers if pipe not in self._running), None) or self._add_worker()
        try:
            pipe.send((function, task))
        except OSError:
            raise self._death(pipe) from None
        self._running[pipe] = number

    def wait(self) -> tuple[int, Any]:
        pipe: Any = wait(list(self._running))[0]
        try:
            result, error = pipe.recv()
        except (EOFError, OSError):
            raise self._death(pipe) from None
        if error is not None:
            raise error
        return self._running.pop(pipe), result

    def close(self) -> None:
        for worker in self._workers.values():
            worker.kill()
        for pipe, worker in self._workers.items():
            worker.join()
            pipe.close()
        self._workers.clear()
        self._running.clear()

    def _add_worker(self) -> Any:
        context: Any = multiprocessing.get_context(START_METHOD)
        ours, theirs = context.Pipe()
        worker = context.Process(target=_serve, args=(theirs,), daemon=True)
        with warnings.catch_warnings():
            # Workers run only our own code, which touches no lock of the caller's threads.
            warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
            worker.start()
        theirs.close()
        self._workers[ours] = worker
        return ours

    def _death(self, pipe: Any) -> StorageError:
        worker = self._workers[pipe]
        worker.join(5)
        code = worker.exitcode or 0
        how = f"was killed by signal {-code}" if code < 0 else f"ended with status {code}"
        return StorageError(f"a worker process {how}. If memory ran out, use fewer --jobs.")


def _serve(pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the parent ends us.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    bytes(16 << 20)  # Having freed a block this large, glibc stops giving each image's memory back to the system.
    try:
        while True:
            pipe.send(_attempt(*pipe.recv()))
    except (EOFError, OSError):
        return


def _attempt(function: Callable[[Any], Any], task: Any) -> tuple[Any, Exception | None]:
    try:
        return function(task), None
    except (RecordkitError, MemoryError, OSError) as error:
        return None, error
    except Exception as error:
        failure = RuntimeError(f"{type(error).__name__}: {error}")  # The original may not survive pickling.
        failure.__dict__["__notes__"] = [traceback.format_exc()]
        return None, failure


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
