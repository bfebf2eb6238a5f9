"""Whole jobs on a fuzzed input, each with what must hold of its result."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from zlib import crc32

import recordkit
from recordkit.core.errors import MissingFileError, StorageError
from recordkit.rules.catalog import rule_named
from scripts.fuzz.scratch import empty_folder

Options = dict[str, Any]


def one_of(choices: Sequence[Options], data: bytes) -> Options:
    """One input always gets the same options, so that a failure can be repeated."""
    return choices[crc32(data) % len(choices)]


@contextlib.contextmanager
def refusals_allowed() -> Iterator[None]:
    """No disk fails here, so a StorageError puts the blame for bad data in the wrong place."""
    try:
        yield
    except recordkit.RecordkitError as error:
        if isinstance(error, StorageError) and not isinstance(error, MissingFileError):
            raise


def audit(path: Path, **options: Any) -> None:
    """The report can be printed, and saved as JSON."""
    with refusals_allowed():
        report = recordkit.audit(path, jobs=1, quiet=True, **options)
        str(report).encode()
        json.dumps(report.to_dict(), allow_nan=False)


def convert(path: Path, **options: Any) -> None:
    """What is written must audit clean, but for those faults of the input that only the whole dataset shows."""
    output, report = empty_folder("output"), None
    with refusals_allowed():
        report = recordkit.convert(path, output, max_loss=100, jobs=1, quiet=True, **options)
    if report and not (after := recordkit.audit(output, jobs=1, quiet=True)).ok:
        before = recordkit.audit(path, jobs=1, quiet=True).counts
        errors = (finding for finding in after.findings if finding.severity == "error")
        if new := [error for error in errors if not (error.rule in before and rule_named(error.rule).evidence)]:
            raise AssertionError(new)


def repair(path: Path, **options: Any) -> None:
    """The copy holds as many records as the report says, and has the faults that the report says are left."""
    output, report = empty_folder("output"), None
    with refusals_allowed():
        report = recordkit.repair(path, output, max_loss=100, jobs=1, quiet=True, **options)
    if report is None:
        return
    after = recordkit.audit(output if path.is_dir() else output / path.name, jobs=1, quiet=True)
    if report.details["after"] != after.counts:
        raise AssertionError(report.details["after"], list(after.findings))
    if report.records != after.records:
        raise AssertionError(report.records, after.records)
