"""The worker's side of repairing a dataset: it stages each image that stays, and says what became of its objects."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from recordkit import storage
from recordkit.core.sample import Box, ClassKey, Defect, Object, Size
from recordkit.images.encode import reencode, without_orientation
from recordkit.images.probe import ImageError
from recordkit.rules.boxes.coordinates import NoBoxes
from recordkit.rules.boxes.geometry import clip
from recordkit.rules.images.content import ImageUndecodable
from recordkit.schemas.batch import Record
from recordkit.targets.stream import MendedRecord, Stream, Writer


class Decision(NamedTuple):
    """What is done to a sample that stays."""

    staged: str
    """The name of its image in the staging folder."""
    size: Size
    has_new_image: bool
    dropped: frozenset[int]
    """The positions of the objects that go."""
    moved: dict[int, Box]
    """The boxes that change, by position, as fractions of the size."""
    reread: dict[int, Object]
    """The objects that --boxes has changed, by position, in the unit of their file."""
    relabelled: dict[int, ClassKey]
    """The objects that get another class, by position."""

    @property
    def changes_objects(self) -> bool:
        return bool(self.dropped or self.moved or self.relabelled)

    def in_pixels(self, index: int) -> Box:
        (xmin, ymin, xmax, ymax), (width, height) = self.moved[index], self.size
        return xmin * width, ymin * height, xmax * width, ymax * height


@dataclass(frozen=True)
class DecisionWriter(Writer):
    """Each sample's `key` is its position in the whole job."""

    staging: str
    piece: int
    unwanted: dict[int, Defect]
    """The samples that only the whole dataset shows to be at fault, by their position."""

    def refusal(self, record: Record) -> Defect | None:
        return self.unwanted.get(record.sample.key or 0)

    def write(self, stream: Stream) -> dict[int, Decision]:
        decisions: dict[int, Decision] = {}
        storage.make_folder(storage.join(self.staging, str(self.piece)))
        for mended in stream:
            if mended.inspection.sample.objects and not mended.fixed.kept:
                stream.refuse(NoBoxes().defect("no box is left after the drops"))
                continue
            try:
                image = _image_of(mended)
            except ImageError as error:
                stream.refuse(ImageUndecodable().defect(f"it cannot be saved as PNG: {error}"))
                continue
            name = f"{self.piece}/{len(decisions)}"
            storage.write_bytes(storage.join(self.staging, name), image)
            decisions[mended.record.sample.key or 0] = _decision(mended, name, image)
        return decisions


def _image_of(mended: MendedRecord) -> bytes:
    """An image keeps its bytes unless a rule has it changed."""
    data, picture = mended.record.sample.image or b"", mended.inspection.picture
    changes = {defect.rule for defect in mended.fixed.defects if defect.action == "changed" and defect.box is None}
    if not changes or picture.info is None:
        return data
    if picture.upright or picture.info.format != picture.info.portable_format or picture.verdict:
        return reencode(data, picture.info, picture.upright, mended.size)
    return data if picture.info.orientation == 1 else without_orientation(data, picture.info)


def _decision(mended: MendedRecord, staged: str, image: bytes) -> Decision:
    read, prepared = mended.record.sample, mended.inspection.sample
    dropped = frozenset(range(len(read.objects or ()))).difference(mended.positions)
    decision = Decision(staged, mended.size, image != read.image, dropped, {}, {}, {})
    clipped = {defect.box for defect in mended.fixed.defects if defect.action == "clipped"}
    width, height = mended.size if prepared.in_pixels else (1, 1)
    for position, index in zip(mended.positions, mended.fixed.kept, strict=True):
        stored, meant = (read.objects or [])[position], (prepared.objects or [])[index]
        if meant.box != stored.box:
            decision.reread[position] = meant
        if meant.box != stored.box or index in clipped:
            xmin, ymin, xmax, ymax = meant.box
            decision.moved[position] = clip((xmin / width, ymin / height, xmax / width, ymax / height))
        if (meant.label, meant.name) != (stored.label, stored.name):
            decision.relabelled[position] = meant.label, meant.name
    return decision
