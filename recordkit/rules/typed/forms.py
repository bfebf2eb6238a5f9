"""What the typed values of a series are like: for `info`, and to compare those of which nothing is stated."""

from __future__ import annotations

import contextlib
import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recordkit.core.text import plural
from recordkit.schemas.batch import Record
from recordkit.specs.agreement import Agreement
from recordkit.typed.description import ITEM_SIZES, TypedFeature
from recordkit.typed.measure import measure
from recordkit.typed.stored import stored_of

_DTYPES = list(ITEM_SIZES)
_MOST_COLUMNS = 32
_MOST_FORMATS = 20


@dataclass
class Form:
    """What was seen of one feature."""

    feature: TypedFeature
    records: int = 0
    elements: int = 0
    traits: dict[str, Agreement] = field(default_factory=dict)
    """By "dtype", "rank", "rate", "channels", or the number of a dimension."""
    sizes: dict[int, tuple[int, int]] = field(default_factory=dict)
    """The least and the greatest size of each dimension. Those of the sequences come first."""
    formats: Counter[str] = field(default_factory=Counter)
    extremes: NDArray[Any] | None = None
    """Two rows, of the least and the greatest finite values: of each column of a short vector, and else of all."""

    def observe(self, records: Sequence[Record], with_values: bool) -> None:
        """What cannot be decoded is left to the rules."""
        feature, traits = self.feature, defaultdict[str, list[tuple[int, int]]](list)
        for row, record in enumerate(records):
            with contextlib.suppress(ValueError):
                stored = stored_of(feature, record.features or {})
                self.records += record.features is not None and bool(len(stored.values) or not feature.optional)
                self.elements += len(stored.values)
                for axis, lengths in enumerate(stored.lengths):
                    self._widen(axis, lengths)
                for one in measure(feature, stored):
                    for axis, size in enumerate(one.shape, len(feature.levels)):
                        self._widen(axis, [size])
                    self._count({one.format: 1} if one.format else {})
                    if with_values and one.values is not None:
                        self._add_values(one.values)
                    if feature.encoding == "wav":
                        found = {"rate": one.rate, "channels": one.shape[1] if len(one.shape) > 1 else 1}
                    else:
                        found = {"dtype": _DTYPES.index(one.dtype), "rank": len(one.shape)}
                        found |= {str(axis): size for axis, size in enumerate(one.shape)}
                    for name, value in found.items() if feature.encoding in ("tensor", "wav") else ():
                        traits[name].append((value, row))
        for name, pairs in traits.items():
            values, rows = np.array(pairs, np.int64).T
            self.traits.setdefault(name, Agreement()).add(Agreement.of(values, rows, lambda row: records[row].place))

    def add(self, later: Form, first_record: int) -> None:
        self.records += later.records
        self.elements += later.elements
        for name, trait in later.traits.items():
            self.traits.setdefault(name, Agreement()).add(trait, first_record)
        for axis, sizes in later.sizes.items():
            self._widen(axis, sizes)
        self._count(later.formats)
        if later.extremes is not None:
            self._add_values(later.extremes)

    def disagreements(self) -> Iterator[tuple[Agreement, int, Callable[[int], str], str]]:
        """Each trait in which some values differ, with the usual value, and the words for an odd and the usual one."""
        for name, trait in self.traits.items() if self.feature.is_inferred else ():
            usual = trait.usual if name.isdecimal() else trait.commonest
            if usual is not None and len(trait.counts) > 1:
                describe = functools.partial(_said, f"{self.feature.key} has", name)
                yield trait, usual, describe, _said("values have", name, usual)

    @property
    def usual(self) -> tuple[str, tuple[int | None, ...] | None]:
        """The dtype and the shape that most serialized tensors have."""
        if "rank" not in self.traits:
            return self.feature.dtype, None
        shape = tuple(self.traits[str(axis)].usual for axis in range(self.traits["rank"].commonest or 0))
        return _DTYPES[self.traits["dtype"].commonest or 0], shape

    def _widen(self, axis: int, sizes: Sequence[int]) -> None:
        if sizes:
            both = (*self.sizes.get(axis, ()), *sizes)
            self.sizes[axis] = min(both), max(both)

    def _count(self, formats: dict[str, int]) -> None:
        for name, count in formats.items():
            if name in self.formats or len(self.formats) < _MOST_FORMATS:
                self.formats[name] += count

    def _add_values(self, values: NDArray[Any]) -> None:
        if values.size and values.dtype.kind in "biuf":
            shape = self.feature.shape
            columns = shape[0] if len(shape) == 1 and shape[0] and shape[0] <= _MOST_COLUMNS else 1
            rows = values.reshape(-1, columns)
            rows = np.where(np.isinf(rows), np.nan, rows) if rows.dtype.kind == "f" else rows
            rows = rows if self.extremes is None else np.concatenate([rows, self.extremes])
            self.extremes = np.stack([np.fmin.reduce(rows), np.fmax.reduce(rows)])


def _said(subject: str, trait: str, value: int) -> str:
    if trait == "dtype":
        return f"{subject} the dtype {_DTYPES[value]}"
    phrases = {"rank": plural(value, "dimension"), "channels": plural(value, "channel")}
    phrases["rate"] = f"{value:,} samples a second"
    return f"{subject} {phrases.get(trait) or f'the size {value:,} in dimension {trait}'}"
