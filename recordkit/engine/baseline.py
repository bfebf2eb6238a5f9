"""`audit --baseline`: the findings of an earlier report are accepted, and only new ones are left."""

from __future__ import annotations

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
        self._path, self._counts = path, _read(path)
        """How many findings have each rule and fingerprint. Equal faults share one, so one more of them is new."""

    def accept(self, result: AuditResult) -> dict[str, Any]:
        """Leave the result only its new findings, and return the report's `baseline`."""
        left, new, total = self._counts.copy(), Findings(), len(result.findings)
        result.errors_by_file.clear()
        for finding in result.findings:
            if left[key := (finding.rule, finding.fingerprint or "")]:
                left[key] -= 1
            else:
                new.append(finding)
                result.errors_by_file[finding.file] += finding.severity == "error"
        result.findings = new
        # The findings of a rule that did not run are not known to be gone.
        gone = Counter({key: count for key, count in left.items() if key[0] in result.plan.names})
        kept: dict[str, list[str]] = {}
        for rule, fingerprint in sorted((self._counts - gone).elements()):
            kept.setdefault(rule, []).append(fingerprint)
        return {"file": self._path, "accepted": total - len(new), "gone": gone.total(), "fingerprints": kept}


def _read(path: str) -> Counter[tuple[str, str]]:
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
    baseline = Counter((finding.rule, finding.fingerprint or "") for finding in report.findings)
    baseline.update((rule, one) for rule, own in report.baseline.fingerprints.items() for one in own)
    return baseline
