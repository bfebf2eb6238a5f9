"""What a feature's values are: their dtype, shape and encoding, and the sequences that they lie in."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Encoding = Literal["plain", "raw", "zlib", "tensor", "image", "wav", "text"]
Shape = tuple[int | None, ...]
"""None stands for a dimension that varies."""

ITEM_SIZES = {
    **dict.fromkeys(("bool", "int8", "uint8", "string"), 1),
    **dict.fromkeys(("int16", "uint16", "float16", "bfloat16"), 2),
    **dict.fromkeys(("int32", "uint32", "float32"), 4),
    **dict.fromkeys(("int64", "uint64", "float64", "complex64"), 8),
    "complex128": 16,
}
"""The dtypes, with the bytes that one value takes."""
BOX_FORMATS = ("REL_YXYX", "REL_XYXY", "YXYX", "XYXY", "XYWH")
MAX_RANK = 32
MAX_STATED_BYTES = 2 << 30  # No protobuf message is larger.


class BadValueError(ValueError):
    """A value does not fit its description. The message names the feature, and `rule` is the audit's name for it."""

    def __init__(self, message: str, rule: str = "shape-mismatch") -> None:
        super().__init__(message)
        self.rule = rule


class Level(Struct, frozen=True):
    """A sequence that features lie in. All its members have one length in a record."""

    key: str
    length: int | None = None
    kind: Literal["sequence", "dataset", "feature_list"] = "sequence"
    """A "dataset" is TFDS's Dataset, such as an episode's steps. A "feature_list" is that of a SequenceExample."""


