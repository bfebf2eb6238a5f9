"""The JSON form of a report, written piece by piece so that no list of findings is ever held."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from recordkit.core.findings import Finding
from recordkit.core.report import ReportFields

VERSION = 1


def render(report: ReportFields) -> Iterator[str]:
    """All ASCII, so that text from the data can neither steer a terminal nor depend on its encoding."""
    yield json.dumps(_head(report), indent=2).removesuffix("\n}")
    changes = {"changes": report.details["changes"]} if report.command == "diff" else {}
    for key, entries in (changes | {"findings": map(Finding.to_dict, report.findings)}).items():
        yield f',\n  "{key}": ['
        separator = ""
        for entry in entries:
            yield f"{separator}\n    {json.dumps(entry)}"
            separator = ","
        yield "\n  ]" if separator else "]"
    yield "\n}\n"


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
        **{key: value for key, value in report.details.items() if (report.command, key) != ("diff", "changes")},
    }


def listing_as_json(key: str, entries: list[dict[str, Any]]) -> str:
    return json.dumps({"version": VERSION, key: entries}, indent=2) + "\n"
