"""How many records a shard has, and where each starts."""

from __future__ import annotations

from array import array
from collections.abc import Iterator
from typing import Any

import numpy as np

from recordkit import storage
from recordkit.containers import tfrecord
from recordkit.containers.cache import CachedColumns, Int64s, cached
from recordkit.containers.files import RecordFile
from recordkit.containers.index_text import BadIndexError, read_pairs
from recordkit.containers.names import index_path
from recordkit.core.errors import bad_record
from recordkit.core.sample import Defect

_HOP_BLOCK = 1 << 12


def record_offsets(file: RecordFile, strict: bool) -> CachedColumns:
    """A column `offsets`, cached. Damage to the framing raises if `strict`, and else takes a record's place."""

    def build() -> Iterator[dict[str, Any]]:
        is_remote = storage.is_remote(file.path)
        offsets: Any = (
            None if file.compression else _from_index_file(file) if is_remote else tfrecord.hop(file.window(_HOP_BLOCK))
        )
        if offsets is None:
            offsets, damage = scan_offsets(file)
            if strict:
                for offset, defect in damage:
                    raise bad_record(defect, file.path, int(offsets.searchsorted(offset)), offset)
        yield {"offsets": offsets}

    return cached(f"offsets {strict}", [file.stored], build)


def scan_offsets(file: RecordFile) -> tuple[Int64s, list[tuple[int, Defect]]]:
    """Where each record starts, damaged ones too, and the damage."""
    offsets, damage = array("q"), []
    for offset, _, payload in file.scan():
        offsets.append(offset)
        if isinstance(payload, Defect):
            damage.append((offset, payload))
    return np.array(offsets, np.int64), damage


def _from_index_file(file: RecordFile) -> Int64s | None:
    """A .tfindex that covers the shard exactly saves downloading it."""
    index = storage.find_file(index_path(file.path, False))
    try:
        pairs = np.concatenate([np.empty((0, 2), np.int64), *(read_pairs(index) if index else ())])
    except BadIndexError:
        return None
    edges = np.concatenate([[0], pairs[:, 0] + pairs[:, 1]])
    return pairs[:, 0] if edges[-1] == file.stored.size and (edges[:-1] == pairs[:, 0]).all() else None
