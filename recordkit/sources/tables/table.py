"""A CSV file as programs and spreadsheets save it: any usual separator, and a header that need not be the first row."""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from recordkit.core.text import quoted

Spellings = Mapping[str, Sequence[str]]
"""The headings that mean each column, the best first. They are in lower case, and have only letters and digits."""

SEPARATORS = ",;\t|"
_MOST_ROWS_ABOVE_HEADER = 50


@dataclass
class CsvTable:
    text: str
    separator: str
    header_line: int
    headings: list[str]
    positions: dict[str, int]
    """The position in a row of each column that was asked for and found."""

    @property
    def other_headings(self) -> list[str]:
        return [text for place, text in enumerate(self.headings) if text and place not in self.positions.values()]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The rows below the header, with their line numbers. Empty rows and repeats of the header are left out."""
        for line, cells in _rows(self.text, self.separator):
            if line > self.header_line and any(cells) and cells != self.headings:
                yield line, cells

    def by_column(self, cells: Sequence[str]) -> dict[str, str]:
        return {column: cells[place] if place < len(cells) else "" for column, place in self.positions.items()}

    def misalignment(self, cells: Sequence[str]) -> str | None:
        """What is wrong with a row that is longer than the header. Its values may be in the wrong columns."""
        if not any(cells[len(self.headings) :]):
            return None
        named_by = "the header" if self.header_line else "--columns"
        return (
            f"it has {len(cells)} cells, but {named_by} has {len(self.headings)}; "
            f"put quotes around a value that holds {quoted(self.separator)}"
        )


def find_table(text: str, spellings: Spellings, is_enough: Callable[[Mapping[str, int]], bool]) -> CsvTable | None:
    """The table below the first row that has enough of the columns, or None if no row near the top has."""
    for separator in SEPARATORS:
        for line, cells in first_rows(text, separator):
            if is_enough(positions := _positions(cells, spellings)):
                return CsvTable(text, separator, line, cells, positions)
    return None


def first_rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    """Those that are not empty, with their line numbers, up to any that is not CSV."""
    rows: list[tuple[int, list[str]]] = []
    with contextlib.suppress(ValueError):
        for line, cells in itertools.islice(_rows(text[: 1 << 16], separator), _MOST_ROWS_ABOVE_HEADER):
            rows += [(line, cells)] if any(cells) else []
    return rows


def plain_heading(cell: str) -> str:
    """Letter case, punctuation and a unit in brackets make no difference: `X_min (px)` is `xmin`."""
    return re.sub(r"\([^()]*\)|\[[^][]*\]|[\W_]", "", cell.lower())


def _positions(cells: Sequence[str], spellings: Spellings) -> dict[str, int]:
    headings = list(map(plain_heading, cells))
    found = {
        column: [headings.index(word) for word in words if word in headings] for column, words in spellings.items()
    }
    return {column: places[0] for column, places in found.items() if places}


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.replace("\ufeff", "").strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line}: not CSV: {error}") from None
