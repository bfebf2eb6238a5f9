"""Holding a shard's index, and the .lst beside a pack, against the records that they describe."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from recordkit import storage
from recordkit.containers.index_text import BadIndexError, read_pairs
from recordkit.core.findings import Located
from recordkit.core.sample import Defect, Location
from recordkit.core.text import plural, some_of, whole_number
from recordkit.rules.files.pack_scan import PackScan
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Tally
from recordkit.schemas.batch import Origin
from recordkit.schemas.packs import DETECTION_PACK

_LINES_THAT_TELL = 20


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


def index_defects(shard: ShardScan) -> Iterator[Located]:
    for path in () if shard.is_damaged else shard.origin.indexes:  # Damage has had its finding.
        if problem := _index_problem(path, shard):
            yield Location(path), Defect("bad-index", problem)


def _index_problem(path: str, shard: ShardScan) -> str | None:
    index, file, name = storage.stat(path), shard.origin.file, storage.name(shard.origin.path)
    try:
        offsets, sizes = np.concatenate([np.empty((0, 2), np.int64), *(read_pairs(index) if index else ())]).T
    except BadIndexError as error:
        return str(error).removeprefix(f"{path}: ")
    if len(offsets) != shard.records:
        return f"it lists {plural(len(offsets), 'record')}, and {name} has {shard.records:,}"
    order = np.argsort(offsets)
    edges = np.concatenate([[0], (offsets + sizes)[order]])
    covers_the_file = file and edges[-1] == file.stored.size and (edges[:-1] == offsets[order]).all()
    if not covers_the_file or int(offsets.sum()) != shard.offset_sum:
        return f"its offsets and sizes are not those of the records in {name}"
    return None


def list_defects(scan: PackScan) -> Iterator[Located]:
    """im2rec gives each record the index of its line as its key, and passes over images that it cannot read."""
    if not (path := scan.origin.image_list) or scan.damage:
        return
    listed = _listed_labels(path)
    stored = dict(zip(scan.keys, scan.labels, strict=True))
    shared = [key for key in stored if key in listed]
    wrong = [key for key in shared if not math.isnan(stored[key]) and stored[key] != np.float32(listed[key][0])]
    scan.has_other_list = bool(scan.header) or 2 * (len(shared) - len(wrong)) <= len(stored)
    if scan.has_other_list:
        return
    if scan.origin.task != "detection" and DETECTION_PACK.fits([listed[key] for key in shared[:_LINES_THAT_TELL]]):
        message = (
            f"the boxes of {storage.name(path)} were not packed, and each label is only the first number of its line. "
            "Pack the list again, with im2rec's --pack-label or with `recordkit pack`"
        )
        yield Location(scan.file.path), Defect("manifest-mismatch", message)
    for keys, problem in (
        (wrong, "have another label in the pack"),
        ([key for key in listed if key not in stored], "are not in the pack"),
        ([key for key in stored if key not in listed], "are in the pack, and not in this list"),
    ):
        if keys:
            message = f"{plural(len(keys), 'image')} {problem}: the keys {some_of(keys, len(keys))}"
            yield Location(path), Defect("manifest-mismatch", message, severity="warning")


def _listed_labels(path: str) -> dict[int, list[float]]:
    """The labels of each line that im2rec would read, by its index."""
    listed = {}
    for line in storage.read_bytes(path).replace(b"\0", b"").decode(errors="replace").splitlines():
        index, *labels = line.lstrip("\ufeff\ufffd").split("\t")[:-1] or [""]
        try:
            if labels and (key := whole_number(index.strip())) is not None:
                listed[key] = list(map(float, labels))
        except ValueError:
            continue
    return listed
