"""Following a printed command, in this process."""

import shlex

from recordkit.cli.commands import build_app


def follow(command, *more):
    """The exit status."""
    program, *words = shlex.split(command)
    assert program == "recordkit"
    return build_app(words).main([*words, *map(str, more), "--jobs", "1"], standalone_mode=False)
