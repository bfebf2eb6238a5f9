"""The statistics of a key over all steps, and normalising by them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordkit.core.errors import UsageError
from recordkit.datasets.pytorch import HAS_TORCH, torch

METHODS = {"mean_std": ("mean", "std"), "min_max": ("min", "max"), "quantiles": ("q01", "q99")}
"""The statistics that each way to normalise needs."""
_IN_OCTO = {"q01": "p01", "q99": "p99"}
_LEAST_SPREAD = 1e-8
_VALUES_AT_ONCE = 1 << 23


def statistics_of(values: NDArray[Any]) -> dict[str, list[Any]]:
    """For each dimension of a step. The quantiles are exact, and stand under OpenVLA's names and under Octo's."""
    flat, parts = values.reshape(len(values), -1), []
    width = max(1, _VALUES_AT_ONCE // len(flat))
    for start in range(0, flat.shape[1], width):
        some = np.array(flat[:, start : start + width].T, np.float64, order="C")
        with np.errstate(invalid="ignore"):
            parts.append([some.mean(1), some.std(1), some.min(1), some.max(1), *np.quantile(some, (0.01, 0.99), 1)])
    rows = np.concatenate(parts, axis=1).reshape(6, *(values.shape[1:] or (1,))).tolist()
    found = dict(zip((name for names in METHODS.values() for name in names), rows, strict=True))
    return found | {other: list(found[name]) for name, other in _IN_OCTO.items()}


class Normalizer:
    """`(values - centre) / spread`. A constant dimension becomes 0, and one that is masked out stays as it is."""

    def __init__(self, key: str, method: str, statistics: Mapping[str, Any], shape: tuple[int, ...]) -> None:
        def stated(name: str, default: Any = None) -> NDArray[np.float64]:
            found = statistics.get(name, statistics.get(_IN_OCTO.get(name, name), default))
            if found is None:
                raise UsageError(f"{method} needs {name} in the statistics of {key!r}, which have {list(statistics)}")
            array = np.array(found, np.float64)
            if array.shape not in (shape, shape or (1,)) or not np.isfinite(array).all():
                wanted = f"a finite value for each dimension of its shape {list(shape)}"
                raise UsageError(f"the {name} of {key!r} must have {wanted}, but it is {array.tolist()}")
            return array.reshape(shape)

        first, second = map(stated, METHODS[method])
        if method == "mean_std":
            centre, spread, is_constant = first, np.maximum(second, _LEAST_SPREAD), second == 0
        else:
            spread = np.maximum(second - first, _LEAST_SPREAD) / 2
            is_constant = stated("min", first) == stated("max", second)
            centre = np.where(is_constant, first, first + spread)
        mask = stated("mask", np.ones(shape)).astype(bool)
        self._centre, self._spread = np.where(mask, centre, 0), np.where(mask & ~is_constant, spread, 1)
        self._bound = np.where(mask, 1, np.inf) if method == "quantiles" else None
        self._key, self._back = key, np.where(mask & is_constant, 0, self._spread)

    def apply(self, values: Any) -> Any:
        scaled = (values - self._centre) / self._spread
        if self._bound is not None:
            scaled = np.minimum(np.maximum(scaled, -self._bound), self._bound)
        return scaled.astype(_float_type(values))

    def undo(self, values: Any) -> Any:
        is_tensor, shape = HAS_TORCH and isinstance(values, torch.Tensor), self._centre.shape
        values = values if is_tensor else np.asarray(values)
        if shape and tuple(values.shape[-len(shape) :]) != shape:
            raise UsageError(
                f"a step of {self._key!r} has the shape {list(shape)}, which {list(values.shape)} does not end in"
            )
        if is_tensor:
            values = values.to(torch.promote_types(values.dtype, torch.float32))
            return values * values.new_tensor(self._back) + values.new_tensor(self._centre)
        return (values * self._back + self._centre).astype(_float_type(values))


def _float_type(values: Any) -> Any:
    return np.float64 if values.dtype == np.float64 else np.float32
