"""Runs the checks over all inputs, and adds the findings that need the whole dataset."""

from __future__ import annotations

import functools
import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import msgspec

from recordkit import storage
from recordkit.containers.files import RecordFile
from recordkit.core.findings import Location
from recordkit.core.report import Diagnosis
from recordkit.core.sample import Defect, Sample
from recordkit.core.statistics import ClassKey
from recordkit.jobs import spans
from recordkit.jobs.spans import Done, Span
from recordkit.jobs.tally import Batch, Checks, Suspects, Tally, check_batch, check_span, name_suspects
from recordkit.layout import naming
from recordkit.layout.labelmap import LabelMap
from recordkit.layout.splits import split_in
from recordkit.parallel import Runner
from recordkit.rules import diagnoses, labels
from recordkit.rules.diagnoses import near_misses
from recordkit.rules.features import KeyKind, odd_kinds
from recordkit.rules.ledger import Ledger, Page
from recordkit.rules.packs import PackFacts, check_pack
from recordkit.rules.policy import Policy
from recordkit.sources.dataset import Dataset
from recordkit.sources.inputs import Inputs
from recordkit.sources.splits import batches

_SAMPLES_PER_TASK = 200


@dataclass
class _LabelScope:
    """Files whose class ids should mean the same."""

    file: str
    first_label: int
    label_map: LabelMap | None
    is_detection: bool = True
    """If not, two classes may share a name, as ImageNet's two cranes do."""
    pairs: Counter[ClassKey] = field(default_factory=Counter)


