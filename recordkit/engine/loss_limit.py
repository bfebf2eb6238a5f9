"""Whether a job has lost so much that a setting must be wrong."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from recordkit.core.errors import RecordkitError
from recordkit.core.findings import Located
from recordkit.core.limits import DEFAULT_MAX_LOSS
from recordkit.core.report import ReportFields
from recordkit.core.text import plural
from recordkit.rules.boxes.misreading import Mistake

_FEWEST_TO_STOP = 5
_OVERRIDE = "That points to a wrong setting; --max-loss 100 writes the rest anyway."


class Losses(NamedTuple):
    """What a job has lost, or what an audit foresees that it would."""

    records: int
    written: int
    lost: int
    """Refusals that count against --max-loss."""
    boxes: int
    dropped: int


def why_too_much_is_lost(losses: Losses, report: ReportFields, max_loss: float = DEFAULT_MAX_LOSS) -> str | None:
    if not losses.written:
        return f"nothing is left to write of {plural(losses.records, 'image')}{_cause(report, 'refused')}"
    for lost, whole, noun, action in (
        (losses.lost, losses.records, "image", "refused"),
        (losses.dropped, losses.boxes, "box", "dropped"),
    ):
        if lost >= _FEWEST_TO_STOP and 100 * lost > max_loss * whole:
            return f"{lost:,} of {plural(whole, noun)} would be {action}{_cause(report, action)}"
    return None


def why_not_to_publish(
    losses: Losses,
    report: ReportFields,
    mistake: Mistake | None,
    max_loss: float,
    strict: bool,
    unread: Sequence[Located],
    salvages: bool,
) -> str | None:
    """`unread` are the input files of which nothing could be read, so that nobody knows how much is lost with them.

    A job that `salvages` goes on without them.
    """
    if unread and (not losses.records or (not salvages and (strict or max_loss < 100))):
        place, defect = unread[0]
        advice = "" if strict or not losses.records else " --max-loss 100 writes the rest anyway."
        return f"nothing can be read of {place.file} ({defect.rule}).{advice}"
    if losses.written and max_loss < 100 and mistake and mistake.is_in_most:
        return "one mistake explains most boxes. --max-loss 100 writes them as they are read all the same."
    if excess := why_too_much_is_lost(losses, report, max_loss):
        return f"{excess}. {_OVERRIDE}" if losses.written else f"{excess}."
    if strict and ((refused := losses.records - losses.written) or losses.dropped):
        lost = f"{plural(refused, 'image')} would be refused and {plural(losses.dropped, 'box')} dropped"
        return f"{lost}, and --strict allows none."
    return None


def failure(report: ReportFields, reason: str) -> RecordkitError:
    report.ok, report.written = False, 0
    report.details["failure"] = reason
    error = RecordkitError(" ".join([f"Nothing was published: {reason}", *(d.message for d in report.diagnoses)]))
    error.report = report
    return error


def _cause(report: ReportFields, action: str) -> str:
    counts = {rule: count for (rule, done), count in report.findings.actions.items() if done == action}
    return f", most often for {max(counts, key=counts.__getitem__)}" if counts else ""
