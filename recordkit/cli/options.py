"""Turning a command's description into the parameters that typer reads."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from recordkit.commands.command import Argument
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


def with_parameters(function: Callable[..., None], entries: Iterable[Argument | Option[Any]]) -> Callable[..., None]:
    """Give a function that takes `**keywords` the signature that typer makes a command line of."""
    function.entries = entries = list(entries)  # type: ignore[attr-defined]  # The manual's reference lists them.
    parameters = [_of_argument(entry) if isinstance(entry, Argument) else _of_option(entry) for entry in entries]
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function


def _of_argument(argument: Argument) -> inspect.Parameter:
    describe = functools.partial(typer.Option, *argument.flags) if argument.flags else typer.Argument
    kind: Any = list[str] if argument.is_repeated else str
    kind = kind | None if argument.is_optional else kind
    annotation = Annotated[kind, describe(metavar=argument.metavar, help=argument.help)]
    return inspect.Parameter(
        argument.name, inspect.Parameter.KEYWORD_ONLY, default=argument.default, annotation=annotation
    )


def _of_option(option: Option[Any]) -> inspect.Parameter:
    kind: Any = Literal[tuple(option.choices())] if option.choices else option.type
    default = None if option.is_repeated else option.default
    kind = list[kind] if option.is_repeated else kind
    described = typer.Option(
        *option.flags or [option.flag], metavar=option.metavar, help=option.help, rich_help_panel=option.topic
    )
    kind = kind | None if default is None else kind
    annotation = Annotated[kind, described]
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


class CommandWithTopics(TyperCommand):
    """Its help lists a long run of options under their topics. Typer does that only in its boxed style."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Each argument as its own metavar spells it, to which typer would add more brackets and dots."""
        return ["[OPTIONS]", *(str(p.metavar) for p in self.get_params(ctx) if p.param_type_name == "argument")]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters = self.get_params(ctx)
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in parameters:
            topic = getattr(parameter, "rich_help_panel", None) if len(parameters) > _FEW_OPTIONS else None
            title = "arguments" if parameter.param_type_name == "argument" else topic or "options"
            if row := parameter.get_help_record(ctx):
                sections.setdefault(title.capitalize(), []).append(
                    (str(parameter.metavar), row[1]) if title == "arguments" else row
                )
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
