"""Writing one shard."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from recordkit import storage
from recordkit.containers import tfrecord
from recordkit.containers.compression import Compression
from recordkit.core import limits
from recordkit.core.sample import Defect, Object, Sample
from recordkit.core.text import valid_unicode
from recordkit.core.version import VERSION
from recordkit.layout import manifest
from recordkit.schemas.schema import KeypointNames, Schema
from recordkit.targets.counts import Counts
from recordkit.targets.target import Stream, Writer


class Receipt(msgspec.Struct):
    """Saved beside a finished shard, for `--resume`. The shard's `file` is its name in the staging folder."""

    shard: manifest.Shard
    counts: Counts
    labels: list[int]
    is_reused: bool = False


@dataclass(frozen=True)
class ShardWriter(Writer):
    schema: Schema
    compression: Compression | None
    renames: dict[str, str]
    keypoint_names: KeypointNames
    staging: str
    resume: bool
    samples: Sequence[Sample] = field(default=(), repr=False)
    """Those of the piece, in order, like `source_ids`."""
    source_ids: Sequence[int] = ()

    def prepare(self, sample: Sample) -> Sample:
        ids = self.policy.label_map.ids if self.policy.label_map else {}

        def numbered(thing: Object) -> Object:
            name = self.renames.get(thing.name or "", thing.name)
            label = ids.get(name or "")
            return thing if (label, name) == (thing.label, thing.name) else replace(thing, label=label, name=name)

        return replace(sample, objects=sample.objects and [numbered(thing) for thing in sample.objects])

    def write(self, stream: Stream) -> Receipt:
        name = self._fingerprint()
        path = storage.join(self.staging, name)
        if self.resume and (receipt := _saved_receipt(path)):
            stream.counts = receipt.counts
            return replace(receipt, counts=Counts(), is_reused=True)
        labels: set[int] = set()
        with storage.open_output(path, sum(s.image_file.size for s in self.samples if s.image_file)) as write:
            writer = tfrecord.Writer(write, self.compression)
            for mended in stream:
                sample = mended.sample
                # The stream has counted every record before this one, whether it was written or refused.
                sample.image_id = str(self.source_ids[stream.counts.records])
                sample.name = valid_unicode(sample.name or "")
                payload = self.schema.encode(sample, self.keypoint_names)
                if limits.is_over_record_limit(len(payload)):
                    stream.refuse(Defect("record-too-large", limits.describe_record_limit(len(payload))))
                    continue
                writer.write(payload)
                labels.update([thing.label or 0 for thing in sample.objects or ()])
            writer.finish()
        shard = manifest.Shard(name, writer.records, writer.size, tfrecord.digest(writer.crcs))
        receipt = Receipt(shard, stream.counts, sorted(labels))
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
