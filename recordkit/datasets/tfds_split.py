"""A split of a TensorFlow Datasets folder, or a slice of one, as runs of records in its shards."""

from __future__ import annotations

import json
import re
import warnings
from typing import NamedTuple

from recordkit import storage
from recordkit.containers.files import RecordFile, sniff
from recordkit.core.errors import BadRecordError, MissingFileError, RecordkitError, UsageError, bad_record, errors_about
from recordkit.core.sample import Defect, StoredFile
from recordkit.core.text import plural, quoted, some_of
from recordkit.layout import tfds
from recordkit.storage.remote import is_object_store
from recordkit.typed import features_json

ENDS_EARLY = Defect("truncated-file", "the shard ends before this record")

_BOUND = r"(?:(-?[\d_.]+)(%|shard)?)?"
_TERM = re.compile(rf"([\w-]+)(?:\[{_BOUND}(?:(:){_BOUND})?\])?")
_FORMS = "train, train[:95%], train[10:20], train[:2shard], train+val or all"


class Run(NamedTuple):
    """Consecutive records of one shard."""

    file: RecordFile
    records: range
    listed: int
    """How many records dataset_info.json gives the whole shard."""

    def sniffed(self, strict: bool) -> RecordFile:
        """The file, once a look at its start has not shown it to be something else, such as a Git LFS pointer."""
        file = sniff(self.file.stored)
        if file.compression:
            raise UsageError(f"{file.path} is compressed, which TFDS never does; decompress it")
        if file.defect and strict:
            raise bad_record(file.defect, file.path, None, 0)
        return self.file

    def require_count(self, found: int, strict: bool) -> None:
        """Slices go by the listed counts. Records that a shard lacks can be substituted, and further ones cannot."""
        if found > self.listed or (strict and found < self.listed):
            counts = f"has {plural(found, 'record')}, but {tfds.INFO_FILE} says {self.listed:,} (manifest-mismatch)"
            raise BadRecordError(f"{self.file.path} {counts}. `recordkit audit` tells more.", self.file.path)


class TFDSSplit:
    def __init__(self, folder: storage.PathLike, split: str | None) -> None:
        self.folder = _folder_of_version(storage.as_folder(storage.as_path(folder)))
        splits = _read_splits(storage.join(self.folder, tfds.INFO_FILE))
        self.name = str(split) if split is not None else next(iter(splits)) if len(splits) == 1 else "train"
        self.description = features_json.read(self.folder)
        for key, cause in self.description.undescribed.items():
            warnings.warn(f"{self.folder}: the items lack {key}, since {cause}", stacklevel=3)
        # In a bucket, one listing saves a request for each shard.
        listed = storage.walk(self.folder) if is_object_store(self.folder) else storage.Listing()
        self.runs = [
            Run(RecordFile(self._stored(shard, listed), "tfrecord"), records, length)
            for shard, records, length in select(self.name, splits)
        ]
        self.sources = [*(run.file.stored for run in self.runs), self._stored(features_json.FILE_NAME, listed)]
        self.signature = repr([(run.records, run.listed) for run in self.runs])
        """With the sources, this is all that an index depends on."""

    def _stored(self, name: str, listed: dict[str, StoredFile]) -> StoredFile:
        path = storage.join(self.folder, name)
        if (stored := listed.get(name) or storage.stat(path)) is None:
            raise MissingFileError(f"{path} is missing, but split {self.name!r} needs it (missing-shard)")
        return stored


def select(spec: str, splits: dict[str, dict[str, int]]) -> list[tuple[str, range, int]]:
    """The shards that TFDS reads for `spec`, each with the records that it takes of them and its length."""
    chosen = []
    for term in spec.split("+"):
        match = _TERM.fullmatch(term.strip())
        if match and match[1] not in (*splits, "all"):
            known = some_of(splits, shown=20) or "none"
            raise UsageError(f"there is no split {quoted(match[1])}; the splits are {known}")
        if not match or (match[1] == "all" and match[0] != "all"):
            raise UsageError(f"the split {quoted(spec)} is in none of the forms {_FORMS}")
        for name in splits if match[1] == "all" else [match[1]]:
            start, stop = _bounds(match, list(splits[name].values()))
            if start > stop:
                raise UsageError(f"the split {quoted(match[0])} ends before it starts")
            for shard, length in splits[name].items():
                if records := range(length)[max(start, 0) : max(stop, 0)]:
                    chosen.append((shard, records, length))
                start, stop = start - length, stop - length
    if not chosen:
        counts = (f"{name} has {sum(shards.values()):,}" for name, shards in splits.items())
        raise UsageError(f"the split {quoted(spec)} takes no record; {some_of(counts, len(splits), 20)}")
    return chosen


def _bounds(match: re.Match[str], lengths: list[int]) -> tuple[int, int]:
    """Where a slice starts and stops, by TFDS's rules: one unit serves both ends, and a half rounds to even."""
    name, first, first_unit, colon, last, last_unit = match.groups()
    total, unit = sum(lengths), first_unit or last_unit
    try:
        if match[0] != name and not (first or last if colon else unit == "shard"):
            raise ValueError
        if unit == "shard":
            end = int(first) + 1 if not colon else int(last) if last else None
            return sum(lengths[: int(first or 0)]), sum(lengths[: end or None])
        start, stop = (
            default if text is None else round(float(text) * total / 100) if unit else int(text)
            for text, default in ((first, 0), (last, total))
        )
    except (ValueError, OverflowError):
        raise UsageError(f"the split {quoted(match[0])} is in none of the forms {_FORMS}") from None
    if max(abs(start), abs(stop)) > total:
        raise UsageError(f"the split {quoted(match[0])} reaches past the {plural(total, 'record')} of {name}")
    return start + total * (start < 0), stop + total * (stop < 0)


def _read_splits(path: str) -> dict[str, dict[str, int]]:
    """The length of each shard of each split."""
    with errors_about(path):
        try:
            info = json.loads(storage.read_text(path))
            if (form := info.get("fileFormat") or "tfrecord") != "tfrecord":
                raise RecordkitError(f"{path}: the shards are in the format {quoted(form)}, and only tfrecord is read")
            splits: dict[str, dict[str, int]] = {str(split["name"]): {} for split in info["splits"]}
            for name, shard in tfds.listed_shards(info).items():
                splits[shard.split][name] = shard.records
            return splits
        except (TypeError, LookupError, AttributeError, ArithmeticError, RecursionError):
            raise ValueError("it does not have the form that TensorFlow Datasets writes") from None


def _folder_of_version(root: str) -> str:
    """TFDS keeps a dataset in NAME/VERSION or NAME/CONFIG/VERSION. NAME will do if it holds only one."""
    folders = [root]
    for _ in range(3):
        found = [folder for folder in folders if storage.is_file(storage.join(folder, tfds.INFO_FILE))]
        if len(found) == 1:
            return found[0]
        if found:
            raise UsageError(f"{root} holds several datasets; give one of {some_of(found, shown=10)}")
        inner = (storage.join(folder, name) for folder in folders for name in sorted(storage.list_folder(folder)))
        folders = [path for path in inner if ".tfrecord" not in storage.name(path) and storage.is_folder(path)]
    if not storage.is_folder(root):
        raise UsageError(f"{root} is no folder; give the one that holds {tfds.INFO_FILE} and the shards")
    raise UsageError(f"{root} has no {tfds.INFO_FILE}, so it is no TFDS folder; TFRecordDataset reads plain shards")
