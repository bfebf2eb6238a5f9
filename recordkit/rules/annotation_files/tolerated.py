"""Faults in annotation files that our readers forgive, and that pycocotools or Ultralytics does not."""

from __future__ import annotations

from recordkit.rules.annotation_files.faults import AnnotationRule
from recordkit.rules.rule import Wording


class ToleratedRule(AnnotationRule):
    """Only an audit reports these. The converters read past them."""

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
