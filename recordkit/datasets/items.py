"""From a record to `(image, target)`: the decoding and the options that all datasets share."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from recordkit.core.errors import UsageError, require_choice
from recordkit.core.sample import Defect, Object, Sample
from recordkit.core.text import whole_number
from recordkit.datasets.errors import UnusableError
from recordkit.images import masks
from recordkit.images.pixels import decode_rgb, turn
from recordkit.images.probe import ImageError, probe
from recordkit.layout.labelmap import LabelMap
from recordkit.rules.boxes.coordinates import BoxOutOfBounds, coordinate_defects
from recordkit.rules.geometry import is_wholly_outside
from recordkit.schemas.schema import Schema

Transform = Callable[..., Any]

_MOST_OVERSHOOT = 0.1  # A box is clipped up to where the Object Detection API starts to refuse it.
DECODINGS = ("auto", "numpy", "pil", "tensor", "bytes")


@dataclass
class ItemOptions:
    transform: Transform | None
    target_transform: Transform | None
    transforms: Transform | None
    decode: str
    target: str
    label_offset: int | str
    keep_crowd: bool
    on_error: str

    def __post_init__(self) -> None:
        require_choice("decode", self.decode, DECODINGS)
        require_choice("target", self.target, ("auto", "class", "vector", "boxes", "features"))
        require_choice("on_error", self.on_error, ("raise", "substitute"))
        if self.label_offset != "auto" and not isinstance(self.label_offset, int):
            raise UsageError(f"label_offset must be 'auto' or an int, not {self.label_offset!r}")
        if self.transforms is not None and (self.transform is not None or self.target_transform is not None):
            raise UsageError("give either transforms, or transform and target_transform, but not both")
        if not all(
            given is None or callable(given) for given in (self.transform, self.target_transform, self.transforms)
        ):
            raise UsageError("a transform must be callable")


class Items:
    """The options, settled for one schema."""

    def __init__(self, options: ItemOptions, schema: Schema, where: str) -> None:
        is_recordio = schema.format == "recordio"
        has_class = is_recordio or "label" in schema.keys
        usual = "boxes" if schema.task == "detection" else "class" if has_class else "features"
        self.target = usual if options.target == "auto" else options.target
        possible = {
            "boxes": schema.task == "detection",
            "class": has_class and schema.task != "detection",
            "vector": has_class,
            "features": not is_recordio,
        }
        if not possible[self.target]:
            choices = " or ".join(repr(target) for target, is_possible in possible.items() if is_possible)
            raise UsageError(f"{where} ({schema.name}) has no target {self.target!r}; use {choices}")
        if self.target == "features" and (options.transforms or options.target_transform):
            raise UsageError("with target='features' an item is one dict, so only transform applies")
        self.options, self.applies_exif = options, is_recordio
        self.decode = options.decode if options.decode != "auto" else "tensor" if self.target == "boxes" else "numpy"
        automatic = 1 - schema.first_label if self.target == "boxes" else 0
        self._label_offset = options.label_offset if isinstance(options.label_offset, int) else automatic

    def with_transform(self, transform: Transform | None) -> Items:
        """A copy, so that a shallow copy of a dataset can have a transform of its own."""
        changed = copy.copy(self)
        changed.options = replace(self.options, transform=transform)
        return changed

    def make(self, sample: Sample, position: int, label_map: LabelMap | None = None) -> tuple[Any, Any]:
        """The image and the target, before transforms. Raises UnusableError."""
        data = self.usable_image(sample)
        try:
            image, size = decode_image(data, self.decode, self.applies_exif, needs_size=self.target == "boxes")
        except ImageError as error:
            raise UnusableError(Defect("image-undecodable", f"the image cannot be decoded: {error}")) from None
        return image, self.target_of(sample, size, position, label_map)

    def usable_image(self, sample: Sample) -> bytes:
        """Raises UnusableError if the sample has no image, or a defect that bears on the target."""
        if sample.defects and (self.target != "vector" or sample.vector is None):
            raise UnusableError(sample.defects[0])
        if not sample.image:
            raise UnusableError(Defect("image-missing", "the record has no image"))
        return sample.image

    def target_of(self, sample: Sample, size: tuple[int, int], position: int, label_map: LabelMap | None = None) -> Any:
        """The target for an image of this width and height. Raises UnusableError."""
        if self.target == "class":
            return self._class(sample)
        if self.target == "vector":
            return torch.tensor(sample.vector)
        return self._detection_target(sample, size, position, label_map)

    def transform(self, item: Any) -> Any:
        options = self.options
        if self.target == "features":
            return item if options.transform is None else options.transform(item)
        image, target = item
        if options.transforms is not None:
            return options.transforms(image, target)
        image = image if options.transform is None else options.transform(image)
        return image, target if options.target_transform is None else options.target_transform(target)

    def labels(self, sample: Sample, label_map: LabelMap | None = None) -> list[int]:
        """The image's class, or those of its boxes. Raises UnusableError."""
        if sample.defects:
            raise UnusableError(sample.defects[0])
        if sample.objects is None:
            return [self._class(sample)]
        return [self._box_label(thing, label_map) for thing in self._wanted(sample)]

    @property
    def signature(self) -> str:
        """What `labels` depends on."""
        return f"{self.target == 'boxes'} {self.options.label_offset} {self.options.keep_crowd}"

    def _class(self, sample: Sample) -> int:
        label = sample.vector[0] if sample.vector else math.nan
        if label % 1 != 0:
            # Not a bad record: no substitute would do better.
            raise UsageError(f"the label {sample.vector} is no whole-numbered class; use target='vector'")
        return int(label) + self._label_offset

    def _wanted(self, sample: Sample) -> list[Object]:
        return [thing for thing in sample.objects or () if self.options.keep_crowd or not thing.crowd]

    def _box_label(self, thing: Object, label_map: LabelMap | None) -> int:
        label = thing.label if thing.label is not None else label_map.ids.get(thing.name or "") if label_map else None
        if label is None:
            raise UnusableError(
                Defect("label-unknown", f"class {thing.name!r} has no id in the record or in a label map beside it")
            )
        if label + self._label_offset < 1 and self.options.label_offset == "auto":
            message = f"label {label} would be the background's; if the ids count from 0, pass label_offset=1"
            raise UnusableError(Defect("label-zero", message))
        return label + self._label_offset

    def _detection_target(
        self, sample: Sample, size: tuple[int, int], position: int, label_map: LabelMap | None
    ) -> dict[str, Any]:
        objects = self._wanted(sample)
        boxes = [thing.box for thing in objects]
        for defect in coordinate_defects(objects, size):
            box = boxes[defect.box or 0]
            overshoot = max(max(box) - 1, -min(box))
            if defect.rule != BoxOutOfBounds.name or is_wholly_outside(box) or overshoot > _MOST_OVERSHOOT:
                raise UnusableError(defect)
        width, height = size
        pixels = np.array(boxes, np.float32).reshape(-1, 4).clip(0, 1) * np.array(
            [width, height, width, height], np.float32
        )
        image_id = whole_number(sample.image_id)
        target = {
            "boxes": torch.from_numpy(pixels),
            "labels": torch.tensor([self._box_label(thing, label_map) for thing in objects], dtype=torch.int64),
            "image_id": position if image_id is None else image_id,
        }
        if self.options.keep_crowd:
            target["iscrowd"] = torch.tensor([thing.crowd for thing in objects], dtype=torch.int64)
        if any(thing.mask for thing in sample.objects or ()):
            target["masks"] = _masks(objects, size)
        if tv_tensors := _tv_tensors():
            target["boxes"] = tv_tensors.BoundingBoxes(target["boxes"], format="XYXY", canvas_size=(height, width))
            if "masks" in target:
                target["masks"] = tv_tensors.Mask(target["masks"])
        return target


