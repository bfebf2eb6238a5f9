"""What the columns of a Parquet file hold, in the terms of Examples. It is plain data, and needs no pyarrow."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from recordkit.core.sample import Kind

Row = tuple[bytes, bytes]
"""A serialized Example, and the value of its feature IMAGE if that is kept apart to spare copying it."""

IMAGE = "image"
PATH = "/path"
"""What follows an image's key in the key of its file name."""
OBJECTS = "objects/"
AS_FLOAT32 = "rounded to float32"
_UNUSED = "unused"


class Field(Struct, frozen=True, omit_defaults=True):
    """One feature of all the rows."""

    kind: Kind | None
    """None if no row has a value."""
    depth: int = 0
    """0 for one value in each row, 1 for a list, and 2 for a list of lists, which is a feature list."""
    is_text: bool = False
    is_image: bool = False
    has_blanks: bool = False
    """Whether a null stands for a feature without a kind, which is TFX's missing value, and not for an absent one."""
    names: tuple[str, ...] = ()
    """The name of each class id, if it is a ClassLabel."""
    medium: bytes = b""
    """If it is a file other than an image, such as a sound: its feature in the terms of `datasets`, as JSON."""
    change: str = ""
    """What reading does to values that an Example has no type for."""
    dtype: str = ""
    """Arrow's name for the type of its booleans or whole numbers, unless that is int64."""
    struct: str = ""
    """The column that it is a member of, if any."""

    @property
    def is_file(self) -> bool:
        """Whether Parquet stores it as a struct of `bytes` and `path`."""
        return self.is_image or bool(self.medium)

    def joined(self, other: Field) -> Field:
        """The field that holds the values of both. Raises ValueError with what they disagree in."""
        if self.kind is None or other.kind is None:
            return replace(self if self.kind else other, has_blanks=self.has_blanks or other.has_blanks)
        if self.kind != other.kind:
            raise ValueError(f"holds {self.kind} values in some records and {other.kind} values in others")
        if self.depth != other.depth and 2 in (self.depth, other.depth):
            raise ValueError("is a feature list in only some records")
        return Field(
            self.kind,
            max(self.depth, other.depth),
            self.is_text and other.is_text,
            self.is_image and other.is_image,
            self.has_blanks or other.has_blanks,
        )


class Columns(Struct, frozen=True):
    fields: Mapping[str, Field]
    """By feature key. The members of a struct have keys such as `objects/bbox`."""
    mask_classes: Mapping[int, str] = {}
    keypoints: Mapping[int, tuple[str, ...]] = {}
    """The names of each class's points."""
    is_ours: bool = False
    layout: tuple[str, ...] = ()
    """The place and type of all values as Parquet has them, such as `messages[].role: string`."""


def listed_names(classes: Mapping[int, str], highest: int) -> tuple[str, ...]:
    """A ClassLabel has a name for every id from 0, and none twice. An id's own number makes up for either."""
    first = {name: label for label, name in sorted(classes.items(), reverse=True)}
    names = ((label, classes.get(label) or "") for label in range(highest + 1))
    return tuple(name if name and first[name] == label else f"{name or _UNUSED} (id {label})" for label, name in names)


def named_classes(field: Field) -> dict[int, str]:
    """The reverse of `listed_names`."""
    names = ((label, name.removesuffix(f" (id {label})")) for label, name in enumerate(field.names))
    return {label: name for label, name in names if name != _UNUSED or field.names[label] == _UNUSED}
