"""Writing the files that make a folder of shards a dataset of TensorFlow Datasets."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from recordkit import storage
from recordkit.containers.tfrecord import FRAME_SIZE
from recordkit.core.errors import RecordkitError, UsageError
from recordkit.core.text import printable, some_of
from recordkit.layout.manifest import Shard
from recordkit.layout.tfds import INFO_FILE
from recordkit.typed import features_json
from recordkit.typed.description import Description, TypedFeature
from recordkit.typed.features_document import changed_document, new_document

DATASET_NAME = re.compile(r"[a-zA-Z]\w*", re.ASCII)
SPLIT_NAME = re.compile(r"(?!all$)[_-]*[^\W_][\w-]*")
"""TFDS keeps `all` for the union of the splits."""
MOST_NAMED_CLASSES = 10_000_000

_VERSION = re.compile(r"(0|[1-9]\d*)(\.(0|[1-9]\d*)){2}", re.ASCII)
_TRUE_OF_ANY_COPY = re.compile(r".*\.(labels\.txt|subwords|tokens)|metadata\.json|LICENSE")
"""The names of classes, vocabularies, and what the author has added."""
_VOCABULARIES = (".subwords", ".tokens")
_OF_THE_OLD_SHARDS = ("alternativeFileFormats", "sizeInBytes", "schema", "features")
"""What dataset_info.json may say that need not be true of new shards. TFDS takes the features from their own file."""

Split = dict[str, Any]
"""An entry of `splits` in dataset_info.json."""


@dataclass(frozen=True)
class SideFiles:
    """All of a TFDS folder but its shards."""

    info: Mapping[str, Any]
    description: Description
    document: str
    """The text of features.json."""
    others: Mapping[str, bytes] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: str) -> SideFiles:
        """The folder's dataset_info.json must be known to list shards. Raises RecordkitError."""
        info, document = (storage.read_text(storage.join(folder, n)) for n in (INFO_FILE, features_json.FILE_NAME))
        names = filter(_TRUE_OF_ANY_COPY.fullmatch, storage.list_folder(folder))
        others = {name: storage.read_bytes(storage.join(folder, name)) for name in names}
        return cls(json.loads(info), features_json.read(folder), document, others)

    @classmethod
    def new(cls, description: Description, folder: str, name: str | None = None) -> SideFiles:
        """`tfds.load` looks for NAME/VERSION, so a folder that is called like a version tells both."""
        folder, version = storage.absolute(folder), "1.0.0"
        if _VERSION.fullmatch(storage.name(folder)):
            folder, version = storage.parent(folder), storage.name(folder)
        name = name or re.sub(r"\W", "_", storage.name(folder), flags=re.ASCII)
        info = {"name": name if DATASET_NAME.fullmatch(name) else f"dataset_{name}", "version": version}
        return cls(info, description, new_document(description), _names_files(description.features.values()))

    def restated(self, features: Iterable[TypedFeature]) -> SideFiles:
        """With these features in place of those that have their keys."""
        if not (changed := {new.key: new for new in features if new != self.description.features[new.key]}):
            return self
        outdated = set(map(features_json.names_file, changed.values()))
        others = {name: data for name, data in self.others.items() if name not in outdated}
        return SideFiles(
            self.info,
            replace(self.description, features=self.description.features | changed),
            changed_document(self.document, changed.values()),
            others | _names_files(changed.values()),
        )

    def joined(self, other: SideFiles, class_key: str | None) -> SideFiles:
        """These, made to hold the records of both. Raises RecordkitError with what they differ in.

        The classes under `class_key` may differ, since the table of classes merges those.
        """
        ours, theirs = ({*own.description.features, *own.description.undescribed} for own in (self, other))
        if odd := (ours ^ theirs) | (self.description.undescribed.keys() ^ other.description.undescribed.keys()):
            raise RecordkitError(f"the features {some_of(sorted(odd))}")
        for name in self.others.keys() & other.others.keys():
            if name.endswith(_VOCABULARIES) and self.others[name] != other.others[name]:
                raise RecordkitError(f"the vocabulary {name}")
        pairs = ((own, other.description.features[key]) for key, own in self.description.features.items())
        return self.restated(_joined(first, second, first.key == class_key) for first, second in pairs)

    def contents(self, splits: Sequence[Split], is_shuffled: bool = False) -> dict[str, bytes]:
        """Each file by its name. dataset_info.json comes last, since TFDS takes it for the sign of a whole dataset."""
        outdated = (*_OF_THE_OLD_SHARDS, *["disableShuffling"] * is_shuffled)
        info = {key: value for key, value in self.info.items() if key not in outdated}
        text = json.dumps(info | {"fileFormat": "tfrecord", "splits": splits}, indent=2, sort_keys=True) + "\n"
        return {**self.others, features_json.FILE_NAME: self.document.encode(), INFO_FILE: text.encode()}


def split_entry(name: str, shards: Sequence[Shard | None], template: str | None = None) -> Split:
    """None stands for a shard that is not there. TFDS opens none that has no records."""
    size = sum(shard.size - FRAME_SIZE * shard.records for shard in shards if shard)
    lengths = [str(shard.records if shard else 0) for shard in shards]
    entry = {"name": name, "numBytes": str(max(size, 0)), "shardLengths": lengths}
    return entry | {"filepathTemplate": template} if template else entry


def with_classes(feature: TypedFeature, names: Mapping[int, str], count: int) -> TypedFeature:
    """TFDS wants a name for every id from 0, and no name twice."""
    count = max(count, max(names, default=0) + 1)
    if names and count > MOST_NAMED_CLASSES:
        raise UsageError(f"class ids reach {count - 1:,}, and TFDS lists a name for each; add --renumber")
    lines: dict[str, None] = {}
    for label in range(count) if names else ():
        name = printable(names.get(label, "")).strip() or f"unused {label}"
        while name in lines:
            name += f" ({label})"
        lines[name] = None
    maximum = None if feature.maximum is None else count - 1
    return replace(feature, classes=count, class_names=tuple(lines), maximum=maximum)


def _joined(first: TypedFeature, second: TypedFeature, merges_classes: bool) -> TypedFeature:
    """What holds the values of both. Images may differ in their size and format."""
    if merges_classes and first.classes is not None and second.classes is not None:
        first = max(first, second, key=lambda feature: feature.classes or 0)
        second = replace(second, classes=first.classes, class_names=first.class_names, maximum=first.maximum)
    if first.encoding == second.encoding == "image" and len(first.shape) == len(second.shape) == 3:
        size = [one if one == other else None for one, other in zip(first.shape[:2], second.shape, strict=False)]
        image_format = first.image_format if first.image_format == second.image_format else None
        first, second = (
            replace(feature, shape=(*size, feature.shape[2]), image_format=image_format) for feature in (first, second)
        )
    for name in first.__struct_fields__:
        if getattr(first, name) != getattr(second, name):
            raise RecordkitError(f"the {name.replace('_', ' ')} of {first.key}")
    return first


def _names_files(features: Iterable[TypedFeature]) -> dict[str, bytes]:
    named = (feature for feature in features if feature.class_names)
    return {features_json.names_file(one): "".join(f"{name}\n" for name in one.class_names).encode() for one in named}
