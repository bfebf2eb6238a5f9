"""What people draw in a labelling tool, and how that becomes objects with boxes and masks."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import msgspec

from recordkit.core.sample import Box, Defect, Object, Outline, Sample, Size
from recordkit.core.text import plural
from recordkit.images import masks
from recordkit.images.probe import check_pixel_limit
from recordkit.sources.dataset import Category, Dataset, ReadOptions, add_unreadable
from recordkit.sources.patches import Patch, coco_rle_of

Point = tuple[float, float]
LeftOut = Counter[tuple[str, str]]
"""Counts what no sample holds, by a noun and the words after it, such as ("attribute", "`colour`")."""

_POINTS_ON_ELLIPSE = 64
_MOST_KINDS_NAMED = 12


@dataclass
class Shape:
    """A plain box has neither a polygon nor a patch."""

    box: Box
    polygon: Sequence[Point] | None = None
    patch: Patch | None = None


@dataclass
class Drawn:
    """A shape with its class and place, or the reason why it cannot be read."""

    name: str
    origin: str
    shape: Shape | ValueError
    group: Hashable | None = None


def polygon(points: Sequence[Point]) -> Shape:
    """Raises ValueError."""
    if len(points) < 3:
        raise ValueError(f"the polygon has {plural(len(points), 'point')}, and needs three")
    xs, ys = zip(*points, strict=True)
    if not math.isfinite(sum(xs) + sum(ys)):
        raise ValueError("a point is not finite")
    return Shape((min(xs), min(ys), max(xs), max(ys)), points)


def rectangle(centre: Point, width: float, height: float, radians: float = 0) -> Shape:
    corners = [(x * width / 2, y * height / 2) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    return polygon(_turned(corners, centre, radians))


def ellipse(centre: Point, x_radius: float, y_radius: float, radians: float = 0) -> Shape:
    angles = (math.tau * step / _POINTS_ON_ELLIPSE for step in range(_POINTS_ON_ELLIPSE))
    return polygon(_turned([(x_radius * math.cos(a), y_radius * math.sin(a)) for a in angles], centre, radians))


def _turned(offsets: Iterable[Point], centre: Point, radians: float) -> list[Point]:
    """Clockwise as one sees it, since y runs down."""
    cos, sin = math.cos(radians), math.sin(radians)
    return [(round(centre[0] + x * cos - y * sin, 6), round(centre[1] + x * sin + y * cos, 6)) for x, y in offsets]


def add_objects(sample: Sample, drawn: Iterable[Drawn], options: ReadOptions) -> None:
    """Shapes of one class and one group are the parts of one object. A class mask is painted shape by shape."""
    groups: dict[Hashable, list[Drawn]] = {}
    for position, part in enumerate(drawn):
        is_alone = part.group is None or options.task == "segmentation"
        groups.setdefault(position if is_alone else (part.name, part.group), []).append(part)
    objects = sample.objects = []
    for parts in groups.values():
        try:
            objects.append(_object(parts, sample, options.wants_masks))
        except ValueError as error:
            add_unreadable(sample, objects, str(error))


def _object(parts: Sequence[Drawn], sample: Sample, with_masks: bool) -> Object:
    shapes = []
    for part in parts:
        if isinstance(part.shape, ValueError):
            raise ValueError(f"{part.origin}: {part.shape}")
        shapes.append(part.shape)
    xmins, ymins, xmaxs, ymaxs = zip(*(shape.box for shape in shapes), strict=True)
    thing = Object((min(xmins), min(ymins), max(xmaxs), max(ymaxs)), name=parts[0].name, origin=parts[0].origin)
    try:
        thing.mask = outline(shapes, (sample.width or 0, sample.height or 0)) if with_masks else None
    except ValueError as error:
        raise ValueError(f"{thing.origin}: {error}") from None
    return thing


def outline(shapes: Sequence[Shape], size: Size = (0, 0)) -> Outline | None:
    """All the shapes as one mask. The image's size is needed only for patches. Raises ValueError."""
    polygons = [[value for point in shape.polygon for value in point] for shape in shapes if shape.polygon]
    patches = [shape.patch for shape in shapes if shape.patch]
    drawn = Outline(msgspec.json.encode(polygons)) if polygons else None
    if not patches:
        return drawn
    if not all(size):
        raise ValueError("its mask cannot be placed, since the image's width and height are not given")
    check_pixel_limit(*size)
    if any(max(patch.width, patch.height) > 10 * max(size) for patch in patches):
        raise ValueError("its mask reaches far outside the image")
    if drawn:
        patches.append(Patch(0, 0, *size, lambda: masks.draw(drawn, size)))
    return Outline(msgspec.json.encode(coco_rle_of(patches, size)))


def classify(dataset: Dataset, tagged: Iterable[tuple[Sample, Sequence[str]]], names: Iterable[str]) -> int:
    """Make it a classification dataset, in which an image's first tag is its class. Gives the number of other tags."""
    ids = {name: label for label, name in enumerate(dict.fromkeys(names))}
    dataset.task, dataset.shift = "classification", 1
    dataset.categories = [Category(label, name) for name, label in ids.items()]
    spare = 0
    for sample, tags in tagged:
        sample.objects, sample.defects = None, tuple(defect for defect in sample.defects if defect.box is None)
        if tags:
            sample.label, sample.label_name = ids[tags[0]], tags[0]
            spare += len(set(tags)) - 1
        elif not sample.defects:
            sample.defects = (Defect("annotation-missing", "the image has no class"),)
    return spare


def note_left_out(dataset: Dataset, left_out: LeftOut) -> None:
    kinds = [f"{plural(count, noun)} {rest}".strip() for (noun, rest), count in left_out.most_common() if count]
    if len(kinds) > _MOST_KINDS_NAMED:
        kinds[_MOST_KINDS_NAMED:] = [f"and {len(kinds) - _MOST_KINDS_NAMED:,} other kinds"]
    if kinds:
        dataset.notes.append(f"Not carried over from {dataset.path}: {', '.join(kinds)}.")
