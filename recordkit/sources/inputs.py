"""What a job's PATHs turn out to be: record files with their schemas, and datasets in files of their own."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from recordkit import storage
from recordkit.containers.files import RecordFile
from recordkit.containers.names import indexes_beside
from recordkit.core.errors import RecordkitError, StorageError
from recordkit.core.findings import Located
from recordkit.core.passed_over import report_passed_over
from recordkit.core.report import ReportFields
from recordkit.core.sample import Defect, Location
from recordkit.layout import class_list, labelmap, naming, tfds
from recordkit.layout.discovery import Found
from recordkit.layout.labelmap import LabelMap
from recordkit.layout.packs import read_class_names, read_property
from recordkit.layout.splits import role_of, split_in, splits_of_records
from recordkit.schemas.batch import Origin
from recordkit.schemas.id_names import IdNames, names_of_ids
from recordkit.schemas.schema import Schema, Task
from recordkit.sources.dataset import Dataset
from recordkit.sources.parts import ByteRange, Part, SampleList, byte_ranges
from recordkit.sources.unused import unused_files

_CONTAINERS = {"tfrecord": "TFRecord", "recordio": "RecordIO", "parquet": "Parquet"}


@dataclass
class Inputs:
    paths: list[str]
    found: Found = field(default_factory=Found)
    schemas: dict[str, Schema] = field(default_factory=dict)
    """The schema of each record file, by its path."""
    datasets: list[Dataset] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _class_names: dict[str, dict[int, str]] = field(default_factory=dict)
    _class_lists: dict[str, LabelMap | None] = field(default_factory=dict)

    @property
    def files(self) -> list[RecordFile]:
        return self.found.files

    @property
    def readable_files(self) -> list[RecordFile]:
        return [file for file in self.files if not file.defect]

    @property
    def defects_of_files(self) -> list[Located]:
        """Files that are missing, or of which nothing can be read."""
        return [*self.found.defects, *((Location(file.path), file.defect) for file in self.files if file.defect)]

    @property
    def strays(self) -> list[Located]:
        """The defects of annotations that belong to no record, such as those without an image."""
        return [defect for dataset in self.datasets for defect in dataset.defects]

    @property
    def defects(self) -> list[Located]:
        """All the defects that belong to no record."""
        return [*self.defects_of_files, *self.strays]

    @property
    def image_advice(self) -> list[str]:
        """Where the images seem to be, for each input whose images are not where they were looked for."""
        return [dataset.image_advice for dataset in self.datasets if dataset.image_advice]

    @property
    def tasks(self) -> dict[str, Task | None]:
        """The task of each input that can be read, by its path."""
        of_files = {file.path: self.schemas[file.path].task for file in self.readable_files}
        return of_files | {dataset.path: dataset.task for dataset in self.datasets}

    @property
    def has_parquet(self) -> bool:
        return any(file.format == "parquet" for file in self.files)

    def defects_for_an_audit(self) -> Iterator[Located]:
        """Those of whole series and of TFDS's side files. They keep no job from reading the records that are there."""
        named = {place.file for place, _ in self.found.defects}
        folders: dict[str, None] = {}
        mistakes: dict[tuple[str, Defect], str] = {}
        for path, schema in self.schemas.items():
            contents = schema.contents
            if contents.stated_records is not None or contents.unread:
                folders[storage.parent(path)] = None
            if contents.mistake:
                mistakes.setdefault((self._series[path], contents.mistake.defect), path)
        for folder in folders:
            is_whole = any(storage.contains(storage.as_folder(path), folder) for path in self.paths)
            yield from (located for located in tfds.defects_of(folder, is_whole) if located[0].file not in named)
        yield from ((Location(path), defect) for (_, defect), path in mistakes.items())

    @property
    def read_paths(self) -> list[str]:
        """The record files and the datasets, which no output may replace."""
        return [*self.schemas, *(dataset.path for dataset in self.datasets)]

    def origin(self, file: RecordFile) -> Origin:
        schema, stated = self.schemas[file.path], read_property(file) if file.is_recordio else None
        split, names = self._splits[file.path], self.found.names.get(storage.parent(file.path), set())
        image_list = storage.with_suffix(file.path, ".lst")
        return Origin(
            file.path,
            self._series[file.path],
            split=role_of(split) if self._has_train else split_in(split or ""),
            task=schema.task,
            first_label=schema.first_label,
            label_map=self.label_map(file),
            schema=schema,
            file=file,
            listed=self.found.listing(file.path),
            stated_classes=stated.classes if stated else None,
            split_name=split,
            indexes=() if file.is_recordio or file.compression else tuple(indexes_beside(file.path, names)),
            image_list=image_list if file.is_recordio and storage.name(image_list) in names else None,
        )

    @functools.cached_property
    def _series(self) -> dict[str, str]:
        return naming.series_among(self.schemas)

    @functools.cached_property
    def _splits(self) -> dict[str, str | None]:
        stated = {path: split for path, schema in self.schemas.items() if (split := schema.contents.stated_split)}
        on_cards = {path: listed.split for path, listed in self.found.cards.listed.items()}
        return splits_of_records(self.schemas, list(map(storage.as_folder, self.paths)), stated) | on_cards

    @functools.cached_property
    def _has_train(self) -> bool:
        """Only beside train is a split of any other name sure to be held out. `fold1` and `full` may well overlap."""
        return any(role_of(split) == "train" for split in set(self._splits.values()))

    def byte_ranges(self, whole_files: bool = False) -> list[ByteRange]:
        return byte_ranges([self.origin(file) for file in self.readable_files], whole_files)

    def sample_lists(self) -> list[SampleList]:
        """One for each split of each dataset."""
        return [SampleList(d.origin(split), samples) for d in self.datasets for split, samples in d.splits.items()]

    def wholes(self) -> list[Part]:
        """All the inputs in order."""
        return [*self.byte_ranges(), *self.sample_lists()]

    def parts(self) -> list[Part]:
        """All the inputs in order, cut into the units of work."""
        return [some for part in self.wholes() for some in part.cut()]

    @functools.cached_property
    def label_maps(self) -> dict[str, LabelMap]:
        """The label map of each folder that has one that can be read."""
        maps = {folder: self._read_or_note(labelmap.read, path) for folder, path in self.found.label_maps.items()}
        return {folder: labels for folder, labels in maps.items() if labels is not None}

    def reading(self, records: Mapping[str, int]) -> list[dict[str, Any]]:
        """What each PATH was taken for, so that a wrong guess is seen. `records` counts those of each record file."""
        titles = {dataset.source: dataset.reader.title for dataset in self.datasets}
        origins = [(self.origin(file), records.get(file.path, 0)) for file in self.readable_files]
        origins += [(part.origin, len(part.samples)) for part in self.sample_lists()]
        folders = {storage.as_folder(path): path for path in self.paths}
        groups: dict[tuple[str, str, str | None], Counter[str]] = defaultdict(Counter)
        for origin, count in origins:
            given = (path for folder, path in folders.items() if storage.contains(folder, origin.path))
            path = folders.get(origin.path) or next(given, storage.parent(origin.path))
            title = _CONTAINERS[origin.file.format] if origin.file else titles[origin.source]
            groups[path, "TFDS" if origin.contents.stated_split else title, origin.task][origin.split_title] += count
        return [
            {"path": path, "format": title, "task": task, "splits": dict(sorted(splits.items()))}
            for (path, title, task), splits in groups.items()
        ]

    def report_passed_over(self, report: ReportFields) -> None:
        report_passed_over(report, self.found.passed_over | unused_files(self.datasets))

    def require_unchanged(self) -> None:
        """Raise StorageError if a record file has changed since it was found."""
        storage.require_unchanged(file.stored for file in self.files)

    def label_map(self, file: RecordFile) -> LabelMap | None:
        """The names beside a shard: a label map if its classes count from 1, and `labels.txt` if they count from 0."""
        schema, folder = self.schemas[file.path], storage.parent(file.path)
        if schema.classes:
            return schema.classes
        if schema.first_label == 1:
            return self.label_maps.get(folder)
        if file.is_recordio or schema.task is None:
            return None
        if folder not in self._class_lists:
            read = class_list.read_id2label if schema.format == "parquet" else class_list.read_beside
            self._class_lists[folder] = self._read_or_note(read, folder)
        return self._class_lists[folder]

    def _read_or_note(self, read: Callable[[str], LabelMap | None], path: str) -> LabelMap | None:
        """Names that cannot be read are a note, since the shards are still worth looking at."""
        try:
            return read(path)
        except StorageError:
            raise
        except RecordkitError as error:
            self.notes.append(f"A label map is not used. {error}")
            return None

    def names_of(self, origin: Origin) -> dict[int, str]:
        """The class names that are known for the records of a file or a dataset, by the ids that those have."""
        if origin.file:
            return self.class_names(origin.file)
        return origin.label_map.names if origin.label_map else {}

    def names_of_ids(self) -> list[tuple[str, IdNames]]:
        """By the path of each file: those of the features that are not an image's class."""
        return [(file.path, names_of_ids(file.columns, self.schemas[file.path])) for file in self.readable_files]

    def class_names(self, file: RecordFile) -> dict[int, str]:
        if labels := self.label_map(file):
            return labels.names
        schema = self.schemas[file.path]
        owner = file.path if file.is_recordio else storage.parent(file.path)
        if owner not in self._class_names and file.is_recordio:
            self._class_names[owner] = read_class_names(owner)
        elif owner not in self._class_names and schema.first_label == 0:
            self._class_names[owner] = tfds.class_names(owner, schema.key_of_classes)
        return self._class_names.get(owner, {})
