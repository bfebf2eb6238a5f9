"""The exceptions. Each can be rebuilt from its message alone, as a DataLoader does with a worker's error."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING

from recordkit.core.text import printable

if TYPE_CHECKING:
    from recordkit.core.report import ReportFields
    from recordkit.core.sample import Defect


class RecordkitError(Exception):
    """Base of every error that recordkit raises.

    `report` is set when a job looked at the data and then published nothing.
    """

    exit_status = 1
    report: ReportFields | None = None


class UsageError(RecordkitError, ValueError):
    """The call is wrong, or it names no input."""

    exit_status = 2


class StorageError(RecordkitError, OSError):
    """A disk, network or worker failed. It says nothing about the data."""

    exit_status = 2


class MissingFileError(StorageError, FileNotFoundError):
    """A file is not there."""


class BadRecordError(RecordkitError):
    """One record cannot be used. `file`, `record` and `offset` say where it is.

    The message says so too, because an error from a DataLoader's worker keeps only its message.
    """

    def __init__(
        self, message: str, file: str | None = None, record: int | None = None, offset: int | None = None
    ) -> None:
        super().__init__(message)
        self.file, self.record, self.offset = file, record, offset


def bad_record(defect: Defect, file: str, record: int | None, offset: int, *, keyed: bool = False) -> BadRecordError:
    which = "" if record is None else f"{'key' if keyed else 'record'} {record}, "
    message = (
        f"{file}: {which}offset {offset}: {defect.message} ({defect.rule}). `recordkit audit` lists every bad record."
    )
    return BadRecordError(printable(message), file, record, offset)


@contextlib.contextmanager
def errors_about(path: str) -> Iterator[None]:
    """Turn the ValueError of a parser, which knows no path, into a RecordkitError that names the file."""
    try:
        yield
    except ValueError as error:
        raise RecordkitError(f"{path}: {error}") from None


class MissingExtraError(UsageError, ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"this needs {module}, which is not installed. Run `pip install {module}`, "
            f"or `pip install '.[{extra}]'` in a clone of recordkit (the extra recordkit[{extra}])."
        ) from error


def require_choice(option: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        named = ", ".join(str(choice) for choice in choices if choice is not None)
        raise UsageError(f"{option} must be one of {named}, not {value!r}")


def require_at_least(option: str, value: float | None, lowest: float) -> None:
    if value is not None and not value >= lowest:
        raise UsageError(f"{option} must be at least {lowest}, not {value}")
