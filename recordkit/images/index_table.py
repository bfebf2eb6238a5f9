"""Turning the class masks of one dataset into the 8-bit grey indexes that trainers read.

What a value means depends on the whole dataset: 255 is the object where all masks are black and white, and is
otherwise the ignored value. So one table is made from the contents of all masks, and then applied to each.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from recordkit.images.class_masks import GREY_STEP, HALF_WHITE, IGNORED, ClassMask, MaskContents
from recordkit.images.probe import ImageError


def voc_colour(index: int) -> int:
    """The colour of a class in PASCAL VOC's palette, which deals the bits of the index out to red, green and blue."""
    return sum((index >> bit & 1) << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8))


_VOC_INDEXES = {voc_colour(index): index for index in range(256)}


@dataclass(frozen=True)
class IndexTable:
    """Without arguments, it takes the stored numbers for the indexes."""

    by_colour: Mapping[int, int] = field(default_factory=dict)
    """The index of each colour (0xRRGGBB), if colours tell the classes apart."""
    is_binary: bool = False
    """Whether all masks are black and white, so that 255 becomes class 1. Their edges may have been smoothed."""

    @classmethod
    def of(cls, masks: Iterable[MaskContents], stated: Mapping[int, int] | None = None) -> IndexTable:
        """The table for a dataset. `stated` is the index of each colour, if the dataset lists its colours."""
        contents = set(masks)
        colours = {colour for mask in contents for colour in mask.colours}
        is_coloured = any(colour % GREY_STEP for mask in contents if mask.kind == "colour" for colour in mask.colours)
        if stated and any(mask.kind == "colour" for mask in contents) and (is_coloured or colours <= stated.keys()):
            return cls(stated)
        if is_coloured or _palettes_disagree(contents):
            return cls(stated or _numbered(colours))
        wide = [mask for mask in contents if mask.kind != "1-bit"]
        if any(mask.is_smoothed for mask in wide):
            return cls(is_binary=all(mask.is_black_and_white or mask.has_thin_greys for mask in wide))
        return cls(is_binary=all(mask.is_black_and_white for mask in wide) and any(mask.values[-1] for mask in wide))

    def indexes_in(self, mask: MaskContents) -> list[int]:
        """The index of each of a mask's values. Raises ImageError for a value that has none."""
        if self.by_colour:
            if unknown := [colour for colour in mask.colours if colour not in self.by_colour]:
                raise ImageError(
                    f"its colour {colour_as_text(unknown[0])} is not among the dataset's {len(self.by_colour)}"
                )
            return [self.by_colour[colour] for colour in mask.colours]
        levels = list(mask.values)
        if mask.kind == "colour":
            if coloured := [colour for colour in levels if colour % GREY_STEP]:
                raise ImageError(f"nothing tells which class its colour {colour_as_text(coloured[0])} stands for")
            levels = [colour // GREY_STEP for colour in levels]
        if mask.kind == "16-bit":
            levels = [IGNORED if level == 0xFFFF else level for level in levels]
        if max(levels) > IGNORED:
            raise ImageError(f"it has the value {max(levels):,}, and 8 bits hold class ids only up to 254")
        if self.is_binary and mask.has_thin_greys:
            return [int(level >= HALF_WHITE) for level in levels]
        if mask.is_smoothed:
            raise ImageError(mask.describe_smoothing())
        # A black and white JPEG never marks ignored pixels, whatever the other masks hold.
        return [min(level, 1) for level in levels] if self.is_binary or mask.kind == "jpeg" else levels

    def apply(self, mask: ClassMask) -> NDArray[np.uint8]:
        """H×W class ids. Raises ImageError."""
        contents = mask.contents()
        indexes = np.array(self.indexes_in(contents), np.uint8)
        if mask.kind == "colour":
            return indexes[np.searchsorted(np.array(contents.values, np.uint32), mask.values)]
        by_value = np.zeros(contents.values[-1] + 1, np.uint8)
        by_value[list(contents.values)] = indexes
        ids: NDArray[np.uint8] = by_value[mask.values]
        return ids

    def describe_change(self, mask: MaskContents) -> str | None:
        """What `apply` does to a mask, for a finding. None if the mask is 8-bit grey indexes already."""
        indexes = self.indexes_in(mask)
        if self.by_colour:
            pairs = [
                f"{colour_as_text(colour)} is {index}" for colour, index in zip(mask.colours, indexes, strict=True)
            ]
            shown = pairs if len(pairs) <= 8 else [*pairs[:8], "..."]
            return f"the mask's colours are saved as class ids: {', '.join(shown)}"
        if self.is_binary and mask.has_thin_greys:
            return f"the mask's grey edges are cut at {HALF_WHITE}, and it is saved as the classes 0 and 1"
        if (self.is_binary or mask.kind == "jpeg") and mask.values[-1] > 1:
            return "the mask's 0 and 255 are saved as the classes 0 and 1"
        return None if mask.kind == "grey" else f"the {mask.kind} mask is saved as 8-bit class ids"


def class_ids(mask: ClassMask) -> NDArray[np.uint8]:
    """H×W class ids of a mask by itself, in which 255 stays the ignored value. Raises ImageError for colours."""
    return mask.values if mask.kind in ("grey", "palette") else IndexTable().apply(mask)


def _palettes_disagree(masks: Iterable[MaskContents]) -> bool:
    """An image optimiser gives each file a palette of its own. The colours then still tell the classes."""
    pairs = {pair for mask in masks if mask.kind == "palette" for pair in zip(mask.values, mask.colours, strict=True)}
    return len({index for index, _ in pairs}) < len(pairs) and len({colour for _, colour in pairs}) < len(pairs)


def _numbered(colours: set[int]) -> dict[int, int]:
    """VOC's own indexes for its colours. Others count up from black, which is the background even if no mask has it."""
    if colours <= _VOC_INDEXES.keys():
        return {colour: _VOC_INDEXES[colour] for colour in colours}
    colours = colours | {0}
    if len(colours) > IGNORED:
        raise ImageError(
            f"the masks have {len(colours):,} different colours, and 8 bits hold 255 classes; "
            "they may have been resized with smoothing"
        )
    return {colour: index for index, colour in enumerate(sorted(colours))}


def colour_as_text(colour: int) -> str:
    return f"#{colour:06x}"
