"""The accuracy of face verification, by the ten-fold protocol of LFW as InsightFace applies it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordkit.core.errors import UsageError
from recordkit.datasets.pytorch import HAS_TORCH, torch

FOLDS = 10
THRESHOLDS = np.arange(0, 4, 0.01)
"""The squared distance of two unit vectors lies from 0 to 4."""


class Accuracy(NamedTuple):
    mean: float
    """The share of pairs that were judged right, averaged over the folds."""
    std: float
    """Its standard deviation over the folds."""
    threshold: float
    """The mean of the folds' thresholds. Unit embeddings whose squared distance is below it show the same person."""


def ten_fold_accuracy(first: Any, second: Any, same: Sequence[bool]) -> Accuracy:
    """Each tenth of the pairs, in order, is judged by the threshold that is best for the other nine."""
    if len(same) < FOLDS:
        raise UsageError(f"ten folds need at least {FOLDS} pairs, and there are {len(same)}")
    first, second = _unit_rows("first", first, len(same)), _unit_rows("second", second, len(same))
    if first.shape != second.shape:
        raise UsageError(f"first has {first.shape[1]} values in each embedding, but second has {second.shape[1]}")
    distances, truths = np.square(first - second).sum(axis=1), np.array(same, bool)
    folds = np.array_split(np.arange(len(same)), FOLDS)
    # How many pairs of each fold are judged right at each threshold.
    right = np.array([((distances[fold, None] < THRESHOLDS) == truths[fold, None]).sum(axis=0) for fold in folds])
    best = (right.sum(axis=0) - right).argmax(axis=1)
    shares = right[np.arange(FOLDS), best] / [len(fold) for fold in folds]
    return Accuracy(float(shares.mean()), float(shares.std()), float(THRESHOLDS[best].mean()))


def _unit_rows(name: str, embeddings: Any, pairs: int) -> NDArray[np.float64]:
    if HAS_TORCH and isinstance(embeddings, torch.Tensor):
        embeddings = embeddings.detach().cpu().double()
    wanted = f"{name} must be an array with one embedding for each of the {pairs:,} pairs"
    try:
        rows = np.asarray(embeddings, np.float64)
    except (TypeError, ValueError, RuntimeError):
        raise UsageError(f"{wanted}; join a list of batches with torch.cat") from None
    if rows.ndim != 2 or len(rows) != pairs or not rows.size:
        raise UsageError(f"{wanted}, but its shape is {rows.shape}")
    if len(broken := np.flatnonzero(~np.isfinite(rows).all(axis=1))):
        raise UsageError(f"{name} holds NaN or infinity, first for pair {broken[0]}; the model may have diverged")
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    unit: NDArray[np.float64] = rows / np.where(lengths > 0, lengths, 1)
    return unit
