"""Writing one part of a .rec, and joining it to the others."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from recordkit import storage
from recordkit.containers import recordio
from recordkit.core.sample import Defect, Size, StoredFile
from recordkit.schemas.batch import Record
from recordkit.schemas.packs import ClassPack, check_float32
from recordkit.targets.target import Stream, Writer

PART_BYTES = 16 << 20
_LOCAL_BLOCK = 1 << 18  # Stays in the processor's cache.


@dataclass
class PackPart:
    size: int = 0
    offsets: list[int] = field(default_factory=list)
    keys: list[int | None] = field(default_factory=list)
    """Those that the images came with."""
    labels: list[int] = field(default_factory=list)
    """The class of each image; -1 where its label is none."""
    sizes: set[Size] = field(default_factory=set)
    """Two are enough to know that they differ."""


@dataclass(frozen=True)
class PartWriter(Writer):
    schema: ClassPack
    path: str

    def refusal(self, record: Record) -> Defect | None:
        sample = record.sample
        return check_float32(sample.vector) if sample.vector and not sample.defects else None

    def write(self, stream: Stream) -> PackPart:
        """The records' ids are left at 0, since their keys depend on the refusals in the parts before."""
        part = PackPart()
        with storage.open_output(self.path) as write:
            for mended in stream:
                sample = mended.sample
                labels = sample.vector if sample.vector and not mended.was_changed else self.schema.labels_of(sample)
                record = recordio.frame(recordio.pack(labels if len(labels) > 1 else labels[0], 0, sample.image or b""))
                write(record)
                part.offsets.append(part.size)
                part.size += len(record)
                part.keys.append(sample.key)
                part.labels.append(-1 if sample.label is None else sample.label)
                if len(part.sizes) < 2:
                    part.sizes.add(mended.size)
        return part


def blocks_with_ids(path: str, part: PackPart, keys: list[int]) -> Iterator[bytearray]:
    """A part's bytes, with each record's key as its header's id."""
    reader = storage.RangeReader(StoredFile(path, part.size))
    places = (np.array(part.offsets, np.int64)[:, None] + recordio.ID_OFFSET + np.arange(8)).ravel()
    ids, step = np.array(keys, "<i8").view(np.uint8), PART_BYTES if reader.is_remote else _LOCAL_BLOCK
    for start in range(0, part.size, step):
        block, (low, high) = bytearray(reader.read(start, step)), places.searchsorted([start, start + step])
        np.frombuffer(block, np.uint8)[places[low:high] - start] = ids[low:high]
        yield block
    reader.close()
