"""From the rows of one CSV file to samples."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from recordkit.core.sample import Defect, Object, Sample
from recordkit.core.text import plural, quoted
from recordkit.layout.splits import as_split_name
from recordkit.schemas.roles import ONLY_CLASS
from recordkit.sources.dataset import Dataset, add_unreadable
from recordkit.sources.finder import parts_of
from recordkit.sources.image_folders import NamedImages
from recordkit.sources.shapes import polygon
from recordkit.sources.tables.columns import BOX_COLUMNS, Numbers, box_columns, further_points
from recordkit.sources.tables.table import CsvTable
from recordkit.sources.values import flag, number, side

_LARGEST_FRACTION = 1.5  # A box may reach past the border.
_NO_CLASS = re.compile(r"(?i)|none|null|nan|n/?a|_*background_*|bg|negative|empty|no[ _-]?(finding|object|label|box)s?")
_NO_NUMBER = re.compile(r"(?i)|(0+|-1)([.,]0*)?|none|null|nan|n/?a|\[\]")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]
    fault: str | None

    @property
    def class_name(self) -> str:
        """Spreadsheets and pandas write the class 3 as 3.0."""
        return re.sub(r"^(\d+)[.,]0+$", r"\1", self.cells.get("class", ONLY_CLASS))

    def is_background(self, box: Sequence[str]) -> bool:
        """Whether it only lists its image, with nothing or with a placeholder for the class and the box."""
        cells, name = [self.cells[column] for column in box], self.cells.get("class", "")
        return all(map(_NO_NUMBER.fullmatch, cells)) and _NO_CLASS.fullmatch(name) is not None

    @property
    def is_denial(self) -> bool:
        """A confidence of 0 says that somebody looked, and the class is not there."""
        return not self.fault and re.fullmatch(r"0+([.,]0*)?", self.cells.get("confidence", "")) is not None


Images = list[tuple[Sample, list[Row]]]


def add_samples(path: str, table: CsvTable, split: str, finder: NamedImages, dataset: Dataset) -> Images:
    """Add a sample for each image to its split, and give each with its rows. Raises ValueError for broken CSV."""
    splits: dict[str, dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for line, cells in table.rows():
        row = Row(line, table.by_column(cells), table.misalignment(cells))
        if name := "/".join(parts_of(row.cells["filename"])):
            own_split = row.cells.get("split") if row.fault is None else None
            splits[as_split_name(own_split) if own_split else split][name].append(row)
        else:
            dataset.add_defect(path, "annotation-unreadable", f"line {line}: it names no image")
    images: Images = []
    for name, rows in splits.items():
        samples = finder.samples(path, name, list(rows))
        dataset.splits.setdefault(name, []).extend(samples)
        images += zip(samples, ([row for row in own if not row.is_denial] for own in rows.values()), strict=True)
    if denials := sum(row.is_denial for rows in splits.values() for own in rows.values() for row in own):
        dataset.notes.append(f"{plural(denials, 'row')} of {path} with a confidence of 0 mean that a class is absent.")
    return images


def add_boxes(path: str, table: CsvTable, images: Images, dataset: Dataset) -> None:
    box = box_columns(table.positions)
    if "class" not in table.positions:
        dataset.notes.append(f"{path} has no column of classes, so every box is of the class {quoted(ONLY_CLASS)}.")
    corners = (row.cells[column] for _, rows in images for row in rows if not row.fault for column in box)
    numbers = Numbers((cell for cell in corners if not cell.isdecimal()), table.separator)
    for sample, rows in images:
        objects = sample.objects = []
        _declare_size(sample, [row for row in rows if not row.fault], numbers)
        for row in rows:
            try:
                if not row.is_background(box):
                    objects.append(_object(row, box, numbers))
            except ValueError as error:
                add_unreadable(sample, objects, f"line {row.line}: {error}")
    # A few boxes in the other unit do not decide it, so that the rules report those.
    reaches = [
        max(thing.box) for sample, _ in images for thing in sample.objects or () if thing.name and any(thing.box)
    ]
    in_pixels = 2 * sum(0 < reach <= _LARGEST_FRACTION for reach in reaches) <= len(reaches)
    for sample, _ in images:
        sample.in_pixels = in_pixels
    if not in_pixels:
        dataset.notes.append(f"The boxes of {path} are read as fractions of the image's size.")


def _declare_size(sample: Sample, rows: Sequence[Row], numbers: Numbers) -> None:
    first_lines: dict[tuple[int | None, int | None], int] = {}
    for row in rows:
        try:
            width, height = (side(numbers.plain(row.cells.get(key, ""), key), key) for key in ("width", "height"))
        except ValueError as error:
            sample.defects += (Defect("annotation-unreadable", f"line {row.line}: {error}"),)
            return
        if width or height:
            first_lines.setdefault((width, height), row.line)
    if len(first_lines) > 1:
        sizes = " but ".join(f"{w}x{h} in line {line}" for (w, h), line in list(first_lines.items())[:2])
        sample.defects += (Defect("annotation-unreadable", f"the image's width and height are {sizes}"),)
    elif first_lines:
        sample.width, sample.height = next(iter(first_lines))


def _object(row: Row, box: tuple[str, ...], numbers: Numbers) -> Object:
    cells = row.cells
    if row.fault or not row.class_name:
        raise ValueError(row.fault or "class is empty")
    if len(box) > 1:
        xmin, ymin, xmax, ymax = (numbers.read(cells[column], column) for column in box)
    elif len(listed := cells["bbox"].strip("[]()").replace(",", " ").split()) == 4:
        xmin, ymin, xmax, ymax = (number(value, "a value of bbox") for value in listed)
    else:
        raise ValueError(f"bbox is {quoted(cells['bbox'])}, not [x, y, width, height]")
    if (notation := BOX_COLUMNS[box]) == "centre and size":
        xmin, ymin = xmin - xmax / 2, ymin - ymax / 2
    if notation != "corners":
        xmax, ymax = xmin + xmax, ymin + ymax
    if further := {column: numbers.read(cells[column], column) for column in further_points(cells) if cells[column]}:
        xs, ys = ([value for column, value in further.items() if column[0] == axis] for axis in "xy")
        if len(xs) != len(ys):
            raise ValueError("one of its points lacks an x or a y")
        xmin, ymin, xmax, ymax = polygon([(xmin, ymin), (xmax, ymax), *zip(xs, ys, strict=True)]).box
    return Object(
        (xmin, ymin, xmax, ymax),
        name=row.class_name,
        crowd=flag(cells.get("crowd"), "iscrowd"),
        difficult=flag(cells["difficult"], "difficult") if "difficult" in cells else None,
        truncated=flag(cells["truncated"], "truncated") if "truncated" in cells else None,
        origin=f"line {row.line}",
        notation=notation,
    )


def add_classes(images: Images) -> None:
    for sample, rows in images:
        lines = {row.class_name: row.line for row in rows if row.class_name}
        if faulty := next((row for row in rows if row.fault), None):
            sample.defects += (Defect("annotation-unreadable", f"line {faulty.line}: {faulty.fault}"),)
        elif len(lines) > 1:
            classes = " but ".join(f"{quoted(name)} in line {line}" for name, line in list(lines.items())[:2])
            sample.defects += (Defect("annotation-unreadable", f"the image's class is {classes}"),)
        elif not lines:
            cause = f"line {rows[0].line}: class is empty" if rows else "its rows name only classes that it has not"
            sample.defects += (Defect("annotation-missing", cause),)
        else:
            sample.label_name = next(iter(lines))
