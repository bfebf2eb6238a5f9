"""The two files in which TensorFlow Datasets describes the shards beside them."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from recordkit import storage
from recordkit.core.errors import RecordkitError, StorageError
from recordkit.core.findings import Located
from recordkit.core.sample import Defect, Location
from recordkit.core.text import plural, quoted

if TYPE_CHECKING:
    from recordkit.typed.description import Description

T = TypeVar("T")

INFO_FILE, FEATURES_FILE = "dataset_info.json", "features.json"
_DEFAULT_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"


class ListedShard(NamedTuple):
    split: str
    records: int


@dataclass
class FolderDescription:
    shards: dict[str, ListedShard] = field(default_factory=dict)
    """By the shard's name."""
    typed: Description | None = None
    malformed: dict[str, str] = field(default_factory=dict)
    """The cause for each file that is there and could not be used, by its path."""

    @property
    def unread(self) -> tuple[str, ...]:
        """Sentences about what the files state and no rule knows."""
        unknown = self.typed.undescribed if self.typed else {}
        return (
            *(f"What {path} states, since it cannot be read: {cause}." for path, cause in self.malformed.items()),
            *(f"What {FEATURES_FILE} states of {key}, since {cause}." for key, cause in unknown.items()),
        )


def read_description(folder: str) -> FolderDescription:
    description, names = FolderDescription(), storage.list_folder(folder)

    def read(name: str, interpret: Callable[[str], T]) -> T | None:
        path = storage.join(folder, name)
        try:
            return interpret(path) if name in names else None
        except StorageError:
            raise
        except (RecordkitError, json.JSONDecodeError) as error:
            description.malformed[path] = str(error).removeprefix(f"{path}: ")
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
            description.malformed[path] = "it does not have the form that TensorFlow Datasets writes"
        return None

    description.shards = read(INFO_FILE, lambda path: listed_shards(json.loads(storage.read_text(path)))) or {}
    if FEATURES_FILE in names:
        from recordkit.typed import features_json  # Most folders have none.

        description.typed = read(FEATURES_FILE, lambda _: features_json.read(folder))
    return description


def defects_of(folder: str, is_whole: bool) -> Iterator[Located]:
    """What keeps TFDS from loading a folder. Other tools have files of these names, so one of the two must be sound."""
    description = read_description(folder)
    for path, cause in description.malformed.items() if description.shards or description.typed else ():
        yield Location(path), Defect("manifest-mismatch", f"it cannot be read: {cause}")
    present, splits = set(storage.list_folder(folder)), defaultdict[str, dict[str, int]](dict)
    for name, shard in description.shards.items() if is_whole else ():
        if shard.records and "/" not in name:
            splits[shard.split][name] = shard.records
    for split, shards in splits.items():
        if present.isdisjoint(shards):  # People often download only the splits that they need.
            records = plural(sum(shards.values()), "record")
            message = f"{INFO_FILE} lists the split {quoted(split)}, with {records}, and none of its shards is there"
            yield Location(storage.join(folder, min(shards))), Defect("missing-shard", message, severity="warning")
            continue
        for name in sorted(shards.keys() - present):
            message = f"{INFO_FILE} lists it, with {plural(shards[name], 'record')}"
            yield Location(storage.join(folder, name)), Defect("missing-shard", message)


def class_names(folder: str, key: str | None) -> dict[int, str]:
    """TFDS lists the classes in a file that is named after their feature, with `-` or `.` for each `/`."""
    if not key:
        return {}
    for separator in "-.":
        path = storage.join(folder, f"{key}.labels.txt".replace("/", separator))
        if storage.is_file(path):
            return dict(enumerate(name for _, name in storage.read_lines(path)))
    return {}


def listed_shards(info: Any) -> dict[str, ListedShard]:
    """The shards that a dataset_info.json lists, in their order."""
    shards, formats = {}, (info.get("fileFormat") or "tfrecord", *info.get("alternativeFileFormats", ()))
    for split in info["splits"]:
        counts = split.get("shardLengths", ())
        for number, count in enumerate(counts):
            fields = {
                "DATASET": info["name"],
                "SPLIT": split["name"],
                "FILEFORMAT": "tfrecord" if "tfrecord" in formats else formats[0],
                "SHARD_INDEX": f"{number:05}",
                "NUM_SHARDS": f"{len(counts):05}",
                "SHARD_X_OF_Y": f"{number:05}-of-{len(counts):05}",
            }
            pieces = re.split(r"\{(\w+)\}", split.get("filepathTemplate") or _DEFAULT_TEMPLATE)
            pieces[1::2] = [fields[name] for name in pieces[1::2]]
            shards["".join(pieces)] = ListedShard(str(split["name"]), int(count))
    return shards
