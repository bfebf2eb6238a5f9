"""Plain TFRecord shards as a map-style PyTorch dataset."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator
from typing import Any

from recordkit import storage
from recordkit.containers import tfrecord
from recordkit.containers.cache import cached
from recordkit.containers.tfrecord.index import record_offsets
from recordkit.containers.window import Window
from recordkit.core.errors import BadRecordError, UsageError, bad_record
from recordkit.core.sample import Defect, Sample, StoredFile
from recordkit.core.text import plural
from recordkit.datasets.base import IndexedDataset
from recordkit.datasets.items import ItemOptions, Transforms
from recordkit.datasets.pipelines import Transform
from recordkit.datasets.random_access import Readers
from recordkit.datasets.shard_items import GivenSpec, ShardItems
from recordkit.datasets.shard_set import ShardSet
from recordkit.layout.chosen_split import Split


class TFRecordDataset(IndexedDataset):
    """Random access to the records of uncompressed shards, with every checksum verified.

    Detection, classification and segmentation data give `(image, target)`. Other data, or `target="features"`,
    gives the dict of `recordkit.tfrecord.parse_example`. `target="arrays"` decodes images, tensors and sounds in it,
    by `spec` (a file or a dict), else by TFDS's features.json, else by what the first records suggest.
    `paths` are files, folders, globs, `name@16` or URLs. `split` chooses among them by name, such as "train" or
    ["train", "val"]. The other arguments are those of MXRecordDataset.
    """

    _items: ShardItems

    def __init__(
        self,
        paths: storage.Paths,
        transform: Transform | None = None,
        *,
        split: Split = None,
        target_transform: Transform | None = None,
        transforms: Transform | None = None,
        decode: str = "auto",
        target: str = "auto",
        label_offset: int | str = "auto",
        keep_crowd: bool = False,
        keep_area: bool = False,
        keep_keypoints: bool = False,
        on_error: str = "raise",
        spec: GivenSpec = None,
    ) -> None:
        options = ItemOptions(decode, target, label_offset, keep_crowd, keep_area, keep_keypoints, on_error)
        given = Transforms(transform, target_transform, transforms)
        self._shards = ShardSet(paths, split, checks_sizes=options.is_strict)
        items, files = ShardItems(self._shards, options, given, spec), self._shards.files
        for file in files:
            if file.compression:
                raise UsageError(f"{file.path} is compressed, which rules out random access; use TFRecordStream")

        # One entry for all shards, so that a worker maps one file however many there are.
        def build() -> Iterator[dict[str, Any]]:
            for file in files:
                offsets = record_offsets(file, options.is_strict)["offsets"]
                yield {"offsets": offsets, "counts": [len(offsets)]}

        self._index = cached(f"dataset {options.is_strict}", [file.stored for file in files], build)
        self._starts = [0, *itertools.accumulate(self._index["counts"].tolist())]
        self._readers = Readers([file.stored for file in files])
        super().__init__(items, self._starts[-1], self._shards.sources)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._shards.where!r}, {plural(len(self), 'record')})"

    def _shard_of(self, position: int) -> int:
        return bisect.bisect_right(self._starts, position) - 1

    def _locate(self, position: int) -> tuple[StoredFile, int]:
        return self._shards.files[self._shard_of(position)].stored, int(self._index["offsets"][position])

    def _read(self, position: int, window: Window | None = None) -> tuple[int, bytes | Defect]:
        shard = self._shard_of(position)
        window = window or Window.for_one_record(self._readers[shard])
        return shard, tfrecord.read_record(window, int(self._index["offsets"][position]))

    def _sample_at(self, position: int, window: Window | None = None) -> Sample:
        return self._items.sample(*self._read(position, window))

    def _load(self, position: int) -> Any:
        return self._items.of_payload(*self._read(position), position)

    def _all_samples(self) -> Iterator[tuple[int, Sample]]:
        for file, (start, stop) in zip(self._shards.files, itertools.pairwise(self._starts), strict=True):
            window = file.window()
            yield from ((position, self._sample_at(position, window)) for position in range(start, stop))

    def _class_names(self) -> dict[int, str]:
        return self._shards.stated_names() or super()._class_names()

    def _error(self, position: int, defect: Defect) -> BadRecordError:
        file, offset = self._locate(position)
        return bad_record(defect, file.path, position - self._starts[self._shard_of(position)], offset)
