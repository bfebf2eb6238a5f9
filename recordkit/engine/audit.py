"""The audit: every part is read and checked in a worker, and the rules over the whole dataset then finish."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from recordkit.core.findings import Findings, Located
from recordkit.core.sample import Defect, Sample
from recordkit.engine.loss_limit import Losses
from recordkit.engine.reader import PartResult, Reader, map_parts
from recordkit.engine.trainer_view import defects_for_trainers
from recordkit.parallel import Runner
from recordkit.rules import catalog, diagnoses
from recordkit.rules.boxes.all_boxes import AllBoxes
from recordkit.rules.boxes.coordinates import COORDINATE_RULES, NoBoxes
from recordkit.rules.boxes.misreading import Mistake, find_mistake
from recordkit.rules.checker import Checker, can_run, not_checked
from recordkit.rules.identity import fingerprinted, identified, needs_its_record
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.labels.ids import LabelUnknown, LabelZero
from recordkit.rules.policy import FixOptions, Policy
from recordkit.rules.rule import Evidence, Observations, Rule
from recordkit.rules.shared_faults import SharedFaults
from recordkit.schemas.batch import Record
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import Part, fetched


@dataclass(frozen=True)
class AuditPlan:
    policy: Policy
    rules: Sequence[Rule]
    """The rules that were asked for. One whose need the policy does not meet does not run."""
    more_evidence: tuple[type[Evidence], ...] = ()
    """What the caller wants gathered, beyond what the rules need."""

    @functools.cached_property
    def running(self) -> list[Rule]:
        return [rule for rule in self.rules if can_run(rule, self.policy)]

    @functools.cached_property
    def names(self) -> frozenset[str]:
        return frozenset(rule.name for rule in self.running)

    @functools.cached_property
    def fixes(self) -> tuple[FixOptions, FixOptions]:
        """What a job would do after this audit: by default, and with the flags that a diagnosis calls for."""
        leave = frozenset(rule.name for rule in catalog.RULES if not rule.is_mended_by_repair(self.policy))
        cured = {rule.name for rule in COORDINATE_RULES} | {LabelZero.name, LabelUnknown.name}
        keep_empty = NoBoxes.name not in self.names
        return FixOptions(keep_empty, leave=leave), FixOptions(keep_empty, leave=leave | cured)

    def new_observations(self, first_path: str = "") -> Observations:
        kinds = [*(kind for rule in self.running for kind in rule.evidence), *self.more_evidence]
        return Observations(self.policy, dict.fromkeys(kinds), first_path)


@dataclass
class AuditResult:
    """What an audit found, in one part or in all."""

    plan: AuditPlan
    seen: Observations
    findings: Findings = field(default_factory=Findings)
    records: int = 0
    boxes: int = 0
    size: int = 0
    """The number of bytes that were scanned."""
    examined: Counter[str] = field(default_factory=Counter)
    """For every rule, whether it ran or not, how many records it has something to say about."""
    hints: Counter[str] = field(default_factory=Counter)
    would_lose: Counter[tuple[bool, str]] = field(default_factory=Counter)
    """The fields of `Losses`, without and with the flags that a diagnosis calls for."""
    strays: int = 0
    """The annotations that belong to no image."""
    shared: SharedFaults = field(default_factory=SharedFaults)
    records_by_file: Counter[str] = field(default_factory=Counter)
    errors_by_file: Counter[str] = field(default_factory=Counter)

    def report(self, defects: Iterable[Located]) -> None:
        names, trainer = self.plan.names, self.plan.policy.trainer
        if trainer:
            defects = ((place, trainer.graded(defect)) for place, defect in defects)
        self.findings.extend(fingerprinted(place, defect) for place, defect in defects if defect.rule in names)

    @functools.cached_property
    def box_mistake(self) -> Mistake | None:
        has_faulty_boxes = any(rule.name in self.findings.counts for rule in COORDINATE_RULES)
        return find_mistake(self.seen[AllBoxes]) if has_faulty_boxes else None

    def losses(self, are_cured: bool) -> Losses:
        """What a repair or a conversion would lose."""
        refused, lost, dropped = (self.would_lose[are_cured, name] for name in ("refused", "lost", "dropped"))
        return Losses(self.records, self.records - refused, lost, self.boxes + self.strays, dropped + self.strays)

    def count_losses(self, record: Inspection) -> None:
        from recordkit.rules.fixes import decide  # An audit of sound data need not import the encoders.

        for are_cured, fixes in zip((False, True), self.plan.fixes, strict=True):
            fixed = decide(record, fixes)
            self.would_lose[are_cured, "dropped"] += fixed.dropped
            if fixed.sample is None:
                self.would_lose[are_cured, "refused"] += 1
                self.would_lose[are_cured, "lost"] += catalog.is_a_loss(fixed.defects)

    def checked(self) -> dict[str, int]:
        rules = (rule for rule in self.plan.running if self.examined[rule.name] and rule.could_find_anything(self.seen))
        return {rule.name: self.examined[rule.name] for rule in rules}

    def not_checked(self) -> list[str]:
        """Sentences about what the data holds and no rule examined, each with the flag that would examine it."""
        plan = self.plan
        own = [sentence for rule in plan.running for sentence in rule.not_checked(self.seen)]
        left_out = [rule.name for rule in catalog.RULES if rule not in plan.rules and self.examined[rule.name]]
        if left_out:
            own.append(f"What --select or --ignore left out: {', '.join(left_out)}.")
        return own + not_checked(plan.rules, self.examined, plan.policy)


def run_audit(inputs: Inputs, plan: AuditPlan, runner: Runner, parts: Sequence[Part] | None = None) -> AuditResult:
    """Audit the inputs, or only some `parts` of them."""
    total = AuditResult(plan, plan.new_observations(inputs.paths[0]))
    total.report([*inputs.defects, *inputs.defects_for_an_audit()] if parts is None else ())
    total.report(defects_for_trainers(inputs, plan.policy, plan.running) if parts is None else ())
    total.strays = sum(catalog.is_error(defect) for _, defect in inputs.strays)
    done: list[PartResult] = []
    task = functools.partial(_check_part, plan)
    for where, result in map_parts(runner, task, inputs.parts() if parts is None else parts, "Checking records"):
        total.findings.merge(result.findings, where.first_record)
        total.records += result.records
        total.boxes += result.boxes
        total.size += where.size
        total.examined.update(result.examined)
        total.hints.update(result.hints)
        total.shared.merge(result.shared, where.first_record)
        total.would_lose.update(result.would_lose)
        total.records_by_file[where.part.origin.path] += result.records
        total.errors_by_file[where.part.origin.path] += result.findings.total("error")
        total.seen.merge(result.seen, len(done), where.first_record)
        done.append(where)
    total.seen.settle(functools.partial(_reread, done, runner))
    total.report(total.shared.findings(total.records_by_file))
    _take_second_looks(total, done, runner)
    for rule in plan.running:
        total.report(_with_records(rule.finish(total.seen), done))
    return total


def _check_part(plan: AuditPlan, reader: Reader) -> AuditResult:
    origin = reader.part.origin
    policy, checker = plan.policy.for_origin(origin), Checker(plan.running, catalog.RULES)
    result = AuditResult(plan, plan.new_observations(), examined=checker.examined)
    for batch in reader:
        inspected = InspectedBatch(batch, policy, _by_name if policy.is_source and policy.label_map else None)
        checker.check(inspected)
        result.seen.observe(inspected)
        result.records += len(batch)
        found = [(damage.place, damage.defect) for damage in batch.damage]
        for _ in batch.damage:
            result.would_lose.update(itertools.product((False, True), ("refused", "lost")))
        if inspected.is_inspected:
            for record in inspected.records:
                result.boxes += len(record.boxes)
                if record.defects:
                    found += identified(record.record, record.defects)
                    result.hints.update(diagnoses.hints_of(record))
                    result.count_losses(record)
        result.report(sorted(result.shared.take_from(found), key=lambda located: located[0].offset or 0))
    return result


def _with_records(defects: Iterable[Located], done: Sequence[PartResult]) -> Iterator[Located]:
    """A few rules name a record of which they have kept only the place. It is read again for the fingerprint."""
    waiting: dict[str, dict[int | None, list[Located]]] = {}
    for place, defect in defects:
        if needs_its_record(place, defect):
            waiting.setdefault(place.file, {}).setdefault(place.offset, []).append((place, defect))
        else:
            yield place, defect
    parts = {where.part.origin.path: where.part for where in done} if waiting else {}
    for path, by_offset in waiting.items():
        for batch in Reader(fetched(parts[path], sorted(offset or 0 for offset in by_offset))):
            for record in batch.records:
                for place, defect in by_offset.pop(record.place.offset, ()):
                    yield from ((place, known) for _, known in identified(record, [defect]))
        yield from itertools.chain.from_iterable(by_offset.values())


def _by_name(record: Record) -> Sample:
    """A label map is matched to a dataset by name, as the converters match it."""
    edit, sample = msgspec.structs.replace, record.sample
    return edit(sample, objects=sample.objects and [edit(thing, label=None) for thing in sample.objects])


def _reread(
    done: Sequence[PartResult], runner: Runner, wanted: Mapping[int, Sequence[int]], function: Callable[[Sample], Any]
) -> Iterator[Any]:
    """Apply `function`, in the workers, to the few records that the whole dataset has shown to matter."""
    parts = [fetched(done[number].part, places) for number, places in wanted.items()]
    for _, results in map_parts(runner, functools.partial(_apply, function), parts, "Comparing images"):
        yield from results


def _apply(function: Callable[[Sample], Any], reader: Reader) -> list[Any]:
    return [function(record.sample) for batch in reader for record in batch.records]


def _take_second_looks(total: AuditResult, done: list[PartResult], runner: Runner) -> None:
    looks = [look for rule in total.plan.running for look in rule.second_look(total.seen)]
    for look in looks:
        again = [done[number] for number in sorted(look.parts)]
        task = functools.partial(_look_again, total.plan, look.check)
        results = map_parts(runner, task, [where.part for where in again], "Naming records")
        for where, (_, findings) in zip(again, results, strict=True):
            total.findings.merge(findings, where.first_record)


def _look_again(plan: AuditPlan, check: Callable[[Inspection], Iterable[Defect]], reader: Reader) -> Findings:
    policy = dataclasses.replace(plan.policy.for_origin(reader.part.origin), decode=False, near_duplicates=False)
    records = (record for batch in reader for record in InspectedBatch(batch, policy).records)
    return Findings(fingerprinted(*found) for record in records for found in identified(record.record, check(record)))
