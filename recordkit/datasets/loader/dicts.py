"""Batches of items that are dicts, such as steps."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from recordkit.core.errors import UsageError
from recordkit.datasets.errors import UnusableError
from recordkit.datasets.loader.filling import Batch
from recordkit.datasets.pytorch import torch
from recordkit.datasets.random_access import RandomAccess
from recordkit.datasets.steps import StepDataset

_NUMBERS = (np.ndarray, np.number, np.bool_, int, float, torch.Tensor)
_LARGE_BYTES = 1 << 12


class DictFiller:
    batches_ahead = 2  # A batch of steps may hold several cameras, each at several times.

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self.is_stopped = False

    def fill(self, batch: Batch, rows: Sequence[int]) -> None:
        dataset = self._dataset
        if (
            type(dataset).__getitem__ is RandomAccess.__getitem__
            and isinstance(dataset, StepDataset)
            and dataset.transform is None
        ):
            rows = self._fill_steps(dataset, batch, rows)
        for row in rows:
            if self.is_stopped:
                return
            item = dataset[batch.positions[row]]
            if not isinstance(item, Mapping):
                raise UsageError(
                    f"BatchLoader needs a dict for each item of a {type(self._dataset).__name__}, but got a "
                    f"{type(item).__name__}; a DataLoader takes any"
                )
            batch.targets[row] = _moved(item, batch, row, "")

    def _fill_steps(self, steps: StepDataset, batch: Batch, rows: Sequence[int]) -> list[int]:
        """Decode frames straight into the batch, and return the rows that have a bad one.

        Python runs several times slower right after a decoder has had the processor's caches, so the index comes first.
        """
        bad = []
        for row, item in [(row, steps._undecoded(batch.positions[row])) for row in rows]:
            if self.is_stopped:
                return []
            try:
                batch.targets[row] = _moved(steps._decoded(item, functools.partial(_room, batch, row)), batch, row, "")
            except UnusableError:
                bad.append(row)
        return bad

    def finish(self, batch: Batch) -> dict[str, Any]:
        return _collated(batch.targets, batch, "")


def _room(batch: Batch, row: int, key: str, shape: tuple[int, ...]) -> Any:
    whole = batch.array_of(key, shape, np.uint8)
    return whole[row] if whole.shape[1:] == shape and whole.dtype == np.uint8 else np.empty(shape, np.uint8)


def _moved(item: Mapping[str, Any], batch: Batch, row: int, prefix: str) -> dict[str, Any]:
    """The item, with its large arrays moved into the batch while they are still in the processor's cache."""
    moved = dict(item)
    for key, value in moved.items():
        if type(value) is np.ndarray and value.nbytes >= _LARGE_BYTES and value.dtype != object:
            whole = batch.array_of(f"{prefix}{key}", value.shape, value.dtype)
            if value.base is not whole and whole.shape[1:] == value.shape and whole.dtype == value.dtype:
                whole[row] = value
                moved[key] = whole[row]
        elif type(value) is dict:
            moved[key] = _moved(value, batch, row, f"{prefix}{key}/")
    return moved


def _collated(items: Sequence[Mapping[str, Any]], batch: Batch, prefix: str) -> dict[str, Any]:
    """Numbers become tensors. Text, and whatever else, becomes a list with an entry for each item."""
    collated: dict[str, Any] = {}
    for item in items:
        if item.keys() != items[0].keys():
            odd = ", ".join(sorted(f"{prefix}{key}" for key in item.keys() ^ items[0].keys()))
            raise UsageError(f"only some items of a batch have {odd}. Give every dataset the same keys and windows.")
    for key, first in items[0].items():
        values, name = [item[key] for item in items], f"{prefix}{key}"
        if isinstance(first, Mapping):
            collated[key] = _collated(values, batch, f"{name}/")
        elif not isinstance(first, _NUMBERS) or np.asarray(first).dtype.kind not in "biufc":
            collated[key] = values
        else:
            collated[key] = torch.from_numpy(_stacked(name, values, batch.arrays.get(name)))
    return collated


def _stacked(name: str, values: list[Any], whole: Any) -> Any:
    if whole is not None and all(getattr(value, "base", None) is whole for value in values):
        return whole
    try:
        return np.array(values)
    except ValueError:
        shapes = " and ".join(str(list(shape)) for shape in sorted({np.shape(value) for value in values})[:3])
        raise UsageError(
            f"{name} has the shapes {shapes} in one batch, so it cannot be stacked. Give StepDataset a size for "
            "images; pad other values in a transform, or leave them out."
        ) from None
