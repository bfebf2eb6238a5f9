"""The worker's side of a conversion: records go from the reader through the rules and the fixes to a writer."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from recordkit.classes.relabel import GONE, LEFT_OUT, Corrections, Relabel, corrected, without_left_out
from recordkit.core.sample import ClassKey, Defect, Location, Sample, Size
from recordkit.parallel import working_on
from recordkit.rules import catalog, diagnoses
from recordkit.rules.boxes.all_boxes import pack_boxes
from recordkit.rules.boxes.coordinates import NoBoxes
from recordkit.rules.checker import Checker, can_run, has_check
from recordkit.rules.fixes import FixResult, fix, small_objects
from recordkit.rules.inspection import InspectedBatch, Inspection, as_meant
from recordkit.rules.policy import FixOptions, Policy
from recordkit.rules.rule import Rule
from recordkit.rules.shared_faults import SharedDefect
from recordkit.rules.subjects import PIXELS
from recordkit.schemas.batch import Batch, Record
from recordkit.sources.parts import Part, SampleList
from recordkit.targets.counts import Counts


class MendedRecord(msgspec.Struct, gc=False):
    """A record that has passed the rules, as it is to be written."""

    record: Record
    """The record as it was read."""
    sample: Sample
    """The sample after the fixes, with its boxes and keypoints as fractions."""
    size: Size
    """The width and height of the image that is written."""
    inspection: Inspection
    fixed: FixResult
    chosen: Sequence[int] | None = None
    """The positions in the record of the objects that the rules saw, if the user left some out."""

    @property
    def was_changed(self) -> bool:
        """Whether a fix did anything to it."""
        return any(defect.action for defect in self.fixed.defects)

    @property
    def is_scaled(self) -> bool:
        return self.size != (self.inspection.picture.frame or self.size)

    @property
    def positions(self) -> Sequence[int]:
        """Where the record, as it was read, has each object of `sample`."""
        return self.fixed.kept if self.chosen is None else [self.chosen[index] for index in self.fixed.kept]


@dataclass(frozen=True)
class Writer:
    """Writes one piece. It is sent to a worker, so it holds plain data only."""

    policy: Policy
    fixes: FixOptions

    @property
    def copies_payloads(self) -> bool:
        """Whether a record stays in its own schema, so that it need not be given what it lacks."""
        return False

    def rules(self) -> Sequence[Rule]:
        return catalog.RULES

    def prepare(self, sample: Sample) -> Sample:
        """The sample as the rules should see it, once it has the classes of the output."""
        return sample

    def refusal(self, record: Record) -> Defect | None:
        """Why a record is left out whatever the rules say."""
        return None

    def write(self, stream: Stream) -> Any:
        """Write every record of the stream into the staging folder, and return a receipt for `Target.collect`."""
        raise NotImplementedError


class Stream:
    """The records of one piece. Each counts as written, unless the writer refuses it before it takes the next."""

    def __init__(
        self,
        part: Part,
        batches: Iterable[Batch],
        writer: Writer,
        relabel: Relabel | None,
        corrections: Corrections | None,
    ) -> None:
        self._part, self._batches, self._writer = part, batches, writer
        self._relabel, self._corrections = relabel, corrections or {}
        self.take_batch: Callable[[Batch], None] | None = None
        """A writer may set it, to be given whole batches of sound records without images, which are not decoded."""
        self._chosen: list[list[int] | None] = []
        """For each record of the batch: the positions of the objects that stay, if the user left any out."""
        self.counts = Counts()
        self.bookkeeping: list[Record] = []
        """InsightFace's header and identities, once the stream has ended."""
        self._refusal: Defect | None = None
        self._drops: list[Defect] = []

    def __iter__(self) -> Iterator[MendedRecord]:
        writer = self._writer
        # A rule that only compares records has nothing to say while they stream past.
        rules = [rule for rule in writer.rules() if has_check(rule) or not rule.evidence]
        running = [rule for rule in rules if can_run(rule, writer.policy)]
        undecoded = [rule for rule in rules if rule.needs is PIXELS and rule not in running]
        checker = Checker(running, [*running, *undecoded])
        for batch in self._batches:
            first = len(self.counts.findings)
            for damage in batch.damage:
                self.refuse_other(damage.place, damage.defect)
            self._chosen.clear()
            inspected = InspectedBatch(batch, writer.policy, self._prepare)
            checker.check(inspected)
            if self.take_batch and batch.origin.task is None and not inspected.is_inspected:
                self.take_batch(batch)
                self.counts.records += len(batch.payloads)
                self.counts.written += len(batch.payloads)
                continue
            if batch.origin.task == "detection" and not writer.fixes.reading:
                self.counts.packed_boxes += pack_boxes(inspected.records)
            for inspection, chosen in zip(inspected.records, self._chosen, strict=True):
                if (mended := self._mend(inspection, chosen)) is not None:
                    self._refusal, self._drops = None, []
                    yield mended
                    self._count(mended)
            self.bookkeeping += batch.bookkeeping
            if batch.damage:
                self.counts.findings[first:] = sorted(self.counts.findings[first:], key=lambda found: found.offset or 0)
        self.counts.undecoded = {rule.name: checker.examined.pop(rule.name, 0) for rule in undecoded}
        self.counts.examined = dict(checker.examined)

    def describe_input(self) -> bytes:
        """Equal for two streams only if they yield the same."""
        part = self._part
        if not isinstance(part, SampleList):
            return b""
        try:
            described = msgspec.msgpack.encode(part.samples, enc_hook=lambda class_of: None)
        except UnicodeEncodeError:  # A file name that is not UTF-8.
            described = ascii(list(part.with_objects())).encode()
        classes = sorted(map(ascii, part.class_keys() or ()))  # Packed objects have only the ids.
        return ascii((self._relabel, self._corrections or None, classes)).encode() + described

    def refuse(self, defect: Defect) -> None:
        """Refuse the current record after all."""
        self._refusal = defect

    def drop(self, defect: Defect) -> None:
        """Drop one object of the current record after all."""
        self._drops.append(replace(defect, action="dropped"))

    def refuse_other(self, place: Location, defect: Defect) -> None:
        """Refuse a record that was not in the stream."""
        self._count_refusal(place, [replace(defect, action="refused")])

    def _prepare(self, record: Record) -> Sample:
        sample = corrected(record.sample, self._corrections_of(record))
        sample = as_meant(sample, self._writer.policy, self._writer.fixes)
        chosen = None
        if self._relabel or self._corrections or self._writer.fixes.min_box_size:
            # Boxes may become a mask or a class here, and a mask may become boxes.
            had_objects, sample = sample.objects is not None, self._with_small_left_out(sample)
            sample = self._relabel(sample) if self._relabel else sample
            sample, chosen = without_left_out(sample if had_objects else self._with_small_left_out(sample))
        if chosen == [] and not self._writer.fixes.keep_empty and not sample.defects:
            sample = replace(sample, image=None)  # It is refused for having no boxes, so its image need not be decoded.
        self._chosen.append(chosen)
        return self._writer.prepare(sample)

    def _corrections_of(self, record: Record) -> Mapping[int | None, ClassKey]:
        return self._corrections.get(record.place.identity, {}) if self._corrections else {}

    def _with_small_left_out(self, sample: Sample) -> Sample:
        small, objects = small_objects(sample, self._writer.policy, self._writer.fixes), sample.objects or ()
        self.counts.small += sum(objects[index].name != LEFT_OUT for index in small)
        return corrected(sample, dict.fromkeys(small, GONE))

    def _mend(self, inspection: Inspection, chosen: list[int] | None) -> MendedRecord | None:
        record, counts = inspection.record, self.counts
        if self._corrections_of(record).get(None) == GONE:
            return None  # A repair meets such a record, since it copies whole files.
        if refusal := self._writer.refusal(record):
            self.refuse_other(record.place, refusal)
            return None
        if chosen == [] and inspection.sample.image is None and not inspection.sample.defects:
            chosen_by = "classes and size" if self._writer.fixes.min_box_size else "classes"
            self.refuse_other(record.place, Defect(NoBoxes.name, f"it has no box of the chosen {chosen_by}"))
            return None
        if inspection.defects:
            for hint in diagnoses.hints_of(inspection):
                counts.hints[hint] = counts.hints.get(hint, 0) + 1
        working_on(record.place)
        fixed = fix(inspection, self._writer.fixes)
        counts.boxes += len(inspection.boxes)
        counts.dropped += fixed.dropped
        if fixed.sample is None:
            self._count_refusal(record.place, _as_in_input(fixed.defects, chosen))
            return None
        return MendedRecord(record, fixed.sample, fixed.frame, inspection, fixed, chosen)

    def _count(self, mended: MendedRecord) -> None:
        counts, place, defects = self.counts, mended.record.place, mended.fixed.defects + self._drops
        defects = _as_in_input(defects, mended.chosen)
        if self._refusal:
            self._count_refusal(place, [*defects, replace(self._refusal, action="refused")])
            return
        boxes = len(mended.fixed.kept) - len(self._drops)
        counts.records += 1
        counts.written += 1
        counts.dropped += len(self._drops)
        counts.boxes_written += boxes
        if boxes > counts.most_boxes:
            counts.most_boxes = boxes
        for defect in defects:
            if isinstance(defect, SharedDefect):
                counts.shared.append((place, defect))
            else:
                counts.findings.append(catalog.finding(place, defect))

    def _count_refusal(self, place: Location, defects: Sequence[Defect]) -> None:
        self.counts.records += 1
        self.counts.lost += catalog.is_a_loss(defects)
        self.counts.findings += [catalog.finding(place, defect) for defect in defects]


def _as_in_input(defects: list[Defect], chosen: Sequence[int] | None) -> list[Defect]:
    """Findings number the boxes as the input does, with those that the user left out."""
    if chosen is None:
        return defects
    return [defect if defect.box is None else replace(defect, box=chosen[defect.box]) for defect in defects]
