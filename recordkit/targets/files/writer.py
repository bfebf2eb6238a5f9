"""The worker's side of the targets that write loose files: it stages each image under a number."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recordkit import storage
from recordkit.core.sample import ClassKey, Size
from recordkit.images.probe import SUFFIXES, recognise
from recordkit.rules.boxes.coordinates import BoxNotFinite
from recordkit.rules.images.content import ImageMissing, ImageUndecodable
from recordkit.rules.rule import Rule
from recordkit.targets.files.shapes import shapes_of
from recordkit.targets.payloads import DETAILS, FURTHER_COLUMNS, has, has_further_columns, with_image_file
from recordkit.targets.stream import MendedRecord, Stream, Writer

Annotation = tuple[ClassKey, Any]
"""An object's class, and the rest of it in the target's form."""

NO_SIZE = ImageUndecodable().defect("its pixels are raw, and the record states no size")


class Entry(NamedTuple):
    """A staged image, and what its annotation needs."""

    staged: str
    record: int | None
    name: str | None
    image_id: str | None
    suffixes: tuple[str, ...]
    """The file extensions that fit the image's format."""
    size: Size
    label: ClassKey
    vector: list[float] | None
    annotations: list[Annotation]
    mask: str | None = None
    """The staged mask image."""
    is_grey: bool = False


@dataclass
class Staged:
    entries: list[Entry] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)
    """Every feature key that the records had."""
    counts: Counter[str] = field(default_factory=Counter)
    """How many objects had each of the DETAILS, and whatever else the writer counts."""


@dataclass(frozen=True)
class ImageWriter(Writer):
    staging: str
    piece: int

    def rules(self) -> Sequence[Rule]:
        """As found, an image is written whether it is damaged or not. These two leave nothing to write."""
        return (ImageMissing(), BoxNotFinite()) if self.fixes.as_found else super().rules()

    def annotations(self, mended: MendedRecord, stream: Stream, staged: Staged) -> list[Annotation]:
        return []

    def mask(self, mended: MendedRecord, staged: Staged) -> bytes | None:
        """The image to write beside the photo."""
        return mended.sample.class_mask

    def write(self, stream: Stream) -> Staged:
        staged = Staged()
        storage.make_folder(storage.join(self.staging, str(self.piece)))
        for mended in stream:
            sample, picture = mended.sample, mended.inspection.picture
            image, image_format = image_file_of(mended, self.fixes.as_found)
            # Boxes cannot be scaled without a size, and raw pixels cannot be saved without one.
            if (sample.objects is not None and picture.frame is None) or not (image_format or self.fixes.as_found):
                stream.refuse(next(iter(ImageUndecodable().check(mended.inspection)), NO_SIZE))
                continue
            name, mask = f"{self.piece}/{len(staged.entries)}", self.mask(mended, staged)
            storage.write_bytes(storage.join(self.staging, name), image)
            if mask is not None:
                storage.write_bytes(storage.join(self.staging, f"{name}-mask"), mask)
            entry = Entry(
                name,
                mended.record.place.record,
                sample.name,
                sample.image_id,
                SUFFIXES.get(image_format or "", ()),
                mended.size,
                (sample.label, sample.label_name),
                sample.vector,
                self.annotations(mended, stream, staged),
                None if mask is None else f"{name}-mask",
                picture.info is not None and picture.info.color == "grey",
            )
            staged.entries.append(entry)
            staged.keys.update(mended.record.features or ())
            if has_further_columns(mended.record.sample):
                staged.keys.add(FURTHER_COLUMNS)
            staged.counts.update(name for shape in shapes_of(mended) for name in DETAILS if has(shape.original, name))
        return staged


def image_file_of(mended: MendedRecord, as_found: bool = False) -> tuple[bytes, str | None]:
    """The bytes to write, and their format if they have one."""
    image, info = mended.sample.image or b"", mended.inspection.picture.info
    if info:
        return image, info.format if as_found else recognise(image) or info.format
    if mended.sample.raw_shape and not as_found and (saved := with_image_file(mended.sample)).raw_shape is None:
        return saved.image or b"", "png"
    return image, None
