"""The page of the commands and their options."""

import inspect
from collections.abc import Iterator, Sequence
from typing import Any

import recordkit
from recordkit.cli.commands import COMMAND_MODULES, described
from recordkit.commands.command import Argument
from recordkit.options.option import Option

_INTRODUCTION = """\
<!-- Made by `make docs` from the commands' own descriptions. -->
# Commands

This page lists the options of every command, as `recordkit COMMAND --help` does. Where a command is also a
[Python function](python.md), the last column gives the keyword of each option. An option without a keyword exists only
on the command line.

| Exit status | Meaning |
|---|---|
| 0 | The command did its work, and an audit found no error |
| 1 | The data has errors, or nothing could be written |
| 2 | The usage is wrong, no input matches, or reading or writing failed |
| 130, 143 | The command was stopped by Ctrl-C, or by SIGTERM |
"""
_LIKE = {"voc2tfrecord": "coco2tfrecord", "yolo2tfrecord": "coco2tfrecord"}
"""Commands that have all the options of another, so that the page lists only their further ones."""


def render() -> str:
    lines = [_INTRODUCTION, " · ".join(f"[{name}](#{name})" for name in COMMAND_MODULES) + "\n"]
    for name in COMMAND_MODULES:
        lines += _section(name)
    return "\n".join(lines)


def _section(name: str) -> Iterator[str]:
    public = getattr(recordkit, name, None)
    keywords = inspect.signature(public).parameters if callable(public) else None
    _, summary, entries = described(name)
    yield f"## {name}\n\n{summary}\n"
    if like := _LIKE.get(name):
        shared = [entry for entry in described(like).entries if isinstance(entry, Option)]
        assert all(option in entries for option in shared), f"{name} lacks an option of {like}"
        entries = [entry for entry in entries if entry not in shared]
        yield f"It has all the options of [{like}](#{like}), and these:\n"
    yield "| Option | Meaning | Default |" + (" Keyword |" if keywords else "")
    yield "|---" * (4 if keywords else 3) + "|"
    for entry in _by_topic(entries):
        cells = _argument_cells(entry) if isinstance(entry, Argument) else _option_cells(entry)
        if keywords:
            cells.append(f"`{entry.name}`" if entry.name in keywords else "")
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
    yield ""


def _by_topic(entries: Sequence[Argument | Option[Any]]) -> list[Argument | Option[Any]]:
    """The arguments first, and then related options next to each other, as in `--help`."""
    groups: dict[str, list[Argument | Option[Any]]] = {"arguments": []}
    for entry in entries:
        groups.setdefault("arguments" if isinstance(entry, Argument) else entry.topic, []).append(entry)
    return [entry for group in groups.values() for entry in group]


def _argument_cells(argument: Argument) -> list[str]:
    return [_spelling(argument.flags, argument.metavar), argument.help, ""]


def _option_cells(option: Option[Any]) -> list[str]:
    choices = f" One of {', '.join(f'`{choice}`' for choice in option.choices())}." if option.choices else ""
    has_default = option.type is not bool and option.default not in (None, ())
    spelling = _spelling(option.flags or (option.flag,), option.metavar)
    return [spelling, option.help + choices, f"`{option.default}`" if has_default else ""]


def _spelling(flags: tuple[str, ...], metavar: str | None) -> str:
    return "`" + f"{', '.join(flags)} {metavar or ''}".strip() + "`"
