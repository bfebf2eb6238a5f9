"""Counts that describe a dataset. Their size depends on the number of classes, not of records."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from recordkit.core.sample import Box, ClassKey, Location
from recordkit.core.text import plural
from recordkit.rules.images.mask_view import classes_in_mask
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Evidence

EXAMPLES_PER_CLASS = 3
_CLASSES_WITH_EXAMPLES = 500


def size_bin(side: float) -> int:
    """The power of two that a length in pixels reaches."""
    return 1 << min(int(math.log2(side)), 16) if side >= 1 else 0


@dataclass
class Statistics(Evidence):
    classes: Counter[ClassKey] = field(default_factory=Counter)
    """The number of boxes or images of each class. A class mask counts once for each class in it."""
    boxes_per_image: Counter[int] = field(default_factory=Counter)
    box_sizes: Counter[int] = field(default_factory=Counter)
    """How many boxes fall into each `size_bin`, by the square root of their area."""
    image_sizes: Counter[int] = field(default_factory=Counter)
    """How many images fall into each `size_bin`, by their longer side."""
    formats: Counter[str] = field(default_factory=Counter)
    smallest: tuple[int, int] | None = None
    largest: tuple[int, int] | None = None
    examples: dict[ClassKey, list[Location]] = field(default_factory=dict)

    def add_image(self, description: str, size: tuple[int, int]) -> None:
        self.formats[description] += 1
        self.image_sizes[size_bin(max(size))] += 1
        self._widen(size)

    def add_boxes(self, boxes: Sequence[Box], frame: tuple[int, int] | None) -> None:
        self.boxes_per_image[len(boxes)] += 1
        if frame is None:
            return
        for xmin, ymin, xmax, ymax in boxes:
            if 0 < (area := (xmax - xmin) * frame[0] * (ymax - ymin) * frame[1]) < math.inf:
                self.box_sizes[size_bin(math.sqrt(area))] += 1

    def add_example(self, pair: ClassKey, place: Location) -> None:
        if pair in self.examples or len(self.examples) < _CLASSES_WITH_EXAMPLES:
            places = self.examples.setdefault(pair, [])
            if len(places) < EXAMPLES_PER_CLASS:
                places.append(place)

    def observe(self, batch: InspectedBatch) -> None:
        self.classes.update(batch.classes)
        if batch.origin.task:
            for record in batch.records:
                in_mask = [(label, None) for label in classes_in_mask(record.sample.class_mask, record.class_mask)]
                self.classes.update(in_mask)
                if shape := record.sample.raw_shape:
                    self.add_image(f"raw pixels of {plural(shape[2], 'channel')}", (shape[1], shape[0]))
                elif info := record.picture.info:
                    self.add_image(f"{info.format.upper()} {info.color}", info.size)
                if record.sample.objects is not None:
                    self.add_boxes(record.boxes, record.picture.frame)
                if record.picture.is_usable:
                    for key in dict.fromkeys([*record.sample.class_keys(), *in_mask]):
                        self.add_example(key, record.record.place)

    def merge(self, other: Statistics, part: int, first_record: int) -> None:
        self.classes.update(other.classes)
        self.boxes_per_image.update(other.boxes_per_image)
        self.box_sizes.update(other.box_sizes)
        self.image_sizes.update(other.image_sizes)
        self.formats.update(other.formats)
        for size in filter(None, (other.smallest, other.largest)):
            self._widen(size)
        for pair, places in other.examples.items():
            for place in places:
                self.add_example(pair, place.renumbered(first_record))

    def _widen(self, size: tuple[int, int]) -> None:
        self.smallest = min(self.smallest or size, size, key=math.prod)
        self.largest = max(self.largest or size, size, key=math.prod)
