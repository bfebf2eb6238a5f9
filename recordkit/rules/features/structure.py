"""The rules about the features of Examples, and about the label vectors of packs."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from recordkit.containers.tfrecord import example
from recordkit.core.sample import Defect, Kind
from recordkit.rules.features.stated import record_violations, spec_for
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.rule import Observations, Rule, SecondLook, Subject, Tally, Wording
from recordkit.rules.subjects import EXAMPLES
from recordkit.specs import violations

KeyKind = tuple[str, Kind | None]

_MOST_KEYS = 10_000


class UnparsableRecord(Rule):
    name = "unparsable-record"
    finds = (
        "A record with sound framing that is no Example or SequenceExample, or that is too short for its RecordIO "
        "header."
    )
    symptom = "Parsing fails at that record."
    fix = "`recordkit repair` leaves it out."
    errors = ("Could not parse example input",)
    subject = Subject(lambda batch: batch.origin.schema and batch.origin.schema.is_parsed)

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        """The decoder records the defect. Records without images are decoded only where it would."""
        if not batch.origin.task and batch.batch.table.unparsable:
            return batch.records
        return ()


class MissingFeature(Rule):
    name = "missing-feature"
    finds = "A record without a key that its schema, a spec, or the trainer named by `--trainer` needs."
    symptom = "Parsing fails, or a default stands in for the value with no error."
    wordings = {"detection": Wording("Parsing fails, or boxes get no labels and the loss is wrong with no error.")}
    fix = "Write the key, or convert again with the right `--schema`. `recordkit repair` leaves the record out."
    errors = ("Feature: ... is required but could not be found",)
    subject = Subject(
        lambda batch: EXAMPLES.applies(batch) and (batch.origin.task or batch.policy.trainer or spec_for(batch))
    )

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        record_violations(self, batch, violations.missing_features)
        return batch.records if batch.policy.trainer else ()

    def check(self, record: Inspection) -> Iterable[Defect]:
        """The decoder records what the schema lacks. This adds what the trainer does."""
        trainer, features = record.policy.trainer, record.record.features
        if trainer is None or features is None or record.sample.defects:
            return ()
        needed = trainer.required + (trainer.required_with_boxes if record.boxes else ())
        absent = [
            keys for keys in needed if not any(key in features and features[key].values for key in keys.split("|"))
        ]
        return [self.defect(f"{trainer.name} needs {', '.join(absent).replace('|', ' or ')}")] if absent else ()


class LengthMismatch(Rule):
    name = "length-mismatch"
    finds = (
        "Lists that should have one value for each box and do not, a single-valued feature with none or several, or "
        "another number of values than a spec states."
    )
    symptom = "Parsing fails, or the input pipeline raises an indexing error."
    wordings = {"detection": Wording("An indexing error in the input pipeline, or labels on the wrong boxes.")}
    fix = (
        "Mend the script that wrote it. `recordkit repair` leaves the record out, since nothing tells which value "
        "is missing."
    )
    errors = ("GatherNd: indices ... does not index into param shape", "Can't parse serialized Example")
    subject = Subject(
        lambda batch: (
            (batch.origin.task and EXAMPLES.applies(batch))
            or (batch.origin.task == "detection" and batch.origin.file)
            or spec_for(batch)
        )
    )

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        record_violations(self, batch, violations.wrong_lengths)
        return ()


@dataclass(eq=False)
class Kinds(Tally):
    """How often each key of a series holds each kind of value."""

    counts: Counter[KeyKind] = field(default_factory=Counter)
    of_steps: Counter[KeyKind] = field(default_factory=Counter)
    """The same for the steps of feature lists."""
    stated: set[str] = field(default_factory=set)
    """The keys whose kind is stated, by the schema or a spec, and so is judged record by record."""
    parts: dict[KeyKind, list[int]] = field(default_factory=lambda: defaultdict(list))
    """Which parts hold each."""

    @staticmethod
    def group_of(batch: InspectedBatch) -> str | None:
        return batch.origin.series if EXAMPLES.applies(batch) else None

    def observe(self, batch: InspectedBatch) -> None:
        schema, spec = batch.origin.schema, spec_for(batch)
        self.stated.update(schema.keys.values() if schema else (), spec.features if spec else ())
        for key_kind, count in _count_kinds(batch).items():
            if key_kind in self.counts or len(self.counts) < _MOST_KEYS:
                self.counts[key_kind] += count
        for column in batch.batch.other_features.columns:
            if (column.key, column.kind) in self.counts:
                for step in column.steps:
                    self.of_steps[column.key, step.kind] += len(step.rows)

    def merge(self, other: Kinds, part: int, first_record: int) -> None:
        self.counts.update(other.counts)
        self.of_steps.update(other.of_steps)
        self.stated |= other.stated
        for key_kind in other.counts | other.of_steps:
            self.parts[key_kind].append(part)


def _count_kinds(batch: InspectedBatch) -> Counter[KeyKind]:
    if not batch.origin.task:
        return Counter({(column.key, column.kind): len(column.rows) for column in batch.batch.table.columns})
    counts: Counter[KeyKind] = Counter()
    for shape, count in Counter([example.shape_of(record.features or {}) for record in batch.batch.records]).items():
        counts.update(dict.fromkeys(shape, count))
    return counts


class WrongType(Rule):
    name = "wrong-type"
    finds = (
        "A feature whose kind (bytes, float, int64) differs from that in the schema or the spec, or from that of the "
        "same key in the other records."
    )
    symptom = "Parsing fails at that record, even if the list is empty."
    fix = "Write one kind for each key. `recordkit repair` leaves such records out."
    errors = ("Data types don't match",)
    subject = EXAMPLES
    needs_an_audit = True  # A key that no schema knows is judged by the other records.
    evidence = (Kinds,)

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        record_violations(self, batch, violations.wrong_kinds)
        return ()

    def second_look(self, seen: Observations) -> Iterator[SecondLook]:
        for kinds in seen.each(Kinds):
            odd = self._odd_kinds(kinds.counts, kinds.stated, "records")
            odd_steps = self._odd_kinds(kinds.of_steps, kinds.stated, "steps")
            if odd or odd_steps:
                parts = {part for key_kind in odd | odd_steps for part in kinds.parts[key_kind]}
                yield SecondLook(parts, functools.partial(_odd_kinds_of, odd, odd_steps))

    def _odd_kinds(self, kinds: Counter[KeyKind], judged: set[str], unit: str) -> dict[KeyKind, Defect]:
        """The commonest kind of a key counts as right. A feature with no kind is a missing value, and always right."""
        usual: dict[str, tuple[Kind, int]] = {}
        odd: dict[KeyKind, Defect] = {}
        for (key, kind), count in kinds.most_common():
            if kind is not None and key not in judged:
                expected, times = usual.setdefault(key, (kind, count))
                if kind != expected:
                    odd[key, kind] = self.defect(f"{key} holds {kind} values here, but {expected} in {times:,} {unit}")
        return odd


def _odd_kinds_of(odd: dict[KeyKind, Defect], odd_steps: dict[KeyKind, Defect], record: Inspection) -> list[Defect]:
    features = record.record.features or {}
    steps = dict.fromkeys(
        (key, step.kind) for key, (kind, values) in features.items() if kind == "sequence" for step in values
    )
    defects = [odd[key_kind] for key_kind in example.shape_of(features) if key_kind in odd]
    return defects + [odd_steps[key_kind] for key_kind in steps if key_kind in odd_steps]
