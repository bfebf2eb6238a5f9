"""Whether a job has lost so much that a setting must be wrong."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from recordkit.core.errors import RecordkitError
from recordkit.core.findings import Located
from recordkit.core.report import ReportFields
from recordkit.core.text import plural
from recordkit.rules import diagnoses
from recordkit.targets.counts import Counts

_FEWEST_TO_STOP = 5


def enforce_loss_limit(
    total: Counts, report: ReportFields, max_loss: float, strict: bool, unread: Sequence[Located], salvages: bool
) -> None:
    """Fill in the report's counts and diagnoses, and raise if nothing should be published.

    `unread` are the input files of which nothing could be read, so that nobody knows how much is lost with them.
    A job that `salvages` goes on without them.
    """
    report.records, report.boxes = total.written, total.boxes_written
    report.written, report.refused = total.written, total.records - total.written
    report.details["input_records"], report.details["input_boxes"] = total.records, total.boxes
    hints = Counter(total.hints)
    mistake = diagnoses.box_diagnosis(hints, total.boxes)
    if mistake and all(known.name != mistake[0].name for known in report.diagnoses):
        report.diagnoses.append(mistake[0])
    report.diagnoses += diagnoses.image_diagnoses(hints, report.findings.counts)
    override = "That points to a wrong setting; --max-loss 100 writes the rest anyway."
    if unread and (not total.records or (not salvages and (strict or max_loss < 100))):
        place, defect = unread[0]
        advice = "" if strict or not total.records else " --max-loss 100 writes the rest anyway."
        raise failure(report, f"nothing can be read of {place.file} ({defect.rule}).{advice}")
    if not total.written:
        raise failure(
            report, f"nothing is left to write of {plural(total.records, 'image')}{_cause(report, 'refused')}."
        )
    if max_loss < 100 and mistake and mistake[1] > max(1, total.boxes / 2):
        raise failure(report, f"one mistake explains most boxes. {override}")
    for lost, whole, noun, action in (
        (total.lost, total.records, "image", "refused"),
        (total.dropped, total.boxes, "box", "dropped"),
    ):
        if lost >= _FEWEST_TO_STOP and 100 * lost > max_loss * whole:
            raise failure(
                report, f"{lost:,} of {plural(whole, noun)} would be {action}{_cause(report, action)}. {override}"
            )
    if strict and (report.refused or total.dropped):
        losses = f"{plural(report.refused, 'image')} would be refused and {plural(total.dropped, 'box')} dropped"
        raise failure(report, f"{losses}, and --strict allows none.")


def failure(report: ReportFields, reason: str) -> RecordkitError:
    report.ok, report.written = False, 0
    report.details["failure"] = reason
    error = RecordkitError(" ".join([f"Nothing was published: {reason}", *(d.message for d in report.diagnoses)]))
    error.report = report
    return error


def _cause(report: ReportFields, action: str) -> str:
    counts = {rule: count for (rule, done), count in report.findings.actions.items() if done == action}
    return f", most often for {max(counts, key=counts.__getitem__)}" if counts else ""
