"""A batch of Examples as columns. NumPy parses the records that it can, and protobuf the others."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from recordkit.containers.tfrecord import example
from recordkit.containers.tfrecord.column import Column, Integers, from_features, joined
from recordkit.containers.tfrecord.wire import Wire
from recordkit.core.sample import Features

_FEWEST_FOR_NUMPY = 24  # Below this, the fixed cost of its calls is more than protobuf takes.


class Table(NamedTuple):
    size: int
    """The number of records, whether they parse or not."""
    columns: list[Column]
    unparsable: dict[int, str]
    """By row, why a payload is no Example."""

    @property
    def rows(self) -> Integers:
        """Those that parse."""
        return np.delete(np.arange(self.size), list(self.unparsable)) if self.unparsable else np.arange(self.size)

    def by_key(self) -> dict[str, list[Column]]:
        """A key has several columns where the records differ in its kind."""
        groups: dict[str, list[Column]] = {}
        for column in self.columns:
            groups.setdefault(column.key, []).append(column)
        return groups


def parse_table(payloads: Sequence[bytes]) -> Table:
    """The result is that of `example.parse` on each payload."""
    rows, columns = np.arange(len(payloads)), []
    while len(rows) >= _FEWEST_FOR_NUMPY:
        tried = payloads if len(rows) == len(payloads) else [payloads[row] for row in rows.tolist()]
        wire = Wire(tried, rows, len(payloads))
        found = wire.columns()
        if not wire.misfits.any():
            if len(rows) == len(payloads):
                return Table(len(payloads), found, {})
            columns = found
            break
        rows = rows[~wire.misfits[rows]]
    else:
        rows = rows[:0]
    parsed, unparsable = [], {}
    for row in np.delete(np.arange(len(payloads)), rows).tolist():
        try:
            parsed.append((row, example.parse(payloads[row])))
        except ValueError as error:
            unparsable[row] = str(error)
    return Table(len(payloads), joined([*columns, *from_features(parsed)]), unparsable)


def table_of(records: Sequence[Features | None], keys: Collection[str] | None = None) -> Table:
    """From records that are parsed already. None stands for one that is no Example."""
    parsed = [(row, features) for row, features in enumerate(records) if features is not None]
    unparsable = {row: example.UNPARSABLE for row, found in enumerate(records) if found is None}
    return Table(len(records), from_features(parsed, keys), unparsable)
