"""A set of shards, opened for training. It needs no framework, so PyTorch's datasets and TensorFlow's share it."""

from __future__ import annotations

import warnings
from collections.abc import Iterator

from recordkit import storage
from recordkit.containers.tfrecord.index import record_offsets
from recordkit.core.errors import BadRecordError, RecordkitError, UsageError
from recordkit.core.text import some_of
from recordkit.layout import class_list, labelmap, naming, tfds
from recordkit.layout.chosen_split import Split, paths_of_split
from recordkit.layout.discovery import usable_files
from recordkit.layout.labelmap import LabelMap
from recordkit.schemas.recognition import reconcile, schema_of
from recordkit.schemas.schema import Schema


class ShardSet:
    def __init__(self, paths: storage.Paths, split: Split, checks_sizes: bool) -> None:
        found = usable_files(paths, "tfrecord", allow_empty=True)
        chosen = set(paths_of_split([file.path for file in found.files], split))
        files = [file for file in found.files if file.path in chosen]
        for file in files if checks_sizes else ():
            if (listed := found.listing(file.path)) and listed.size != file.stored.size:
                raise RecordkitError(
                    f"{file.path} has {file.stored.size:,} bytes, but the manifest says {listed.size:,} "
                    "(manifest-mismatch). `recordkit audit` tells more."
                )
        self.files = [file for file in files if not file.defect]
        if not self.files:
            raise BadRecordError(f"{files[0].path}: the file holds no record (empty-file)", files[0].path, None, 0)
        self.where = some_of((file.path for file in self.files), len(self.files), 1)
        self.listed_counts = list(map(found.listed_records, self.files))
        self.schemas = reconcile(self.files, list(self._recognised()))
        for file, schema in zip(self.files, self.schemas, strict=True):
            if not schema.is_parsed:
                raise UsageError(
                    f"{file.path} is sound TFRecord, but its records are no tf.train.Example, so no dataset can "
                    "decode them. recordkit.tfrecord.read_records gives their bytes, to parse with their own class."
                )
        self._label_map_paths, self._label_maps = found.label_maps, dict[str, LabelMap]()
        label_maps = filter(None, map(storage.stat, found.label_maps.values()))
        self.sources = [*(file.stored for file in self.files), *label_maps]

    def counts(self, strict: bool) -> list[int]:
        """The number of records in each shard. One that no manifest lists is scanned."""
        return [
            len(record_offsets(file, strict)["offsets"]) if listed is None else listed
            for file, listed in zip(self.files, self.listed_counts, strict=True)
        ]

    def label_map(self, shard: int) -> LabelMap | None:
        path = self._label_map_paths.get(storage.parent(self.files[shard].path))
        if path and path not in self._label_maps:
            self._label_maps[path] = labelmap.read(path)
        return self._label_maps.get(path or "")

    def stated_names(self) -> dict[int, str]:
        """The class names in the files beside the shards."""
        names, schema = dict[int, str](), self.schemas[0]
        for folder, shard in {storage.parent(file.path): shard for shard, file in enumerate(self.files)}.items():
            label_map = self.label_map(shard) if schema.first_label == 1 else None
            if label_map := label_map or class_list.read_beside(folder):
                own = label_map.names | label_map.display_names
            else:
                own = tfds.class_names(folder, schema.key_of_classes)
            if unlike := [label for label in own if names.get(label, own[label]) != own[label]]:
                warnings.warn(
                    f"Class {unlike[0]} is {own[unlike[0]]!r} in {folder}, and {names[unlike[0]]!r} in the shards "
                    "before. `recordkit convert` merges datasets by the names of their classes.",
                    stacklevel=2,
                )
            names = own | names
        return names

    def _recognised(self) -> Iterator[Schema]:
        """The shards of one series in a manifest share their schema, which saves a look into each."""
        known: dict[str, Schema] = {}
        for file, listed in zip(self.files, self.listed_counts, strict=True):
            if (key := file.path if listed is None else naming.series_of(file.path)) not in known:
                known[key] = schema_of(file)
            yield known[key]
