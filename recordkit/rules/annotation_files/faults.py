"""Faults in annotation files. Each source records them as it reads, and says which ones it can notice."""

from __future__ import annotations

from recordkit.core.sample import Defect
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.policy import FixOptions
from recordkit.rules.rule import Rule, Wording


def is_accepted(rule: str, record: Inspection | None) -> bool:
    """Whether the trainer that was named gets by with what a rule finds, so that a repair should leave it."""
    return bool(record and record.policy.trainer and rule in record.policy.trainer.warnings)


class AnnotationRule(Rule):
    def examined(self, batch: InspectedBatch) -> int:
        return len(batch) if self.name in batch.origin.noticed else 0


class AnnotationUnreadable(AnnotationRule):
    name = "annotation-unreadable"
    finds = "An annotation file, or an entry or line in one, that cannot be parsed."
    symptom = "The loader raises, or skips the image silently."
    fix = "Correct it at the place in the message."


class AnnotationOrphan(AnnotationRule):
    name = "annotation-orphan"
    finds = (
        "A COCO annotation whose `image_id` matches no image, or a YOLO label file or a mask image without its image."
    )
    symptom = "Labelled objects are silently never trained on."
    fix = "Add the image, or remove the annotation."


class AnnotationMissing(AnnotationRule):
    name = "annotation-missing"
    is_a_loss = False
    finds = (
        "An image without its VOC, YOLO or labelme file, without its mask image, or without a class where each image "
        "should have one."
    )
    symptom = "The loader raises, or learns the image's objects as background."
    fix = (
        "Label it. For a true background image, add an annotation file without objects, or convert with "
        "`--keep-unlabelled`."
    )
    wordings = {
        "yolo": Wording(
            "Ultralytics learns the image as a background, along with any objects in it.",
            "Label it. If it is a true background, add an empty label file, or convert with `--keep-unlabelled`.",
        ),
        "voc": Wording(
            fix="Label it. If it is a true background, add an XML without objects, or convert with `--keep-unlabelled`."
        ),
        "segmentation": Wording("The loader raises when it looks for the mask.", "Add its mask, or remove the image."),
    }

    def action(self, defect: Defect, record: Inspection | None, fixes: FixOptions) -> str | None:
        return None if is_accepted(self.name, record) else super().action(defect, record, fixes)


class AnnotationMisnamed(AnnotationRule):
    name = "annotation-misnamed"
    severity = "warning"
    finds = (
        "A VOC or labelme file whose `<filename>` or `imagePath` names another image than the one that shares its "
        "name. recordkit uses the one that shares its name."
    )
    symptom = "Scripts that trust the name in the file put the boxes on the wrong picture."
    fix = "Correct the image's name in the annotation file."


class AnnotationShared(AnnotationRule):
    name = "annotation-shared"
    severity = "warning"
    finds = "A YOLO label file that serves several images, such as `a.jpg` and `a.png`."
    symptom = "Unless they are the same picture, one of them is trained on the other's boxes."
    fix = "Remove the spare image, or give it a name and a label file of its own."


class ClassUnnamed(AnnotationRule):
    name = "class-unnamed"
    severity = "warning"
    finds = "A COCO category without a name. recordkit uses its id as its name."
    symptom = "Loaders that look classes up by name raise a KeyError, and datasets that are merged by name mix it up."
    fix = "Give the category a name, or convert with `--rename ID=NAME`."


class SplitMissing(AnnotationRule):
    name = "split-missing"
    severity = "warning"
    finds = "A split that the dataset names but that is absent, or has no usable image."
    symptom = "Training or evaluation on it finds no data."
    fix = "Add its files, or remove it from the dataset's description."


class IdsFromZero(AnnotationRule):
    name = "ids-from-zero"
    severity = "warning"
    finds = "A COCO file that uses category 0, or has an annotation with id 0."
    symptom = "Detectors take class 0 for the background. pycocotools counts a match with annotation 0 as a miss."
    fix = (
        "Count both from 1, as `recordkit repair --trainer pycocotools` does. A conversion to shards shifts the "
        "classes, and stores no annotation ids."
    )


class BoxRotated(AnnotationRule):
    name = "box-rotated"
    severity = "warning"
    finds = (
        "A COCO annotation with a `rotation` attribute, as CVAT writes for a turned box. Its `bbox` is the box "
        "before turning."
    )
    symptom = "Trainers ignore the attribute, so the box does not enclose its object."
    fix = "Turn the boxes into polygons in the labelling tool, and export again."
