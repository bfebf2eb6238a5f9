"""The work that makes one series of shards."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from recordkit import storage
from recordkit.containers import tfrecord
from recordkit.core.numbers import random_order
from recordkit.core.sample import Sample
from recordkit.layout import manifest
from recordkit.options.shared import KEYPOINTS, MASKS, RESUME
from recordkit.schemas.batch import Origin
from recordkit.schemas.schema import KeypointNames, Schema
from recordkit.sources.parts import Part, SampleList
from recordkit.targets import pictures
from recordkit.targets.checks import MAX_SIDE, checks_for
from recordkit.targets.options import COMPRESSION
from recordkit.targets.records.series import SeriesPlanner, in_shards, places_of, shard_count
from recordkit.targets.records.spool import Numbers, Places, SpoolPlan
from recordkit.targets.shards.framing import ExampleWriter, gather_shard
from recordkit.targets.target import Job, Piece, Written

_MOST_RECORDS_IN_A_PIECE = 4000
"""A shard of more is written in several pieces, so that small images keep all workers busy."""


class ShardPlanner(SeriesPlanner):
    """A series from one dataset is dealt into shards before it is read. Any other is put in order after."""

    def __init__(self, job: Job, highest_id: int, schema: Schema, is_copied: bool, points: KeypointNames) -> None:
        super().__init__(job, highest_id)
        self.schema, self.is_copied, self.keypoint_names = schema, is_copied, points
        self.dealt: dict[str, list[int]] = {}
        """For each series that was dealt, how many pieces make each shard."""
        self._dealt_pieces = itertools.count(1)

    def plan(self, name: str, parts: Sequence[Part], entry: manifest.Series) -> list[Piece]:
        """It also puts the source ids into the series' entry."""
        ids, entry.numbered = self.source_ids(parts)
        entry.highest_source_id = int(ids.max(initial=0))
        if len(parts) == 1 and isinstance(whole := parts[0], SampleList):
            max_side = self.job.settings[MAX_SIDE]
            sizes = np.array([_expected_size(sample, max_side) for sample in whole.samples])
            shards = [self._pieces_of_shard(whole, rows, ids, sizes) for rows in _deal(whole, sizes, self.job)]
            self.dealt[name] = list(map(len, shards))
            return list(itertools.chain(*shards))
        return [self._piece(*piece, resume=None) for piece in self.cut(parts, ids, self._is_kept)]

    def staged_shards(self, name: str, written: Sequence[Written]) -> list[manifest.Shard]:
        """The shards of a series whose pieces are written."""
        job, remaining, shards = self.job, iter(written), dict[int, manifest.Shard]()
        places: dict[int, Places] = {} if name in self.dealt else dict(enumerate(in_shards(written, job)))
        for number, count in enumerate(self.dealt.get(name, ())):
            pieces = list(itertools.islice(remaining, count))
            records, receipt = places_of(pieces), pieces[0].receipt
            spool = cast(ExampleWriter, pieces[0].piece.writer).spool
            if len(records) and spool.is_whole_file:
                digest = tfrecord.digest(receipt.seen.tags)
                shards[number] = manifest.Shard(storage.name(spool.path), len(records), receipt.spooled.size, digest)
            elif len(records):
                places[number] = records
        tasks = [(storage.join(job.staging, f"{name}.{number}"), records) for number, records in places.items()]
        gather = functools.partial(gather_shard, job.settings[COMPRESSION])
        shards |= zip(places, list(job.runner.map(gather, tasks, "Writing shards")), strict=True)
        return [shards[number] for number in sorted(shards)]

    def _pieces_of_shard(self, whole: SampleList, rows: Numbers, ids: Numbers, sizes: NDArray[Any]) -> list[Piece]:
        job, pieces = self.job, []
        # In a bucket, joining pieces would mean sending each byte three times.
        count = 1 if storage.is_remote(job.staging) else 1 + len(rows) // _MOST_RECORDS_IN_A_PIECE
        for run in np.array_split(rows, count):
            part, path = whole.take(run), storage.join(job.staging, f"piece-{next(self._dealt_pieces)}")
            spool = SpoolPlan(path, expected_size=int(sizes[run].sum()))
            if count == 1:
                spool = dataclasses.replace(spool, is_whole_file=True, compression=job.settings[COMPRESSION])
            pieces.append(self._piece(part, ids[run].tolist(), spool, job.settings[RESUME]))
        return pieces

    def _is_kept(self, origin: Origin) -> bool:
        """Whether the records stay in the schema that they have."""
        return origin.file is not None and (
            self.is_copied or (origin.schema == self.schema and self.schema.is_writable)
        )

    def _piece(self, part: Part, ids: Sequence[int], spool: SpoolPlan, resume: bool | None) -> Piece:
        settings, origin, is_kept = self.job.settings, part.origin, self._is_kept(part.origin)
        policy, fixes = checks_for(self.job, origin)
        policy = dataclasses.replace(
            policy,
            for_tensorflow=True,
            keypoints=len(self.keypoint_names[""]) if settings[KEYPOINTS] and self.keypoint_names else None,
            masks="where present" if origin.file and not settings[MASKS] else policy.masks,
        )
        fixes, schema = dataclasses.replace(fixes, to_rgb=not is_kept), None if is_kept else self.schema
        fixes, scaler = pictures.divide_work(fixes, origin.schema) if is_kept else (fixes, None)
        return Piece(part, ExampleWriter(policy, fixes, schema, spool, resume, ids, scaler, self.keypoint_names))


def _deal(whole: SampleList, sizes: NDArray[Any], job: Job) -> list[Numbers]:
    """The rows of each shard. Those that will be refused are dealt last, so that no shard is empty."""
    order = np.arange(len(sizes)) if job.seed is None else random_order(len(sizes), job.seed)
    is_likely = np.ones(len(sizes), bool) if whole.is_likely is None else whole.is_likely
    likely, others = order[is_likely[order]], order[~is_likely[order]]
    count = shard_count(float(sizes[likely].sum()), len(likely), job.settings)
    if job.seed is None:
        return np.split(order, [likely[len(likely) * shard // count] for shard in range(1, count)])
    return [np.concatenate([likely[shard::count], others[shard::count]]) for shard in range(count)]


def _expected_size(sample: Sample, max_side: int | None) -> float:
    size = sample.image_file.size if sample.image_file else 0
    if max_side and (longest := max(sample.width or 0, sample.height or 0)) > max_side:
        return size * (max_side / longest) ** 2
    return size
