"""Small facts and tools about numbers that several layers need."""

import random
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from recordkit.core.errors import UsageError

Integer = TypeVar("Integer", np.int64, np.uint64)

FLOAT32_EXACT = 1 << 24
"""Every whole number up to here is a float32."""


def random_order(count: int, *seeds: int) -> NDArray[np.intp]:
    """The numbers below `count`, in an order that depends only on the seeds."""
    draw = random.Random(repr(seeds)).random  # Of all its methods, only this one is the same in every Python.
    return np.argsort(np.fromiter((draw() for _ in range(count)), float, count), kind="stable")


def permutation(count: int, *seeds: int) -> list[int]:
    """`random_order` as a list."""
    order: list[int] = random_order(count, *seeds).tolist()
    return order


def ascends(values: NDArray[Integer]) -> bool:
    return bool((values[1:] > values[:-1]).all())


def repeated(values: NDArray[Integer]) -> NDArray[Integer]:
    """The values that occur more than once, in order."""
    if ascends(values):
        return values[:0]
    ordered = np.sort(values)
    again = ordered[1:][ordered[1:] == ordered[:-1]]
    return np.delete(again, np.flatnonzero(again[1:] == again[:-1]))  # `np.unique` would first import `numpy.ma`.


def width_and_height(size: Any) -> tuple[int, int]:
    """Of the `size=` of a loader, which is (height, width) or one number for both."""
    sides = list(size) if isinstance(size, Iterable) else [size, size]
    if len(sides) != 2 or not all(hasattr(side, "__index__") and side > 0 for side in sides):
        raise UsageError(f"size must be a positive (height, width) or one number, not {size!r}")
    return int(sides[1]), int(sides[0])
