"""The work that makes one pack."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from recordkit.containers.recordio.images import PackImages
from recordkit.core.errors import UsageError
from recordkit.core.numbers import permutation
from recordkit.core.sample import Sample
from recordkit.schemas.packs import CLASS_PACK, DETECTION_PACK
from recordkit.sources.chosen import Chosen
from recordkit.sources.parts import ByteRange, Part, SampleList
from recordkit.targets.checks import changes_images, checks_for
from recordkit.targets.numbering import OutputClasses
from recordkit.targets.options import LABEL_MAP
from recordkit.targets.rec.joining import NEEDS_IDENTITIES, Joiner
from recordkit.targets.rec.writer import PartWriter
from recordkit.targets.spool import SpoolPlan
from recordkit.targets.target import Job, Piece

PART_BYTES = 16 << 20
_PART_ITEMS = 2000
_SIZE_IF_UNKNOWN = 30_000


@dataclass
class PackPlanner:
    """Loose images are put in order before they are read. Records are read as they lie, and put in order after."""

    job: Job
    inputs: Chosen
    classes: OutputClasses
    spools: int = 0

    def __post_init__(self) -> None:
        packs = [PackImages(file, strict=False) for file in self.inputs.files if file.is_recordio and not file.defect]
        packs += [dataset.pack for dataset in self.inputs.datasets if dataset.pack]
        self._faces = {pack.file.path for pack in packs if pack.is_insightface}

    def plan(self, parts: Sequence[Part], pack: Joiner) -> list[Piece]:
        """Return the pieces of one pack, and set in `pack` how their results are to be joined."""
        ranges = [part for part in parts if isinstance(part, ByteRange)]
        lists = [part for part in parts if isinstance(part, SampleList)]
        samples = [sample for part in lists for sample in part.samples]
        is_alone = len({part.origin.path for part in parts}) == 1
        keeps_order = pack.seed is None and not pack.is_insightface
        pack.expected_size = sum(map(_size_of, samples)) + sum(_size_of_range(part) for part in ranges)
        pack.keeps_ids = not pack.is_insightface and all(self._is_kept(part) for part in parts)
        pack.is_in_order = bool(lists) and not ranges and not self.inputs.recasts
        if not pack.is_in_order:
            is_indexed = len(ranges) == len(parts) and all(part.index is not None for part in ranges)
            pack.keeps_keys = is_alone and keeps_order and is_indexed and not self._faces
            return [self._piece(part, pack, pack.seed) for part in parts]
        pack.keeps_keys = is_alone and self._has_own_keys(lists[0], samples) and keeps_order
        if not pack.is_insightface:
            self._keep_only_identities(samples, pack)
        # A million names would go with each piece.
        origin = dataclasses.replace(lists[0].origin, label_map=None)
        return [self._piece(SampleList(origin, some), pack, None) for some in _cut(self._ordered(samples, pack))]

    def _is_kept(self, part: Part) -> bool:
        """Whether the records are those of a pack, for the same task."""
        schema = part.origin.schema
        return schema is not None and schema.format == "recordio" and schema.task == self.inputs.task

    def _piece(self, part: Part, pack: Joiner, seed: int | None) -> Piece:
        settings, has_boxes = self.job.settings, self.inputs.task == "detection"
        policy, fixes = checks_for(settings, part.origin)
        # MXNet must see an image turned as its boxes are. Those that were labelled for MXNet are packed as they come.
        is_for_mxnet = part.samples[0].vector if isinstance(part, SampleList) else part.file.is_recordio
        is_annotated = has_boxes and not is_for_mxnet
        fixes = dataclasses.replace(fixes, change_images=is_annotated or changes_images(settings))
        policy = dataclasses.replace(
            policy,
            is_source=policy.is_source and fixes.change_images,
            for_tensorflow=False,
            first_label=0,
            label_map=None if settings[LABEL_MAP] is None else self.classes.labels,
        )
        self.spools += 1
        schema = None if self._is_kept(part) else DETECTION_PACK if has_boxes else CLASS_PACK
        numbering = dataclasses.replace(self.classes.numbering, fills_in=schema is not None)
        plan = SpoolPlan.for_part(part, self.job.staging, self.spools, seed)
        is_face = isinstance(part, ByteRange) and part.origin.path in self._faces and not pack.is_insightface
        return Piece(part, PartWriter(policy, fixes, schema, numbering, plan, is_face))

    def _has_own_keys(self, first: SampleList, samples: Sequence[Sample]) -> bool:
        """The indexes of a single .lst become the keys, as with im2rec."""
        keys = [sample.key for sample in samples if sample.key is not None]
        if not keys or any(sample.record_offset is not None for sample in samples):
            return False
        if len(set(keys)) < len(keys):
            self.job.report.notes.append(
                f"The indexes in {first.origin.path} repeat, so the records are numbered anew."
            )
        return len(set(keys)) == len(keys)

    def _keep_only_identities(self, samples: Sequence[Sample], pack: Joiner) -> None:
        """In a plain pack, InsightFace's loader would take a label `[identity, 1]` at key 0 for the header."""
        if self._faces:
            for sample in samples:
                if sample.annotation_file in self._faces and sample.vector and len(sample.vector) > 1:
                    del sample.vector[1:]
                    pack.shortened += 1

    def _ordered(self, samples: list[Sample], pack: Joiner) -> list[Sample]:
        if pack.is_insightface:
            numbered = [self.classes.numbering.apply(sample).label for sample in samples]
            if any(s.label is None and s.label_name is None and not s.defects for s in samples):
                raise UsageError(NEEDS_IDENTITIES)
            return [samples[index] for index in sorted(range(len(samples)), key=lambda index: numbered[index] or 0)]
        return samples if pack.seed is None else [samples[index] for index in permutation(len(samples), pack.seed)]


def _size_of(sample: Sample) -> int:
    is_loose = sample.image_file and sample.record_offset is None
    return (sample.image_file.size if sample.image_file and is_loose else 0) or _SIZE_IF_UNKNOWN


def _size_of_range(part: ByteRange) -> int:
    return (part.stop or part.file.stored.size) - part.start


def _cut(samples: Sequence[Sample]) -> Iterator[Sequence[Sample]]:
    start = size = 0
    for end, sample in enumerate(samples, 1):
        size += _size_of(sample)
        if size >= PART_BYTES or end - start >= _PART_ITEMS or end == len(samples):
            yield samples[start:end]
            start, size = end, 0
