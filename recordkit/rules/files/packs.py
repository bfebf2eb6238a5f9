"""The rules about the index of a shard or a .rec, and about InsightFace's header and ranges."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from recordkit import storage
from recordkit.containers.cache import Int64s
from recordkit.containers.index_text import BadIndexError, read_pairs
from recordkit.containers.recordio.index import index_file, read_index
from recordkit.containers.recordio.insightface import header_slack
from recordkit.core.findings import Located
from recordkit.core.numbers import ascends, repeated
from recordkit.core.sample import Defect, Location, StoredFile
from recordkit.core.text import plural, some_of
from recordkit.rules.files.framing import TruncatedFile
from recordkit.rules.files.scans import PackScan, Range, ShardScan
from recordkit.rules.rule import Observations, Rule, Subject

_BLOCK = 1 << 18


class BadIndex(Rule):
    name = "bad-index"
    finds = (
        "An .idx that cannot be parsed, repeats a key, points where no record starts or leaves records out; an "
        "InsightFace header or identity range that disagrees with the records; a shard's `.tfindex` or `.idx` that "
        "does not list just its records. An identity that has several ranges, or an image in none, is a warning."
    )
    symptom = "A KeyError in a loader worker, one image served many times, or images that are never seen."
    fix = "`recordkit index --overwrite` rebuilds the index. `recordkit repair` also rebuilds the ranges."
    errors = ("KeyError in MXIndexedRecordIO.read_idx",)
    subject = Subject(
        lambda batch: (
            batch.origin.indexes
            or batch.batch.has_keys
            or (batch.origin.format == "recordio" and batch.batch.bookkeeping)
        )
    )
    on_error = "changed"
    evidence = (PackScan, ShardScan)

    def finish(self, seen: Observations) -> Iterator[Located]:
        for shard in seen.each(ShardScan):
            for path in () if shard.is_damaged else shard.origin.indexes:  # Damage has had its finding.
                if problem := _shard_index_problem(path, shard):
                    yield Location(path), self.defect(problem)
        for scan in seen.each(PackScan):
            if defects := _index_defects(scan):
                yield from defects
            elif scan.header and not scan.damage:
                yield from list(_check_ranges(scan, scan.header)) or _check_identities(scan)


class HeaderLookalike(Rule):
    name = "header-lookalike"
    severity = "warning"
    finds = "A pack of classes whose key 0 is an image with a list of labels, such as `[identity, 1]`."
    symptom = (
        "InsightFace's `MXFaceDataset` takes that record for the header, and silently sees only part of the images, "
        "or none."
    )
    fix = "Read it with `MXRecordDataset`, or write it again with `recordkit pack --layout insightface`."
    subject = Subject(
        lambda batch: batch.origin.task == "classification" and storage.name(batch.origin.path) == "train.rec"
    )
    evidence = (PackScan,)

    def finish(self, seen: Observations) -> Iterator[Located]:
        """arcface_torch opens only train.rec. Its images have an identity as their label, and perhaps a flag."""
        for scan in seen.each(PackScan):
            offset, labels = scan.first_labels or (0, (math.nan,))
            if (
                storage.name(scan.file.path) == "train.rec"
                and labels[0].is_integer()
                and labels[1:] in ((), (0,), (1,))
            ):
                message = "key 0 is an image, but its list of labels would make MXFaceDataset take it for the header"
                yield Location(scan.file.path, 0, offset), self.defect(message)


def _shard_index_problem(path: str, shard: ShardScan) -> str | None:
    index, file, name = storage.stat(path), shard.origin.file, storage.name(shard.origin.path)
    try:
        offsets, sizes = np.concatenate([np.empty((0, 2), np.int64), *(read_pairs(index) if index else ())]).T
    except BadIndexError as error:
        return str(error).removeprefix(f"{path}: ")
    if len(offsets) != shard.records:
        return f"it lists {plural(len(offsets), 'record')}, and {name} has {shard.records:,}"
    order = np.argsort(offsets)
    edges = np.concatenate([[0], (offsets + sizes)[order]])
    covers_the_file = file and edges[-1] == file.stored.size and (edges[:-1] == offsets[order]).all()
    if not covers_the_file or int(offsets.sum()) != shard.offset_sum:
        return f"its offsets and sizes are not those of the records in {name}"
    return None


def ranges_in_place_of_images(scan: PackScan) -> list[Range]:
    """The records without an image that a loader would take for images."""
    if scan.header is None:
        return [] if scan.ranges and _index_defects(scan) else scan.ranges  # A wrong key may hide the header.
    stated, last = int(scan.header.start) - 1, int(np.frombuffer(scan.keys, np.int64).max(initial=0))
    is_rounded = abs(stated - last) <= header_slack(scan.header.start)
    empty = [entry for entry in scan.ranges if 1 <= entry.key <= (last if is_rounded else min(stated, last))]
    return [] if empty and (scan.damage or _index_defects(scan)) else empty


def _index_defects(scan: PackScan) -> list[Located]:
    index = index_file(scan.file)
    return list(_check_index(index, scan)) if index else []


def _check_index(index: StoredFile, scan: PackScan) -> Iterator[Located]:
    def bad(message: str, key: int | None = None, offset: int | None = None) -> Located:
        return Location(index.path, key, offset), Defect(BadIndex.name, message)

    try:
        lines = read_index(scan.file, index)
    except BadIndexError as error:
        yield bad(str(error).removeprefix(f"{index.path}: "))
        return
    keys, offsets = lines["keys"], lines["offsets"]
    if len(twice := repeated(keys)):
        yield bad(
            f"more than one line has the key {some_of(twice, len(twice))}; MXNet keeps only the last", int(twice[0])
        )
    of_ranges = np.array([entry.offset for entry in scan.ranges], np.int64)
    starts = np.concatenate([np.frombuffer(scan.offsets, np.int64), of_ranges])
    starts.sort()
    size = scan.file.stored.size
    is_stray = ~_is_in(offsets, starts)
    if scan.damage:  # What points into damage has had its finding.
        edges = [edge for start, end in scan.damage for edge in (start, end if end < size else 1 << 62)]
        is_stray &= np.searchsorted(edges, offsets, "right") % 2 == 0
    inside = np.flatnonzero(is_stray & (offsets < size))
    if len(inside):
        first = inside[0]
        yield bad(
            f"no record starts where it says for {plural(len(inside), 'key')}", int(keys[first]), int(offsets[first])
        )
    elif len(beyond := np.flatnonzero(is_stray)):
        message = f"the file ends before {plural(len(beyond), 'record')} that its index lists"
        yield Location(scan.file.path, int(keys[beyond[0]]), size), Defect(TruncatedFile.name, message)
    elif len(unlisted := starts[~_is_in(starts, np.sort(offsets))]) and not scan.damage:
        yield bad(f"it leaves out {plural(len(unlisted), 'record')} of the .rec", None, int(unlisted[0]))
    elif len(shared := repeated(offsets)):
        yield bad(f"several keys lead to the same record, at {plural(len(shared), 'offset')}", None, int(shared[0]))


def _check_ranges(scan: PackScan, header: Range) -> Iterator[Located]:
    keys, labels = np.frombuffer(scan.keys, np.int64), np.frombuffer(scan.labels, np.float32)
    if not ascends(keys):
        order = np.argsort(keys, kind="stable")
        keys, labels = keys[order], labels[order]
    stated, last = int(header.start) - 1, int(keys[-1]) if len(keys) else 0
    is_rounded = abs(stated - last) <= header_slack(header.start)
    empty = ranges_in_place_of_images(scan)
    if not is_rounded or len(keys) + len(empty) != last:
        message = f"the header gives the images keys 1 to {stated}, but there are {len(keys):,}, up to key {last}"
        yield Location(scan.file.path, 0, header.offset), Defect(BadIndex.name, message)
        return
    keys, labels = keys[np.isfinite(labels)], labels[np.isfinite(labels)]  # The others have had their finding.
    changes = np.flatnonzero(labels[1:] != labels[:-1])
    for key, offset, start, stop in scan.ranges:
        if key <= last:
            continue
        slack = header_slack(stop) if math.isfinite(stop) else 0
        if not 1 <= start <= stop + slack or stop > last + 1 + slack:
            problem = f"lie outside the images, 1 to {last}"
        else:
            low, high = np.searchsorted(keys, [int(start) + slack, int(stop) - slack])
            if high <= low or changes.searchsorted(high - 1) == changes.searchsorted(low):
                continue
            problem = "hold images with different labels"
        message = f"an identity's keys, {start:.0f} up to {stop:.0f}, {problem}"
        yield Location(scan.file.path, key, offset), Defect(BadIndex.name, message)


def _check_identities(scan: PackScan) -> Iterator[Located]:
    """Loaders that sample by identity take each of these records for one person."""
    images, labels = len(scan.keys), np.frombuffer(scan.labels, np.float32)[np.argsort(scan.keys)]
    identities, people = [entry for entry in scan.ranges if entry.key > images], len(np.unique(labels))
    if not identities or header_slack(images) or not np.isfinite(labels).all():
        return
    if len(identities) > people and np.count_nonzero(np.diff(labels)) >= people:
        problem = f"it has {len(identities):,} identity records for {people:,} identities, as its list was not sorted"
    elif (covered := sum(entry.stop - entry.start for entry in identities)) < images:
        problem = f"its identity records cover only {covered:,.0f} of {plural(images, 'image')}"
    else:
        return
    message = f"{problem}. `recordkit pack --layout insightface` sorts the images and writes the ranges anew"
    yield Location(scan.file.path), Defect(BadIndex.name, message, severity="warning")


def _is_in(values: Int64s, ordered: Int64s) -> NDArray[np.bool_]:
    if not len(ordered):
        return np.zeros(len(values), bool)
    found = np.empty(len(values), bool)
    for start in range(0, len(values), _BLOCK):  # All at once would take 24 bytes for each of millions.
        some = values[start : start + _BLOCK]
        found[start : start + _BLOCK] = ordered[np.searchsorted(ordered, some).clip(max=len(ordered) - 1)] == some
    return found
