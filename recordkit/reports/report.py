"""The report that Python programs and notebooks get."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape
from json import loads
from typing import Any

from recordkit.core.report import ReportFields
from recordkit.core.text import printable
from recordkit.reports import info_text, json, text

_STYLES = {
    "error": "color:#d33;font-weight:bold",
    "warning": "color:#b70;font-weight:bold",
    "good": "color:#293;font-weight:bold",
    "strong": "font-weight:bold",
    "faint": "opacity:0.7",
}


class Report(ReportFields):
    """The result of a job. It prints as the text report, and a notebook displays it.

    `ok` is what the exit status says: an audit found nothing to fail on, or a job that writes did its work.
    `findings` is a sequence of `Finding`. `checked` gives the number of records that each rule examined, and
    `not_checked` says in sentences what is in the data and was not examined. `written` and `refused` count records,
    and are None for jobs that write nothing. `details` holds the other keys of the JSON report.
    """

    def to_dict(self) -> dict[str, Any]:
        """The JSON report as Python values. `pandas.DataFrame(report.to_dict()["findings"])` is a table."""
        return dict(loads("".join(json.render(self))))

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
