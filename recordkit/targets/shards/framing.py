"""Records as TFRecord has them."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from recordkit import storage
from recordkit.containers import tfrecord
from recordkit.containers.compression import Compression, compressor
from recordkit.containers.tfrecord import example
from recordkit.containers.tfrecord.encoding import serialize
from recordkit.core import limits
from recordkit.core.sample import Defect
from recordkit.core.text import valid_unicode, whole_number
from recordkit.images.probe import ImageError
from recordkit.layout import manifest
from recordkit.rules.files.framing import RecordTooLarge
from recordkit.rules.images.content import ImageUndecodable
from recordkit.schemas.schema import KeypointNames, Schema
from recordkit.schemas.tfds import TFDS_CLASSIFICATION
from recordkit.targets.payloads import carried_features, unknown_features, unwritten
from recordkit.targets.pictures import Scaler
from recordkit.targets.records.series import HUGE_ID
from recordkit.targets.records.spool import Places
from recordkit.targets.records.writer import Contents, SpoolWriter
from recordkit.targets.stream import MendedRecord, Stream

HAS_MASKS, LACKS_MASKS, HAS_RAW_PIXELS, HAS_OTHER_THAN_JPEG = "masks", "no masks", "raw pixels", "no JPEG"
_CRC_SIZE = tfrecord.FRAME_SIZE - tfrecord.HEADER_SIZE
_SMALL_FRAME = 1 << 14


@dataclass(frozen=True)
class ExampleWriter(SpoolWriter):
    source_ids: Sequence[int]
    """For the records of the piece, in order. One that comes from a shard keeps its own, if that is a number."""
    scaler: Scaler | None
    keypoint_names: KeypointNames

    @property
    def takes_batches(self) -> bool:
        return self.scaler is None

    def encode(self, mended: MendedRecord, stream: Stream, seen: Contents) -> bytes | None:
        sample = mended.sample
        if self.schema == TFDS_CLASSIFICATION and (count := len(sample.class_keys())) > 1:
            stream.refuse(Defect("length-mismatch", f"it has {count} classes, and the label of TFDS holds one"))
            return None
        payload = self._encoded(self.schema, mended, stream, seen) if self.schema else self.kept(mended, stream, seen)
        if payload is None:
            return None
        if limits.is_over_record_limit(len(payload)):
            stream.refuse(Defect(RecordTooLarge.name, limits.describe_record_limit(len(payload))))
            return None
        if (sample.image_format or "").lower() not in ("jpeg", "jpg"):
            seen.traits.add(HAS_OTHER_THAN_JPEG)
        if sample.raw_shape:
            seen.traits.add(HAS_RAW_PIXELS)
        if sample.objects:
            seen.traits.add(HAS_MASKS if sample.objects[0].mask else LACKS_MASKS)
        if seen.highest_id < (number := whole_number(sample.image_id) or 0) < HUGE_ID:
            seen.highest_id = number
        return payload

    def source_id(self, mended: MendedRecord, stream: Stream) -> int | None:
        stated = whole_number(mended.sample.image_id) if mended.record.payload else None
        # The stream has counted every record before this one, whether it was written or refused.
        return self.source_ids[stream.counts.records] if stated is None and self.source_ids else stated

    def kept(self, mended: MendedRecord, stream: Stream, seen: Contents) -> bytes | None:
        """The record in the schema that it has, or None if it is refused."""
        try:
            payload = self.scaler.scaled(self.copied(mended)) if self.scaler else self.copied(mended)
        except ImageError as error:
            stream.refuse(Defect(ImageUndecodable.name, str(error)))
            return None
        if mended.is_scaled:
            seen.unscaled.update(set(unknown_features(mended)).difference(self.scaler.keys if self.scaler else ()))
        return payload

    def frame(self, payload: bytes, key: int | None, label: int | None, seen: Contents) -> bytes:
        framed = tfrecord.frame(payload)
        if self.spool.is_whole_file:  # Its checksums make the digest in the manifest.
            seen.tags += framed[-_CRC_SIZE:]
        return framed

    def size_as_stored(self, payload: bytes, key: int | None, label: int | None, seen: Contents) -> int:
        return len(payload) + tfrecord.FRAME_SIZE

    @functools.cached_property
    def _held(self) -> set[str]:
        """What the new records have a place for. A schema without a crowd flag marks crowds as difficult."""
        roles = list(self.schema.keys if self.schema else ())
        return {*roles, *["crowd"] * ("difficult" in roles), *["keypoints"] * bool(self.keypoint_names)}

    def _encoded(self, schema: Schema, mended: MendedRecord, stream: Stream, seen: Contents) -> bytes:
        sample = mended.sample
        sample.image_id, sample.name = str(self.source_id(mended, stream)), valid_unicode(sample.name or "")
        payload = schema.encode(sample, self.keypoint_names)
        lost = set(unwritten(mended, self._held))
        if lost and schema.is_writable and mended.record.schema and mended.record.schema.format == "parquet":
            # The other columns of a table come along, unless the schema needs their names.
            made = example.parse(payload)
            carried = {key: feature for key, feature in carried_features(mended).items() if key not in made}
            payload, lost = serialize(made | carried), lost.difference(carried)
            seen.unscaled.update(carried if mended.is_scaled else ())
        seen.unwritten |= lost
        return payload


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
