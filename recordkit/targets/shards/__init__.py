"""TFRecord shards, with their list of classes and their manifest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, cast

from msgspec.structs import replace

from recordkit import storage
from recordkit.containers.names import is_record_name
from recordkit.core.errors import StorageError, UsageError
from recordkit.core.numbers import FLOAT32_EXACT
from recordkit.core.sample import Location
from recordkit.core.text import plural, some_of, whole_number
from recordkit.layout import manifest, naming
from recordkit.layout.replacing import files_of_series, refuse_to_delete_shards
from recordkit.options.option import Option, Settings
from recordkit.options.shared import FAST, KEEP_EMPTY, KEYPOINTS, MASKS, OVERWRITE, RESUME, SEED
from recordkit.rules import catalog
from recordkit.rules.annotation_files.faults import SplitMissing
from recordkit.schemas.catalog import SCHEMAS, schema_named
from recordkit.schemas.schema import Schema
from recordkit.sources.chosen import Chosen
from recordkit.sources.inputs import Inputs
from recordkit.targets.checks import EXIF, MAX_SIDE, QUALITY, SHORT_SIDE, changes_images
from recordkit.targets.numbering import ClassPlanner, note_unlisted_neighbours
from recordkit.targets.options import LABEL_MAP, RENAME, SHUFFLE, VAL_BY, VAL_FRACTION
from recordkit.targets.payloads import describe_unwritten
from recordkit.targets.shards import summary
from recordkit.targets.shards.classes import ClassFile, keypoint_names
from recordkit.targets.shards.options import COMPRESSION, SCHEMA, SHARDS
from recordkit.targets.shards.pieces import SeriesPlanner
from recordkit.targets.shards.writer import Receipt
from recordkit.targets.split_names import NAME, series_names
from recordkit.targets.target import Job, Piece, Publication, Target, Written

_IN_EVERY_MANIFEST = (
    SCHEMA,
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
)
_IN_MANIFEST_IF_GIVEN: Sequence[Option[Any]] = (SHORT_SIDE, QUALITY, VAL_BY, SHUFFLE)


class Shards(Target):
    name = "tfrecord"
    options: ClassVar[Sequence[Option[Any]]] = (NAME, SHARDS, SCHEMA, LABEL_MAP, MASKS, KEYPOINTS, COMPRESSION, RESUME)
    doing = "Writing shards"
    is_resumable = True
    advice_if_taken = "use --name NAME to add these as another series, or --overwrite to replace it"

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        settings, self.inputs = job.settings, cast(Chosen, job.inputs)
        self.is_copied = self.copies_records(self.inputs, settings) and all(
            part.origin.schema and part.origin.schema.task == self.inputs.task for part in self.inputs.ranges
        )
        kinds = {self.inputs.schemas[file.path].is_parsed: file.path for file in self.inputs.files if not file.defect}
        if len(kinds) > 1:
            raise UsageError(f"{kinds[True]} holds Examples and {kinds[False]} does not; convert them apart")
        self.schema = self._schema()
        if (settings[MASKS] and not {"mask", "labels"} <= set(self.schema.keys)) or (
            settings[KEYPOINTS] and "keypoint_x" not in self.schema.keys
        ):
            advice = "; use --schema odapi" if self.schema.is_detection else ""
            raise UsageError(f"the {self.schema.name} schema has no place for instance masks or keypoints{advice}")
        by_split = self.inputs.parts_by_split()
        self.parts = {name: by_split[split] for split, name in series_names(by_split, settings).items()}
        self.earlier = manifest.read(job.folder) or manifest.Manifest()
        self.others = {name: entry for name, entry in self.earlier.series.items() if name not in self.parts}
        self.old_files = files_of_series(job.folder, self.parts, self.earlier)
        self.entries: dict[str, manifest.Series] = {}
        """The manifest's entry for each series of this run, still without its shards."""
        self.series_of_piece: list[str] = []

    @classmethod
    def copies_records(cls, inputs: Inputs, settings: Settings) -> bool:
        schemas = {inputs.schemas[file.path] for file in inputs.files if not file.defect}
        if inputs.datasets or any(schema.format != "tfrecord" for schema in schemas):
            return False
        is_alike = len(schemas) == 1 or not any(schema.has_images for schema in schemas)
        return is_alike and all(settings[SCHEMA] in (None, schema.name) for schema in schemas)

    def replaced(self) -> Sequence[str]:
        return self.old_files

    def plan(self) -> Sequence[Piece]:
        job, inputs, settings = self.job, self.inputs, self.job.settings
        self.class_file = file = ClassFile(job.folder, self.schema)
        neighbours = [n for n in filter(is_record_name, storage.list_folder(job.folder)) if n not in self.old_files]
        if inputs.is_renumbered and settings[OVERWRITE] and not neighbours:
            file.present = None  # No record with those ids will be left.
        self.classes = ClassPlanner(
            job, inputs, self.schema.first_label, file.present, file.path, bool(self.others), self.is_copied
        ).settle()
        if file.present is None:
            note_unlisted_neighbours(job, inputs, self.classes, neighbours)
        if settings[KEYPOINTS]:
            points = {category.name: category.keypoints for category in inputs.categories}
            self.classes = self.classes._replace(stored=self.classes.stored.with_keypoints(points))
        taken = max([inputs.highest_image_id, *(entry.highest_source_id for entry in self.others.values())])
        points_by_class = keypoint_names(inputs, settings[KEYPOINTS])
        self.planner = SeriesPlanner(job, inputs, self.schema, self.is_copied, self.classes, points_by_class, taken)
        recorded: Sequence[Option[Any]] = (*_IN_EVERY_MANIFEST, *filter(settings.is_changed, _IN_MANIFEST_IF_GIVEN))
        options = {option.name: settings[option] for option in recorded} | {SCHEMA.name: self.schema.name}
        pieces: list[Piece] = []
        for name, parts in self.parts.items():
            self.entries[name] = manifest.Series([], options)
            pieces += self.planner.plan(parts, self.entries[name])
            self.series_of_piece += [name] * (len(pieces) - len(self.series_of_piece))
        self._note_shared_ids()
        self._note_outdated_val()
        return pieces

    def finish(self) -> Publication:
        folder, report = self.job.folder, self.job.report
        by_series: dict[str, list[Written]] = {name: [] for name in self.parts}
        for name, written in zip(self.series_of_piece, self.written, strict=True):
            by_series[name].append(written)
        self._check_splits(by_series)
        listed, files, summaries = manifest.Manifest(series=dict(self.others)), dict[str, str | bytes](), []
        for name, pieces in by_series.items():
            if not (staged := self.planner.staged_shards(pieces, name)):
                continue
            names = [naming.ShardName(name, n, len(staged), self.schema.shard_suffix) for n in range(len(staged))]
            files |= {str(file): shard.file for shard, file in zip(staged, names, strict=True)}
            shards = [replace(shard, file=str(file)) for shard, file in zip(staged, names, strict=True)]
            refused = [manifest.Refusal(f.image, f.image_id, f.rule) for piece in pieces for f in piece.counts.findings]
            highest = max(self.entries[name].highest_source_id, *(piece.receipt.seen.highest_id for piece in pieces))
            listed.series[name] = replace(self.entries[name], shards=shards, refused=refused, highest_source_id=highest)
            pattern, records = storage.join(storage.escape(folder), names[0].pattern), sum(s.records for s in shards)
            summaries.append({"name": name, "records": records, "shards": len(shards), "pattern": pattern})
        if (manifest.read(folder) or manifest.Manifest()) != self.earlier:
            raise StorageError(f"another run wrote into {folder} meanwhile; run this one again with --resume")
        refuse_to_delete_shards(folder, set(self.old_files) - set(files), self.earlier)
        replaced, stored, class_file = list(self.old_files), self.classes.stored, self.class_file
        if stored.names and stored != class_file.present:
            files[class_file.name] = class_file.content(stored)
            replaced += [] if class_file.present else self.existing([class_file.name])
        files[manifest.FILE_NAME] = listed.to_json()
        report.details["series"] = summaries
        self._describe()
        # --resume after a run that did finish finds its own shards there, and no others.
        return Publication(files, replaced, is_allowed=listed.shards() == self.earlier.shards())

    def summary(self) -> Iterator[tuple[str, str]]:
        details = self.job.report.details
        for series in details["series"]:
            yield series["name"], f"{series['pattern']} ({plural(series['records'], 'record')})"
        if details["label_map"]:
            yield "label map", details["label_map"]
        if details["num_classes"]:
            yield "num_classes", str(details["num_classes"])
        if self.schema.is_detection:
            yield "most boxes", f"{details['most_boxes']} in one image"
        for trainer, config in details["configs"].items():
            yield "config", f"{summary.as_text(config)} for {trainer}"
        if details["compression"]:
            yield "compression", f'TensorFlow must be told compression_type="{details["compression"].upper()}"'

    def _schema(self) -> Schema:
        task, given = self.inputs.task, self.job.settings[SCHEMA]
        if self.is_copied:
            return next(self.inputs.schemas[file.path] for file in self.inputs.files if not file.defect)
        usual = next((schema for schema in SCHEMAS if schema.is_usual and schema.task == task), None)
        if usual is None:
            advice = "shards keep their own schema, and a pack goes to a .rec"
            raise UsageError(f"these inputs have no classes, boxes or masks to write as new records; {advice}")
        if given and schema_named(given).task != task:
            raise UsageError(f"the schema {given} is for {schema_named(given).task}, and this data is for {task}")
        return schema_named(given) if given else usual

    def _note_shared_ids(self) -> None:
        for other, entry in self.others.items():
            if entry.numbered:
                for parts in self.parts.values():
                    low, high = entry.numbered or (0, 0)
                    ids = (sample.image_id or "" for part in parts for sample in getattr(part, "samples", ()))
                    if any(low <= (whole_number(own) or 0) <= high for own in ids):
                        self.job.report.notes.append(
                            f"Some of COCO's image ids are also running numbers of the series {other}."
                        )

    def _note_outdated_val(self) -> None:
        """A val that --val-fraction once took from train is in train again if that is now written whole."""
        train, val = self.earlier.series.get("train"), self.others.get("val")
        if (
            "train" in self.parts
            and train
            and val
            and train.options == val.options
            and val.options.get(VAL_FRACTION.name)
        ):
            self.job.report.notes.append(
                "The series val was split off the train that is now replaced, so the new train may hold its images."
            )

    def _check_splits(self, by_series: dict[str, list[Written]]) -> None:
        place, names = Location(self.inputs.read_paths[0]), self.classes.labels.names
        for name, pieces in by_series.items():
            if not any(piece.counts.written for piece in pieces):
                defect = SplitMissing().defect(f"{name}: no image is left, so the split has no shard")
                self.job.report.findings.append(catalog.finding(place, defect))
        labels = ({label for piece in pieces for label in piece.receipt.seen.labels} for pieces in by_series.values())
        self.report_classes_not_in_val([{(label, names.get(label)) for label in seen} for seen in labels])

    def _describe(self) -> None:
        report, settings, stored = self.job.report, self.job.settings, self.classes.stored
        seen = [piece.receipt.seen for piece in self.written]
        ids = [*stored.names, *(category.id or 0 for category in self.inputs.categories if not stored.names)]
        highest = max([*ids, *(max(piece.labels) for piece in seen if piece.labels)], default=None)
        classes = None if highest is None else highest + 1 - self.schema.first_label
        report.details |= {
            "num_classes": classes,
            "label_map": self.class_file.path if stored.names else None,
            "compression": settings[COMPRESSION],
            "configs": summary.trainer_configs(self.schema, classes, seen),
        }
        unwritten = {name for piece in seen for name in piece.unwritten}
        if "keypoints" in unwritten and "keypoint_x" in self.schema.keys:
            unwritten.remove("keypoints")
            report.notes.append("The keypoints are not written; --keypoints writes them.")
        report.notes += describe_unwritten(unwritten, "these shards")
        if self.is_copied and self.schema.is_parsed and not self.schema.is_writable:
            report.notes.append(
                "Features of your own were not compared between records; `recordkit audit` finds NaN and odd lengths."
            )
        if any(piece.has_masks for piece in seen) and any(piece.lacks_masks for piece in seen):
            report.notes.append("Only some of the boxes have masks, so a trainer that loads masks will fail.")
        if unscaled := sorted({key for piece in seen for key in piece.unscaled}):
            report.notes.append(
                "These features are copied as they were, so any sizes, pixel positions or masks in them no longer fit "
                f"the scaled images: {some_of(unscaled, len(unscaled), 12)}."
            )
        if changes_images(settings) and any(piece.has_raw_pixels for piece in seen):
            report.notes.append("Raw pixels are copied at their size; to scale them, name a --schema to write them in.")
        if reused := sum(isinstance(piece.receipt, Receipt) and piece.receipt.is_reused for piece in self.written):
            report.notes.append(
                f"Resumed: {reused:,} of {plural(len(self.written), 'shard')} had been finished before."
            )
        if self.schema.is_detection and any(e.highest_source_id > FLOAT32_EXACT for e in self.entries.values()):
            report.notes.append("Source ids go past 2^24. EfficientDet reads them as float32, and would mix them up.")
        if fewer := [s["name"] for s in report.details["series"] if s["shards"] < (settings[SHARDS] or 0)]:
            report.notes.append(
                f"There are fewer shards than --shards, so that none is empty: {some_of(fewer, len(fewer))}."
            )
        report.next_command = self.audit_command(self.job.folder)
