"""A set of shards, opened for training."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any, cast

from recordkit import storage
from recordkit.containers.files import PEEK_BLOCK
from recordkit.containers.tfrecord import arrays
from recordkit.core.errors import RecordkitError, UsageError
from recordkit.core.sample import Defect, Object, Sample
from recordkit.core.text import some_of
from recordkit.datasets.arrays import Arrays
from recordkit.datasets.base import Labelled
from recordkit.datasets.errors import UnusableError, features_of
from recordkit.datasets.items import ItemOptions, Items
from recordkit.datasets.keyed_pair import with_features
from recordkit.layout import class_list, labelmap, naming, tfds
from recordkit.layout.chosen_split import Split, paths_of_split
from recordkit.layout.discovery import usable_files
from recordkit.layout.labelmap import LabelMap
from recordkit.schemas.recognition import decode, reconcile, schema_of
from recordkit.specs.spec import read as read_spec

GivenSpec = storage.PathLike | Mapping[str, Any] | None

_RECORDS_PEEKED_AT = 200


class ShardSet:
    def __init__(self, paths: storage.Paths, split: Split, options: ItemOptions, spec: GivenSpec) -> None:
        if spec is not None and options.target != "arrays":
            raise UsageError("a spec tells how to decode values, so it needs target='arrays'")
        found = usable_files(paths, "tfrecord", allow_empty=True)
        chosen = set(paths_of_split([file.path for file in found.files], split))
        found.files = [file for file in found.files if file.path in chosen]
        for file in found.files:
            if (listed := found.listing(file.path)) and listed.size != file.stored.size and options.on_error == "raise":
                raise RecordkitError(
                    f"{file.path} has {file.stored.size:,} bytes, but the manifest says {listed.size:,} "
                    "(manifest-mismatch). `recordkit audit` tells more."
                )
        self.files = [file for file in found.files if not file.defect]
        if not self.files:
            raise RecordkitError(f"{found.files[0].path}: the file holds no record (empty-file)")
        self.listed_counts = [found.listed_records(file) for file in self.files]
        self.where = some_of((file.path for file in self.files), len(self.files), 1)
        # The shards of one series in a manifest share their schema, which saves a look into each.
        known = {}
        for file, count in zip(self.files, self.listed_counts, strict=True):
            if (key := self._schema_key(file.path, count)) not in known:
                known[key] = schema_of(file)
        schemas = [
            known[self._schema_key(file.path, count)]
            for file, count in zip(self.files, self.listed_counts, strict=True)
        ]
        self._schemas = reconcile(self.files, schemas)
        for file, schema in zip(self.files, self._schemas, strict=True):
            if not schema.is_parsed:
                raise UsageError(
                    f"{file.path} is sound TFRecord, but its records are no tf.train.Example, so no dataset can "
                    "decode them. recordkit.tfrecord.read_records gives their bytes, to parse with their own class."
                )
        kinds = {
            (schema.is_detection, schema.task == "segmentation", schema.first_label, "label" in schema.keys): schema
            for schema in self._schemas
        }
        if len(kinds) > 1 and options.target not in ("features", "arrays"):
            names = " and ".join(schema.name for schema in kinds.values())
            raise UsageError(f"{self.where} mix the schemas {names}; load them apart, or with target='features'")
        self.schema, stated = self._schemas[0], None if spec is None else read_spec(spec)
        self._arrays = [Arrays(schema, stated) for schema in self._schemas] if options.target == "arrays" else []
        self._label_map_paths = found.label_maps
        self._label_maps: dict[str, LabelMap] = {}
        self._usual_objects: Sequence[Object] | None = None
        self.sources = [
            *(file.stored for file in self.files),
            *filter(None, map(storage.stat, found.label_maps.values())),
        ]

    def item(self, items: Items, shard: int, payload: bytes | Defect, position: int) -> Any:
        """The item of one record, before any transform. Raises UnusableError."""
        if items.target == "arrays":
            return self._arrays[shard].of(features_of(payload))
        if items.target != "features" or isinstance(payload, Defect):
            sample = self.sample(shard, payload)
            pair = items.make(sample, position, self.label_map(shard, sample))
            return with_features(pair, arrays.parse_to_arrays(cast(bytes, payload))) if items.keeps_features else pair
        try:
            return arrays.parse_to_arrays(payload)
        except ValueError as error:
            raise UnusableError(Defect("unparsable-record", str(error))) from None

    def labelled(self, shard: int, payload: bytes | Defect, position: int) -> Labelled:
        sample = Sample(defects=(payload,)) if isinstance(payload, Defect) else self.sample(shard, payload)
        return Labelled(position, sample, self.label_map(shard, sample))

    def usual_objects(self) -> Sequence[Object]:
        """The objects of the first record that has any, if one near the start does."""
        if self._usual_objects is None:
            scan = islice(self.files[0].scan(self.files[0].window(PEEK_BLOCK)), _RECORDS_PEEKED_AT)
            samples = (self.sample(0, payload) for _, _, payload in scan if isinstance(payload, bytes))
            self._usual_objects = next((sample.objects for sample in samples if sample.objects), [])
        return self._usual_objects

    def stated_names(self) -> dict[int, str]:
        """The class names in the files beside the shards."""
        names: dict[int, str] = {}
        for folder in dict.fromkeys(storage.parent(file.path) for file in self.files):
            path = self._label_map_paths.get(folder) if self.schema.first_label == 1 else None
            if label_map := labelmap.read(path) if path else class_list.read_beside(folder):
                own = label_map.names | label_map.display_names
            else:
                own = tfds.class_names(folder, self.schema.class_key)
            if (
                label := next((label for label in own if names.get(label, own[label]) != own[label]), None)
            ) is not None:
                warnings.warn(
                    f"Class {label} is {own[label]!r} in {folder}, and {names[label]!r} in the shards before. "
                    "`recordkit convert` merges datasets by the names of their classes.",
                    stacklevel=2,
                )
            names = own | names
        return names

    @staticmethod
    def _schema_key(path: str, listed_count: int | None) -> str:
        return path if listed_count is None else naming.series_of(path)

    def sample(self, shard: int, payload: bytes | Defect) -> Sample:
        if isinstance(payload, Defect):
            raise UnusableError(payload)
        return decode(payload, self._schemas[shard])[0] or Sample()

    def label_map(self, shard: int, sample: Sample) -> LabelMap | None:
        """The label map beside a shard. It is read only for records that give their classes by name alone."""
        if not sample.objects or sample.objects[0].label is not None:
            return None
        path = self._label_map_paths.get(storage.parent(self.files[shard].path))
        if path and path not in self._label_maps:
            self._label_maps[path] = labelmap.read(path)
        return self._label_maps.get(path or "")
