"""Worker processes.

Each has a pipe of its own. The standard library's pools share one, and wait for ever when a worker is killed
while it writes to it.
"""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import traceback
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from recordkit.core.errors import RecordkitError, StorageError
from recordkit.storage import remote

# Fork starts at once and needs no `__main__` guard in the caller's script; only Linux does it safely.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"


YOUNG_OBJECTS = 50_000
"""The threshold for looking for garbage. A job makes millions of small objects, and hardly a cycle."""

_CRASHES = ("SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL")

_announce: Callable[[object], None] | None = None


def working_on(place: object) -> None:
    """Say which record native code is about to get. It costs nothing, except in the rerun that follows a crash."""
    if _announce is not None:
        _announce(place)


class _FreshInterpreter(subprocess.Popen[bytes]):
    """A worker that inherits no thread. Unlike multiprocessing's spawn, it does not run the caller's script again."""

    def __init__(self, pipe: Connection) -> None:
        code = f"import {__name__} as pool; pool.serve_afresh({pipe.fileno()})"
        # The worker ends when its standard input does, which is when this process does.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        super().__init__([sys.executable, "-c", code], stdin=subprocess.PIPE, pass_fds=[pipe.fileno()], env=environment)

    def join(self, timeout: float | None = None) -> None:
        self.communicate(timeout=timeout)

    @property
    def exitcode(self) -> int | None:
        return self.returncode


class ProcessPool:
    def __init__(self, size: int) -> None:
        self.size = size
        self._workers: dict[Any, BaseProcess | _FreshInterpreter] = {}
        self._running: dict[Any, tuple[int, Callable[[Any], Any], Any]] = {}

    def start(self) -> None:
        while len(self._workers) < self.size:
            self._add_worker()

    def submit(self, number: int, function: Callable[[Any], Any], task: Any) -> None:
        pipe = next((pipe for pipe in self._workers if pipe not in self._running), None) or self._add_worker()
        try:
            pipe.send((function, task, False))
        except OSError:
            raise self._death(pipe) from None
        self._running[pipe] = number, function, task

    def wait(self) -> tuple[int, Any]:
        pipe: Any = wait(list(self._running))[0]
        try:
            result, error = pipe.recv()
        except (EOFError, OSError):
            raise self._death(pipe) from None
        if error is not None:
            raise error
        return self._running.pop(pipe)[0], result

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
        if START_METHOD == "fork" and remote.has_threads():
            worker: Any = _FreshInterpreter(theirs)  # A storage client is running, and a fork could hang in its locks.
            ours.send(sys.modules["fsspec.config"].conf)
        else:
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
        if code < 0 and signal.Signals(-code).name in _CRASHES and (place := self._place_of_crash(pipe)):
            return StorageError(
                f"{place}: a decoder crashed on this image with {signal.Signals(-code).name}. "
                "Remove the image, or use --fast, which decodes none; and please report it."
            )
        how = f"was killed by signal {-code}" if code < 0 else f"ended with status {code}"
        return StorageError(f"a worker process {how}. If memory ran out, use fewer --jobs.")

    def _place_of_crash(self, pipe: Any) -> str | None:
        """Run the task again in a worker that announces each record, and give the last one that it announced."""
        if pipe not in self._running:
            return None
        _, function, task = self._running[pipe]
        again, place = self._add_worker(), None
        try:
            again.send((function, task, True))
            while isinstance(message := again.recv(), str):
                place = message
        except (EOFError, OSError):
            return place
        return None


def serve_afresh(descriptor: int) -> None:
    import fsspec.config

    pipe = Connection(descriptor)
    fsspec.config.conf.update(pipe.recv())
    _serve(pipe)


def _serve(pipe: Any) -> None:
    global _announce
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group; the parent ends us.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    gc.set_threshold(YOUNG_OBJECTS)
    bytes(16 << 20)  # Having freed a block this large, glibc stops giving each image's memory back to the system.
    try:
        while True:
            function, task, is_rerun = pipe.recv()
            _announce = (lambda place: pipe.send(str(place))) if is_rerun else None
            pipe.send(_attempt(function, task))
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
    else:
        os.read(0, 1)
    os._exit(1)
