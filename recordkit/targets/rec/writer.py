"""Writing one part of a .rec."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from recordkit.containers import recordio
from recordkit.containers.recordio.framing import PART_HEADER_SIZE
from recordkit.core.sample import Defect, Sample, Size
from recordkit.schemas.batch import Batch, Record
from recordkit.schemas.packs import ClassPack, check_float32
from recordkit.targets.numbering import Numbering
from recordkit.targets.payloads import edited_payload, is_unchanged, unwritten, with_image_file
from recordkit.targets.spool import Numbers, Places, Spool, Spooled, SpoolPlan
from recordkit.targets.target import Mended, Stream, Writer

NO_KEY = NO_LABEL = -1
_ID_END = recordio.ID_OFFSET + 8


@dataclass
class PackPart:
    spooled: Spooled
    keys: array[int] = field(default_factory=lambda: array("q"))
    """The keys that the images came with. They are in the order of the stream, like `labels`."""
    labels: array[int] = field(default_factory=lambda: array("q"))
    highest_label: int = NO_LABEL
    """The highest class id of any image or object."""
    sizes: set[Size] = field(default_factory=set)
    """Two are enough to know that they differ."""
    unwritten: set[str] = field(default_factory=set)
    shortened: int = 0
    """The number of labels of which only the identity is kept."""


@dataclass(frozen=True)
class PartWriter(Writer):
    schema: ClassPack | None
    """None keeps the records of a pack as they are."""
    numbering: Numbering
    plan: SpoolPlan
    keeps_only_identity: bool = False

    def prepare(self, sample: Sample) -> Sample:
        return self.numbering.apply(with_image_file(sample))

    def refusal(self, record: Record) -> Defect | None:
        sample = record.sample
        return check_float32(sample.vector) if sample.vector and not sample.defects else None

    def write(self, stream: Stream) -> PackPart:
        """New records get the id 0, since their keys depend on the refusals in the other parts."""

        def take(payload: bytes, offset: int | None, key: int | None, label: int | None) -> None:
            """`offset` is where the input has this very payload. A magic word in it would have split its record."""
            if offset is not None and spool.can_refer and recordio.MAGIC not in payload:
                spool.refer(offset, PART_HEADER_SIZE + len(payload) + -len(payload) % 4)
            else:
                spool.add(recordio.frame(payload))
            part.keys.append(NO_KEY if key is None else key)
            part.labels.append(NO_LABEL if label is None else label)

        def take_batch(batch: Batch) -> None:
            for payload, offset, key in zip(batch.payloads, batch.offsets, batch.numbers, strict=True):
                take(payload, offset, key if batch.has_keys else None, None)

        with Spool(self.plan) as spool:
            part, stream.take_batch = PackPart(spool.result), take_batch
            for mended in stream:
                record, sample, payload = mended.record, mended.sample, self._payload(mended, part)
                key = sample.key if record.payload is None else record.place.record
                take(payload, record.place.offset if payload is record.payload else None, key, sample.label)
                labels = [sample.label] if sample.objects is None else [thing.label for thing in sample.objects]
                part.highest_label = max([part.highest_label, *(label for label in labels if label is not None)])
                if len(part.sizes) < 2:
                    part.sizes.add(mended.size)
        return part

    def _payload(self, mended: Mended, part: PackPart) -> bytes:
        sample = mended.sample
        if self.keeps_only_identity and sample.vector and len(sample.vector) > 1:
            part.shortened += 1
            return recordio.pack(sample.vector[0], 0, sample.image or b"")
        if self.schema is None:
            return (mended.record.payload or b"") if is_unchanged(mended) else edited_payload(mended)
        part.unwritten.update(unwritten(mended, ["vector"]))
        is_whole = not mended.was_changed and mended.chosen is None
        labels = sample.vector if sample.vector and is_whole else self.schema.labels_of(sample)
        return recordio.pack(labels if len(labels) > 1 else labels[0], 0, sample.image or b"")


def framed_blocks(places: Places, ids: Numbers | None) -> Iterator[tuple[list[int], bytearray]]:
    """Some records at a time, with their offsets in the block. `ids` are written into their headers."""
    done = 0
    for frames in places.read():
        block, offsets = bytearray().join(frames), np.cumsum([0, *map(len, frames[:-1])])
        if ids is not None:
            where = (offsets[:, None] + np.arange(recordio.ID_OFFSET, _ID_END)).ravel()
            np.frombuffer(block, np.uint8)[where] = np.array(ids[done : done + len(frames)], "<i8").view(np.uint8)
        done += len(frames)
        yield offsets.tolist(), block
