"""The command to run after an audit has found errors in datasets that lie in files of their own."""

from __future__ import annotations

import shlex

from recordkit.core.report import Report
from recordkit.rules import catalog
from recordkit.rules.diagnoses import REPAIR_FLAGS
from recordkit.rules.policy import Policy
from recordkit.sources.inputs import Inputs
from recordkit.targets.copies.datasets import EDITORS


def advise_repair(report: Report, inputs: Inputs, policy: Policy, output: str, images: str | None) -> bool:
    """Advise `repair` to those who train on the files themselves, where it helps.

    Returns whether that settles the advice. If not, a conversion is the better next step.
    """
    trainer = policy.trainer if policy.trainer and policy.trainer.source else None
    if inputs.files or any(dataset.source not in EDITORS or dataset.image_advice for dataset in inputs.datasets):
        return bool(trainer)
    errors, diagnoses = set(report.findings.errors), {diagnosis.name for diagnosis in report.diagnoses}
    mended_in_the_files = errors & {rule for dataset in inputs.datasets for rule in EDITORS[dataset.source].mends}
    flags = [word for name, flag in REPAIR_FLAGS.items() if name in diagnoses for word in flag.split()]
    is_the_next_step = bool(trainer or mended_in_the_files or flags)
    flags += (["--trainer", trainer.name] if trainer else []) + (["--images", images] if images else [])
    command = shlex.join(["recordkit", "repair", *inputs.paths, "-o", output, *flags])
    report.diagnoses = [d._replace(command=command) if d.name in REPAIR_FLAGS else d for d in report.diagnoses]
    helps = mended_in_the_files or any(catalog.rule_named(name).is_mended_by_repair(policy) for name in errors)
    if helps and diagnoses <= set(REPAIR_FLAGS):
        if is_the_next_step:
            report.next_command = command
        else:
            report.notes.append(f"For a mended copy in the same format, run: {command}")
    return is_the_next_step
