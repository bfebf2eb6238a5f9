"""From a record to `(image, target)`: the options that all datasets share, and what they do."""

from __future__ import annotations

import contextlib
import copy
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from recordkit.core.errors import UsageError, require_choice
from recordkit.core.sample import Defect, Object, Sample, Size
from recordkit.core.text import whole_number
from recordkit.datasets import pipelines, regions
from recordkit.datasets.decoding import decode_image, require_decoding
from recordkit.datasets.errors import ON_ERROR, UnusableError
from recordkit.datasets.keyed_pair import KeyedPair, with_features
from recordkit.datasets.pipelines import Transform
from recordkit.datasets.pytorch import as_tensor
from recordkit.images.class_masks import IGNORED
from recordkit.images.probe import ImageError
from recordkit.schemas.schema import Schema

DICT_TARGETS = ("features", "arrays")


@dataclass
class Transforms:
    transform: Transform | None
    target_transform: Transform | None
    transforms: Transform | None

    def __post_init__(self) -> None:
        if self.transforms is not None and (self.transform is not None or self.target_transform is not None):
            raise UsageError("give either transforms, or transform and target_transform, but not both")
        if not all(given is None or callable(given) for given in vars(self).values()):
            raise UsageError("a transform must be callable")


@dataclass
class ItemOptions:
    decode: str
    target: str
    label_offset: int | str
    keep_crowd: bool
    keep_area: bool
    keep_keypoints: bool
    on_error: str

    def __post_init__(self) -> None:
        require_decoding(self.decode)
        require_choice("target", self.target, ("auto", "class", "vector", "boxes", "mask", *DICT_TARGETS))
        require_choice("on_error", self.on_error, ON_ERROR)
        if self.label_offset != "auto" and not isinstance(self.label_offset, int):
            raise UsageError(f"label_offset must be 'auto' or an int, not {self.label_offset!r}")

    @property
    def is_strict(self) -> bool:
        return self.on_error == "raise"


