"""The one writer of records. TFRecord and RecordIO differ only in how they encode and frame one."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from recordkit import storage
from recordkit.containers.columns import Field
from recordkit.core import limits
from recordkit.core.sample import Sample, Size
from recordkit.core.version import VERSION
from recordkit.schemas.batch import Batch
from recordkit.schemas.schema import Schema
from recordkit.targets.counts import Counts
from recordkit.targets.payloads import edited_payload, is_unchanged, with_image_file
from recordkit.targets.records.spool import Spool, Spooled, SpoolPlan
from recordkit.targets.stream import MendedRecord, Stream, Writer


class Contents(msgspec.Struct):
    """What the records of a piece held. Each format notes what its target is going to ask."""

    labels: set[int] = set()
    unwritten: set[str] = set()
    traits: set[str] = set()
    unscaled: set[str] = set()
    """The unknown features of the copied records whose image was scaled."""
    highest_id: int = 0
    sizes: set[Size] = set()
    """Two are enough to know that they differ."""
    shortened: int = 0
    """The number of labels of which only the identity is kept."""
    columns: dict[str, Field] = {}
    unspooled: int = 0
    """The bytes of the images that were left in the input, to be fetched from there."""
    tags: bytearray = bytearray()
    """A few bytes for each record, in the order of the stream."""


class Receipt(msgspec.Struct):
    spooled: Spooled
    seen: Contents
    is_reused: bool = False


class _Saved(msgspec.Struct):
    """Kept beside a finished spool, for --resume."""

    fingerprint: str
    receipt: Receipt
    counts: Counts


@dataclass(frozen=True)
class SpoolWriter(Writer):
    schema: Schema | None
    """None keeps the records in the schema that they have."""
    spool: SpoolPlan
    resume: bool | None
    """None unless the piece can be resumed. Then it says whether one that an earlier run finished is taken."""

    @property
    def copies_payloads(self) -> bool:
        return self.schema is None

    @property
    def takes_batches(self) -> bool:
        """Whether sound records without a main image are copied as they are, and so need not pass `encode`."""
        return True

    def prepare(self, sample: Sample) -> Sample:
        return with_image_file(sample) if self.schema else sample

    def encode(self, mended: MendedRecord, stream: Stream, seen: Contents) -> bytes | None:
        """The payload, or None if the record was refused after all."""
        raise NotImplementedError

    def frame(self, payload: bytes, key: int | None, label: int | None, seen: Contents) -> bytes:
        raise NotImplementedError

    def size_as_stored(self, payload: bytes, key: int | None, label: int | None, seen: Contents) -> int | None:
        """Like `frame`, for a record that can be copied from the input later. None if it cannot after all."""
        raise NotImplementedError

    def note_batch(self, batch: Batch, seen: Contents) -> None:
        """Look at sound records without images, which are copied and never pass through `encode`."""

    def copied(self, mended: MendedRecord) -> bytes:
        return (mended.record.payload or b"") if is_unchanged(mended) else edited_payload(mended)

    def write(self, stream: Stream) -> Receipt:
        if self.resume is None:
            return self._write(stream)
        fingerprint, path = self._fingerprint(stream), f"{self.spool.path}.done"
        if self.resume and (saved := self._saved(path)) and saved.fingerprint == fingerprint:
            stream.counts = saved.counts
            return replace(saved.receipt, is_reused=True)
        if self.resume:
            storage.remove(path)
        receipt = self._write(stream)
        storage.sync([self.spool.path] if receipt.spooled.size else [])  # It must not outlive its spool in a power cut.
        storage.write_bytes(path, msgspec.msgpack.encode(_Saved(fingerprint, receipt, stream.counts)))
        return receipt

    def _write(self, stream: Stream) -> Receipt:
        def take(payload: bytes, offset: int | None, key: int | None, label: int | None = None) -> None:
            """`offset` is where the input has this very payload."""
            if offset is not None and self.spool.source and (size := self.size_as_stored(payload, key, label, seen)):
                spool.refer(offset, size)
            else:
                spool.add(self.frame(payload, key, label, seen))

        def take_batch(batch: Batch) -> None:
            self.note_batch(batch, seen)
            keys = batch.numbers if batch.has_keys else [None] * len(batch.payloads)
            list(map(take, batch.payloads, batch.offsets, keys))

        seen, stream.take_batch = Contents(), take_batch if self.takes_batches else None
        with Spool(self.spool) as spool:
            for mended in stream:
                if (payload := self.encode(mended, stream, seen)) is None:
                    continue
                record, sample = mended.record, mended.sample
                key = sample.key if record.payload is None else record.place.record
                take(payload, record.place.offset if payload is record.payload else None, key, sample.label)
                seen.labels.update([label for label, _ in sample.class_keys() if label is not None])
        return Receipt(spool.result(), seen)

    def _fingerprint(self, stream: Stream) -> str:
        """Covers the annotations, the options, and each file's size and time, so an equal one means equal bytes."""
        spool = dataclasses.replace(self.spool, path="")
        settings = (VERSION, limits.overrides(), repr(dataclasses.replace(self, spool=spool, resume=None)))
        return hashlib.sha256(ascii(settings).encode() + stream.describe_input()).hexdigest()

    def _saved(self, path: str) -> _Saved | None:
        with contextlib.suppress(msgspec.DecodeError):
            saved = msgspec.msgpack.decode(storage.read_bytes(path), type=_Saved) if storage.is_file(path) else None
            stored = storage.stat(self.spool.path)
            return saved if saved and saved.receipt.spooled.size == (stored.size if stored else 0) else None
        return None
