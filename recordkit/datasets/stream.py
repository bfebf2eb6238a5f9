"""TFRecord shards as an iterable PyTorch dataset."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from recordkit import storage
from recordkit.containers.tfrecord.index import record_offsets
from recordkit.core.errors import BadRecordError, bad_record, require_at_least
from recordkit.core.numbers import permutation
from recordkit.core.sample import Defect, Sample
from recordkit.core.text import plural
from recordkit.datasets import order
from recordkit.datasets.base import RecordDataset
from recordkit.datasets.errors import UnusableError
from recordkit.datasets.items import ItemOptions, Transforms
from recordkit.datasets.pipelines import Transform
from recordkit.datasets.pytorch import DataLoader, IterableDataset, get_worker_info
from recordkit.datasets.shard_items import GivenSpec, ShardItems
from recordkit.datasets.shard_set import ShardSet
from recordkit.datasets.training import Epoch, Ranks, measuring_loader
from recordkit.layout.chosen_split import Split

STATE_VERSION = 1


class _Record(NamedTuple):
    shard: int
    number: int
    offset: int
    payload: bytes | Defect


class TFRecordStream(RecordDataset, IterableDataset[Any]):
    """Reads shards in order, compressed and remote ones too, split by rank and by loader worker.

    Args:
        paths: Files, folders, globs, `name@16` or URLs.
        split: Chooses among them by name, such as "train" or ["train", "val"].
        batch_size: The DataLoader's batch size. Workers then get whole batches, so that `len(loader)` is exact.
        shuffle: Shuffle the shards, and the records within a buffer, by `seed` and the epoch.
        rank: With `num_replicas`, taken from `torch.distributed` if it is initialised, else from RANK and WORLD_SIZE.
        even: Give every rank an equal share, by repeating up to `num_replicas - 1` records. False repeats none.
        buffer_size: How many records each worker holds to shuffle them.
        spec: For `target="arrays"`, as in TFRecordDataset.

    The other arguments are those of MXRecordDataset.
    """

    _items: ShardItems

    def __init__(
        self,
        paths: storage.Paths,
        transform: Transform | None = None,
        *,
        split: Split = None,
        batch_size: int | None = None,
        shuffle: bool = False,
        seed: int = 0,
        rank: int | None = None,
        num_replicas: int | None = None,
        even: bool = True,
        buffer_size: int = 1000,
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
        require_at_least("buffer_size", buffer_size, 1)
        require_at_least("batch_size", batch_size, 1)
        self._ranks, self._batch_size = Ranks(rank, num_replicas), batch_size
        self._shuffle, self._seed, self._even, self._buffer_size = shuffle, seed, even, buffer_size
        self._shards = ShardSet(paths, split, checks_sizes=options.is_strict)
        super().__init__(ShardItems(self._shards, options, given, spec), self._shards.sources)
        self._counts = self._shards.counts(options.is_strict)
        self._starts = [0, *itertools.accumulate(self._counts)]
        described = [(storage.name(file.path), file.stored.size) for file in self._shards.files]
        self._fingerprint = hashlib.sha256(ascii([described, self._counts]).encode()).hexdigest()[:16]
        self._epoch = Epoch()
        self._progress: list[int] | None = None
        self._is_resuming = self._is_under_way = False

    def __len__(self) -> int:
        """The number of records that this rank gets in an epoch."""
        share = self._share()
        if (loader := measuring_loader(self)) is not None:
            self._check_batch_count(loader, share)
        return len(share)

    def __repr__(self) -> str:
        records = plural(self._starts[-1], "record")
        rank, ranks = self._ranks.current()
        return f"{type(self).__name__}({self._shards.where!r}, {records}, rank {rank} of {ranks})"

    def __iter__(self) -> Iterator[Any]:
        is_resumed, self._is_resuming, self._is_under_way = self._is_resuming, False, True
        epoch = self._epoch.begin_pass()
        if not is_resumed or self._progress is None:
            self._progress = [epoch, 0]
        places = order.worker_part(self._share(), *_worker(), self._batch_size)
        return self._one_pass(places, self._progress, self._ranks.current()[0], is_resumed)

    def set_epoch(self, epoch: int) -> None:
        """Call before each epoch, on every rank, for a new shuffle."""
        self._epoch.set(epoch)
        # Lightning and Accelerate may make the iterator first. Its pass then goes on, and so does its count.
        if not (self._is_under_way and self._progress and self._progress[0] == epoch):
            self._progress, self._is_resuming = None, False

    def state_dict(self) -> dict[str, Any]:
        """This worker's position, for resuming. torchdata's StatefulDataLoader collects it from each worker."""
        epoch, position = self._progress or (self._epoch.current(), 0)
        return {**self._settings(), "epoch": epoch, "position": position}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Make the next pass go on from `state`. Shards, options, ranks and workers must be the same."""
        order.require_resumable(state, self._settings())
        self._progress = [state["epoch"], state["position"]]
        self._is_resuming = self._is_under_way = True

    def _settings(self) -> dict[str, Any]:
        (worker, workers), (rank, ranks) = _worker(), self._ranks.current()
        return {
            "version": STATE_VERSION,
            "shards": self._fingerprint,
            "shuffle": self._shuffle,
            "seed": self._seed,
            "buffer_size": self._buffer_size,
            "even": self._even,
            "batch_size": self._batch_size,  # An older state has none, which reads as None.
            "rank": rank,
            "num_replicas": ranks,
            "worker": worker,
            "num_workers": workers,
        }

    def _share(self) -> range:
        return order.share(self._starts[-1], *self._ranks.current(), self._even)

    def _check_batch_count(self, loader: DataLoader[Any], share: range) -> None:
        """A DataLoader takes its length from ours, and does not know that each worker makes its own last batch."""
        size, workers = loader.batch_size, loader.num_workers
        if size is None or workers < 2:
            return

        def batches(records: range) -> int:
            return len(records) // size if loader.drop_last else -(-len(records) // size)

        made = sum(batches(order.worker_part(share, worker, workers, self._batch_size)) for worker in range(workers))
        if made != batches(share):
            warnings.warn(
                f"len(loader) is {batches(share)}, but its {workers} workers make {plural(made, 'batch')}. A trainer "
                "that goes by the length, as Lightning does, ends each epoch at the wrong place. "
                f"Pass batch_size={size} to TFRecordStream to make the length exact.",
                stacklevel=4,
            )

    def _one_pass(self, places: range, progress: list[int], rank: int, is_resumed: bool) -> Iterator[Any]:
        if self._shuffle and _worker()[0] == 0:
            self._epoch.count_shuffled_pass(rank, is_resumed)
        epoch, position = progress
        shards = permutation(len(self._counts), self._seed, epoch) if self._shuffle else range(len(self._counts))
        records = (
            self._shuffled(places, shards, epoch, position) if self._shuffle else self._read(places[position:], shards)
        )
        spare = None
        for record in records:
            progress[1] += 1
            self._progress = progress  # The state follows the pass that is being read, whatever was set meanwhile.
            try:
                item = self._item(record)
            except UnusableError as unusable:
                self._substitutions.note(self._error_of(record, unusable.defect))
                if not self._even:
                    continue  # Nothing has to stay in step, and a substitute would be seen twice.
                spare = spare or self._first_sound(shards, places.start)
                item = self._item(spare)
            else:
                spare = record
            yield self._items.transform(item)
        self._is_under_way = False

    def _item(self, record: _Record) -> Any:
        return self._items.of_payload(record.shard, record.payload, self._starts[record.shard] + record.number)

    def _all_samples(self) -> Iterator[tuple[int, Sample]]:
        records = self._read(range(self._starts[-1]), range(len(self._counts)))
        return enumerate(self._items.sample(record.shard, record.payload) for record in records)

    def _error(self, position: int, defect: Defect) -> BadRecordError:
        return self._error_of(next(self._read(range(position, position + 1), range(len(self._counts)))), defect)

    def _error_of(self, record: _Record, defect: Defect) -> BadRecordError:
        return bad_record(defect, self._shards.files[record.shard].path, record.number, record.offset)

    def _class_names(self) -> dict[int, str]:
        return self._shards.stated_names() or super()._class_names()

    def _belongs_to_subclass(self, name: str) -> bool:
        return type(self).__iter__ is not TFRecordStream.__iter__

    def _first_sound(self, shards: Sequence[int], start: int) -> _Record:
        for record in self._read(range(start, start + self._starts[-1]), shards):
            with contextlib.suppress(UnusableError):
                self._item(record)
                return record
        raise BadRecordError(f"{self._shards.where}: no sound record was found to substitute")

    def _shuffled(self, places: range, shards: Sequence[int], epoch: int, position: int) -> Iterator[_Record]:
        """Block by block: take some records from each lane, and permute them. No buffer outlives its block."""
        lanes = [order.part(places, lane, order.LANES) for lane in range(order.LANES)]
        step = -(-self._buffer_size // order.LANES)
        first_block, skip = divmod(position, step * order.LANES)
        # The lanes differ by one record at most, so only the last block that has any is short.
        readers = [self._read(lane[first_block * step :], shards) for lane in lanes]
        for block in itertools.count(first_block):
            records = [record for reader in readers for record in islice(reader, step)]
            if not records:
                return
            mixed = permutation(len(records), self._seed, epoch, places.start, block)
            yield from (records[index] for index in mixed[skip:])
            skip = 0

    def _read(self, places: range, shards: Sequence[int]) -> Iterator[_Record]:
        for shard, start, stop in order.runs(places, shards, self._counts):
            file = self._shards.files[shard]
            # To find the offsets in a bucket would mean to read the whole shard, which a manifest has spared us.
            is_unscanned = storage.is_remote(file.path) and self._shards.listed_counts[shard]
            offsets = record_offsets(file, False)["offsets"] if start and not (file.compression or is_unscanned) else ()
            scan = file.scan(start=int(offsets[start])) if start < len(offsets) else islice(file.scan(), start, None)
            lost = (file.stored.size, 0, Defect("manifest-mismatch", "the shard ends before this record"))
            for number in range(start, stop):
                offset, _, payload = next(scan, lost)
                yield _Record(shard, number, offset, payload)


def _worker() -> tuple[int, int]:
    worker = get_worker_info()
    return (worker.id, worker.num_workers) if worker else (0, 1)
