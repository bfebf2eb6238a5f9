"""The one path from any input to any target: plan, write the pieces, check that not too much is lost, publish."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from recordkit.classes.relabel import Corrections, Relabel
from recordkit.core.findings import Located, renumbered
from recordkit.core.report import Diagnosis, ReportFields
from recordkit.core.shell import command_line
from recordkit.core.text import plural
from recordkit.engine.loss_limit import Losses, failure, why_not_to_publish
from recordkit.engine.reader import Reader, run_tasks
from recordkit.engine.staging import Staging
from recordkit.layout.given_labels import read_given
from recordkit.layout.splits import split_in
from recordkit.options.option import Settings
from recordkit.options.shared import FAST, MAX_LOSS, OVERWRITE, RESUME, STRICT
from recordkit.parallel import Runner
from recordkit.rules import catalog, diagnoses
from recordkit.rules.boxes.all_boxes import AllBoxes
from recordkit.rules.boxes.coordinates import COORDINATE_RULES
from recordkit.rules.boxes.misreading import Mistake, find_mistake
from recordkit.rules.boxes.readings import BOX_READING
from recordkit.rules.checker import not_checked
from recordkit.rules.files.framing import EmptyFile
from recordkit.rules.labels.names import ClassNamesAlike
from recordkit.rules.policy import FixOptions, Policy
from recordkit.rules.shared_faults import SharedFaults
from recordkit.rules.subjects import FAST_NOTE
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import Part
from recordkit.targets.counts import Counts
from recordkit.targets.options import LABEL_MAP
from recordkit.targets.plan import Plan
from recordkit.targets.stream import Stream, Writer
from recordkit.targets.target import Job, Piece, Target, Written


def run_conversion(
    report: ReportFields,
    inputs: Plan,
    output: str,
    kind: type[Target],
    settings: Settings,
    runner: Runner,
    create: Callable[[Job], Target] | None = None,
) -> None:
    """Write the inputs, and fill in the report. If nothing is published, RecordkitError is raised with that report.

    `create` makes the target, if it needs more than the job.
    """
    with Staging(kind.folder_of(output), runner, kind.is_resumable, settings[RESUME]) as staging:
        target = (create or kind)(Job(inputs, output, staging.folder, staging.root, settings, runner, report))
        may_replace, advice = settings[OVERWRITE] or settings[RESUME], target.advice_if_taken
        staging.refuse_to_replace(target.replaced(), inputs.read_paths, may_replace, advice)
        _number_classes(target)
        pieces, total = target.plan(), Counts()
        _report_strays(target, total, report)
        target.collect(_write_pieces(pieces, total, written := Counter[str](), boxes := AllBoxes(), target))
        inputs.require_unchanged()
        report.notes[:0] = inputs.notes
        inputs.report_passed_over(report)
        _report_coverage(total, report, is_fast=settings[FAST])
        report.diagnoses += [Diagnosis("wrong-image-folder", text) for text in inputs.image_advice]
        if total.small:
            report.details.setdefault("left_out", {"records": 0, "boxes": 0, "classes": 0})["boxes"] += total.small
            report.notes.append(f"Left out as asked: {plural(total.small, 'box')} for --min-box-size.")
        report.details["most_boxes"] = total.most_boxes
        _enforce_loss_limit(total, boxes, target)
        for split in (split for split in inputs.splits if split_in(split) == "train" and not written[split]):
            if inputs.set_aside or target.replaced():
                raise failure(report, f"no image is left of the split {split}.")
        publication = target.finish()
        inputs.require_unchanged()  # A target may have read them again.
        report.details["summary"] = list(map(list, target.summary()))
        protected = [*inputs.read_paths, *inputs.found.label_maps.values()]
        staging.refuse_to_replace(
            publication.replaced, protected, settings[OVERWRITE] or publication.is_allowed, advice
        )
        staging.publish(publication.files, publication.replaced)


def _enforce_loss_limit(total: Counts, boxes: AllBoxes, target: Target) -> None:
    """Fill in the report's counts and diagnoses, and raise if nothing should be published."""
    job, report, settings = target.job, target.job.report, target.job.settings
    report.records, report.boxes = total.written, total.boxes_written
    report.written, report.refused = total.written, total.records - total.written
    report.details["input_records"], report.details["input_boxes"] = total.records, total.boxes
    mistake = find_mistake(boxes) if any(rule.name in report.findings.counts for rule in COORDINATE_RULES) else None
    losses = Losses(total.records, total.written, total.lost, total.boxes, total.dropped)
    max_loss = 100 if target.allows_any_loss else settings[MAX_LOSS]
    unread = _unread(job.inputs)
    reason = why_not_to_publish(losses, report, mistake, max_loss, settings[STRICT], unread, target.salvages)
    if mistake and all(known.name != mistake.diagnosis.name for known in report.diagnoses):
        report.diagnoses.append(_with_command(mistake, job, is_published=not reason))
    report.diagnoses += diagnoses.image_diagnoses(Counter(total.hints), report.findings.counts)
    if reason:
        raise failure(report, reason)


