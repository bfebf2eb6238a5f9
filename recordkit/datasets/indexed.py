"""What the map-style datasets of packs and of plain shards share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from recordkit.containers.window import Window
from recordkit.core.sample import Sample, StoredFile
from recordkit.datasets.base import RecordDataset
from recordkit.datasets.items import Items
from recordkit.datasets.random_access import RandomAccess


class IndexedDataset(RecordDataset, RandomAccess):
    def __init__(self, items: Items, length: int, sources: Sequence[StoredFile]) -> None:
        super().__init__(items, sources)
        self._length = length

    def __getstate__(self) -> dict[str, Any]:
        """A spawned worker maps the cached labels again, and so needs no copy of them."""
        is_ours = self._labels is not None and vars(self).get("labels") is self._labels["labels"]
        return {name: value for name, value in vars(self).items() if name != "labels" or not is_ours}

    def _transformed(self, item: Any) -> Any:
        return self._items.transform(item)

    def _belongs_to_subclass(self, name: str) -> bool:
        return name != "transform" and type(self).__getitem__ is not IndexedDataset.__getitem__

    def _images_and_classes(self, positions: Sequence[int]) -> list[tuple[bytes, int] | None]:
        """A short cut past `_sample_at` and `Items` for small images. None for a record that must take those."""
        return [None] * len(positions)

    @abstractmethod
    def _locate(self, position: int) -> tuple[StoredFile, int]:
        """The record's file, and its offset there."""

    @abstractmethod
    def _sample_at(self, position: int, window: Window | None = None) -> Sample:
        """The sample, with its checksums verified. A record that cannot be read gives one with that defect.

        `window` is one over the file that `_locate` names. Without it, the record is read by itself.
        """
