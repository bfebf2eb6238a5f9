"""Writing the records of one piece: straight into a shard, or into a spool from which shards are gathered."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from recordkit import storage
from recordkit.containers import tfrecord
from recordkit.containers.compression import Compression, compressor
from recordkit.core import limits
from recordkit.core.sample import Defect, Sample
from recordkit.core.text import valid_unicode, whole_number
from recordkit.core.version import VERSION
from recordkit.layout import manifest
from recordkit.rules.files.framing import RecordTooLarge
from recordkit.schemas.batch import Batch
from recordkit.schemas.schema import KeypointNames, Schema
from recordkit.targets.counts import Counts
from recordkit.targets.numbering import Numbering
from recordkit.targets.payloads import edited_payload, is_unchanged, unknown_features, unwritten, with_image_file
from recordkit.targets.shards.series import HUGE_ID
from recordkit.targets.spool import Places, Spool, Spooled, SpoolPlan
from recordkit.targets.target import Mended, Stream, Writer

_CRC_SIZE = tfrecord.FRAME_SIZE - tfrecord.HEADER_SIZE
_SMALL_FRAME = 1 << 14


class PieceContents(msgspec.Struct):
    """What the records of a piece held."""

    labels: set[int] = set()
    formats: set[str] = set()
    unwritten: set[str] = set()
    unscaled: set[str] = set()
    """The unknown features of the copied records whose image was scaled."""
    has_masks: bool = False
    lacks_masks: bool = False
    has_raw_pixels: bool = False
    highest_id: int = 0


class Receipt(msgspec.Struct):
    """Saved beside a finished shard, for `--resume`. The shard's `file` is its name in the staging folder."""

    shard: manifest.Shard
    counts: Counts
    seen: PieceContents
    is_reused: bool = False


class SpoolReceipt(NamedTuple):
    spooled: Spooled
    seen: PieceContents


@dataclass(frozen=True)
class ExampleWriter(Writer):
    schema: Schema | None
    """None keeps the records in the schema that they have."""
    numbering: Numbering
    keypoint_names: KeypointNames
    source_ids: Sequence[int]
    """For the records of the piece, in order. One that comes from a shard keeps its own, if that is a number."""

    def prepare(self, sample: Sample) -> Sample:
        return self.numbering.apply(with_image_file(sample) if self.schema else sample)

    def payloads(self, stream: Stream, seen: PieceContents) -> Iterator[tuple[Mended, bytes]]:
        for mended in stream:
            sample = mended.sample
            if self.schema:
                own = whole_number(sample.image_id) if mended.record.payload else None
                # The stream has counted every record before this one, whether it was written or refused.
                sample.image_id = str(self.source_ids[stream.counts.records] if own is None else own)
                sample.name = valid_unicode(sample.name or "")
                payload = self.schema.encode(sample, self.keypoint_names)
                seen.unwritten.update(unwritten(mended, self._details_held(self.schema)))
            else:
                payload = (mended.record.payload or b"") if is_unchanged(mended) else edited_payload(mended)
                if mended.size != (mended.inspection.picture.frame or mended.size):
                    seen.unscaled.update(unknown_features(mended))
            if limits.is_over_record_limit(len(payload)):
                stream.refuse(Defect(RecordTooLarge.name, limits.describe_record_limit(len(payload))))
                continue
            seen.labels.update([label for label, _ in sample.class_keys() if label is not None])
            seen.formats.add(sample.image_format or "")
            seen.has_raw_pixels |= sample.raw_shape is not None
            if sample.objects:
                seen.has_masks |= bool(sample.objects[0].mask)
                seen.lacks_masks |= not sample.objects[0].mask
            if (number := whole_number(sample.image_id) or 0) < HUGE_ID:
                seen.highest_id = max(seen.highest_id, number)
            yield mended, payload

    def _details_held(self, schema: Schema) -> set[str]:
        """A schema without a crowd flag marks crowds as difficult."""
        held = set(schema.keys)
        if "difficult" in held:
            held.add("crowd")
        return held | {"keypoints"} if self.keypoint_names else held


