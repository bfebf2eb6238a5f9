"""`audit --baseline`: the findings of an earlier report are accepted, and only new ones are left."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

import msgspec

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.findings import Findings
from recordkit.core.text import decode_text
from recordkit.engine.audit import AuditResult


class _Finding(msgspec.Struct, gc=False):
    rule: str
    fingerprint: str | None = None


class _Earlier(msgspec.Struct):
    fingerprints: dict[str, list[str]] = {}


class _Report(msgspec.Struct):
    command: str
    findings: list[_Finding]
    baseline: _Earlier = msgspec.field(default_factory=_Earlier)


class Baseline:
    def __init__(self, path: str) -> None:
        self._path, self._findings = path, _read(path)
        """The rule and the fingerprint of each. Equal faults share one, so one more of them is new."""

    def accept(self, result: AuditResult) -> dict[str, Any]:
        """Leave the result only its new findings, and return the report's `baseline`."""
        left, new, accepted = Counter[tuple[str, str]](), Findings(), []
        for rule, fingerprint in self._findings:
            fault, count = _fault_and_count(fingerprint)
            left[rule, fault] += count
        result.errors_by_file.clear()
        for finding in result.findings:
            fault, count = _fault_and_count(fingerprint := finding.fingerprint or "")
            if left[finding.rule, fault] >= count:
                left[finding.rule, fault] -= count
                accepted.append((finding.rule, fingerprint))
            else:
                new.append(finding)
                result.errors_by_file[finding.file] += finding.severity == "error"
        result.findings = new
        # The findings of a rule that did not run are not known to be gone.
        unchecked = [one for one in self._findings if one[0] not in result.plan.names]
        kept: dict[str, list[str]] = {}
        for rule, fingerprint in sorted(accepted + unchecked):
            kept.setdefault(rule, []).append(fingerprint)
        gone = max(len(self._findings) - len(unchecked) - len(accepted), 0)
        return {"file": self._path, "accepted": len(accepted), "gone": gone, "fingerprints": kept}


def _fault_and_count(fingerprint: str) -> tuple[str, int]:
    """A finding that sums up many records counts as so many equal ones."""
    summed = re.fullmatch(r"(\w+)\*(\d{1,18})", fingerprint)
    return (summed[1], int(summed[2])) if summed else (fingerprint, 1)


def _read(path: str) -> list[tuple[str, str]]:
    """A report that was itself made with a baseline passes on what that accepted. Raises UsageError."""
    remedy = "make one with `recordkit audit PATH --format json > FILE`"
    try:
        text = decode_text(storage.read_listing(path))
        report = msgspec.json.decode(text, type=_Report) if text.strip() else None
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"--baseline {path} is no JSON report ({error}); {remedy}") from None
    if report is None:
        raise UsageError(f"--baseline {path} is empty. A shell empties the file after `>`, so name another there")
    if report.command != "audit":
        raise UsageError(f"--baseline {path} is not the report of an audit; {remedy}")
    if not all(finding.fingerprint for finding in report.findings):
        raise UsageError(f"--baseline {path} is from a release without fingerprints; {remedy}")
    passed_on = [(rule, one) for rule, own in report.baseline.fingerprints.items() for one in own]
    return [(finding.rule, finding.fingerprint or "") for finding in report.findings] + passed_on
