"""The share of each split's images that each class is in, and the rule about shares that differ."""

from __future__ import annotations

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from recordkit.core.findings import Located
from recordkit.core.sample import NO_CLASS, ClassKey, Defect, Location
from recordkit.core.text import plural, quoted
from recordkit.layout.packs import read_class_names
from recordkit.rules.dataset.membership import dataset_of, place_of
from recordkit.rules.images.mask_view import classes_in_mask
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Observations, Rule, Subject, Tally
from recordkit.schemas.batch import Origin
from recordkit.schemas.schema import CLASS_TASKS

NamesOf = Callable[[Origin], Mapping[int, str]]

_RATIO = 3
_CHANCE = 0.001
"""How often, at most, a random split gets a finding of each of the two kinds, however many classes it has."""


@dataclass(eq=False)
class Shares(Tally):
    """The records of one split in one place."""

    records: int = 0
    images: Counter[ClassKey] = field(default_factory=Counter)
    """How many of them have each class."""

    @staticmethod
    def group_of(batch: InspectedBatch) -> Hashable:
        return place_of(batch.origin), batch.origin.split_name or ""

    def observe(self, batch: InspectedBatch) -> None:
        self.records += len(batch)
        if batch.origin.task == "classification":
            self.images.update(batch.classes)
        elif batch.origin.task == "detection":
            self.images.update([key for record in batch.records for key in dict.fromkeys(record.sample.class_keys())])
        elif batch.origin.task == "segmentation":
            masks = (classes_in_mask(record.sample.class_mask, record.class_mask) for record in batch.records)
            self.images.update((label, None) for labels in masks for label in labels)

    def merge(self, other: Shares, part: int, first_record: int) -> None:
        self.records += other.records
        self.images.update(other.images)


def images_by_class(tallies: Iterable[Shares], names_of: NamesOf) -> Counter[str | int]:
    """By the name of each class, or else by its id."""
    images = Counter[str | int]()
    for tally in tallies:
        names = names_of(tally.origin)
        for (label, name), count in tally.images.items():
            if (label, name) != NO_CLASS:
                images[name or names.get(label or 0) or label or 0] += count
    return images


class SplitSkew(Rule):
    name = "split-skew"
    severity = "warning"
    finds = (
        "A class that is in three times as large a share of train's images as of val's, or the reverse, or that train "
        "lacks. What a random split would give by chance is not reported."
    )
    symptom = "Validation scores describe another mix of classes than the one that the model learnt."
    fix = "If that is not meant, divide the data anew with `recordkit convert PATH -o OUT --pool --val-fraction 0.1`."
    subject = Subject(lambda batch: batch.origin.task in CLASS_TASKS and batch.origin.split in ("train", "val"))
    needs_an_audit = True
    evidence = (Shares,)

    def could_find_anything(self, seen: Observations) -> bool:
        return any(_comparisons(seen))

    def finish(self, seen: Observations) -> Iterator[Located]:
        for place, sizes, train, val in _comparisons(seen):
            for name in _skewed(sizes, train, val):
                here, there = (_share(own[name], size) for own, size in zip((train, val), sizes, strict=True))
                message = f"class {quoted(name)} is in {here} of train, and in {there} of val"
                identity = ascii((name, train[name] > 0, train[name] * sizes[1] > val[name] * sizes[0]))
                yield place, Defect(self.name, message, identity=identity)


def _share(count: int, size: int) -> str:
    return f"{plural(count, 'image')} ({100 * count / size:.3g}%)" if count else "no image"


def _comparisons(
    seen: Observations,
) -> Iterator[tuple[Location, tuple[int, int], Counter[str | int], Counter[str | int]]]:
    """For each dataset: the place of val, the sizes of train and val, and the images of each class in the two."""
    datasets: dict[object, dict[str | None, list[Shares]]] = defaultdict(lambda: defaultdict(list))
    for tally in (tally for tally in seen.each(Shares) if tally.images):
        datasets[dataset_of(tally.origin), tally.origin.task][tally.origin.split].append(tally)
    for splits in (splits for splits in datasets.values() if splits["train"] and splits["val"]):
        origin, both = splits["val"][0].origin, (splits["train"], splits["val"])
        train, val = (images_by_class(own, _names_beside) for own in both)
        ids = [[key for key in own if isinstance(key, int)] for own in (train, val)]
        if (len(ids[0]) == len(train)) != (len(ids[1]) == len(val)):
            continue  # Only one split has names.
        # Faces are validated on other people, who have other names or are numbered from 0 again.
        are_renumbered = origin.format == "recordio" and all(ids) and max(ids[0]) > 2 * max(ids[1]) + 100
        if origin.task != "classification" or (train.keys() & val.keys() and not are_renumbered):
            place = Location(place_of(origin))
            yield place, (sum(one.records for one in both[0]), sum(one.records for one in both[1])), train, val


def _names_beside(origin: Origin) -> Mapping[int, str]:
    if origin.format == "recordio":
        return read_class_names(origin.path)
    if origin.label_map:
        return origin.label_map.names
    described = origin.contents.description
    stated = described.features.get(origin.schema.key_of_classes) if described and origin.schema else None
    return dict(enumerate(stated.class_names)) if stated else {}


def _skewed(sizes: tuple[int, int], train: Counter[str | int], val: Counter[str | int]) -> Iterator[str | int]:
    totals, tail = train + val, functools.cache(functools.partial(_tail, sum(sizes)))
    # How many classes of each size or larger a random split would put wholly into val.
    lacking, expected = {}, 0.0
    for total, classes in sorted(Counter(totals.values()).items(), reverse=True):
        lacking[total] = expected = expected + classes * tail(sizes[1], total, total)
    for name, total in sorted(totals.items(), key=lambda item: (-item[1], str(item[0]))):
        (low, _, _), (high, size, count) = sorted(
            (own[name] / size, size, own[name]) for own, size in zip((train, val), sizes, strict=True)
        )
        is_skewed = high >= _RATIO * low and 2 * len(totals) * tail(size, total, count) < _CHANCE
        if is_skewed or (not train[name] and lacking[total] < _CHANCE):
            yield name


def _tail(images: int, drawn: int, having: int, count: int) -> float:
    """The chance that `drawn` random ones of the `images` include at least `count` of those `having` a class."""
    chance = 0.0
    for found in range(count, min(drawn, having) + 1):
        term = math.exp(_ways(having, found) + _ways(images - having, drawn - found) - _ways(images, drawn))
        chance += term
        if term <= chance / 1000:
            break
    return chance


def _ways(total: int, chosen: int) -> float:
    """The logarithm of the binomial coefficient."""
    if not 0 <= chosen <= total:
        return -math.inf
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
