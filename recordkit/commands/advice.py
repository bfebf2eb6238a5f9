"""The command to run after an audit has found errors."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from recordkit import storage
from recordkit.core.report import ReportFields
from recordkit.options.option import Settings
from recordkit.options.shared import IMAGES, READ_AS
from recordkit.rules import catalog
from recordkit.rules.diagnoses import FEW_SHARDS, REPAIR_FLAGS
from recordkit.rules.files.packs import BadIndex
from recordkit.rules.policy import Policy
from recordkit.sources.catalog import source_of
from recordkit.sources.inputs import Inputs
from recordkit.specs.option import SPEC


def advise(report: ReportFields, inputs: Inputs, policy: Policy, settings: Settings) -> None:
    """Give the report its next command, and each diagnosis the command that cures it."""
    if not report.findings.errors:
        return
    if not inputs.datasets:
        _advise_on_record_files(report, inputs, policy)
        return
    image_flags = [IMAGES.flag, images] if (images := settings[IMAGES]) else []
    if not _advise_repair_of_datasets(report, inputs, policy, image_flags):
        _advise_conversion(report, inputs, image_flags, settings[READ_AS])


def _advise_on_record_files(report: ReportFields, inputs: Inputs, policy: Policy) -> None:
    repair = _offer_repair(report, inputs, [SPEC.flag, policy.spec.path] if policy.spec and policy.spec.path else [])
    is_only_the_index = list(report.findings.errors) == [BadIndex.name] and all(
        finding.file not in inputs.schemas for finding in report.findings.examples[BadIndex.name]
    )
    if is_only_the_index:
        report.next_command = shlex.join(["recordkit", "index", *inputs.paths, "--overwrite"])
    elif _repair_helps(report, policy) and report.records and _diagnosed(report) <= {*REPAIR_FLAGS, FEW_SHARDS}:
        report.next_command = repair


def _advise_repair_of_datasets(
    report: ReportFields, inputs: Inputs, policy: Policy, image_flags: Sequence[str]
) -> bool:
    """Advise `repair` to those who train on the files themselves, where it helps.

    Returns whether that settles the advice. If not, a conversion is the better next step.
    """
    trainer = policy.trainer if policy.trainer and policy.trainer.source else None
    if inputs.files:
        return bool(trainer)
    from recordkit.targets.copies.datasets import EDITORS  # An audit of shards need not import any target.

    if any(dataset.source not in EDITORS or dataset.image_advice for dataset in inputs.datasets):
        return bool(trainer)
    diagnosed = _diagnosed(report)
    is_mended_in_the_files = any(EDITORS[d.source].mends & report.findings.errors.keys() for d in inputs.datasets)
    is_the_next_step = bool(trainer or is_mended_in_the_files or diagnosed & REPAIR_FLAGS.keys())
    repair = _offer_repair(report, inputs, [*(["--trainer", trainer.name] if trainer else []), *image_flags])
    if (is_mended_in_the_files or _repair_helps(report, policy)) and diagnosed <= set(REPAIR_FLAGS):
        if is_the_next_step:
            report.next_command = repair
        else:
            report.details["repair_command"] = repair
    return is_the_next_step


def _advise_conversion(report: ReportFields, inputs: Inputs, image_flags: Sequence[str], task: str | None) -> None:
    """A conversion leaves out what is faulty. That is no cure where one mistake is behind the errors."""
    dataset, is_alone = inputs.datasets[0], len(inputs.datasets) == 1
    if report.diagnoses or dataset.image_advice:
        return
    source = source_of(dataset)
    fits_shards = dataset.task in ("detection", "segmentation") and not source.is_made_for_packs
    path = inputs.paths[0] if storage.is_zip_member(dataset.path) else dataset.path  # A zip is named as it was given.
    start = [source.converter, path] if is_alone else ["convert", *inputs.paths]
    if task and start[0] == "convert":  # Without it, a folder with several kinds of annotations is read as another.
        start += [READ_AS.flag, task]
    output = "shards" if fits_shards else "pack/train.rec"
    report.next_command = shlex.join(["recordkit", *start, *image_flags, "-o", output])


def _offer_repair(report: ReportFields, inputs: Inputs, more_flags: Sequence[str]) -> str:
    """Return the `repair` command for the inputs, and attach it to each diagnosis that one of its flags undoes."""
    diagnosed = _diagnosed(report)
    flags = [word for name, flag in REPAIR_FLAGS.items() if name in diagnosed for word in flag.split()]
    command = shlex.join(["recordkit", "repair", *inputs.paths, "-o", _repaired_folder(inputs), *flags, *more_flags])
    report.diagnoses = [d._replace(command=command) if d.name in REPAIR_FLAGS else d for d in report.diagnoses]
    return command


def _repair_helps(report: ReportFields, policy: Policy) -> bool:
    return any(catalog.rule_named(name).is_mended_by_repair(policy) for name in report.findings.errors)


def _diagnosed(report: ReportFields) -> set[str]:
    return {diagnosis.name for diagnosis in report.diagnoses}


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
