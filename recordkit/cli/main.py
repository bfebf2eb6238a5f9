"""The entry point. Whatever goes wrong ends in one line and an exit status."""

import gc
import io
import os
import signal
import sys
from typing import NoReturn

from recordkit.cli.messages import complain
from recordkit.core.errors import RecordkitError

DEBUG_VARIABLE = "RECORDKIT_DEBUG"


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy would start a thread for each core, for nothing.
    signal.signal(signal.SIGTERM, _terminate)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        gc.disable()  # Imports leave no garbage, and looking for some in them takes a fifth of a small job.
        from recordkit.cli.commands import build_app
        from recordkit.parallel.processes import YOUNG_OBJECTS

        app = build_app(sys.argv[1:])
        gc.freeze()
        gc.set_threshold(YOUNG_OBJECTS)
        gc.enable()
        app(prog_name="recordkit")
    except KeyboardInterrupt:
        _fail("interrupted", 128 + signal.SIGINT)
    except MemoryError:
        _fail("out of memory; fewer --jobs need less", 2)
    except Exception as error:
        if os.environ.get(DEBUG_VARIABLE):
            raise
        if isinstance(error, RecordkitError | OSError):
            _fail(str(error), getattr(error, "exit_status", 2))
        _fail(f"internal error: {type(error).__name__}: {error}. Please report it; {DEBUG_VARIABLE}=1 shows where.", 2)


def _terminate(number: int, frame: object) -> NoReturn:
    _fail("terminated", 128 + number)  # Unwinds, so that workers end and the output is tidied.


def _fail(message: str, status: int) -> NoReturn:
    complain(message)
    sys.exit(status)
