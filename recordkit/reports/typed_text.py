"""Typed features in words and as JSON values, for `info`, `show` and `cat`."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from recordkit.core.text import plural, some_of
from recordkit.reports.shown import ShownRecord
from recordkit.typed.description import BadValueError, Shape, TypedFeature, shape_text
from recordkit.typed.measure import Measured, measure
from recordkit.typed.stored import Stored, stored_of

_FORMATS_SHOWN, _ELEMENTS_SHOWN, _NUMBERS_SHOWN = 2, 12, 14
_MOST_NUMBERS_PRINTED = 1_000_000
_NUMBERS = ("raw", "zlib", "tensor")


def series_facts(typed: dict[str, Any], has_steps: bool) -> Iterator[str]:
    """Of one entry of a series' `typed`. `has_steps` says that the number of an episode's steps is given elsewhere."""
    dimensions, formats = typed["dimensions"], typed.get("formats", {})
    sizes = [one["name"] or _span(one["min"], one["max"]) for one in dimensions]
    if formats:
        yield some_of(formats, shown=_FORMATS_SHOWN)
    dtype = "text" if typed["encoding"] == "text" else typed.get("dtype", "tensor")
    if typed["encoding"] == "wav":
        yield f"{sizes[-2 if len(sizes) > 1 else 0]} samples"
    else:
        yield f"{dtype} {shape_text(sizes)}" if sizes else dtype
    if stored_as := {"raw": "as raw bytes", "zlib": "through zlib", "tensor": "serialized"}.get(typed["encoding"]):
        yield stored_as
    for one in dimensions:
        if one["name"] and not (has_steps and one["name"] == "steps"):
            yield f"{_span(one['min'], one['max'])} {one['name']}"
    if "classes" in typed:
        yield plural(typed["classes"], "class")
    if "box_format" in typed:
        yield f"boxes as {typed['box_format']}"
    if "sample_rate" in typed and not formats:
        yield f"{typed['sample_rate'] / 1000:g} kHz"
    if "min" in typed:
        least, greatest = (_numbers(typed[end], typed["dtype"]) for end in ("min", "max"))
        yield f"always {least}" if least == greatest else f"from {least} to {greatest}"


def _span(least: int | None, greatest: int | None) -> str:
    return "?" if least is None else str(least) if least == greatest else f"{least} to {greatest}"


def _numbers(values: Sequence[Any], dtype: str) -> str:
    texts = [str(bool(v)) if dtype == "bool" else f"{v:.4g}" if isinstance(v, float) else str(v) for v in values]
    return texts[0] if len(texts) == 1 else f"[{some_of(texts, shown=_NUMBERS_SHOWN)}]"


class Typed(NamedTuple):
    """One typed feature of one record."""

    feature: TypedFeature
    stored: Stored
    measured: list[Measured]

    @property
    def dtype(self) -> str:
        return self.measured[0].dtype if self.measured else self.feature.dtype

    @property
    def shape(self) -> list[int | None]:
        """None stands for a size that differs within the record."""
        shapes: list[Shape] = [one.shape for one in self.measured] or [self.feature.shape]
        axes = [*self.stored.lengths, *zip(*shapes, strict=False)]
        return [sizes[0] if len(set(sizes)) == 1 else None for sizes in axes]

    @property
    def is_shaped(self) -> bool:
        """Whether its shape says more than the flat list and the description of an image do."""
        return len(self.shape) > 1 and (bool(self.feature.levels) or self.feature.encoding != "image")

    @property
    def type_text(self) -> str:
        dtype = "text" if self.feature.encoding == "text" else self.dtype
        return f"{dtype} {shape_text(self.shape)}" if self.shape else dtype

    def preview(self) -> str | None:
        """Its first elements, in a line. None for those that the flat list shows as well."""
        feature, count = self.feature, len(self.stored.values)
        if formats := list(dict.fromkeys(one.format for one in self.measured if one.format)):
            frames = f"{plural(count, 'frame')} of " if feature.levels and feature.encoding == "image" else ""
            return frames + some_of(formats, shown=_FORMATS_SHOWN)
        if feature.encoding == "text" and count > 1 and len(set(self.stored.values)) == 1:
            return f"{self.stored.values[0][:200]!r}, {count:,} times"
        if self.dtype == "string" and not feature.is_encoded:
            return None
        decoded = [one.values for one in self.measured if one.values is not None]
        elements: Any = decoded if feature.is_encoded else self.stored.values
        size = max(np.size(elements[0]), 1) if count else 1
        shown = max(1, min(_ELEMENTS_SHOWN, _NUMBERS_SHOWN // size, len(elements)))
        texts = (self._element_text(np.ravel(element)) for element in elements)
        return some_of(texts, count, shown) or "(empty)"

    def _element_text(self, values: Any) -> str:
        names = self.feature.class_names
        if len(values) == 1 and names and 0 <= values[0] < len(names):
            return f"{values[0]} ({names[values[0]]})"
        first = [value[:40] if isinstance(value, bytes) else value for value in values[:_NUMBERS_SHOWN].tolist()]
        text, more = _numbers(first, self.dtype), len(values) - len(first)
        return f"{text[:-1]} and {more:,} more]" if more else text

    def decoded(self) -> list[Any] | None:
        """The numbers inside each encoded value, as nested lists."""
        if self.feature.encoding not in _NUMBERS or self.dtype == "string" or "complex" in self.dtype:
            return None
        if sum(math.prod(size or 1 for size in one.shape) for one in self.measured) > _MOST_NUMBERS_PRINTED:
            return None
        return [np.asarray(one.values).tolist() for one in self.measured]


def _with_first_values(measured: Iterator[Measured]) -> Iterator[Measured]:
    """Numbers that will not be printed are let go, since those of a whole episode may not fit in memory."""
    count = 0
    for one in measured:
        yield one if count <= _MOST_NUMBERS_PRINTED else one._replace(values=None)
        count += math.prod(one.shape)


def typed_of(shown: ShownRecord, is_wanted: Callable[[TypedFeature], object] = bool) -> dict[str, Typed]:
    """The typed features of a record. Those that do not fit their description are left to be shown as they lie."""
    description, found = shown.origin.contents.typed, {}
    for key, feature in description.features.items() if description and shown.features else ():
        if (feature.is_inferred and not feature.is_encoded) or not is_wanted(feature):
            continue
        try:
            stored = stored_of(feature, shown.features or {})
        except BadValueError:
            continue
        measured = list(_with_first_values(measure(feature, stored)))
        is_whole = not feature.is_encoded or len(measured) == len(stored.values)
        if is_whole and (len(stored.values) or not feature.optional):
            found[key] = Typed(feature, stored, measured)
    return found
