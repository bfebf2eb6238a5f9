"""From the PATHs that a user gives to record files, and to the files that should be there and are not."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from recordkit import storage
from recordkit.containers.files import Format, RecordFile, sniff, with_footer
from recordkit.containers.names import is_record_name
from recordkit.core.errors import MissingFileError, RecordkitError, StorageError, UsageError, bad_record
from recordkit.core.passed_over import HIDDEN, PassedOver
from recordkit.core.sample import Defect, Location, StoredFile
from recordkit.images.probe import IMAGE_SUFFIXES
from recordkit.layout import labelmap, manifest, naming
from recordkit.layout.hub_card import Cards
from recordkit.layout.unfinished import unfinished_above

MapFiles = Callable[[Callable[[Any], RecordFile], Sequence[Any]], Iterable[RecordFile]]

_SIDE_SUFFIXES = IMAGE_SUFFIXES | set(
    ".crc .csv .html .idx .index .json .lst .md .names .pbtxt .py .tfindex .txt .xml .yaml .yml".split()  # noqa: SIM905
)
_SIDE_NAME = re.compile(r"(?i)property|readme.*|licen[sc]e.*|_SUCCESS")
_MOST_MISSING_NAMED = 100_000
_MOST_PREVIEWS = 10
ARRAY_RECORDS = "as ArrayRecord files, which recordkit does not read"


@dataclass
class Found:
    """The record files that some PATHs lead to, and what the files beside them say."""

    files: list[RecordFile] = field(default_factory=list)
    defects: list[tuple[Location, Defect]] = field(default_factory=list)
    listed: dict[str, manifest.Shard] = field(default_factory=dict)
    """What the manifests say, by path."""
    label_maps: dict[str, str] = field(default_factory=dict)
    """The path of the label map in each folder that has one."""
    names: dict[str, set[str]] = field(default_factory=dict)
    """What lies in each folder of record files."""
    left_out: set[str] = field(default_factory=set)
    """Shards that a manifest says are absent on purpose."""
    with_images: list[str] = field(default_factory=list)
    """The folders among the PATHs that hold image files."""
    others: list[str] = field(default_factory=list)
    """The PATHs that hold no record file; they may be datasets of another kind."""
    has_whole_series: bool = False
    """Whether the PATHs mean whole series, so that a gap in their numbers is a missing shard."""
    passed_over: PassedOver = field(default_factory=dict)
    """What lies among the record files and might have been one."""
    cards: Cards = field(default_factory=Cards)

    def listing(self, path: str) -> manifest.Shard | None:
        """The manifest's entry for a file, if it has one."""
        return self.listed.get(storage.join(storage.parent(path), storage.name(path)))

    def listed_records(self, file: RecordFile) -> int | None:
        """How many records the manifest gives a file, unless the file's size shows that the entry is out of date."""
        listed = self.listing(file.path)
        return listed.records if listed and listed.size == file.stored.size else None


