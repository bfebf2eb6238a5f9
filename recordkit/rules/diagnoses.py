"""One mistake behind many findings. Those with the numbers of boxes are in `boxes.misreading`."""

from __future__ import annotations

from collections import Counter

from recordkit.core.report import Diagnosis
from recordkit.core.text import plural, quoted, some_of
from recordkit.images.content import image_as_text
from recordkit.rules.images.content import ImageUndecodable
from recordkit.rules.images.size import ImageSizeMismatch
from recordkit.rules.inspection import Inspection
from recordkit.rules.labels import class_masks
from recordkit.schemas.catalog import SCHEMAS
from recordkit.schemas.odapi import ODAPI
from recordkit.schemas.roles import CORNERS

FEW_SHARDS = "few-shards"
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
    hints, info = [], record.picture.info
    if record.picture.error and image_as_text(record.sample.image or b""):
        hints.append("images-as-text")
    if info and record.picture.frame not in (info.size, info.upright_size) and record.picture.frame == info.size[::-1]:
        hints.append("size-exchanged")
    if class_masks.has_wrong_form(record):
        hints.append(class_masks.WRONG_FORM)
    return hints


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
        f"{some_of(faulty, shown=3)}.",
    )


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
