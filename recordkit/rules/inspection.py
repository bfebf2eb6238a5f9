"""Records as the rules see them: with the facts that several rules share, each worked out once."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Collection, Iterator

from msgspec import Struct

from recordkit.core.sample import Box, ClassKey, Defect, Object, Sample
from recordkit.parallel import working_on
from recordkit.rules.boxes.geometry import as_fractions, one_pixel
from recordkit.rules.boxes.readings import reread
from recordkit.rules.images.mask_view import MaskView, look_at_mask
from recordkit.rules.images.picture import Picture, look_at
from recordkit.rules.policy import FixOptions, Policy
from recordkit.schemas.batch import Batch, Record


class Inspection(Struct, gc=False):
    """One record, what is known of it, and the defects found so far."""

    record: Record
    sample: Sample
    """The record's sample, as the job means to write it."""
    policy: Policy
    picture: Picture
    boxes: list[Box]
    """As fractions of the picture's frame."""
    odd_boxes: list[tuple[int, Box]]
    """The boxes, with their positions, that are not plainly inside the image. Only these need a closer look."""
    defects: list[Defect]
    class_mask: MaskView | None = None

    def readable_objects(self) -> Iterator[tuple[int, Object]]:
        """The objects with their positions, less those that the reader could not make out and has said so."""
        unread = _unread(self.sample)
        return ((index, thing) for index, thing in enumerate(self.sample.objects or ()) if index not in unread)


def inspection_of(
    record: Record, policy: Policy, sample: Sample | None = None, picture: Picture | None = None
) -> Inspection:
    sample = sample or record.sample
    working_on(record.place)
    picture = picture or look_at(sample, policy)
    mask = None if sample.class_mask is None else look_at_mask(sample.class_mask, policy.decode)
    if not sample.objects:
        return Inspection(record, sample, policy, picture, [], [], list(sample.defects), mask)
    boxes, unread, tiny = as_fractions(sample, picture.frame), _unread(sample), 2 * one_pixel(picture.frame)[0]
    odd = [
        (index, box)
        for index, box in enumerate(boxes)
        if not (0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1 and box[2] > tiny) and index not in unread
    ]
    return Inspection(record, sample, policy, picture, boxes, odd, list(sample.defects), mask)


def as_meant(sample: Sample, policy: Policy, fixes: FixOptions) -> Sample:
    """The sample with its boxes read as the user has asked."""
    if not (fixes.reading and sample.objects):
        return sample
    frame = look_at(sample, dataclasses.replace(policy, decode=False, near_duplicates=False)).frame
    return reread(sample, fixes.reading, frame)


def _unread(sample: Sample) -> Collection[int | None]:
    return {defect.box for defect in sample.defects if defect.severity != "warning"} if sample.defects else ()


class InspectedBatch:
    """A batch under one policy. `prepare` gives each record's sample as a job means to write it, once and in order."""

    def __init__(self, batch: Batch, policy: Policy, prepare: Callable[[Record], Sample] | None = None) -> None:
        self.batch, self.origin, self.policy, self._prepare = batch, batch.origin, policy, prepare
        self._having: dict[Callable[[Inspection], object], list[Inspection]] = {}

    def __len__(self) -> int:
        return len(self.batch)

    @functools.cached_property
    def records(self) -> list[Inspection]:
        prepare, policy = self._prepare, self.policy
        return [inspection_of(record, policy, prepare(record) if prepare else None) for record in self.batch.records]

    @property
    def is_inspected(self) -> bool:
        """Whether anybody has asked for `records`. Tables are screened without them."""
        return "records" in self.__dict__

    def having(self, test: Callable[[Inspection], object]) -> list[Inspection]:
        """The records that pass a test. The answer is kept, since many rules ask the same."""
        if test not in self._having:
            self._having[test] = list(filter(test, self.records))
        return self._having[test]

    @functools.cached_property
    def classes(self) -> Counter[ClassKey]:
        """How often each class occurs."""
        records = self.records if self.origin.task else ()
        return Counter([key for record in records for key in record.sample.class_keys()])