def discover(
    paths: storage.Paths,
    map_files: MapFiles = map,
    is_dataset_name: Callable[[str], bool] = lambda path: False,
    as_whole_series: bool = False,
) -> Found:
    """A named file with the name of a dataset that holds no records is left among the `others`.

    With `as_whole_series`, shards that are named one by one must be all the shards of their series too.
    """
    found = Found()
    seen: set[str] = set()
    whole_folders: set[str] = set()
    sharded: list[str] = []
    for path in _with_zips_as_folders(storage.as_list(paths)):
        candidates, named, whole = _expand(path, found, whole_folders, is_dataset_name)
        fresh = [file for file in candidates if _is_new(storage.absolute(file.path), seen)]
        sniffed = list(map_files(sniff, fresh))
        files = [file for file in sniffed if named or _belongs(file)]
        tables = [file for file in files if file.format == "parquet"]
        if tables and not named and _has_other_data(path, files):
            found.passed_over |= {file.path: "as Parquet beside other data (name it to read it)" for file in tables}
            files = [file for file in files if file.format != "parquet"]
        elif tables:
            unlisted = found.cards.read([file.path for file in tables], path, named, found.defects)
            found.passed_over |= unlisted
            files = list(map_files(with_footer, [file for file in files if file.path not in unlisted]))
        if not named:
            for file in sniffed:
                if file.is_array_record:
                    found.passed_over[file.path] = ARRAY_RECORDS
                elif files and not _belongs(file) and not _SIDE_NAME.fullmatch(storage.name(file.path)):
                    found.passed_over[file.path] = "as neither a record file nor named like one"
        found.files += files
        if whole or as_whole_series:
            found.has_whole_series = True
            sharded += [file.path for file in files]
        if not files and len(fresh) == len(candidates):
            found.others.append(path)
    folders: dict[str, list[str]] = defaultdict(list)
    for file in found.files:
        folders[storage.parent(file.path)].append(storage.name(file.path))
    for folder in [*folders, *sorted(whole_folders - set(folders))]:
        _read_side_files(folder, folders[folder], found, folder in whole_folders)
    # The files of the Hub's layout lie one folder below the journal of the run that writes them.
    below = {storage.parent(file.path) for file in found.files if file.format == "parquet"}
    if not any(defect.message == manifest.INTERRUPTED for _, defect in found.defects):
        found.defects += [defect for folder in sorted(below) for defect in unfinished_above(folder)]
    missing = found.left_out | {location.file for location, _ in found.defects}
    for path in _gaps(sharded):
        if storage.join(storage.parent(path), storage.name(path)) not in missing:
            found.defects.append((Location(path), Defect("missing-shard", "its series has a shard of this name")))
    return found


def usable_files(paths: storage.Paths, wanted: Format, allow_empty: bool = False) -> Found:
    """For readers that cannot go on past a fault: raises unless every file is there and is of the wanted format."""
    found = discover(paths)
    if found.defects:
        place, defect = found.defects[0]
        raise RecordkitError(f"{place.file}: {defect.message} ({defect.rule})")
    if found.others:
        raise no_input(found.others[0], "; `recordkit convert` makes them of COCO, VOC, YOLO and other datasets")
    for file in found.files:
        if file.defect and not (allow_empty and file.defect.rule == "empty-file"):
            raise bad_record(file.defect, file.path, None, 0)
        if file.format == "parquet":
            raise UsageError(f"{file.path} is a Parquet file; `recordkit convert` makes shards or a pack of it")
        if file.format != wanted:
            reader = "MXRecordDataset" if file.is_recordio else "TFRecordDataset"
            raise UsageError(f"{file.path} is a {file.format} file; {reader} reads it")
    return found


def no_input(path: str, nor: str = "") -> MissingFileError:
    """The error for a path that holds nothing to read. `nor` goes on to say what else was looked for."""
    if storage.is_folder(storage.join(path, manifest.STAGING_FOLDER)):
        return MissingFileError(f"{path} holds only the start of a run that did not finish; run it again")
    return MissingFileError(f"{path}: no TFRecord or RecordIO file is there{nor}")


def _with_zips_as_folders(paths: list[str]) -> Iterator[str]:
    for path in paths:
        is_many = storage.suffix(path) == ".zip" and storage.is_pattern(path) and not storage.is_file(path)
        yield from map(storage.as_folder, (storage.glob(path) if is_many else []) or [path])


def _expand(
    path: str, found: Found, whole_folders: set[str], is_dataset_name: Callable[[str], bool]
) -> tuple[list[StoredFile], bool, bool]:
    """The files of one PATH, whether the user named them, and whether they should be whole series."""
    is_pattern = storage.is_pattern(path)
    if stored := storage.stat_or_dangling(path):
        describes_a_source = is_dataset_name(path) and sniff(stored).defect
        return [] if describes_a_source else [stored], True, False
    if storage.is_folder(path):
        listing = storage.walk(path)
        files = list(listing.values())
        for name in listing.hidden:
            if name.endswith("/") or is_record_name(name):
                found.passed_over[storage.join(path, name)] = HIDDEN
        whole_folders.add(path)
        if any(storage.suffix(file.path) in IMAGE_SUFFIXES for file in files):
            found.with_images.append(path)
        whole_folders.update(storage.parent(file.path) for file in files if file.path.endswith(manifest.FILE_NAME))
        return _without_side_files(files), False, True
    if counted := re.fullmatch(r"(.*)@(\d{1,9})(\.[\w.]+)?", path):
        folder, series = storage.parent(counted[1]), storage.name(counted[1])
        wanted = (series, int(counted[2]))
        names = [
            name
            for name in storage.list_folder(folder)
            if (shard := naming.parse_shard_name(name)) and (shard.series, shard.total) == wanted
            if counted[3] in (None, shard.suffix)
        ]
        if files := _without_side_files(_existing(storage.join(folder, name) for name in names)):
            return files, True, True
    elif is_pattern and (matches := storage.glob(path)):
        files = _existing(matches)
        for folder in sorted(set(matches) - {file.path for file in files}):
            files += storage.walk(folder).values() if storage.is_folder(folder) else ()
        return _without_side_files(files), False, False
    raise MissingFileError(f"{path}: " + ("no file matches" if is_pattern or counted else "no such file or folder"))


