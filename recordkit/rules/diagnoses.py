"""One mistake behind many findings.

A mistake with boxes is tried by undoing it: it explains a record if all its boxes then fit the image.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from recordkit.core.report import Diagnosis
from recordkit.core.sample import Box, Defect, Sample, Size
from recordkit.core.text import plural, quoted, some_of
from recordkit.images.content import image_as_text
from recordkit.rules.boxes.coordinates import BoxInverted, BoxOutOfBounds, BoxZeroArea
from recordkit.rules.boxes.geometry import is_speck
from recordkit.rules.images.content import ImageUndecodable
from recordkit.rules.images.size import ImageSizeMismatch
from recordkit.rules.inspection import Inspection
from recordkit.rules.labels import class_masks
from recordkit.schemas.catalog import SCHEMAS
from recordkit.schemas.odapi import ODAPI
from recordkit.schemas.roles import CORNERS

PIXELS_FOR_FRACTIONS = "pixels-for-fractions"
SIZE_AS_CORNERS = "size-as-corners"
FEW_SHARDS = "few-shards"
LABELS_FROM_ZERO = Diagnosis("labels-from-zero", "The class ids count from 0, and this schema counts from 1.")

REPAIR_FLAGS = {PIXELS_FOR_FRACTIONS: "--normalize-boxes", LABELS_FROM_ZERO.name: "--shift-labels 1"}
"""The mistakes that `repair` undoes when it is asked to."""

_GEOMETRY_RULES = (BoxInverted.name, BoxZeroArea.name, BoxOutOfBounds.name)
_FAULTY = "faulty boxes"
_SLOPPY = 0.02  # Hand-drawn boxes overshoot the border by about this much, with no mistake behind it.


def _could_be_pixels(sample: Sample, boxes: Sequence[Box], frame: Size) -> bool:
    return (
        not sample.in_pixels
        and all(max(box) > 1.5 for box in boxes)
        and max(map(max, boxes)) > max(2, max(frame) / min(frame))
        and any(min(box[2] - box[0], box[3] - box[1]) >= 1 for box in boxes)
    )


class _Mistake(NamedTuple):
    undo: Callable[[Box, int, int], Box]
    message: str
    is_possible: Callable[[Sample, Sequence[Box], Size], bool] = lambda sample, boxes, frame: True
    """Whether a record with these boxes, in an image of this size, could show the mistake at all."""
    share: float = 0.8
    """The share of all faulty boxes that it must explain to be the main diagnosis."""
    least: int = 2
    """One box that fits may be chance, unless the mistake is a gross one."""
    slack: float | None = None
    """How far past the border a box may reach once the mistake is undone, as a fraction. By default a pixel."""
    fitting: float = 1.0
    """The share of a record's boxes that must then fit."""


_MISTAKES = {
    PIXELS_FOR_FRACTIONS: _Mistake(
        lambda box, w, h: (box[0] / w, box[1] / h, box[2] / w, box[3] / h),
        "look like pixels, where fractions of the width and height belong",
        is_possible=_could_be_pixels,
        share=0.5,
        least=1,
        slack=0.1,
        fitting=0.5,
    ),
    "fractions-for-pixels": _Mistake(
        lambda box, w, h: (box[0] * w, box[1] * h, box[2] * w, box[3] * h),
        "look like fractions where pixels belong, or were divided by the size twice",
        is_possible=lambda sample, boxes, frame: any(is_speck(box, frame) for box in boxes),
        share=0.5,
        least=1,
        slack=1.0,
    ),
    "width-height-exchanged": _Mistake(
        lambda box, w, h: (box[0] * h / w, box[1] * w / h, box[2] * h / w, box[3] * w / h),
        "look as if width and height were exchanged: x divided by the height, and y by the width",
        is_possible=lambda sample, boxes, frame: not sample.in_pixels,
        least=1,
    ),
    "corners-as-size": _Mistake(
        lambda box, w, h: (box[0], box[1], box[2] - box[0], box[3] - box[1]),
        "look like corners (xmin, ymin, xmax, ymax) that were read as x, y, width, height",
    ),
    SIZE_AS_CORNERS: _Mistake(
        lambda box, w, h: (box[0], box[1], box[2] + box[0], box[3] + box[1]),
        "look like x, y, width, height that were read as corners",
    ),
}
_IMAGE_HINTS = {
    "images-as-text": (
        ImageUndecodable.name,
        "hold text instead of the image's bytes. Store the file as read in mode 'rb'",
    ),
    "size-exchanged": (ImageSizeMismatch.name, "have their declared width and height exchanged"),
}


