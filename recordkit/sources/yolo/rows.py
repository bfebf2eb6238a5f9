"""Parsing the rows of one YOLO label file: boxes, polygons, and boxes with keypoints."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from recordkit.core.sample import Defect, Object, Outline, Sample
from recordkit.core.text import numbered_lines, plural, quoted
from recordkit.sources.dataset import ReadOptions, add_unreadable
from recordkit.sources.values import number
from recordkit.sources.yolo.description import Config

_NEEDS_SHAPE = "this looks like a box with keypoints; add `kpt_shape: [POINTS, 2 or 3]` to the dataset's data.yaml"


def parse_rows(text: str, sample: Sample, config: Config, reading: ReadOptions) -> dict[int, bool]:
    """Give the sample an object for each row. Returns, for each polygon's position, whether it could be a pose."""
    objects = sample.objects = []
    polygons = {}
    for line_number, line in numbered_lines(text):
        if line.startswith("#"):
            continue
        origin = f"line {line_number}"
        try:
            fields = line.split() if len(line.replace(", ", ",").split()) > 1 else line.replace(";", ",").split(",")
            label, *values = (number(field, "a value") for field in fields)
            if not label.is_integer():
                raise ValueError(f"the class is {quoted(fields[0])}, not a whole number")
            thing = _object(values, config, reading)
        except ValueError as error:
            add_unreadable(sample, objects, f"{origin}: {error}")
            continue
        thing.label, thing.name, thing.origin = int(label), config.names.get(int(label)), origin
        if thing.name is None:
            known = f"{plural(len(config.names), 'name')}, for ids {min(config.names)} to {max(config.names)}"
            add_unreadable(
                sample, objects, f"{origin}: class {label:.0f} has no name; there are {known}", "label-unknown"
            )
        else:
            if len(values) > 4 and not config.keypoint_shape:
                polygons[len(objects)] = _could_be_a_pose(values)
            objects.append(thing)
    return polygons


def _object(values: list[float], config: Config, reading: ReadOptions) -> Object:
    points, step = config.keypoint_shape or (0, 0)
    if len(values) in (4, 4 + points * step):
        x, y, width, height = values[:4]
        thing = Object((x - width / 2, y - height / 2, x + width / 2, y + height / 2))
        if reading.keypoints:
            starts = range(4, len(values), step or 1)
            thing.keypoints = [value for start in starts for value in _keypoint(values[start : start + step])]
        return thing
    if points:
        raise ValueError(f"{plural(len(values), 'number')} follow the class; `kpt_shape` calls for {4 + points * step}")
    if len(values) > 6 and _has_visibilities(values) and (2 in values[6::3] or len(values) % 2):
        raise ValueError(_NEEDS_SHAPE)
    if len(values) < 6 or len(values) % 2:
        raise ValueError(f"the class is followed by {plural(len(values), 'number')}; a box has 4, a polygon x y pairs")
    xs, ys = values[0::2], values[1::2]
    unsound = sum(values) * 0  # NaN if any point is not finite, which min and max would hide.
    mask = Outline(msgspec.json.encode([values]), in_fractions=True) if reading.masks else None
    return Object((min(xs) + unsound, min(ys), max(xs), max(ys)), mask=mask)


def _keypoint(values: Sequence[float]) -> Sequence[float]:
    """x, y and visibility. Without a visibility, Ultralytics takes a negative coordinate to mean unlabelled."""
    if len(values) == 3:
        return values
    return (0.0, 0.0, 0.0) if min(values) < 0 else (*values, 2.0)


def _has_visibilities(values: list[float]) -> bool:
    return len(values) % 3 == 1 and set(values[6::3]) <= {0, 1, 2}


def _could_be_a_pose(values: list[float]) -> bool:
    """Whether the first four values make a box in the image that holds all further points, but not its own size."""
    x, y, width, height = values[:4]

    def is_inside(point_x: float, point_y: float) -> bool:
        return abs(point_x - x) <= 0.55 * width and abs(point_y - y) <= 0.55 * height

    step = 3 if _has_visibilities(values) else 2
    points = [point for point in zip(values[4::step], values[5::step], strict=True) if min(point) > 0]
    fits = max(abs(x - 0.5) + width / 2, abs(y - 0.5) + height / 2) <= 0.51
    return fits and all(is_inside(*point) for point in points) and (step == 3 or not is_inside(width, height))


def refuse_poses(parsed: Sequence[tuple[Sample, dict[int, bool]]]) -> None:
    """One polygon may look like a pose by chance. If most do, they are poses, and none is read as a polygon."""
    looks = [is_like_a_pose for _, polygons in parsed for is_like_a_pose in polygons.values()]
    for sample, polygons in parsed if 2 * sum(looks) > len(looks) else ():
        for index in polygons:
            origin = (sample.objects or [])[index].origin
            sample.defects += (Defect("annotation-unreadable", f"{origin}: {_NEEDS_SHAPE}", index),)
