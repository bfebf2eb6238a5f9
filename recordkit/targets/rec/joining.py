"""Joining the parts of one pack, in the order of the output."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np
from msgspec.structs import replace

from recordkit import storage
from recordkit.containers import recordio
from recordkit.containers.index_text import write_pairs
from recordkit.containers.recordio.writer import PackWriter
from recordkit.core.errors import UsageError
from recordkit.core.numbers import repeated
from recordkit.targets.rec.framing import NO_KEY, NO_LABEL, PackedWriter
from recordkit.targets.records.series import places_of
from recordkit.targets.records.spool import merged_order
from recordkit.targets.records.writer import Contents
from recordkit.targets.target import Written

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
    expected_size: int = 0
    labels: array[int] = field(default_factory=lambda: array("q"))
    seen: list[Contents] = field(default_factory=list)

    @property
    def highest_label(self) -> int:
        """The highest class id of any image or object."""
        return max((max(piece.labels) for piece in self.seen if piece.labels), default=NO_LABEL)

    def join(self, pieces: Iterable[Written]) -> None:
        with storage.open_output(self.path, self.expected_size) as write:
            writer = PackWriter(write)
            for batch in ([piece] for piece in pieces) if self.is_in_order else [list(pieces)]:
                self._append(writer, batch)
            if self.is_insightface and self.labels:
                writer.write_ranges(self.labels)
        write_pairs(f"{self.path}.idx", writer.keys, writer.offsets, "\t")

    def _append(self, writer: PackWriter, pieces: Sequence[Written]) -> None:
        receipts = [piece.receipt for piece in pieces]
        tags = [np.frombuffer(r.seen.tags, "<i8").reshape(-1, 2)[r.spooled.rows["arrival"]] for r in receipts]
        keys, labels = np.concatenate(tags).T
        order = merged_order([receipt.spooled for receipt in receipts], None if self.is_in_order else self.seed)
        if self.is_insightface:
            if (labels <= NO_LABEL).any():
                raise UsageError(NEEDS_IDENTITIES)
            order = np.argsort(labels, kind="stable")
        self.keeps_keys &= self.is_in_order or (NO_KEY not in keys and not len(repeated(keys)))
        keys = keys[order] if self.keeps_keys else np.arange(len(order)) + len(self.labels) + self.is_insightface
        for frames in places_of(pieces).at(order).read() if len(order) else ():
            of_frames, keys = keys[: len(frames)], keys[len(frames) :]
            block, offsets = bytearray().join(frames), np.cumsum([0, *map(len, frames[:-1])])
            if not self.keeps_ids:
                where = (offsets[:, None] + np.arange(recordio.ID_OFFSET, recordio.ID_OFFSET + 8)).ravel()
                np.frombuffer(block, np.uint8)[where] = np.array(of_frames, "<i8").view(np.uint8)
            writer.write_framed(of_frames.tolist(), offsets.tolist(), [block])
        self.labels.frombytes(labels[order].tobytes())
        self.seen += [replace(receipt.seen, tags=bytearray()) for receipt in receipts]
        for piece in (piece for piece in pieces if piece.receipt.spooled.size):
            storage.remove(cast(PackedWriter, piece.piece.writer).spool.path)