def _with_command(mistake: Mistake, job: Job, is_published: bool) -> Diagnosis:
    if not (mistake.reading and job.settings.takes(BOX_READING)):
        return mistake.diagnosis
    flags = [*job.settings.words(), BOX_READING.flag, str(mistake.reading)]
    flags += [OVERWRITE.flag] if is_published and not job.settings[OVERWRITE] else []
    return mistake.diagnosis._replace(
        command=command_line(job.report.command, job.inputs.paths, "-o", job.output, *flags)
    )


def _number_classes(target: Target) -> None:
    inputs, report, given = target.job.inputs, target.job.report, target.job.settings[LABEL_MAP]
    report.notes += inputs.classes.number(target.numbering(), None if given is None else read_given(given))
    for defect in ClassNamesAlike().among(inputs.classes.stored.ids):
        target.job.find(defect)


def _report_strays(target: Target, total: Counts, report: ReportFields) -> None:
    """Report the defects that belong to no record. An annotation without an image counts as a dropped box."""
    inputs = target.job.inputs
    copied = inputs.defects_of_files if target.copies_unread_files else []
    for place, defect in inputs.defects:
        action = (
            None if (place, defect) in copied else catalog.rule_named(defect.rule).action(defect, None, FixOptions())
        )
        defect = msgspec.structs.replace(defect, action="dropped" if action == "refused" else action)
        report.findings.append(catalog.finding(place, defect))
    total.boxes = total.dropped = sum(catalog.is_error(defect) for _, defect in inputs.strays)


def _unread(inputs: Inputs) -> list[Located]:
    """The input files of which nothing could be read. Nothing is lost with an empty one."""
    defects = inputs.defects_of_files
    return [(place, defect) for place, defect in defects if catalog.is_error(defect) and defect.rule != EmptyFile.name]


def _write_pieces(
    pieces: Sequence[Piece], total: Counts, written: Counter[str], boxes: AllBoxes, target: Target
) -> Iterator[Written]:
    report, runner = target.job.report, target.job.runner
    plan = target.job.inputs

    def task(part: Part, writer: Writer) -> tuple[Callable[[Reader], tuple[Any, Counts]], Part]:
        relabel, corrections = plan.relabel_for(part, writer.copies_payloads), plan.corrections.get(part.origin.path)
        return functools.partial(_write_piece, writer, relabel, corrections), part

    tasks, records, kept, shared = [task(*piece) for piece in pieces], Counter[str](), Counter[str](), SharedFaults()
    for piece, (where, (receipt, counts)) in zip(pieces, run_tasks(runner, tasks, target.doing), strict=True):
        total.add(counts)
        boxes.add(piece.part.origin, counts.packed_boxes)
        counts.packed_boxes = bytearray()
        records[piece.part.origin.path] += counts.records
        kept[piece.part.origin.path] += counts.written
        written[piece.part.origin.split_name or "train"] += counts.written
        report.findings.extend(renumbered(finding, where.first_record) for finding in counts.findings)
        for place, defect in counts.shared:
            shared.add(place.renumbered(where.first_record), defect)
        counts.findings, counts.shared = [finding for finding in counts.findings if finding.action == "refused"], []
        yield Written(piece, receipt, counts, where.first_record)
    report.findings.extend(catalog.finding(place, defect) for place, defect in shared.findings(kept))
    report.details["read_as"] = plan.reading(plan.records_by_file or records)


def _write_piece(
    writer: Writer, relabel: Relabel | None, corrections: Corrections | None, reader: Reader
) -> tuple[Any, Counts]:
    """The writer's receipt, and the counts."""
    stream = Stream(reader.part, reader, writer, relabel, corrections)
    receipt = writer.write(stream)
    return receipt, stream.counts


def _report_coverage(total: Counts, report: ReportFields, is_fast: bool) -> None:
    examining = [rule for rule in catalog.RULES if rule.name in total.examined]
    report.checked = {rule.name: total.examined[rule.name] for rule in examining if not rule.needs_an_audit}
    report.not_checked.append(
        "Faults that show only across records, such as copies, and those that only a trainer's own loader minds; "
        "`recordkit audit` checks them."
    )
    if is_fast:
        report.skipped_rules = catalog.off_without_pixels()
        report.not_checked += not_checked(catalog.RULES, total.undecoded, Policy(decode=False))
        if any(total.undecoded.values()):
            report.notes.append(FAST_NOTE)
