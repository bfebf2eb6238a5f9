"""`recordkit repair`: audit the inputs, write mended copies, and audit those."""

from __future__ import annotations

import contextlib
import functools
import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from recordkit import storage
from recordkit.classes.relabel import GONE, Corrections
from recordkit.commands.advice import FOR_FACES, FOR_PARQUET, FORMAT_OF_TASK, leaving_out_errors, with_command
from recordkit.commands.command import OUTPUT, PATHS, command, runner_for
from recordkit.core.errors import UsageError
from recordkit.core.report import Diagnosis
from recordkit.core.shell import command_line
from recordkit.core.text import some_of
from recordkit.engine import explain
from recordkit.engine.audit import AuditPlan, AuditResult, run_audit
from recordkit.engine.choosing.options import MARKS
from recordkit.engine.convert import run_conversion
from recordkit.engine.marks.finding import Marked, marks_to_apply, moves_faces
from recordkit.engine.repair import RepairPlanner
from recordkit.options.option import Option, Settings, choice_option
from recordkit.options.shared import (
    FAST,
    IMAGES,
    KEEP_EMPTY,
    KEEP_UNLABELLED,
    MAX_LOSS,
    NEAR_DUPLICATES,
    OVERWRITE,
    RAY,
)
from recordkit.reports.report import Report
from recordkit.rules import catalog
from recordkit.rules.annotation_files.faults import AnnotationMissing
from recordkit.rules.boxes.coordinates import BoxInverted, NoBoxes
from recordkit.rules.boxes.readings import BOX_READING, Reading
from recordkit.rules.diagnoses import LABELS_FROM_ZERO
from recordkit.rules.policy import Policy
from recordkit.rules.trainers.catalog import trainer_named, trainer_names
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.gathering import gather
from recordkit.sources.inputs import Inputs
from recordkit.specs.spec import SPEC
from recordkit.targets.plan import Plan
from recordkit.targets.repaired import RepairedRecords
from recordkit.targets.repaired.datasets import EDITORS, RepairedDataset
from recordkit.targets.repaired.plan import RequestedEdits
from recordkit.targets.target import Job, Target

DRY_RUN = Option("dry_run", bool, False, "Report what would be done, and keep nothing.", topic="output")
SHIFT_LABELS = Option("shift_labels", int, 0, "Add this to every class id.", "N", topic="mending")
NORMALIZE_BOXES = Option("normalize_boxes", bool, False, "Divide boxes in pixels by the image's size.", topic="mending")
SWAP_CORNERS = Option(
    "swap_corners", bool, False, "Turn an inverted box the right way round, and keep it.", topic="mending"
)
DROP_DUPLICATES = Option(
    "drop_duplicates",
    bool,
    False,
    "Keep only one usable copy of an image: the largest, or else the first.",
    topic="mending",
)
TRAINER = choice_option(
    "trainer", "Judge a COCO, VOC or YOLO dataset as this trainer does.", trainer_names, topic="training setup"
)

_CHANGES_OF_MEANING: Sequence[Option[Any]] = (
    SHIFT_LABELS,
    BOX_READING,
    NORMALIZE_BOXES,
    SWAP_CORNERS,
    DROP_DUPLICATES,
    NEAR_DUPLICATES,
    KEEP_EMPTY,
    KEEP_UNLABELLED,
)


