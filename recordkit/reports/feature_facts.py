"""The profile of a feature as JSON values and in words, for `info` and for the audit's page."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from recordkit.core.text import plural, quoted, text_of
from recordkit.rules.features.profiles import SeriesProfile
from recordkit.schemas.contents import Contents
from recordkit.specs.profile import KeyProfile, Profile, shortest_number

if TYPE_CHECKING:
    from recordkit.rules.typed.forms import Form

_VALUES_SHOWN = 3
_COMMON_VALUES = 5
_FEW_NUMBERS = 20
"""Integers with no more distinct values than this are categories, of which the commonest say more than the range."""


def describe_features(profile: Profile) -> dict[str, dict[str, Any]]:
    return {key: _describe(seen) for key, seen in sorted(profile.keys.items())}


def _describe(seen: KeyProfile) -> dict[str, Any]:
    description: dict[str, Any] = {"kind": seen.kind, "records": seen.records}
    for name in ("length", "steps", "bytes"):
        if name in seen.ranges:
            description[f"min_{name}"], description[f"max_{name}"] = seen.ranges[name]
    if seen.kind in ("float", "int64") and seen.kind in seen.ranges:
        description["min"], description["max"] = map(shortest_number, seen.ranges[seen.kind])
    if seen.kind == "float":
        description |= {"records_with_nan": seen.nan.total, "records_with_infinity": seen.infinite.total}
    if seen.kind == "bytes":
        is_binary = seen.looks["binary"] > seen.looks["text"]
        description["holds"] = "images" if seen.holds_images else "binary" if is_binary else "text"
    if seen.common and (
        description.get("holds") == "text" or (seen.kind == "int64" and len(seen.common) <= _FEW_NUMBERS)
    ):
        counts = [(text_of(value) if isinstance(value, bytes) else value, n) for value, n in seen.common.items()]
        commonest = sorted(counts, key=lambda pair: (-pair[1], str(pair[0])))[:_COMMON_VALUES]
        description["distinct"] = len(counts)
        description["most_common"] = [{"value": value, "count": count} for value, count in commonest]
    return description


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


def length_facts(profile: dict[str, Any]) -> Iterator[str]:
    """How many values a record has."""
    if "min_steps" in profile:
        yield _span(profile, "steps", "step") + (f" of {profile['kind']}" if profile["kind"] else "")
    if "min_length" in profile:
        yield _span(profile, "length", "value")


def value_facts(profile: dict[str, Any]) -> Iterator[str]:
    """What the values are."""
    if "min" in profile:
        least, greatest = (f"{n:.6g}" if isinstance(n, float) else str(n) for n in (profile["min"], profile["max"]))
        yield f"always {least}" if least == greatest else f"from {least} to {greatest}"
    for name, what in (("records_with_nan", "NaN"), ("records_with_infinity", "an infinity")):
        if profile.get(name):
            yield f"{what} in {plural(profile[name], 'record')}"
    common = [entry for entry in profile.get("most_common", ())[:_VALUES_SHOWN] if entry["count"] > 1]
    if "min_bytes" in profile and not common:
        yield f"{profile['holds']} of {_span(profile, 'bytes', 'byte')}"
    elif common and (profile["kind"] == "bytes" or (profile["distinct"] > 1 and profile["max_length"] == 1)):
        listed = ", ".join(f"{quoted(entry['value'], 24)} ({entry['count']:,})" for entry in common)
        rest = profile["distinct"] - len(common)
        yield f"{listed} and {rest:,} more" if rest else listed


def _span(profile: dict[str, Any], name: str, noun: str) -> str:
    least, greatest = profile[f"min_{name}"], profile[f"max_{name}"]
    return plural(greatest, noun) if least == greatest else f"{least:,} to {plural(greatest, noun)}"
