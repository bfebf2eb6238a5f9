"""Shards with the files that make them a dataset of TensorFlow Datasets."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from msgspec.structs import replace

from recordkit import storage
from recordkit.classes.numbering import Numbering
from recordkit.core.errors import RecordkitError, UsageError
from recordkit.core.text import some_of
from recordkit.layout import manifest, naming, tfds_files
from recordkit.layout.splits import split_in
from recordkit.layout.tfds import INFO_FILE, listed_shards, read_description
from recordkit.layout.tfds_files import SideFiles
from recordkit.options.option import Option, Settings
from recordkit.options.shared import READ_AS, RESUME
from recordkit.rules.policy import Fixes
from recordkit.schemas.example import contents_of
from recordkit.schemas.schema import Schema
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import Part
from recordkit.targets import pictures
from recordkit.targets.checks import EXIF, MAX_SIDE, QUALITY, SHORT_SIDE
from recordkit.targets.options import LABEL_MAP, SHUFFLE
from recordkit.targets.shards import Shards
from recordkit.targets.shards.options import COMPRESSION, SCHEMA, SHARDS
from recordkit.targets.split_names import NAME
from recordkit.targets.target import Piece, Publication
from recordkit.targets.tfds.usual import USUAL_SCHEMAS, usual_description
from recordkit.typed.description import TypedFeature


class TfdsFolder(Shards):
    """Records of TFDS keep their features. Any other images get the usual ones for their task."""

    name = "tfds"
    options: ClassVar[Sequence[Option[Any]]] = (NAME, SHARDS, LABEL_MAP, RESUME)

    @classmethod
    def copies_records(cls, inputs: Inputs, settings: Settings) -> bool:
        return Shards.copies_records(inputs, settings) and why_not_alike(inputs) is None

    def numbering(self) -> Numbering:
        """TFDS has no gaps in its ids. Those of a mask or of copied records stay, and the gaps are given names."""
        keeps_ids = self.is_copied or self.schema.task == "segmentation"
        return dataclasses.replace(super().numbering(), allows_gaps=keeps_ids)

    def plan(self) -> Sequence[Piece]:
        self._side_files = self._describe_output()
        return super().plan()

    def finish(self) -> Publication:
        publication = super().finish()
        manifest_file = publication.files.pop(manifest.FILE_NAME)
        splits = list(self._earlier_splits)
        for series, split in self._split_names.items():
            if series in self.listed.series:
                template = f"{series}-{{SHARD_X_OF_Y}}.{{FILEFORMAT}}"
                splits.append(tfds_files.split_entry(split, self.listed.series[series].shards, template))
        contents = self._side_files.contents(splits, is_shuffled=self.job.settings[SHUFFLE] is not False)
        stale = [name for name in self._earlier.others if name not in contents] if self._earlier else []
        publication.files |= {**contents, manifest.FILE_NAME: manifest_file}
        publication.replaced = [*publication.replaced, *([] if self._earlier_splits else stale)]
        self.job.report.details["tfds"] = {"name": self._side_files.info["name"], "splits": [s["name"] for s in splits]}
        return publication

    def summary(self) -> Iterator[tuple[str, str]]:
        yield from super().summary()
        splits = ", ".join(self.job.report.details["tfds"]["splits"])
        yield "TFDS", f"tfds.builder_from_directory({self.job.folder!r}) has the splits {splits}"

    def _schema(self) -> Schema:
        if obstacle := why_not_into(self.job.folder):
            raise UsageError(f"{obstacle}; choose another folder")
        if self.is_copied:
            return super()._schema()
        if self.inputs.task not in USUAL_SCHEMAS:
            raise UsageError(
                "--to tfds needs images with classes, boxes or masks, or else TFDS folders with the same features, "
                f"but {why_not_alike(self.inputs)}. In Python, recordkit.tfds.DatasetWriter takes any values."
            )
        return USUAL_SCHEMAS[self.inputs.task]

    def _replaced_series(self) -> set[str]:
        """A split gives way to a new one of its name, whatever its shards are called."""
        earlier, new = listed_shards(self._earlier.info) if self._earlier else {}, self._split_names.values()
        names = (naming.parse_shard_name(name) for name, shard in earlier.items() if shard.split in new)
        return super()._replaced_series() | {name.series for name in names if name}

    @functools.cached_property
    def _earlier(self) -> SideFiles | None:
        """The dataset that is in the output folder already."""
        return SideFiles.read(self.job.folder) if self.existing([INFO_FILE]) else None

    @functools.cached_property
    def _earlier_splits(self) -> list[tfds_files.Split]:
        """Those of its splits that stay."""
        if self._earlier is None:
            return []
        shards, staying = listed_shards(self._earlier.info), set(self.neighbours)
        names = {shard.split for name, shard in shards.items() if name in staying}
        return [split for split in self._earlier.info["splits"] if split["name"] in names]

    @functools.cached_property
    def _split_names(self) -> dict[str, str]:
        """What TFDS calls each series."""
        names: dict[str, str] = {}
        given = self.job.settings[NAME]
        for (split, parts), series in zip(self.inputs.splits.items(), self.parts, strict=True):
            name = _as_stated(split, parts)
            name = re.sub(
                r"[^\w-]", "_", name if given is None else f"{given}_{name}" if len(self.parts) > 1 else given
            )
            while name in names.values() or not tfds_files.SPLIT_NAME.fullmatch(name):
                name += "_data"
            names[series] = name
        return names

    def _describe_output(self) -> SideFiles:
        notes = self.job.report.notes
        if self.is_copied:
            origins = (part.origin for parts in self.parts.values() for part in parts)
            inputs = _side_files_by_folder([origin.path for origin in origins] or self.inputs.read_paths)
            described = {folder: own.restated(self._as_written(own)) for folder, own in inputs.items()}
            notes += _notes_on_pictures(next(iter(inputs.values())), self._fixes)
        else:
            usual = SideFiles.new(usual_description(self.schema.task), self.job.folder)
            described = {"the new records": usual.restated(self._with_classes(usual))}
        if self._earlier and self._earlier_splits:
            described = {self.job.folder: self._earlier.restated(self._with_classes(self._earlier))} | described
        try:
            merged = _merged(described, _key_of_classes(self.schema))
        except RecordkitError as error:
            raise UsageError(f"one TFDS dataset cannot hold both, since {error}; choose another folder") from None
        old = (feature for own in described.values() for feature in own.description.features.values())
        if keys := sorted({own.key for own in old if own.shape != merged.description.features[own.key].shape}):
            notes.append(f"These images differ in size, so no size is stated for them: {some_of(keys, len(keys))}.")
        return merged

    @property
    def _fixes(self) -> Fixes:
        settings = self.job.settings
        return Fixes(max_side=settings[MAX_SIDE], short_side=settings[SHORT_SIDE], quality=settings[QUALITY])

    def _as_written(self, own: SideFiles) -> Iterator[TypedFeature]:
        for feature in (own.description.features | {f.key: f for f in self._with_classes(own)}).values():
            if self.job.settings[EXIF] == "upright" and feature.key == self.schema.keys.get("image"):
                feature = replace(feature, shape=(None, None, *feature.shape[2:]))
            yield pictures.restated(feature, self._fixes)

    def _with_classes(self, own: SideFiles) -> list[TypedFeature]:
        """The feature that holds the classes, with those of the output."""
        classes = self.inputs.classes
        feature = own.description.features.get(_key_of_classes(self.schema))
        if feature is None or feature.classes is None:
            return []
        count = max((entry.id or 0 for entry in classes.kept), default=0) + 1
        if classes.stored.names or (classes.is_renumbered and own is not self._earlier):
            return [tfds_files.with_classes(feature, classes.stored.names, count)]
        # Without names, the table knows only the classes that some record has.
        return [tfds_files.with_classes(feature, dict(enumerate(feature.class_names)), max(count, feature.classes))]


def target_for_shards(settings: Settings, folder: str, inputs: Inputs) -> type[Shards]:
    """The target for shards: a TFDS folder stays one, or else a note says why not."""
    listed = [schema for schema in inputs.schemas.values() if contents_of(schema).stated_split]
    if not listed or settings[SCHEMA] not in (None, listed[0].name) or settings[READ_AS] not in (None, listed[0].task):
        return Shards
    obstacle = (
        "it reads no compressed shards" if settings[COMPRESSION] else why_not_alike(inputs) or why_not_into(folder)
    )
    if obstacle is None:
        return TfdsFolder
    inputs.notes.append(f"TensorFlow Datasets cannot load the output, since {obstacle}.")
    return Shards


def why_not_alike(inputs: Inputs) -> str | None:
    """What keeps one features.json from describing all the inputs."""
    schemas = {file.path: inputs.schemas[file.path] for file in inputs.files if not file.defect}
    unlisted = [path for path, schema in schemas.items() if not contents_of(schema).stated_split]
    if others := unlisted + [dataset.path for dataset in inputs.datasets]:
        return f"no {INFO_FILE} lists {others[0]}"
    try:
        if schemas:
            _merged(_side_files_by_folder(list(schemas)), _key_of_classes(next(iter(schemas.values()))))
    except RecordkitError as error:
        return str(error)
    return None


def why_not_into(folder: str) -> str | None:
    if storage.is_file(storage.join(folder, INFO_FILE)):
        ours, listed = (manifest.read(folder) or manifest.Manifest()).shards(), read_description(folder).shards
        if not listed or any(shard.records and name not in ours for name, shard in listed.items()):
            return f"{folder} holds a {INFO_FILE} that recordkit did not write"
    return None


def _key_of_classes(schema: Schema) -> str:
    return schema.class_key or schema.keys.get("mask", "")


def _side_files_by_folder(shards: Sequence[str]) -> dict[str, SideFiles]:
    return {folder: SideFiles.read(folder) for folder in dict.fromkeys(map(storage.parent, shards))}


def _merged(described: dict[str, SideFiles], class_key: str) -> SideFiles:
    """The first, made to hold the records of all. Raises RecordkitError."""
    (first, merged), *others = described.items()
    for folder, other in others:
        try:
            merged = merged.joined(other, class_key)
        except RecordkitError as error:
            raise RecordkitError(f"{first} and {folder} differ in {error}") from None
    return merged


def _as_stated(split: str, parts: Sequence[Part]) -> str:
    """`mnist-extra` is the split `extra`, unless its records were divided or pooled."""
    stated = {contents_of(part.origin.schema).stated_split for part in parts}
    name = stated.pop() if len(stated) == 1 else None
    return name if name and split_in(name) == split_in(split) else split


def _notes_on_pictures(own: SideFiles, fixes: Fixes) -> Iterator[str]:
    features = own.description.features.values()
    pairs = ((old, pictures.restated(old, fixes)) for old in features)
    if scaled := [
        f"{new.key} to {new.shape[1]}x{new.shape[0]}"
        for old, new in pairs
        if new.shape != old.shape and all(new.shape[:2])
    ]:
        yield f"Scaled {some_of(scaled, len(scaled), 12)}."
    grids = (f for f in features if f.encoding == "image" or (len(f.shape) > 1 and f.dtype != "string"))
    if fixes != Fixes() and (left := [feature.key for feature in grids if not pictures.is_scaled(feature)]):
        yield f"These are no pictures, so they keep their values and their size: {some_of(left, len(left), 12)}."
