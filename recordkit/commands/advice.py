"""The command to run after an audit or a review. An audit's counts tell whether it would publish anything."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from recordkit import storage
from recordkit.core.report import Diagnosis, ReportFields
from recordkit.core.shell import command_line
from recordkit.engine import explain
from recordkit.engine.audit import AuditResult
from recordkit.engine.loss_limit import why_too_much_is_lost
from recordkit.options.option import Settings
from recordkit.options.shared import COLUMNS, IMAGES, KEEP_EMPTY, READ_AS
from recordkit.rules import catalog
from recordkit.rules.boxes.coordinates import NoBoxes
from recordkit.rules.diagnoses import LABELS_FROM_ZERO
from recordkit.rules.files.packs import BadIndex
from recordkit.rules.policy import Policy
from recordkit.schemas import names_as_labels
from recordkit.sources.inputs import Inputs
from recordkit.specs.spec import SPEC

if TYPE_CHECKING:
    from recordkit.engine.marks.finding import Marked

FOR_FACES = ("--to", "rec", "--layout", "insightface")
"""The flags of a conversion that keeps the faces of each identity together."""
FOR_PARQUET = ("--to", "parquet", "--no-shuffle")
"""The flags of a conversion that stands in for `repair`, and so keeps the order of the rows."""
FORMAT_OF_TASK: dict[str | None, str] = {"detection": "coco", "segmentation": "voc", "classification": "folders"}
"""What to convert a dataset to, if `repair` cannot write its own format."""


def advise(report: ReportFields, result: AuditResult, inputs: Inputs, settings: Settings) -> None:
    """Give the report its next command, and each diagnosis the command that cures it."""
    errors, policy = report.findings.errors, result.plan.policy
    diagnosed = {diagnosis.name for diagnosis in report.diagnoses}
    cures = {name: flags for name, flags in explain.cures(result).items() if name in diagnosed}
    if not (errors or cures) or inputs.image_advice:
        return
    if list(errors) == [BadIndex.name] and not cures and _are_about_index_files(report, inputs):
        report.next_command = command_line("index", inputs.paths, "--overwrite")
        return
    if names_as_labels.DIAGNOSIS in diagnosed:
        conversion = command_line("convert", inputs.paths, "-o", _free_name("shards"))
        report.diagnoses = with_command(report.diagnoses, [names_as_labels.DIAGNOSIS], conversion)
    if not report.records or diagnosed - cures.keys() - {explain.FEW_SHARDS}:
        return  # To clip or drop what one mistake explains would only hide it.
    is_mended = any(catalog.rule_named(name).is_mended_by_repair(policy) for name in errors)
    if excess := why_too_much_is_lost(result.losses(are_cured=bool(cures)), report):
        if is_mended:
            report.notes.append(f"No repair or conversion is advised, since {excess}. Correct the cause first.")
        return
    common = settings.words([IMAGES, COLUMNS])
    if result.examined[NoBoxes.name] and NoBoxes.name not in result.plan.names:
        common.append(KEEP_EMPTY.flag)  # The user does not count backgrounds as faults.
    trainer = policy.trainer if policy.trainer and policy.trainer.source else None
    mended_in_files = _mended_in_files(inputs)
    is_edited = bool(mended_in_files and mended_in_files & errors.keys())
    repair = None
    if mended_in_files is not None and (cures or is_edited or is_mended):
        flags = [*itertools.chain(*cures.values()), *settings.words([SPEC]), *common]
        flags += ["--trainer", trainer.name] if trainer and inputs.datasets else []
        repair = command_line("repair", inputs.paths, "-o", _free_name(_repaired_folder(inputs)), *flags)
    if not (inputs.datasets or inputs.has_parquet) or trainer or (repair and (cures or is_edited)):
        report.next_command = repair
    elif is_mended and not (inputs.datasets or cures) and _needs_the_audit(errors, policy):
        report.notes.append(leaving_out_errors(_conversion(inputs, settings, common)))
    elif (is_mended or cures) and not inputs.defects_of_files and LABELS_FROM_ZERO.name not in cures:
        reading = result.box_mistake and result.box_mistake.reading
        report.next_command = _conversion(inputs, settings, [*common, *(["--boxes", str(reading)] if cures else [])])
        if repair:
            report.details["repair_command"] = repair
    report.diagnoses = with_command(report.diagnoses, cures, report.next_command)


def leaving_out_errors(conversion: str) -> str:
    return (
        "To leave out the records with errors, save the audit with `--format json > report.json`, and run: "
        f"{conversion} --exclude report.json"
    )


def _needs_the_audit(errors: Iterable[str], policy: Policy) -> bool:
    """A conversion takes no spec, and does not compare a record with the others."""
    mended = (rule for rule in map(catalog.rule_named, errors) if rule.is_mended_by_repair(policy))
    return policy.spec is not None or all(rule.needs_an_audit for rule in mended)


def with_command(diagnoses: Iterable[Diagnosis], cured: Collection[str], command: str | None) -> list[Diagnosis]:
    return [one._replace(command=command) if one.name in cured else one for one in diagnoses]


def applying_marks(path: str, marked: Iterable[Marked], inputs: Inputs, reading_flags: Sequence[str]) -> str:
    """The command that writes a copy with the marks applied, in the inputs' own format where there is a way."""
    from recordkit.engine.marks.finding import moves_faces  # An audit need not import what reads marks.

    tests = {dataset.path for dataset in inputs.datasets if dataset.reader.repeats_images}  # They take no marks.
    inputs = dataclasses.replace(inputs, datasets=[d for d in inputs.datasets if d.path not in tests])
    tasks = [*(dataset.task for dataset in inputs.datasets), *(schema.task for schema in inputs.schemas.values())]
    command, flags = "convert", list[str]()
    if moves_faces(marked):
        flags += FOR_FACES
    elif inputs.has_parquet:
        flags += FOR_PARQUET
    elif _mended_in_files(inputs) is None or (inputs.datasets and READ_AS.flag in reading_flags):
        flags += ["--to", FORMAT_OF_TASK[tasks[0]]] if tasks[0] in FORMAT_OF_TASK else []
    else:
        command = "repair"  # It has no --task.
    flags += [KEEP_EMPTY.flag] * ("detection" in tasks)  # An image whose only box was a stray one is a background.
    flags += reading_flags if inputs.datasets else []
    paths = [given for given in inputs.paths if given not in tests]
    return command_line(command, paths, "-o", _free_name("reviewed"), "--marks", path, *flags)


