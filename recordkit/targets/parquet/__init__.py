"""Parquet files in the layout of the Hugging Face Hub, with the names of the classes in their metadata."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, ClassVar, cast

import msgspec

from recordkit import storage
from recordkit.classes.numbering import Numbering
from recordkit.containers.columns import Columns, Row
from recordkit.containers.files import RecordFile, sniff, with_footer
from recordkit.core.errors import UsageError, bad_record, import_extra
from recordkit.core.sample import Defect, StoredFile
from recordkit.core.text import some_of
from recordkit.layout import class_list, inventory, naming
from recordkit.layout.labelmap import LabelMap
from recordkit.options.option import Option
from recordkit.options.shared import KEYPOINTS, MASKS
from recordkit.schemas.hub import hub_schema
from recordkit.schemas.images import IMAGES
from recordkit.schemas.schema import Schema
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.parts import Part
from recordkit.targets.checks import checks_for
from recordkit.targets.options import LABEL_MAP, SHARDS
from recordkit.targets.parquet.columns import columns_for, describe_changes
from recordkit.targets.parquet.rows import RowWriter, rows_at
from recordkit.targets.payloads import describe_unscaled, describe_unwritten
from recordkit.targets.pictures import divide_work
from recordkit.targets.records.series import SeriesPlanner, SeriesTarget, in_shards
from recordkit.targets.records.spool import Places, SpoolPlan
from recordkit.targets.split_names import NAME, file_names, free_name, series_names
from recordkit.targets.target import Files, Job, Piece, Publication

_FOLDER = "data"


class Parquet(SeriesTarget):
    name = "parquet"
    suffix = ".parquet"
    options: ClassVar[Sequence[Option[Any]]] = (NAME, SHARDS, LABEL_MAP, MASKS, KEYPOINTS)  # Both are written anyway.
    doing = "Checking records"
    unit = "row"

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        inputs, settings = job.inputs, job.settings
        for path in (path for path, schema in inputs.schemas.items() if not schema.is_parsed):
            raise UsageError(f"the records of {path} are neither Examples nor images, so they have no columns")
        self.is_one_file = job.folder != job.output
        if self.is_one_file and (settings[NAME] or settings[SHARDS]):
            raise UsageError(f"{job.output} names the file, so --name and --shards do not apply; name a folder")
        self.names = self._series_of(inputs.splits)
        self.inventory = inventory.read(job.folder)
        series = self.names.values()
        self.outdated = {*series, *self.inventory.cut_from(series), *self._series_of(inputs.pooled).values()}
        ours = [name for name in inventory.written_in(job.folder) if storage.suffix(name) == self.suffix]
        self.old_files = list(filter(self._is_outdated, ours))
        self.staying = {} if self.is_one_file else self._neighbours()
        """The files of other splits, by their names in the folder."""
        self.numbers = {file.path: number for number, file in enumerate(inputs.files)}

    @classmethod
    def read_options(cls, asked: ReadOptions) -> ReadOptions:
        import_extra("pyarrow", "parquet")
        return dataclasses.replace(asked, masks=True, keypoints=True)

    def replaced(self) -> Sequence[str]:
        return self.existing(self.outdated) if self.is_one_file else self.old_files

    def numbering(self) -> Numbering:
        """The classes keep their ids."""
        inputs = self.inputs
        first, earlier = inputs.classes.first_label, LabelMap()
        for file in self.staying.values():
            schema = hub_schema(cast(Columns, file.columns))
            tasks = {schema.task if schema else None, inputs.task}
            if len(tasks) > 1 and tasks != {None, "unlabelled"}:
                raise UsageError(f"{file.path} is for another task than this data; choose another folder")
            first, earlier = (schema.first_label, schema.classes or earlier) if schema else (first, earlier)
        is_detection = inputs.task == "detection"
        return Numbering(first, earlier, self.job.folder, needs_names=is_detection, holds_keypoints=True)

    def plan(self) -> Sequence[Piece]:
        planner, series = SeriesPlanner(self.job, self.inputs.highest_image_id), self.inputs.splits.values()
        return [self._piece(*piece) for parts in series for piece in planner.cut(parts, planner.source_ids(parts)[0])]

    def finish(self) -> Publication:
        job = self.job
        staying = {file.path: cast(Columns, file.columns) for file in self.staying.values()}
        columns = columns_for(job.inputs, self.seen, staying)
        sources: dict[str, Places | RecordFile] = {}
        for split, pieces in self.written_series().items():
            name, shards = self.names[split], in_shards(pieces, job, 1 if self.is_one_file else None)
            if self.is_one_file:
                sources[name] = shards[0]
                self.describe_series(split, len(shards[0]), 1, name)
            else:
                names = [naming.ShardName(f"{_FOLDER}/{name}", n, len(shards), self.suffix) for n in range(len(shards))]
                sources |= zip(map(str, names), shards, strict=True)
                self.describe_series(name, sum(map(len, shards)), len(shards), names[0].pattern)
        restated = {name: file for name, file in self.staying.items() if file.columns != columns}
        tasks = [
            (storage.join(job.staging, f"rows-{n}"), source) for n, source in enumerate((sources | restated).values())
        ]
        write = functools.partial(_write, columns, bool(job.inputs.task), [file.stored for file in job.inputs.files])
        list(job.runner.map(write, tasks, "Writing rows"))
        files: Files = {name: f"rows-{n}" for n, name in enumerate(sources | restated)}
        self._describe(columns, restated)
        facts = self.inventory.after(list(self.names.values()), job.inputs.set_aside)
        if self.is_one_file:
            files |= {inventory.FILE_NAME: facts.to_json()} if facts != self.inventory else {}
            return Publication(files, self.replaced())
        if columns.mask_classes:  # Where segmentation sets on the Hub keep them.
            files[class_list.ID2LABEL] = msgspec.json.format(msgspec.json.encode(columns.mask_classes)) + b"\n"
        renewed = {*restated, class_list.ID2LABEL} & self.inventory.sizes.keys()
        return self.with_inventory(files, self._is_outdated, facts, renewed)

    def summary(self) -> Iterator[tuple[str, str]]:
        yield from super().summary()
        yield "columns", some_of(self.job.report.details["columns"], shown=12)

    def _series_of(self, splits: Collection[str]) -> dict[str, str]:
        """The file of each split, or else the name of its series, which `datasets` takes for that of the split."""
        if self.is_one_file:
            return file_names(self.job.output, splits, self.suffix)
        names, taken = {}, {"all"}  # It keeps `all` for the union of the splits.
        stated = sorted({schema.contents.stated_split or "" for schema in self.inputs.schemas.values()}, key=len)
        for split, name in series_names(splits, self.settings).items():
            # TFDS's shards mnist-test are its split `test`.
            ends = [end for end in stated if end and name == split and f"-{name}".endswith(f"-{end}")]
            names[split] = free_name(re.sub(r"\W", "_", ends[-1] if ends else name), taken)
        return names

    def _is_outdated(self, name: str) -> bool:
        shard = naming.parse_shard_name(name)
        return shard is not None and shard.series.removeprefix(f"{_FOLDER}/") in self.outdated

    def _neighbours(self) -> dict[str, RecordFile]:
        neighbours, folder = {}, storage.join(self.job.folder, _FOLDER)
        for name in storage.list_folder(folder) if storage.is_folder(folder) else ():
            name, path = f"{_FOLDER}/{name}", storage.join(folder, name)
            if storage.suffix(name) != self.suffix or name in self.old_files or not (stored := storage.stat(path)):
                continue
            file = with_footer(sniff(stored))
            if not (file.columns and file.columns.is_ours):
                raise UsageError(
                    f"{path} is damaged or was not written by recordkit, and would be loaded along with the new files. "
                    "Move it away, or choose another folder."
                )
            if self._is_outdated(name):
                self.old_files.append(name)
            else:
                neighbours[name] = file
        return neighbours

    def _piece(self, part: Part, ids: Sequence[int], spool: SpoolPlan) -> Piece:
        inputs, (policy, fixes) = self.inputs, checks_for(self.job, part.origin)
        points = inputs.most_keypoints if policy.is_source else 0
        policy = dataclasses.replace(policy, for_tensorflow=False, masks="where present", keypoints=points or None)
        fixes = dataclasses.replace(fixes, to_rgb=False, keeps_formats=True, draw_masks=False)
        fixes, scaler = (fixes, None) if inputs.task else divide_work(fixes, part.origin.schema)
        source = self.numbers[part.origin.path] if spool.source and part.origin.format == "tfrecord" else None
        # The writer makes its own features of an image, so any schema will do to say that it does not copy records.
        schema = IMAGES if inputs.task else None
        return Piece(part, RowWriter(policy, fixes, schema, spool, None, ids, scaler, {}, inputs.task, source))

    def _describe(self, columns: Columns, restated: Collection[str]) -> None:
        report, seen = self.job.report, self.seen
        report.details |= {"output": self.job.output, "columns": list(columns.fields)}
        report.notes += describe_unwritten({name for piece in seen for name in piece.unwritten}, "Parquet")
        report.notes += describe_unscaled({key for piece in seen for key in piece.unscaled})
        report.notes += describe_changes(self.inputs, columns)
        if flattened := _flattened(self.inputs.schemas.values(), columns):
            report.notes.append(
                "The columns hold what the records store, without what features.json states. So these lose their "
                f"shape or dtype, and are flat lists or undecoded bytes: {some_of(flattened, shown=12)}."
            )
        if restated:
            report.notes.append(
                f"All splits must have the same columns and classes, so these are written anew with the same rows: "
                f"{some_of(restated, shown=3)}."
            )
        patterns = [series["pattern"] for series in report.details["series"]]
        report.next_command = self.audit_command(*(patterns if self.is_one_file else [self.job.output]))


def _flattened(schemas: Iterable[Schema], columns: Columns) -> list[str]:
    """The typed features that only their description makes sense of."""
    descriptions = {schema.contents.description for schema in schemas}
    return sorted(
        {
            one.key
            for description in filter(None, descriptions)
            for one in description.features.values()
            if one.values_key in columns.fields and not (one.encoding == "image" and one.dtype != "float32")
            if one.is_encoded or one.is_ragged or len(one.shape) + len(one.levels) > 1
        }
    )


def _write(
    columns: Columns, has_images: bool, inputs: Sequence[StoredFile], file: tuple[str, Places | RecordFile]
) -> None:
    from recordkit.containers.parquet.writing import write

    path, source = file
    if isinstance(source, Places):
        write(path, rows_at(source, inputs, has_images), columns, source.size)
    else:
        write(path, _rows_of(source), columns, source.stored.size)


def _rows_of(file: RecordFile) -> Iterator[list[Row]]:
    for row, _, payload in file.scan():
        if isinstance(payload, Defect):
            raise bad_record(payload, file.path, row, row)
        yield [(payload, b"")]
