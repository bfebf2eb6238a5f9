"""What a command is. Its Python function and its command line are both made from this one description."""

from __future__ import annotations

import functools
import inspect
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.options.option import Option, Settings
from recordkit.options.shared import (
    COLUMNS,
    IMAGE_SET,
    IMAGES,
    JOBS,
    KEEP_UNLABELLED,
    KEYPOINTS,
    MASKS,
    OVERWRITE,
    QUIET,
    RAY,
    READ_AS,
)
from recordkit.parallel import Runner
from recordkit.reports.report import Report
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.inputs import Inputs

Result = TypeVar("Result")


class Argument(NamedTuple):
    """A positional argument of the Python function. On the command line it is one too, unless it has `flags`."""

    name: str
    metavar: str
    help: str
    is_repeated: bool = False
    flags: tuple[str, ...] = ()
    is_optional: bool = False
    """Whether it may be left out, which makes it None."""

    @property
    def default(self) -> Any:
        return None if self.is_optional else inspect.Parameter.empty


PATHS = Argument("paths", "PATH...", "Files, folders, globs, NAME@16, or URLs.", is_repeated=True)
OPTIONAL_PATHS = PATHS._replace(metavar="[PATH...]", is_optional=True)
OUTPUT = Argument("output", "OUT", "The folder to write into.", flags=("--output", "-o"))


class Command(NamedTuple):
    run: Callable[..., Any]
    """Takes each entry by its name."""
    summary: str
    entries: Sequence[Argument | Option[Any]]


COMMANDS: dict[str, Command] = {}
"""The commands that make a report, by name. Importing a command's module enters it here."""


def command(
    arguments: Sequence[Argument], options: Sequence[Option[Any]]
) -> Callable[[Callable[..., Report]], Callable[..., Report]]:
    """Publish a job that makes a report, as a function and as a command.

    The first line of the body's docstring is the command's summary.
    """
    options = list(dict.fromkeys([*options, JOBS, QUIET]))

    def enter(body: Callable[..., Report]) -> Callable[..., Report]:
        function, summary = with_options(arguments, options)(body), (inspect.getdoc(body) or "").partition("\n")[0]
        COMMANDS[body.__name__] = Command(function, summary, [*arguments, *options])
        return function

    return enter


def with_options(
    arguments: Sequence[Argument], options: Sequence[Option[Any]]
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Turn `body(*arguments, settings)` into a public function that has a keyword for each option."""
    signature = inspect.Signature(
        [inspect.Parameter(a.name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=a.default) for a in arguments]
        + [
            inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=option.default) for option in options
        ],
    )

    def publish(body: Callable[..., Result]) -> Callable[..., Result]:
        @functools.wraps(body)
        def function(*values: Any, **keywords: Any) -> Result:
            given = signature.bind(*values, **keywords).arguments
            return body(*(given.get(argument.name) for argument in arguments), Settings(options, given))

        description = inspect.getdoc(body) or ""
        entries = [f"{argument.name}: {argument.help}" for argument in arguments] + list(map(_describe, options))
        lines = (textwrap.fill(entry, 110, initial_indent=" " * 4, subsequent_indent=" " * 8) for entry in entries)
        function.__doc__ = "\n".join([description, "", "Args:", *lines])
        returned = inspect.signature(body).return_annotation
        function.__signature__ = signature.replace(return_annotation=returned)  # type: ignore[attr-defined]
        return function

    return publish


def _describe(option: Option[Any]) -> str:
    choices = f" One of {', '.join(map(repr, option.choices()))}." if option.choices else ""
    return f"{option.name}: {option.help}{choices}"


def runner_for(settings: Settings) -> Runner:
    return Runner(settings[JOBS], settings[RAY], progress=not settings[QUIET])


def require_free(path: str | None, settings: Settings) -> None:
    """Raise UsageError if a file that the command is to write exists, unless --overwrite was given."""
    if path and not settings[OVERWRITE] and storage.is_file(path):
        raise UsageError(f"{path} exists; use --overwrite to replace it")


def require_apart(option: Option[str | None], settings: Settings, inputs: Inputs) -> None:
    """Raise UsageError if the file that this option is to write would replace an input."""
    path = settings[option]
    if path and any(storage.contains(path, read) for read in [*inputs.paths, *inputs.read_paths]):
        raise UsageError(f"{option.flag} {path} is one of the inputs")


def read_options(settings: Settings, with_shapes: bool = False) -> ReadOptions:
    """`with_shapes` reads masks and keypoints, whether or not the command has options for them."""
    return ReadOptions(
        settings[IMAGES],
        settings[IMAGE_SET],
        with_shapes or settings[MASKS],
        with_shapes or settings[KEYPOINTS],
        settings[READ_AS],
        settings[KEEP_UNLABELLED],
        settings[COLUMNS],
    )
