"""The command line, made from the commands' own descriptions."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from recordkit.cli.messages import complain
from recordkit.cli.output import print_report, raise_limits
from recordkit.core.errors import MissingFileError, UsageError
from recordkit.core.version import VERSION

if TYPE_CHECKING:
    from recordkit.commands.command import Command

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

_INTERRUPTED = 130
_HELP = """Write, audit, repair and inspect TFRecord and MXNet RecordIO datasets.

Exit status: 0 done; 1 the data has errors, or nothing could be written; 2 wrong usage, no input, or failed I/O.
"""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # In our order, where click would sort them.


def build_app(arguments: Sequence[str]) -> click.Group:
    """Only the command that the arguments name is imported, so that it starts quickly."""
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
    app = _Commands("recordkit", help=_HELP, context_settings=settings)
    click.version_option(VERSION, message="recordkit %(version)s", help="Print the version.")(app)
    first = arguments[0] if arguments else None
    for name in COMMAND_MODULES:
        if first == name or first not in (*COMMAND_MODULES, "--version"):
            from recordkit.cli.options import CommandWithTopics

            command = described(name)
            app.add_command(CommandWithTopics(name, command, functools.partial(_call, name, command)))
    return app


def described(name: str) -> Command:
    """A command that makes a report gets the options for printing it."""
    from recordkit.cli.options import EVERY_FINDING, READING
    from recordkit.cli.project import ISOLATED
    from recordkit.commands.command import COMMANDS, Command

    found = getattr(importlib.import_module(f"recordkit.{COMMAND_MODULES[name]}"), name)
    if job := COMMANDS.get(name):
        found = Command(functools.partial(print_report, job.run), job.summary, [*job.entries, EVERY_FINDING, *READING])
    return Command(found.run, found.summary, [*found.entries, ISOLATED])


def _call(name: str, command: Command, /, isolated: bool, **keywords: Any) -> None:
    """Run a command, with the project's values for the options that its flags do not set."""
    from recordkit.cli.project import project_defaults
    from recordkit.commands.command import COMMANDS

    context = click.get_current_context()
    given = {key for key in keywords if context.get_parameter_source(key) is click.core.ParameterSource.COMMANDLINE}
    if name == "convert":
        from recordkit.targets.catalog import target_named_by

        if target_named_by(keywords["output"]):
            given.add("to")
    project = None if isolated else project_defaults(name, COMMAND_MODULES, command.entries, given)
    if project and project.values:
        keywords |= {option.name: value for option, value in project.values.items()}
        if name in COMMANDS:
            keywords["project"] = project
        else:  # What such a command prints is data.
            click.echo(project.describe(), err=True)
    try:
        raise_limits(keywords.pop("max_pixels", None), keywords.pop("max_record_mb", None))
        status = command.run(**keywords)
    except (UsageError, MissingFileError) as error:
        if not (project and project.values):
            raise
        settings = f"{', '.join(project.keys)} from {project.file}"
        raise UsageError(f"with {settings}, which --isolated ignores: {error}") from error
    except KeyboardInterrupt:  # Click would end with the status of faulty data.
        complain("interrupted")
        status = _INTERRUPTED
    context.exit(status or 0)
