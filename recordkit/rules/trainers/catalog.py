"""What each trainer's input code needs without saying so."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Literal

import msgspec

from recordkit.core.sample import Defect, Kind

_BOX = "image/object/bbox/"
_CLASS = "image/object/class/"


@dataclass(frozen=True)
class Trainer:
    name: str
    title: str
    required: tuple[str, ...] = ()
    """Feature keys. Of several that `|` joins, any one will do."""
    required_with_boxes: tuple[str, ...] = ()
    optional: tuple[tuple[str, Kind], ...] = ()
    """Further keys that it parses if they are there, each with its kind."""
    most_boxes: int | None = None
    most_boxes_setting: str = ""
    spare_boxes: int = 0
    """By how much that setting must exceed the number of boxes."""
    source_id: Literal["int64", "float32"] | None = None
    """The type that it converts `image/source_id` to."""
    binarises_masks: bool = True
    refused_formats: tuple[str, ...] = ()
    """Image formats that TensorFlow decodes with an extra dimension, which this trainer does not take away."""
    allows_rounding: bool = True
    """Whether a box may reach past the border by less than a pixel."""
    reads_label_map: bool = False
    """Whether it loads a label map, by which class text then overrides the stored ids."""
    source: str = ""
    """The source whose files it reads, if it does not read records with TensorFlow."""
    tasks: tuple[str, ...] = ("detection",)
    """The kinds of records whose needs are known."""
    smallest_side: int = 0
    unknown_formats: tuple[str, ...] = ()
    """Image formats that it leaves out, whatever the file is called."""
    leeway: float | None = None
    """If it takes any box whose centre and size are fractions: by how much those may miss the range from 0 to 1."""
    takes_backgrounds: bool = False
    """Whether an image without objects is a normal part of its training data."""
    errors: tuple[str, ...] = ()
    """The rules whose warnings are errors for it."""
    warnings: tuple[str, ...] = ()
    """The rules whose errors it gets by with."""

    def for_task(self, task: str | None) -> Trainer:
        """Model Garden needs source ids for detection alone."""
        if task in (None, "detection"):
            return self
        required = tuple(key for key in self.required if key != "image/source_id")
        return dataclasses.replace(self, required=required, source_id=None)

    def graded(self, defect: Defect) -> Defect:
        """The defect with the severity that it has for this trainer, unless it brings one of its own."""
        if defect.severity is None and defect.rule in self.errors + self.warnings:
            return msgspec.structs.replace(defect, severity="error" if defect.rule in self.errors else "warning")
        return defect


ODAPI = Trainer(
    "odapi",
    "the Object Detection API",
    required=("image/encoded",),
    required_with_boxes=(_BOX + "xmin", f"{_CLASS}label|{_CLASS}text"),
    optional=(
        ("image/object/weight", "float"),
        ("image/object/group_of", "int64"),
        ("image/key/sha256", "bytes"),
        ("image/class/text", "bytes"),
        ("image/class/label", "int64"),
        ("image/class/confidence", "float"),
        ("image/neg_category_ids", "int64"),
        ("image/not_exhaustive_category_ids", "int64"),
    ),
    most_boxes=100,
    most_boxes_setting="max_number_of_boxes",
    reads_label_map=True,
    warnings=("too-many-boxes",),  # Most configs set their own limit, which --config checks.
)
GARDEN = Trainer(
    "garden",
    "Model Garden",
    required=("image/encoded", "image/source_id"),
    required_with_boxes=(_BOX + "xmin", _CLASS + "label"),
    most_boxes=100,
    most_boxes_setting="parser.max_num_instances",
    source_id="int64",
    binarises_masks=False,
    refused_formats=("gif", "webp"),
    tasks=("detection", "classification", "segmentation"),
)
TRAINERS = [
    ODAPI,
    GARDEN,
    Trainer(
        "efficientdet",
        "EfficientDet",
        required=("image/encoded",),
        required_with_boxes=(_BOX + "xmin", _CLASS + "label"),
        most_boxes=99,
        spare_boxes=1,
        most_boxes_setting="max_instances_per_image",
        source_id="float32",
        binarises_masks=False,
    ),
    Trainer(
        "slim",
        "TF-Slim",
        required=("image/encoded", "image/height", "image/width", "image/channels", "image/shape"),
        required_with_boxes=(_BOX + "xmin", _BOX + "label", _BOX + "difficult"),
        most_boxes=100,
        most_boxes_setting="the size that boxes are padded to",
        allows_rounding=False,
    ),
    Trainer(
        "pycocotools",
        "pycocotools",
        source="coco",
        errors=("annotation-incomplete", "annotation-nonstandard", "area-mismatch", "class-unnamed", "ids-from-zero"),
        warnings=("no-boxes",),
    ),
    Trainer(
        "ultralytics",
        "Ultralytics",
        source="yolo",
        smallest_side=10,
        unknown_formats=("gif", "ppm", "tga", "ico"),
        leeway=0.01,
        takes_backgrounds=True,
        errors=("annotation-incomplete", "annotation-nonstandard"),
        warnings=("annotation-missing", "annotation-orphan"),
    ),
]


def trainer_names() -> list[str]:
    return [trainer.name for trainer in TRAINERS]


def trainer_named(name: str | None) -> Trainer | None:
    return next((trainer for trainer in TRAINERS if trainer.name == name), None)
