"""Parsing the rows of one YOLO label file: boxes, polygons, and boxes with keypoints."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec

from recordkit.core.sample import Box, Defect, Object, Outline, Sample
from recordkit.core.text import numbered_lines, plural, quoted
from recordkit.sources.dataset import ReadOptions, add_unreadable
from recordkit.sources.values import number
from recordkit.sources.yolo.description import Config

_NEEDS_SHAPE = "this looks like a box with keypoints; add `kpt_shape: [POINTS, 2 or 3]` to the dataset's data.yaml"


class Rows(msgspec.Struct, array_like=True):
    """What the rows of one file show, beyond their objects."""

    polygons: dict[int, bool] = {}
    """For each polygon's position among the objects, whether it could be a pose."""
    box_lines: list[int] = []
    """The numbers of the lines that hold a box and nothing else."""
    confidences: int = 0
    """How many boxes are followed by a confidence."""
    oddity: str = ""
    """The first thing that we read and other programs do not."""
    line_out_of_range: int | None = None
    """The first line with a coordinate that Ultralytics takes for no fraction."""


def parse_rows(text: str, sample: Sample, config: Config, options: ReadOptions) -> Rows:
    """Give the sample an object for each row."""
    objects = sample.objects = []
    rows = Rows(oddity="it has a byte-order mark past its start" if "\ufeff" in text else "")
    for line_number, line in numbered_lines(text):
        origin = f"line {line_number}"
        if line.startswith("#"):
            rows.oddity = rows.oddity or f"{origin}: it is a comment"
            continue
        try:
            thing, values = _read_row(line, config, options)
        except ValueError as error:
            add_unreadable(sample, objects, f"{origin}: {error}")
        else:
            thing.origin = origin
            if thing.name is None:
                known = f"{plural(len(config.names), 'name')}, for ids {min(config.names)} to {max(config.names)}"
                message = f"{origin}: class {thing.label} has no name; there are {known}"
                add_unreadable(sample, objects, message, "label-unknown")
            else:
                _observe(rows, line, line_number, values, len(objects), config, thing.box)
                objects.append(thing)
        objects[-1].position = line_number
    return rows


def fields_of(line: str) -> list[str]:
    """Spaces part the values of a row. A spreadsheet may have put commas or semicolons in their place."""
    if len(line.replace(", ", ",").split()) > 1:
        return line.split()
    return [field.strip() for field in line.replace(";", ",").split(",")]


def _read_row(line: str, config: Config, options: ReadOptions) -> tuple[Object, list[float]]:
    """The object, and the numbers after its class. Raises ValueError."""
    fields = fields_of(line)
    label, *values = (number(field, "a value") for field in fields)
    if not label.is_integer():
        raise ValueError(f"the class is {quoted(fields[0])}, not a whole number")
    thing = _object(values[:4] if _has_confidence(values, config) else values, config, options)
    thing.label, thing.name = int(label), config.names.get(int(label))
    return thing, values


def _has_confidence(values: list[float], config: Config) -> bool:
    """A detector that saves its predictions as labels adds its confidence to each box."""
    return len(values) == 5 and 0 <= values[4] <= 1 and not config.keypoint_shape


def _observe(
    rows: Rows, line: str, line_number: int, values: list[float], index: int, config: Config, box: Box
) -> None:
    oddity = "it has a comma or semicolon" if "," in line or ";" in line else ""
    coordinates = values
    if config.keypoint_shape:
        step = config.keypoint_shape[1]
        coordinates = values[4::step] + values[5::step]
        oddity = "it has none of the keypoints that `kpt_shape` calls for" if len(values) == 4 else oddity
    elif len(values) > 5:
        rows.polygons[index] = _could_be_a_pose(values)
        coordinates = values = [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2, box[2] - box[0], box[3] - box[1]]
    else:
        rows.box_lines.append(line_number)
        if len(values) == 5:
            rows.confidences += 1
            oddity = "it has a sixth column, taken for a confidence"
    if oddity and not rows.oddity:
        rows.oddity = f"line {line_number}: {oddity}"
    if not rows.line_out_of_range and (min(values) < -0.01 or not all(value <= 1.01 for value in coordinates)):
        rows.line_out_of_range = line_number


def _object(values: list[float], config: Config, options: ReadOptions) -> Object:
    points, step = config.keypoint_shape or (0, 0)
    if len(values) in (4, 4 + points * step):
        x, y, width, height = values[:4]
        thing = Object((x - width / 2, y - height / 2, x + width / 2, y + height / 2), notation="centre and size")
        if options.keypoints:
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
    mask = Outline(msgspec.json.encode([values]), in_fractions=True) if options.wants_masks else None
    return Object((min(xs) + unsound, min(ys), max(xs), max(ys)), mask=mask, notation="outline")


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


def refuse_poses(parsed: Sequence[tuple[Sample, Rows]]) -> None:
    """One polygon may look like a pose by chance. If most do, they are poses, and none is read as a polygon."""
    looks = [is_like_a_pose for _, rows in parsed for is_like_a_pose in rows.polygons.values()]
    if 2 * sum(looks) <= len(looks):
        return
    for sample, rows in parsed:
        for index in rows.polygons:
            origin = (sample.objects or [])[index].origin
            sample.defects += (Defect("annotation-unreadable", f"{origin}: {_NEEDS_SHAPE}", index),)
        rows.polygons = {}
