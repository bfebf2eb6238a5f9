"""Planning a repair: an audit that decodes no image finds out what only the whole dataset shows."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass

import msgspec

from recordkit.core.findings import Finding, Findings
from recordkit.core.report import Diagnosis, ReportFields
from recordkit.core.sample import Defect, Location
from recordkit.core.text import valid_unicode
from recordkit.engine import explain
from recordkit.engine.audit import AuditPlan, AuditResult, run_audit
from recordkit.engine.copies import unwanted_copies
from recordkit.parallel import Runner
from recordkit.rules import catalog
from recordkit.rules.checker import Checker, can_run
from recordkit.rules.diagnoses import LABELS_FROM_ZERO
from recordkit.rules.files.framing import TruncatedFile
from recordkit.rules.files.packs import BadIndex
from recordkit.rules.fixes import decide
from recordkit.rules.images.colors import ImageNotRgb
from recordkit.rules.inspection import InspectedBatch, as_meant
from recordkit.rules.labels.ids import LabelUnknown, LabelZero
from recordkit.rules.policy import FixOptions, Policy
from recordkit.rules.rule import Rule
from recordkit.rules.subjects import PIXELS
from recordkit.schemas.batch import Batch
from recordkit.sources.inputs import Inputs
from recordkit.targets.repaired.plan import RepairPlan, RequestedEdits, repair_policy

_RecordKey = tuple[str, int | str | None]


@dataclass
class RepairPlanner:
    inputs: Inputs
    runner: Runner
    report: ReportFields
    policy: Policy
    edits: RequestedEdits
    keep_empty: bool
    drop_duplicates: bool
    diagnose: Callable[[AuditResult], list[Diagnosis]]
    """Gives the diagnoses that the report shows."""
    marked_to_go: Collection[Location] = ()
    """The records that --marks leaves out."""

    def plan(self) -> RepairPlan:
        quick = dataclasses.replace(self.policy, decode=False)
        result = run_audit(self.inputs, AuditPlan(quick, catalog.RULES, explain.EVIDENCE), self.runner)
        self._before = before = result.findings
        self.report.details["before"] = dict(sorted(before.counts.items()))
        self.report.diagnoses = self.diagnose(result)
        leave = {rule.name for rule in catalog.RULES if not rule.is_mended_by_repair(quick)}
        if any(found.name == LABELS_FROM_ZERO.name for found in self.report.diagnoses):
            leave |= {LabelZero.name, LabelUnknown.name}  # Dropping a whole class would be no repair.
        to_rgb = ImageNotRgb.name in before.counts
        self._fixes = FixOptions(self.keep_empty, to_rgb=to_rgb, leave=frozenset(leave), reading=self.edits.reading)
        unwanted = [finding for finding in before if finding.rule not in leave and _is_unwanted(finding)]
        if self.drop_duplicates:
            would_keep = _WouldKeep(
                quick, self.edits, self._fixes, {*map(_key, unwanted), *map(_key, self.marked_to_go)}
            )
            unwanted += unwanted_copies(self.inputs, self.runner, would_keep, self.policy.near_duplicates)
        with_bad_ranges = {finding.file for finding in before if finding.rule in (BadIndex.name, TruncatedFile.name)}
        with_bad_ranges.update(valid_unicode(place.file) for place in self.marked_to_go)
        return RepairPlan(self.policy, self._fixes, self.edits, unwanted, with_bad_ranges, set(before.counts))

    def add_findings_of_the_audit(self, mended_in_files: Collection[str]) -> None:
        """Add to the report what only the audit found, with what writing the copies did about it."""
        if accepted := self.policy.trainer and self.policy.trainer.warnings:  # As its audit grades them.
            self.report.findings = Findings(
                msgspec.structs.replace(f, severity="warning") if f.rule in accepted and not f.action else f
                for f in self.report.findings
            )
        findings, after = self.report.findings, self.report.details["after"]
        # The first audit decoded no image, so only the writing has seen what the rules for pixels find.
        decoded = Counter({rule.name: findings.counts[rule.name] for rule in catalog.RULES if rule.needs is PIXELS})
        self.report.details["before"] = dict(sorted((self._before.counts | findings.errors | decoded).items()))
        refused = {_key(finding) for finding in findings if finding.action == "refused"}
        seen = {(finding.rule, _key(finding)) for finding in findings}
        for finding in self._before:
            rule = catalog.rule_named(finding.rule)
            if _key(finding) in refused or (rule.name, _key(finding)) in seen:
                continue
            if rule.name in mended_in_files:
                findings.append(msgspec.structs.replace(finding, action=None if rule.name in after else "changed"))
            elif rule.evidence:
                defect = Defect(rule.name, finding.message, finding.box, None, finding.severity)
                is_changed = rule.action(defect, None, self._fixes) == "changed"
                if is_changed or rule.name in after:
                    findings.append(msgspec.structs.replace(finding, action="changed" if is_changed else None))


def _key(place: Finding | Location) -> _RecordKey:
    """A record of a file is told by its offset, and a dataset's image by its name."""
    image = place.image and valid_unicode(place.image)
    return valid_unicode(place.file), image if place.offset is None else place.offset


def _is_unwanted(finding: Finding) -> bool:
    """Whether only a second look could have found this error, so that writing the copy would not see it."""
    is_second_look = type(catalog.rule_named(finding.rule)).second_look is not Rule.second_look
    return is_second_look and finding.severity == "error" and finding.box is None and _key(finding)[1] is not None


@dataclass(frozen=True)
class _WouldKeep:
    policy: Policy
    edits: RequestedEdits
    fixes: FixOptions
    unwanted: set[_RecordKey]

    def __call__(self, batch: Batch) -> list[bool]:
        """For each record of a batch, whether its copy will be written."""
        policy = repair_policy(self.policy, batch.origin, self.edits)
        inspected = InspectedBatch(batch, policy, lambda r: self.edits.apply(as_meant(r.sample, policy, self.fixes)))
        Checker([rule for rule in catalog.RULES if can_run(rule, inspected.policy)]).check(inspected)
        fixes = dataclasses.replace(self.fixes, change_images=batch.origin.format != "recordio")
        return [
            decide(record, fixes).sample is not None and _key(record.record.place) not in self.unwanted
            for record in inspected.records
        ]
