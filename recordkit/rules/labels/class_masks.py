"""The rules about class masks. `mask-invalid` and `label-unknown` judge boxes too, and call on this module."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from recordkit.core.findings import Located
from recordkit.core.sample import Defect, Location
from recordkit.core.text import some_of
from recordkit.images.class_masks import IGNORED, MaskKind
from recordkit.layout.labelmap import LabelMap
from recordkit.rules.images.mask_view import look_at_mask
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.policy import Policy
from recordkit.rules.rule import Observations, Rule, SecondLook, Subject, Tally
from recordkit.rules.subjects import PIXELS

_BRIGHTNESS = "so a trainer reads its colours' brightness and not class ids"
_MISREAD: dict[MaskKind | None, str] = {
    "palette": f"has a palette, {_BRIGHTNESS}",
    "colour": f"is in colour, {_BRIGHTNESS}",
    "1-bit": "has 1 bit for each pixel, so a trainer reads class 1 as 255",
    "2-bit": "has 2 bits for each pixel, so a trainer reads class 1 as 85",
    "4-bit": "has 4 bits for each pixel, so a trainer reads class 1 as 17",
    "16-bit": "has 16 bits for each pixel, of which a trainer keeps the high 8",
}


def _is_segmentation(batch: InspectedBatch) -> bool:
    return batch.origin.task == "segmentation"


def _class_list(policy: Policy) -> LabelMap | None:
    """A source dataset that names no classes has an empty list, which rules nothing out."""
    return next((labels for labels in (policy.own_classes, policy.label_map) if labels and labels.names), None)


def _knows_classes(policy: Policy) -> bool:
    return bool(policy.num_classes or _class_list(policy))


def _class_ids(record: Inspection) -> list[int]:
    return record.class_mask.class_ids() if record.class_mask else []


MASKS = Subject(_is_segmentation, lambda record: record.class_mask)
WITH_KNOWN_CLASSES = Subject(lambda batch: _is_segmentation(batch) and _knows_classes(batch.policy), _class_ids)


def why_invalid(record: Inspection) -> list[str]:
    """The messages for `mask-invalid`. A source's mask may have any form that the converter turns into indexes."""
    mask, picture = record.class_mask, record.picture
    if mask is None:
        return []
    if mask.problem or mask.size is None:
        return [str(mask.problem)]
    # Where the declared size is wrong, another rule says so, and the mask has only to fit the pixels.
    frame = picture.frame if picture.is_usable or not picture.info else picture.info.size
    if frame and mask.size != frame:
        message = f"the mask is {mask.size[0]}x{mask.size[1]}, but the image is {frame[0]}x{frame[1]}"
        is_turned = picture.upright and mask.size == frame[::-1]
        if is_turned:
            message += " once it is upright; for masks of the stored pixels, convert with --exif stored"
        return [message]
    if mask.contents and mask.contents.is_smoothed and not (record.policy.is_source and mask.contents.has_thin_greys):
        return [mask.contents.describe_smoothing()]
    if record.policy.is_source:
        is_too_high = mask.kind == "16-bit" and mask.contents and not _class_ids(record)
        return ["the mask has values over 255, which the 8 bits of a class id cannot hold"] if is_too_high else []
    if mask.format != "png":
        return [f"the mask is a {str(mask.format).upper()} image; save it as an 8-bit grey PNG"]
    return [f"the mask {_MISREAD[mask.kind]}; save it as an 8-bit grey PNG"] if mask.kind in _MISREAD else []


def why_unknown(record: Inspection) -> list[str]:
    """The messages for `label-unknown`. The background, 0, counts as a class, whether a list names it or not."""
    policy, ids = record.policy, [value for value in _class_ids(record) if value not in (0, IGNORED)]
    labels = _class_list(policy)
    if policy.num_classes and (unknown := [value for value in ids if value >= policy.num_classes]):
        cause = f"beyond --num-classes, which allows 0 to {policy.num_classes - 1} and the ignored {IGNORED}"
    elif labels and (unknown := [value for value in ids if value not in labels.names]):
        cause = "not in the list of classes"
    else:
        return []
    return [f"the mask has the value{'s' * (len(unknown) > 1)} {some_of(unknown)}, {cause}"]


