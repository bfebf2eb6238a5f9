"""The part of `info` and of `--save-spec` that is about typed features."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace

from recordkit.rules.features.profiles import SeriesProfile
from recordkit.schemas.contents import Contents
from recordkit.specs import spec
from recordkit.specs.profile import shortest_number

if TYPE_CHECKING:
    from recordkit.rules.typed.forms import Form


def describe_typed(series: SeriesProfile, contents: Contents) -> dict[str, Any]:
    """The entries of a series that speak of dtypes, shapes and steps."""
    forms = sorted(series.forms.items())
    entries: dict[str, Any] = {"typed": {key: _describe_form(form) for key, form in forms}} if forms else {}
    if contents.description and contents.description.has_episodes:
        form = max((form for _, form in forms if _is_one_for_each_step(form)), key=lambda f: f.records, default=None)
        if form and form.sizes:
            entries["steps"] = {"total": form.elements, "min": form.sizes[0][0], "max": form.sizes[0][1]}
    if sized := {layout.key: sorted(layout.factors) for layout in contents.raw if len(layout.size_keys) == 2}:
        entries["bytes_per_pixel"] = sized
    return entries


def _is_one_for_each_step(form: Form) -> bool:
    return [level.key for level in form.feature.levels] == ["steps"]


def _describe_form(form: Form) -> dict[str, Any]:
    feature, (dtype, _) = form.feature, form.usual
    stated = [*(level.length for level in feature.levels), *feature.shape]
    rank = len(feature.levels) + (form.traits["rank"].commonest or 0) if "rank" in form.traits else len(stated)
    sizes = [form.sizes.get(axis) or (stated[axis], stated[axis]) for axis in range(rank)]
    description: dict[str, Any] = {
        "dtype": dtype,
        "encoding": feature.encoding,
        "dimensions": [
            {"name": name, "min": least, "max": greatest}
            for name, (least, greatest) in zip([*feature.axis_names, *[None] * rank], sizes, strict=False)
        ],
        "keys": feature.stored_keys,
        "formats": dict(form.formats.most_common()),
        "classes": feature.classes,
        "box_format": feature.box_format,
        "sample_rate": feature.sample_rate,
    }
    if form.extremes is not None and not np.isnan(form.extremes).any():
        number = shortest_number if dtype in ("float32", "float16") else float if "float" in dtype else int
        description["min"], description["max"] = (list(map(number, row)) for row in form.extremes.tolist())
    return {name: value for name, value in description.items() if value or name == "dimensions"}


def with_type(expected: spec.Expected, series: SeriesProfile, key: str) -> spec.Expected:
    """A length that a description lets vary is not stated, and what the records suggest of their values is."""
    feature = series.described[key]
    if not feature.is_inferred:
        return replace(expected, length=series.stated(key).length, required=series.stated(key).required, bytes=None)
    if feature.encoding == "tensor" and key in series.forms:
        dtype, shape = series.forms[key].usual
        expected = replace(expected, encoding="tensor", dtype=dtype or None, shape=shape, bytes=None)
    elif feature.encoding == "wav":
        expected = replace(expected, encoding="wav", dtype=feature.dtype, bytes=None)
    grouped = [one for one in series.described.values() if one.levels and one.levels == feature.levels]
    return replace(expected, group=feature.levels[0].key) if len(grouped) > 1 else expected