def _are_about_index_files(report: ReportFields, inputs: Inputs) -> bool:
    errors = (found for found in report.findings if found.rule == BadIndex.name and found.severity == "error")
    return all(finding.file not in inputs.schemas for finding in errors)


def _mended_in_files(inputs: Inputs) -> set[str] | None:
    """The rules that `repair` mends in the annotation files themselves. None if it does not take these inputs."""
    if not inputs.datasets:
        return None if inputs.has_parquet else set()
    from recordkit.targets.repaired.datasets import EDITORS  # An audit of shards need not import any target.

    if inputs.files or any(dataset.source not in EDITORS for dataset in inputs.datasets):
        return None
    return {rule for dataset in inputs.datasets for rule in EDITORS[dataset.source].mends}


def _conversion(inputs: Inputs, settings: Settings, flags: Sequence[str]) -> str:
    if not inputs.datasets:
        output = _free_name(_repaired_folder(inputs))
        return command_line("convert", inputs.paths, *flags, "-o", output, *FOR_PARQUET)
    dataset = inputs.datasets[0]
    source = dataset.reader
    command, paths = "convert", inputs.paths
    if len(inputs.datasets) == 1 and not inputs.files:
        # A zip is named as it was given.
        command, paths = source.converter, inputs.paths[:1] if storage.is_zip_member(dataset.path) else [dataset.path]
    # Without the task, a folder with several kinds of annotations is read as another.
    task = settings.words([READ_AS]) if command == "convert" else []
    fits_shards = dataset.task in ("detection", "segmentation") and not source.is_made_for_packs
    output = _free_name("shards") if fits_shards else f"{_free_name('pack')}/train.rec"
    return command_line(command, paths, *task, *flags, "-o", output)


def _repaired_folder(inputs: Inputs) -> str:
    """A folder beside the input's, or `repaired` where that has no name to build on."""
    first = inputs.paths[0]
    folder = first if storage.is_folder(first) else storage.parent(first)
    is_plain = (
        storage.name(folder) not in ("", ".", "..")
        and not set(folder) & set("*?[")
        and not storage.parent(folder).endswith(":")
    )
    return f"{folder}-repaired" if is_plain else "repaired"


def _free_name(folder: str) -> str:
    """A job refuses to replace what an earlier one wrote. A bucket or server is not asked, as it may not answer."""
    names = itertools.chain([folder], (f"{folder}-{number}" for number in itertools.count(2)))
    return next(
        name for name in names if storage.is_remote(name) or not (storage.is_file(name) or storage.list_folder(name))
    )
