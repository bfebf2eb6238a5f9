"""The JSON form of a report, written piece by piece so that no list of findings is ever held."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from recordkit.core.report import ReportFields

VERSION = 1


def render(report: ReportFields) -> Iterator[str]:
    """All ASCII, so that text from the data can neither steer a terminal nor depend on its encoding."""
    yield json.dumps(_head(report), indent=2).removesuffix("\n}") + ',\n  "findings": ['
    for position, finding in enumerate(report.findings):
        yield ("," if position else "") + "\n    " + json.dumps(finding.to_dict())
    yield "\n  ]\n}\n" if report.findings else "]\n}\n"


def as_values(report: ReportFields) -> dict[str, Any]:
    """What reading the JSON form would give."""
    return {**json.loads(json.dumps(_head(report))), "findings": [finding.to_dict() for finding in report.findings]}


def _head(report: ReportFields) -> dict[str, Any]:
    return {
        "version": VERSION,
        "command": report.command,
        "ok": report.ok,
        "records": report.records,
        "boxes": report.boxes,
        **({} if report.written is None else {"written": report.written, "refused": report.refused or 0}),
        "counts": report.counts,
        "skipped_rules": report.skipped_rules,
        "checked": report.checked,
        "not_checked": report.not_checked,
        "diagnoses": [diagnosis._asdict() for diagnosis in report.diagnoses],
        "notes": report.notes,
        "next_command": report.next_command,
        **report.details,
    }


def listing_as_json(key: str, entries: list[dict[str, Any]]) -> str:
    return json.dumps({"version": VERSION, key: entries}, indent=2) + "\n"
