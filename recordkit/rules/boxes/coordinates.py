"""The rules about the four numbers of a box. A box breaks at most one of them."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Iterator

from recordkit.core.sample import Box, Defect, Location, Object, Sample, Severity, Size
from recordkit.rules.annotation_files.faults import is_accepted
from recordkit.rules.boxes.geometry import A_PIXEL, describe_box, is_speck, is_wholly_outside, overshoot
from recordkit.rules.images.picture import Picture
from recordkit.rules.inspection import InspectedBatch, Inspection, inspection_of
from recordkit.rules.policy import FixOptions, Policy
from recordkit.rules.rule import Rule, Subject, Wording
from recordkit.rules.subjects import ANNOTATED, BOXES
from recordkit.schemas.batch import Record

_ODD_BOXES = operator.attrgetter("odd_boxes")
_KEEP_OR_LABEL = (
    "Label it. If it is a true background, audit with `--ignore no-boxes`, and convert with `--keep-empty`."
)


class NoBoxes(Rule):
    name = "no-boxes"
    finds = "An image without boxes in detection data."
    symptom = "SSD's random crop looks for ever for a crop that holds a box, or a reduction over no boxes fails."
    fix = (
        "The converters and `recordkit repair` leave such images out. If your trainer takes background images, use "
        "`--keep-empty` and `--ignore no-boxes`."
    )
    errors = ("Reduction axis 0 is empty in shape", "Training hangs in a random crop")
    wordings = {
        "coco": Wording(
            "mmdetection and detectron2 leave the image out of training. A loader of your own may fail on the empty "
            "list of boxes.",
            _KEEP_OR_LABEL,
        ),
        "yolo": Wording(
            "Ultralytics learns the image as a background, which is wrong if its objects were just not labelled.",
            "Label it. For a true background, audit with `--trainer ultralytics`, and convert with `--keep-empty`.",
        ),
        "source": Wording("Some trainers learn the image as a background, and others fail on it.", _KEEP_OR_LABEL),
        "recordio": Wording(
            "MXNet's and GluonCV's readers raise for a record without an object.", "`recordkit repair` leaves it out."
        ),
    }
    subject = Subject(
        lambda batch: batch.origin.task and not (batch.policy.trainer and batch.policy.trainer.takes_backgrounds),
        ANNOTATED.test,
    )
    is_a_loss = False

    def check(self, record: Inspection) -> Iterable[Defect]:
        return () if record.boxes else [self.defect("the image has no boxes")]

    def action(self, defect: Defect, record: Inspection | None, fixes: FixOptions) -> str | None:
        return None if fixes.keep_empty or is_accepted(self.name, record) else "refused"


class CoordinateRule(Rule):
    subject = BOXES

    def problem(self, box: Box, record: Inspection) -> str | None:
        """What is wrong with one box, as words that follow it in a message."""
        raise NotImplementedError

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        return batch.having(_ODD_BOXES)

    def action(self, defect: Defect, record: Inspection | None, fixes: FixOptions) -> str | None:
        if record and defect.box is None:  # The box is no part of the sample, so it cannot be dropped or clipped.
            return super().action(defect, record, fixes)
        return "dropped"  # Also where a trainer's leniency has made it a warning.

    def check(self, record: Inspection) -> Iterator[Defect]:
        for index, box in record.odd_boxes:
            if problem := self.problem(box, record):
                thing = (record.sample.objects or [])[index]
                severity: Severity | None = "warning" if _is_taken(thing, record.policy) else None
                yield self.defect(f"{describe_box(thing)} {problem}", index, severity)


def _is_taken(thing: Object, policy: Policy) -> bool:
    """Whether the trainer loads a faulty box all the same. Of a pose, Ultralytics limits only the keypoints."""
    if not (policy.trainer and policy.trainer.leeway):
        return False
    (xmin, ymin, xmax, ymax), leeway = thing.box, policy.trainer.leeway
    centre, size = ((xmin + xmax) / 2, (ymin + ymax) / 2), (xmax - xmin, ymax - ymin)
    is_small = bool(thing.keypoints) or max(*centre, *size) <= 1 + leeway
    return _is_finite(thing.box) and min(centre) >= -leeway and min(size) >= 0 and is_small


def _is_finite(box: Box) -> bool:
    return all(map(math.isfinite, box))


class BoxNotFinite(CoordinateRule):
    name = "box-not-finite"
    finds = "A coordinate that is NaN, infinite or absent."
    symptom = "The loss turns NaN, often after many steps."
    fix = "Look for a division by a size of 0. The converters and `recordkit repair` drop the object."
    errors = ("LossTensor is inf or nan",)

    def problem(self, box: Box, record: Inspection) -> str | None:
        return None if _is_finite(box) else "is not finite"


class BoxInverted(CoordinateRule):
    name = "box-inverted"
    finds = "A box whose minimum is greater than its maximum."
    symptom = "The loss turns NaN, from the logarithm of a negative width."
    fix = "Correct the annotation. The converters and `recordkit repair` drop the object."
    errors = ("Model diverged with loss = NaN",)
    wordings = {
        "yolo": Wording("Ultralytics leaves out the whole image for a negative value."),
        "coco": Wording("mmdetection and detectron2 drop the object, and torchvision's detectors raise."),
    }

    def problem(self, box: Box, record: Inspection) -> str | None:
        xmin, ymin, xmax, ymax = box
        if not _is_finite(box):
            return None
        if all(thing.notation in ("corners", "outline") for thing in record.sample.objects or ()):
            return "has xmin > xmax" if xmin > xmax else "has ymin > ymax" if ymin > ymax else None
        return "has a negative width" if xmin > xmax else "has a negative height" if ymin > ymax else None


class BoxZeroArea(CoordinateRule):
    name = "box-zero-area"
    finds = (
        "A box with no width or no height, or one that lies within the image's first pixel, as boxes do that were "
        "divided by the size once too often."
    )
    symptom = "The loss turns NaN or infinite; torchvision's detectors raise."
    fix = "Remove the annotation, often a stray click. The converters and `recordkit repair` drop the object."
    errors = ("All bounding boxes should have positive height and width",)

    def problem(self, box: Box, record: Inspection) -> str | None:
        xmin, ymin, xmax, ymax = box
        if not _is_finite(box) or xmin > xmax or ymin > ymax:
            return None
        if xmin == xmax or ymin == ymax:
            return "has no width" if xmin == xmax else "has no height"
        return "lies within the first pixel" if is_speck(box, record.picture.frame) else None


class BoxOutOfBounds(CoordinateRule):
    name = "box-out-of-bounds"
    finds = "A box that reaches one pixel or more past the border. With `--trainer slim`, any amount counts."
    symptom = "An assertion in the input pipeline, or targets that lie off the image."
    fix = (
        "The converters and `recordkit repair` clip it, and drop a box that is wholly outside. If most boxes are "
        "affected, read the diagnosis first."
    )
    errors = ("maximum box coordinate value is larger than 1.1", "All bounding box coordinates must be in [0.0, 1.0]")
    wordings = {
        "yolo": Wording("Ultralytics cuts the box off, or leaves out the whole image if a value is over 1.01."),
        "voc": Wording(
            fix="The converters and `recordkit repair` clip it, and drop a box that is wholly outside. An export that "
            "adds 1 to every coordinate makes each box at the right or lower border one pixel too long."
        ),
        "source": Wording("The model is taught targets that lie off the image, or a check of the boxes raises."),
    }

    def problem(self, box: Box, record: Inspection) -> str | None:
        (xmin, ymin, xmax, ymax), frame, policy = box, record.picture.frame, record.policy
        has_area = _is_finite(box) and xmin < xmax and ymin < ymax and not is_speck(box, frame)
        if not has_area or (record.sample.in_pixels and not frame):
            return None
        size = f" of {frame[0]}x{frame[1]}" if frame else ""
        if is_wholly_outside(box):
            return f"lies wholly outside the image{size}"
        is_strict = policy.trainer and not policy.trainer.allows_rounding and not policy.is_source
        return f"reaches past the border{size}" if overshoot(box, frame) > (0 if is_strict else A_PIXEL) else None

    def action(self, defect: Defect, record: Inspection | None, fixes: FixOptions) -> str | None:
        can_be_clipped = record and defect.box is not None and not is_wholly_outside(record.boxes[defect.box])
        return "clipped" if can_be_clipped else super().action(defect, record, fixes)


class BoxDuplicate(Rule):
    name = "box-duplicate"
    severity = "warning"
    finds = "Two boxes of one class with the same coordinates in one image."
    symptom = "The object counts twice, and evaluation misses one of the two whatever the model does."
    fix = "Remove one in your labelling tool."
    subject = BOXES

    def check(self, record: Inspection) -> Iterator[Defect]:
        if len(set(record.boxes)) == len(record.boxes):
            return
        faulty = {defect.box for defect in record.defects}
        first: dict[tuple[Box, int | None, str | None], int] = {}
        for index, thing in record.readable_objects():
            earlier = first.setdefault((record.boxes[index], thing.label, thing.name), index)
            if earlier != index and index not in faulty:
                yield self.defect(f"{describe_box(thing)} repeats box {earlier}", index)


_DEFAULT_POLICY = Policy()
COORDINATE_RULES = (BoxNotFinite(), BoxInverted(), BoxZeroArea(), BoxOutOfBounds())


def coordinate_defects(objects: list[Object], frame: Size) -> list[Defect]:
    """What these rules find in boxes that are fractions of an image of this size."""
    record = inspection_of(Record(Location(""), Sample(objects=objects)), _DEFAULT_POLICY, picture=Picture(frame=frame))
    return [defect for rule in COORDINATE_RULES for defect in rule.check(record)] if record.odd_boxes else []
