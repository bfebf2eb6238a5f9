"""The connected regions of a class mask.

The mask is cut into runs of one value along its rows, and runs that touch are joined. That takes a few NumPy calls,
where a library for it would be the largest thing that recordkit installs.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordkit.core.sample import Box, Size
from recordkit.images.class_masks import IGNORED

Numbers = NDArray[np.intp]


class Region(NamedTuple):
    label: int
    box: Box
    """The box in pixels. Its maxima lie just past the region, so one pixel has a box of 1×1."""
    area: int
    starts: Numbers
    """Where each of its runs starts in the flattened mask."""
    ends: Numbers

    def draw(self, size: Size) -> NDArray[np.uint8]:
        """H×W, 0 and 1, given the size of the mask that it was found in."""
        steps = np.zeros(size[0] * size[1] + 1, np.int8)
        steps[self.starts] += 1
        steps[self.ends] -= 1
        return steps[:-1].cumsum(dtype=np.int8).view(np.uint8).reshape(size[1], size[0])


def regions(indexes: NDArray[np.uint8], without: Collection[int] = (0, IGNORED)) -> Iterator[Region]:
    """Each set of pixels of one class that touch at a side or a corner, in the order of their first pixels."""
    width, flat = indexes.shape[1], indexes.ravel()
    is_start = np.ones(indexes.shape, bool)
    is_start[:, 1:] = indexes[:, 1:] != indexes[:, :-1]
    starts = np.flatnonzero(is_start)
    ends = np.append(starts[1:], flat.size)
    is_wanted = ~np.isin(flat[starts], list(without))
    starts, ends = starts[is_wanted], ends[is_wanted]
    if not len(starts):
        return
    firsts = _first_runs(len(starts), *_touching_runs(flat, starts, width))
    order = np.argsort(firsts, kind="stable")
    for runs in np.split(order, np.flatnonzero(np.diff(firsts[order])) + 1):
        first, past = starts[runs], ends[runs]
        box = (first % width).min(), first[0] // width, ((past - 1) % width).max() + 1, first[-1] // width + 1
        xmin, ymin, xmax, ymax = map(float, box)
        yield Region(int(flat[first[0]]), (xmin, ymin, xmax, ymax), int((past - first).sum()), first, past)


def _touching_runs(flat: NDArray[np.uint8], starts: Numbers, width: int) -> tuple[Numbers, Numbers]:
    """Of two runs that touch, one starts straight above or below a pixel of the other, or one step to its right."""
    runs, neighbours = [], []
    for rows in (-1, 1):
        for columns in (0, -1):
            pixels = starts + rows * width + columns
            inside = np.flatnonzero((pixels >= 0) & (pixels < flat.size) & (starts % width + columns >= 0))
            same = inside[flat[pixels[inside]] == flat[starts[inside]]]
            runs.append(same)
            neighbours.append(np.searchsorted(starts, pixels[same], "right") - 1)
    return np.concatenate(runs), np.concatenate(neighbours)


def _first_runs(count: int, runs: Numbers, neighbours: Numbers) -> Numbers:
    """For each run, the first run of its region. This is union-find, on all pairs at once."""
    firsts = np.arange(count)
    while (apart := firsts[runs] != firsts[neighbours]).any():
        runs, neighbours = runs[apart], neighbours[apart]
        one, other = firsts[runs], firsts[neighbours]
        np.minimum.at(firsts, np.maximum(one, other), np.minimum(one, other))
        while (firsts[firsts] != firsts).any():
            firsts = firsts[firsts]
    return firsts
