"""An `(image, target)` that also answers to the keys of its record's features.

Version 0.1 gave the dict of features for segmentation shards and raw pixels, and version 0.2 gave the pair. Programs
for both must run, alone and through a DataLoader.
"""

from __future__ import annotations

from collections.abc import Callable, ItemsView, KeysView, Sequence, ValuesView
from typing import Any

from recordkit.datasets.pytorch import HAS_TORCH, torch

if HAS_TORCH:
    from torch.utils import _pytree
    from torch.utils.data import default_collate
    from torch.utils.data._utils.collate import default_collate_fn_map

Features = dict[str, Any]


class _Keyed:
    """A half that could not be collated is the error that this gave, which only a program that uses it gets."""

    features: Features | Exception = {}
    pair_error: Exception | None = None

    def __getitem__(self, key: Any) -> Any:
        return _usable(self.features)[key] if isinstance(key, str) else tuple(self)[key]

    def __iter__(self) -> Any:
        _usable(self.pair_error)
        return super().__iter__()  # type: ignore[misc]

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and key in _usable(self.features)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (() if self.pair_error else tuple(self),), vars(self)

    def keys(self) -> KeysView[str]:
        return dict.keys(_usable(self.features))

    def values(self) -> ValuesView[Any]:
        return dict.values(_usable(self.features))

    def items(self) -> ItemsView[str, Any]:
        return dict.items(_usable(self.features))

    def get(self, key: str, default: Any = None) -> Any:
        return _usable(self.features).get(key, default)


class KeyedPair(_Keyed, tuple[Any, ...]):
    """One item."""


class KeyedBatch(_Keyed, list[Any]):
    """A list, as `default_collate` makes of plain pairs."""

    def to(self, *arguments: Any, **keywords: Any) -> KeyedBatch:
        """Lightning and Accelerate move a batch by this method. Without it they would make a plain list of it."""
        moved = KeyedBatch()
        moved[:], moved.features = _pytree.tree_map_only(
            torch.Tensor, lambda tensor: tensor.to(*arguments, **keywords), (list.copy(self), self.features)
        )
        moved.pair_error = self.pair_error
        return moved


def with_features(pair: Sequence[Any], features: Features | Exception) -> KeyedPair:
    item = KeyedPair(pair)
    item.features = features
    return item


def _usable(half: Any) -> Any:
    if isinstance(half, Exception):
        raise half
    return half


def _collate(items: Sequence[KeyedPair], collate_fn_map: object = None) -> KeyedBatch:
    """Images of several sizes cannot be stacked, and nor can features of several lengths. One half is enough."""
    batch = KeyedBatch()
    batch.features = _or_error(lambda: default_collate([item.features for item in items]))
    pair = _or_error(lambda: default_collate([tuple(item) for item in items]))
    if isinstance(pair, Exception):
        batch.pair_error = pair
    else:
        batch[:] = pair
    return batch


def _or_error(collate: Callable[[], Any]) -> Any:
    try:
        return collate()
    except (KeyError, RuntimeError, TypeError) as error:
        return error


if HAS_TORCH:
    default_collate_fn_map[KeyedPair] = _collate
    # torchvision's v2 transforms look for images only inside the types that are registered so.
    _register: Any = getattr(_pytree, "register_pytree_node", None) or _pytree._register_pytree_node
    _register(KeyedPair, lambda pair: (list(pair), None), lambda values, _: tuple(values))
    _register(KeyedBatch, lambda pair: (list(pair), None), lambda values, _: list(values))
