"""What TFRecord and Parquet share: each split is a series of shards, whose records have source ids."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, cast

import numpy as np

from recordkit import storage
from recordkit.core.text import plural, whole_number
from recordkit.options.option import Settings
from recordkit.rules.annotation_files.faults import SplitMissing
from recordkit.schemas.batch import Origin
from recordkit.sources.parts import Part, SampleList
from recordkit.targets.options import SHARDS
from recordkit.targets.records.spool import Numbers, Places, SpoolPlan, merged_order
from recordkit.targets.records.writer import Contents, SpoolWriter
from recordkit.targets.target import Job, Target, Written

SHARD_BYTES = 128_000_000
MOST_SHARDS = 99_999
HUGE_ID = 1 << 62
"""Ids from here on are hashes, and running numbers need not follow them."""


class SeriesTarget(Target):
    unit: ClassVar[str] = "record"
    names: dict[str, str]
    """The name of each split's series."""

    @property
    def seen(self) -> list[Contents]:
        return [written.receipt.seen for written in self.written]

    def written_series(self) -> dict[str, list[Written]]:
        """The pieces of each split of which a record is left. The others are reported."""
        series, classes, names = {}, [], self.inputs.classes.labels.names
        for split, pieces in self.written_by_split().items():
            classes.append({(label, names.get(label)) for piece in pieces for label in piece.receipt.seen.labels})
            if any(piece.counts.written for piece in pieces):
                series[split] = pieces
            else:
                message = f"{self.names[split]}: no image is left, so the split has no shard"
                self.job.find(SplitMissing().defect(message))
        self.report_classes_not_in_val(classes)
        return series

    def describe_series(self, name: str, records: int, shards: int, pattern: str) -> None:
        entry = {"name": name, "records": records, "shards": shards}
        pattern = storage.join(storage.escape(self.job.folder), pattern)
        self.job.report.details.setdefault("series", []).append(entry | {"pattern": pattern})

    def summary(self) -> Iterator[tuple[str, str]]:
        for series in self.job.report.details["series"]:
            yield series["name"], f"{series['pattern']} ({plural(series['records'], self.unit)})"


class SeriesPlanner:
    """It gives out the source ids and the spools of all series of a job."""

    def __init__(self, job: Job, highest_id: int) -> None:
        self.job, self._highest_id, self._spools = job, highest_id, itertools.count(1)

    def source_ids(self, parts: Sequence[Part]) -> tuple[Numbers, tuple[int, int] | None]:
        """A dataset's own id where it is a number that no earlier dataset has, else a running number after all in use.

        It also gives the first and the last of those running numbers.
        """
        ids, lists = np.zeros(0, np.int64), (part for part in parts if isinstance(part, SampleList))
        for _, of_dataset in itertools.groupby(lists, lambda part: part.origin.path):
            numbers = (whole_number(sample.image_id) for part in of_dataset for sample in part.samples)
            stated = np.array([-1 if number is None else number for number in numbers], np.int64)
            ids = np.concatenate([ids, np.where(np.isin(stated, ids), -1, stated) if len(ids) else stated])
        self._highest_id = int(ids[ids < HUGE_ID].max(initial=self._highest_id))
        ids[ids < 0] = running = self._running_numbers(int((ids < 0).sum()))
        return ids, (running[0], running[-1]) if running else None

    def cut(
        self, parts: Sequence[Part], ids: Numbers, keeps_ids: Callable[[Origin], bool] = lambda origin: False
    ) -> Iterator[tuple[Part, Sequence[int], SpoolPlan]]:
        """The pieces of a series that is put in order after it is read. `ids` are those of its datasets."""
        for part in (run for whole in parts for run in whole.cut()):
            if isinstance(part, SampleList):
                of_part, ids = ids[: len(part.samples)].tolist(), ids[len(part.samples) :]
            else:
                of_part = self._running_numbers(0 if keeps_ids(part.origin) else part.count or 0)
            yield part, of_part, SpoolPlan.for_part(part, self.job.staging, next(self._spools), self.job.seed)

    def _running_numbers(self, count: int) -> range:
        self._highest_id += count
        return range(self._highest_id - count + 1, self._highest_id + 1)


def shard_count(size: float, records: int, settings: Settings) -> int:
    return max(1, min(settings[SHARDS] or round(size / SHARD_BYTES), records, MOST_SHARDS))


def places_of(written: Sequence[Written]) -> Places:
    plans = [cast(SpoolWriter, done.piece.writer).spool for done in written]
    return Places.of(plans, [done.receipt.spooled for done in written])


def in_shards(written: Sequence[Written], job: Job, count: int | None = None) -> list[Places]:
    """The records of these pieces in the order of the output, cut into shards."""
    every, order = places_of(written), merged_order([done.receipt.spooled for done in written], job.seed)
    size = every.size + sum(done.receipt.seen.unspooled for done in written)
    return list(map(every.at, np.array_split(order, count or shard_count(size, len(every), job.settings))))
