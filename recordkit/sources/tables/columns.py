"""The columns of a CSV of labels, and the numbers in them."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from typing import Literal

from recordkit.core.text import quoted
from recordkit.sources.tables.table import CsvTable, find_table, plain_heading
from recordkit.sources.values import number

CORNERS = ("xmin", "ymin", "xmax", "ymax")
BOX_COLUMNS: dict[tuple[str, ...], Literal["corners", "corner and size", "centre and size"]] = {
    CORNERS: "corners",
    ("xmin", "ymin", "w", "h"): "corner and size",
    ("cx", "cy", "w", "h"): "centre and size",
    ("bbox",): "corner and size",
}
"""The columns that can make a box, with its notation. A header tells only the first; the others take `--columns`."""
SPELLINGS = {
    "filename": (
        *("filename", "file", "filepath", "imagepath", "path", "imagename", "imagefile", "image", "imgpath"),
        *("imgname", "img", "fname", "imageid", "frame"),
    ),
    "class": (
        *("class", "classname", "label", "labelname", "category", "categoryname", "classes", "labels", "classid"),
        "categoryid",
    ),
    "xmin": ("xmin", "x1", "left", "minx"),
    "ymin": ("ymin", "y1", "top", "miny"),
    "xmax": ("xmax", "x2", "right", "maxx"),
    "ymax": ("ymax", "y2", "bottom", "maxy"),
    "width": ("imagewidth", "imgwidth", "width"),
    "height": ("imageheight", "imgheight", "height"),
    "split": ("split", "subset"),
    "difficult": ("difficult",),
    "truncated": ("truncated", "istruncated"),
    "crowd": ("iscrowd", "crowd", "isgroupof"),
    "confidence": ("confidence", "conf"),
}
_ABOUT_A_BOX = re.compile(r"(?i)[xy]\d?|c[xy]|.*(box|cent(er|re)|polygon|points|rle|encodedpixels|region_shape).*")
_FURTHER_POINT = re.compile(r"[xy]([3-9]|[1-9]\d+)")
_MAY_BE_THOUSANDS = re.compile(r"-?[1-9][.,]\d{3}")


def table_of_boxes(text: str) -> CsvTable | None:
    """Where the corners are x1, y1, x2 and y2, any further numbered points are columns too, under their numbers."""
    table = find_table(text, SPELLINGS, lambda found: {"filename", "class", *CORNERS} <= found.keys())
    if table and plain_heading(table.headings[table.positions["xmax"]]) == "x2":
        headings = enumerate(map(plain_heading, table.headings))
        table.positions |= {name: place for place, name in headings if _FURTHER_POINT.fullmatch(name)}
    return table


def box_columns(columns: Collection[str]) -> tuple[str, ...]:
    return next((kind for kind in BOX_COLUMNS if all(column in columns for column in kind)), ())


def further_points(columns: Iterable[str]) -> list[str]:
    return list(filter(_FURTHER_POINT.fullmatch, columns))


def table_of_classes(text: str) -> CsvTable | None:
    """A table with any column about boxes is none of these, since its boxes would be lost."""
    table = find_table(text, SPELLINGS, lambda found: {"filename", "class"} <= found.keys())
    if table is None or table.positions.keys() & set(CORNERS) or any(map(_ABOUT_A_BOX.fullmatch, table.other_headings)):
        return None
    return table


def why_no_table(text: str) -> str:
    table = find_table(text, SPELLINGS, lambda found: len(found) > 1) or find_table(text, SPELLINGS, bool)
    if table is None:
        return "it has no header row"
    missing = ", ".join(column for column in ("filename", "class", *CORNERS) if column not in table.positions)
    return f"its header in line {table.header_line} lacks {missing}"


class Numbers:
    """Reads the numbers of one file. `1,250` or `1.250` is what the file's other numbers show it to be."""

    def __init__(self, cells: Iterable[str], separator: str) -> None:
        telling = (cell for cell in cells if not _MAY_BE_THOUSANDS.fullmatch(cell))
        marks = {match[1] for cell in telling if (match := re.search(r"([.,])\d*$", cell))}
        # Where cells are parted by semicolons, a point may well part thousands.
        self.decimal_mark = marks.pop() if len(marks) == 1 else None
        self._may_point_part_thousands = separator == ";"

    def plain(self, cell: str, what: str) -> str:
        """The cell with a decimal point and nothing between its thousands. Raises ValueError if that takes a guess."""
        if self.decimal_mark is None:
            if self._may_point_part_thousands and "." in cell and _MAY_BE_THOUSANDS.fullmatch(cell):
                raise ValueError(
                    f"{what} is {quoted(cell)}, which may be a decimal or thousands; save it without marks"
                )
            thousands = " \u00a0\u202f'"
        else:
            thousands = " \u00a0\u202f'" + ("." if self.decimal_mark == "," else ",")
        if re.fullmatch(rf"-?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([.,]\d*)?", cell):
            cell = re.sub(f"[{thousands}]", "", cell)
        return cell.replace(",", ".") if self.decimal_mark == "," else cell

    def read(self, cell: str, what: str) -> float:
        """Raises ValueError."""
        if not cell:
            raise ValueError(f"{what} is empty")
        return float(cell) if cell.isdecimal() else number(self.plain(cell, what), what)
