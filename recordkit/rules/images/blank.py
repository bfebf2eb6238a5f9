"""The rule about images that show nothing."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar

from recordkit.core.sample import Defect
from recordkit.rules.images.subjects import PICTURES
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.rule import Rule, Wording
from recordkit.rules.subjects import PIXELS


class ImageBlank(Rule):
    name = "image-blank"
    family = "images"
    severity = "warning"
    finds = "An image that is one colour all over, or a camera of an episode whose frames are."
    symptom = "Its label is learnt from nothing. Scaling it by its own deviation divides by zero, and the loss is NaN."
    fix = "Replace or remove it. It usually comes from a failed download, or from a crop that lay outside its photo."
    wordings: ClassVar = dict.fromkeys(
        ("example", "sequence"),
        Wording(
            "The model spends time on frames that show nothing, and may learn to tell episodes apart by them.",
            "Do not train on that camera if it only stands in for one that the robot lacked. Else record it again.",
        ),
    )
    subject = PICTURES
    needs = PIXELS
    uses_pixels = True

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        return [record for record in batch.records if record.picture.only_color]

    def check(self, record: Inspection) -> Iterable[Defect]:
        color, info = record.picture.only_color, record.picture.info
        if color is None:
            return ()
        shade = "black" if max(color) <= 2 else "white" if min(color) >= 253 else f"of the colour {color}"
        alpha = " once its alpha channel is dropped" if info and info.color.endswith("alpha") else ""
        return [self.defect(f"every pixel is {shade}{alpha}")]
