"""The index of a .rec: read from its .idx, or made by a scan."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from recordkit import storage
from recordkit.containers import recordio
from recordkit.containers.cache import CachedColumns, Int64s, cached
from recordkit.containers.files import RecordFile
from recordkit.containers.index_text import read_pairs
from recordkit.containers.names import index_path
from recordkit.containers.recordio.insightface import keys_by_position
from recordkit.core.numbers import repeated
from recordkit.core.sample import Defect, StoredFile


def index_file(file: RecordFile) -> StoredFile | None:
    return storage.find_file(index_path(file.path, True))


def read_index(file: RecordFile, index: StoredFile) -> CachedColumns:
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
    return KeyScan(
        keys if are_ids else keys_by_position(len(keys), ranges), np.array(offsets, np.int64), are_ids, damage
    )


def header_id(packed: recordio.Packed | None) -> int:
    """-1 for a record without an image header."""
    return packed.id if packed and packed.id < 1 << 53 else -1
