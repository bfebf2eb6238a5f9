"""Commands that recordkit prints for the user to run."""

import os
import re
import shlex
from collections.abc import Iterable

from recordkit.core.text import printable


def command_line(command: str, paths: Iterable[str], *flags: str) -> str:
    """A path that starts with a hyphen would be taken for an option."""
    return shlex.join(["recordkit", command, *(f"./{path}" if path[:1] == "-" else path for path in paths), *flags])


def for_terminal(line: str) -> str:
    """The same command, with each character that must not reach a terminal spelled so that a shell restores it."""
    return line if printable(line) == line else " ".join(map(_word, shlex.split(line)))


def _word(word: str) -> str:
    if printable(word) == word:
        return shlex.quote(word)
    body = word.rstrip("\n")  # A shell cuts these off what printf gives.
    escaped = re.sub(rb"[^\w ./]", lambda match: b"\\%03o" % match[0][0], os.fsencode(body)).decode()
    return f"\"$(printf '{escaped}')\"" + "$'\\n'" * (len(word) - len(body))
