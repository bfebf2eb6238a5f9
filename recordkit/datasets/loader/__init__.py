"""A loader whose threads decode straight into the batch."""

from __future__ import annotations

import contextlib
import operator
import os
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from recordkit.containers.cache import Int64s
from recordkit.core.errors import UsageError, require_at_least, require_choice
from recordkit.core.numbers import width_and_height
from recordkit.datasets.base import IndexedDataset
from recordkit.datasets.loader import blocks, members, order, views
from recordkit.datasets.loader.dicts import DictFiller
from recordkit.datasets.loader.filling import Batch, Filler, Geometry
from recordkit.datasets.loader.memory import BatchMemory
from recordkit.datasets.mixture import Mixture
from recordkit.datasets.order import part, require_resumable
from recordkit.datasets.pytorch import Subset
from recordkit.datasets.random_access import RandomAccess
from recordkit.datasets.training import Ranks
from recordkit.parallel.runner import usable_cores

STATE_VERSION = 1

_MOST_USUAL_THREADS = 16  # Beyond about this many, threads wait for the GIL more than they decode.


class BatchLoader:
    """Batches from any of recordkit's map-style datasets, in place of a `DataLoader`.

    Steps and other dicts become a dict of tensors, with a list for text.
    `MXRecordDataset` and `TFRecordDataset` give `(images, targets)`. Images are uint8 N×3×H×W, in channels-last
    memory. Targets are int64 classes, int64 N×H×W masks, float32 label vectors, or a list of box targets, which follow
    the crop and the flip.
    Each pass is a new epoch. Order and augmentation depend only on `seed`, the epoch and the record's index.

    Args:
        dataset: A dataset, a `Subset` or a `Mixture`. One of images and targets must have no transforms.
        batch_size: The number of images in each batch of each rank.
        size: The (height, width) of the images, or one number for both. Without it, pixels equal the dataset's,
            and the images of a batch must be of one size.
        crop: None stretches the whole image to `size`. "center" takes its largest middle part of that shape.
            "random" is torchvision's RandomResizedCrop.
        flip: Mirror half of the images.
        antialias: False decodes and resizes as `tf.data` does by default, which is quicker and coarser.
        shuffle: True shuffles all records. "blocks" reads long runs and mixes many, for buckets and slow disks.
        seed: The seed of the order and the augmentation. Every rank must have the same.
        drop_last: Leave out the last batch if it is short.
        threads: How many threads decode. By default, this process's share of the usable cores.
        rank: With `num_replicas`, taken from `torch.distributed` or the environment unless it is given.
    """

    def __init__(
        self,
        dataset: RandomAccess | Mixture | Subset[Any],
        batch_size: int,
        *,
        size: int | Sequence[int] | None = None,
        crop: str | None = None,
        flip: bool = False,
        antialias: bool = True,
        shuffle: bool | str = False,
        seed: int = 0,
        drop_last: bool = False,
        threads: int | None = None,
        rank: int | None = None,
        num_replicas: int | None = None,
    ) -> None:
        require_at_least("batch_size", batch_size, 1)
        require_at_least("threads", threads, 1)
        require_choice("crop", crop, (None, "center", "random"))
        require_choice("shuffle", shuffle, (False, True, "blocks"))
        if crop and size is None:
            raise UsageError("crop needs a size to crop to")
        self.dataset, self.batch_size, self.drop_last = dataset, operator.index(batch_size), drop_last
        self._records, self._positions = members.unwrap(dataset)
        self._members = list(members.members_of(self._records))
        gives_images = members.gives_images(self._members)
        if not gives_images and (size is not None or flip or not antialias):
            raise UsageError(
                "size, crop, flip and antialias are for datasets of images and targets. Give StepDataset a size, "
                "and augment the batch."
            )
        if shuffle == "blocks" and not (gives_images and isinstance(self._records, IndexedDataset)):
            raise UsageError(
                "shuffle='blocks' is for one dataset of images and targets. Use shuffle=True, and for a bucket more "
                "threads."
            )
        self._geometry = Geometry(None if size is None else width_and_height(size), crop, flip, antialias)
        self._shuffle, self._seed, self._threads = shuffle, operator.index(seed), threads
        self._ranks = Ranks(rank, num_replicas)
        self._next = (0, 0)
        """The epoch and the batch that the next pass starts at."""
        self._reached = (0, 0)
        """Those that a state saved now goes on from."""

    def __len__(self) -> int:
        """The number of batches in an epoch. It is the same on every rank."""
        return order.batch_count(len(self.dataset), self._ranks.current()[1], self.batch_size, self.drop_last)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._records!r}, batch_size={self.batch_size})"

    def __iter__(self) -> Iterator[Any]:
        gives_images = members.gives_images(self._members)  # A transform may have been set meanwhile.
        (epoch, first), count = self._next, len(self)
        self._next = epoch + 1, 0
        with contextlib.closing(self._batches(epoch, first, count, gives_images)) as batches:
            for done, batch in enumerate(batches, first + 1):
                self._reached = (epoch, done) if done < count else self._next
                yield batch

    @property
    def sampler(self) -> BatchLoader:
        """The loader itself. Trainers call `loader.sampler.set_epoch`, which Lightning also needs to resume."""
        return self

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass this epoch. It need not be called, since each pass takes the next one."""
        if epoch != self._next[0]:
            self._next = self._reached = operator.index(epoch), 0

    def state_dict(self) -> dict[str, Any]:
        """The loader's position, for resuming. All ranks have the same state, so one rank's serves all."""
        return {**self._settings(), "epoch": self._reached[0], "batch": self._reached[1]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Make the next pass go on from `state`. Only the number of threads may differ."""
        require_resumable(state, self._settings())
        self._next = self._reached = state["epoch"], state["batch"]

    def _settings(self) -> dict[str, Any]:
        return {
            "version": STATE_VERSION,
            "records": len(self.dataset),
            "bytes": self._total_size(),
            "batch_size": self.batch_size,
            "shuffle": self._shuffle,
            "seed": self._seed,
            "drop_last": self.drop_last,
            "num_replicas": self._ranks.current()[1],
            **({"mixture": self._records._signature} if isinstance(self._records, Mixture) else {}),
        }

    def _total_size(self) -> int:
        return sum(file.size for member in self._members for file in getattr(member, "_sources", ()))

    def _run_length(self) -> int:
        return max(1, blocks.RUN_BYTES * len(self._records) // self._total_size())

    def _share(self, epoch: int) -> Int64s:
        """This rank's records for an epoch, in order, as positions in the whole dataset."""
        (rank, ranks), total = self._ranks.current(), len(self.dataset)
        positions = np.arange(total) if self._positions is None else self._positions
        if total < ranks:  # Every rank needs a batch, so some records are repeated.
            return positions[rank % total :][:1] if total else positions
        if self._shuffle == "blocks":
            return order.in_blocks(positions, self._run_length(), rank, ranks, self._seed, epoch)
        return part(order.shuffled(positions, self._seed, epoch) if self._shuffle else positions, rank, ranks)

    def _batches(self, epoch: int, first: int, count: int, gives_images: bool) -> Generator[Any, None, None]:
        share, threads = self._share(epoch), self._threads or _usual_threads(self._ranks.current()[1])
        pool, cache = ThreadPoolExecutor(threads, "recordkit-decoding"), self._run_cache(share, epoch, first)
        fillers = {id(m): Filler(m, self._geometry, cache) if gives_images else DictFiller(m) for m in self._members}
        filler, memory, process = fillers[id(self._members[0])], BatchMemory(), os.getpid()
        pending: deque[tuple[Batch, list[Future[None]]]] = deque()

        def start(number: int) -> None:
            positions = order.batch_at(share, number, count, self.batch_size)
            is_random = self._geometry.flip or self._geometry.crop == "random"
            numbers = (
                order.uniforms(positions, views.RANDOM_NUMBERS, self._seed, epoch, 3).tolist() if is_random else None
            )
            in_members, rows_by_member = members.drawn(self._records, positions.tolist(), epoch)
            batch = Batch(in_members, (number - first) * self.batch_size, numbers, memory)
            if cache:
                cache.fetch_for(batch.places.stop)
            tasks = [
                pool.submit(fillers[member].fill, batch, own)
                for member, rows in rows_by_member.items()
                for thread in range(threads)
                if (own := part(rows, thread, threads))
            ]
            pending.append((batch, tasks))

        try:
            for number in range(first, count + filler.batches_ahead):
                if number < count:
                    start(number)
                if number >= first + filler.batches_ahead:
                    batch, tasks = pending.popleft()
                    for task in tasks:
                        task.result()
                    if cache:
                        cache.release(batch.places)
                    yield filler.finish(batch)
                    if os.getpid() != process:
                        raise UsageError(
                            "this pass of a BatchLoader was begun before a fork, and its threads stayed in the parent "
                            "process. Call iter(loader) again in the child."
                        )
        finally:
            for each in fillers.values():
                each.is_stopped = True
            if os.getpid() == process:  # A child would wait for locks that no thread of its own will release.
                if cache:
                    cache.close()
                pool.shutdown(cancel_futures=True)

    def _run_cache(self, share: Int64s, epoch: int, first: int) -> blocks.RunCache | None:
        rest = share[first * self.batch_size :]
        if self._shuffle != "blocks" or not len(rest):
            return None
        runs = order.run_numbers(rest, self._run_length(), self._seed, epoch)
        return blocks.RunCache(rest, runs, self._records._locate, self._total_size() // len(self._records))


def _usual_threads(ranks: int) -> int:
    """The ranks on one machine share its cores."""
    on_this_machine = int(os.environ.get("LOCAL_WORLD_SIZE") or 1) if ranks > 1 else 1
    return max(1, min(usable_cores() // on_this_machine, _MOST_USUAL_THREADS))
