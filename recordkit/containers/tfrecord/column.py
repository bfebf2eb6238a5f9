"""One feature of many Examples, as arrays."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordkit.core.sample import Feature, Features, Kind

Integers = NDArray[np.int64]

DTYPES: dict[str | None, Any] = {"float": np.float32, "int64": np.int64, "bytes": object}
SHORT_STRING = 64
NOTHING: Integers = np.empty(0, np.int64)


@dataclass
class ByteStrings:
    """Values that still lie in the bytes of their records. An audit mostly needs only their sizes."""

    buffer: bytes
    """It goes on for at least `SHORT_STRING` bytes after the last value."""
    starts: Integers
    sizes: Integers

    def objects(self, limit: int | None = None) -> NDArray[Any]:
        buffer, starts, sizes = self.buffer, self.starts[:limit], self.sizes[:limit]
        width = int(sizes.max(initial=0))
        # NumPy makes short strings far faster than slicing does, but it would strip the zeros at their ends.
        if 0 < width <= SHORT_STRING and np.frombuffer(buffer, np.uint8).take((starts + sizes - 1)[sizes > 0]).all():
            padded: NDArray[Any] = np.ndarray(len(buffer) - width + 1, f"V{width}", buffer, strides=(1,))[starts]
            characters = padded.view(np.uint8).reshape(-1, width)
            characters *= np.tri(width + 1, width, -1, np.uint8).take(sizes, axis=0)
            return padded.view(f"S{width}").astype(object)
        ranges = zip(starts.tolist(), (starts + sizes).tolist(), strict=True)
        return np.fromiter([buffer[start:end] for start, end in ranges], object, len(starts))


@dataclass
class Column:
    """The records of a batch in which one key holds one kind of value."""

    key: str
    kind: Kind | None
    rows: Integers
    """The position of each of those records in the batch, ascending."""
    lengths: Integers
    """How many values each has, or how many steps if the kind is "sequence"."""
    stored: NDArray[Any] | ByteStrings = field(default_factory=lambda: NOTHING)
    steps: list[Column] = field(default_factory=list)
    """The steps of a feature list, by kind. Their `rows` name a record once for each of its steps."""
    step_numbers: Integers = field(default_factory=lambda: NOTHING)
    """In such a column of steps, which step of its record each one is."""

    @property
    def values(self) -> NDArray[Any]:
        """The values of all rows, one after another."""
        if isinstance(self.stored, ByteStrings):
            self.stored = self.stored.objects()
        return self.stored

    def first_values(self, count: int) -> NDArray[Any]:
        return self.stored.objects(count) if isinstance(self.stored, ByteStrings) else self.stored[:count]

    @property
    def sizes(self) -> Integers:
        """The size of each value, if the kind is "bytes"."""
        if isinstance(self.stored, ByteStrings):
            return self.stored.sizes
        return np.fromiter(map(len, self.stored), np.int64, len(self.stored))

    @property
    def row_of_each_value(self) -> Integers:
        return self.rows if (self.lengths == 1).all() else np.repeat(self.rows, self.lengths)


def positions(starts: Integers, counts: Integers) -> Integers:
    """The positions in several ranges, one range after another."""
    before = np.cumsum(counts) - counts
    result: Integers = np.repeat(starts - before, counts) + np.arange(int(counts.sum()))
    return result


def from_features(records: Iterable[tuple[int, Features]], keys: Collection[str] | None = None) -> list[Column]:
    """The columns of records that are parsed already. Each record comes with its row. None stands for all keys."""
    return _gather(
        (key, row, feature)
        for row, features in records
        for key, feature in features.items()
        if keys is None or key in keys
    )


def _gather(entries: Iterable[tuple[str, int, Feature]]) -> list[Column]:
    groups: dict[tuple[str, Kind | None], list[tuple[int, list[Any]]]] = defaultdict(list)
    for key, row, (kind, values) in entries:
        groups[key, kind].append((row, values))
    columns = []
    for (key, kind), group in groups.items():
        rows, lists = zip(*group, strict=True)
        column = Column(key, kind, np.array(rows, np.int64), np.fromiter(map(len, lists), np.int64, len(lists)))
        if kind == "sequence":
            column.steps = _gather((key, row, step) for row, steps in group for step in steps)
            for part in column.steps:
                numbers = (number for steps in lists for number, step in enumerate(steps) if step.kind == part.kind)
                part.step_numbers = np.fromiter(numbers, np.int64, len(part.rows))
        elif kind:
            column.stored = np.fromiter(chain.from_iterable(lists), DTYPES[kind], int(column.lengths.sum()))
        columns.append(column)
    return columns


def joined(columns: Sequence[Column]) -> list[Column]:
    """One column for each key and kind, from columns that each hold some of the records."""
    groups: dict[tuple[str, Kind | None], list[Column]] = defaultdict(list)
    for column in columns:
        groups[column.key, column.kind].append(column)
    return [group[0] if len(group) == 1 else _interleaved(group) for group in groups.values()]


def _interleaved(group: list[Column]) -> Column:
    rows = np.concatenate([column.rows for column in group])
    lengths = np.concatenate([column.lengths for column in group])
    order = np.argsort(rows, kind="stable")
    whole = Column(group[0].key, group[0].kind, rows[order], lengths[order])
    if len(group[0].step_numbers):
        whole.step_numbers = np.concatenate([column.step_numbers for column in group])[order]
    if whole.kind == "sequence":
        whole.steps = joined([step for column in group for step in column.steps])
    elif whole.kind:
        values = np.concatenate([column.values for column in group])
        whole.stored = values[positions((np.cumsum(lengths) - lengths)[order], whole.lengths)]
    return whole
