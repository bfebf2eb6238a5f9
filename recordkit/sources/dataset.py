"""A dataset as it lies, once read: its samples by split, still without their images."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from recordkit import storage
from recordkit.core import limits
from recordkit.core.errors import MissingFileError
from recordkit.core.findings import Location
from recordkit.core.sample import Defect, Object, Outline, Sample, StoredFile
from recordkit.core.text import quoted
from recordkit.images import masks


class Category(NamedTuple):
    id: int | None
    """As the source numbers it."""
    name: str
    keypoints: tuple[str, ...] = ()


@dataclass
class Dataset:
    path: str
    splits: dict[str, list[Sample]]
    categories: list[Category]
    shift: int = 0
    """What makes the categories' ids count from 1."""
    defects: list[tuple[Location, Defect]] = field(default_factory=list)
    """Those that belong to no sample."""
    notes: list[str] = field(default_factory=list)
    image_advice: str | None = None
    """Where the images seem to be, if they are not where they were looked for."""
    listings: dict[str, storage.Listing] = field(default_factory=dict)
    """The folders that were searched. Their images that no sample uses are reported as passed over."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why a file is passed over, by its path, in case no sample uses it."""

    def leave_out(self, samples: Iterable[Sample], reason: str) -> None:
        for sample in samples:
            if sample.image_file:
                self.left_out[sample.image_file.path] = reason
            if sample.annotation_file:
                self.left_out[sample.annotation_file] = reason

    def image_folders(self) -> list[str]:
        """The folder of each split's first image, which every Ray node must see."""
        firsts = (next((s.image_file for s in samples if s.image_file), None) for samples in self.splits.values())
        return [storage.parent(file.path) for file in firsts if file]


@dataclass(frozen=True)
class ReadOptions:
    """What to read of a source."""

    images: str | None = None
    image_set: str | None = None
    masks: bool = False
    keypoints: bool = False


def new_sample(name: str, annotation_file: str, image: StoredFile | None, missing: str) -> Sample:
    """`missing` says why there is no image, in case there is none."""
    return Sample(
        name=name,
        image_format=storage.suffix(image.path)[1:] or None if image else None,
        annotation_file=annotation_file,
        image_file=image,
        defects=() if image else (Defect("image-missing", missing),),
    )


def add_unreadable(sample: Sample, objects: list[Object], message: str, rule: str = "annotation-unreadable") -> None:
    """Keep the place of an object that cannot be read, so that it is counted, reported and dropped."""
    sample.defects += (Defect(rule, message, len(objects)),)
    objects.append(Object((math.nan,) * 4))


def number(value: object, what: str) -> float:
    """Raises ValueError. A decimal comma is accepted unless it could as well separate thousands."""
    if isinstance(value, str) and value.count(",") == 1 and "." not in value:
        whole, _, fraction = value.strip().partition(",")
        if len(fraction) == 3 and 0 < len(whole.lstrip("-0")) <= 3:
            raise ValueError(f"{what} is {quoted(value)}, which may be a decimal or thousands; write it with a point")
        value = f"{whole}.{fraction}"
    try:
        if isinstance(value, str | int | float) and not isinstance(value, bool) and "_" not in str(value):
            return float(value)
    except (OverflowError, ValueError):
        pass
    raise ValueError(f"{what} is {quoted(value)}, not a number")


def side(value: object, what: str) -> int | None:
    """A declared width or height; None if it is absent or 0. Raises ValueError."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    length = number(value, what)
    if not abs(length) < 1 << 31:
        raise ValueError(f"{what} is {quoted(value)}, not a size")
    return round(length) if length >= 1 else None


def flag(value: object, what: str) -> bool:
    """Raises ValueError."""
    word = str(value).strip().lower()
    if word in ("true", "yes"):
        return True
    return word not in ("", "none", "false", "no", "unspecified", "unknown") and number(value, what) != 0


def location(sample: Sample) -> Location:
    return Location(sample.annotation_file or "", None, None, sample.name, sample.image_id)


def load(sample: Sample) -> Sample:
    """The sample with its image's bytes."""
    file = sample.image_file
    if file is None:
        return sample
    image = read_image(file.path, file.size)
    if isinstance(image, Defect):
        return replace(sample, defects=(*sample.defects, image))
    loaded = replace(sample, image=image)
    return _with_instance_masks(loaded, sample.instance_map.path) if sample.instance_map else loaded


def read_image(path: str, known_size: int = 0) -> bytes | Defect:
    limit = limits.max_record_bytes()
    try:
        if known_size <= limit:
            return storage.read_bytes(path, limit)
    except MissingFileError as error:
        return Defect("image-missing", str(error))
    except storage.OverLimitError as error:
        known_size = error.size
    return Defect("record-too-large", limits.describe_record_limit(known_size))


def _with_instance_masks(sample: Sample, path: str) -> Sample:
    """In VOC's SegmentationObject images, value n marks the nth object of the XML."""
    try:
        instances = masks.read_png(storage.read_bytes(path))
    except (MissingFileError, ValueError) as error:
        return replace(sample, defects=(*sample.defects, Defect("annotation-unreadable", f"{path}: {error}")))
    objects = []
    for value, thing in enumerate(sample.objects or (), 1):
        mask = instances == value
        objects.append(
            replace(thing, mask=Outline(msgspec.json.encode(masks.to_coco_rle(mask))) if mask.any() else None)
        )
    return replace(sample, objects=objects)
