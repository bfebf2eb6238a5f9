"""TFRecord shards, with their label map and manifest."""

from __future__ import annotations

import dataclasses
import itertools
import shlex
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from msgspec.structs import replace

from recordkit import storage
from recordkit.core.errors import StorageError, UsageError
from recordkit.core.numbers import FLOAT32_EXACT
from recordkit.core.sample import Location, Sample
from recordkit.core.text import plural, some_of, whole_number
from recordkit.layout import labelmap, manifest, naming
from recordkit.layout.replacing import files_of_series, refuse_to_delete_shards
from recordkit.options.option import Option
from recordkit.options.shared import FAST, KEEP_EMPTY, KEYPOINTS, MASKS, MAX_LOSS, OVERWRITE, RESUME, SEED, STRICT
from recordkit.rules import catalog
from recordkit.rules.annotation_files import SplitMissing
from recordkit.rules.labels.absent import ClassNotInVal
from recordkit.rules.policy import Fixes, Policy
from recordkit.schemas.catalog import schema_named
from recordkit.sources.parts import SampleList
from recordkit.targets.shards import series as planning
from recordkit.targets.shards.class_ids import settle_label_map
from recordkit.targets.shards.options import (
    COMPRESSION,
    EXIF,
    LABEL_MAP,
    MAX_SIDE,
    NAME,
    RENAME,
    SCHEMA,
    SHARDS,
    VAL_FRACTION,
)
from recordkit.targets.shards.writer import ShardWriter
from recordkit.targets.target import Job, Piece, Publication, Target, Written


