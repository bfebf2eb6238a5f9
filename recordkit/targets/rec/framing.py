"""Records as RecordIO has them."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import cast

from recordkit.containers import recordio
from recordkit.containers.recordio.framing import PART_HEADER_SIZE
from recordkit.core.sample import Defect, Sample
from recordkit.schemas.batch import Record
from recordkit.schemas.packs import ClassPack, check_float32
from recordkit.targets.payloads import unwritten, with_image_file
from recordkit.targets.records.writer import Contents, SpoolWriter
from recordkit.targets.stream import MendedRecord, Stream

NO_KEY = NO_LABEL = -1
_TAG = struct.Struct("<qq")
"""The key that an image came with, and its class."""


@dataclass(frozen=True)
class PackedWriter(SpoolWriter):
    """New records get the id 0, since their keys depend on the refusals in the other pieces."""

    keeps_only_identity: bool
    """In a plain pack, InsightFace's loader would take a label `[identity, 1]` at key 0 for the header."""

    def prepare(self, sample: Sample) -> Sample:
        return with_image_file(sample)

    def refusal(self, record: Record) -> Defect | None:
        sample = record.sample
        return check_float32(sample.vector) if sample.vector and not sample.defects else None

    def encode(self, mended: MendedRecord, stream: Stream, seen: Contents) -> bytes:
        sample = mended.sample
        if len(seen.sizes) < 2:
            seen.sizes.add(mended.size)
        if self.keeps_only_identity and sample.vector and len(sample.vector) > 1:
            seen.shortened += 1
            return recordio.pack(sample.vector[0], 0, sample.image or b"")
        if self.schema is None:
            return self.copied(mended)
        seen.unwritten.update(unwritten(mended, ["vector"]))
        is_whole = not mended.was_changed and mended.chosen is None
        labels = sample.vector if sample.vector and is_whole else cast(ClassPack, self.schema).labels_of(sample)
        return recordio.pack(labels if len(labels) > 1 else labels[0], 0, sample.image or b"")

    def frame(self, payload: bytes, key: int | None, label: int | None, seen: Contents) -> bytes:
        seen.tags += _tag(key, label)
        return recordio.frame(payload)

    def size_as_stored(self, payload: bytes, key: int | None, label: int | None, seen: Contents) -> int | None:
        if recordio.MAGIC in payload:  # The input has split the record there.
            return None
        seen.tags += _tag(key, label)
        return PART_HEADER_SIZE + len(payload) + -len(payload) % 4


def _tag(key: int | None, label: int | None) -> bytes:
    return _TAG.pack(NO_KEY if key is None else key, NO_LABEL if label is None else label)
