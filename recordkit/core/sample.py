"""One example, as every reader gives it and every rule sees it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct

Box = tuple[float, float, float, float]
"""The corners of a box: xmin, ymin, xmax and ymax."""

Size = tuple[int, int]
"""Width and height."""

Severity = Literal["error", "warning"]
Kind = Literal["bytes", "float", "int64", "sequence"]


class Feature(NamedTuple):
    """A list of values of one kind. A SequenceExample's feature list is a "sequence" of Features."""

    kind: Kind | None
    values: list  # type: ignore[type-arg]  # The element type follows `kind`.


Features = dict[str, Feature]


class Location(NamedTuple):
    """A place in the data: a file, and whatever is known of the record or the image in it."""

    file: str
    record: int | None = None
    offset: int | None = None
    image: str | None = None
    image_id: str | None = None
    path: str | None = None
    """The image's own file, in a dataset that has one for each."""

    @property
    def address(self) -> str | None:
        """What names the record everywhere: `FILE#N` in a file of records, and else the path of the image."""
        return self.path or (self.image if self.record is None else f"{self.file}#{self.record}")

    @property
    def identity(self) -> Location:
        """What stays the same however the record is reached, as the number that a task gives it does not."""
        return self._replace(record=None) if self.offset is None else Location(self.file, None, self.offset)

    def __str__(self) -> str:
        parts = [self.file]
        if self.record is not None:
            parts.append(f"record {self.record}")
        if self.offset is not None:
            parts.append(f"offset {self.offset}")
        if self.image and not self.file.endswith(f"/{self.image}"):
            parts.append(self.image[:200])
        if self.image_id and self.image_id != self.image:
            parts.append(f"id {self.image_id[:60]}")
        return ", ".join(parts)

    def renumbered(self, first_record: int) -> Location:
        """This place, if it was found by a task that numbered its records from 0 instead of from `first_record`."""
        return self if self.record is None else self._replace(record=self.record + first_record)


class Defect(Struct, frozen=True, gc=False):
    """A broken rule, before it is given a place. A reader records one for whatever it cannot make sense of."""

    rule: str
    message: str
    box: int | None = None
    action: str | None = None
    """What a job that writes did about it."""
    severity: Severity | None = None
    """Set where it is not the rule's usual one."""
    other: Location | None = None
    """The record that this one repeats or contradicts."""
    identity: str | None = None
    """What tells it from other faults of its rule, in any order of the records. Its fingerprint is made of that."""
    records: int | None = None
    """How many records have the fault, if it stands for all of them."""


class Outline(Struct, frozen=True, array_like=True, gc=False):
    """A mask that is still to be drawn."""

    json: bytes
    """The polygons or run lengths, written as in COCO's `segmentation`."""
    in_fractions: bool = False


class Object(Struct, array_like=True, gc=False):
    """One annotated thing in an image."""

    box: Box
    label: int | None = None
    name: str | None = None
    crowd: bool = False
    area: float | None = None
    difficult: bool | None = None
    truncated: bool | None = None
    view: str | None = None
    mask: Outline | bytes | None = None
    """Its instance mask: an outline to draw, or the bytes of a PNG image."""
    keypoints: list[float] | None = None
    """x, y, visibility for each point, in the units of `box`."""
    keypoints_expected: int | None = None
    """How many points its class has, if that is not how many it has itself."""
    origin: int | str | None = None
    """Where the source has it: a phrase such as "line 3", or its position in a RecordIO label."""
    position: int | None = None
    """Its index in a COCO file's `annotations`, from 0, or its line in a YOLO label file, from 1."""
    notation: Literal["corners", "corner and size", "centre and size", "outline"] = "corners"
    """How its file spells the box, so that a message can show it in that way. `box` is always corners."""


class ObjectList(Struct, array_like=True, gc=False):
    """A sequence of objects that are made anew each time they are asked for, so that millions take little memory."""

    packed: bytes
    """All that tells them from the objects of another image of the same dataset."""

    def __iter__(self) -> Iterator[Object]:
        raise NotImplementedError

    def __getitem__(self, index: Any) -> Any:
        return list(self)[index]

    def class_keys(self) -> list[ClassKey]:
        raise NotImplementedError


class StoredFile(Struct, frozen=True, array_like=True, gc=False):
    """A local or remote file, as it was when it was listed."""

    path: str
    size: int
    stamp: str = ""
    """Text that changes whenever the content does, such as a time or an ETag. It is empty if there is none."""


class Sample(Struct, array_like=True, gc=False):
    """A lossy view of a record or of a source's image, valid or not."""

    name: str | None = None
    image_id: str | None = None
    image: bytes | None = None
    width: int | None = None
    """What the record or annotation declares, as are `height` and `image_format`. The image may disagree."""
    height: int | None = None
    image_format: str | None = None
    objects: Sequence[Object] | None = None
    """None where the data is not about detection."""
    in_pixels: bool = False
    """Whether boxes and keypoints are pixels; else they are fractions of the size."""
    label: int | None = None
    label_name: str | None = None
    vector: list[float] | None = None
    """The whole label of a RecordIO record."""
    defects: tuple[Defect, ...] = ()
    """What the reader could not make sense of."""
    key: int | None = None
    """The key that a .lst gives it."""
    annotation_file: str | None = None
    image_file: StoredFile | None = None
    instance_map: StoredFile | None = None
    """A VOC SegmentationObject image."""
    class_mask: bytes | None = None
    """For segmentation: an encoded image whose pixels are class ids, as it was found."""
    class_mask_file: StoredFile | None = None
    class_mask_values: bytes | None = None
    """The class id that each of the 256 values in that file stands for, if they are not the ids themselves."""
    raw_shape: tuple[int, int, int] | None = None
    """Height, width and channels, if `image` holds raw uint8 pixels and no image file."""

    def class_keys(self) -> list[ClassKey]:
        """The class of each object, or else the classes of the image."""
        if isinstance(self.objects, ObjectList):
            return self.objects.class_keys()
        if self.objects is not None:
            return [(thing.label, thing.name) for thing in self.objects]
        if self.label is not None or self.label_name is not None:
            return [(self.label, self.label_name)]
        # An Example may list several classes. TFDS gives -1 to an image that has none.
        return [(label, None) for label in self.vector or () if isinstance(label, int) and label != -1]


ClassKey = tuple[int | None, str | None]
"""A class id and a class name, as a record gives them."""
NO_CLASS: ClassKey = (None, None)
