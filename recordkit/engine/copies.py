"""The copies of each image, for jobs that drop them or keep them together."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence

from recordkit.core.findings import Finding
from recordkit.engine.audit import AuditPlan, run_audit
from recordkit.parallel import Runner
from recordkit.rules import catalog
from recordkit.rules.dataset.copies import ConflictingDuplicate, DuplicateImage, NearDuplicate, SplitLeak, equal_records
from recordkit.rules.dataset.fingerprints import Fingerprints
from recordkit.rules.dataset.payloads import Payloads
from recordkit.rules.dataset.twins import Twins, families, twins_of
from recordkit.rules.policy import Policy
from recordkit.schemas.batch import Batch
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import Part


def first_copies(parts: Sequence[Part], runner: Runner) -> list[int]:
    """For each example of the parts, the position of the first that shows its picture, which may be its own."""
    plan = AuditPlan(Policy(decode=False, near_duplicates=True), [], (Fingerprints,))
    prints = run_audit(Inputs([""]), plan, runner, parts).seen[Fingerprints]
    starts = [0, *itertools.accumulate(prints.records_by_part)]
    firsts = list(range(starts[-1]))
    for family in families(prints):
        positions = [starts[part] + position for part, position in map(prints.position, family)]
        for position in positions:
            firsts[position] = positions[0]
    return firsts


def unwanted_copies(
    inputs: Inputs,
    runner: Runner,
    would_keep: Callable[[Batch], list[bool]] | None = None,
    near: bool = False,
) -> list[Finding]:
    """A finding for each record to leave out: every copy but the largest, and that too if their classes differ."""
    plan = AuditPlan(Policy(decode=False, near_duplicates=near, would_keep=would_keep), [], (Fingerprints, Payloads))
    rules = [ConflictingDuplicate(), SplitLeak(), DuplicateImage(), NearDuplicate()]
    unwanted: dict[int, Finding] = {}
    seen = run_audit(inputs, plan, runner).seen
    for twins in twins_of(seen[Fingerprints], keeps_largest=near):
        judged = [twins]
        if first := twins.in_other_class:
            judged.append(Twins(first, twins.copy, None, twins.copy._replace(is_exact=first.is_exact)))
        for each in judged:
            defect = next(defect for rule in rules if (defect := rule.judge(each)))
            unwanted.setdefault(each.copy.number, catalog.finding(each.copy.place, defect))
    equal = itertools.starmap(catalog.finding, equal_records(seen))
    return [*(unwanted[entry] for entry in sorted(unwanted)), *equal]
