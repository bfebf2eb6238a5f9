"""Printing results, and turning them into an exit status."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click

from recordkit.cli.messages import complain
from recordkit.core import limits
from recordkit.core.errors import RecordkitError, StorageError, require_at_least
from recordkit.core.text import printable

if TYPE_CHECKING:
    from recordkit.cli.project import Project
    from recordkit.core.report import ReportFields
    from recordkit.reports.text import Line

_STYLES: dict[str, dict[str, Any]] = {
    "error": {"fg": "red", "bold": True},
    "warning": {"fg": "yellow", "bold": True},
    "good": {"fg": "green", "bold": True},
    "strong": {"bold": True},
    "faint": {"dim": True},
}


def print_report(job: Callable[..., ReportFields], /, project: Project | None = None, **options: Any) -> int:
    """Call a job with a command's options, print its report, and give its exit status."""
    from recordkit.reports import json
    from recordkit.reports.report import lines_of
    from recordkit.reports.text import Line

    as_json, every_finding = options.pop("output_format") == "json", options.pop("every_finding")
    try:
        report = job(**options)
    except RecordkitError as error:
        if error.report is None:
            raise
        report = error.report
        if as_json:
            complain(str(error))
    if project:
        report.details["project_settings"] = {"file": project.file, "keys": project.keys}
    if as_json:
        write(json.render(report))
    else:
        print_lines([Line(project.describe(), "faint")] if project else [])
        print_lines(lines_of(report, every_finding))
    return 0 if report.ok else 1


def raise_limits(max_pixels: int | None, max_record_mb: int | None) -> None:
    for flag, variable, value in (
        ("--max-pixels", limits.MAX_PIXELS_VARIABLE, max_pixels),
        ("--max-record-mb", limits.MAX_RECORD_MB_VARIABLE, max_record_mb),
    ):
        if value is not None:
            require_at_least(flag, value, 1)
            os.environ[variable] = str(value)


def print_lines(lines: Iterable[Line]) -> None:
    in_color = (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and (os.name != "nt" or "WT_SESSION" in os.environ)
    )
    write(
        (click.style(printable(text), **_STYLES[style]) if style and in_color else printable(text)) + "\n"
        for text, style in lines
    )


def write(pieces: Iterable[str]) -> None:
    """A reader that has gone, as `head` does, changes nothing about the result."""
    try:
        sys.stdout.writelines(pieces)
        sys.stdout.flush()
    except StorageError:
        raise  # It is the input that failed, while the pieces were being made.
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Else Python tries again as it exits.
        if not isinstance(error, BrokenPipeError):
            raise StorageError(f"the result cannot be written to standard output: {error.strerror}") from error
