"""What a scan of a .rec shows of its keys and labels. Several rules hold that against its index and side files."""

from __future__ import annotations

import math
from array import array
from dataclasses import dataclass
from typing import NamedTuple, cast

from recordkit.containers import recordio
from recordkit.containers.files import RecordFile
from recordkit.containers.recordio import insightface
from recordkit.containers.recordio.index import header_id
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Tally
from recordkit.schemas.batch import Record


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
