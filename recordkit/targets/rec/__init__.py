"""A RecordIO pack, with its index, its class names and `property`."""

from __future__ import annotations

import dataclasses
import shlex
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from recordkit import storage
from recordkit.containers.index_text import write_pairs
from recordkit.containers.names import index_path
from recordkit.containers.recordio.writer import PackWriter
from recordkit.core.errors import UsageError
from recordkit.core.numbers import permutation
from recordkit.core.sample import Sample, Size
from recordkit.core.text import plural, printable
from recordkit.layout.packs import class_names_path, owns_property, packs_in, read_class_names
from recordkit.options.option import Option
from recordkit.options.shared import FAST, MAX_LOSS, OVERWRITE, SEED, STRICT
from recordkit.rules.policy import Fixes, Policy
from recordkit.schemas.packs import CLASS_PACK, DETECTION_PACK
from recordkit.sources.pack import read_pack
from recordkit.sources.parts import SampleList
from recordkit.targets.rec.class_ids import merge_classes, pin_classes, samples_of
from recordkit.targets.rec.writer import PART_BYTES, PackPart, PartWriter, blocks_with_ids
from recordkit.targets.target import Job, Piece, Publication, Target, Written

LAYOUT = Option(
    "layout", str, "plain", "insightface adds a header and identity records.", choices=lambda: ("plain", "insightface")
)
SHUFFLE = Option("shuffle", bool, False, "Shuffle the images, as DALI needs them.")

_PART_ITEMS = 2000
_SIZE_IF_UNKNOWN = 30_000


