"""The rules about the colours of an image: that it has only one, or other channels than the rest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from recordkit.core.findings import Located
from recordkit.core.sample import Defect
from recordkit.rules.dataset.fingerprints import COLORS, RAW, Fingerprints
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.rule import Observations, Rule, Wording
from recordkit.rules.subjects import IMAGES, PICTURES, PIXELS


class ImageBlank(Rule):
    name = "image-blank"
    severity = "warning"
    finds = "An image that is one colour all over, or a camera of an episode whose frames are."
    symptom = "Its label is learnt from nothing. Scaling it by its own deviation divides by zero, and the loss is NaN."
    fix = "Replace or remove it. It usually comes from a failed download, or from a crop that lay outside its photo."
    wordings = dict.fromkeys(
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


class ImageNotRgb(Rule):
    name = "image-not-rgb"
    severity = "warning"
    finds = "A grey, alpha or CMYK image among images with another number of channels."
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
        is_mixed = np.count_nonzero([(colors == position).any() for position in range(RAW)]) > 1
        if is_mixed:
            for odd in np.flatnonzero((colors != 0) & (colors != RAW)).tolist():
                message = f"it is {COLORS[colors[odd]]}, and the images' channel counts are mixed"
                yield prints.entry(odd).place, Defect(self.name, message, identity=str(prints.images[odd]))