def collate_detection(batch: Sequence[tuple[Any, Any]]) -> tuple[list[Any], list[Any]]:
    """A `collate_fn` that gives a list of images and a list of targets, as torchvision's detectors take them."""
    return [image for image, _ in batch], [target for _, target in batch]


def decode_image(
    data: bytes, decoding: str, applies_exif: bool, needs_size: bool = False
) -> tuple[Any, tuple[int, int]]:
    """The image in the wanted form, and its width and height. Raises ImageError."""
    if decoding == "bytes":
        return data, probe(data).size if needs_size else (0, 0)
    pixels = decode_rgb(data)
    # MXNet turns a JPEG by its EXIF orientation unless it starts with a JFIF segment.
    if applies_exif and data.startswith(b"\xff\xd8\xff") and data[3] != 0xE0:
        pixels = turn(pixels, probe(data).orientation)
    size = (pixels.shape[1], pixels.shape[0])
    if decoding == "pil":
        from PIL import Image

        return Image.fromarray(pixels), size
    return torch.from_numpy(pixels).permute(2, 0, 1) if decoding == "tensor" else pixels, size


def _masks(objects: Sequence[Object], size: tuple[int, int]) -> torch.Tensor:
    stack = np.empty((len(objects), size[1], size[0]), np.uint8)
    try:
        for plane, thing in zip(stack, objects, strict=True):
            values = masks.read_png(thing.mask if isinstance(thing.mask, bytes) else b"")
            if values.shape != plane.shape:
                raise ValueError("its size is not the image's")
            plane[:] = values > 0
    except ValueError as error:
        raise UnusableError(Defect("mask-invalid", f"a mask cannot be used: {error}")) from None
    return torch.from_numpy(stack)


@functools.cache
def _tv_tensors() -> Any:
    try:
        from torchvision import tv_tensors
    except (ImportError, RuntimeError):  # The latter if it was built for another torch.
        return None
    return tv_tensors
