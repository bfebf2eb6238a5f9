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
_CLASSES_LISTED = 100
_SPLITS_LISTED = 8
_SERIES_PROFILED = 6
_KEYS_PROFILED = 100
_SPLIT_ORDER = ("train", "val", "test")


class Bar(NamedTuple):
    label: str
    value: int


class SplitTable(NamedTuple):
    splits: list[str]
    records: list[int]
    """The number of records in each split."""
    rows: list[tuple[str, list[int]]]
    """A class, and its count in each split."""
    left_out: int
    """How many more classes there are."""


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


def classes_by_split(statistics: Statistics, class_name: ClassName) -> SplitTable | None:
    """None unless there are several splits. Where not all classes fit, those that a split lacks come first."""
    splits = [split for split, _ in statistics.records_by_split.most_common(_SPLITS_LISTED)]
    splits.sort(key=lambda split: [not (split or "").startswith(usual) for usual in _SPLIT_ORDER])
    if len(splits) < 2:
        return None
    counts = [_by_name(statistics.classes_by_split.get(split, Counter()), class_name) for split in splits]
    names = [name for name, _ in _by_name(statistics.classes, class_name).most_common()]
    if len(names) > _CLASSES_LISTED:
        names.sort(key=lambda name: all(of_split[name] for of_split in counts if of_split))
    return SplitTable(
        [split or "no split" for split in splits],
        [statistics.records_by_split[split] for split in splits],
        [(name, [of_split[name] for of_split in counts]) for name in names[:_CLASSES_LISTED]],
        max(0, len(names) - _CLASSES_LISTED),
    )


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