class Items:
    """The options, settled for one schema."""

    def __init__(self, options: ItemOptions, transforms: Transforms, schema: Schema, where: str) -> None:
        self.options = options
        is_recordio = schema.format == "recordio"
        has_class = is_recordio or "label" in schema.keys
        possible = {
            "boxes": schema.task == "detection",
            "mask": schema.task == "segmentation",
            "class": has_class and schema.task != "detection",
            "vector": has_class,
            **dict.fromkeys(DICT_TARGETS, not is_recordio),
        }
        targets = [target for target, is_possible in possible.items() if is_possible]
        usual = "features" if schema.is_loaded_as_features else targets[0]
        self.target = usual if options.target == "auto" else options.target
        self.gives_dicts = self.target in DICT_TARGETS
        self.keeps_features = options.target == "auto" and (self.target == "mask" or schema.is_guessed)
        """Whether items answer to feature keys too, as `keyed_pair` explains."""
        if self.target not in targets:
            choices = " or ".join(map(repr, targets))
            raise UsageError(f"{where} ({schema.name}) has no target {self.target!r}; use {choices}")
        if (options.keep_area or options.keep_keypoints) and self.target != "boxes":
            raise UsageError(f"keep_area and keep_keypoints are for boxes, but the target is {self.target!r}")
        self.applies_exif = is_recordio
        self._lists_classes = not is_recordio  # In a pack, the values after the class are other facts.
        self.has_regions = self.target in ("boxes", "mask")
        automatic = 1 - schema.first_label if self.target == "boxes" else 0
        self.label_offset = options.label_offset if isinstance(options.label_offset, int) else automatic
        self._take(transforms)

    def with_transforms(self, **transforms: Any) -> Items:
        """A copy, so that a shallow copy of a dataset can have transforms of its own."""
        changed = copy.copy(self)
        changed._take(replace(self.transforms, **transforms))
        return changed

    def make(self, sample: Sample, position: int) -> tuple[Any, Any]:
        """The image and the target, before transforms. Raises UnusableError."""
        data = self.usable_image(sample)
        try:
            image, size = decode_image(data, self.decode, self.applies_exif, self.has_regions, sample.raw_shape)
        except ImageError as error:
            raise UnusableError(Defect("image-undecodable", f"the image cannot be decoded: {error}")) from None
        target = self.target_of(sample, size, position)
        if self.target == "mask" and self.decode == "numpy":
            target = np.asarray(target).astype(np.int32)  # OpenCV, and so Albumentations, takes no int64.
        return image, target

    def usable_image(self, sample: Sample) -> bytes:
        """Raises UnusableError if the sample has no image, or a defect that bears on the target."""
        if sample.defects and (self.target != "vector" or sample.vector is None):
            raise UnusableError(sample.defects[0])
        if not sample.image:
            raise UnusableError(Defect("image-missing", "the record has no image"))
        return sample.image

    def target_of(self, sample: Sample, size: Size, position: int) -> Any:
        """The target for an image of this width and height. Raises UnusableError."""
        if self.target == "class":
            return self._class(sample)
        if self.target == "vector":
            vector = np.array(sample.vector)
            return as_tensor(vector.astype(np.float32) if vector.dtype.kind == "f" else vector)
        if self.target == "mask":
            return regions.class_mask(sample, size, self.label_offset)
        return self._detection_target(sample, size, position)

    def transform(self, item: Any) -> Any:
        given = self.transforms
        if self.gives_dicts:
            return item if given.transform is None else given.transform(item)
        image, target = item
        if given.transforms is not None:
            return given.transforms(image, target)
        try:
            changed = image if given.transform is None else given.transform(image)
        except (AttributeError, LookupError, TypeError):
            # A function for version 0.1 looks a key up in what it is given, which fails for an image.
            if isinstance(item, KeyedPair) and given.transform and not pipelines.has_known_step(given.transform):
                with contextlib.suppress(Exception):
                    return given.transform(item.features)
            raise
        if self._watches_size:
            before, after = pipelines.size_of(image), pipelines.size_of(changed)
            if before and after and before != after:
                self._warn_of_geometry("changes the image's size")
        pair = changed, target if given.target_transform is None else given.target_transform(target)
        return with_features(pair, item.features) if isinstance(item, KeyedPair) else pair

    def labels(self, sample: Sample) -> list[int]:
        """The image's class, those of its boxes, or those that occur in its mask. Raises UnusableError."""
        if sample.defects:
            raise UnusableError(sample.defects[0])
        if self.target == "mask":
            present = np.flatnonzero(np.bincount(regions.mask_ids(sample).ravel()))
            return [label + self.label_offset for label in present.tolist() if label != IGNORED]
        if sample.objects is None:
            return [self._class(sample)]
        return [self._box_label(thing) for thing in self._wanted(sample)]

    def _usual_objects(self) -> Sequence[Object]:
        """Those of some record, so that an image without any gets a target of the same form."""
        return ()

    def _take(self, given: Transforms) -> None:
        if self.gives_dicts and (given.transforms or given.target_transform):
            raise UsageError(f"with target={self.target!r} an item is one dict, so only transform applies")
        self.transforms = given
        form_for = pipelines.form_for_regions if self.has_regions else pipelines.form_for_classes
        first = given.transform if given.transforms is None else given.transforms
        self.decode = form_for(first) if self.options.decode == "auto" else self.options.decode
        # A target_transform can follow a fixed resize or crop, but it cannot know what a random step did.
        is_followed = given.target_transform is not None
        self._watches_size = self.has_regions and given.transform is not None and not is_followed
        steps = pipelines.geometric_steps(given.transform) if self.has_regions else []
        if steps := [step for step in steps if not is_followed or "Rand" in step]:
            self._warn_of_geometry(f"moves the pixels with {steps[0]}")
        if self.options.keep_keypoints and (steps := pipelines.geometric_steps(given.transforms)):
            message = f"{steps[0]} moves the image and the boxes, but not the keypoints, which are a plain tensor"
            warnings.warn(f"{message}. Move them in a function of your own, or use BatchLoader.", stacklevel=2)

    def _warn_of_geometry(self, what_it_does: str) -> None:
        self._watches_size = False
        left = "boxes stay where they were" if self.target == "boxes" else "mask stays where it was"
        warnings.warn(
            f"transform= {what_it_does}, but it is given only the image, so the {left}. "
            "Pass it as transforms= instead, which gives it the image and the target, as torchvision's v2 takes them.",
            stacklevel=2,
        )

    def _class(self, sample: Sample) -> int:
        label = sample.vector[0] if sample.vector else math.nan
        if label % 1 != 0:
            # Not a bad record: no substitute would do better.
            raise UsageError(f"the label {sample.vector} is no whole-numbered class; use target='vector'")
        if self._lists_classes and sample.vector and len(sample.vector) > 1:
            warnings.warn(
                "a record has several classes, and only the first is given; use target='vector'", stacklevel=1
            )
        return int(label) + self.label_offset

    def _wanted(self, sample: Sample) -> list[Object]:
        return [thing for thing in sample.objects or () if self.options.keep_crowd or not thing.crowd]

    def _box_label(self, thing: Object) -> int:
        if (label := thing.label) is None:
            raise UnusableError(
                Defect("label-unknown", f"class {thing.name!r} has no id in the record or in a label map beside it")
            )
        if label + self.label_offset < 1 and self.options.label_offset == "auto":
            message = f"label {label} would be the background's; if the ids count from 0, pass label_offset=1"
            raise UnusableError(Defect("label-zero", message))
        return label + self.label_offset

    def _detection_target(self, sample: Sample, size: Size, position: int) -> dict[str, Any]:
        objects, image_id = self._wanted(sample), whole_number(sample.image_id)
        target: dict[str, Any] = {
            "boxes": regions.boxes(objects, size),
            "labels": as_tensor(np.array([self._box_label(thing) for thing in objects], np.int64)),
            "image_id": position if image_id is None else image_id,
        }
        if self.options.keep_crowd:
            target["iscrowd"] = as_tensor(np.array([thing.crowd for thing in objects], np.int64))
        if self.options.keep_area:
            target["area"] = regions.areas(objects, target["boxes"])
        like = sample.objects or self._usual_objects()
        if self.options.keep_keypoints:
            points_each = max((len(thing.keypoints or ()) // 3 for thing in like), default=0)
            target["keypoints"] = regions.keypoints(objects, size, points_each)
        if any(thing.mask for thing in like):
            target["masks"] = regions.instance_masks(objects, size)
        return target


def collate_detection(batch: Sequence[tuple[Any, Any]]) -> tuple[list[Any], list[Any]]:
    """A `collate_fn` that gives a list of images and a list of targets, as torchvision's detectors take them."""
    return [image for image, _ in batch], [target for _, target in batch]
