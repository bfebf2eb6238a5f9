"""Finding the pairs of thumbnails that may show one picture, among millions and without comparing all pairs.

Each thumbnail gets a hash: its 256 lowest frequencies. A random tree then halves the images again and again, each time
across a direction in which they differ, and only those in one leaf are compared. Since the cuts follow the data, the
frames of a fixed camera are parted as evenly as any photos. A cut may part two copies, so there are several trees.
"""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordkit.images.glance import THUMBNAIL_SIDE

Thumbnails = NDArray[np.uint8]
"""N×32×32."""
Rows = NDArray[np.intp]

_FREQUENCIES = 16
_LEAF_SIZE = 512
_TREES = 6
_LEAST_SIMILARITY = 0.7
_NEAREST = 3
_EXPOSURE_STEP = 3  # Of the mean level.
_LEVELS, _LEVELS_ON_ONE_GRID, _LEVELS_PER_GAIN = 45, 7, 400
_HASH_SCALE = 32767
_CHUNK = 4096

_positions, _frequencies = np.arange(THUMBNAIL_SIDE) + 0.5, np.arange(_FREQUENCIES)
_COSINES = np.cos(np.pi * np.outer(_frequencies, _positions) / THUMBNAIL_SIDE).astype(np.float32)
# The low frequencies of a photo are far the strongest, and those of many photos are alike. This evens them out.
_WEIGHTS = np.hypot(*np.meshgrid(_frequencies, _frequencies)).astype(np.float32)


def likely_pairs(thumbnails: Thumbnails, grids: NDArray[np.uint32]) -> NDArray[np.intp]:
    """Rows of an earlier and a later position, in the order of the later: at most nine times as many as images.

    `grids` has the `grid` of each thumbnail.
    """
    count = len(thumbnails)
    if count < 2:
        return np.empty((0, 2), np.intp)
    with tempfile.TemporaryFile() as file:
        hashes, levels = np.memmap(file, np.int16, shape=(count, _FREQUENCIES**2)), np.empty(count, np.float32)
        for start in range(0, count, _CHUNK):
            chunk = thumbnails[start : start + _CHUNK]
            hashes[start : start + _CHUNK], levels[start : start + _CHUNK] = _hashes(chunk), chunk.mean(axis=(1, 2))
        nearest, random = _Nearest(count), np.random.default_rng(0)
        for _ in range(_TREES if count > _LEAF_SIZE else 1):
            for leaf in _leaves(np.asarray(hashes), random):
                nearest.add(leaf, hashes[leaf].astype(np.float32), levels[leaf])
        del hashes
    pairs = nearest.pairs()
    kept = [_agree(thumbnails, grids, pairs[start : start + _CHUNK]) for start in range(0, len(pairs), _CHUNK)]
    return pairs[np.concatenate(kept)] if kept else pairs


def _hashes(thumbnails: Thumbnails) -> NDArray[Any]:
    """Vectors of one length, so that neither brightness nor contrast counts."""
    spectra = (_COSINES @ thumbnails.astype(np.float32) @ _COSINES.T * _WEIGHTS).reshape(len(thumbnails), -1)
    lengths = np.linalg.norm(spectra, axis=1, keepdims=True).clip(min=1)
    hashes: NDArray[Any] = np.rint(spectra * (_HASH_SCALE / lengths))
    return hashes


def _leaves(hashes: NDArray[np.int16], random: np.random.Generator) -> Iterator[Rows]:
    """The rows of each leaf of a new random tree, in ascending order."""
    pending = [np.arange(len(hashes))]
    while pending:
        rows = pending.pop()
        if len(rows) <= _LEAF_SIZE:
            yield rows
            continue
        some = hashes[random.choice(rows, 64)].astype(np.float32)
        some -= some.mean(axis=0)
        direction = random.standard_normal(len(some), np.float32) @ some
        direction = (some @ direction) @ some  # Leaning it towards the widest spread leaves fewer rows near the cut.
        along = [hashes[rows[at : at + _CHUNK]].astype(np.float32) @ direction for at in range(0, len(rows), _CHUNK)]
        half = len(rows) // 2
        order = np.argpartition(np.concatenate(along), half)
        pending += [np.sort(rows[order[:half]]), np.sort(rows[order[half:]])]


