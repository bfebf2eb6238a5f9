"""The pages that `audit --html` and `diff --html` write."""

from __future__ import annotations

from recordkit import storage
from recordkit.commands import lookup
from recordkit.core.report import ReportFields
from recordkit.reports import html
from recordkit.rules.rule import Observations
from recordkit.sources.inputs import Inputs


def write_page(path: str, report: ReportFields, inputs: Inputs, seen: Observations) -> None:
    _write(path, html.render(report, inputs, seen, lookup.at_places))


def write_diff_page(path: str, report: ReportFields, *both: Inputs) -> None:
    _write(path, html.render_diff(report, both, lookup.at_places))


def _write(path: str, page: str) -> None:
    storage.make_folder(storage.parent(path))
    storage.write_bytes(path, page.encode(errors="replace"))
