"""The splits side by side: the share of each one's images that has each class."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from recordkit.rules.labels.shares import NamesOf, Shares, images_by_class

_SPLITS_LISTED = 8
_SPLIT_ORDER = ("train", "val", "test")


class SplitTable(NamedTuple):
    records: dict[str, int]
    rows: list[tuple[str, list[tuple[str, int]]]]
    """A class, with its share and its number of images in each split."""
    left_out: int
    """How many more classes there are."""


def side_by_side(shares: Iterable[Shares], names_of: NamesOf) -> dict[str, Any] | None:
    """The `shares` of `info`'s JSON. None unless there are several splits."""
    splits: dict[str, list[Shares]] = defaultdict(list)
    for tally in sorted(shares, key=lambda t: [t.origin.split != usual for usual in _SPLIT_ORDER]):
        if tally.records:
            splits[tally.origin.split_name or "no split"].append(tally)
    if len(splits) < 2:
        return None
    images = {split: images_by_class(own, names_of) for split, own in splits.items()}
    return {
        "records": {split: sum(tally.records for tally in own) for split, own in splits.items()},
        "classes": [
            {"class": name, "images": {split: own[name] for split, own in images.items()}}
            for name, _ in sum(images.values(), Counter[str | int]()).most_common()
        ],
    }


def rows_of(shares: Mapping[str, Any], most: int) -> SplitTable:
    """The commonest class comes first. Where not all fit, those whose shares differ most are listed."""
    records, classes = dict(list(shares["records"].items())[:_SPLITS_LISTED]), shares["classes"]
    labelled = [split for split in records if any(entry["images"][split] for entry in classes)]

    def spread(number: int) -> float:
        own: list[float] = [classes[number]["images"][split] / records[split] for split in labelled] or [0.0]
        return (max(own) - min(own)) / (max(own) ** 0.5 or 1)  # Chance alone moves a share by its root.

    rows = []
    for entry in (classes[number] for number in sorted(heapq.nlargest(most, range(len(classes)), key=spread))):
        counts = [(entry["images"][split], size) for split, size in records.items()]
        rows.append((str(entry["class"]), [(f"{100 * count / size:.3g}%", count) for count, size in counts]))
    return SplitTable(records, rows, len(classes) - len(rows))
