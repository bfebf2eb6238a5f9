"""The rules about records that repeat one another, or that differ from all the others in their channels."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from recordkit.core.findings import Located
from recordkit.core.sample import Location
from recordkit.core.text import quoted
from recordkit.rules.dataset.fingerprints import COLORS, Fingerprints, describe_other, repeats
from recordkit.rules.rule import Observations, Rule, Subject
from recordkit.rules.subjects import IMAGES


class CopyRule(Rule):
    is_a_loss = False
    subject = IMAGES
    evidence = (Fingerprints,)

    def copies(self, seen: Observations) -> Iterator[tuple[Location, Location, tuple[str, str] | None]]:
        """Each later copy of an image, the first copy, and their splits if those differ."""
        prints = seen[Fingerprints]
        for entry, first in repeats(np.frombuffer(prints.images, np.uint64)):
            (place, split), (original, original_split) = prints.entry(entry), prints.entry(first)
            yield (
                place,
                original,
                (split, original_split) if split and original_split and split != original_split else None,
            )


class DuplicateImage(CopyRule):
    name = "duplicate-image"
    family = "dataset"
    severity = "warning"
    finds = "The same image bytes as an earlier record's."
    symptom = "The image weighs double. If each copy holds only some of the boxes, the others are learnt as background."
    fix = "`recordkit repair --drop-duplicates` keeps the first copy."

    def finish(self, seen: Observations) -> Iterator[Located]:
        for place, original, splits in self.copies(seen):
            if splits is None:
                yield place, self.defect(f"the same image as {describe_other(original)}", other=original)


class SplitLeak(CopyRule):
    name = "split-leak"
    family = "dataset"
    severity = "warning"
    finds = "The same image bytes in two of train, val and test, as the file and folder names tell them apart."
    symptom = "Validation scores are too good."
    fix = "Remove it from one split. `--val-fraction` keeps copies of an image on one side."
    subject = Subject(lambda batch: batch.origin.task and batch.origin.split, IMAGES.test)

    def finish(self, seen: Observations) -> Iterator[Located]:
        for place, original, splits in self.copies(seen):
            if splits is not None:
                yield (
                    place,
                    self.defect(
                        f"this {splits[0]} image is also in {splits[1]}: {describe_other(original)}", other=original
                    ),
                )


class DuplicateId(Rule):
    name = "duplicate-id"
    family = "dataset"
    severity = "warning"
    finds = "Two different images with one id in one series."
    symptom = "COCO evaluation merges their boxes or skips one of them."
    fix = "Give each image its own id."
    subject = Subject(IMAGES.applies, lambda record: record.sample.image_id and record.picture.info)
    evidence = (Fingerprints,)

    def finish(self, seen: Observations) -> Iterator[Located]:
        prints = seen[Fingerprints]
        ids = np.frombuffer(prints.ids, np.uint64)
        if not ids.any():
            return
        is_copy = np.zeros(len(ids), bool)
        for entry, _ in repeats(np.frombuffer(prints.images, np.uint64)):
            is_copy[entry] = True
        for entry, first in repeats(ids):
            if not is_copy[entry]:
                place, original = prints.entry(entry)[0], prints.entry(first)[0]
                yield (
                    place,
                    self.defect(
                        f"id {quoted(place.image_id)} is also that of {describe_other(original)}", other=original
                    ),
                )


class ImageNotRgb(Rule):
    name = "image-not-rgb"
    family = "images"
    severity = "warning"
    finds = "A grey, alpha or CMYK image, where channel counts are mixed."
    symptom = "A loader that keeps each file's channels cannot stack the batch."
    fix = 'Decode with three channels, as `convert("RGB")` and `channels=3` do.'
    errors = (
        "stack expects each tensor to be equal size",
        "The size of tensor a (4) must match the size of tensor b (3)",
    )
    subject = IMAGES
    evidence = (Fingerprints,)

    def finish(self, seen: Observations) -> Iterator[Located]:
        prints = seen[Fingerprints]
        colors = np.frombuffer(prints.colors, np.uint8)
        for odd in np.flatnonzero(colors).tolist() if len(colors) and colors.min() != colors.max() else ():
            message = f"it is {COLORS[colors[odd]]}, and the images' channel counts are mixed"
            yield prints.entry(odd)[0], self.defect(message)
