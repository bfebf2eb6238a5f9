"""What a job's PATHs turn out to be: record files with their schemas, and datasets as they lie."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

from recordkit import storage
from recordkit.containers.files import RecordFile
from recordkit.core.errors import RecordkitError, StorageError, UsageError
from recordkit.core.findings import Location
from recordkit.core.passed_over import report_passed_over
from recordkit.core.report import Report
from recordkit.core.sample import Defect
from recordkit.layout import labelmap
from recordkit.layout.discovery import Found, discover, no_input
from recordkit.layout.labelmap import LabelMap
from recordkit.layout.packs import read_class_names
from recordkit.parallel import Runner
from recordkit.schemas.recognition import reconcile, schema_of
from recordkit.schemas.schema import Schema
from recordkit.sources.dataset import Dataset, ReadOptions
from recordkit.sources.detect import READERS, detect
from recordkit.sources.unused import unused_files


@dataclass
class Inputs:
    paths: list[str]
    found: Found
    schemas: dict[str, Schema]
    """By the path of each record file."""
    sources: list[tuple[str, Dataset]] = field(default_factory=list)
    """Each with its kind."""
    notes: list[str] = field(default_factory=list)
    _class_names: dict[str, dict[int, str]] = field(default_factory=dict)

    @property
    def files(self) -> list[RecordFile]:
        return self.found.files

    @property
    def defects(self) -> list[tuple[Location, Defect]]:
        """Of whole files."""
        return [*self.found.defects, *((Location(file.path), file.defect) for file in self.files if file.defect)]

    @functools.cached_property
    def label_maps(self) -> dict[str, LabelMap]:
        """By folder. One that cannot be read is a note, since the shards are still worth looking at."""
        maps = {}
        for folder, path in self.found.label_maps.items():
            try:
                maps[folder] = labelmap.read(path)
            except StorageError:
                raise
            except RecordkitError as error:
                self.notes.append(f"A label map is not used. {error}")
        return maps

    def report_passed_over(self, report: Report) -> None:
        report_passed_over(report, self.found.passed_over | unused_files([source for _, source in self.sources]))

    def require_unchanged(self) -> None:
        """Raise StorageError if a record file has changed since it was found."""
        storage.require_unchanged(file.stored for file in self.files)

    def label_map(self, file: RecordFile) -> LabelMap | None:
        """The label map beside a shard whose classes count from 1, as those of label maps do."""
        counts_from_one = self.schemas[file.path].first_label == 1
        return self.label_maps.get(storage.parent(file.path)) if counts_from_one else None

    def class_names(self, file: RecordFile) -> dict[int, str]:
        if labels := self.label_map(file):
            return labels.names
        if file.is_recordio and file.path not in self._class_names:
            self._class_names[file.path] = read_class_names(file.path)
        return self._class_names.get(file.path, {})


def gather(paths: storage.Paths, runner: Runner, reading: ReadOptions | None = None) -> Inputs:
    """Without `reading`, only record files are accepted."""
    given = storage.as_list(paths)
    runner.share(*(path for path in given if storage.is_folder(path) or storage.is_file(path)))
    found = discover(given, runner.map)
    runner.share(*{storage.parent(file.path) for file in found.files})
    schemas = reconcile(found.files, list(runner.map(schema_of, found.files)))
    inputs = Inputs(given, found, {file.path: schema for file, schema in zip(found.files, schemas, strict=True)})
    for path in set(found.with_images) - set(found.others) if reading else ():
        for kind, _ in detect(path)[:1]:
            inputs.notes.append(
                f"{path} also holds a {kind.upper()} dataset, which is passed over for its record files."
            )
    for path in found.others:
        datasets = detect(path)
        if datasets and reading is None:
            raise UsageError(f"{path} is a {datasets[0][0].upper()} dataset; this command takes shards and .rec files")
        if not datasets and not any(storage.contains(path, place.file) for place, _ in found.defects):
            raise no_input(path, ", nor a COCO, VOC or YOLO dataset with its class names" if reading else "")
        for kind, dataset in datasets:
            try:
                inputs.sources.append((kind, READERS[kind](dataset, reading or ReadOptions(), runner)))
            except (StorageError, UsageError):
                raise
            except RecordkitError as error:
                message = str(error).removeprefix(f"{dataset}: ")
                found.defects.append((Location(dataset), Defect("annotation-unreadable", message)))
        if inputs.sources and storage.is_folder(path):
            listing = inputs.sources[-1][1].listings[path] = storage.walk(path)
            documents = {file.path for file in listing.values() if storage.suffix(file.path) == ".json"}
            unread = documents - {dataset for _, dataset in datasets}
            found.passed_over |= dict.fromkeys(unread, "as JSON that holds no COCO boxes of its own")
    runner.share(*(folder for _, source in inputs.sources for folder in source.image_folders()))
    return inputs
