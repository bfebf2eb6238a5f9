"""What the scan of a pack or a shard shows. Several rules hold that against its index and side files."""

from __future__ import annotations

import hashlib
import math
from array import array
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from recordkit.containers import recordio
from recordkit.containers.files import RecordFile
from recordkit.containers.recordio import insightface
from recordkit.containers.recordio.index import header_id
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Tally
from recordkit.schemas.batch import Origin, Record


class Range(NamedTuple):
    """A record with two labels and no image, which in InsightFace's layout gives a range of keys."""

    key: int
    offset: int
    start: float
    stop: float


@dataclass(eq=False)
class PackScan(Tally):
    """One pack's records, in file order."""

    def __post_init__(self) -> None:
        self.file = cast(RecordFile, self.origin.file)
        self.offsets, self.keys, self.labels = array("q"), array("q"), array("f")
        """The offset, key and label of each image. The label is NaN where it is no class."""
        self.ranges: list[Range] = []
        self.damage: list[tuple[int, int]] = []
        self.has_other_list = False
        """Whether the .lst of its name has turned out to describe something else."""
        self.first_labels: tuple[int, tuple[float, ...]] | None = None
        """The offset and labels of an image at key 0 that has a list of them."""

    @property
    def header(self) -> Range | None:
        """InsightFace's record 0, if there is one."""
        return next((entry for entry in self.ranges if entry.key == 0 and insightface.is_header(entry[2:])), None)

    @staticmethod
    def group_of(batch: InspectedBatch) -> str | None:
        return batch.origin.path if batch.origin.format == "recordio" else None

    def observe(self, batch: InspectedBatch) -> None:
        records = batch.batch

        def key_of(record: Record) -> int:
            key = record.place.record if records.has_keys else None
            return header_id(recordio.unpack(record.payload or b"")) if key is None else key

        keys, samples = list(map(key_of, records.records)), [record.sample for record in records.records]
        self.keys.extend(keys)
        self.offsets.extend([record.place.offset or 0 for record in records.records])
        self.labels.extend([s.vector[0] if s.vector and s.objects is None else math.nan for s in samples])
        self.damage += [(damage.place.offset or 0, damage.end) for damage in records.damage]
        for record in records.bookkeeping:
            if packed := recordio.unpack(record.payload or b""):
                self.ranges.append(Range(key_of(record), record.place.offset or 0, packed.labels[0], packed.labels[1]))
        if 0 in keys and self.origin.task == "classification":
            first = records.records[keys.index(0)]
            if (packed := recordio.unpack(first.payload or b"")) and packed.is_vector:
                self.first_labels = first.place.offset or 0, packed.labels

    def merge(self, other: PackScan, part: int, first_record: int) -> None:
        self.offsets += other.offsets
        self.keys += other.keys
        self.labels += other.labels
        self.ranges += other.ranges
        self.damage += other.damage
        self.first_labels = self.first_labels or other.first_labels


def is_listed(origin: Origin) -> bool:
    return origin.listed is not None or origin.contents.stated_records is not None


@dataclass(eq=False)
class ShardScan(Tally):
    """The sums of a file that has an index, or that a manifest or TFDS lists."""

    records: int = 0
    offset_sum: int = 0
    """It stands for all the offsets, which then need not be kept."""
    is_damaged: bool = False
    checksums: bytearray = field(default_factory=bytearray)
    digest: Any = None
    """The driver hashes the checksums as they come, so that it need not keep them."""

    @staticmethod
    def group_of(batch: InspectedBatch) -> str | None:
        return batch.origin.path if batch.origin.indexes or is_listed(batch.origin) else None

    def observe(self, batch: InspectedBatch) -> None:
        self.records += len(batch)
        self.offset_sum += sum(batch.batch.offsets)
        self.is_damaged |= bool(batch.batch.damage)
        self.checksums += batch.batch.checksums

    def merge(self, other: ShardScan, part: int, first_record: int) -> None:
        self.records += other.records
        self.offset_sum += other.offset_sum
        self.is_damaged |= other.is_damaged
        self.digest = self.digest or hashlib.sha256()
        self.digest.update(other.checksums)
