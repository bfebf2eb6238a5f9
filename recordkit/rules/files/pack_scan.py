"""What a scan of a .rec shows of its keys and labels. Several rules hold that against its index and side files."""

from __future__ import annotations

import math
from array import array
from typing import NamedTuple

from recordkit.containers import recordio
from recordkit.containers.files import RecordFile
from recordkit.containers.recordio import insightface
from recordkit.containers.recordio.index import header_id
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Evidence
from recordkit.schemas.batch import Origin, Record


class Range(NamedTuple):
    """A record with two labels and no image, which in InsightFace's layout gives a range of keys."""

    key: int
    offset: int
    start: float
    stop: float


class PackScan:
    """One pack's records, in file order."""

    def __init__(self, origin: Origin, file: RecordFile) -> None:
        self.origin, self.file = origin, file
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


class PackScans(Evidence):
    def __init__(self) -> None:
        self.packs: dict[str, PackScan] = {}

    def observe(self, batch: InspectedBatch) -> None:
        origin, records = batch.origin, batch.batch
        if origin.file is None or not origin.file.is_recordio:
            return
        scan = self.packs.get(origin.path) or self.packs.setdefault(origin.path, PackScan(origin, origin.file))

        def key_of(record: Record) -> int:
            key = record.place.record if records.has_keys else None
            return header_id(recordio.unpack(record.payload or b"")) if key is None else key

        keys, samples = list(map(key_of, records.records)), [record.sample for record in records.records]
        scan.keys.extend(keys)
        scan.offsets.extend([record.place.offset or 0 for record in records.records])
        scan.labels.extend([s.vector[0] if s.vector and s.objects is None else math.nan for s in samples])
        scan.damage += [(damage.place.offset or 0, damage.end) for damage in records.damage]
        for record in records.bookkeeping:
            if packed := recordio.unpack(record.payload or b""):
                scan.ranges.append(Range(key_of(record), record.place.offset or 0, packed.labels[0], packed.labels[1]))
        if 0 in keys:
            first = records.records[keys.index(0)]
            if (
                (packed := recordio.unpack(first.payload or b""))
                and packed.is_vector
                and origin.task == "classification"
            ):
                scan.first_labels = first.place.offset or 0, packed.labels

    def merge(self, other: PackScans, part: int, first_record: int) -> None:
        for path, more in other.packs.items():
            if (scan := self.packs.setdefault(path, more)) is not more:
                scan.offsets += more.offsets
                scan.keys += more.keys
                scan.labels += more.labels
                scan.ranges += more.ranges
                scan.damage += more.damage
                scan.first_labels = scan.first_labels or more.first_labels
