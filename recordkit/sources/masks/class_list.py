"""The file that names the classes of mask images, and may give their colours."""

from __future__ import annotations

import re
from collections.abc import Iterable

from recordkit import storage
from recordkit.core.text import numbered_lines, quoted
from recordkit.sources.dataset import Category
from recordkit.sources.finder import fold
from recordkit.sources.labelme.document import IGNORE
from recordkit.sources.tables.table import find_table
from recordkit.sources.values import spelled_whole_number

_FILE = re.compile(
    r"_?(class_?names|classes|class_?dict|label_?map|label_?colou?rs|label_?names|labels)\.(txt|csv|names)"
)
_RGB = r"(?P<r>\d{1,9})[\s,;]+(?P<g>\d{1,9})[\s,;]+(?P<b>\d{1,9})"
_FORMS_WITH_COLOURS = {
    "NAME:R,G,B::": re.compile(rf"(?P<name>[^:]+):\s*(?:{_RGB}\s*)?:[^:]*:[^:]*"),  # CVAT.
    "R G B NAME": re.compile(rf"{_RGB}[\s,;]+(?P<name>.+)"),  # CamVid.
    "NAME R G B": re.compile(rf"(?P<name>[^\d\s,;:][^,;:]{{0,200}}?)[\s,;:]{{1,99}}{_RGB}"),
}
_FORM_WITH_ID = re.compile(r"(?P<id>\d{1,9})[\s:,;]+(?P<name>.+)")
_COLUMNS = {
    "name": ("name", "class", "classname", "classnames", "label", "category"),
    "id": ("pixelvalue", "id", "classid", "index", "idx", "value"),
    "r": ("r", "red"),
    "g": ("g", "green"),
    "b": ("b", "blue"),
}


def is_class_list(name: str) -> bool:
    return _FILE.fullmatch(fold(storage.name(name))) is not None


def find(files: Iterable[str]) -> str | None:
    return min(filter(is_class_list, files), key=lambda name: (name.count("/"), name), default=None)


def read(path: str) -> list[Category]:
    """Unless the file gives ids, they count from 0 in its order. Raises ValueError."""
    entries = _rows(path) if storage.suffix(path) == ".csv" else _lines(path)
    categories = [
        Category(int(entry.get("id", position)), entry["name"].strip(), colour=_colour(entry))
        for position, entry in enumerate(entries)
    ]
    if len({category.id for category in categories}) < len(categories):
        raise ValueError("two classes have the same id")
    return categories


def _lines(path: str) -> list[dict[str, str]]:
    # labelme's lists start with `__ignore__`, which stands for 255 and takes no id.
    every = numbered_lines(storage.read_text(path))
    lines = {number: line.replace('"', "") for number, line in every if line[0] != "#" and line != IGNORE}
    for title, form in _FORMS_WITH_COLOURS.items():
        matches = {number: match for number, line in lines.items() if (match := form.fullmatch(line))}
        if matches and 2 * len(matches) >= len(lines):
            if odd := min(lines.keys() - matches.keys(), default=None):
                raise ValueError(f"line {odd}: {quoted(lines[odd])} is not {title}, as the other lines are")
            return [match.groupdict() for match in matches.values()]
    entries = [match.groupdict() for line in lines.values() if (match := _FORM_WITH_ID.fullmatch(line))]
    if len({entry["name"] for entry in entries}) == len(lines):  # In `1 euro`, `2 euro`, the numbers are no ids.
        return entries
    odd = next((number for number, line in lines.items() if not _FORM_WITH_ID.fullmatch(line)), None)
    if odd and 2 * len(entries) > len(lines) and int(entries[0]["id"]) == 0:
        raise ValueError(f"line {odd}: {quoted(lines[odd])} is not an id and a name, as the other lines are")
    return [{"name": line} for number, line in every if number in lines]


def _rows(path: str) -> list[dict[str, str]]:
    table = find_table(storage.read_text(path), _COLUMNS, lambda columns: "name" in columns)
    if table is None:
        raise ValueError("no row is a header with a column `name` or `class`")
    entries = []
    for line, row in table.rows():
        cells = table.by_column(row)
        for column, value in cells.items():
            if not value:
                raise ValueError(f"line {line}: {column} is empty")
            if column != "name":
                if (number := spelled_whole_number(value)) is None:
                    raise ValueError(f"line {line}: {column} is {quoted(value)}, not a whole number")
                cells[column] = str(number)
        entries.append(cells)
    return entries


def _colour(entry: dict[str, str]) -> int | None:
    if not all(map(entry.get, "rgb")):
        return None
    parts = [int(entry[part]) for part in "rgb"]
    if max(parts) > 255:
        raise ValueError(f"the colour of {quoted(entry['name'])} has a value over 255")
    return int.from_bytes(parts, "big")
