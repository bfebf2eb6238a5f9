"""A .rec with its index: which records there are, and which of them are images."""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from recordkit import storage
from recordkit.core.errors import MissingFileError, RecordkitError, UsageError, bad_record
from recordkit.core.sample import Defect, StoredFile
from recordkit.core.text import numbered_lines
from recordkit.formats import manifest, naming, recordio
from recordkit.formats.cache import Columns, Int64s, cached
from recordkit.formats.files import PEEK_BLOCK, RecordFile, sniff
from recordkit.formats.index import read_pairs

_STEP = 1 << 20


class Property(NamedTuple):
    """InsightFace's `property` file."""

    path: str
    classes: int


def find_pack(path: str) -> RecordFile:
    """The .rec that a path means: itself, or a folder's `train.rec`, or its only one. Raises if that is no pack."""
    if storage.is_folder(path):
        packs = [name for name in storage.list_folder(path) if storage.suffix(name) == ".rec"]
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
    return storage.stat(naming.index_path(file.path, True))


def read_index(file: RecordFile, index: StoredFile) -> Columns:
    """`keys` and `offsets`, in the order of the lines."""

    def build() -> Iterator[dict[str, Any]]:
        for pairs in read_pairs(index):
            if len(pairs):
                yield {"keys": pairs[:, 0], "offsets": pairs[:, 1], "highest_offsets": [pairs[:, 1].max()]}

    return cached("index", [file.stored, index], build)


def scan_index(file: RecordFile, strict: bool = True) -> tuple[Int64s, Int64s]:
    """Keys and offsets from the records themselves. Damage raises if `strict`, and is passed over if not."""
    ids, offsets = array("q"), array("q")
    for offset, _, payload in file.scan():
        if isinstance(payload, Defect):
            if strict:
                raise bad_record(payload, file.path, None, offset)
            continue
        ids.append(header_id(payload))
        offsets.append(offset)
    return keys_from(ids)[0], np.array(offsets, np.int64)


def header_id(payload: bytes) -> int:
    """-1 if the payload has no image header."""
    packed = recordio.unpack(payload)
    return packed.id if packed and packed.id < 1 << 53 else -1


def keys_from(ids: Sequence[int]) -> tuple[Int64s, bool]:
    """The header ids and True, if each record has its own; else the records' positions."""
    keys = np.array(ids, np.int64)
    are_sound = bool((keys >= 0).all()) and not len(repeated(keys))
    return keys if are_sound else np.arange(len(keys)), are_sound


def repeated(keys: Int64s) -> Int64s:
    """The values that occur more than once."""
    if _ascends(keys):
        return keys[:0]
    ordered = np.sort(keys)
    return np.unique(ordered[1:][ordered[1:] == ordered[:-1]])


def header_slack(key: float) -> int:
    """How far float32 may have moved a key that a label holds."""
    return 0 if key < recordio.FLOAT32_EXACT else int(np.spacing(np.float32(key)))


def read_property(file: RecordFile) -> Property | None:
    """The folder's `property`, if it is about this pack: the `train.rec`, or the only one."""
    folder = storage.parent(file.path)
    path = storage.join(folder, "property")
    if not storage.is_file(path):
        return None
    packs = [name for name in storage.list_folder(folder) if storage.suffix(name) == ".rec"]
    if storage.name(file.path) != "train.rec" and len(packs) > 1:
        return None
    try:
        match = re.match(r"\s*(\d{1,18})\s*(,|$)", storage.read_text(path))
    except ValueError:
        return None
    return Property(path, int(match[1])) if match else None


def class_names_path(path: str) -> str:
    return storage.with_suffix(path, ".classes.txt")


def read_class_names(file: RecordFile) -> dict[int, str]:
    """From the list that `pack` writes: the first line names label 0."""
    path = class_names_path(file.path)
    try:
        lines = numbered_lines(storage.read_text(path)) if storage.is_file(path) else []
    except ValueError as error:
        raise RecordkitError(f"{path}: {error}") from None
    return {number - 1: name for number, name in lines}


class Pack:
    """The images of a .rec in training order: keys 1 to N of an InsightFace pack, else every line of the index."""

    def __init__(self, file: RecordFile, strict: bool = True) -> None:
        self.file = file
        index = index_file(file)
        self.sources = [file.stored, index] if index else [file.stored]
        self._lines = (
            read_index(file, index) if index else cached(f"scan {strict}", self.sources, lambda: _scan(file, strict))
        )
        self._layout = cached(f"layout {strict}", self.sources, self._find_images)
        facts = self._layout["facts"].tolist()
        self.is_insightface, self._start, self._stop = bool(facts[0]), int(facts[1]), int(facts[2])
        self.missing_keys, self.repeated_keys = int(facts[3]), int(facts[4])

    @property
    def keys(self) -> Int64s:
        return self._column("keys")

    @property
    def offsets(self) -> Int64s:
        return self._column("offsets")

    @property
    def last_offset(self) -> int:
        """Of any record in the index, or -1."""
        return int(self._lines["highest_offsets"].max(initial=-1))

    def offset(self, position: int) -> int:
        if self._stop:
            return int(self._lines["offsets"][self._start + position])
        return int(self._layout["offsets"][position])

    def _column(self, name: str) -> Int64s:
        reordered = self._layout[name]
        return reordered if len(reordered) else self._lines[name][self._start : self._stop]

    def _find_images(self) -> Iterator[dict[str, Any]]:
        keys, offsets = self._lines["keys"], self._lines["offsets"]
        last = self._last_image_key()
        if last is None:
            yield {"facts": [False, 0, len(keys), 0, len(repeated(keys))]}
            return
        chosen = keys >= 1
        for start in range(0, len(keys), _STEP):
            chosen[start : start + _STEP] &= keys[start : start + _STEP] <= last
        start, count = int(chosen.argmax()), int(np.count_nonzero(chosen))
        if chosen[start : start + count].all() and _ascends(keys[start : start + count]):
            yield {"facts": [True, start, start + count, last - count, 0]}  # The usual case needs no copy.
            return
        order = np.flatnonzero(chosen)[np.argsort(keys[chosen], kind="stable")]
        twice = len(repeated(keys[order]))
        yield {"facts": [True, 0, 0, max(0, last - count), twice], "keys": keys[order], "offsets": offsets[order]}

    def _last_image_key(self) -> int | None:
        """None unless key 0 is an InsightFace header. A label vector there proves nothing if an image follows it."""
        header = self._read_key(0)
        if header is None or not header.is_range or not 1 <= header.labels[0] < 1 << 53:
            return None
        last, slack = int(header.labels[0]) - 1, min(header_slack(header.labels[0]), 64)
        for key in range(last + slack, last - slack - 1, -1) if slack else ():
            if (packed := self._read_key(key)) and not packed.is_range:
                return key
        return last

    def _read_key(self, key: int) -> recordio.Packed | None:
        lines = np.flatnonzero(self._lines["keys"] == key)
        if not len(lines):
            return None
        _, payload = recordio.read_record(self.file.window(PEEK_BLOCK), int(self._lines["offsets"][lines[-1]]))
        return None if isinstance(payload, Defect) else recordio.unpack(payload)


def _scan(file: RecordFile, strict: bool) -> Iterator[dict[str, Any]]:
    keys, offsets = scan_index(file, strict)
    yield {"keys": keys, "offsets": offsets, "highest_offsets": offsets[-1:]}


def _ascends(keys: Int64s) -> bool:
    return bool((keys[1:] > keys[:-1]).all())
