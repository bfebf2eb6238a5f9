"""The part of `info` that describes each feature, and `--save-spec`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from recordkit.commands.typed_profile import with_type
from recordkit.core.errors import UsageError
from recordkit.core.report import ReportFields
from recordkit.core.shell import command_line
from recordkit.core.text import plural, some_of, text_of
from recordkit.rules.features.profiles import SeriesProfile
from recordkit.specs import spec
from recordkit.specs.profile import MOST_KEYS, KeyProfile, Profile, shortest_number, spec_of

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


def save_spec(path: str, everything: Sequence[SeriesProfile], paths: Sequence[str], report: ReportFields) -> None:
    """One spec for all series. The notes say where it states more, or less, than the records show."""
    if not any(series.profile.keys for series in everything):
        raise UsageError("--save-spec describes the features of tf.train.Examples, and the input holds none")
    whole = Profile()
    for series in everything:
        whole.add(series.profile)
    features = spec_of([series.profile for series in everything]).features
    for key in {key for series in everything for key in series.sized} & features.keys():
        # Each record states its own size, so a record of another size than the rest may well be sound.
        features[key] = replace(features[key], bytes=whole.keys[key].sizes.only)
    for series in everything:
        features |= {key: with_type(features[key], series, key) for key in features.keys() & series.described.keys()}
    spec.save(path, spec.Spec(features))
    report.details["spec"] = path
    report.notes.append(
        f"Wrote a spec of {plural(len(features), 'feature')} to {path}. Its ranges are the least and the greatest "
        "value that was seen, so edit them to what the model allows."
    )
    if broken := [key for key, expected in features.items() if _is_broken(expected, whole.keys[key])]:
        report.notes.append(f"The spec states what is usual, and a few records differ in {some_of(broken)}.")
    if unknown := sorted(whole.keys.keys() - features.keys()):
        report.notes.append(f"The spec leaves out {some_of(unknown)}, for which no record has a value.")
    if whole.has_too_many_keys:
        report.notes.append(f"The spec has only the first {MOST_KEYS:,} keys.")
    report.next_command = command_line("audit", paths, "--spec", path)


def _is_broken(expected: spec.Expected, seen: KeyProfile) -> bool:
    return bool(
        len(seen.kinds) > 1
        or (expected.required and seen.presence.only is None)
        or (expected.length and seen.lengths.only is None)
        or (expected.bytes and seen.sizes.only is None)
        or (expected.has_range and seen.nan.total + seen.infinite.total)
    )
