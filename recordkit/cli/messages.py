"""Messages on standard error."""

import contextlib
import sys

from recordkit.core.text import printable


def complain(message: str) -> None:
    with contextlib.suppress(OSError):
        print(f"recordkit: {printable(message)}", file=sys.stderr, flush=True)
