"""Class masks, in which each pixel names its class: reading them in the forms in which people save them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordkit.core.sample import Size
from recordkit.images.probe import ImageError, open_with_pillow, probe

IGNORED = 255
"""The value of the pixels that trainers leave out of the loss."""
GREY_STEP = 0x010101
"""A colour is one number, 0xRRGGBB, so a grey is its level times this."""
MOST_COLOURS = 256

MaskKind = Literal["grey", "palette", "colour", "1-bit", "2-bit", "4-bit", "16-bit", "jpeg"]
"""How a file holds its classes. Trainers read only "grey", which has 8 bits."""

_LOW_DEPTHS: dict[int, MaskKind] = {1: "1-bit", 2: "2-bit", 4: "4-bit"}
_PNG_DEPTH_OFFSET = 24
_MOST_BLURRED_SHARE = 0.05
HALF_WHITE = 128
"""From this level on, a grey pixel of a black and white mask belongs to the object."""
_FEWEST_SMOOTHED_GREYS = 3
_FEWEST_GREYS_BETWEEN_CLASSES = 32


class MaskContents(NamedTuple):
    """What one mask holds, without its pixels. It is small, and hashable."""

    kind: MaskKind
    values: tuple[int, ...]
    """The values that occur in the mask, in rising order."""
    colours: tuple[int, ...]
    """The colour in which each of the values is shown."""
    has_thin_greys: bool = False
    """Whether the greys in it lie along edges and fill no areas, so that it may be meant as black and white."""
    is_smoothed: bool = False
    """Whether its greys can only come from smoothing, as when a mask is resized like a photo."""

    @property
    def is_black_and_white(self) -> bool:
        """Whether it holds nothing but 0 and 255."""
        return set(self.values) <= {0, IGNORED * GREY_STEP if self.kind == "colour" else IGNORED}

    def describe_smoothing(self) -> str:
        return (
            f"the mask has smoothed edges, whose {len(self.values)} grey levels are no class ids; "
            "resize masks by the nearest pixel, and save them as PNG"
        )


class ClassMask(NamedTuple):
    kind: MaskKind
    values: NDArray[Any]
    """H×W: the stored numbers, which for a palette are its indexes and for the kind "colour" are 0xRRGGBB."""
    palette: tuple[int, ...] = ()

    @property
    def size(self) -> Size:
        return self.values.shape[1], self.values.shape[0]

    def contents(self) -> MaskContents:
        """Raises ImageError if there are too many values for classes."""
        flat = self.values.ravel()
        # A mask is long runs of one value, so it is enough to look where a run starts.
        values = tuple(np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0])).tolist())
        if len(values) > MOST_COLOURS:
            raise ImageError(
                f"it has {len(values):,} different values, which is too many for classes; "
                "it may be a photo, or have been resized with smoothing"
            )
        if self.kind == "colour" and any(value % GREY_STEP for value in values):
            return MaskContents(self.kind, values, values)
        if self.kind == "colour":
            levels = [value // GREY_STEP for value in values]
            return MaskContents(self.kind, values, values, *_judge_greys(self.values.astype(np.uint8), levels))
        if self.kind == "grey":
            colours = tuple(value * GREY_STEP for value in values)
            return MaskContents(self.kind, values, colours, *_judge_greys(self.values, values))
        if self.kind == "palette":
            return MaskContents(self.kind, values, tuple(self.palette[value] for value in values))
        white = 2 ** int(self.kind[0]) - 1 if self.kind in _LOW_DEPTHS.values() else 255
        return MaskContents(self.kind, values, tuple(value * (255 // white) * GREY_STEP for value in values))


def read_class_mask(data: bytes) -> ClassMask:
    """The values as they are stored, whatever EXIF says. Raises ImageError."""
    if not data:
        raise ImageError("it is empty")
    info = probe(data)
    image = open_with_pillow(data, load=True)
    image.info.pop("transparency", None)
    depth = data[_PNG_DEPTH_OFFSET] if info.format == "png" else 8
    if info.format == "jpeg" and not info.is_lossless_jpeg:
        return ClassMask("jpeg", _without_blur(np.asarray(image.convert("L"))))
    if image.mode in ("P", "PA"):
        channels = np.zeros(3 * MOST_COLOURS, np.uint8)
        stored = image.getpalette("RGB") or []
        channels[: len(stored)] = stored
        return ClassMask("palette", np.asarray(image.getchannel(0)), tuple(_packed(channels.reshape(-1, 3)).tolist()))
    if image.mode == "1":
        return ClassMask("1-bit", np.asarray(image.convert("L")) // 255)
    if image.mode in ("L", "LA"):
        levels = np.asarray(image.getchannel(0))
        # Pillow stretches fewer than 8 bits to 8.
        return (
            ClassMask(_LOW_DEPTHS[depth], levels // (255 // (2**depth - 1))) if depth < 8 else ClassMask("grey", levels)
        )
    if image.mode.startswith(("I", "F")):
        exact = np.asarray(image)
        if not (exact.min() >= 0 and exact.max() <= 0xFFFF and (exact == exact.astype(np.uint16)).all()):
            raise ImageError("its pixels are not whole numbers from 0 to 65,535")
        return ClassMask("16-bit", exact.astype(np.uint16))
    if depth == 16:  # Pillow would keep only the high byte, in which small class ids are all 0.
        raise ImageError("it has 16 bits in each of several channels; save it with one channel")
    colours = _packed(np.asarray(image.convert("RGB")))
    if image.mode == "RGBA":  # Painting tools leave the background transparent, in whatever colour.
        colours[np.asarray(image.getchannel("A")) == 0] = 0
    return ClassMask("colour", colours)


def kind_of_png(data: bytes) -> MaskKind:
    """The kind of a PNG mask, told from its header, which `probe` must have passed."""
    depth, colour_type = data[_PNG_DEPTH_OFFSET : _PNG_DEPTH_OFFSET + 2]
    if colour_type & 2:
        return "palette" if colour_type & 1 else "colour"
    return "16-bit" if depth == 16 else _LOW_DEPTHS.get(depth, "grey")


def _packed(rgb: NDArray[Any]) -> NDArray[np.uint32]:
    colours: NDArray[np.uint32] = rgb[..., 0].astype(np.uint32) << 16 | rgb[..., 1].astype(np.uint32) << 8 | rgb[..., 2]
    return colours


def _judge_greys(pixels: NDArray[np.uint8], levels: Sequence[int]) -> tuple[bool, bool]:
    """`has_thin_greys` and `is_smoothed`. A class fills an area, in which most pixels equal their neighbours."""
    greys = [level for level in levels if 0 < level < IGNORED]
    if not greys:
        return False, False
    inner = pixels[:-1, :-1]
    is_grey = (inner != 0) & (inner != IGNORED)
    is_filled = is_grey & (inner == pixels[1:, :-1]) & (inner == pixels[:-1, 1:])
    grey_count, filled_count = np.count_nonzero(is_grey), np.count_nonzero(is_filled)
    if 2 * (grey_count - filled_count) >= inner.size or not grey_count:
        return False, False  # It is nearly all edges, as a tiny mask is.
    if 2 * filled_count < grey_count:
        is_a_ramp = {0, IGNORED} <= set(levels) and greys[0] < HALF_WHITE <= greys[-1]
        return True, len(greys) >= (_FEWEST_SMOOTHED_GREYS if is_a_ramp else _FEWEST_GREYS_BETWEEN_CLASSES)
    if len(greys) < _FEWEST_GREYS_BETWEEN_CLASSES:
        return False, False
    filled, everywhere = (np.bincount(inner[which], minlength=IGNORED) for which in (is_filled, is_grey))
    edge_levels = int(np.count_nonzero(4 * filled < everywhere))
    return False, edge_levels >= _FEWEST_GREYS_BETWEEN_CLASSES and 2 * edge_levels > len(greys)


def _without_blur(levels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """JPEG blurs the values at every edge. Only black and white lie far enough apart to be told again."""
    is_blurred = np.mean((levels > 32) & (levels < 224)) > _MOST_BLURRED_SHARE
    if is_blurred or 0 < levels.max() < 224:
        raise ImageError("it is a JPEG that is not black and white, and JPEG does not keep class ids; save it as PNG")
    return (levels >= HALF_WHITE).astype(np.uint8) * np.uint8(IGNORED)
