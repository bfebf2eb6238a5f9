"""Batches of items that are dicts, such as steps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from recordkit.core.errors import UsageError
from recordkit.datasets.loader.filling import Batch
from recordkit.datasets.pytorch import torch

_NUMBERS = (np.ndarray, np.number, np.bool_, int, float, torch.Tensor)
_LARGE_BYTES = 1 << 12


class DictFiller:
    """Its threads take whole items from the dataset, which has then done all that there is to do."""

    batches_ahead = 2  # A batch of steps may hold several cameras, each at several times.

    def __init__(self, dataset: Any) -> None:
        self._dataset = dataset
        self.is_stopped = False

    def fill(self, batch: Batch, rows: Sequence[int], window_of: object = None) -> None:
        for row in rows:
            if self.is_stopped:
                return
            item = self._dataset[batch.positions[row]]
            if not isinstance(item, Mapping):
                raise UsageError(
                    f"BatchLoader needs a dict for each item of a {type(self._dataset).__name__}, but got a "
                    f"{type(item).__name__}; a DataLoader takes any"
                )
            batch.targets[row] = _moved(item, batch, row, "")

    def finish(self, batch: Batch) -> dict[str, Any]:
        return _collated(batch.targets, batch, "")


def _moved(item: Mapping[str, Any], batch: Batch, row: int, prefix: str) -> dict[str, Any]:
    """The item, with its large arrays moved into the batch while they are still in the processor's cache."""
    moved = dict(item)
    for key, value in moved.items():
        if type(value) is np.ndarray and value.nbytes >= _LARGE_BYTES and value.dtype != object:
            whole = batch.array_of(f"{prefix}{key}", value.shape, value.dtype)
            if whole.shape[1:] == value.shape and whole.dtype == value.dtype:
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
