"""The index's optional columns: names, image sizes and boxes. They take a look at each image's header."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordkit.core.sample import Sample, Size
from recordkit.core.text import valid_unicode
from recordkit.images.probe import ImageError, probe
from recordkit.rules.boxes.geometry import as_fractions
from recordkit.rules.images.picture import declared_size, frame_of_boxes
from recordkit.rules.policy import Policy

NO_KEY = -1
_LARGEST_SIDE = (1 << 16) - 1
_POLICIES = Policy(is_source=False), Policy(is_source=True)


class Details(NamedTuple):
    names: bytes
    """A line of UTF-8 for each record, which is empty if it has no name."""
    sizes: NDArray[np.uint16]
    """The width and height that each record's boxes refer to. 0 is unknown, and 65,535 stands for more too."""
    box_rows: NDArray[np.int32]
    """The record of each box. Every box is here, in order, with a class or without."""
    box_keys: NDArray[np.int32]
    """The position of its class in the index's `keys`, or NO_KEY."""
    boxes: NDArray[np.float32]
    """Its corners, as fractions of the size."""
    has_masks: bool


@dataclass
class DetailsOfPart:
    """The details of one part, while they are gathered."""

    is_source: bool
    names: bytearray = field(default_factory=bytearray)
    sizes: array[int] = field(default_factory=lambda: array("H"))
    box_rows: array[int] = field(default_factory=lambda: array("i"))
    box_keys: array[int] = field(default_factory=lambda: array("i"))
    boxes: array[float] = field(default_factory=lambda: array("f"))
    has_masks: bool = False

    def add(self, sample: Sample | None, keys: dict[Any, int]) -> None:
        """`keys` numbers the classes of the part."""
        row, frame = len(self.sizes) // 2, frame_of(sample, self.is_source) if sample else None
        if sample and sample.name:
            self.names += valid_unicode(sample.name).replace("\n", " ").encode()
        self.names += b"\n"
        self.sizes.extend((min(frame[0], _LARGEST_SIDE), min(frame[1], _LARGEST_SIDE)) if frame else (0, 0))
        if sample and sample.class_mask:
            self.has_masks = True
        if sample and sample.objects:
            self.has_masks = self.has_masks or any(thing.mask for thing in sample.objects)
            self.box_rows.fromlist([row] * len(sample.objects))
            self.box_keys.fromlist([keys.get(key, NO_KEY) for key in sample.class_keys()])
            self.boxes.fromlist([value for box in as_fractions(sample, frame) for value in box])


def frame_of(sample: Sample, is_source: bool) -> Size | None:
    """The size that the boxes refer to, as `look_at` finds it, but without checking the image."""
    if (declared := declared_size(sample)) or not sample.image:
        return declared
    try:
        info = probe(sample.image)
    except ImageError:
        return None
    return info.upright_size if frame_of_boxes(None, info, _POLICIES[is_source])[0] else info.size


def join_details(parts: Sequence[DetailsOfPart], key_numbers: NDArray[np.int32]) -> Details:
    """`key_numbers` has the position in the index's `keys` for each of the parts' numbers, and then NO_KEY."""

    def joined(name: str, dtype: Any) -> NDArray[Any]:
        return np.frombuffer(b"".join(getattr(part, name) for part in parts), dtype)

    starts = np.cumsum([0, *(len(part.sizes) // 2 for part in parts)], dtype=np.int32)[:-1]
    return Details(
        b"".join(part.names for part in parts),
        joined("sizes", np.uint16).reshape(-1, 2),
        joined("box_rows", np.int32) + starts.repeat([len(part.box_rows) for part in parts]),
        key_numbers[joined("box_keys", np.int32)],
        joined("boxes", np.float32).reshape(-1, 4),
        any(part.has_masks for part in parts),
    )
