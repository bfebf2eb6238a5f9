"""The rules about what a batch size leads to."""

from __future__ import annotations

import math
import os
import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from recordkit.core.findings import Located
from recordkit.core.sample import Location
from recordkit.core.text import byte_size
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Evidence, Observations, Rule
from recordkit.rules.subjects import ALL_RECORDS, BATCH_SIZE, IMAGES

SHARED_MEMORY = "/dev/shm"
_PREFETCHED_BATCHES = 2  # For each worker, by the DataLoader's default.


@dataclass
class Volume(Evidence):
    """How many records each split has, and how large their images are."""

    records: Counter[str | None] = field(default_factory=Counter)
    images: int = 0
    pixels: int = 0

    def observe(self, batch: InspectedBatch) -> None:
        self.records[batch.origin.split] += len(batch)
        sizes = [info.size for record in batch.records if (info := record.picture.info)] if batch.origin.task else []
        self.images += len(sizes)
        self.pixels += sum(map(math.prod, sizes))

    def merge(self, other: Volume, part: int, first_record: int) -> None:
        self.records.update(other.records)
        self.images += other.images
        self.pixels += other.pixels


class LastBatchOfOne(Rule):
    name = "last-batch-of-one"
    severity = "warning"
    finds = "With `--batch-size`, a record count that leaves one record for the last batch."
    symptom = "Batch normalisation raises at the end of the first epoch."
    fix = "Pass `drop_last=True` to the DataLoader, or `drop_remainder=True` to `batch`."
    errors = ("Expected more than 1 value per channel when training",)
    subject = ALL_RECORDS
    needs = BATCH_SIZE
    evidence = (Volume,)

    def finish(self, seen: Observations) -> Iterator[Located]:
        by_split, size = seen[Volume].records, seen.policy.batch_size or 1
        # Batch normalisation needs two records only in training, so val and test count only if they are all there is.
        for records in [by_split[split] for split in ("train", None) if split in by_split] or by_split.values():
            if size > 1 and records % size == 1:
                message = f"{records:,} records in batches of {size} leave a last batch of one; use drop_last"
                yield Location(seen.first_path), self.defect(message)


class SharedMemory(Rule):
    name = "shared-memory"
    severity = "warning"
    finds = (
        "With `--batch-size`, a DataLoader's waiting batches would not fit in this machine's /dev/shm, if they are "
        "float32 at the images' stored size."
    )
    symptom = "Loader workers die with a bus error."
    fix = "Start the container with a larger `--shm-size`, use fewer workers, or resize before batching."
    errors = ("DataLoader worker (pid ...) is killed by signal: Bus error", "unable to write to file </torch_...>")
    subject = IMAGES
    needs = BATCH_SIZE
    evidence = (Volume,)

    def could_find_anything(self, seen: Observations) -> bool:
        """Systems without /dev/shm do not cap shared memory in this way."""
        return os.path.isdir(SHARED_MEMORY)

    def finish(self, seen: Observations) -> Iterator[Located]:
        if not self.could_find_anything(seen):
            return
        volume, size = seen[Volume], seen.policy.batch_size or 1
        available = shutil.disk_usage(SHARED_MEMORY).total
        batches = seen.policy.loader_workers * _PREFETCHED_BATCHES
        needed = batches * size * volume.pixels / max(volume.images, 1) * 3 * 4
        if needed > available:
            message = (
                f"{batches} batches of {size} float32 images at their stored size take {byte_size(needed)}, and "
                f"{SHARED_MEMORY} holds {byte_size(available)}; use --shm-size={int(needed * 1.5 / 2**30) + 1}g"
            )
            yield Location(seen.first_path), self.defect(message)