@command([PATHS, OUTPUT], [DRY_RUN, MARKS, *_CHANGES_OF_MEANING, SPEC, TRAINER, IMAGES, MAX_LOSS, OVERWRITE, FAST, RAY])
def repair(paths: storage.Paths, output: storage.PathLike, settings: Settings) -> Report:
    """Write a mended copy of shards, .rec files, or a COCO, VOC or YOLO dataset.

    The inputs are never touched. `details["after"]` counts the findings of an audit of the copies, and `ok` is False
    if those hold an error. If nothing is published, RecordkitError is raised with its `report`.
    """
    if settings[NEAR_DUPLICATES] and not settings[DROP_DUPLICATES]:
        raise UsageError("--near-duplicates tells --drop-duplicates what counts as a copy; give both")
    folder, policy = storage.as_path(output), _policy(settings)
    report = Report("repair", details={"before": {}, "after": {}, "dry_run": settings[DRY_RUN]})
    edits = RequestedEdits(settings[SHIFT_LABELS], settings[NORMALIZE_BOXES], _reading(settings))
    with runner_for(settings) as runner, _real_or_scratch(folder, settings[DRY_RUN]) as destination:
        inputs = gather(paths, runner, ReadOptions(images=settings[IMAGES], masks=True, keypoints=True))
        _keep_what_can_be_repaired(inputs, settings)
        inputs.notes += _idle_flags(inputs, settings)
        if settings[KEEP_UNLABELLED]:
            for dataset in inputs.datasets:
                dataset.take_unlabelled_for_empty()
        diagnose = functools.partial(_open_diagnoses, inputs, folder, settings)
        planner = RepairPlanner(
            inputs, runner, report, policy, edits, settings[KEEP_EMPTY], settings[DROP_DUPLICATES], diagnose
        )
        plan, marked = Plan.of(inputs), marks_to_apply(settings[MARKS], inputs, report)
        plan.corrections = _corrections(marked, inputs, folder, settings)
        planner.marked_to_go = [one.place for one in marked if one.box is None and not one.new_class]

        def target_for(job: Job) -> Target:
            return RepairedDataset(job, planner.plan, folder) if inputs.datasets else RepairedRecords(job, planner.plan)

        run_conversion(report, plan, destination, RepairedRecords, settings, runner, target_for)
        copied, reading = report.details.pop("copies"), ReadOptions(masks=True, keypoints=True)
        copies = gather(copied, runner, reading, as_whole_series=inputs.found.has_whole_series)
        after = run_audit(copies, AuditPlan(policy, catalog.RULES), runner)
    report.details["after"] = dict(sorted(after.findings.counts.items()))
    planner.add_findings_of_the_audit({rule for dataset in inputs.datasets for rule in EDITORS[dataset.source].mends})
    report.checked, report.not_checked = after.checked(), after.not_checked()
    accepted = [
        rule.name for flag, rule in ((KEEP_EMPTY, NoBoxes), (KEEP_UNLABELLED, AnnotationMissing)) if settings[flag]
    ]
    report.ok = not set(after.findings.errors) - set(accepted)
    del report.details["summary"]
    if report.findings.actions[BoxInverted.name, "dropped"] and not report.diagnoses:
        report.notes.append("If the inverted boxes were only drawn from the other corner, --swap-corners keeps them.")
    if not settings[DRY_RUN]:
        flags = (["--ignore", ",".join(accepted)] if accepted else []) + settings.words([TRAINER, SPEC])
        report.next_command = command_line("audit", copied if inputs.datasets else [folder], *flags)
    return report


def _reading(settings: Settings) -> Reading | None:
    reading = settings[BOX_READING] or Reading()
    if settings[NORMALIZE_BOXES] and reading.unit not in ("", "pixels"):
        raise UsageError(f"--normalize-boxes says that the boxes are pixels, and --boxes says {reading.unit}")
    unit = "pixels" if settings[NORMALIZE_BOXES] else reading.unit
    reading = Reading(reading.layout, unit, reading.sorts_corners or settings[SWAP_CORNERS])
    return reading if any(reading) else None


def _policy(settings: Settings) -> Policy:
    return Policy(
        decode=not settings[FAST],
        trainer=trainer_named(settings[TRAINER]),
        near_duplicates=settings[NEAR_DUPLICATES],
        spec=settings[SPEC],
    )


