"""The profile of a feature in words, for `info` and for the audit's page."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from recordkit.core.text import plural, quoted

_VALUES_SHOWN = 3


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