@dataclass(eq=False)
class MaskValues(Tally):
    """What the class masks of one file or source dataset hold, taken together."""

    unjudged: set[int] = field(default_factory=set)
    """The class ids that no list or count of classes was there to judge."""
    has_classes: bool = False
    """Whether some mask of a source dataset has a value other than 0 and 255."""
    black_and_white: set[int] = field(default_factory=set)
    """The parts of a source dataset in which some mask has 255 and no class. A task calls its own part 0."""

    @staticmethod
    def group_of(batch: InspectedBatch) -> str | None:
        return batch.origin.path if _is_segmentation(batch) else None

    def observe(self, batch: InspectedBatch) -> None:
        for record in MASKS.records(batch):
            if not (contents := record.class_mask and record.class_mask.contents):
                continue
            if not _knows_classes(batch.policy):
                self.unjudged.update(_class_ids(record), [0])
            if not batch.policy.is_source or contents.kind == "1-bit":  # One bit says nothing of what 255 means.
                continue
            if not (contents.is_black_and_white or contents.is_smoothed):
                self.has_classes = True
            elif contents.values[-1]:
                self.black_and_white.add(0)

    def merge(self, other: MaskValues, part: int, first_record: int) -> None:
        self.unjudged |= other.unjudged
        self.has_classes |= other.has_classes
        if other.black_and_white:
            self.black_and_white.add(part)


class MaskAllIgnored(Rule):
    name = "mask-all-ignored"
    severity = "warning"
    finds = "A class mask that holds only 0 and 255, as a black and white picture of an object does."
    symptom = "Trainers leave pixels of 255 out of the loss, so the model learns that everything is background."
    fix = (
        "If 255 is meant as the object, make it 1. `recordkit convert` does that when all masks of a dataset are "
        "black and white."
    )
    subject = MASKS
    needs = PIXELS
    uses_pixels = True
    evidence = (MaskValues,)

    def check(self, record: Inspection) -> list[Defect]:
        """What 255 means in a source dataset shows only once all its masks are seen."""
        return [] if record.policy.is_source else self._check_alone(record)

    def second_look(self, seen: Observations) -> Iterator[SecondLook]:
        for values in seen.each(MaskValues):
            if values.black_and_white and values.has_classes:
                yield SecondLook(values.black_and_white, self._check_alone)

    def finish(self, seen: Observations) -> Iterator[Located]:
        for values in seen.each(MaskValues):
            if values.black_and_white and not values.has_classes:
                message = "all masks are black and white; `recordkit convert` saves those as the classes 0 and 1"
                yield Location(values.origin.path), self.defect(message)

    def not_checked(self, seen: Observations) -> Iterator[str]:
        if unjudged := [value for values in seen.each(MaskValues) for value in values.unjudged - {IGNORED}]:
            highest = max(unjudged)
            ids = f", of which the highest is {highest}," if highest else ""
            yield f"Whether the class ids in the masks{ids} fit the model (label-unknown); give --num-classes."

    def _check_alone(self, record: Inspection) -> list[Defect]:
        mask = record.class_mask
        if mask and not mask.contents and not mask.problem:  # A second look decodes nothing by itself.
            mask = look_at_mask(record.sample.class_mask or b"", decode=True)
        contents = mask and mask.contents
        if contents and contents.is_smoothed and record.policy.is_source:
            return [self.defect(contents.describe_smoothing())] if contents.has_thin_greys else []
        if not (contents and contents.is_black_and_white and contents.values[-1]) or contents.kind == "jpeg":
            return []
        holds = "0 and 255" if len(contents.values) > 1 else "255"
        return [self.defect(f"the mask holds only {holds}, and trainers ignore 255")]
