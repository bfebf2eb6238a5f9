"""What the rules need to know beyond a record itself."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from recordkit.core import limits
from recordkit.layout.labelmap import LabelMap
from recordkit.rules.boxes.readings import Reading
from recordkit.rules.config.base import TrainerConfig
from recordkit.rules.trainers.catalog import Trainer
from recordkit.schemas.batch import Batch, Origin
from recordkit.specs.spec import Spec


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
    """The most that an object may have, if they are to be written."""
    first_label: int = 1
    label_map: LabelMap | None = None
    own_classes: LabelMap | None = None
    """A source dataset's own list of classes, which the pixels of its class masks refer to."""
    num_classes: int | None = None
    spec: Spec | None = None
    trainer: Trainer | None = None
    config: TrainerConfig | None = None
    label_map_files: tuple[str, ...] = ()
    """The label maps that --label-map and --config name."""
    batch_size: int | None = None
    loader_workers: int = 0
    near_duplicates: bool = False
    """Whether to look for copies that were saved anew, for which images are decoded whatever `decode` says."""
    selected: frozenset[str] = frozenset()
    """The rules that the user asked for."""
    would_keep: Callable[[Batch], list[bool]] | None = None
    """Which records a job would keep. The others do not count as the first copy of an image."""

    @functools.cached_property
    def max_pixels(self) -> int:
        """Looking it up for each image would be a tenth of a fast audit of faces."""
        return limits.max_pixels()

    def for_origin(self, origin: Origin) -> Policy:
        """The policy for auditing the data as it is stored. A dataset's own reader has checked its classes."""
        counts_from_zero = origin.first_label == 0 and origin.task != "segmentation"  # A mask's 0 is the background.
        given = self.label_map.from_zero() if self.label_map and counts_from_zero else self.label_map
        if origin.file is None:
            return replace(
                self,
                is_source=True,
                for_tensorflow=bool(self.trainer and not self.trainer.source),
                first_label=origin.first_label,
                label_map=given,
                own_classes=origin.label_map,
            )
        mask_classes = self.config.mask_classes() if self.config and origin.task == "segmentation" else None
        return replace(
            self,
            trainer=self.trainer and self.trainer.for_task(origin.task),
            num_classes=self.num_classes or mask_classes,
            first_label=origin.first_label,
            label_map=given or origin.label_map,
            for_tensorflow=origin.format == "tfrecord",
        )


@dataclass(frozen=True)
class FixOptions:
    """What a job that writes may do about defects."""

    keep_empty: bool = False
    change_images: bool = True
    to_rgb: bool = True
    """Whether CMYK and alpha are a reason to change an image."""
    keeps_formats: bool = False
    """Whether a format other than JPEG and PNG is no reason to."""
    max_side: int | None = None
    short_side: int | None = None
    quality: int | None = None
    """If it is set, every image is saved as a JPEG of this quality."""
    min_box_size: float | None = None
    reading: Reading | None = None
    """What the numbers of a box really are."""
    draw_masks: bool = False
    leave: frozenset[str] = frozenset()
    """Rules to do nothing about."""
    as_found: bool = False
    """Whether what is not refused or dropped stays exactly as it is, even an image that has lost every box."""
