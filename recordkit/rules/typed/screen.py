"""Clearing most records of a table at once, so that tokens and rows need not be decoded one by one."""

from __future__ import annotations

import math

import numpy as np

from recordkit.containers.tfrecord.column import Integers
from recordkit.containers.tfrecord.table import Table
from recordkit.typed.description import Description, Level, TypedFeature


def suspect_rows(description: Description, table: Table) -> list[int]:
    """The rows in which the length or a value of some list may not fit the description."""
    by_key, is_suspect = table.by_key(), np.zeros(table.size, bool)
    counts_of_level: dict[Level, Integers] = {}
    for feature in description.features.values():
        is_list = bool(feature.levels) and feature.levels[0].kind == "feature_list"
        if feature.is_ragged or (is_list and not feature.is_inferred):
            return list(range(table.size))
        lengths = np.zeros(table.size, np.int64)
        for column in by_key.get(feature.key, ()):
            if column.kind == ("sequence" if is_list else feature.kind):
                lengths[column.rows] = column.lengths
                if column.kind == "int64" and (bounds := _bounds(feature)):
                    is_suspect[column.row_of_each_value[(column.values < bounds[0]) | (column.values > bounds[1])]] = 1
        shape = () if feature.is_encoded or is_list else feature.shape
        counts, rest = np.divmod(lengths, math.prod(filter(None, shape)))
        stated = None if None in shape else feature.levels[0].length if feature.levels else 1
        is_odd = rest != 0 if stated is None else (rest != 0) | (counts != stated)
        is_suspect |= is_odd & (lengths > 0) if feature.optional else is_odd
        if feature.levels:
            is_suspect |= counts != counts_of_level.setdefault(feature.levels[0], counts)
    return np.flatnonzero(is_suspect).tolist()


def _bounds(feature: TypedFeature) -> tuple[int, int] | None:
    if feature.dtype.endswith("64"):
        return None
    return (0, 1) if feature.dtype == "bool" else (np.iinfo(feature.dtype).min, np.iinfo(feature.dtype).max)
