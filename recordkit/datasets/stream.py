"""TFRecord shards as an iterable PyTorch dataset."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils.data import IterableDataset, get_worker_info

from recordkit import storage
from recordkit.containers.tfrecord.index import record_offsets
from recordkit.core.errors import BadRecordError, UsageError, bad_record, require_at_least
from recordkit.core.numbers import permutation
from recordkit.core.sample import Defect
from recordkit.core.text import plural
from recordkit.datasets import order
from recordkit.datasets.errors import Substitutions, UnusableError, shared_integers
from recordkit.datasets.items import ItemOptions, Transform
from recordkit.datasets.shard_set import ShardSet

STATE_VERSION = 1


class _Record(NamedTuple):
    shard: int
    number: int
    offset: int
    payload: bytes | Defect


class TFRecordStream(IterableDataset[Any]):
    """Reads shards in order, compressed and remote ones too, split by rank and by loader worker.

    Args:
        paths: Files, folders, globs, `name@16` or URLs.
        shuffle: Shuffle the shards, and the records within a buffer, by `seed` and the epoch.
        rank: With `num_replicas`, taken from `torch.distributed` if it is initialised, else from RANK and WORLD_SIZE.
        even: Give every rank as many records, repeating up to `num_replicas - 1`. False gives each exactly once.
        buffer_size: How many records each worker holds to shuffle them.

    The other arguments are those of MXRecordDataset.
    """

    def __init__(
        self,
        paths: storage.Paths,
        transform: Transform | None = None,
        *,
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
        on_error: str = "raise",
    ) -> None:
        options = ItemOptions(
            transform, target_transform, transforms, decode, target, label_offset, keep_crowd, on_error
        )
        require_at_least("buffer_size", buffer_size, 1)
        self._rank, self._ranks = _topology(rank, num_replicas)
        self._shuffle, self._seed, self._even, self._buffer_size = shuffle, seed, even, buffer_size
        self._shards, self._strict = ShardSet(paths, options), on_error == "raise"
        self._counts = [
            len(record_offsets(file, self._strict)["offsets"]) if listed is None else listed
            for file, listed in zip(self._shards.files, self._shards.listed_counts, strict=True)
        ]
        self._starts = [0, *itertools.accumulate(self._counts)]
        described = [(storage.name(file.path), file.stored.size) for file in self._shards.files]
        self._fingerprint = hashlib.sha256(ascii([described, self._counts]).encode()).hexdigest()[:16]
        self._substitutions = Substitutions(on_error)
        # In shared memory, since a plain attribute would stay stale in persistent workers.
        self._epoch = shared_integers(1)
        self._progress: list[int] | None = None
        self._is_resuming = False

    def __len__(self) -> int:
        """The number of records that this rank gets in an epoch."""
        return len(order.share(self._starts[-1], self._rank, self._ranks, self._even))

    def __repr__(self) -> str:
        records = plural(self._starts[-1], "record")
        return f"{type(self).__name__}({self._shards.where!r}, {records}, rank {self._rank} of {self._ranks})"

    def __iter__(self) -> Iterator[Any]:
        if not self._is_resuming or self._progress is None:
            self._progress = [int(self._epoch), 0]
        self._is_resuming = False
        return self._items(self._progress)

    @property
    def substituted(self) -> int:
        """How often a bad record was met, in this process and its loader workers."""
        return int(self._substitutions)

    def set_epoch(self, epoch: int) -> None:
        """Call before each epoch, on every rank, for a new shuffle."""
        self._epoch.fill_(epoch)
        if not (self._is_resuming and self._progress and self._progress[0] == epoch):
            self._progress, self._is_resuming = None, False

    def state_dict(self) -> dict[str, Any]:
        """Where this worker is. torchdata's StatefulDataLoader collects it from each."""
        epoch, position = self._progress or (int(self._epoch), 0)
        return {**self._settings(), "epoch": epoch, "position": position}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Make the next pass go on from `state`. Shards, options, ranks and workers must be the same."""
        for name, ours in self._settings().items():
            if state.get(name) != ours:
                raise UsageError(f"the state was saved with {name} = {state.get(name)!r}, but now it is {ours!r}")
        self._progress, self._is_resuming = [state["epoch"], state["position"]], True

    def _settings(self) -> dict[str, Any]:
        worker, workers = _worker()
        return {
            "version": STATE_VERSION,
            "shards": self._fingerprint,
            "shuffle": self._shuffle,
            "seed": self._seed,
            "buffer_size": self._buffer_size,
            "even": self._even,
            "rank": self._rank,
            "num_replicas": self._ranks,
            "worker": worker,
            "num_workers": workers,
        }

    def _items(self, progress: list[int]) -> Iterator[Any]:
        epoch, position = progress
        places = order.part(order.share(self._starts[-1], self._rank, self._ranks, self._even), *_worker())
        shards = permutation(len(self._counts), self._seed, epoch) if self._shuffle else range(len(self._counts))
        records = (
            self._shuffled(places, shards, epoch, position) if self._shuffle else self._read(places[position:], shards)
        )
        spare = None
        for record in records:
            progress[1] += 1
            try:
                item = self._item(record)
            except UnusableError as unusable:
                self._substitutions.note(
                    bad_record(unusable.defect, self._shards.files[record.shard].path, record.number, record.offset)
                )
                if not self._even:
                    continue  # Nothing has to stay in step, and a substitute would be seen twice.
                spare = spare or self._first_sound(shards, places.start)
                item = self._item(spare)
            else:
                spare = record
            yield self._shards.items.transform(item)

    def _item(self, record: _Record) -> Any:
        return self._shards.item(record.shard, record.payload, self._starts[record.shard] + record.number)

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
            records = [record for reader in readers for record in itertools.islice(reader, step)]
            if not records:
                return
            yield from (
                records[index] for index in permutation(len(records), self._seed, epoch, places.start, block)[skip:]
            )
            skip = 0

    def _read(self, places: range, shards: Sequence[int]) -> Iterator[_Record]:
        for shard, start, stop in order.runs(places, shards, self._counts):
            file = self._shards.files[shard]
            can_seek = (
                start > 0
                and not file.compression
                and not (storage.is_remote(file.path) and self._shards.listed_counts[shard])
            )
            offsets = record_offsets(file, False)["offsets"] if can_seek else ()
            scan = (
                file.scan(start=int(offsets[start]))
                if start < len(offsets)
                else itertools.islice(file.scan(), start, None)
            )
            lost = (file.stored.size, 0, Defect("manifest-mismatch", "the shard ends before this record"))
            for number in range(start, stop):
                offset, _, payload = next(scan, lost)
                yield _Record(shard, number, offset, payload)


def _worker() -> tuple[int, int]:
    worker = get_worker_info()
    return (worker.id, worker.num_workers) if worker else (0, 1)


def _topology(rank: int | None, ranks: int | None) -> tuple[int, int]:
    """Read in the parent process, since a spawned worker has no process group."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        own, world = torch.distributed.get_rank(), torch.distributed.get_world_size()
    else:
        own, world = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if rank is None and ranks is not None and ranks > 1 and world == 1:
        raise UsageError(f"num_replicas is {ranks}, but nothing tells which rank this is; pass rank")
    ranks = world if ranks is None else ranks
    rank = (own if ranks > 1 else 0) if rank is None else rank
    if not 0 <= rank < ranks:
        raise UsageError(f"rank must be from 0 to num_replicas - 1; got rank {rank} of {ranks}")
    return rank, ranks