class _Nearest:
    """Each image's nearest among the earlier ones of its brightness, among the darker and among the brighter.

    They are kept apart since the frames of a fixed camera are nearer to each other than any is to its brightened copy.
    """

    def __init__(self, count: int) -> None:
        self._rows = np.full((3, count, _NEAREST), -1, np.int32)
        self._similarities = np.zeros((3, count, _NEAREST), np.float32)

    def add(self, leaf: Rows, hashes: NDArray[np.float32], levels: NDArray[np.float32]) -> None:
        hashes /= np.linalg.norm(hashes, axis=1, keepdims=True).clip(min=1)
        similarities = hashes @ hashes.T
        np.fill_diagonal(similarities, 0)
        close = np.flatnonzero(similarities.max(axis=1) >= _LEAST_SIMILARITY)
        if not len(close):
            return
        similarities, gaps = similarities[close], levels[close, None] - levels
        is_darker, is_brighter = gaps > _EXPOSURE_STEP, gaps < -_EXPOSURE_STEP
        is_earlier = (leaf < leaf[close, None]) & ~is_darker & ~is_brighter
        for kind, is_of_kind in enumerate((is_earlier, is_darker, is_brighter)):
            if is_of_kind.any():
                self._keep_best(kind, leaf[close], leaf, similarities * is_of_kind)

    def _keep_best(self, kind: int, rows: Rows, columns: Rows, similarities: NDArray[np.float32]) -> None:
        known, known_similarities, lines = self._rows[kind], self._similarities[kind], np.arange(len(rows))
        for _ in range(_NEAREST):
            best, worst = similarities.argmax(axis=1), known_similarities[rows].argmin(axis=1)
            values, found = similarities[lines, best], columns[best]
            is_better = (values >= _LEAST_SIMILARITY) & (values > known_similarities[rows, worst])
            is_better &= (known[rows] != found[:, None]).all(axis=1)
            slots = rows[is_better], worst[is_better]
            known[slots], known_similarities[slots] = found[is_better], values[is_better]
            similarities[lines, best] = 0

    def pairs(self) -> NDArray[np.intp]:
        count = self._rows.shape[1]
        is_filled = self._rows >= 0
        rows, others = np.nonzero(is_filled)[1], self._rows[is_filled]
        later, earlier = np.divmod(np.unique(np.maximum(rows, others) * count + np.minimum(rows, others)), count)
        return np.stack([earlier, later], axis=1)


def _agree(thumbnails: Thumbnails, grids: NDArray[np.uint32], pairs: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Whether each pair agrees at every pixel, as far as thumbnails can tell. This spares reading most again."""
    one, other = (thumbnails[rows].reshape(len(pairs), -1).astype(np.float32) for rows in pairs.T)
    means = one.mean(axis=1), other.mean(axis=1)
    one -= means[0][:, None]
    other -= means[1][:, None]
    spreads = [np.sqrt(np.einsum("ij,ij->i", side, side) / side.shape[1]).clip(min=0.1) for side in (one, other)]
    one *= (spreads[1] / spreads[0])[:, None]
    one -= other
    is_same_grid = (grids[pairs[:, 0]] == grids[pairs[:, 1]]) & (grids[pairs[:, 0]] != 0)
    # What was cut off at white grows with the gain in brightness.
    gain = np.abs(means[0] - means[1]) / np.minimum(*means).clip(min=1)
    allowed = np.where(is_same_grid, _LEVELS_ON_ONE_GRID, _LEVELS) + _LEVELS_PER_GAIN * gain
    agree: NDArray[np.bool_] = np.abs(one, out=one).max(axis=1) <= allowed
    return agree