def _keep_what_can_be_repaired(inputs: Inputs, settings: Settings) -> None:
    """A folder may be read as a second dataset too, such as VOC's class masks. Those files are simply copied."""
    if inputs.has_parquet:
        advice = command_line("convert", inputs.paths, "-o", "OUT", *FOR_PARQUET, *settings.words([BOX_READING, MARKS]))
        way = leaving_out_errors(advice) if settings[SPEC] else f"A conversion applies the same fixes: {advice}"
        raise UsageError(f"`repair` does not write Parquet. {way}")
    if inputs.files and inputs.datasets:
        raise UsageError(f"{inputs.datasets[0].path} is a dataset and {inputs.files[0].path} is not; repair each alone")
    if inputs.files and settings.is_changed(TRAINER):
        raise UsageError("--trainer applies to the repair of a COCO, VOC or YOLO dataset, and not of record files")
    others = [dataset for dataset in inputs.datasets if dataset.source not in EDITORS]
    inputs.datasets = [dataset for dataset in inputs.datasets if dataset.source in EDITORS]
    for dataset in others:
        if not inputs.datasets:
            target = FORMAT_OF_TASK.get(dataset.task, "folders")
            advice = command_line("convert", inputs.paths, "-o", "OUT", "--to", target, *settings.words([BOX_READING]))
            raise UsageError(
                f"`repair` writes shards, packs, COCO, VOC and YOLO, and {dataset.path} is none of them. "
                f"A conversion applies the same fixes: {advice}"
            )
        inputs.notes.append(f"The {dataset.source} dataset in {dataset.path} is not mended.")


def _corrections(marked: Sequence[Marked], inputs: Inputs, folder: str, settings: Settings) -> dict[str, Corrections]:
    if moves_faces(marked):
        flags = ["-o", folder, *FOR_FACES, *settings.words([MARKS])]
        raise UsageError(
            "the marks give faces another identity, and `repair` keeps the order of a pack. "
            f"A conversion sorts it anew: {command_line('convert', inputs.paths, *flags)}"
        )
    corrections: dict[str, Corrections] = {}
    for one in marked:
        corrections.setdefault(one.origin.path, {}).setdefault(one.place.identity, {})[one.box] = one.new_class or GONE
    return corrections


def _idle_flags(inputs: Inputs, settings: Settings) -> Iterator[str]:
    """A note for each flag that was given and has nothing to work on in some of the record files."""
    for option, tasks, what in (
        (SHIFT_LABELS, ("detection", "classification"), "class ids of boxes or images"),
        (BOX_READING, ("detection",), "boxes"),
        (NORMALIZE_BOXES, ("detection",), "boxes"),
        (SWAP_CORNERS, ("detection",), "boxes"),
    ):
        paths = [file.path for file in inputs.readable_files if inputs.schemas[file.path].task not in tasks]
        if settings.is_changed(option) and paths:
            yield f"{option.flag} changes nothing where there are no {what}: {some_of(paths, shown=3)}."


@contextlib.contextmanager
def _real_or_scratch(folder: str, is_dry_run: bool) -> Iterator[str]:
    """A dry run writes its copies too, so as to audit them: in a hidden folder on the same disk, which it deletes."""
    if not is_dry_run:
        yield folder
        return
    while not storage.is_folder(folder) and storage.parent(folder) != folder:
        folder = storage.parent(folder)
    if not storage.is_remote(folder) and not os.access(folder, os.W_OK):
        folder = tempfile.gettempdir()
    scratch = storage.join(folder, f".recordkit-dry-run-{uuid.uuid4().hex}")
    try:
        yield scratch
    finally:
        storage.remove(scratch)


def _open_diagnoses(inputs: Inputs, folder: str, settings: Settings, result: AuditResult) -> list[Diagnosis]:
    """The mistakes that the flags which were given do not undo, each with the command that does."""
    cures, mistake, given = explain.cures(result), result.box_mistake, _reading(settings)
    found = [d for d in explain.diagnose(result, inputs) if d == LABELS_FROM_ZERO and not settings[SHIFT_LABELS]]
    replaced: list[Option[Any]] = []
    if mistake and not settings[BOX_READING]:  # Who names a reading has looked at the boxes.
        needed = mistake.reading or Reading("unknown")
        if any(part and part != done for part, done in zip(needed, given or Reading(), strict=True)):
            found.insert(0, mistake.diagnosis)
            # To swap the corners of sizes, for one, would only hide the mistake.
            replaced += [NORMALIZE_BOXES, SWAP_CORNERS] if needed.layout else []
    kept = (o for o in (MARKS, *_CHANGES_OF_MEANING, SPEC, TRAINER, IMAGES, MAX_LOSS) if o not in replaced)
    flags = [*settings.words(kept), *(word for diagnosis in found for word in cures.get(diagnosis.name, ()))]
    return with_command(found, cures, command_line("repair", inputs.paths, "-o", folder, "--overwrite", *flags))
