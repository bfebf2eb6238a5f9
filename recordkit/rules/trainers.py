"""What each trainer's input code needs without saying so."""

from dataclasses import dataclass
from typing import Literal

_BOX = "image/object/bbox/"
_CLASS = "image/object/class/"


@dataclass(frozen=True)
class Trainer:
    name: str
    title: str
    required: tuple[str, ...] = ()
    """Feature keys. Of several that `|` joins, any one will do."""
    required_with_boxes: tuple[str, ...] = ()
    most_boxes: int | None = None
    most_boxes_setting: str = ""
    source_id: Literal["int64", "float32"] | None = None
    """The type that it converts `image/source_id` to."""
    binarises_masks: bool = True
    refused_formats: tuple[str, ...] = ()
    """Image formats that TensorFlow decodes with an extra dimension, which this trainer does not take away."""
    allows_rounding: bool = True
    """Whether a box may reach past the border by less than a pixel."""


TRAINERS = [
    Trainer(
        "odapi",
        "the Object Detection API",
        required=("image/encoded",),
        required_with_boxes=(_BOX + "xmin", f"{_CLASS}label|{_CLASS}text"),
    ),
    Trainer(
        "garden",
        "Model Garden",
        required=("image/encoded", "image/source_id"),
        required_with_boxes=(_BOX + "xmin", _CLASS + "label"),
        source_id="int64",
        binarises_masks=False,
        refused_formats=("gif", "webp"),
    ),
    Trainer(
        "efficientdet",
        "EfficientDet",
        required=("image/encoded",),
        required_with_boxes=(_BOX + "xmin", _CLASS + "label"),
        most_boxes=99,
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
]
