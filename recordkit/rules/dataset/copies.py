"""The rules about records that repeat one another."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from recordkit.core.findings import Located
from recordkit.core.sample import Defect, Location, Severity
from recordkit.core.text import quoted
from recordkit.rules.dataset.fingerprints import Entry, Fingerprints, describe_other, repeats
from recordkit.rules.dataset.payloads import Payloads, compared_rows, copies_in
from recordkit.rules.dataset.twins import Twins, twins_of
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.rule import Evidence, Need, Observations, Rule, Subject, Wording, without_boxes
from recordkit.rules.subjects import EXAMPLES, IMAGES, PICTURES, has_pixels


class CopyRule(Rule):
    severity: Severity = "warning"
    is_a_loss = False
    subject = PICTURES
    evidence: tuple[type[Evidence], ...] = (Fingerprints,)

    def finish(self, seen: Observations) -> Iterator[Located]:
        for twins in twins_of(seen[Fingerprints]):
            if defect := self.judge(twins):
                yield twins.copy.place, replace(defect, identity=str(twins.picture))

    def judge(self, twins: Twins) -> Defect | None:
        raise NotImplementedError


class DuplicateImage(CopyRule):
    name = "duplicate-image"
    finds = "An image with the same bytes as an earlier one."
    symptom = "The image weighs double."
    fix = "`recordkit repair --drop-duplicates` keeps the first copy."
    wordings = {
        "detection": Wording(
            "The image weighs double. If each copy holds only some of the boxes, the others are learnt as background."
        ),
    }
    subject = Subject(lambda batch: batch.origin.task and not batch.origin.repeats_images, has_pixels)

    def judge(self, twins: Twins) -> Defect | None:
        other = twins.original.place
        if twins.across_splits or not twins.original.is_exact:
            return None
        return self.defect(f"the same image as {describe_other(other)}", other=other)


class NearDuplicate(CopyRule):
    name = "near-duplicate"
    finds = (
        "With `--near-duplicates`, a copy of an earlier image that was saved anew, resized, stretched, greyed or "
        "brightened."
    )
    symptom = "The picture weighs double, and a random split may put one copy in train and one in val."
    fix = "`recordkit repair --drop-duplicates --near-duplicates` keeps the largest copy."
    subject = DuplicateImage.subject
    needs = Need(
        lambda policy: policy.near_duplicates,
        "Copies of an image that were resized or saved anew ({rules}); use --near-duplicates.",
    )

    def examined(self, batch: InspectedBatch) -> int:
        """Blank and damaged images are not compared."""
        count = super().examined(batch)
        return len(batch.having(_has_thumbnail)) if count and batch.policy.near_duplicates else count

    def judge(self, twins: Twins) -> Defect | None:
        other = twins.original.place
        if twins.across_splits or twins.original.is_exact:
            return None
        return self.defect(f"a near copy of {describe_other(other)}", other=other)


def _has_thumbnail(record: Inspection) -> object:
    return record.picture.thumbnail


class SplitLeak(CopyRule):
    name = "split-leak"
    finds = (
        "The same image in two splits, such as train and val, or the same record of 1 kB or more, such as an episode. "
        "A verification `.bin` counts as a test split. With "
        "`--near-duplicates`, also a copy that was resized or saved anew. Roboflow's augmentations of one photo are "
        "told by their names."
    )
    symptom = "Validation scores are too good."
    # With `--select split-leak`, the report would name only the first of several copies in the training data.
    fix = (
        "Remove it from one split: run this audit with `--fail-on warning --format json > report.json`, and then "
        "`recordkit convert PATH -o OUT --exclude report.json`. That leaves out the records with other warnings too. "
        "If PATH is only the training pack or shards, they lose their copies. `--val-fraction` keeps copies of an "
        "image on one side."
    )
    wordings = dict.fromkeys(
        ("example", "sequence"),
        Wording(
            fix="`recordkit repair --drop-duplicates` keeps the first copy. If that leaves too few records to "
            "validate on, `recordkit convert --val-fraction` sets some aside."
        ),
    )
    subject = Subject(lambda batch: batch.origin.task and batch.origin.split, has_pixels)
    evidence = (Fingerprints, Payloads)

    def examined(self, batch: InspectedBatch) -> int:
        return super().examined(batch) or (len(compared_rows(batch)) if batch.origin.split else 0)

    def could_find_anything(self, seen: Observations) -> bool:
        """It takes two splits. Beside a benchmark, data whose name tells no split is the training split."""
        groups = seen[Fingerprints].groups()
        unnamed = "train" if any(group.is_benchmark for group in groups) else None
        splits = {group.split or unnamed for group in groups} | {file.origin.split for file in seen.each(Payloads)}
        return len(splits - {None}) > 1

    def finish(self, seen: Observations) -> Iterator[Located]:
        yield from (located for located in equal_records(seen) if located[1].rule == self.name)
        prints, named = seen[Fingerprints], set[Location]()
        for place, defect in super().finish(seen):
            named.add(place)
            yield place, defect
        for later, first in repeats(np.frombuffer(prints.photos, np.uint64)):
            copy, other = prints.entry(prints.augmented[later]), prints.entry(prints.augmented[first])
            here, there = copy.group.split, other.group.split
            if here and there and here != there and copy.place not in named:
                message = f"by its name, this {here} image was made of the same photo as one in {there}"
                defect = self.defect(f"{message}: {describe_other(other.place)}", other=other.place)
                yield copy.place, replace(defect, identity=str(prints.photos[later]))

    def judge(self, twins: Twins) -> Defect | None:
        if (other := twins.across_splits) is None:
            return None
        here, there = twins.copy.group.split or "train", other.group.split or "train"
        how = "" if other.is_exact else ", as a near copy"
        return self.defect(
            f"this {here} image is also in {there}{how}: {describe_other(other.place)}", other=other.place
        )


class DuplicateRecord(Rule):
    name = "duplicate-record"
    severity = "warning"
    finds = "A record of 1 kB or more that equals an earlier one, in data without a single image to compare."
    symptom = "The example weighs double."
    fix = "`recordkit repair --drop-duplicates` keeps the first copy."
    is_a_loss = False
    subject = EXAMPLES
    evidence = (Payloads,)

    def examined(self, batch: InspectedBatch) -> int:
        return len(compared_rows(batch))

    def finish(self, seen: Observations) -> Iterator[Located]:
        return (located for located in equal_records(seen) if located[1].rule == self.name)


def equal_records(seen: Observations) -> Iterator[Located]:
    for copy, first in copies_in(seen.each(Payloads)):
        rule, message = DuplicateRecord.name, f"the same as {describe_other(first.place)}"
        if copy.split and first.split and copy.split != first.split:
            rule = SplitLeak.name
            message = f"this {copy.split} record is also in {first.split}: {describe_other(first.place)}"
        yield copy.place, Defect(rule, message, other=first.place, identity=str(copy.content))


class ConflictingDuplicate(CopyRule):
    name = "conflicting-duplicate"
    finds = "One image under two classes or identities. With `--near-duplicates`, also a copy that was saved anew."
    symptom = "One of the labels is wrong, or two identities are one person. The loss can never reach zero."
    fix = (
        "Look at the image and remove the wrong copy. `recordkit repair --drop-duplicates` leaves out every copy, "
        "since it cannot know which class is right."
    )
    subject = Subject(
        lambda batch: batch.origin.task == "classification",
        lambda record: record.sample.label is not None and has_pixels(record),
    )

    def judge(self, twins: Twins) -> Defect | None:
        if (other := twins.in_other_class) is None:
            return None
        same = "the same image" if other.is_exact else "a near copy"
        there = f"{describe_other(other.place)} is {same} and has class {_class_of(other)}"
        return self.defect(f"its class is {_class_of(twins.copy)}, but {there}", other=other.place)


def _class_of(member: Entry) -> str:
    return f"{member.label} ({quoted(member.name)})" if member.name else str(member.label)


class DuplicateId(Rule):
    name = "duplicate-id"
    severity = "warning"
    finds = (
        "Two different images with one id in one series, or in two series of one split, such as `train` and `train2`."
    )
    symptom = "COCO evaluation merges their boxes or skips one of them."
    fix = "Give each image its own id."
    wordings = without_boxes("Whatever matches results to images by id mixes the two up.")
    subject = Subject(IMAGES.applies, lambda record: record.sample.image_id and has_pixels(record))
    evidence = (Fingerprints,)

    def finish(self, seen: Observations) -> Iterator[Located]:
        prints = seen[Fingerprints]
        ids = np.frombuffer(prints.ids, np.uint64)
        if not ids.any():
            return
        images: set[tuple[int, int]] = set()
        for entry, first in repeats(ids):
            images.add((first, prints.images[first]))
            if (first, prints.images[entry]) not in images:  # A copy with the same id is only a copy.
                images.add((first, prints.images[entry]))
                place, original = prints.entry(entry).place, prints.entry(first).place
                message = f"id {quoted(place.image_id)} is also that of {describe_other(original)}"
                yield place, Defect(self.name, message, other=original, identity=place.image_id)
