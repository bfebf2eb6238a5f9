"""Which records of a .rec are images, and in what order training takes them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from recordkit.containers import recordio
from recordkit.containers.cache import Int64s, cached
from recordkit.containers.files import PEEK_BLOCK, RecordFile
from recordkit.containers.recordio.index import index_file, read_index, scan_keys
from recordkit.containers.recordio.insightface import header_slack, is_header
from recordkit.core.errors import bad_record
from recordkit.core.numbers import ascends, repeated
from recordkit.core.sample import Defect

_STEP = 1 << 20
_MOST_SLACK = 64


class PackImages:
    """The keys and offsets of a pack's images: keys 1 to N of an InsightFace pack, and else every line of the index.

    Both the index and the choice among its lines are cached on disk.
    """

    def __init__(self, file: RecordFile, strict: bool = True) -> None:
        """Without an index the file is scanned; damage then raises if `strict`, and is passed over if not."""
        self.file, self._strict = file, strict
        index = index_file(file)
        self.sources = [file.stored, index] if index else [file.stored]
        self._lines = read_index(file, index) if index else cached(f"scan {strict}", self.sources, self._scan)
        self._layout = cached(f"layout {strict}", self.sources, self._find_images)
        self.is_insightface = bool(self._layout["is_insightface"].sum())
        self.missing_keys = int(self._layout["missing_keys"].sum())
        self.repeated_keys = int(self._layout["repeated_keys"].sum())
        # Mostly the images are a run of the index's lines, which needs no copy.
        lines = self._layout["lines"].tolist()
        self._columns, self._run = (self._lines, slice(*lines)) if lines else (self._layout, slice(None))

    @property
    def keys(self) -> Int64s:
        return self._columns["keys"][self._run]

    @property
    def offsets(self) -> Int64s:
        return self._columns["offsets"][self._run]

    @property
    def last_offset(self) -> int:
        """The highest offset of any record in the index, or -1 if that is empty."""
        return int(self._lines["highest_offsets"].max(initial=-1))

    def _scan(self) -> Iterator[dict[str, Any]]:
        scan = scan_keys(self.file)
        if self._strict and scan.damage:
            offset, defect = scan.damage[0]
            raise bad_record(defect, self.file.path, None, offset)
        yield {"keys": scan.keys, "offsets": scan.offsets, "highest_offsets": scan.offsets[-1:]}

    def _find_images(self) -> Iterator[dict[str, Any]]:
        keys, offsets = self._lines["keys"], self._lines["offsets"]
        last = self._last_image_key()
        if last is None:
            yield {"lines": [0, len(keys)], "repeated_keys": [len(repeated(keys))]}
            return
        chosen = keys >= 1
        for start in range(0, len(keys), _STEP):
            chosen[start : start + _STEP] &= keys[start : start + _STEP] <= last
        start, count = int(chosen.argmax()), int(np.count_nonzero(chosen))
        yield {"is_insightface": [True], "missing_keys": [max(0, last - count)]}
        if chosen[start : start + count].all() and ascends(keys[start : start + count]):
            yield {"lines": [start, start + count]}
        else:
            order = np.flatnonzero(chosen)[np.argsort(keys[chosen], kind="stable")]
            yield {"keys": keys[order], "offsets": offsets[order], "repeated_keys": [len(repeated(keys[order]))]}

    def _last_image_key(self) -> int | None:
        """None unless key 0 is an InsightFace header. A label vector there proves nothing if an image follows it."""
        header = self._read_key(0)
        if header is None or not (header.is_range and is_header(header.labels)):
            return None
        last, slack = int(header.labels[0]) - 1, min(header_slack(header.labels[0]), _MOST_SLACK)
        if slack:
            for key in range(last + slack, last - slack - 1, -1):
                if (packed := self._read_key(key)) and not packed.is_range:
                    return key
        return last

    def _read_key(self, key: int) -> recordio.Packed | None:
        for line in np.flatnonzero(self._lines["keys"] == key)[-1:]:
            packed = recordio.read_packed(self.file.window(PEEK_BLOCK), int(self._lines["offsets"][line]))
            return None if isinstance(packed, Defect) else packed
        return None
