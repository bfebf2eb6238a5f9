"""Writing the mended copy of one file. A record that needs no change keeps its bytes."""

from __future__ import annotations

from array import array
from dataclasses import dataclass, replace

import numpy as np

from recordkit import storage
from recordkit.containers import recordio, tfrecord
from recordkit.containers.files import PEEK_BLOCK
from recordkit.containers.index_text import write_pairs
from recordkit.containers.recordio.index import scan_keys
from recordkit.containers.recordio.insightface import is_header
from recordkit.containers.recordio.writer import PackWriter
from recordkit.core.numbers import repeated
from recordkit.core.sample import Defect, Sample
from recordkit.layout import manifest
from recordkit.rules.images.content import NO_IMAGE
from recordkit.schemas.batch import Record
from recordkit.sources.parts import ByteRange
from recordkit.targets.payloads import edited_payload
from recordkit.targets.repaired.plan import RequestedEdits
from recordkit.targets.stream import MendedRecord, Stream, Writer


@dataclass
class RepairReceipt:
    edited: int = 0
    highest_label: int = -1
    shard: manifest.Shard | None = None
    """The manifest's entry for a shard. A pack has none."""


@dataclass(frozen=True)
class RepairWriter(Writer):
    part: ByteRange
    path: str
    edits: RequestedEdits
    unwanted: dict[int, Defect]
    """By offset: records that only the whole dataset shows to be at fault."""
    has_bad_ranges: bool

    def prepare(self, sample: Sample) -> Sample:
        return self.edits.apply(sample)

    def refusal(self, record: Record) -> Defect | None:
        return self.unwanted.get(record.place.offset or 0)

    def write(self, stream: Stream) -> RepairReceipt:
        file, result = self.part.file, RepairReceipt()
        with storage.open_output(self.path, file.stored.size) as write:
            if file.is_recordio:
                packer = PackWriter(write)
                self._write_pack(stream, result, packer)
                write_pairs(f"{self.path}.idx", packer.keys, packer.offsets, "\t")
            else:
                writer = tfrecord.Writer(write, file.compression)
                for mended in stream:
                    writer.write(_payload_of(mended, result))
                writer.finish()
                result.shard = manifest.Shard(
                    storage.name(file.path), writer.records, writer.size, tfrecord.digest(writer.crcs)
                )
        return result

    def _write_pack(self, stream: Stream, result: RepairReceipt, packer: PackWriter) -> None:
        keyed = _with_sound_keys(self.part)
        is_insightface, labels, is_renumbered = _has_header(keyed), array("d"), False

        def key_of(record: Record) -> int:
            return keyed.keys_at([record.place.offset or 0])[0] or 0

        for mended in stream:
            key, payload = key_of(mended.record), _payload_of(mended, result)
            if is_insightface:  # Its loaders take every key from 1 to the header's, so no gap may stay.
                labels.append((mended.sample.vector or [0])[0])
                is_renumbered |= key != len(labels)
                key, payload = len(labels), payload if key == len(labels) else recordio.with_id(payload, len(labels))
            packer.write(key, payload)
        if not is_insightface:
            for record in stream.bookkeeping:
                stream.refuse_other(record.place._replace(record=key_of(record)), NO_IMAGE)
        elif is_renumbered or stream.counts.written < stream.counts.records or self.has_bad_ranges:
            packer.write_ranges(labels)
        else:
            for record in stream.bookkeeping:
                packer.write(key_of(record), record.payload or b"")


def _payload_of(mended: MendedRecord, result: RepairReceipt) -> bytes:
    record, prepared, after = mended.record, mended.inspection.sample, mended.sample
    result.highest_label = max(result.highest_label, -1 if after.label is None else after.label)
    if record.schema is None or not (
        mended.was_changed or (prepared is not record.sample and prepared != record.sample)
    ):
        return record.payload or b""
    result.edited += 1
    return edited_payload(mended)


def _with_sound_keys(part: ByteRange) -> ByteRange:
    """The index serves if it has one key for each sound record; else a scan's keys do."""
    scan = scan_keys(part.file)
    if part.index is not None and np.isin(scan.offsets, part.index[0]).all() and not len(repeated(part.index[1])):
        return part
    return replace(part, index=(scan.offsets, scan.keys))


def _has_header(part: ByteRange) -> bool:
    if part.index:
        for offset in part.index[0][part.index[1] == 0].tolist():
            packed = recordio.read_packed(part.file.window(PEEK_BLOCK), offset)
            return not isinstance(packed, Defect) and packed.is_range and is_header(packed.labels)
    return False
