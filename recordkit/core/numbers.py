"""Small facts and tools about numbers that several layers need."""

import random
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Integer = TypeVar("Integer", np.int64, np.uint64)

FLOAT32_EXACT = 1 << 24
"""Every whole number up to here is a float32."""


def permutation(count: int, *seeds: int) -> list[int]:
    """The numbers below `count`, in an order that depends only on the seeds."""
    generator = random.Random(repr(seeds))
    keys = [generator.random() for _ in range(count)]  # Of all its methods, only this one is the same in every Python.
    return sorted(range(count), key=keys.__getitem__)


def ascends(values: NDArray[Integer]) -> bool:
    return bool((values[1:] > values[:-1]).all())


def repeated(values: NDArray[Integer]) -> NDArray[Integer]:
    """The values that occur more than once, in order."""
    if ascends(values):
        return values[:0]
    ordered = np.sort(values)
    return np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
