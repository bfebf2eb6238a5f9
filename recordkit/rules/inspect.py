"""All checks of one sample. The auditor, the converters, `repair` and `pack` come through here."""

from __future__ import annotations

from typing import NamedTuple

from recordkit.core.sample import Box, Defect, Features, Sample
from recordkit.rules.boxes import as_fractions, check_boxes, check_keypoints, check_masks
from recordkit.rules.diagnoses import box_hints
from recordkit.rules.images import Picture, check_image
from recordkit.rules.labels import check_labels
from recordkit.rules.policy import Policy
from recordkit.rules.trainers import check_trainer


class Inspection(NamedTuple):
    defects: list[Defect]
    picture: Picture
    boxes: list[Box]
    """As fractions of the picture's frame."""
    hints: list[str]
    """Evidence for diagnoses, to be counted over the dataset."""


def inspect(sample: Sample, policy: Policy, features: Features | None = None) -> Inspection:
    defects = list(sample.defects)
    hints: list[str] = []
    picture = check_image(sample, policy, defects, hints)
    # An object that its reader could not make out has had its one finding.
    unread = {defect.box for defect in sample.defects}
    boxes = as_fractions(sample, picture.frame)
    if boxes:
        box_defects = check_boxes(sample, boxes, picture.frame, policy, unread)
        if box_defects:
            hints += box_hints(sample, boxes, picture.frame, box_defects)
            defects += box_defects
        if policy.masks != "ignored":
            defects += check_masks(sample, picture.frame, policy, unread)
        if policy.keypoints is not None:
            defects += check_keypoints(sample, policy.keypoints, unread)
    elif sample.objects is not None:
        defects.append(Defect("no-boxes", "the image has no boxes"))
    defects += check_labels(sample, policy, unread)
    if policy.trainer:
        defects += check_trainer(sample, features, policy.trainer)
    return Inspection(defects, picture, boxes, hints)