class Shards(Target):
    name = "tfrecord"
    options: ClassVar[Sequence[Option[Any]]] = (
        NAME,
        SHARDS,
        SCHEMA,
        LABEL_MAP,
        MASKS,
        KEYPOINTS,
        KEEP_EMPTY,
        MAX_SIDE,
        EXIF,
        VAL_FRACTION,
        COMPRESSION,
        SEED,
        FAST,
        RENAME,
        STRICT,
        MAX_LOSS,
        OVERWRITE,
        RESUME,
    )
    doing = "Writing shards"
    is_resumable = True

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        settings, self.schema = job.settings, schema_named(job.settings[SCHEMA])
        if job.inputs.files or len(job.inputs.datasets) != 1 or job.inputs.datasets[0].task != self.schema.task:
            raise UsageError(f"the schema {self.schema.name} is written from one {self.schema.task} dataset at a time")
        if (settings[MASKS] and "mask" not in self.schema.keys) or (
            settings[KEYPOINTS] and "keypoint_x" not in self.schema.keys
        ):
            raise UsageError(f"the {self.schema.name} schema has no place for masks or keypoints; use --schema odapi")
        self.dataset = job.inputs.datasets[0]
        self.series = planning.named_series(self.dataset.splits, settings, job.runner)
        self.earlier = manifest.read(job.folder) or manifest.Manifest()
        self.others = {name: entry for name, entry in self.earlier.series.items() if name not in self.series}
        self.old_files = files_of_series(job.folder, self.series, self.earlier)
        self.entries: dict[str, manifest.Series] = {}
        """Of the series of this run, still without their shards."""
        self.series_of_piece: list[str] = []

    def replaced(self) -> Sequence[str]:
        return self.old_files

    def plan(self) -> Sequence[Piece]:
        job, settings = self.job, self.job.settings
        self.labels, self.stored_labels = settle_label_map(
            self.dataset, settings, job.folder, bool(self.others), job.report
        )
        writer, pieces = self._writer(), []
        taken = max((entry.highest_source_id for entry in self.others.values()), default=0)
        for name, samples in self.series.items():
            ids, origin = planning.source_ids(samples, taken), self.dataset.origin(name)
            self._enter_series(name, samples, ids)
            taken = max([taken, *(number for number in ids if number < 1 << 62)])
            for positions in planning.deal(samples, settings) if samples else ():
                members, member_ids = [samples[index] for index in positions], [ids[index] for index in positions]
                own = dataclasses.replace(writer, samples=members, source_ids=member_ids)
                pieces.append(Piece(SampleList(origin, members), own))
                self.series_of_piece.append(name)
        return pieces

    def finish(self) -> Publication:
        folder, report = self.job.folder, self.job.report
        by_series: dict[str, list[Written]] = {name: [] for name in self.series}
        for name, written in zip(self.series_of_piece, self.written, strict=True):
            by_series[name].append(written)
        self._check_splits(by_series)
        listed, files, summaries = manifest.Manifest(series=dict(self.others)), dict[str, str | bytes](), []
        for name, pieces in by_series.items():
            staged = [piece.receipt.shard for piece in pieces if piece.receipt.shard.records]
            if not staged:
                continue
            names = [
                naming.ShardName(name, number, len(staged), self.schema.shard_suffix) for number in range(len(staged))
            ]
            files |= {str(file): shard.file for shard, file in zip(staged, names, strict=True)}
            shards = [replace(shard, file=str(file)) for shard, file in zip(staged, names, strict=True)]
            refused = [manifest.Refusal(f.image, f.image_id, f.rule) for piece in pieces for f in piece.counts.findings]
            listed.series[name] = replace(self.entries[name], shards=shards, refused=refused)
            pattern, records = storage.join(storage.escape(folder), names[0].pattern), sum(s.records for s in shards)
            summaries.append({"name": name, "records": records, "shards": len(shards), "pattern": pattern})
        if (manifest.read(folder) or manifest.Manifest()) != self.earlier:
            raise StorageError(f"another run wrote into {folder} meanwhile; run this one again with --resume")
        refuse_to_delete_shards(folder, set(self.old_files) - set(files), self.earlier)
        if self.stored_labels is not None:
            files[labelmap.FILE_NAME] = self.stored_labels.to_pbtxt()
        files[manifest.FILE_NAME] = listed.to_json()
        report.details |= {
            "series": summaries,
            "num_classes": max((self.stored_labels or self.labels).names, default=0),
            "label_map": storage.join(folder, labelmap.FILE_NAME),
            "compression": self.job.settings[COMPRESSION],
        }
        self._add_notes()
        # --resume after a run that did finish finds its own shards there, and no others.
        return Publication(files, self.old_files, is_allowed=listed.shards() == self.earlier.shards())

    def summary(self) -> Iterator[tuple[str, str]]:
        details = self.job.report.details
        for series in details["series"]:
            yield series["name"], f"{series['pattern']} ({plural(series['records'], 'record')})"
        yield "label map", details["label_map"]
        yield "num_classes", str(details["num_classes"])
        yield "most boxes", f"{details['most_boxes']} in one image"
        if details["compression"]:
            yield "compression", f'TensorFlow must be told compression_type="{details["compression"].upper()}"'

    def _enter_series(self, name: str, samples: Sequence[Sample], ids: Sequence[int]) -> None:
        given = [number for number, sample in zip(ids, samples, strict=True) if whole_number(sample.image_id) is None]
        options = {option.name: self.job.settings[option] for option in self.options if option.in_manifest}
        numbered = (given[0], given[-1]) if given else None
        self.entries[name] = manifest.Series([], options, [], max(ids, default=0), numbered)
        for other, entry in self.others.items():
            if entry.numbered and any(entry.numbered[0] <= number <= entry.numbered[1] for number in ids):
                self.job.report.notes.append(
                    f"Some of COCO's image ids are also running numbers of the series {other}."
                )

    def _writer(self) -> ShardWriter:
        settings = self.job.settings
        keypoint_names = self._keypoint_names() if settings[KEYPOINTS] else {}
        policy = Policy(
            decode=not settings[FAST],
            is_source=True,
            exif=settings[EXIF],
            masks="required" if settings[MASKS] else "ignored",
            keypoints=len(keypoint_names[""]) if keypoint_names else None,
            label_map=self.labels,
        )
        fixes = Fixes(keep_empty=settings[KEEP_EMPTY], max_side=settings[MAX_SIDE], draw_masks=settings[MASKS])
        return ShardWriter(
            policy,
            fixes,
            self.schema,
            settings[COMPRESSION],
            settings[RENAME],
            keypoint_names,
            self.job.staging,
            settings[RESUME],
        )

    def _keypoint_names(self) -> dict[str, tuple[str, ...]]:
        """Padded to one length, since trainers reshape the flat lists by a single count."""
        renames = self.job.settings[RENAME]
        named = {renames.get(c.name, c.name): c.keypoints for c in self.dataset.categories if c.keypoints}
        objects = (thing for samples in self.series.values() for sample in samples for thing in sample.objects or ())
        count = max(map(len, named.values()), default=0) or max(
            (len(t.keypoints or ()) // 3 for t in objects), default=0
        )
        if not count:
            raise UsageError(f"--keypoints: {self.dataset.path} has no keypoints")
        usual = next((names for names in named.values() if len(names) == count), tuple(map(str, range(count))))
        return {"": usual} | {name: names + ("",) * (count - len(names)) for name, names in named.items()}

    def _check_splits(self, by_series: dict[str, list[Written]]) -> None:
        place, found = Location(self.dataset.path), []
        for name, pieces in by_series.items():
            if not any(piece.counts.written for piece in pieces):
                found.append((place, SplitMissing().defect(f"{name}: no image is left, so the split has no shard")))
        if self.job.settings[VAL_FRACTION]:
            train, val = (
                {(label, self.labels.names[label]) for piece in pieces for label in piece.receipt.labels}
                for pieces in list(by_series.values())[:2]
            )
            found += ClassNotInVal().compare(place, train, val)
        self.job.report.findings.extend(itertools.starmap(catalog.finding, found))

    def _add_notes(self) -> None:
        report, settings = self.job.report, self.job.settings
        if reused := sum(piece.receipt.is_reused for piece in self.written):
            report.notes.append(
                f"Resumed: {reused:,} of {plural(len(self.written), 'shard')} had been finished before."
            )
        if any(entry.highest_source_id > FLOAT32_EXACT for entry in self.entries.values()):
            report.notes.append("Source ids go past 2^24. EfficientDet reads them as float32, and would mix them up.")
        if fewer := [s["name"] for s in report.details["series"] if s["shards"] < (settings[SHARDS] or 0)]:
            report.notes.append(
                f"There are fewer shards than --shards, so that none is empty: {some_of(fewer, len(fewer))}."
            )
        if settings[FAST]:
            report.notes.append("With --fast, images were judged by their headers and ends, and not decoded.")
        ignore = " --ignore no-boxes" if settings[KEEP_EMPTY] else ""
        report.next_command = f"recordkit audit {shlex.quote(self.job.folder)}{ignore}"
