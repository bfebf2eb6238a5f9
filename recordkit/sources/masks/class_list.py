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

_FILE = re.compile(
    r"_?(class_?names|classes|class_?dict|label_?map|label_?colou?rs|label_?names|labels)\.(txt|csv|names)"
)
_LINE_FORMS = [
    re.compile(r"(?P<name>[^:]+):(?:(?P<r>\d+),(?P<g>\d+),(?P<b>\d+))?:[^:]*:[^:]*"),  # CVAT.
    re.compile(r"(?P<r>\d+)[\s,]+(?P<g>\d+)[\s,]+(?P<b>\d+)[\s,]+(?P<name>.+)"),  # CamVid.
    re.compile(r"(?P<id>\d{1,9})[\s:,]+(?P<name>.+)"),
]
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
    lines = [line for _, line in numbered_lines(storage.read_text(path)) if line[0] != "#" and line != IGNORE]
    for form in _LINE_FORMS:
        entries = [match.groupdict() for line in lines if (match := form.fullmatch(line))]
        if len({entry["name"] for entry in entries}) == len(lines):  # In `1 euro`, `2 euro`, the numbers are no ids.
            return entries
    return [{"name": line} for line in lines]


def _rows(path: str) -> list[dict[str, str]]:
    table = find_table(storage.read_text(path), _COLUMNS, lambda columns: "name" in columns)
    if table is None:
        raise ValueError("no row is a header with a column `name` or `class`")
    entries = []
    for line, row in table.rows():
        cells = table.by_column(row)
        for column, value in cells.items():
            if column != "name" and not value.isdecimal():
                raise ValueError(f"line {line}: {column} is {quoted(value)}, not a whole number")
        entries.append(cells)
    return entries


def _colour(entry: dict[str, str]) -> int | None:
    return int.from_bytes([int(entry[part]) for part in "rgb"], "big") if all(map(entry.get, "rgb")) else None
