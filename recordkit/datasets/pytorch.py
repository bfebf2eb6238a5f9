"""PyTorch, where it is installed. The map-style datasets work without it, and then give NumPy arrays alone."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from recordkit.core.errors import import_extra

__all__ = ["DataLoader", "Dataset", "IterableDataset", "Subset", "get_worker_info", "torch"]

try:
    import torch
    from torch.utils.data import DataLoader, Dataset, IterableDataset, Subset, get_worker_info
except ImportError:
    if not TYPE_CHECKING:
        torch = None

        class Dataset(Generic[TypeVar("Item")]):
            """Stands in for PyTorch's base class."""

        def get_worker_info():
            return None

        def __getattr__(name):
            """Whatever imports one of the other names cannot work, and says what to install."""
            if name in __all__:
                import_extra("torch", "torch")
            raise AttributeError(name)


HAS_TORCH = torch is not None


def as_tensor(values: NDArray[Any]) -> Any:
    return torch.from_numpy(values) if HAS_TORCH else values


def shared_integers(count: int) -> Any:
    """Zeros that a DataLoader's workers share with their parent, under fork and spawn alike."""
    integers = as_tensor(np.zeros(count, np.int64))
    return integers.share_memory_() if HAS_TORCH else integers
