"""The work that makes one series of shards."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from recordkit import storage
from recordkit.containers import tfrecord
from recordkit.layout import manifest
from recordkit.options.shared import KEYPOINTS, MASKS, RESUME, SEED
from recordkit.schemas.batch import Origin
from recordkit.schemas.schema import KeypointNames, Schema
from recordkit.sources.parts import Part, SampleList
from recordkit.targets import pictures
from recordkit.targets.checks import checks_for
from recordkit.targets.options import SHUFFLE
from recordkit.targets.records.spool import Numbers, Places, SpoolPlan, merged_order
from recordkit.targets.shards import series as planning
from recordkit.targets.shards.framing import ExampleWriter, gather_shard
from recordkit.targets.shards.options import COMPRESSION
from recordkit.targets.target import Job, Piece, Written

_MOST_RECORDS_IN_A_PIECE = 4000
"""A shard of more is written in several pieces, so that small images keep all workers busy."""


@dataclass
class Series:
    entry: manifest.Series
    """Still without its shards."""
    pieces: list[Piece] = field(default_factory=list)
    shards: list[int] | None = None
    """How many pieces make each shard, if the records were dealt into shards before they were read."""


@dataclass
class SeriesPlanner:
    """A series from one dataset is put in order before it is read. Any other is put in order after."""

    job: Job
    schema: Schema
    is_copied: bool
    keypoint_names: KeypointNames
    highest_id: int
    """The highest of the source ids that are in use."""
    _shuffled_pieces: int = 0
    _dealt_pieces: int = 0

    def plan(self, parts: Sequence[Part], series: Series) -> None:
        lists = [part for part in parts if isinstance(part, SampleList)]
        ids, series.entry.numbered = planning.source_ids(lists, self.highest_id)
        series.entry.highest_source_id = int(ids.max(initial=0))
        self.highest_id = int(ids[ids < planning.HUGE_ID].max(initial=self.highest_id))
        if len(lists) == len(parts) == 1:
            self._deal(lists[0], ids, series)
            return
        for part in (some for whole in parts for some in whole.cut()):
            own: Sequence[int] = ()
            if isinstance(part, SampleList):
                own, ids = ids[: len(part.samples)].tolist(), ids[len(part.samples) :]
            elif part.count and not self._is_kept(part.origin):
                own = range(self.highest_id + 1, self.highest_id + 1 + part.count)
                self.highest_id += len(own)
            self._shuffled_pieces += 1
            spool = SpoolPlan.for_part(part, self.job.staging, self._shuffled_pieces, self._seed)
            series.pieces.append(self._piece(part, own, spool, None))

    def staged_shards(self, name: str, series: Series, written: Sequence[Written]) -> list[manifest.Shard]:
        """The shards of a series whose pieces are written."""
        job, spools = self.job, [own.receipt.spooled for own in written]
        plans = [own.piece.writer.spool for own in written]  # type: ignore[attr-defined]
        shards: dict[int, manifest.Shard] = {}
        places: dict[int, Places] = {}
        if series.shards is not None:
            for number, (end, count) in enumerate(zip(np.cumsum(series.shards).tolist(), series.shards, strict=True)):
                own = Places.of(plans[end - count : end], spools[end - count : end])
                if len(own) and plans[end - 1].is_whole_file:
                    digest = tfrecord.digest(written[end - 1].receipt.seen.tags)
                    shards[number] = manifest.Shard(
                        storage.name(plans[end - 1].path), len(own), spools[end - 1].size, digest
                    )
                elif len(own):
                    places[number] = own
        elif spools and len(every := Places.of(plans, spools)):
            count = planning.shard_count(every.size, len(every), job.settings)
            places = dict(enumerate(map(every.at, np.array_split(merged_order(spools, self._seed), count))))
        tasks = [(storage.join(job.staging, f"{name}.{number}"), own) for number, own in places.items()]
        gather = functools.partial(gather_shard, job.settings[COMPRESSION])
        shards |= zip(places, list(job.runner.map(gather, tasks, "Writing shards")), strict=True)
        return [shards[number] for number in sorted(shards)]

    @property
    def is_shuffled(self) -> bool:
        return self.job.settings[SHUFFLE] is not False

    @property
    def _seed(self) -> int | None:
        return self.job.settings[SEED] if self.is_shuffled else None

    def _deal(self, whole: SampleList, ids: Numbers, series: Series) -> None:
        job, series.shards = self.job, []
        for rows in planning.deal(whole, job.settings):
            # In a bucket, joining pieces would mean sending each byte three times.
            runs = np.array_split(
                rows, 1 if storage.is_remote(job.staging) else 1 + len(rows) // _MOST_RECORDS_IN_A_PIECE
            )
            series.shards.append(len(runs))
            for run in runs:
                self._dealt_pieces += 1
                part, path = whole.take(run), storage.join(job.staging, f"piece-{self._dealt_pieces}")
                spool = SpoolPlan(path, expected_size=sum(s.image_file.size for s in part.samples if s.image_file))
                if len(runs) == 1:
                    spool = dataclasses.replace(spool, is_whole_file=True, compression=job.settings[COMPRESSION])
                series.pieces.append(self._piece(part, ids[run].tolist(), spool, job.settings[RESUME]))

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
        return Piece(part, ExampleWriter(policy, fixes, schema, spool, resume, self.keypoint_names, ids, scaler))
