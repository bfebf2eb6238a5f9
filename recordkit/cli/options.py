"""A command as the command line has it, and the click parameters that its description gives."""

from collections.abc import Callable
from typing import Any

import click

from recordkit.commands.command import Argument, Command
from recordkit.options.option import Option

_FEW_OPTIONS = 15

FORMAT = Option(
    "output_format",
    str,
    "text",
    "Print the result as text or as JSON.",
    flags=("--format",),
    choices=lambda: ("text", "json"),
    topic="reporting",
)
EVERY_FINDING = Option(
    "every_finding", bool, False, "Print the whole report, with every finding.", flags=("--all",), topic="reporting"
)
MAX_PIXELS: Option[int | None] = Option(
    "max_pixels", int, None, "Raise the limit on the pixels of an image.", "N", topic="checking"
)
MAX_RECORD_MB: Option[int | None] = Option(
    "max_record_mb", int, None, "Raise the limit on the size of a record.", "N", topic="checking"
)
READING = (FORMAT, MAX_PIXELS, MAX_RECORD_MB)
"""The options of every command that reads data."""


def line_command(*entries: Argument | Option[Any]) -> Callable[[Callable[..., int | None]], Command]:
    """Describe a command that makes no report. It prints its result, and gives the exit status."""
    return lambda run: Command(run, run.__doc__ or "", entries)


def parameter_of(entry: Argument | Option[Any]) -> click.Parameter:
    if isinstance(entry, Option):
        kind = click.Choice(list(entry.choices())) if entry.choices else entry.type
        return click.Option(
            [entry.name, *(entry.flags or [entry.flag])],
            type=kind,
            is_flag=entry.type is bool or None,
            multiple=entry.is_repeated,
            default=None if entry.is_repeated else entry.default,
            show_default=True,
            metavar=entry.metavar,
            help=entry.help,
            callback=_as_list,
        )
    shared: dict[str, Any] = {"metavar": entry.metavar, "required": not entry.is_optional, "callback": _as_list}
    if entry.flags:
        return click.Option([entry.name, *entry.flags], help=entry.help, **shared)
    return click.Argument([entry.name], nargs=-1 if entry.is_repeated else 1, **shared)


def _as_list(context: click.Context, parameter: click.Parameter, value: Any) -> Any:
    """What is repeated comes as a list, or as None if it was not given."""
    return (list(value) or None) if isinstance(value, tuple) else value


class CommandWithTopics(click.Command):
    """Its help explains the arguments, and lists a long run of options under their topics."""

    def __init__(self, name: str, described: Command, callback: Callable[..., None]) -> None:
        parameters, summary = list(map(parameter_of, described.entries)), described.summary
        super().__init__(name, None, callback, parameters, summary, short_help=summary)
        self._entries = {entry.name: entry for entry in described.entries}

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return ["[OPTIONS]", *(str(p.metavar) for p in self.params if isinstance(p, click.Argument))]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        parameters = self.get_params(ctx)
        sections: dict[str, list[tuple[str, str]]] = {"arguments": [], "options": []}
        for parameter in parameters:
            entry = self._entries.get(parameter.name or "")
            if isinstance(entry, Argument) and not entry.flags:
                sections["arguments"].append((entry.metavar, entry.help))
            elif row := parameter.get_help_record(ctx):
                topic = entry.topic if isinstance(entry, Option) and len(parameters) > _FEW_OPTIONS else "options"
                sections.setdefault(topic, []).append(row)
        for title, rows in sections.items():
            if rows:
                with formatter.section(title.capitalize()):
                    formatter.write_dl(rows)
