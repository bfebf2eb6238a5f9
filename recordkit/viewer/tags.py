"""Findings and marks as columns beside the table, so that they can be filtered by and counted."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

import numpy as np

from recordkit.core.sample import Location
from recordkit.engine.index import Flags, Numbers
from recordkit.viewer.table import Table

ANY, NONE = "any", "none"
WHOLE = -1
"""In place of an object's position, for the record itself."""
_AT_A_TIME = 200_000

Tag = tuple[Location, int | None, str]
"""A record, perhaps one of its objects, and the name of a rule or an action."""


class Tags:
    """A row for each tag that is on a record of the table, in the order of the records."""

    def __init__(self, table: Table, tags: Iterable[Tag] = ()) -> None:
        self._table, self.names, pieces = table, dict[str, int](), [np.zeros((4, 0), np.int32)]
        remaining, done = iter(tags), 0
        while some := list(islice(remaining, _AT_A_TIME)):
            positions, rows = table.rows_at([place for place, _, _ in some])
            boxes = np.array([WHOLE if box is None else box for _, box, _ in some])
            kinds = np.array([self.names.setdefault(name, len(self.names)) for _, _, name in some])
            pieces.append(np.array([rows, boxes[positions], kinds[positions], positions + done], np.int32))
            done += len(some)
        columns = np.concatenate(pieces, axis=1)
        self.rows, self.boxes, self.kinds, self.positions = columns[:, np.argsort(columns[0], kind="stable")]

    def of_row(self, row: int) -> slice:
        return slice(*self.rows.searchsorted(np.array([row, row + 1], np.int32)))

    def flags(self, name: str, of_boxes: bool) -> Flags:
        """Whether each record or box has the tag. A box has those of its whole record too."""
        if name == NONE:
            return ~self.flags(ANY, of_boxes)
        table, chosen = self._table, slice(None) if name == ANY else self.kinds == self.names.get(name, -1)
        rows, boxes, records = self.rows[chosen], self.boxes[chosen], np.zeros(len(table), bool)
        records[rows[boxes == WHOLE] if of_boxes else rows] = True
        if not of_boxes:
            return records
        flags: Flags = records[table.box_rows]
        rows, boxes = rows[boxes != WHOLE], boxes[boxes != WHOLE]
        numbers: Numbers = table.first_box(rows) + boxes
        flags[numbers[numbers < table.first_box(rows + 1)]] = True
        return flags
