"""`info --save-spec`."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.report import ReportFields
from recordkit.core.shell import command_line
from recordkit.core.text import plural, some_of
from recordkit.rules.features.profiles import SeriesProfile
from recordkit.specs import spec
from recordkit.specs.profile import MOST_KEYS, KeyProfile, Profile, spec_of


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
        features |= {key: _with_type(features[key], series, key) for key in features.keys() & series.described.keys()}
    storage.write_bytes(path, spec.Spec(features).to_json())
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


def _with_type(expected: spec.Expected, series: SeriesProfile, key: str) -> spec.Expected:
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
