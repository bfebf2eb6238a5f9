"""A CSV whose columns the user names with `--columns`, and the value of that option where the columns are plain."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from recordkit.core.errors import UsageError
from recordkit.core.text import quoted
from recordkit.layout.splits import split_in
from recordkit.sources.finder import is_image_name
from recordkit.sources.tables.columns import BOX_COLUMNS, SPELLINGS, box_columns, further_points
from recordkit.sources.tables.table import SEPARATORS, CsvTable, first_rows, plain_heading

_SKIP = "-"
_NAMES = {word: column for column, words in SPELLINGS.items() for word in words} | {
    "x": "xmin",
    "y": "ymin",
    "w": "w",
    "h": "h",
    "boxwidth": "w",
    "boxheight": "h",
    "bbox": "bbox",
    **{word.replace("_", axis): f"c{axis}" for word in ("c_", "_center", "_centre", "center_") for axis in "xy"},
}
_NUMBER = re.compile(r"[-+]?[\d.,]*\d[.,]?([eE][-+]?\d+)?")
_LETTER = re.compile(r"[^\W\d_]")
_FILE_HEADINGS = (*SPELLINGS["filename"], "id", "name")


def positions_of(columns: str) -> dict[str, int]:
    """Raises UsageError."""
    words = [plain_heading(word) for word in columns.split(",")]
    if unknown := [word for word in words if word and word not in _NAMES and not further_points([word])]:
        known = ", ".join(dict.fromkeys(_NAMES.values()))
        raise UsageError(f"--columns has {quoted(unknown[0])}. It knows {known}, and {_SKIP} for a column to pass over")
    names = [_NAMES.get(word, word) for word in words]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise UsageError(f"--columns names {twice[0]} twice")
    positions = {name: place for place, name in enumerate(names) if name}
    has_one_point = positions.keys() & {"xmin", "cx"} and not positions.keys() & {"xmax", "w"}
    if has_one_point and positions.keys() >= {"width", "height"}:  # Then they can only be the size of the box.
        positions["w"], positions["h"] = positions.pop("width"), positions.pop("height")
    about_boxes = positions.keys() & {column for kind in BOX_COLUMNS for column in kind}
    if "filename" not in positions or (
        about_boxes != set(box_columns(positions)) or not (about_boxes or "class" in positions)
    ):
        kinds = "; ".join(",".join(kind) for kind in BOX_COLUMNS)
        raise UsageError(f"--columns needs filename, and with it class, or a box as one of these: {kinds}")
    return positions


def given_table(text: str, columns: str) -> CsvTable | None:
    """None if the rows have another number of cells. A header is passed over, and so are the titles above it."""
    positions, count = positions_of(columns), columns.count(",") + 1
    for separator in (*SEPARATORS, " "):
        rows = first_rows(text, separator)
        fitting = sum(max(positions.values()) < len(cells) and not any(cells[count:]) for _, cells in rows)
        if fitting and 2 * fitting >= len(rows):
            table = CsvTable(text, separator, 0, [""] * count, positions)
            if (place := _place_of_header([table.by_column(cells) for _, cells in rows])) is not None:
                table.header_line, table.headings = rows[place][0], [*rows[place][1], *table.headings][:count]
            return table
    return None


def _place_of_header(rows: Sequence[dict[str, str]]) -> int | None:
    """A header has a word of its own for each number of the box. In a table of classes, only its place tells it."""
    if not (box := box_columns(rows[0])):
        first, *others = (row["filename"] for row in rows)
        is_heading = plain_heading(first) in _FILE_HEADINGS or any(map(is_image_name, others))
        return 0 if is_heading and not is_image_name(first) else None
    for place, row in enumerate(rows):
        cells = {row[column] for column in box}
        if is_image_name(row["filename"]) or any(_NUMBER.fullmatch(cell) or cell.startswith("[") for cell in cells):
            return None
        if len(cells) == len(box) and all(map(_LETTER.search, cells)):
            return place
    return None


def advice_on_columns(text: str) -> str:
    rows = [cells for _, cells in max((first_rows(text, separator) for separator in SEPARATORS), key=_cells_in)]
    for guess in (_by_headings(rows), _by_content(rows)):
        try:
            if guess and given_table(text, columns := ",".join(guess)):
                condition = (
                    "If x and y are a box's top left corner (else write cx and cy), read" if "y" in guess else "Read"
                )
                return f"{condition} it with --columns {columns}"
        except UsageError:
            continue
    return f"Name its columns in their order with --columns, where {_SKIP} passes one over."


def _cells_in(rows: Sequence[tuple[int, list[str]]]) -> int:
    return min((len(cells) for _, cells in rows), default=0)


def _by_headings(rows: Sequence[list[str]]) -> list[str]:
    """Only for a header that names a box, since to pass over columns that hold one would lose it."""
    words = [plain_heading(cell) for cell in rows[0]] if rows else []
    names = [word if word in ("x", "y") else _NAMES.get(word, _SKIP) for word in words]
    return names if {"x", "xmin", "cx", "bbox"} & set(names) and ("class" in names or _SKIP not in names) else []


def _by_content(rows: Sequence[list[str]]) -> list[str]:
    """The first row may be a header in any language, so it counts only if it names an image."""
    rows = [cells for cells in rows if any(map(is_image_name, cells))]
    columns = [[cell for cell in column if cell] for column in zip(*rows, strict=False)]
    names = [_kind_of(cells) for cells in columns]
    numeric = [place for place, name in enumerate(names) if name == "number"]
    if "class" not in names and len(numeric) in (1, 5):
        ends = [end for end in dict.fromkeys((numeric[0], numeric[-1])) if all(map(str.isdecimal, columns[end]))]
        ends = [end for end in ends if len(numeric) == 1 or _are_corners(rows, [n for n in numeric if n != end])]
        if len(ends) != 1:
            return []
        names[ends[0]] = "class"
        numeric.remove(ends[0])
    size = ["width", "height"] if len(numeric) == 6 and numeric[1] + 1 != numeric[2] else []
    box = ["xmin", "ymin", "xmax", "ymax"] if _are_corners(rows, numeric[-4:]) else ["x", "y", "w", "h"]
    points = [f"{axis}{number}" for number in range(1, 5) for axis in "xy"]
    meant = {0: [], 4 + len(size): size + box, 8: points}.get(len(numeric))
    for place, name in zip(numeric, meant or (), strict=False):
        names[place] = name
    return names


def _kind_of(cells: Sequence[str]) -> str:
    if not cells:
        return _SKIP
    if all(map(is_image_name, cells)):
        return "filename"
    if all(map(_NUMBER.fullmatch, cells)):
        return "number"
    return "split" if all(split_in(cell) or cell == "UNASSIGNED" for cell in cells) else "class"


def _are_corners(rows: Sequence[list[str]], places: Sequence[int]) -> bool:
    try:
        boxes = [
            [float(row[place].replace(",", ".")) for place in places] for row in rows if all(row[n] for n in places)
        ]
        return 10 * sum(xmin <= xmax and ymin <= ymax for xmin, ymin, xmax, ymax in boxes) >= 9 * len(boxes)
    except ValueError:
        return False
