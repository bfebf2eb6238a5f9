"""Several datasets as one, drawn from by weight."""

from __future__ import annotations

import bisect
import functools
import hashlib
import itertools
import math
import numbers
import operator
import struct
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from recordkit.core.errors import UsageError, require_at_least
from recordkit.core.text import quoted
from recordkit.datasets.pytorch import Dataset, shared_integers


class Mixture(Dataset[Any]):
    """Draws from map-style datasets by weight. An item depends only on `seed`, the epoch and its index.

    Each dataset gets its share of an epoch to within one item, and gives all its items before it repeats one. The next
    epoch goes on with the rest. BatchLoader sets the epoch itself; with another loader, call `set_epoch`.

    Args:
        datasets: Pairs of a dataset and its weight.
        balance: Multiply each weight by its dataset's length, so that equal weights make all items equally likely.
        length: The number of items in an epoch. By default, as many as the datasets have together.
        seed: The seed of the draws. Every rank must have the same.
    """

    def __init__(
        self, datasets: Iterable[tuple[Any, float]], *, balance: bool = False, length: int | None = None, seed: int = 0
    ) -> None:
        require_at_least("length", length, 1)
        pairs = [_checked(number, pair) for number, pair in enumerate(datasets)]
        self.datasets, self._lengths = [dataset for dataset, _ in pairs], [len(dataset) for dataset, _ in pairs]
        weights = [Fraction(weight) * (len(dataset) if balance else 1) for dataset, weight in pairs]
        if not any(weights):
            raise UsageError("a Mixture needs a dataset that has items and a weight above 0")
        for number, weight in enumerate(weights):
            if weight and not self._lengths[number]:
                raise UsageError(
                    f"dataset {number} of the Mixture has a weight but no items: {self.datasets[number]!r}"
                )
        self.shares = [float(weight / sum(weights)) for weight in weights]
        """The part of the items that each dataset gives."""
        self._length = sum(self._lengths) if length is None else operator.index(length)
        self._quotas = [self._length * weight / sum(weights) for weight in weights]
        self._seed, self._epoch = operator.index(seed), shared_integers(1)
        self._latest_plan: tuple[int, list[int], list[int]] | None = None

    def __len__(self) -> int:
        return self._length

    def __repr__(self) -> str:
        """Grain compares it with the one in a checkpoint, so it has no addresses, and all that decides the draws."""
        named = (repr(d) if type(d).__module__.startswith("recordkit.") else type(d).__name__ for d in self.datasets)
        return f"{type(self).__name__}([{', '.join(named)}], {self._signature})"

    def __getitem__(self, index: int) -> Any:
        dataset, position = self._draw(range(self._length)[index], int(self._epoch[0]))
        return dataset[position]

    def set_epoch(self, epoch: int) -> None:
        """Make the draws those of this epoch, also in a DataLoader's persistent workers and in inner mixtures."""
        self._epoch[0] = operator.index(epoch)
        for dataset in self.datasets:
            if isinstance(dataset, Mixture):
                dataset.set_epoch(epoch)

    @property
    def _signature(self) -> str:
        parts = ", ".join(f"{share:.6g} from {size}" for share, size in zip(self.shares, self._lengths, strict=True))
        return f"{self._length} items: {parts}; seed {self._seed}"

    def _draw(self, index: int, epoch: int) -> tuple[Any, int]:
        """The dataset that gives this item, and the item's position there."""
        plan = self._latest_plan
        if plan is None or plan[0] != epoch:
            plan = self._latest_plan = (epoch, *self._plan(epoch))
        _, edges, drawn_before = plan
        slot = _permuted(index, self._length, self._seed, epoch)
        which = bisect.bisect_right(edges, slot) - 1
        lap, place = divmod(drawn_before[which] + slot - edges[which], self._lengths[which])
        return self.datasets[which], _permuted(place, self._lengths[which], self._seed, which, lap)

    def _plan(self, epoch: int) -> tuple[list[int], list[int]]:
        """Where each dataset's slots start in an epoch, and how many items it gave in the epochs before.

        The quotas are rounded at random, so that even one of less than an item has its turn.
        """
        rounding = Fraction(_keys(self._seed, epoch, "rounding")[0], 1 << 64)
        edges = [math.floor(edge + rounding) for edge in itertools.accumulate(self._quotas, initial=Fraction())]
        return edges, [math.floor(epoch * quota) for quota in self._quotas]


def _checked(number: int, pair: Any) -> tuple[Any, float]:
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise UsageError(f"a Mixture takes pairs of a dataset and a weight, but entry {number} is {quoted(pair)}")
    dataset, weight = pair
    # PyTorch's iterable datasets inherit a `__getitem__` that only raises.
    if not hasattr(dataset, "__len__") or getattr(type(dataset), "__getitem__", None) in (None, _NO_GETITEM):
        raise UsageError(f"dataset {number} of the Mixture is a {type(dataset).__name__}, which has no random access")
    if not isinstance(weight, numbers.Real) or not 0 <= float(weight) < math.inf:
        raise UsageError(f"the weight of dataset {number} must be a finite number from 0 up, not {weight!r}")
    return dataset, float(weight)


_NO_GETITEM = getattr(Dataset, "__getitem__", None)


@functools.lru_cache(maxsize=1024)
def _keys(*seeds: object) -> tuple[int, ...]:
    return struct.unpack("<4Q", hashlib.sha256(repr(seeds).encode()).digest())


def _permuted(index: int, length: int, *seeds: int) -> int:
    """Where a random permutation of `range(length)` takes an index. It needs no table, so any length is cheap.

    Each round maps the numbers of some bits one to one. A result past the length is mapped again.
    """
    bits, keys = max(length.bit_length(), 4), _keys(*seeds)
    mask, half = (1 << bits) - 1, bits // 2
    while True:
        for key in keys:
            index = (index * (key >> 32 | 1) + key) & mask
            index ^= index >> half
        if index < length:
            return index
