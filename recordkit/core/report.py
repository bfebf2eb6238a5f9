"""What a job returns."""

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
class Report:
    """The result of a job, with the fields of its JSON form.

    `ok` is what the exit status says: an audit found nothing to fail on, or a job that writes did its work.
    `checked` gives the number of records that each rule examined, and `not_checked` says in sentences what is in the
    data and was not examined. `written` and `refused` count records, and are None for jobs that write nothing.
    """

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
