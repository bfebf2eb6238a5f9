"""TFRecord shards, with their list of classes and their manifest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from msgspec.structs import replace

from recordkit import storage
from recordkit.classes.numbering import Numbering
from recordkit.containers.names import is_record_name
from recordkit.core.errors import StorageError, UsageError
from recordkit.core.numbers import FLOAT32_EXACT
from recordkit.core.text import Aside, plural, quoted, some_of, whole_number
from recordkit.layout import class_list, labelmap, manifest, naming
from recordkit.layout.given_labels import read_given
from recordkit.layout.labelmap import LabelMap
from recordkit.layout.replacing import files_of_series, refuse_to_delete_shards, side_files_about
from recordkit.options.option import Option, Settings
from recordkit.options.shared import FAST, KEEP_EMPTY, KEYPOINTS, MASKS, OVERWRITE, RESUME, SEED
from recordkit.schemas.catalog import SCHEMAS, schema_named
from recordkit.schemas.id_names import agreed_names
from recordkit.schemas.schema import KeypointNames, Schema, WrittenFacts
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import SampleList
from recordkit.targets.checks import EXIF, MAX_SIDE, MIN_BOX_SIZE, QUALITY, SHORT_SIDE, changes_images
from recordkit.targets.options import (
    COMPRESSION,
    LABEL_MAP,
    POOL,
    RENAME,
    SCHEMA,
    SHARDS,
    SHUFFLE,
    TEST_FRACTION,
    VAL_BY,
    VAL_FRACTION,
)
from recordkit.targets.payloads import describe_unscaled, describe_unwritten
from recordkit.targets.records.series import SeriesTarget
from recordkit.targets.shards.framing import HAS_MASKS, HAS_OTHER_THAN_JPEG, HAS_RAW_PIXELS, LACKS_MASKS
from recordkit.targets.shards.pieces import ShardPlanner
from recordkit.targets.split_names import NAME, series_names
from recordkit.targets.target import Files, Job, Piece, Publication

_IN_EVERY_MANIFEST = SCHEMA, MASKS, KEYPOINTS, KEEP_EMPTY, MAX_SIDE, EXIF, VAL_FRACTION, COMPRESSION, SEED, FAST, RENAME
_IN_MANIFEST_IF_GIVEN: Sequence[Option[Any]] = (SHORT_SIDE, QUALITY, VAL_BY, SHUFFLE, TEST_FRACTION, POOL, MIN_BOX_SIZE)


class Shards(SeriesTarget):
    name = "tfrecord"
    options: ClassVar[Sequence[Option[Any]]] = (NAME, SHARDS, SCHEMA, LABEL_MAP, MASKS, KEYPOINTS, COMPRESSION, RESUME)
    doing = "Writing shards"
    is_resumable = True
    advice_if_taken = "use --name NAME to add these as another series, or --overwrite to replace it"

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        settings = job.settings
        self.is_copied = self.copies_records(self.inputs, settings) and all(
            part.origin.schema and part.origin.schema.task == self.inputs.task for part in self.inputs.parts()
        )
        kinds = {self.inputs.schemas[file.path].is_parsed: file.path for file in self.inputs.readable_files}
        if len(kinds) > 1:
            raise UsageError(f"{kinds[True]} holds Examples and {kinds[False]} does not; convert them apart")
        agreed_names(self.inputs.names_of_ids())
        self.schema = self._schema()
        if (settings[MASKS] and not {"mask", "labels"} <= set(self.schema.keys)) or (
            settings[KEYPOINTS] and "keypoint_x" not in self.schema.keys
        ):
            advice = "; use --schema odapi" if self.schema.is_detection else ""
            raise UsageError(f"the {self.schema.name} schema has no place for instance masks or keypoints{advice}")
        self.names = series_names(self.inputs.splits, settings)
        self.earlier = manifest.read(job.folder)
        replaced = self._replaced_series()
        replaced.update(self.earlier.cut_from(replaced))
        self.others = {name: entry for name, entry in self.earlier.series.items() if name not in replaced}
        self.old_files = files_of_series(job.folder, replaced, self.earlier)
        self.neighbours = [
            n for n in filter(is_record_name, storage.list_folder(job.folder)) if n not in self.old_files
        ]
        self.listed = manifest.Manifest(series=dict(self.others))
        """The new manifest, which `finish` completes."""
        # A label map counts from 1. Where ids count from 0, the list of classes is labels.txt.
        self.class_file = labelmap.FILE_NAME if self.schema.first_label == 1 else class_list.FILE_NAME
        self.class_path = storage.join(job.folder, self.class_file)

    @classmethod
    def copies_records(cls, inputs: Inputs, settings: Settings) -> bool:
        schemas = {inputs.schemas[file.path] for file in inputs.readable_files}
        if inputs.datasets or any(schema.format != "tfrecord" or schema.is_miswritten for schema in schemas):
            return False
        is_alike = len(schemas) == 1 or not any(schema.has_images for schema in schemas)
        return is_alike and all(settings[SCHEMA] in (None, schema.name) for schema in schemas)

    @classmethod
    def needs_index(cls, inputs: Inputs, settings: Settings) -> bool:
        """New records need running numbers, and a table's footer tells how many."""
        return super().needs_index(inputs, settings) and not all(file.columns for file in inputs.files)

    def replaced(self) -> Sequence[str]:
        return self.old_files

    def numbering(self) -> Numbering:
        settings, path, earlier = self.settings, self.class_path, None
        is_label_map, given = self.schema.first_label == 1, settings[LABEL_MAP]
        if self.schema.has_images and storage.is_file(path):
            earlier = _from_one(labelmap.read(path), path) if is_label_map else class_list.read(path)
        if given is not None and is_label_map:
            _from_one(read_given(given), given if isinstance(given, str) else "label_map")
        if self.inputs.classes.is_renumbered and settings[OVERWRITE] and not self.neighbours:
            earlier = None  # No record with those ids will be left.
        return Numbering(
            self.schema.first_label,
            earlier or LabelMap(),
            path,
            is_replaced=settings[OVERWRITE] and not self.others,
            needs_names=is_label_map and not self.is_copied,
            holds_keypoints=settings[KEYPOINTS] or self.is_copied,
        )

    def plan(self) -> Sequence[Piece]:
        settings, pieces = self.settings, list[Piece]()
        self.note_unlisted_neighbours(self.neighbours)
        taken = max([self.inputs.highest_image_id, *(entry.highest_source_id for entry in self.others.values())])
        self.planner = ShardPlanner(self.job, taken, self.schema, self.is_copied, self._keypoint_names())
        recorded: Sequence[Option[Any]] = (*_IN_EVERY_MANIFEST, *filter(settings.is_changed, _IN_MANIFEST_IF_GIVEN))
        options = {option.name: settings[option] for option in recorded} | {SCHEMA.name: self.schema.name}
        self._entries = {split: manifest.Series([], options) for split in self.names}
        for split, parts in self.inputs.splits.items():
            pieces += self.planner.plan(self.names[split], parts, self._entries[split])
        self._note_shared_ids()
        return pieces

    def finish(self) -> Publication:
        folder, listed, files = self.job.folder, self.listed, Files()
        for split, pieces in self.written_series().items():
            name, entry = self.names[split], self._entries[split]
            staged = self.planner.staged_shards(name, pieces)
            names = [naming.ShardName(name, n, len(staged), self.schema.shard_suffix) for n in range(len(staged))]
            files |= {str(file): shard.file for shard, file in zip(staged, names, strict=True)}
            shards = [replace(shard, file=str(file)) for shard, file in zip(staged, names, strict=True)]
            refused = [manifest.Refusal(f.image, f.image_id, f.rule) for piece in pieces for f in piece.counts.findings]
            highest = max(entry.highest_source_id, *(piece.receipt.seen.highest_id for piece in pieces))
            listed.series[name] = replace(entry, shards=shards, refused=refused, highest_source_id=highest)
            self.describe_series(name, sum(shard.records for shard in shards), len(shards), names[0].pattern)
        if manifest.read(folder) != self.earlier:
            raise StorageError(f"another run wrote into {folder} meanwhile; run this one again with --resume")
        refuse_to_delete_shards(folder, set(self.old_files) - set(files), self.earlier)
        replaced = self.old_files + side_files_about(folder, self.earlier.shards().keys() & self.old_files)
        classes = self.inputs.classes
        stored = classes.stored.with_keypoints(classes.keypoints if self.settings[KEYPOINTS] else {})
        if stored.names and stored != classes.numbering.earlier:
            files[self.class_file] = stored.to_pbtxt() if self.schema.first_label == 1 else class_list.to_text(stored)
            replaced += [] if classes.numbering.earlier.names else self.existing([self.class_file])
        files[manifest.FILE_NAME] = listed.to_json()
        self._describe()
        # --resume after a run that did finish finds its own shards there, and no others.
        return Publication(files, replaced, is_allowed=listed.shards() == self.earlier.shards())

    def summary(self) -> Iterator[tuple[str, str]]:
        yield from super().summary()
        details = self.job.report.details
        if details["label_map"]:
            yield "label map", details["label_map"]
        if details["num_classes"]:
            yield "num_classes", str(details["num_classes"])
        if self.schema.is_detection:
            yield "most boxes", f"{details['most_boxes']} in one image"
        for trainer, config in details["configs"].items():
            values = (
                f"{key}: {str(value).lower() if isinstance(value, bool) else value}" for key, value in config.items()
            )
            yield "config", f"{', '.join(values)} for {trainer}"
        if details["compression"]:
            yield "compression", f'TensorFlow must be told compression_type="{details["compression"].upper()}"'

    def _replaced_series(self) -> set[str]:
        return {*self.names.values(), *series_names(self.inputs.pooled, self.settings).values()}

    def _schema(self) -> Schema:
        task, given = self.inputs.task, self.settings[SCHEMA]
        if self.is_copied:
            return self.inputs.schemas[self.inputs.readable_files[0].path]
        usual = next((schema for schema in SCHEMAS if schema.is_usual and schema.task == task), None)
        if usual is None:
            advice = "shards keep their own schema, and a pack goes to a .rec"
            raise UsageError(f"these inputs have no classes, boxes or masks to write as new records; {advice}")
        if given and schema_named(given).task != task:
            raise UsageError(f"the schema {given} is for {schema_named(given).task}, and this data is for {task}")
        return schema_named(given) if given else usual

    def _note_shared_ids(self) -> None:
        lists = [part for parts in self.inputs.splits.values() for part in parts if isinstance(part, SampleList)]
        for other, entry in self.others.items():
            ids = (whole_number(sample.image_id) or 0 for part in lists for sample in part.samples)
            if entry.numbered and any(entry.numbered[0] <= number <= entry.numbered[1] for number in ids):
                self.job.note(f"Some of COCO's image ids are also running numbers of the series {other}.")

    def _keypoint_names(self) -> KeypointNames:
        """Padded to one length, since trainers reshape the flat lists by a single count."""
        inputs = self.inputs
        if not (self.settings[KEYPOINTS] and (inputs.datasets or any(file.columns for file in inputs.files))):
            return {}
        named = {entry.name: entry.keypoints for entry in inputs.classes.kept if entry.keypoints}
        count = max(map(len, named.values()), default=0) or inputs.most_keypoints
        if not count:
            raise UsageError(f"--keypoints: {inputs.read_paths[0]} has no keypoints")
        usual = next((names for names in named.values() if len(names) == count), tuple(map(str, range(count))))
        return {"": usual} | {name: names + ("",) * (count - len(names)) for name, names in named.items()}

    def _describe(self) -> None:
        report, settings, stored, seen = self.job.report, self.settings, self.inputs.classes.stored, self.seen
        ids = [*stored.names, *(entry.id or 0 for entry in self.inputs.classes.kept)]
        highest = max([*ids, *(max(piece.labels) for piece in seen if piece.labels)], default=None)
        classes = None if highest is None else highest + 1 - self.schema.first_label
        traits = {trait for piece in seen for trait in piece.traits}
        facts = WrittenFacts(
            classes or 0, HAS_MASKS in traits and LACKS_MASKS not in traits, HAS_OTHER_THAN_JPEG not in traits
        )
        report.details |= {
            "num_classes": classes,
            "label_map": self.class_path if stored.names else None,
            "compression": settings[COMPRESSION],
            "configs": self.schema.trainer_configs(facts) if classes else {},
        }
        unwritten = {name for piece in seen for name in piece.unwritten}
        if "keypoints" in unwritten and "keypoint_x" in self.schema.keys:
            unwritten.remove("keypoints")
            report.notes.append("The keypoints are not written; --keypoints writes them.")
        report.notes += describe_unwritten(unwritten, "these shards")
        if self.is_copied and self.schema.is_parsed and not self.schema.is_writable:
            report.notes.append(
                Aside(
                    "Your own features were not compared between records; `recordkit audit` finds NaN and odd lengths."
                )
            )
        if {HAS_MASKS, LACKS_MASKS} <= traits:
            report.notes.append("Only some of the boxes have masks, so a trainer that loads masks will fail.")
        report.notes += describe_unscaled({key for piece in seen for key in piece.unscaled})
        if changes_images(settings) and HAS_RAW_PIXELS in traits:
            report.notes.append("Raw pixels are copied at their size; to scale them, name a --schema to write them in.")
        if reused := sum(piece.receipt.is_reused for piece in self.written):
            is_whole = all(count == 1 for counts in self.planner.dealt.values() for count in counts)
            pieces = plural(len(self.written), "shard" if is_whole else "piece")
            report.notes.append(f"Resumed: {reused:,} of {pieces} had been finished before.")
        if self.schema.is_detection and any(
            entry.highest_source_id > FLOAT32_EXACT for entry in self._entries.values()
        ):
            report.notes.append("Source ids go past 2^24. EfficientDet reads them as float32, and would mix them up.")
        if fewer := [s["name"] for s in report.details["series"] if s["shards"] < (settings[SHARDS] or 0)]:
            report.notes.append(f"There are fewer shards than --shards, so that none is empty: {some_of(fewer)}.")
        report.next_command = self.audit_command(self.job.folder)


def _from_one(labels: LabelMap, where: str) -> LabelMap:
    if 0 in labels.names:
        raise UsageError(f"{where} gives {quoted(labels.names[0])} id 0, which is the background's; count from 1")
    return labels
