"""The thumbnails of a whole dataset, and the way from them to the pairs of images that show one picture."""

from __future__ import annotations

import tempfile
from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordkit.core.findings import TemporaryBytes
from recordkit.core.sample import Sample
from recordkit.images.glance import THUMBNAIL_SIDE
from recordkit.images.pixels import turn
from recordkit.rules.inspection import Inspection

ReadEntries = Callable[[Sequence[int], Callable[[Sample], Any]], Iterable[Any]]
"""It gives a function's result for the sample of each entry. The entries ascend."""

_SHAPE = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
_BYTES = THUMBNAIL_SIDE**2


class Thumbnails:
    """Their pixels wait in a temporary file, at 1 kB each."""

    def __init__(self) -> None:
        self._pixels = TemporaryBytes()
        self._entries, self._scans, self._grids = array("q"), array("Q"), array("I")
        self._is_turned = bytearray()

    def add(self, records: Sequence[Inspection], first_entry: int) -> None:
        rows = []
        for entry, record in enumerate(records, first_entry):
            if thumbnail := record.picture.thumbnail:
                rows.append((entry, *thumbnail, False))
                if (info := record.picture.info) and info.orientation != 1:  # A copy may have been turned upright.
                    pixels = np.frombuffer(thumbnail.pixels, np.uint8).reshape(_SHAPE)
                    rows.append((entry, turn(pixels, info.orientation).tobytes(), 0, thumbnail.scan, True))
        if rows:
            entries, all_pixels, grids, scans, is_turned = zip(*rows, strict=True)
            self._pixels.append(b"".join(all_pixels))
            self._entries.extend(entries)
            self._grids.extend(grids)
            self._scans.extend(scans)
            self._is_turned.extend(is_turned)

    def merge(self, other: Thumbnails, first_entry: int) -> None:
        self._pixels.append(other._pixels.read(0, other._pixels.size))
        self._entries.extend([first_entry + entry for entry in other._entries])
        self._scans += other._scans
        self._grids += other._grids
        self._is_turned += other._is_turned

    def same_pictures(self, fingerprints: NDArray[np.uint64], read: ReadEntries) -> list[tuple[int, int]]:
        """Enough pairs of entries to link all near copies of each picture. An exact copy is in no pair."""
        if len(self._entries) < 2:
            return []
        entries, scans = np.frombuffer(self._entries, np.int64), np.frombuffer(self._scans, np.uint64)
        is_new = _firsts(fingerprints)[entries] == entries
        # JPEGs with the same compressed data need neither a search nor a second look.
        originals = np.where(scans != 0, entries[_firsts(scans)], entries)
        is_turned = np.frombuffer(self._is_turned, bool)
        is_retagged = is_new & (originals != entries) & ~is_turned
        pairs = list(zip(originals[is_retagged].tolist(), entries[is_retagged].tolist(), strict=True))
        rows = np.flatnonzero(is_new & (originals == entries))
        likely = entries[rows][self._likely_pairs(rows)]
        return pairs + _confirmed(likely[likely[:, 0] != likely[:, 1]], read)

    def _likely_pairs(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        from recordkit.images.search import likely_pairs

        with tempfile.TemporaryFile() as file:
            for row in rows.tolist():
                file.write(self._pixels.read(row * _BYTES, _BYTES))
            file.flush()
            self._pixels = TemporaryBytes()
            pixels = np.asarray(np.memmap(file, np.uint8, "r", shape=(len(rows), *_SHAPE)))
            return likely_pairs(pixels, np.frombuffer(self._grids, np.uint32)[rows])


def _firsts(values: NDArray[np.uint64]) -> NDArray[np.intp]:
    """For each value, where it first occurs."""
    _, firsts, kinds = np.unique(values, return_index=True, return_inverse=True)
    return firsts[kinds]


def _confirmed(pairs: NDArray[np.int64], read: ReadEntries) -> list[tuple[int, int]]:
    """The pairs that finer pixels confirm, and that others do not link already. `pairs` ascend by the later one."""
    from recordkit.images.likeness import Detail, detail_of, is_same_picture

    pairs = np.asfortranarray(pairs)  # So that a column can be searched without being copied.
    entries, needed_later = np.unique(pairs).tolist(), set(pairs[:, 0].tolist())
    spool, links, confirmed = TemporaryBytes(), Links(), []
    kept: dict[int, tuple[int, int, Detail]] = {}
    steps: dict[int, int] = {}
    for entry, detail in zip(entries, read(entries, detail_of), strict=True):
        if detail is None:
            continue
        low, high = np.searchsorted(pairs[:, 1], [entry, entry + 1])
        # The frames of a slow film are each like the next. A copy stays within two steps of the first of its set.
        candidates = (links.first(one) if steps.get(one, 0) > 1 else one for one in pairs[low:high, 0].tolist())
        for earlier in sorted(set(candidates), key=lambda one: (steps.get(one, 0), one)):
            if earlier in kept and links.first(earlier) != links.first(entry):
                start, size, rest = kept[earlier]
                if is_same_picture(rest._replace(jpeg=spool.read(start, size)), detail):
                    links.join(earlier, entry)
                    confirmed.append((earlier, entry))
                    steps.setdefault(entry, steps.get(earlier, 0) + 1)
        if entry in needed_later:
            kept[entry] = spool.append(detail.jpeg), len(detail.jpeg), detail._replace(jpeg=b"")
    return confirmed


class Links:
    """Sets of entries that grow together, each known by its first entry."""

    def __init__(self) -> None:
        self._earlier: dict[int, int] = {}

    def first(self, entry: int) -> int:
        first = entry
        while first in self._earlier:
            first = self._earlier[first]
        if first != entry:
            self._earlier[entry] = first
        return first

    def join(self, one: int, other: int) -> None:
        first, second = sorted((self.first(one), self.first(other)))
        if first != second:
            self._earlier[second] = first
