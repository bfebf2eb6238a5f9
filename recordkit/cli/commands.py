"""The command line, made from the commands' own descriptions."""

import importlib
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

from recordkit.cli.output import run, write
from recordkit.core.version import VERSION

COMMAND_MODULES = {
    "coco2tfrecord": "commands.convert",
    "voc2tfrecord": "commands.convert",
    "yolo2tfrecord": "commands.convert",
    "audit": "commands.audit",
    "convert": "commands.convert",
    "repair": "commands.repair",
    "view": "cli.viewing",
    "info": "commands.info",
    "diff": "commands.diff",
    "show": "cli.lookups",
    "cat": "cli.lookups",
    "index": "commands.index",
    "pack": "commands.convert",
    "export": "commands.convert",
    "rules": "cli.lookups",
}
"""Where each command's function is, in the order of `--help`."""


def build_app(arguments: Sequence[str]) -> typer.Typer:
    """Only the command that the arguments name is imported, so that it starts quickly."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_root)
    first = arguments[0] if arguments else None
    for name in COMMAND_MODULES:
        if first == name or first not in (*COMMAND_MODULES, "--version"):
            from recordkit.cli.options import CommandWithTopics

            function = command_line_function(name)
            summary = (function.__doc__ or "").partition("\n")[0]  # The list of commands would cut it short.
            app.command(name, cls=CommandWithTopics, short_help=summary)(function)
    return app


def command_line_function(name: str) -> Callable[..., Any]:
    """A command that makes a report gets the options for printing it. Any other is typer's already."""
    from recordkit.cli.options import EVERY_FINDING, READING, with_parameters
    from recordkit.cli.project import with_project_settings
    from recordkit.commands.command import COMMANDS

    function: Callable[..., Any] = getattr(importlib.import_module(f"recordkit.{COMMAND_MODULES[name]}"), name)
    if (command := COMMANDS.get(name)) is None:
        return with_project_settings(function, name, COMMAND_MODULES)

    def call(**keywords: Any) -> None:
        run(function, **keywords)

    call.__doc__ = command.summary
    with_parameters(call, [*command.arguments, *command.options, EVERY_FINDING, *READING])
    return with_project_settings(call, name, COMMAND_MODULES, makes_report=True)


def _print_version(wanted: bool) -> None:
    if wanted:
        write([f"recordkit {VERSION}\n"])
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Write, audit, repair and inspect TFRecord and MXNet RecordIO datasets.

    Exit status: 0 done; 1 the data has errors, or nothing could be written; 2 wrong usage, no input, or failed I/O.
    """