def _existing(paths: Iterable[str]) -> list[StoredFile]:
    return [stored for path in paths if (stored := storage.stat_or_dangling(path))]


def _without_side_files(files: Iterable[StoredFile]) -> list[StoredFile]:
    return [file for file in files if storage.suffix(file.path) not in _SIDE_SUFFIXES]


def _is_new(path: str, seen: set[str]) -> bool:
    new = path not in seen
    seen.add(path)
    return new


def _belongs(file: RecordFile) -> bool:
    """Among the files of a folder, one that holds no records is at fault only if it is named like a shard.

    A link that leads nowhere may have led to a folder of shards, so it is at fault whatever its name.
    """
    is_named_so = (is_record_name(file.path) or file.format == "parquet") and not file.is_array_record
    return file.defect is None or file.stored.stamp == storage.DANGLING or is_named_so


def _has_other_data(folder: str, files: Sequence[RecordFile]) -> bool:
    """Whether Parquet only describes what is in a folder, as metadata.parquet does. A preview image is not the data."""
    if any(file.format != "parquet" and not file.defect for file in files):
        return True
    listing = storage.walk(folder) if storage.is_folder(folder) else {}
    images = [file.size for name, file in listing.items() if storage.suffix(name) in IMAGE_SUFFIXES]
    is_sharded = any(naming.parse_shard_name(file.path) for file in files)
    return not is_sharded and (len(images) > _MOST_PREVIEWS or sum(images) > sum(file.stored.size for file in files))


def _read_side_files(folder: str, record_names: list[str], found: Found, whole: bool) -> None:
    def mismatch(name: str, message: str, rule: str = "manifest-mismatch") -> None:
        found.defects.append((Location(storage.join(folder, name)), Defect(rule, message)))

    names = storage.list_folder(folder)
    found.names[folder] = set(names)
    if label_map := labelmap.beside(folder, names):
        found.label_maps[folder] = label_map
    if manifest.is_interrupted(folder):
        mismatch(manifest.FILE_NAME, manifest.INTERRUPTED)
        return
    try:
        listed = manifest.read(folder) if manifest.FILE_NAME in names else manifest.Manifest()
    except StorageError:
        raise
    except RecordkitError as error:
        mismatch(manifest.FILE_NAME, str(error))
        return
    found.left_out |= {storage.join(folder, name) for series in listed.series.values() for name in series.left_out}
    shards, present = listed.shards(), set(names)
    for name, shard in shards.items():
        found.listed[storage.join(folder, name)] = shard
        if whole and name not in present:
            mismatch(name, f"the manifest lists it, with {shard.records:,} records", "missing-shard")
    for name in record_names:
        if name not in shards and (parsed := naming.parse_shard_name(name)) and parsed.series in listed.series:
            mismatch(name, f"it is named like a shard of {parsed.series!r}, but the manifest does not list it")


def _gaps(paths: list[str]) -> Iterator[str]:
    numbers: dict[naming.ShardName, set[int]] = defaultdict(set)
    for path in paths:
        if shard := naming.parse_shard_name(path):
            numbers[shard._replace(number=0)].add(shard.number)
    for series, present in numbers.items():
        # Some writers count from 1; then the last shard shows it.
        first = int(series.total in present and 0 not in present)
        for number in range(first, min(series.total, _MOST_MISSING_NAMED) + first):
            if number not in present:
                yield str(series._replace(number=number))
