"""The files under an input that a job did not use, so that none is left out without a word."""

from collections.abc import Mapping
from typing import Any

from recordkit.core.report import ReportFields
from recordkit.core.text import plural, some_of, valid_unicode

PassedOver = dict[str, str]
"""The reason for each path, as a phrase that follows "passed over,"."""

HIDDEN = "as hidden"


def report_passed_over(report: ReportFields, passed_over: Mapping[str, str]) -> None:
    """Add a note for each reason, and name every file in the details."""
    by_reason: dict[str, list[str]] = {}
    for path, reason in sorted(passed_over.items()):
        by_reason.setdefault(reason, []).append(valid_unicode(path))
    entries: list[dict[str, Any]] = [{"reason": reason, "files": paths} for reason, paths in by_reason.items()]
    report.details["passed_over"] = entries
    for reason, paths in by_reason.items():
        report.notes.append(f"{plural(len(paths), 'path')} passed over, {reason}: {some_of(paths, len(paths), 3)}.")