def hints_of(record: Inspection) -> list[str]:
    """The mistakes that would explain a record's defects. They are counted over the dataset."""
    hints, info = _box_hints(record.sample, record.boxes, record.picture.frame, record.defects), record.picture.info
    if record.picture.error and image_as_text(record.sample.image or b""):
        hints.append("images-as-text")
    if info and record.picture.frame not in (info.size, info.upright_size) and record.picture.frame == info.size[::-1]:
        hints.append("size-exchanged")
    if class_masks.has_wrong_form(record):
        hints.append(class_masks.WRONG_FORM)
    return hints


def _box_hints(sample: Sample, boxes: Sequence[Box], frame: Size | None, defects: Sequence[Defect]) -> list[str]:
    faulty = [boxes[defect.box] for defect in defects if defect.rule in _GEOMETRY_RULES and defect.box is not None]
    hints = [_FAULTY] * len(faulty)
    if frame is None or not any(_misfit(box) > _SLOPPY or is_speck(box, frame) for box in faulty):
        return hints
    for name, mistake in _MISTAKES.items():
        if not mistake.is_possible(sample, boxes, frame):
            continue
        undone = [mistake.undo(box, *frame) for box in boxes]
        slack = 1 / min(frame) if mistake.slack is None else mistake.slack
        if sum(_misfit(box) <= slack for box in undone) >= mistake.fitting * len(boxes):
            hints += [name] * len(faulty) + [f"all {name}"] * len(boxes)
    return hints


def box_diagnosis(hints: Counter[str], total_boxes: int) -> tuple[Diagnosis, int] | None:
    """The mistake that explains most faulty boxes, and the number of boxes in the records that it explains."""
    # Of mistakes that explain equally much, the one listed first wins.
    name = max(_MISTAKES, key=lambda name: hints[name])
    if hints[name] < max(_MISTAKES[name].least, _MISTAKES[name].share * hints[_FAULTY]):
        return None
    return _box_diagnosis(name, hints, total_boxes), hints[f"all {name}"]


def box_diagnoses(hints: Counter[str], total_boxes: int) -> list[Diagnosis]:
    """The main mistake, and those that `repair` can undo, however few boxes they explain. It would drop them else."""
    main = box_diagnosis(hints, total_boxes)
    names = [main[0].name] if main else []
    names += [name for name in _MISTAKES if name in REPAIR_FLAGS and hints[name] and name not in names]
    return [_box_diagnosis(name, hints, total_boxes) for name in names]


def _box_diagnosis(name: str, hints: Counter[str], total_boxes: int) -> Diagnosis:
    return Diagnosis(name, f"{hints[f'all {name}']:,} of {plural(total_boxes, 'box')} {_MISTAKES[name].message}.")


def image_diagnoses(hints: Counter[str], counts: Counter[str]) -> list[Diagnosis]:
    return [
        Diagnosis(name, f"{plural(hints[name], 'image')} of the {counts[rule]:,} with {rule} {message}.")
        for name, (rule, message) in _IMAGE_HINTS.items()
        if counts[rule] and 2 * hints[name] > counts[rule]
    ]


def near_miss_diagnosis(misses: dict[str, str]) -> Diagnosis:
    pairs = (f"{quoted(found)} for {meant}" for found, meant in misses.items())
    return Diagnosis(
        "near-miss-keys",
        f"Trainers will not find keys that are a near miss of theirs: {some_of(pairs, len(misses), 3)}.",
    )


def few_files_diagnosis(errors_by_file: Counter[str], files: int) -> Diagnosis | None:
    faulty = [file for file, count in errors_by_file.items() if count]
    if errors_by_file.total() < 5 or 4 * len(faulty) > files:
        return None
    return Diagnosis(
        FEW_SHARDS,
        f"All errors are confined to {len(faulty)} of {files:,} files, which may come from another run or a bad copy: "
        f"{some_of(faulty, len(faulty), 3)}.",
    )


def _misfit(box: Box) -> float:
    """How far a box is from a proper one inside the image, as a fraction of the size."""
    xmin, ymin, xmax, ymax = box
    if not (xmin <= xmax and ymin <= ymax):
        return float("inf")
    return max(-xmin, -ymin, xmax - 1, ymax - 1)


def near_misses(keys: Counter[str]) -> dict[str, str]:
    """Keys that were probably meant to be a detection key which some records lack, and that key."""

    def essence(key: str) -> str:
        words = key.lower().replace("_", "").replace("-", "").replace(".", "/").split("/")
        last = "".join(word.removesuffix("s") for word in words if word not in ("image", "images", "object", "objects"))
        return last.replace("bboxe", "").replace("bbox", "").replace("box", "").replace("classe", "clas")

    wanted = [ODAPI.keys[role] for role in ("image", *CORNERS, "labels", "names")]
    absent = {essence(key): key for key in wanted if keys[key] < max(keys.values(), default=0)}
    known = {key for schema in SCHEMAS for key in schema.keys.values()}
    return {key: absent[essence(key)] for key in sorted(keys) if key not in known and essence(key) in absent}
