"""A .rec and the files beside it: its index, `property` and class names."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from recordkit import storage
from recordkit.core.errors import MissingFileError, RecordkitError, UsageError
from recordkit.core.numbers import FLOAT32_EXACT, repeated
from recordkit.core.sample import Defect, StoredFile
from recordkit.core.text import numbered_lines
from recordkit.formats import manifest, naming, recordio
from recordkit.formats.cache import Columns, Int64s, cached
from recordkit.formats.files import RecordFile, sniff
from recordkit.formats.index import read_pairs


class Property(NamedTuple):
    """InsightFace's `property` file."""

    path: str
    classes: int


def packs_in(folder: str) -> list[str]:
    return [name for name in storage.list_folder(folder) if storage.suffix(name) == ".rec"]


def owns_property(path: str) -> bool:
    """A folder has one `property`, which is its train.rec's or its only pack's."""
    return storage.name(path) == "train.rec" or set(packs_in(storage.parent(path))) <= {storage.name(path)}


def find_pack(path: str) -> RecordFile:
    """The .rec that a path means: itself, or a folder's `train.rec`, or its only one. Raises if that is no pack."""
    if storage.is_folder(path):
        packs = packs_in(path)
        if not packs:
            raise MissingFileError(f"{path}: no .rec file is there")
        if "train.rec" not in packs and len(packs) > 1:
            raise UsageError(f"{path} has no train.rec; name one of {', '.join(packs)}")
        path = storage.join(path, "train.rec" if "train.rec" in packs else packs[0])
    elif storage.suffix(path) == ".idx":
        path = storage.with_suffix(path, ".rec")
    stored = storage.stat(path)
    if stored is None:
        raise MissingFileError(f"{path}: no such file or folder")
    if storage.is_file(storage.join(storage.parent(path), manifest.JOURNAL)):
        raise RecordkitError(f"{path}: a run was stopped while it moved its files into place; run it again")
    file = sniff(stored)
    if file.defect:
        raise RecordkitError(f"{path}: {file.defect.message} ({file.defect.rule})")
    if not file.is_recordio:
        raise UsageError(f"{path} is a TFRecord file, not RecordIO; TFRecordDataset reads it")
    return file


def index_file(file: RecordFile) -> StoredFile | None:
    path = naming.index_path(file.path, True)
    return storage.stat(path) if storage.is_file(path) else None


def read_index(file: RecordFile, index: StoredFile) -> Columns:
    """`keys` and `offsets`, in the order of the lines."""

    def build() -> Iterator[dict[str, Any]]:
        for pairs in read_pairs(index):
            if len(pairs):
                yield {"keys": pairs[:, 0], "offsets": pairs[:, 1], "highest_offsets": [pairs[:, 1].max()]}

    return cached("index", [file.stored, index], build)


class KeyScan(NamedTuple):
    keys: Int64s
    offsets: Int64s
    are_header_ids: bool
    damage: list[tuple[int, Defect]]


def scan_keys(file: RecordFile) -> KeyScan:
    """An index made from the records: their header ids if each has its own, else their positions."""
    ids, offsets, damage = array("q"), array("q"), []
    ranges: dict[int, tuple[float, ...]] = {}
    for offset, _, payload in file.scan():
        if isinstance(payload, Defect):
            damage.append((offset, payload))
            continue
        packed = recordio.unpack(payload)
        if packed and packed.is_range:
            ranges[len(ids)] = packed.labels
        ids.append(header_id(packed))
        offsets.append(offset)
    keys = np.array(ids, np.int64)
    are_ids = bool((keys >= 0).all()) and not len(repeated(keys))
    return KeyScan(keys if are_ids else _numbered(len(keys), ranges), np.array(offsets, np.int64), are_ids, damage)


def header_id(packed: recordio.Packed | None) -> int:
    """-1 for a record without an image header."""
    return packed.id if packed and packed.id < 1 << 53 else -1


def is_header(labels: Sequence[float]) -> bool:
    """Whether the two labels of a record 0 without an image can be those of InsightFace's header."""
    return 1 <= labels[0] < 1 << 53


def _numbered(count: int, ranges: dict[int, tuple[float, ...]]) -> Int64s:
    """Keys by position; but in an InsightFace pack, 0 for the header, then the images, then the identities."""
    first_identity = np.float32(count - len(ranges) + 1)
    rank = np.ones(count, np.int8)
    if headers := [position for position, labels in ranges.items() if labels[0] == first_identity]:
        rank[list(ranges)] = 2
        rank[headers[0]] = 0
    return np.argsort(np.argsort(rank, kind="stable"))


def header_slack(key: float) -> int:
    """How far float32 may have moved a key that a label holds."""
    return 0 if key < FLOAT32_EXACT else int(np.spacing(np.float32(key)))


def read_property(file: RecordFile) -> Property | None:
    path = storage.join(storage.parent(file.path), "property")
    if not (storage.is_file(path) and owns_property(file.path)):
        return None
    try:
        match = re.match(r"\s*(\d{1,18})\s*(,|$)", storage.read_text(path))
    except ValueError:
        return None
    return Property(path, int(match[1])) if match else None


def class_names_path(path: str) -> str:
    return storage.with_suffix(path, ".classes.txt")


def read_class_names(pack_path: str) -> dict[int, str]:
    """From the list that `pack` writes: the first line names label 0."""
    path = class_names_path(pack_path)
    try:
        lines = numbered_lines(storage.read_text(path)) if storage.is_file(path) else []
    except ValueError as error:
        raise RecordkitError(f"{path}: {error}") from None
    return {number - 1: name for number, name in lines}
