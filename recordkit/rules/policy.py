"""What the checks need to know beyond the sample itself."""

from dataclasses import dataclass
from typing import Literal

from recordkit.layout.labelmap import LabelMap

TRAINERS = (None, "odapi", "garden", "efficientdet", "slim")
EXIF_FRAMES = ("auto", "stored", "upright")


@dataclass(frozen=True)
class Policy:
    decode: bool = True
    """False checks image headers only."""
    is_source: bool = False
    """Whether the annotation is apart from the image, so that it may leave the size out or give it upright."""
    for_tensorflow: bool = True
    """False lets an honestly named image pass that only TensorFlow cannot read."""
    exif: str = "auto"
    masks: Literal["where present", "required", "ignored"] = "where present"
    keypoints: int | None = None
    """The most that an object may have; None if they do not matter."""
    first_label: int = 1
    label_map: LabelMap | None = None
    num_classes: int | None = None
    trainer: str | None = None
