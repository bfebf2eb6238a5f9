"""The audit's tasks: check each record of a span, or each sample of a batch, and return what adds up."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from recordkit.containers import recordio
from recordkit.containers.recordio.index import header_id
from recordkit.containers.tfrecord import example
from recordkit.core.findings import Findings, Location
from recordkit.core.sample import Defect, Features, Sample
from recordkit.core.statistics import ClassKey, Statistics
from recordkit.jobs.spans import SpanReader
from recordkit.layout import naming
from recordkit.layout.splits import split_of
from recordkit.parallel import working_on
from recordkit.rules import catalog
from recordkit.rules.features import KeyKind, check_kinds
from recordkit.rules.inspect import inspect
from recordkit.rules.labels import pairs_of, place_problems
from recordkit.rules.ledger import Page
from recordkit.rules.packs import PackFacts
from recordkit.rules.policy import Policy
from recordkit.schemas.recognition import decode
from recordkit.schemas.schema import Decoded
from recordkit.sources import dataset

_MOST_KEYS = 10_000


@dataclass(frozen=True)
class Checks:
    enabled: frozenset[str] = catalog.ALL
    with_statistics: bool = False
    only_usable_copies: bool = False
    """Leave records that `repair` would refuse out of the search for duplicates, so that one copy survives."""


@dataclass
class Tally:
    checks: Checks
    records: int = 0
    boxes: int = 0
    images: int = 0
    pixels: int = 0
    findings: Findings = field(default_factory=Findings)
    hints: Counter[str] = field(default_factory=Counter)
    pairs: Counter[ClassKey] = field(default_factory=Counter)
    kinds: Counter[KeyKind] = field(default_factory=Counter)
    statistics: Statistics = field(default_factory=Statistics)
    page: Page | None = None
    pack: PackFacts | None = None

    def report(self, place: Location, defect: Defect) -> None:
        if defect.rule in self.checks.enabled:
            self.findings.append(catalog.finding(place, defect))

    def add(self, place: Location, sample: Sample, policy: Policy, features: Features | None = None) -> None:
        working_on(place)
        defects, picture, boxes, hints = inspect(sample, policy, features)
        self.records += 1
        self.boxes += len(boxes)
        for defect in defects:
            self.report(place, defect)
        if hints:
            self.hints.update(hints)
        pairs = pairs_of(sample)
        for pair in pairs:
            self.pairs[pair] += 1
        if (info := picture.info) and sample.image:
            self.images += 1
            self.pixels += info.width * info.height
            is_refused = self.checks.only_usable_copies and would_be_refused(defects, len(boxes))
            if self.page is not None and not is_refused:
                self.page.add(place, sample.image, info.color)
        if self.checks.with_statistics:
            self.statistics.classes.update(pairs)
            if info:
                self.statistics.add_image(f"{info.format.upper()} {info.color}", info.size)
            if sample.objects is not None:
                self.statistics.add_boxes(boxes, picture.frame)
            for pair in dict.fromkeys(pairs) if picture.is_usable else ():
                self.statistics.add_example(pair, place)

    def count_kinds(self, shapes: Counter[example.Shape]) -> None:
        for shape, count in shapes.items():
            for pair in shape:
                if pair in self.kinds or len(self.kinds) < _MOST_KEYS:
                    self.kinds[pair] += count
        shapes.clear()


def would_be_refused(defects: list[Defect], boxes: int) -> bool:
    errors = [d for d in defects if catalog.is_error(d) and d.rule not in ("label-conflict", "label-zero")]
    lost = {defect.box for defect in errors if "past the border" not in defect.message}
    return None in lost or 0 < boxes == len(lost)


class Batch(NamedTuple):
    """Samples of one split of a source."""

    samples: Sequence[Sample]
    policy: Policy
    page: Page


class Suspects(NamedTuple):
    """What only the whole dataset showed to be wrong, by series and by file."""

    kinds: dict[str, dict[KeyKind, Defect]]
    pairs: dict[str, dict[ClassKey, Defect]]


def check_batch(checks: Checks, batch: Batch) -> Tally:
    tally = Tally(checks, page=batch.page)
    for sample in batch.samples:
        tally.add(dataset.location(sample), dataset.load(sample), batch.policy)
    return tally


def check_span(checks: Checks, reader: SpanReader) -> Tally:
    file, schema, policy = reader.span.file, reader.span.schema, reader.span.policy
    path = file.path
    tally = Tally(checks, page=Page(path, naming.series_of(path), split_of(path)))
    if not (schema.has_images or file.is_recordio or policy.trainer):
        _check_plain_examples(reader, tally)
        return tally
    facts = tally.pack = PackFacts() if file.is_recordio else None
    shapes: Counter[example.Shape] = Counter()
    for record, offset, payload in reader:
        if isinstance(payload, Defect):
            tally.report(Location(path, record, offset), payload)
            if facts:
                facts.damage.append((offset, reader.end))
            continue
        sample, features, _ = decode(payload, schema)
        if facts:
            _note_packed(facts, record if reader.span.index else None, offset, payload, sample)
        if sample is not None:
            tally.add(Location(path, record, offset, sample.name, sample.image_id), sample, policy, features)
        if features is not None:
            shapes[example.shape_of(features)] += 1
            if len(shapes) > 1000:
                tally.count_kinds(shapes)
    tally.count_kinds(shapes)
    return tally


def name_suspects(checks: Checks, suspects: Suspects, reader: SpanReader) -> Findings:
    """A second look at a span, to name each record that holds what the first look found odd."""
    path = reader.span.file.path
    kinds, pairs = suspects.kinds.get(naming.series_of(path), {}), suspects.pairs.get(path, {})
    tally = Tally(checks)
    for record, offset, payload in reader:
        sample, features, _ = (
            decode(payload, reader.span.schema)
            if isinstance(payload, bytes)
            else Decoded(Sample(defects=(payload,)), None, reader.span.schema)
        )
        if sample is not None and features is not None:
            for defect in check_kinds(example.shape_of(features), kinds) + place_problems(sample, pairs):
                tally.report(Location(path, record, offset, sample.name, sample.image_id), defect)
    return tally.findings


def _check_plain_examples(reader: SpanReader, tally: Tally) -> None:
    read_shape = example.ShapeReader().read
    shapes: Counter[example.Shape] = Counter()
    previous: example.Shape = ()
    run = 0  # Hashing a shape costs more than reading it, and neighbours mostly share theirs.
    for record, offset, payload in reader:
        if isinstance(payload, Defect):
            tally.report(Location(reader.span.file.path, record, offset), payload)
            continue
        tally.records += 1
        try:
            shape = read_shape(payload)
        except ValueError as error:
            tally.report(Location(reader.span.file.path, record, offset), Defect("unparsable-record", str(error)))
            continue
        if shape is not previous:
            shapes[previous] += run
            previous, run = shape, 0
            if len(shapes) > 1000:
                tally.count_kinds(shapes)
        run += 1
    shapes[previous] += run
    tally.count_kinds(shapes)


def _note_packed(facts: PackFacts, key: int | None, offset: int, payload: bytes, sample: Sample | None) -> None:
    packed = recordio.unpack(payload) if key is None or sample is None else None
    key = header_id(packed) if key is None else key
    if sample is not None:
        if key == 0 and (first := recordio.unpack(payload)) and first.is_vector and first.body:
            facts.first_labels = offset, first.labels
        facts.add(offset, key, sample.vector[0] if sample.vector and sample.objects is None else math.nan)
    elif packed:
        facts.ranges.append((key, offset, packed.labels[0], packed.labels[1]))
