"""What a job that writes has kept and lost, and whether the loss means that a setting is wrong."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import msgspec

from recordkit.core.errors import RecordkitError, UsageError
from recordkit.core.findings import Finding, Location
from recordkit.core.report import Report
from recordkit.core.sample import Defect, Features, Sample
from recordkit.core.text import plural
from recordkit.parallel import working_on
from recordkit.rules import catalog, diagnoses
from recordkit.rules.fixes import Fixed, Fixes, fix
from recordkit.rules.inspect import inspect
from recordkit.rules.policy import Policy

_FEWEST_TO_STOP = 5
_EXPECTED_REFUSALS = ("no-boxes", "annotation-missing", "duplicate-image", "split-leak")


class Outcome(msgspec.Struct):
    records: int = 0
    boxes: int = 0
    written: int = 0
    boxes_written: int = 0
    most_boxes: int = 0
    lost: int = 0
    """Refusals that count against --max-loss."""
    dropped: int = 0
    hints: dict[str, int] = {}
    findings: list[Finding] = []

    def process(
        self, place: Location, sample: Sample, policy: Policy, fixes: Fixes, features: Features | None = None
    ) -> Fixed:
        """Check and fix a sample, and account for it."""
        working_on(place)
        inspection = inspect(sample, policy, features)
        fixed = fix(sample, inspection, fixes)
        for hint in inspection.hints:
            self.hints[hint] = self.hints.get(hint, 0) + 1
        self.boxes += len(inspection.boxes)
        self.dropped += fixed.dropped
        if fixed.sample is None:
            self.refuse(place, fixed.defects)
            return fixed
        self.records += 1
        self.written += 1
        self.boxes_written += len(fixed.kept)
        self.most_boxes = max(self.most_boxes, len(fixed.kept))
        for defect in fixed.defects:
            self.findings.append(catalog.finding(place, defect))
        return fixed

    def refuse(self, place: Location, defects: Iterable[Defect]) -> None:
        findings = [catalog.finding(place, defect) for defect in defects]
        self.records += 1
        self.lost += any(f.action == "refused" and f.rule not in _EXPECTED_REFUSALS for f in findings)
        self.findings += findings

    def take_back(self, place: Location, sample: Sample, defect: Defect) -> None:
        """Refuse a sample that `process` has counted as written."""
        self.records -= 1
        self.written -= 1
        self.boxes_written -= len(sample.objects or ())
        self.refuse(place, [refusal(defect)])

    def add(self, other: Outcome, report: Report) -> None:
        """Count a task's outcome in this one, and hand its findings to the report."""
        for name in ("records", "boxes", "written", "boxes_written", "lost", "dropped"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.most_boxes = max(self.most_boxes, other.most_boxes)
        self.hints = dict(Counter(self.hints) + Counter(other.hints))
        report.findings.extend(other.findings)


def refusal(defect: Defect) -> Defect:
    return msgspec.structs.replace(defect, action="refused")


def check_max_loss(max_loss: float) -> None:
    if not 0 <= max_loss <= 100:
        raise UsageError(f"--max-loss is a percentage from 0 to 100, not {max_loss}")


def judge(total: Outcome, report: Report, max_loss: float, strict: bool = False) -> None:
    """Fill in the report's counts and diagnoses, and raise if nothing should be published."""
    report.records, report.boxes = total.written, total.boxes_written
    report.written, report.refused = total.written, total.records - total.written
    report.details["input_records"], report.details["input_boxes"] = total.records, total.boxes
    hints = Counter(total.hints)
    mistake = diagnoses.box_diagnosis(hints, total.boxes)
    if mistake and all(known.name != mistake[0].name for known in report.diagnoses):
        report.diagnoses.append(mistake[0])
    report.diagnoses += diagnoses.image_diagnoses(hints, report.findings.counts)
    override = "That points to a wrong setting; --max-loss 100 writes the rest anyway."
    if not total.written:
        raise _failure(
            report, f"nothing is left to write of {plural(total.records, 'image')}{_cause(report, 'refused')}."
        )
    if max_loss < 100 and mistake and mistake[1] > max(1, total.boxes / 2):
        raise _failure(report, f"one mistake explains most boxes. {override}")
    for lost, whole, noun, action in (
        (total.lost, total.records, "image", "refused"),
        (total.dropped, total.boxes, "box", "dropped"),
    ):
        if lost >= _FEWEST_TO_STOP and 100 * lost > max_loss * whole:
            raise _failure(
                report, f"{lost:,} of {plural(whole, noun)} would be {action}{_cause(report, action)}. {override}"
            )
    if strict and (report.refused or total.dropped):
        losses = f"{plural(report.refused, 'image')} would be refused and {plural(total.dropped, 'box')} dropped"
        raise _failure(report, f"{losses}, and --strict allows none.")


def _failure(report: Report, reason: str) -> RecordkitError:
    report.ok, report.written = False, 0
    report.details["failure"] = reason
    error = RecordkitError(" ".join([f"Nothing was published: {reason}", *(d.message for d in report.diagnoses)]))
    error.report = report
    return error


def _cause(report: Report, action: str) -> str:
    counts = {rule: count for (rule, done), count in report.findings.actions.items() if done == action}
    return f", most often for {max(counts, key=counts.__getitem__)}" if counts else ""
