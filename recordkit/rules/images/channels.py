"""The rule about images that differ from the others in their channels."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from recordkit.core.findings import Located
from recordkit.core.sample import Defect
from recordkit.rules.dataset.fingerprints import COLORS, RAW, Fingerprints
from recordkit.rules.rule import Observations, Rule
from recordkit.rules.subjects import IMAGES


class ImageNotRgb(Rule):
    name = "image-not-rgb"
    family = "images"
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
