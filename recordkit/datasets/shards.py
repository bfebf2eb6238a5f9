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
from recordkit.core.sample import Defect, Sample, Size, StoredFile
from recordkit.core.text import plural
from recordkit.datasets.base import Labelled
from recordkit.datasets.errors import UnusableError
from recordkit.datasets.indexed import IndexedDataset
from recordkit.datasets.items import ItemOptions, Items
from recordkit.datasets.pipelines import Transform
from recordkit.datasets.random_access import Readers
from recordkit.datasets.shard_set import GivenSpec, ShardSet
from recordkit.layout.chosen_split import Split


class TFRecordDataset(IndexedDataset):
    """Random access to the records of uncompressed shards, with every checksum verified.

    Detection, classification and segmentation data give `(image, target)`. Other data, or `target="features"`,
    gives the dict of `recordkit.tfrecord.parse_example`. `target="arrays"` decodes images, tensors and sounds in it,
    by `spec` (a file or a dict), else by TFDS's features.json, else by what the first records suggest.
    `paths` are files, folders, globs, `name@16` or URLs. `split` chooses among them by name, such as "train" or
    ["train", "val"]. The other arguments are those of MXRecordDataset.
    """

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
        options = ItemOptions(
            transform,
            target_transform,
            transforms,
            decode,
            target,
            label_offset,
            keep_crowd,
            on_error,
            keep_area,
            keep_keypoints,
        )
        self._shards = ShardSet(paths, split, options, spec)
        items = Items(options, self._shards.schema, self._shards.where, self._shards.usual_objects)
        files, strict = self._shards.files, on_error == "raise"
        for file in files:
            if file.compression:
                raise UsageError(f"{file.path} is compressed, which rules out random access; use TFRecordStream")

        # One entry for all shards, so that a worker maps one file however many there are.
        def build() -> Iterator[dict[str, Any]]:
            for file in files:
                offsets = record_offsets(file, strict)["offsets"]
                yield {"offsets": offsets, "counts": [len(offsets)]}

        self._index = cached(f"dataset {strict}", [file.stored for file in files], build)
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

    def _read_sample(self, position: int, window: Window | None = None) -> Sample:
        return self._shards.sample(*self._read(position, window))

    def _target(self, sample: Sample, size: Size, position: int) -> Any:
        return self._items.target_of(sample, size, position, self._shards.label_map(self._shard_of(position), sample))

    def _load(self, position: int) -> Any:
        return self._shards.item(self._items, *self._read(position), position)

    def _all_samples(self) -> Iterator[Labelled]:
        for shard, file in enumerate(self._shards.files):
            window = file.window()
            for position in range(self._starts[shard], self._starts[shard + 1]):
                yield self._shards.labelled(*self._read(position, window), position)

    def _stated_names(self) -> dict[int, str]:
        return self._shards.stated_names()

    def _error(self, position: int, unusable: UnusableError) -> BadRecordError:
        shard = self._shard_of(position)
        offset = int(self._index["offsets"][position])
        return bad_record(unusable.defect, self._shards.files[shard].path, position - self._starts[shard], offset)
