"""The numbers behind the plots and tables of the audit's page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from recordkit.core.sample import ClassKey
from recordkit.reports.feature_facts import length_facts, value_facts
from recordkit.rules.statistics import Statistics, size_bin

ClassName = Callable[[ClassKey], str]

_CLASSES_PLOTTED = 20
_SERIES_PROFILED = 6
_KEYS_PROFILED = 100


class Bar(NamedTuple):
    label: str
    value: int


class ProfiledSeries(NamedTuple):
    name: str
    records: int
    features: dict[str, dict[str, Any]]
    """Each feature as `info` describes it, by its key."""


class ProfileRow(NamedTuple):
    key: str
    kind: str
    records: int
    length: str
    values: str


def profile_tables(series: Sequence[ProfiledSeries]) -> list[tuple[ProfiledSeries, list[ProfileRow]]]:
    """The first few series, each with a row for its first keys."""
    return [
        (one, [_profile_row(key, seen) for key, seen in list(one.features.items())[:_KEYS_PROFILED]])
        for one in series[:_SERIES_PROFILED]
        if one.features
    ]


def _profile_row(key: str, seen: dict[str, Any]) -> ProfileRow:
    length, values = "; ".join(length_facts(seen)), "; ".join(value_facts(seen))
    return ProfileRow(key, seen["kind"] or "none", seen["records"], length, values)


def counted(statistics: Statistics) -> str:
    """What the class counts count."""
    return "boxes" if statistics.boxes_per_image else "images"


def plots(statistics: Statistics, class_name: ClassName) -> list[tuple[str, str, list[Bar]]]:
    """The title, the unit and the bars of each."""
    ranked = _by_name(statistics.classes, class_name).most_common()
    classes = [Bar(*entry) for entry in ranked[:_CLASSES_PLOTTED]]
    shown = f"{counted(statistics)} of each"
    if len(ranked) > len(classes):
        shown += f" of the {len(classes)} commonest, among {len(ranked):,}"
    per_image: Counter[int] = Counter()
    for boxes, images in statistics.boxes_per_image.items():
        per_image[size_bin(boxes)] += images
    charts = [
        ("Class counts", shown, classes),
        ("Box sizes", "root of the area, in pixels", _doubling_bars(statistics.box_sizes)),
        ("Boxes per image", "images with that many", _doubling_bars(per_image)),
        ("Image sizes", "longer side, in pixels", _doubling_bars(statistics.image_sizes)),
    ]
    return [chart for chart in charts if chart[2]]


def _doubling_bars(counts: Counter[int]) -> list[Bar]:
    bins = [low for low in (0, *(1 << power for power in range(17))) if counts and min(counts) <= low <= max(counts)]
    return [Bar(f"{low:,} to {2 * low - 1:,}" if low > 1 else str(low), counts[low]) for low in bins]


def _by_name(classes: Counter[ClassKey], class_name: ClassName) -> Counter[str]:
    by_name: Counter[str] = Counter()
    for pair, count in classes.items():
        by_name[class_name(pair)] += count
    return by_name
