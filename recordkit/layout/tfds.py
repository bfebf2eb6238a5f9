"""The two files in which TensorFlow Datasets describes the shards beside them."""

from __future__ import annotations

import contextlib
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from recordkit import storage
from recordkit.core.errors import RecordkitError, StorageError, errors_about
from recordkit.core.text import numbered_lines
from recordkit.specs.spec import Expected, Spec
from recordkit.typed import features_json
from recordkit.typed.description import Description as TypedDescription

T = TypeVar("T")

INFO_FILE, FEATURES_FILE = "dataset_info.json", "features.json"
_DEFAULT_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"


class ListedShard(NamedTuple):
    split: str
    records: int


@dataclass
class Description:
    shards: dict[str, ListedShard] = field(default_factory=dict)
    """By the shard's name."""
    spec: Spec | None = None
    typed: TypedDescription | None = None
    unread: list[str] = field(default_factory=list)
    """A sentence for each file that is there and could not be used."""


def read_description(folder: str) -> Description:
    description, names = Description(), storage.list_folder(folder)

    def read(name: str, interpret: Callable[[Any], T]) -> T | None:
        path = storage.join(folder, name)
        try:
            return interpret(json.loads(storage.read_text(path))) if name in names else None
        except StorageError:
            raise
        except (RecordkitError, json.JSONDecodeError) as error:
            cause = str(error).removeprefix(f"{path}: ")
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
            cause = "it does not have the form that TensorFlow Datasets writes"
        description.unread.append(f"What {path} states, since it cannot be read: {cause}.")
        return None

    description.shards = read(INFO_FILE, listed_shards) or {}
    description.spec = read(FEATURES_FILE, spec_of_features)
    with contextlib.suppress(RecordkitError):
        description.typed = features_json.read(folder) if FEATURES_FILE in names else None
    return description


def class_names(folder: str, key: str | None) -> dict[int, str]:
    """TFDS lists the classes in a file that is named after their feature, with `-` or `.` for each `/`."""
    if key is None:
        return {}
    for separator in "-.":
        path = storage.join(folder, f"{key}.labels.txt".replace("/", separator))
        with errors_about(path):
            if storage.is_file(path):
                return dict(enumerate(name for _, name in numbered_lines(storage.read_text(path))))
    return {}


def listed_shards(info: Any) -> dict[str, ListedShard]:
    """The shards that a dataset_info.json lists, in their order."""
    shards = {}
    for split in info["splits"]:
        counts = split.get("shardLengths", ())
        for number, count in enumerate(counts):
            fields = {
                "DATASET": info["name"],
                "SPLIT": split["name"],
                "FILEFORMAT": info.get("fileFormat") or "tfrecord",
                "SHARD_INDEX": f"{number:05}",
                "NUM_SHARDS": f"{len(counts):05}",
                "SHARD_X_OF_Y": f"{number:05}-of-{len(counts):05}",
            }
            pieces = re.split(r"\{(\w+)\}", split.get("filepathTemplate") or _DEFAULT_TEMPLATE)
            pieces[1::2] = [fields[name] for name in pieces[1::2]]
            shards["".join(pieces)] = ListedShard(str(split["name"]), int(count))
    return shards


def spec_of_features(root: Any) -> Spec:
    # Versions 4.2 to 4.4 wrap the tree, and call the root's content `content`.
    features = (root.get("featuresDict") or root["content"])["features"]
    return Spec(dict(_leaves("", {"featuresDict": {"features": features}})), FEATURES_FILE)


def _leaves(key: str, node: Mapping[str, Any], repeats: int | None = None) -> Iterator[tuple[str, Expected]]:
    """The features of the Example under a node. Those of a class that is not known here are left out.

    `repeats` is the length of the sequence that the node lies in, and -1 if that varies.
    """
    if "featuresDict" in node:
        for name, child in node["featuresDict"].get("features", {}).items():
            yield from _leaves(f"{key}/{name}" if key else name, child, repeats)
    elif "sequence" in node:
        if repeats is None:  # A sequence of sequences is stored as a ragged tensor, under other keys.
            yield from _leaves(key, node["sequence"]["feature"], int(node["sequence"].get("length", -1)))
    elif (leaf := _leaf(node)) is not None:
        if repeats is not None:
            length = leaf.length * repeats if leaf.length and repeats > 0 else None
            leaf = replace(leaf, length=length, required=bool(length and leaf.required))
        yield key, leaf


def _leaf(node: Mapping[str, Any]) -> Expected | None:
    if "classLabel" in node:
        classes = int(node["classLabel"].get("numClasses", 0))
        # The unlabelled examples of a test split have the label -1.
        return Expected("int64", required=True, length=1, min=-1, max=classes - 1 if classes > 0 else None)
    if "image" in node or "text" in node:
        return Expected("bytes", required=True, length=1, image="image" in node)
    if "boundingBox" in node:
        return Expected("float", required=True, length=4)
    if "tensor" in node and node["tensor"].get("encoding", "none") == "none":
        tensor = node["tensor"]
        dimensions = [int(size) for size in tensor.get("shape", {}).get("dimensions", ())]
        length = math.prod(dimensions) if min(dimensions, default=1) > 0 else None
        kind: Literal["bytes", "float", "int64"] = (
            "float" if "float" in tensor["dtype"] else "int64" if re.search("int|bool", tensor["dtype"]) else "bytes"
        )
        return Expected(kind, required=bool(length) and not tensor.get("optional"), length=length)
    return None
