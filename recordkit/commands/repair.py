"""`recordkit repair`: audit the inputs, write mended copies, and audit those."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import shlex
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from recordkit import storage
from recordkit.commands.command import OUTPUT, PATHS, command, runner_for
from recordkit.core.findings import Finding, Findings
from recordkit.core.report import Diagnosis, Report
from recordkit.core.sample import Defect
from recordkit.core.text import valid_unicode
from recordkit.engine import explain
from recordkit.engine.audit import AuditPlan, run_audit
from recordkit.engine.convert import run_conversion
from recordkit.options.option import Option, Settings
from recordkit.options.shared import FAST, KEEP_EMPTY, MAX_LOSS, OVERWRITE, RAY
from recordkit.parallel import Runner
from recordkit.rules import catalog
from recordkit.rules.boxes.coordinates import NoBoxes
from recordkit.rules.checker import Checker, can_run
from recordkit.rules.dataset.copies import CopyRule, ImageNotRgb
from recordkit.rules.diagnoses import REPAIR_FLAGS
from recordkit.rules.files.packs import BadIndex
from recordkit.rules.fixes import decide
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.labels.ids import LabelUnknown, LabelZero
from recordkit.rules.policy import Fixes, Policy
from recordkit.rules.rule import Rule
from recordkit.sources.inputs import Inputs, gather
from recordkit.targets.copies import Copies, RepairPlan, repair_policy
from recordkit.targets.copies.writer import Edits

DRY_RUN = Option("dry_run", bool, False, "Report what would be done, and keep nothing.")
SHIFT_LABELS = Option("shift_labels", int, 0, "Add this to every class id.", "N")
NORMALIZE_BOXES = Option("normalize_boxes", bool, False, "Divide boxes in pixels by the image's size.")
DROP_DUPLICATES = Option("drop_duplicates", bool, False, "Keep only the first usable copy of an image.")

_CHANGES_OF_MEANING: Sequence[Option[Any]] = (SHIFT_LABELS, NORMALIZE_BOXES, DROP_DUPLICATES, KEEP_EMPTY)


@command([PATHS, OUTPUT], [DRY_RUN, *_CHANGES_OF_MEANING, MAX_LOSS, OVERWRITE, FAST, RAY])
def repair(paths: storage.Paths, output: storage.PathLike, settings: Settings) -> Report:
    """Write mended copies of shards or .rec files.

    The inputs are never touched. `details["after"]` counts the findings of an audit of the copies, and `ok` is False
    if those hold an error. If nothing is published, RecordkitError is raised with its `report`.
    """
    folder, report = (
        storage.as_path(output),
        Report("repair", details={"before": {}, "after": {}, "dry_run": settings[DRY_RUN]}),
    )
    with runner_for(settings) as runner, _real_or_scratch(folder, settings[DRY_RUN]) as destination:
        inputs = gather(paths, runner)
        planner = _Planner(inputs, settings, runner, report, folder)
        run_conversion(report, inputs, destination, Copies, settings, runner, lambda job: Copies(job, planner.plan))
        copies = gather(report.details.pop("copies"), runner, as_whole_series=inputs.found.has_whole_series)
        after = run_audit(copies, AuditPlan(Policy(decode=not settings[FAST]), catalog.RULES), runner)
    report.details["after"] = dict(sorted(after.findings.counts.items()))
    planner.add_findings_of_the_audit()
    report.checked, report.not_checked = after.checked(), after.not_checked()
    report.ok = not set(after.findings.errors) - ({NoBoxes.name} if settings[KEEP_EMPTY] else set())
    del report.details["summary"]
    if not settings[DRY_RUN]:
        report.next_command = f"recordkit audit {shlex.quote(folder)}" + " --ignore no-boxes" * settings[KEEP_EMPTY]
    return report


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


class _Planner:
    """Finds out, by an audit that decodes no image, what only the whole dataset shows."""

    def __init__(self, inputs: Inputs, settings: Settings, runner: Runner, report: Report, folder: str) -> None:
        self._inputs, self._settings, self._runner, self._report, self._folder = (
            inputs,
            settings,
            runner,
            report,
            folder,
        )
        self._edits = Edits(settings[SHIFT_LABELS], settings[NORMALIZE_BOXES])

    def plan(self) -> RepairPlan:
        policy = Policy(decode=False)
        result = run_audit(self._inputs, AuditPlan(policy, catalog.RULES, explain.EVIDENCE), self._runner)
        self._before = before = result.findings
        self._report.details["before"] = dict(sorted(before.counts.items()))
        self._report.diagnoses = self._open_diagnoses(explain.diagnose(result, self._inputs))
        leave = {rule.name for rule in catalog.RULES if not rule.is_mended_by_repair(policy)}
        if any(found.name == "labels-from-zero" for found in self._report.diagnoses):
            leave |= {LabelZero.name, LabelUnknown.name}  # Dropping a whole class would be no repair.
        self._fixes = Fixes(
            self._settings[KEEP_EMPTY], to_rgb=ImageNotRgb.name in before.counts, leave=frozenset(leave)
        )
        unwanted: dict[str, dict[int, Defect]] = defaultdict(dict)
        for finding in before:
            if finding.rule not in leave and finding.offset is not None and _is_unwanted(finding):
                unwanted[finding.file][finding.offset] = Defect(finding.rule, finding.message)
        for finding in self._later_copies(unwanted) if self._settings[DROP_DUPLICATES] else ():
            unwanted[finding.file][finding.offset or 0] = Defect(finding.rule, finding.message)
        return RepairPlan(self._fixes, self._edits, unwanted, {f.file for f in before if f.rule == BadIndex.name})

    def add_findings_of_the_audit(self) -> None:
        """Add to the report what the rules over the whole dataset found, with what writing the copies did about it."""
        findings = self._report.findings
        self._report.details["before"] = dict(sorted((self._before.counts | findings.errors).items()))
        refused = {(finding.file, finding.offset) for finding in findings if finding.action == "refused"}
        seen = {(finding.rule, finding.file, finding.offset) for finding in findings}
        for finding in self._before:
            rule, place = catalog.rule_named(finding.rule), (finding.file, finding.offset)
            if not rule.evidence or place in refused or (rule.name, *place) in seen:
                continue
            action = rule.action(
                Defect(rule.name, finding.message, finding.box, None, finding.severity), None, self._fixes
            )
            if action == "changed" or rule.name in self._report.details["after"]:
                findings.append(msgspec.structs.replace(finding, action="changed" if action == "changed" else None))

    def _open_diagnoses(self, diagnoses: Iterable[Diagnosis]) -> list[Diagnosis]:
        """The mistakes that a flag would undo which was not given, each with the command that has it."""
        given = [
            option.flag if option.type is bool else f"{option.flag} {self._settings[option]}"
            for option in _CHANGES_OF_MEANING
            if self._settings[option]
        ]
        flags = {flag.split()[0] for flag in given}
        still_open = [
            found
            for found in diagnoses
            if found.name in REPAIR_FLAGS and REPAIR_FLAGS[found.name].split()[0] not in flags
        ]
        start = f"recordkit repair {shlex.join(self._inputs.paths)} -o {shlex.quote(self._folder)} --overwrite"
        again = " ".join([start, *given, *(REPAIR_FLAGS[found.name] for found in still_open)])
        return [found._replace(command=again) for found in still_open]

    def _later_copies(self, unwanted: Mapping[str, dict[int, Defect]]) -> Findings:
        """The copies of each image after the first one that will be written."""
        would_keep = _WouldKeep(
            self._edits, self._fixes, {(file, offset) for file in unwanted for offset in unwanted[file]}
        )
        plan = AuditPlan(
            Policy(decode=False, would_keep=would_keep), [r for r in catalog.RULES if isinstance(r, CopyRule)]
        )
        return run_audit(self._inputs, plan, self._runner).findings


def _is_unwanted(finding: Finding) -> bool:
    """Whether only a second look could have found this error, so that writing the copy would not see it."""
    is_second_look = type(catalog.rule_named(finding.rule)).second_look is not Rule.second_look
    return is_second_look and finding.severity == "error" and finding.box is None


@dataclass(frozen=True)
class _WouldKeep:
    edits: Edits
    fixes: Fixes
    unwanted: set[tuple[str, int]]

    def __call__(self, batch: InspectedBatch) -> list[bool]:
        """For each record of a batch, whether its copy will be written."""
        inspected = InspectedBatch(batch.batch, repair_policy(batch.origin, self.edits, decode=False), self.edits.apply)
        Checker([rule for rule in catalog.RULES if can_run(rule, inspected.policy)]).check(inspected)
        fixes = dataclasses.replace(self.fixes, change_images=batch.origin.format == "tfrecord")
        file = valid_unicode(batch.origin.path)
        return [
            decide(record, fixes).sample is not None and (file, record.record.place.offset) not in self.unwanted
            for record in inspected.records
        ]
