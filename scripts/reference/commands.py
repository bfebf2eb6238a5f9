"""The page of the commands and their options."""

import inspect
from collections.abc import Iterator
from typing import Any

import recordkit
from recordkit.cli.commands import COMMAND_MODULES, command_line_function
from recordkit.commands.command import Argument
from recordkit.options.option import Option

_INTRODUCTION = """\
<!-- Made by `make docs` from the commands' own descriptions. -->
# Commands

The exit status is 0 when a command is done, 1 when the data has errors or nothing could be written, and 2 for wrong
usage, missing input or failed I/O.

Where a command is also a [Python function](python.md), the last column gives the keyword of each option. An option
without one belongs to the command line alone.
"""


def render() -> str:
    lines = [_INTRODUCTION, " · ".join(f"[{name}](#{name})" for name in COMMAND_MODULES) + "\n"]
    for name in COMMAND_MODULES:
        lines += _section(name, command_line_function(name))
    return "\n".join(lines)


def _section(name: str, function: Any) -> Iterator[str]:
    public = getattr(recordkit, name, None)
    keywords = inspect.signature(public).parameters if callable(public) else None
    yield f"## {name}\n\n{inspect.getdoc(function)}\n"
    yield "| Option | Meaning | Default |" + (" Keyword |" if keywords else "")
    yield "|---" * (4 if keywords else 3) + "|"
    for entry in function.entries:
        cells = _argument_cells(entry) if isinstance(entry, Argument) else _option_cells(entry)
        if keywords:
            cells.append(f"`{entry.name}`" if entry.name in keywords else "")
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
    yield ""


def _argument_cells(argument: Argument) -> list[str]:
    return [_spelling(argument.flags, argument.metavar), argument.help, ""]


def _option_cells(option: Option[Any]) -> list[str]:
    choices = f" One of {', '.join(f'`{choice}`' for choice in option.choices())}." if option.choices else ""
    has_default = option.type is not bool and option.default not in (None, ())
    spelling = _spelling(option.flags or (option.flag,), option.metavar)
    return [spelling, option.help + choices, f"`{option.default}`" if has_default else ""]


def _spelling(flags: tuple[str, ...], metavar: str | None) -> str:
    return "`" + f"{', '.join(flags)} {metavar or ''}".strip() + "`"