@dataclass(frozen=True)
class ShardWriter(ExampleWriter):
    compression: Compression | None
    staging: str
    resume: bool
    recast: str
    """What is done to the samples before they get here, since the shard depends on that too."""
    samples: Sequence[Sample] = field(repr=False)

    def write(self, stream: Stream) -> Receipt:
        name, seen = self._fingerprint(), PieceContents()
        path = storage.join(self.staging, name)
        if self.resume and (receipt := _saved_receipt(path)):
            stream.counts = receipt.counts
            return replace(receipt, counts=Counts(), is_reused=True)
        with storage.open_output(path, sum(s.image_file.size for s in self.samples if s.image_file)) as write:
            writer = tfrecord.Writer(write, self.compression)
            for _, payload in self.payloads(stream, seen):
                writer.write(payload)
            writer.finish()
        shard = manifest.Shard(name, writer.records, writer.size, tfrecord.digest(writer.crcs))
        receipt = Receipt(shard, stream.counts, seen)
        storage.sync([path])  # A receipt must not outlive its shard in a power cut.
        storage.write_bytes(f"{path}.json", msgspec.json.encode(receipt))
        return replace(receipt, counts=Counts())

    def _fingerprint(self) -> str:
        """Covers the annotations, the options, and each file's size and time, so an equal name means equal bytes."""
        settings = (VERSION, limits.overrides(), repr(dataclasses.replace(self, staging="", resume=False)))
        try:
            samples = msgspec.msgpack.encode(self.samples)
        except UnicodeEncodeError:  # A file name that is not UTF-8.
            samples = ascii(self.samples).encode()
        return hashlib.sha256(ascii(settings).encode() + samples).hexdigest()[:32]


def _saved_receipt(path: str) -> Receipt | None:
    if (stored := storage.stat(path)) and storage.is_file(f"{path}.json"):
        with contextlib.suppress(msgspec.DecodeError):
            receipt = msgspec.json.decode(storage.read_bytes(f"{path}.json"), type=Receipt)
            return receipt if receipt.shard.size == stored.size else None
    return None


@dataclass(frozen=True)
class SpoolWriter(ExampleWriter):
    plan: SpoolPlan

    def write(self, stream: Stream) -> SpoolReceipt:
        seen, pieces = PieceContents(), list[bytes]()
        framer = tfrecord.Writer(pieces.append)

        def take(payload: bytes, offset: int | None) -> None:
            """`offset` is where the input has this very payload."""
            if offset is not None and spool.can_refer:
                spool.refer(offset, len(payload) + tfrecord.FRAME_SIZE)
            else:
                framer.write(payload)
                spool.add(b"".join(pieces))
                pieces.clear()

        def take_batch(batch: Batch) -> None:
            list(map(take, batch.payloads, batch.offsets))

        with Spool(self.plan) as spool:
            stream.take_batch = take_batch
            for mended, payload in self.payloads(stream, seen):
                take(payload, mended.record.place.offset if payload is mended.record.payload else None)
        return SpoolReceipt(spool.result, seen)


def gather_shard(compression: Compression | None, task: tuple[str, Places]) -> manifest.Shard:
    """Write the framed records at these places into the staged file at this path."""
    (path, places), crcs, size = task, bytearray(), 0
    deflater = compressor(compression) if compression else None
    with storage.open_output(path, places.size) as write:
        for frames in places.read():
            crcs += b"".join([frame[-_CRC_SIZE:] for frame in frames])
            for data in [b"".join(frames)] if len(frames[0]) < _SMALL_FRAME else frames:
                write(stored := deflater.compress(data) if deflater else data)
                size += len(stored)
        write(stored := deflater.flush() if deflater else b"")
    return manifest.Shard(storage.name(path), len(places), size + len(stored), tfrecord.digest(crcs))
