"""The report that Python programs and notebooks get, and its text and JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator
from html import escape
from typing import Any

from recordkit.core.findings import Finding
from recordkit.core.report import ReportFields
from recordkit.core.text import printable
from recordkit.reports import info_text, text

_STYLES = {
    "error": "color:#d33;font-weight:bold",
    "warning": "color:#b70;font-weight:bold",
    "good": "color:#293;font-weight:bold",
    "strong": "font-weight:bold",
    "faint": "opacity:0.7",
}
_JSON_VERSION = 1


class Report(ReportFields):
    """The result of a job. It prints as the text report, and a notebook displays it.

    `ok` is what the exit status says: an audit found nothing to fail on, or a job that writes did its work.
    `findings` is a sequence of `Finding`. `checked` gives the number of records that each rule examined, and
    `not_checked` says in sentences what is in the data and was not examined. `written` and `refused` count records,
    and are None for jobs that write nothing. `details` holds the other keys of the JSON report.
    """

    def to_dict(self) -> dict[str, Any]:
        """The JSON report as Python values. `pandas.DataFrame(report.to_dict()["findings"])` is a table."""
        return dict(json.loads("".join(json_of(self))))

    def __str__(self) -> str:
        return "\n".join(printable(line.text) for line in lines_of(self))

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        spans = (
            f'<span style="{_STYLES.get(style or "", "")}">{escape(printable(words))}</span>'
            for words, style in lines_of(self)
        )
        # The classes keep Jupyter from reading a $ in a name as the start of a formula.
        return '<pre class="tex2jax_ignore mathjax_ignore" style="white-space:pre-wrap">' + "\n".join(spans) + "</pre>"


def lines_of(report: ReportFields, every_finding: bool = False) -> Iterator[text.Line]:
    """The text report."""
    if report.command == "info":
        yield from info_text.info_lines(report)
    if report.command == "diff":
        from recordkit.reports.diff_text import diff_lines

        yield from diff_lines(report, every_finding)
        return
    yield from text.render(report, every_finding)


def json_of(report: ReportFields) -> Iterator[str]:
    """The JSON report, piece by piece so that no list of findings is ever held.

    All ASCII, so that text from the data can neither steer a terminal nor depend on its encoding.
    """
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
        "version": _JSON_VERSION,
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
    return json.dumps({"version": _JSON_VERSION, key: entries}, indent=2) + "\n"
