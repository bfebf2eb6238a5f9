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


class ToleratedRule(AnnotationRule):
    """A fault that our readers forgive, and pycocotools or Ultralytics does not. Only an audit reports it."""

    needs_an_audit = True
    is_repairable = False  # Nothing is dropped for them. The editor of each format says which ones it corrects.


class AnnotationIdRepeated(ToleratedRule):
    name = "annotation-id-repeated"
    finds = "Two annotations of a COCO file with one `id`, as when the ids start again in each image."
    symptom = (
        "pycocotools keeps the last annotation with each id, so images get other images' boxes. Nothing fails, but "
        "even perfect detections score close to 0."
    )
    fix = "`recordkit repair` gives each annotation an id of its own. The converters do not use these ids."
    errors = ("Annotation ids in ... are not unique!",)


class AnnotationIdType(ToleratedRule):
    name = "annotation-id-type"
    finds = (
        "An id in a COCO file that is a number in one place and text in another. It is a warning where ids are text "
        "throughout."
    )
    symptom = 'To pycocotools 1 and "1" differ, so it finds no annotations for the image or the class, or it raises.'
    fix = "Write every `id`, `image_id` and `category_id` as a number, as `recordkit repair` does."


class AnnotationIncomplete(ToleratedRule):
    name = "annotation-incomplete"
    severity = "warning"
    finds = (
        "A COCO entry without a field that pycocotools needs, or an object without a usable polygon where others have "
        "one, also in YOLO. It is an error with `--trainer pycocotools` or `ultralytics`."
    )
    symptom = "Loading, drawing the masks or evaluating raises, often only after the first epoch."
    fix = "Correct what the message names. `recordkit repair` adds an annotation's `id`, `area` and `iscrowd`."
    errors = ("KeyError: 'iscrowd'", "KeyError: 'area'", "Box and segment counts should be equal")
    wordings = {
        "yolo": Wording(
            "A segmentation model gets no masks at all, or training stops as it starts.",
            "Give every object a polygon, or every object a box.",
        )
    }


class AnnotationNonstandard(ToleratedRule):
    name = "annotation-nonstandard"
    severity = "warning"
    finds = (
        "Something in a COCO, VOC or YOLO dataset that recordkit can read and the usual loaders cannot, such as a "
        "number in quotes, a byte-order mark or a sixth column. "
        "It is an error with `--trainer pycocotools` or `ultralytics`."
    )
    symptom = "The loader raises, or leaves the object or its image out."
    fix = "Correct it at the place in the message. The converters read it as it is."
    errors = ("Unexpected UTF-8 BOM", "labels require 5 columns", "length must be equal to kpt_shape[0]")


class AreaMismatch(ToleratedRule):
    name = "area-mismatch"
    severity = "warning"
    finds = (
        "A COCO `area` that is in another size range (small, medium, large) than both its box and its mask. It is an "
        "error with `--trainer pycocotools`."
    )
    symptom = "The scores for small, medium and large objects are wrong, and mmdetection drops an object of area 0."
    fix = "Set `area` to the pixels of the mask, or to the box's width times its height."


class TooManyToScore(ToleratedRule):
    name = "too-many-to-score"
    severity = "warning"
    finds = "An image of a COCO file with more than 100 objects of one class."
    symptom = "COCOeval scores only 100 detections, so even a perfect model seems to miss the others."
    fix = "Raise `params.maxDets` of the evaluation, and the model's own limit on detections."