class TypedFeature(Struct, frozen=True):
    """One leaf of a description. An *element* is what it has for one step, or for a record if it has no steps."""

    key: str
    """The flat key, such as `steps/observation/image`."""
    dtype: str
    """One of `ITEM_SIZES`. It is empty for serialized tensors whose dtype is not stated."""
    shape: Shape = ()
    """That of one element, without the lengths of `levels`."""
    encoding: Encoding = "plain"
    levels: tuple[Level, ...] = ()
    """The sequences around it, from the outermost. With two or more it is stored as a ragged tensor."""
    path: tuple[str, ...] = ()
    """The names that lead to it in the nested dict, which may hold `/` themselves. Empty means the key alone."""
    optional: bool = False
    minimum: float | None = None
    maximum: float | None = None
    classes: int | None = None
    """Set for a class label and for a mask of classes: their number, or 0 if that is unknown."""
    class_names: tuple[str, ...] = ()
    box_format: str | None = None
    """Set for a bounding box: one of `BOX_FORMATS`."""
    image_format: str | None = None
    """The format that TFDS encodes new images in, if it is stated. Stored ones may be in any."""
    is_mask: bool = False
    """Whether the pixels of an image are ids, which must not be blended."""
    sample_rate: int | None = None
    has_any_rank: bool = False
    """Whether `shape` says nothing, as for serialized tensors whose shape is not stated."""
    is_inferred: bool = False
    """Whether only some records suggest it."""

    @property
    def is_encoded(self) -> bool:
        """Whether each element is one bytes value that has to be decoded."""
        return self.encoding not in ("plain", "text")

    @property
    def is_picture(self) -> bool:
        """Whether it is an image to look at, unlike depth and masks, whose numbers matter."""
        return self.encoding == "image" and self.dtype == "uint8" and not self.is_mask

    @property
    def has_range(self) -> bool:
        return self.minimum is not None or self.maximum is not None

    @property
    def is_ragged(self) -> bool:
        return len(self.levels) > 1

    @property
    def stores_shape(self) -> bool:
        """Whether it lies in `KEY/shape` and `KEY/value`, since its size does not tell its shape."""
        return self.encoding in ("raw", "zlib") and self.shape.count(None) > 1

    @property
    def kind(self) -> Literal["bytes", "float", "int64"]:
        """The kind of list that holds its values."""
        if self.is_encoded or self.dtype == "string":
            return "bytes"
        return "float" if "float" in self.dtype else "int64"

    @property
    def axis_names(self) -> list[str | None]:
        """What each of its levels counts, where there is a word for that."""
        is_film = self.encoding == "image"
        return [
            "steps" if level.key == "steps" or level.kind != "sequence" else "frames" if is_film else None
            for level in self.levels
        ]

    @property
    def values_key(self) -> str:
        """The key in the Example that holds its values."""
        return self.key + "/value" * self.stores_shape + "/ragged_flat_values" * self.is_ragged

    @property
    def stored_keys(self) -> list[str]:
        """All its keys in the Example."""
        stems = [f"{self.key}/value", f"{self.key}/shape"] if self.stores_shape else [self.key]
        ends = ["/ragged_flat_values", *(f"/ragged_row_lengths_{depth}" for depth in range(len(self.levels) - 1))]
        return [stem + end for stem in stems for end in (ends if self.is_ragged else [""])]

    def validated(self) -> TypedFeature:
        """Itself. Raises ValueError if no value could be like this, or if one would be over the limits."""
        if self.dtype not in ITEM_SIZES and (self.dtype or self.encoding != "tensor"):
            raise ValueError(f"the dtype {self.dtype[:40]!r} is unknown; the dtypes are {', '.join(ITEM_SIZES)}")
        if len(self.shape) + len(self.levels) > MAX_RANK:
            raise ValueError(f"it has more dimensions than the limit of {MAX_RANK}")
        sizes = [size for size in (*self.shape, *(level.length for level in self.levels)) if size is not None]
        if min(sizes, default=0) < 0 or max(sizes, default=0) > MAX_STATED_BYTES:
            raise ValueError(f"its dimensions must be from 0 to the limit of {MAX_STATED_BYTES:,}")
        if math.prod(filter(None, self.shape)) * ITEM_SIZES.get(self.dtype, 1) > MAX_STATED_BYTES:
            raise ValueError(f"the shape {shape_text(self.shape)} is over the limit of 2 GB for one value")
        dtypes = {"image": ("uint8", "uint16", "float32"), "text": ("string",)}.get(self.encoding, (self.dtype,))
        is_impossible = {"plain": "complex" in self.dtype, "tensor": False, "text": False}
        if self.dtype not in dtypes or is_impossible.get(self.encoding, self.dtype == "string"):
            raise ValueError(f"the encoding {self.encoding} cannot hold {self.dtype}")
        if self.encoding == "image" and (len(self.shape) not in (3, 4) or (self.shape[-1] or 0) > 4):
            raise ValueError(f"an image has a height, a width and 1 to 4 channels, not {shape_text(self.shape)}")
        if self.encoding == "wav" and len(self.shape) not in (1, 2):
            raise ValueError(f"a sound has samples and perhaps channels, not {shape_text(self.shape)}")
        return self


class Description(Struct, frozen=True, eq=False):
    """The typed features of a dataset, by their flat keys."""

    features: dict[str, TypedFeature]
    source: str = "features.json"
    """What messages call it."""
    undescribed: dict[str, str] = {}
    """Why nothing is known of some further keys, such as those of somebody's own class of feature."""

    @property
    def steps(self) -> Level | None:
        """The sequence of an episode's steps, if the records are episodes."""
        outermost = (feature.levels[0] for feature in self.features.values() if feature.levels)
        return next((level for level in outermost if level.key == "steps"), None)

    @property
    def flags(self) -> list[str]:
        """The keys that mark the first and the last step of an episode."""
        marks = (self.features.get(key) for key in ("steps/is_first", "steps/is_last"))
        return [one.key for one in marks if one and len(one.levels) == 1 and one.kind == "int64" and not one.shape]

    @property
    def has_episodes(self) -> bool:
        """The steps of a recipe are no episode."""
        return bool(self.steps and (self.steps.kind == "dataset" or self.flags))


def shape_text(shape: Iterable[int | str | None]) -> str:
    return "[" + ", ".join("?" if size is None else str(size) for size in shape) + "]"


def fits(shape: tuple[int, ...], stated: Shape) -> bool:
    return len(shape) == len(stated) and all(want in (None, size) for size, want in zip(shape, stated, strict=True))
