"""Joining the parts of one pack, in the order of the output."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from recordkit import storage
from recordkit.containers.index_text import write_pairs
from recordkit.containers.recordio.writer import PackWriter
from recordkit.core.errors import UsageError
from recordkit.core.numbers import repeated
from recordkit.core.sample import Size
from recordkit.targets.rec.writer import NO_KEY, NO_LABEL, PackPart, framed_blocks
from recordkit.targets.spool import Numbers, Places, merged_order

NEEDS_IDENTITIES = "the insightface layout needs a whole-numbered class as each image's first label"


@dataclass
class Joiner:
    """One pack of the output. Its files in the staging folder are `path` and `path`.idx."""

    name: str
    path: str
    is_insightface: bool
    seed: int | None
    is_in_order: bool = False
    """Whether the parts were planned in the order of the output, so that each can be appended as it comes."""
    keeps_keys: bool = False
    keeps_ids: bool = False
    """Whether the ids in the records' headers stay as they are. Else they become the keys."""
    pieces: int = 0
    shortened: int = 0
    """The number of labels of which only the identity is kept."""
    expected_size: int = 0
    labels: array[int] = field(default_factory=lambda: array("q"))
    parts: list[PackPart] = field(default_factory=list)

    @property
    def sizes(self) -> set[Size]:
        return {size for part in self.parts for size in part.sizes}

    def join(self, parts: Iterable[PackPart]) -> None:
        with storage.open_output(self.path, self.expected_size) as write:
            writer = PackWriter(write)
            for some in ([part] for part in parts) if self.is_in_order else self._all_at_once(parts):
                self._append(writer, some)
            if self.is_insightface and self.labels:
                writer.write_ranges(self.labels)
        write_pairs(f"{self.path}.idx", writer.keys, writer.offsets, "\t")

    def _all_at_once(self, parts: Iterable[PackPart]) -> Iterator[list[PackPart]]:
        if every := list(parts):
            keys = np.concatenate([np.asarray(part.keys, np.int64) for part in every])
            self.keeps_keys &= NO_KEY not in keys and not len(repeated(keys))
            yield every

    def _append(self, writer: PackWriter, parts: Sequence[PackPart]) -> None:
        spools = [part.spooled for part in parts]
        keys = np.concatenate([_in_spooled_order(part.keys, part) for part in parts])
        labels = np.concatenate([_in_spooled_order(part.labels, part) for part in parts])
        order = merged_order(spools, None if self.is_in_order else self.seed)
        if self.is_insightface:
            if (labels <= NO_LABEL).any():
                raise UsageError(NEEDS_IDENTITIES)
            order = np.argsort(labels, kind="stable")
        keys = keys[order] if self.keeps_keys else np.arange(len(order)) + len(self.labels) + self.is_insightface
        done = 0
        if len(order):
            for offsets, block in framed_blocks(Places.of(spools).at(order), None if self.keeps_ids else keys):
                writer.write_framed(keys[done : done + len(offsets)].tolist(), offsets, [block])
                done += len(offsets)
        self.labels.frombytes(labels[order].tobytes())
        for part in parts:
            if spool := part.spooled.files[1]:
                storage.remove(spool.path)
        self.parts += parts


def _in_spooled_order(values: Sequence[int], part: PackPart) -> Numbers:
    return np.asarray(values, np.int64)[np.asarray(part.spooled.arrivals, np.int64)]
