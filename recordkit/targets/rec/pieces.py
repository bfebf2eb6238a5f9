"""The work that makes one pack."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from recordkit.classes.relabel import corrected
from recordkit.containers.recordio.images import PackImages
from recordkit.core.errors import UsageError
from recordkit.core.numbers import random_order
from recordkit.schemas.packs import CLASS_PACK, DETECTION_PACK
from recordkit.sources.dataset import location
from recordkit.sources.parts import Part, SampleList
from recordkit.targets.checks import changes_images, checks_for
from recordkit.targets.rec.framing import PackedWriter
from recordkit.targets.rec.joining import NEEDS_IDENTITIES, Joiner
from recordkit.targets.records.spool import Numbers, SpoolPlan
from recordkit.targets.target import Job, Piece

PART_BYTES = 16 << 20
_PART_ITEMS = 2000
_SIZE_IF_UNKNOWN = 30_000


class PackPlanner:
    """A pack from one dataset is put in order before it is read. Any other is put in order after."""

    def __init__(self, job: Job, keeps_records: bool) -> None:
        self.job, self.keeps_records, self._spools = job, keeps_records, itertools.count(1)
        packs = (PackImages(file, strict=False) for file in job.inputs.readable_files if file.is_recordio)
        self._faces = {pack.file.path for pack in packs if pack.is_insightface}

    def plan(self, parts: Sequence[Part], pack: Joiner) -> list[Piece]:
        """Return the pieces of one pack, and set in `pack` how their results are to be joined."""
        keeps_order = pack.seed is None and not pack.is_insightface
        pack.keeps_ids = not pack.is_insightface and all(map(self._is_kept, parts))
        if len(parts) == 1 and isinstance(whole := parts[0], SampleList) and not self._needs_images(whole):
            pack.is_in_order, pack.keeps_keys = True, self._has_own_keys(whole) and keeps_order
            order = self._order(whole, pack)
            sizes = np.array([(s.image_file and s.image_file.size) or _SIZE_IF_UNKNOWN for s in whole.samples])[order]
            pack.expected_size = int(sizes.sum())
            runs = np.maximum(sizes, PART_BYTES // _PART_ITEMS).cumsum() // PART_BYTES
            starts = np.flatnonzero(np.diff(runs)) + 1
            return [self._piece(whole.take(rows), pack, None) for rows in np.split(order, starts)]
        is_alone = len({part.origin.path for part in parts}) == 1 and self.keeps_records and not self._faces
        pack.keeps_keys = is_alone and keeps_order and all(part.has_keys for part in parts)
        return [self._piece(run, pack, pack.seed) for part in parts for run in part.cut()]

    def _needs_images(self, whole: SampleList) -> bool:
        """Whether the classes of the output show only once images or masks are read."""
        classes = self.job.inputs.own_classes.get(whole.origin.path)
        return classes is not None and classes.task != self.job.inputs.task

    def _is_kept(self, part: Part) -> bool:
        """Whether the records are those of a pack, for the same task."""
        schema = part.origin.schema
        return (
            self.keeps_records and schema is not None and (schema.format, schema.task) == ("recordio", part.origin.task)
        )

    def _piece(self, part: Part, pack: Joiner, seed: int | None) -> Piece:
        job, has_boxes = self.job, self.job.inputs.task == "detection"
        policy, fixes = checks_for(job, part.origin)
        # MXNet must see an image turned as its boxes are. Those that were labelled for MXNet are packed as they come.
        is_for_mxnet = (
            any(s.vector for s in part.samples[:1]) if isinstance(part, SampleList) else part.file.is_recordio
        )
        fixes = dataclasses.replace(
            fixes, change_images=(has_boxes and not is_for_mxnet) or changes_images(job.settings)
        )
        is_source = policy.is_source and fixes.change_images
        policy = dataclasses.replace(policy, is_source=is_source, for_tensorflow=False, label_map=None)
        schema = None if self._is_kept(part) else DETECTION_PACK if has_boxes else CLASS_PACK
        spool = SpoolPlan.for_part(part, job.staging, next(self._spools), seed)
        is_face = part.origin.path in self._faces and not pack.is_insightface
        return Piece(part, PackedWriter(policy, fixes, schema, spool, None, is_face))

    def _has_own_keys(self, whole: SampleList) -> bool:
        """The indexes of a single .lst become the keys, as with im2rec."""
        keys = [sample.key for sample in whole.samples if sample.key is not None]
        if len(set(keys)) < len(keys):
            self.job.note(f"The indexes in {whole.origin.path} repeat, so the records are numbered anew.")
        return 0 < len(set(keys)) == len(keys)

    def _order(self, whole: SampleList, pack: Joiner) -> Numbers:
        samples = whole.samples
        if not pack.is_insightface:
            return np.arange(len(samples)) if pack.seed is None else random_order(len(samples), pack.seed)
        if any(s.label is None and s.label_name is None and not s.defects for s in samples):
            raise UsageError(NEEDS_IDENTITIES)
        if corrections := self.job.inputs.corrections.get(whole.origin.path):
            samples = [corrected(sample, corrections.get(location(sample).identity)) for sample in samples]
        relabel = self.job.inputs.relabel_for(whole, False)
        return np.argsort([(relabel(sample) if relabel else sample).label or 0 for sample in samples], kind="stable")
