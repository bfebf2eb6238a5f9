"""What a loader is given: one dataset, or Subsets and Mixtures of several."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from recordkit.containers.cache import Int64s
from recordkit.core.errors import UsageError
from recordkit.datasets.base import IndexedDataset
from recordkit.datasets.mixture import Mixture
from recordkit.datasets.pytorch import Subset
from recordkit.datasets.random_access import RandomAccess


def unwrap(dataset: Any) -> tuple[Any, Int64s | None]:
    """The dataset itself, and the positions in it that some Subsets around it leave."""
    positions = None
    while isinstance(dataset, Subset):
        # As with a list, a negative index counts from the end, and one outside raises IndexError.
        indexes = np.arange(len(dataset.dataset))[np.asarray(dataset.indices, np.int64)]  # type: ignore[arg-type]
        positions, dataset = indexes if positions is None else indexes[positions], dataset.dataset
    if not isinstance(dataset, RandomAccess | Mixture):
        raise UsageError(
            "BatchLoader takes an MXRecordDataset, a TFRecordDataset, a TFDSDataset, a StepDataset or a Mixture, "
            f"not {type(dataset).__name__}"
        )
    return dataset, positions


def members_of(dataset: Any) -> Iterator[Any]:
    """The datasets that hold the items."""
    if isinstance(dataset, Mixture):
        if type(dataset).__getitem__ is not Mixture.__getitem__:
            raise UsageError("BatchLoader would not apply this Mixture's own __getitem__; use a DataLoader")
        for inner in dataset.datasets:
            yield from members_of(inner)
    elif isinstance(dataset, Subset):
        yield from members_of(dataset.dataset)
    else:
        yield dataset


def drawn(dataset: Any, positions: list[int], epoch: int) -> tuple[list[int], Mapping[int, Sequence[int]]]:
    """Each item's position in the member that holds it in this epoch, and by each member's `id`, its rows."""
    if not isinstance(dataset, Mixture):
        return positions, {id(dataset): range(len(positions))}
    found, rows = [_holder(dataset, position, epoch) for position in positions], defaultdict(list)
    for row, (member, _) in enumerate(found):
        rows[id(member)].append(row)
    return [position for _, position in found], rows


def _holder(dataset: Any, position: int, epoch: int) -> tuple[Any, int]:
    if isinstance(dataset, Mixture):
        return _holder(*dataset._draw(position, epoch), epoch)
    if isinstance(dataset, Subset):
        return _holder(dataset.dataset, int(dataset.indices[position]) % len(dataset.dataset), epoch)  # type: ignore[arg-type]
    return dataset, position


def gives_images(members: list[Any]) -> bool:
    """Whether the items are `(image, target)`, and else they are dicts. Raises UsageError if no batch can be made."""
    kinds = {_kind_of(member) for member in members}
    if len(kinds) > 1:
        raise UsageError(f"one batch cannot hold what the datasets of this Mixture give: {' and '.join(sorted(kinds))}")
    return kinds != {"dicts"}


def _kind_of(dataset: Any) -> str:
    """For images the loader does not go through `dataset[i]`, so whatever would happen there is refused."""
    if not isinstance(dataset, IndexedDataset) or dataset._items.target == "arrays":
        return "dicts"
    if dataset._items.target == "features":
        raise UsageError(
            "this dataset gives features and not images. If its records have an image and a class, open it with "
            "target='class'; else with target='arrays', or take batches from recordkit.tfrecord.read_batches"
        )
    if any(vars(dataset._items.transforms).values()) or type(dataset).__getitem__ is not IndexedDataset.__getitem__:
        raise UsageError(
            "BatchLoader would not apply the dataset's transforms or its own __getitem__. "
            "Use size, crop and flip, and transform the batch that it gives; or use a DataLoader."
        )
    return f"images with target={dataset._items.target!r}"
