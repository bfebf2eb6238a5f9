"""What a job fills in while it runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recordkit.core.findings import Findings


class Diagnosis(NamedTuple):
    """One mistake that explains many findings."""

    name: str
    message: str
    command: str | None = None


@dataclass
class ReportFields:
    """The fields of a report. `reports.report.Report` describes them, and adds the ways to show them."""

    command: str
    ok: bool = True
    records: int = 0
    boxes: int = 0
    findings: Findings = field(default_factory=Findings)
    diagnoses: list[Diagnosis] = field(default_factory=list)
    skipped_rules: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    written: int | None = None
    refused: int | None = None
    next_command: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    checked: dict[str, int] = field(default_factory=dict)
    not_checked: list[str] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, int]:
        """The number of findings of each rule that has any."""
        return dict(sorted(self.findings.counts.items()))