class Survey:
    def __init__(self, inputs: Inputs, policy: Policy, checks: Checks, runner: Runner) -> None:
        self.inputs, self._policy, self._checks, self._runner = inputs, policy, checks, runner
        self.total = Tally(checks)
        self.records_by_series: Counter[str] = Counter()
        self._errors_by_file: Counter[str] = Counter()
        self._ledger = Ledger()
        self._kinds: dict[str, Counter[KeyKind]] = defaultdict(Counter)
        self._scopes: dict[object, _LabelScope] = {}
        self._seen: list[tuple[Done, _LabelScope, set[object]]] = []

    def run(self) -> Survey:
        for place, defect in self.inputs.defects:
            self.total.report(place, defect)
        task = functools.partial(check_span, self._checks)
        results = spans.map_spans(self._runner, task, spans.plan(self.inputs, self._policy), "Checking records")
        for file, of_file in groupby(results, key=lambda result: result[0].span.file):
            self._add_file(file, of_file)
        for kind, source in self.inputs.sources:
            self._add_source(kind, source)
        self._name_suspects()
        for place, defect in self._ledger.check():
            self.total.report(place, defect)
        for scope in self._scopes.values():
            # Ids that are all off by one leave gaps that are none.
            if not self._counts_from_zero(scope) and (
                gap := labels.gap(scope.pairs, scope.first_label, scope.label_map)
            ):
                self.total.report(Location(scope.file), gap)
        return self

    def diagnoses(self) -> list[Diagnosis]:
        found, counts = [], self.total.findings.counts
        if any(rule.startswith("box-") for rule in counts) and (
            boxes := diagnoses.box_diagnosis(self.total.hints, self.total.boxes)
        ):
            found.append(boxes[0])
        if "label-zero" in counts and any(map(self._counts_from_zero, self._scopes.values())):
            found.append(Diagnosis("labels-from-zero", "The class ids count from 0, and this schema counts from 1."))
        found += diagnoses.image_diagnoses(self.total.hints, counts)
        misses: dict[str, str] = {}
        for kinds in self._kinds.values():
            misses |= near_misses(Counter({key: count for (key, kind), count in kinds.items() if kind}))
        is_detection = any(schema.is_detection for schema in self.inputs.schemas.values())
        if sum("bbox" in meant for meant in misses.values()) >= 2 or (
            misses and is_detection and self.total.findings.total("error")
        ):
            found.append(diagnoses.near_miss_diagnosis(misses))
        if few := diagnoses.few_files_diagnosis(self._errors_by_file, len(self.inputs.files)):
            found.append(few)
        return found

    def _counts_from_zero(self, scope: _LabelScope) -> bool:
        return (
            scope.is_detection
            and scope.first_label == 1
            and labels.counts_from_zero(scope.pairs, scope.label_map, self._policy.num_classes)
        )

    def _add(self, tally: Tally, series: str, scope: _LabelScope, first_record: int = 0) -> None:
        total = self.total
        total.records += tally.records
        total.boxes += tally.boxes
        total.images += tally.images
        total.pixels += tally.pixels
        total.hints.update(tally.hints)
        total.findings.merge(tally.findings, first_record)
        total.statistics.merge(tally.statistics, first_record)
        self.records_by_series[series] += tally.records
        scope.pairs.update(tally.pairs)
        if tally.page:
            self._ledger.add(tally.page, first_record)

    def _add_file(self, file: RecordFile, results: Iterable[tuple[Done, Tally]]) -> None:
        series, digest, facts = naming.series_of(file.path), hashlib.sha256(), PackFacts()
        records, is_damaged = 0, False
        for done, tally in results:
            scope = self._scope_of(done.span)
            self._add(tally, series, scope, done.first_record)
            self._kinds[series].update(tally.kinds)
            self._errors_by_file[file.path] += tally.findings.total("error")
            named = (pair for pair in tally.pairs if pair[1] is not None and not scope.label_map)
            self._seen.append((done._replace(crcs=bytearray()), scope, {*tally.kinds, *named}))
            digest.update(done.crcs)
            records += tally.records
            is_damaged |= done.is_damaged
            if tally.pack:
                facts.merge(tally.pack)
        if file.is_recordio:
            for place, defect in check_pack(file, facts):
                self.total.report(place, defect)
        listed = self.inputs.found.listing(file.path)
        if listed and not is_damaged:
            if (listed.records, listed.size) != (records, file.stored.size):
                difference = (
                    f"it has {records:,} records in {file.stored.size:,} bytes; "
                    f"the manifest says {listed.records:,} in {listed.size:,}"
                )
            elif listed.digest != digest.hexdigest():
                difference = "its records are not those that the manifest has the digest of"
            else:
                return
            self.total.report(Location(file.path), Defect("manifest-mismatch", difference))

    def _scope_of(self, span: Span) -> _LabelScope:
        label_map, folder = span.policy.label_map, storage.parent(span.file.path)
        key = (span.schema, label_map and label_map.to_pbtxt(), folder if span.file.is_recordio else None)
        # Classification shards may count from 0 or from 1, so 0 is no gap there.
        first_label = 1 if span.schema.name in ("classification", "other-classification") else span.schema.first_label
        return self._scopes.setdefault(key, _LabelScope(folder, first_label, label_map, span.schema.is_detection))

    def _add_source(self, kind: str, source: Dataset) -> None:
        for place, defect in source.defects:
            self.total.report(place, defect)
        self.inputs.notes += [*source.notes, *filter(None, [source.image_advice])]
        own = LabelMap({category.id: category.name for category in source.categories if category.id is not None})
        policy = replace(
            self._policy, is_source=True, for_tensorflow=bool(self._policy.trainer), first_label=1 - source.shift
        )
        scope = self._scopes.setdefault((kind, own.to_pbtxt()), _LabelScope(source.path, policy.first_label, own))
        for name, samples in source.splits.items():
            series = f"{source.path} ({name})"
            tasks = [
                Batch(
                    _by_name(batch) if policy.label_map else batch,
                    policy,
                    Page(source.path, series, split_in(name), kind),
                )
                for batch in batches(samples, _SAMPLES_PER_TASK)
            ]
            for tally in self._runner.map(functools.partial(check_batch, self._checks), tasks, "Checking images"):
                self._add(tally, series, scope)

    def _name_suspects(self) -> None:
        odd = {series: odd_kinds(kinds) for series, kinds in self._kinds.items()}
        conflicts = {
            id(scope): labels.conflicts(scope.pairs, scope.first_label, not scope.is_detection)
            for scope in self._scopes.values()
            if not scope.label_map
        }
        suspects = Suspects({}, {})
        again = []
        for done, scope, held in self._seen:
            path, own_keys = done.span.file.path, done.span.schema.keys.values()
            # The schema's own keys were judged record by record.
            kinds = {pair: defect for pair, defect in odd[naming.series_of(path)].items() if pair[0] not in own_keys}
            pairs = conflicts.get(id(scope), {})
            if not held.isdisjoint([*kinds, *pairs]):
                suspects.kinds[naming.series_of(path)], suspects.pairs[path] = kinds, pairs
                again.append(done)
        task = functools.partial(name_suspects, self._checks, suspects)
        results = spans.map_spans(self._runner, task, [done.span for done in again], "Naming records")
        for done, (_, findings) in zip(again, results, strict=True):
            self.total.findings.merge(findings, done.first_record)


def _by_name(samples: Sequence[Sample]) -> list[Sample]:
    """A label map is matched to a source by name, as the converters match it."""
    edit = msgspec.structs.replace
    return [
        edit(sample, objects=sample.objects and [edit(thing, label=None) for thing in sample.objects])
        for sample in samples
    ]
