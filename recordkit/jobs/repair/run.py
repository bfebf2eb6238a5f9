"""Planning a repair from an audit, and accounting for it."""

from __future__ import annotations

import contextlib
import shlex
from collections import Counter, defaultdict
from dataclasses import replace

import msgspec

from recordkit import storage
from recordkit.core.findings import Findings
from recordkit.core.limits import DEFAULT_MAX_LOSS
from recordkit.core.report import Report
from recordkit.core.sample import Defect
from recordkit.core.text import some_of, valid_unicode
from recordkit.engine.staging import Staging
from recordkit.jobs import losses, spans
from recordkit.jobs.repair.file import RepairTask, repair_file
from recordkit.jobs.repair.publisher import Publisher
from recordkit.jobs.survey import Survey
from recordkit.jobs.tally import Checks
from recordkit.layout.labelmap import LabelMap
from recordkit.parallel import Runner
from recordkit.rules import catalog
from recordkit.rules.diagnoses import REPAIR_FLAGS
from recordkit.rules.fixes import Fixes
from recordkit.rules.policy import Policy
from recordkit.sources.inputs import Inputs, gather

_COPIES = ("duplicate-image", "split-leak")
_MENDED_BY_WRITING = ("bad-index", "manifest-mismatch")


def repair(
    paths: storage.Paths,
    output: storage.PathLike,
    *,
    dry_run: bool = False,
    shift_labels: int = 0,
    normalize_boxes: bool = False,
    drop_duplicates: bool = False,
    keep_empty: bool = False,
    max_loss: float = DEFAULT_MAX_LOSS,
    overwrite: bool = False,
    fast: bool = False,
    jobs: int | None = None,
    ray: str | None = None,
    quiet: bool = False,
) -> Report:
    """Write mended copies of shards or .rec files into the folder `output`. The inputs are never touched.

    `ok` is False if errors are left in the copies. If nothing is published, RecordkitError is raised with its
    `report`. The keywords are the command's options.
    """
    losses.check_max_loss(max_loss)
    folder = storage.as_path(output)
    with Runner(jobs, ray, progress=not quiet) as runner, contextlib.ExitStack() as stack:
        inputs = gather(paths, runner)
        publisher = None if dry_run else Publisher(inputs, stack.enter_context(Staging(folder, runner)), overwrite)
        survey = Survey(inputs, Policy(decode=False), Checks(only_usable_copies=True), runner).run()
        before = survey.total.findings
        report = Report("repair", notes=inputs.notes, skipped_rules=["image-damaged"] if fast else [])
        asked = {"labels-from-zero": shift_labels, "pixels-for-fractions": normalize_boxes}
        report.diagnoses = [found for found in survey.diagnoses() if found.name in asked and not asked[found.name]]
        leave = {"label-conflict"}
        if any(found.name == "labels-from-zero" for found in report.diagnoses):
            leave |= {"label-zero", "label-unknown"}  # Dropping a whole class would be no repair.
        fixes = Fixes(keep_empty, to_rgb="image-not-rgb" in before.counts, leave=frozenset(leave))
        unwanted = _unwanted(before, drop_duplicates)
        with_bad_ranges = {finding.file for finding in before if finding.rule == "bad-index"}
        tasks = [
            RepairTask(
                replace(span, policy=replace(span.policy, label_map=_shifted(span.policy.label_map, shift_labels))),
                publisher.staging.path(str(number)) if publisher else None,
                replace(fixes, change_images=not span.file.is_recordio),
                shift_labels,
                normalize_boxes,
                unwanted.get(valid_unicode(span.file.path), {}),
                valid_unicode(span.file.path) in with_bad_ranges,
            )
            for number, span in enumerate(spans.plan(inputs, Policy(decode=not fast), whole_files=True))
        ]
        total, results = losses.Outcome(), []
        for result in runner.map(repair_file, tasks, "Repairing"):
            total.add(result.outcome, report)
            result.outcome.findings = []
            results.append(result)
        _account(report, before, keep_empty, is_shifted=shift_labels != 0)
        report.details |= {"edited": sum(result.edited for result in results), "dry_run": dry_run}
        given = {f"--shift-labels {shift_labels}": shift_labels, "--normalize-boxes": normalize_boxes}
        given |= {"--drop-duplicates": drop_duplicates, "--keep-empty": keep_empty}
        _advise(report, inputs, folder, [flag for flag, value in given.items() if value])
        inputs.require_unchanged()
        inputs.report_passed_over(report)
        losses.judge(total, report, max_loss)
        if emptied := [
            task.span.file.path for task, result in zip(tasks, results, strict=True) if not result.outcome.written
        ]:
            report.notes.append(f"No record is left of these, so they have no copy: {some_of(emptied, len(emptied))}.")
        if publisher:
            publisher.publish(tasks, results)
            ignore = " --ignore no-boxes" if keep_empty else ""
            report.next_command = f"recordkit audit {shlex.quote(folder)}{ignore}"
        return report


def _unwanted(before: Findings, drop_duplicates: bool) -> dict[str, dict[int, Defect]]:
    rules = ("wrong-type", *(_COPIES if drop_duplicates else ()))
    unwanted: dict[str, dict[int, Defect]] = defaultdict(dict)
    for finding in before:
        if finding.rule in rules and finding.offset is not None:
            unwanted[finding.file][finding.offset] = Defect(finding.rule, finding.message)
    return unwanted


def _shifted(labels: LabelMap | None, shift: int) -> LabelMap | None:
    """A label map that counts from 0 moves along with the records. One that counts from 1 is what they move to."""
    if labels is None or 0 not in labels.names or shift <= 0:
        return labels
    return labels.shifted(shift)


def _account(report: Report, before: Findings, keep_empty: bool, is_shifted: bool) -> None:
    """Add what only the audit could see, and count the findings before and after."""
    refused = {(finding.file, finding.offset) for finding in report.findings if finding.action == "refused"}
    seen = {(finding.rule, finding.file, finding.offset) for finding in report.findings}
    for finding in before:
        if (finding.rule, finding.file, finding.offset) in seen or (finding.file, finding.offset) in refused:
            continue
        if finding.rule in _MENDED_BY_WRITING:
            report.findings.append(msgspec.structs.replace(finding, action="changed"))
        elif finding.rule == "missing-shard":
            report.findings.append(finding)
        elif finding.rule in catalog.FAMILIES["files"]:
            report.findings.append(msgspec.structs.replace(finding, action="dropped"))
        elif finding.rule in (*_COPIES, "duplicate-id", "label-gap") or (
            finding.rule == "label-conflict" and not is_shifted
        ):
            report.findings.append(finding)
    errors = Counter({rule: n for rule, n in report.findings.counts.items() if catalog.SEVERITIES[rule] == "error"})
    left = Counter(f.rule for f in report.findings if f.action is None and (f.file, f.offset) not in refused)
    report.details = {
        "before": dict(sorted((before.counts | errors).items())),
        "after": dict(sorted(left.items())),
    }
    report.ok = not any(catalog.SEVERITIES[rule] == "error" for rule in left if not (keep_empty and rule == "no-boxes"))


def _advise(report: Report, inputs: Inputs, folder: str, flags: list[str]) -> None:
    command = f"recordkit repair {shlex.join(inputs.paths)} -o {shlex.quote(folder)} --overwrite"
    command = " ".join([command, *flags, *(REPAIR_FLAGS[found.name] for found in report.diagnoses)])
    report.diagnoses = [found._replace(command=command) for found in report.diagnoses]
