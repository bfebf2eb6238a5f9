"""The diagnoses that an audit shares with the jobs that write. Those of boxes are in `boxes.misreading`."""

from __future__ import annotations

from collections import Counter

from recordkit.core.report import Diagnosis
from recordkit.core.text import plural
from recordkit.images.content import image_as_text
from recordkit.rules.images.content import ImageUndecodable
from recordkit.rules.images.size import ImageSizeMismatch
from recordkit.rules.inspection import Inspection

WRONG_FORM = "masks-not-grey"
"""A shard's mask can be read, and only has to be saved as an 8-bit grey PNG."""
LABELS_FROM_ZERO = Diagnosis("labels-from-zero", "The class ids count from 0, and this schema counts from 1.")

_IMAGE_HINTS = {
    "images-as-text": (
        ImageUndecodable.name,
        "hold text instead of the image's bytes. Store the file as read in mode 'rb'",
    ),
    "size-exchanged": (ImageSizeMismatch.name, "have their declared width and height exchanged"),
}


def hints_of(record: Inspection) -> list[str]:
    """The mistakes that would explain a record's defects. They are counted over the dataset."""
    hints, info, mask = [], record.picture.info, record.class_mask
    if record.picture.error and image_as_text(record.sample.image or b""):
        hints.append("images-as-text")
    if info and record.picture.frame not in (info.size, info.upright_size) and record.picture.frame == info.size[::-1]:
        hints.append("size-exchanged")
    if mask and not (mask.problem or record.policy.is_source) and (mask.format != "png" or mask.kind != "grey"):
        hints.append(WRONG_FORM)
    return hints


def image_diagnoses(hints: Counter[str], counts: Counter[str]) -> list[Diagnosis]:
    return [
        Diagnosis(name, f"{plural(hints[name], 'image')} of the {counts[rule]:,} with {rule} {message}.")
        for name, (rule, message) in _IMAGE_HINTS.items()
        if counts[rule] and 2 * hints[name] > counts[rule]
    ]
