"""The rules about a .rec as a whole: its index, InsightFace's ranges, and `property`."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from recordkit import storage
from recordkit.containers.cache import Int64s
from recordkit.containers.files import RecordFile
from recordkit.containers.index_text import BadIndexError
from recordkit.containers.recordio.index import index_file, read_index
from recordkit.containers.recordio.insightface import header_slack, is_header
from recordkit.core.findings import Location
from recordkit.core.numbers import repeated
from recordkit.core.sample import Defect, StoredFile
from recordkit.core.text import plural, some_of
from recordkit.layout.packs import read_property

Located = tuple[Location, Defect]

NO_IMAGE = Defect("image-missing", "the record has two labels and no image")


class PackFacts:
    """What a scan saw of each record, in file order."""

    def __init__(self) -> None:
        self.offsets, self.keys, self.labels = array("q"), array("q"), array("f")
        self.ranges: list[tuple[int, int, float, float]] = []
        """The key, offset and two labels of each record without an image."""
        self.damage: list[tuple[int, int]] = []
        self.first_labels: tuple[int, tuple[float, ...]] | None = None
        """The offset and labels of an image at key 0 that has a list of them."""

    def add(self, offset: int, key: int, label: float) -> None:
        self.offsets.append(offset)
        self.keys.append(key)
        self.labels.append(label)

    def merge(self, other: PackFacts) -> None:
        self.offsets += other.offsets
        self.keys += other.keys
        self.labels += other.labels
        self.ranges += other.ranges
        self.damage += other.damage
        self.first_labels = self.first_labels or other.first_labels

    @property
    def header(self) -> tuple[int, int, float, float] | None:
        """InsightFace's record 0, if there is one."""
        return next((entry for entry in self.ranges if entry[0] == 0 and is_header(entry[2:])), None)


def check_pack(file: RecordFile, facts: PackFacts) -> Iterator[Located]:
    index = index_file(file)
    index_defects = list(_check_index(file, index, facts)) if index else []
    yield from index_defects
    if facts.header is None:
        if not (index_defects and facts.ranges):  # A wrong key may hide the header.
            for key, offset, _, _ in facts.ranges:
                yield Location(file.path, key, offset), NO_IMAGE
    elif not index_defects and not facts.damage:
        yield from _check_ranges(file, facts, facts.header)
    if facts.first_labels and _could_be_faces(file, facts.first_labels[1]):
        offset, first = facts.first_labels
        message = (
            f"key 0 is an image, but its {plural(len(first), 'label')} would make MXFaceDataset take it for the header"
        )
        yield Location(file.path, 0, offset), Defect("header-lookalike", message)
    labels = np.frombuffer(facts.labels, np.float32)
    highest = labels[(labels == labels.round()) & (labels < 1 << 53)].max(initial=-1)
    if (stated := read_property(file)) and highest >= 0 and stated.classes != int(highest) + 1:
        message = f"property says {plural(stated.classes, 'class')}, but the labels call for {int(highest) + 1:,}"
        yield Location(stated.path), Defect("manifest-mismatch", message)


def _could_be_faces(file: RecordFile, labels: tuple[float, ...]) -> bool:
    """arcface_torch opens only train.rec. Its packs have an identity, and perhaps a flag, as each image's labels."""
    return storage.name(file.path) == "train.rec" and labels[0].is_integer() and labels[1:] in ((), (0,), (1,))


def _check_index(file: RecordFile, index: StoredFile, facts: PackFacts) -> Iterator[Located]:
    def bad(message: str, key: int | None = None, offset: int | None = None) -> Located:
        return Location(index.path, key, offset), Defect("bad-index", message)

    try:
        lines = read_index(file, index)
    except BadIndexError as error:
        yield bad(str(error).removeprefix(f"{index.path}: "))
        return
    keys, offsets = lines["keys"], lines["offsets"]
    if len(twice := repeated(keys)):
        yield bad(
            f"more than one line has the key {some_of(twice, len(twice))}; MXNet keeps only the last", int(twice[0])
        )
    starts = np.sort(
        np.concatenate([np.frombuffer(facts.offsets, np.int64), [entry[1] for entry in facts.ranges]])
    ).astype(np.int64)
    size = file.stored.size
    is_stray = ~_is_in(offsets, starts)
    if facts.damage:  # What points into damage has had its finding.
        edges = [edge for start, end in facts.damage for edge in (start, end if end < size else 1 << 62)]
        is_stray &= np.searchsorted(edges, offsets, "right") % 2 == 0
    inside = np.flatnonzero(is_stray & (offsets < size))
    if len(inside):
        first = inside[0]
        yield bad(
            f"no record starts where it says for {plural(len(inside), 'key')}", int(keys[first]), int(offsets[first])
        )
    elif len(beyond := np.flatnonzero(is_stray)):
        message = f"the file ends before {plural(len(beyond), 'record')} that its index lists"
        yield Location(file.path, int(keys[beyond[0]]), size), Defect("truncated-file", message)
    elif len(unlisted := starts[~_is_in(starts, np.sort(offsets))]) and not facts.damage:
        yield bad(f"it leaves out {plural(len(unlisted), 'record')} of the .rec", None, int(unlisted[0]))
    elif len(shared := repeated(offsets)):
        yield bad(f"several keys lead to the same record, at {plural(len(shared), 'offset')}", None, int(shared[0]))


def _check_ranges(file: RecordFile, facts: PackFacts, header: tuple[int, int, float, float]) -> Iterator[Located]:
    keys, labels = np.frombuffer(facts.keys, np.int64), np.frombuffer(facts.labels, np.float32)
    order = np.argsort(keys, kind="stable")
    keys, labels = keys[order], labels[order]
    stated, last = int(header[2]) - 1, int(keys[-1]) if len(keys) else 0
    is_rounded = abs(stated - last) <= header_slack(header[2])
    empty = [entry for entry in facts.ranges if 1 <= entry[0] <= (last if is_rounded else min(stated, last))]
    for key, offset, _, _ in empty:
        yield Location(file.path, key, offset), NO_IMAGE
    if not is_rounded or len(keys) + len(empty) != last:
        message = f"the header gives the images keys 1 to {stated}, but there are {len(keys):,}, up to key {last}"
        yield Location(file.path, 0, header[1]), Defect("bad-index", message)
        return
    keys, labels = keys[np.isfinite(labels)], labels[np.isfinite(labels)]  # The others have had their finding.
    changes = np.concatenate([[0], np.cumsum(labels[1:] != labels[:-1])])
    for key, offset, start, stop in facts.ranges:
        if key <= last:
            continue
        slack = header_slack(stop) if math.isfinite(stop) else 0
        if not 1 <= start <= stop + slack or stop > last + 1 + slack:
            problem = f"lie outside the images, 1 to {last}"
        else:
            low, high = np.searchsorted(keys, [int(start) + slack, int(stop) - slack])
            if high <= low or changes[high - 1] == changes[low]:
                continue
            problem = "hold images with different labels"
        yield (
            Location(file.path, key, offset),
            Defect("bad-index", f"an identity's keys, {start:.0f} up to {stop:.0f}, {problem}"),
        )


def _is_in(values: Int64s, ordered: Int64s) -> NDArray[np.bool_]:
    if not len(ordered):
        return np.zeros(len(values), bool)
    found: NDArray[np.bool_] = ordered[np.searchsorted(ordered, values).clip(max=len(ordered) - 1)] == values
    return found