class Pack(Target):
    name = "rec"
    options = (LAYOUT, SHUFFLE, SEED, STRICT, MAX_LOSS, OVERWRITE, FAST)

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.is_insightface, self.file_name = job.settings[LAYOUT] == "insightface", storage.name(job.output)
        if job.settings[SHUFFLE] and self.is_insightface:
            raise UsageError(
                "--shuffle makes a plain pack of images alone; the insightface layout keeps identities together"
            )
        self.datasets = [*job.inputs.datasets, *map(read_pack, job.inputs.files)]
        first = self.datasets[0]
        for dataset in self.datasets:
            if (dataset.task == "detection") != (first.task == "detection"):
                raise UsageError(
                    f"{dataset.path} and {first.path} cannot be merged: only one of them has detection labels"
                )
            if dataset.task == "detection" and not any(sample.vector for sample in samples_of(dataset)):
                raise UsageError(f"{dataset.path} has boxes; a pack takes those from a .lst or a .rec")
        self.labels, self.sizes = array("q"), set[Size]()

    @classmethod
    def folder_of(cls, output: str) -> str:
        if storage.suffix(output) != ".rec":
            raise UsageError(f"the output must be named like {storage.join(output, 'train.rec')}")
        return storage.parent(output)

    def replaced(self) -> Sequence[str]:
        return self.existing([self.file_name, index_path(self.file_name, True), class_names_path(self.file_name)])

    def plan(self) -> Sequence[Piece]:
        job, first = self.job, self.datasets[0]
        samples = [sample for dataset in self.datasets for sample in samples_of(dataset)]
        self.class_names = pin_classes(
            samples, merge_classes(self.datasets, job.report.notes), job.output, job.report.notes
        )
        self.keeps_keys = self._can_keep_keys(samples)
        self.expected_size = sum(
            d.pack.file.stored.size if d.pack else sum(map(_size_of, samples_of(d))) for d in self.datasets
        )
        if not self.is_insightface:
            self._keep_only_identities()
        policy = Policy(decode=not job.settings[FAST], for_tensorflow=False, first_label=0)
        schema, fixes = DETECTION_PACK if first.task == "detection" else CLASS_PACK, Fixes(change_images=False)
        origin = dataclasses.replace(first.origin("train"), label_map=None)  # A million names would go with each piece.
        return [
            Piece(
                SampleList(origin, some), PartWriter(policy, fixes, schema, storage.join(job.staging, f"part-{number}"))
            )
            for number, some in enumerate(_parts(self._ordered(samples)))
        ]

    def collect(self, results: Iterable[Written]) -> None:
        with storage.open_output(storage.join(self.job.staging, "rec"), self.expected_size) as write:
            writer = PackWriter(write)
            for written in results:
                part: PackPart = written.receipt
                path, first_key = cast(PartWriter, written.piece.writer).path, len(self.labels) + self.is_insightface
                keys = (
                    cast(list[int], part.keys)
                    if self.keeps_keys
                    else list(range(first_key, first_key + len(part.keys)))
                )
                writer.write_framed(keys, part.offsets, blocks_with_ids(path, part, keys))
                storage.remove(path)
                self.labels.extend(part.labels)
                self.sizes |= part.sizes
            if self.is_insightface:
                writer.write_ranges(self.labels)
        write_pairs(storage.join(self.job.staging, "idx"), writer.keys, writer.offsets, "\t")

    def finish(self) -> Publication:
        num_classes, report = max(self.labels) + 1 if min(self.labels) >= 0 else None, self.job.report
        files: dict[str, str | bytes] = {}
        replaced = list(self.replaced())
        if num_classes and self.class_names:
            count = max(num_classes, max(self.class_names) + 1)
            names = (printable(self.class_names.get(label, str(label))) for label in range(count))
            files[class_names_path(self.file_name)] = "".join(f"{name}\n" for name in names).encode()
        if num_classes and owns_property(self.job.output):
            width, height = next(iter(self.sizes)) if len(self.sizes) == 1 else (0, 0)
            files["property"] = content = f"{num_classes},{height},{width}\n".encode()
            replaced += [] if self._inherits_property() else self.differing({"property": content})
        report.details |= {"pack": self.job.output, "layout": self.job.settings[LAYOUT], "num_classes": num_classes}
        report.next_command = f"recordkit audit {shlex.quote(self.job.output)}"
        return Publication(files | {index_path(self.file_name, True): "idx", self.file_name: "rec"}, replaced)

    def summary(self) -> Iterator[tuple[str, str]]:
        details = self.job.report.details
        yield "pack", f"{details['pack']} ({details['layout']} layout)"
        if details["num_classes"]:
            yield "num_classes", str(details["num_classes"])

    def _inherits_property(self) -> bool:
        """The first pack that we write into a folder has the `property` until train.rec comes."""
        packs = packs_in(self.job.folder)
        is_other = len(packs) == 1 and packs[0] != self.file_name
        return is_other and bool(read_class_names(storage.join(self.job.folder, packs[0])))

    def _can_keep_keys(self, samples: Sequence[Sample]) -> bool:
        """The indexes of a single .lst become the keys, as with im2rec."""
        first, keys = self.datasets[0], [sample.key for sample in samples if sample.key is not None]
        if len(self.datasets) > 1 or first.pack or not keys:
            return False
        if len(set(keys)) < len(keys):
            self.job.report.notes.append(f"The indexes in {first.path} repeat, so the records are numbered anew.")
            return False
        return not (self.is_insightface or self.job.settings[SHUFFLE])

    def _keep_only_identities(self) -> None:
        """In a plain pack, InsightFace's loader would take a label `[identity, 1]` at key 0 for the header."""
        faces = (dataset for dataset in self.datasets if dataset.pack and dataset.pack.is_insightface)
        longer = [sample.vector for dataset in faces for sample in samples_of(dataset) if len(sample.vector or ()) > 1]
        for vector in filter(None, longer):
            del vector[1:]
        if longer:
            self.job.report.notes.append(
                f"{plural(len(longer), 'label')} had more than the identity, which alone is kept."
            )

    def _ordered(self, samples: list[Sample]) -> list[Sample]:
        if self.is_insightface:
            if any(sample.label is None and not sample.defects for sample in samples):
                raise UsageError("the insightface layout needs a whole-numbered class as each image's first label")
            return sorted(samples, key=lambda sample: sample.label or 0)
        if self.job.settings[SHUFFLE]:
            return [samples[index] for index in permutation(len(samples), self.job.settings[SEED])]
        return samples


def _size_of(sample: Sample) -> int:
    is_loose = sample.image_file and sample.record_offset is None
    return (sample.image_file.size if sample.image_file and is_loose else 0) or _SIZE_IF_UNKNOWN


def _parts(samples: Sequence[Sample]) -> Iterator[Sequence[Sample]]:
    start = size = 0
    for end, sample in enumerate(samples, 1):
        size += _size_of(sample)
        if size >= PART_BYTES or end - start >= _PART_ITEMS or end == len(samples):
            yield samples[start:end]
            start, size = end, 0
