"""The work that makes one series of shards."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recordkit import storage
from recordkit.core.text import whole_number
from recordkit.layout import manifest
from recordkit.options.shared import KEYPOINTS, MASKS, RESUME, SEED
from recordkit.rules.policy import Fixes, Policy
from recordkit.schemas.batch import Origin
from recordkit.schemas.schema import KeypointNames, Schema
from recordkit.sources.chosen import Chosen
from recordkit.sources.parts import ByteRange, Part, SampleList
from recordkit.targets.checks import checks_for
from recordkit.targets.numbering import OutputClasses
from recordkit.targets.options import SHUFFLE
from recordkit.targets.shards import series as planning
from recordkit.targets.shards.options import COMPRESSION
from recordkit.targets.shards.writer import Receipt, ShardWriter, SpoolWriter, gather_shard
from recordkit.targets.spool import Places, SpoolPlan, merged_order
from recordkit.targets.target import Job, Piece, Written


@dataclass
class SeriesPlanner:
    """A series from one dataset is dealt into shards and written in one pass. Any other goes through spools."""

    job: Job
    inputs: Chosen
    schema: Schema
    is_copied: bool
    classes: OutputClasses
    keypoint_names: KeypointNames
    highest_id: int
    """The highest of the source ids that are in use."""
    spools: int = 0

    def plan(self, parts: Sequence[Part], entry: manifest.Series) -> list[Piece]:
        """Return the pieces of one series, and note its source ids in the manifest's `entry`."""
        lists = [part for part in parts if isinstance(part, SampleList)]
        by_dataset = [
            [sample for part in own for sample in part.samples]
            for _, own in itertools.groupby(lists, lambda part: part.origin.path)
        ]
        samples = [sample for own in by_dataset for sample in own]
        ids = planning.source_ids(by_dataset, self.highest_id)
        self.highest_id = max([self.highest_id, *(number for number in ids if number < planning.HUGE_ID)])
        given = [number for number, sample in zip(ids, samples, strict=True) if whole_number(sample.image_id) != number]
        entry.highest_source_id, entry.numbered = max(ids, default=0), (given[0], given[-1]) if given else None
        if len(by_dataset) == 1 and len(lists) == len(parts):
            return self._dealt(SampleList(lists[0].origin, samples), ids)
        remaining = iter(ids)
        return [
            self._spooled(
                part,
                self._new_ids(part)
                if isinstance(part, ByteRange)
                else list(itertools.islice(remaining, len(part.samples))),
            )
            for part in parts
        ]

    def staged_shards(self, pieces: Sequence[Written], series: str) -> list[manifest.Shard]:
        """The shards of a series whose pieces are written."""
        job = self.job
        if all(isinstance(piece.receipt, Receipt) for piece in pieces):
            return [piece.receipt.shard for piece in pieces if piece.receipt.shard.records]
        spools = [piece.receipt.spooled for piece in pieces]
        places, order = Places.of(spools), merged_order(spools, self._seed)
        shares = np.array_split(order, planning.shard_count(places.size, len(places), job.settings)) if places else []
        tasks = [(storage.join(job.staging, f"{series}.{n}"), places.at(share)) for n, share in enumerate(shares)]
        return list(job.runner.map(functools.partial(gather_shard, job.settings[COMPRESSION]), tasks, "Writing shards"))

    @property
    def _seed(self) -> int | None:
        return None if self.job.settings[SHUFFLE] is False else self.job.settings[SEED]

    def _dealt(self, whole: SampleList, ids: Sequence[int]) -> list[Piece]:
        job, pieces = self.job, []
        common = (*self._checks(whole.origin), self.schema, self.classes.numbering, self.keypoint_names)
        storing = (job.settings[COMPRESSION], job.staging, job.settings[RESUME], repr(self.inputs.recast_of(whole)))
        for positions in planning.deal(whole.samples, self.schema.is_detection, job.settings):
            members, member_ids = [whole.samples[index] for index in positions], [ids[index] for index in positions]
            pieces.append(Piece(SampleList(whole.origin, members), ShardWriter(*common, member_ids, *storing, members)))
        return pieces

    def _spooled(self, part: Part, ids: Sequence[int]) -> Piece:
        self.spools += 1
        plan = SpoolPlan.for_part(part, self.job.staging, self.spools, self._seed)
        schema, numbering = None if self._is_kept(part.origin) else self.schema, self.classes.numbering
        numbering = numbering if schema else dataclasses.replace(numbering, fills_in=False)
        return Piece(part, SpoolWriter(*self._checks(part.origin), schema, numbering, self.keypoint_names, ids, plan))

    def _new_ids(self, part: ByteRange) -> range:
        count = 0 if part.only is None or self._is_kept(part.origin) else len(part.only)
        self.highest_id += count
        return range(self.highest_id - count + 1, self.highest_id + 1)

    def _is_kept(self, origin: Origin) -> bool:
        """Whether the records stay in the schema that they have."""
        return origin.file is not None and (self.is_copied or origin.schema == self.schema)

    def _checks(self, origin: Origin) -> tuple[Policy, Fixes]:
        settings, labels = self.job.settings, self.classes.labels
        policy, fixes = checks_for(settings, origin)
        policy = dataclasses.replace(
            policy,
            for_tensorflow=True,
            first_label=self.schema.first_label,
            label_map=labels if labels.names else None,
            own_classes=None,
            keypoints=len(self.keypoint_names[""]) if settings[KEYPOINTS] and self.keypoint_names else None,
            masks="where present" if origin.file and not settings[MASKS] else policy.masks,
        )
        return policy, dataclasses.replace(fixes, to_rgb=not self._is_kept(origin))
