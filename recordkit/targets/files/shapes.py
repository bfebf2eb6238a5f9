"""An object's mask in the form that a target wants: as polygons, as run lengths, or as pixels."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recordkit.core.sample import Box, Object, Outline, Size
from recordkit.images import masks
from recordkit.targets.payloads import has
from recordkit.targets.stream import MendedRecord

Points = NDArray[np.float64]
"""N×2: the x and y of each corner of a polygon."""

_POINTS_COMPARED = 64


class Shape(NamedTuple):
    """An object that is written."""

    thing: Object
    original: Object
    """As it was before the fixes, which draw or discard its polygons."""
    frame: Size
    """The size of the image that `original` belongs to, as `size` is that of the one that is written."""
    size: Size

    def polygons(self) -> list[Points] | None:
        outline = self.original.mask
        parsed = (
            masks.parse(outline, self.frame) if isinstance(outline, Outline) and has(self.original, "mask") else None
        )
        if not isinstance(parsed, list):
            return None
        return [np.reshape(polygon, (-1, 2)) * np.divide(self.size, self.frame) for polygon in parsed]

    def pixels(self) -> masks.Mask | None:
        """H×W, 0 and 1. Raises ValueError for a mask that cannot be decoded."""
        mask = self.thing.mask or self.original.mask
        return (
            masks.resize(masks.pixels_of(mask, self.frame), self.size) if mask and has(self.original, "mask") else None
        )

    def keypoints(self) -> list[float]:
        """None are written unless they are triples. `keypoints-invalid` has named the object then."""
        points = self.thing.keypoints or []
        return points if points and len(points) % 3 == 0 and np.isfinite(points[2::3]).all() else []


def shapes_of(mended: MendedRecord) -> list[Shape]:
    originals, frame = mended.inspection.sample.objects or (), mended.inspection.picture.frame or mended.size
    kept = zip(mended.sample.objects or (), mended.fixed.kept, strict=True)
    return [Shape(thing, originals[index], frame, mended.size) for thing, index in kept]


def corners_of(box: Box) -> list[float]:
    """A box as a polygon."""
    xmin, ymin, xmax, ymax = box
    return [xmin, ymin, xmax, ymin, xmax, ymax, xmin, ymax]


def trace(mask: masks.Mask) -> list[Points]:
    """The borders of a mask's parts and holes, along the edges of its pixels."""
    padded = np.pad(mask > 0, 1)
    inside = padded[1:-1, 1:-1]
    onward: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
    # Each side of a pixel that faces the outside is a step, clockwise around that pixel.
    for neighbours, start, end in (
        (padded[:-2, 1:-1], (0, 0), (1, 0)),
        (padded[1:-1, 2:], (1, 0), (1, 1)),
        (padded[2:, 1:-1], (1, 1), (0, 1)),
        (padded[1:-1, :-2], (0, 1), (0, 0)),
    ):
        for y, x in np.argwhere(inside & ~neighbours).tolist():
            onward[x + start[0], y + start[1]].append((x + end[0], y + end[1]))
    rings = []
    for first, steps in onward.items():
        while steps:
            ring = [first]
            while (point := onward[ring[-1]].pop()) != first:
                ring.append(point)
            points = np.array(ring, np.float64)
            is_corner = (np.roll(points, 1, 0) + np.roll(points, -1, 0) != 2 * points).any(axis=1)
            rings.append(points[is_corner])
    return rings


def joined(rings: Sequence[Points]) -> Points:
    """One polygon for several. It goes from each to the next and back on the same line, which encloses nothing."""
    if len(rings) == 1:
        return rings[0]
    rings = sorted(rings, key=lambda ring: ring[:, 0].min())
    bridges = [_nearest_corners(*pair) for pair in itertools.pairwise(rings)]
    entries, exits = [0, *(entry for _, entry in bridges)], [*(leaving for leaving, _ in bridges), None]
    there, back = [], []
    for ring, entry, leaving in zip(rings, entries, exits, strict=True):
        closed = np.vstack([np.roll(ring, -entry, 0), ring[entry]])
        turn = len(ring) if leaving is None else (leaving - entry) % len(ring)
        there.append(closed[: turn + 1])
        back.append(closed[turn:])
    return np.vstack([*there, *back[-2::-1]])


def _nearest_corners(first: Points, second: Points) -> tuple[int, int]:
    steps = len(first) // _POINTS_COMPARED + 1, len(second) // _POINTS_COMPARED + 1
    distances = np.square(first[:: steps[0], None] - second[None, :: steps[1]]).sum(axis=2)
    row, column = divmod(int(distances.argmin()), distances.shape[1])
    return row * steps[0], column * steps[1]
