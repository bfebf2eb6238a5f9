"""What the class ids mean in each split, and which splits must agree on that."""

from __future__ import annotations

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from recordkit.core.sample import ClassKey
from recordkit.core.text import quoted
from recordkit.layout.packs import read_class_names
from recordkit.rules.dataset.membership import dataset_of, place_of
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.labels.counts import label_map_of
from recordkit.rules.rule import Observations, Tally
from recordkit.schemas.batch import Origin


@dataclass(eq=False)
class Meaning(Tally):
    """The classes of one split in one folder, pack or annotation file."""

    classes: Counter[ClassKey] = field(default_factory=Counter)
    parts: dict[ClassKey, list[int]] = field(default_factory=lambda: defaultdict(list))
    """Which parts hold each named class, if there is no label map to judge it by."""

    @staticmethod
    def group_of(batch: InspectedBatch) -> Hashable | None:
        origin = batch.origin
        return (
            (place_of(origin), origin.split, _kind_of(origin)) if origin.task and not origin.has_made_up_ids else None
        )

    def observe(self, batch: InspectedBatch) -> None:
        self.classes.update(batch.classes)

    def merge(self, other: Meaning, part: int, first_record: int) -> None:
        self.classes.update(other.classes)
        for key in () if label_map_of(self.origin, self.policy) else other.classes:
            if key[1] is not None:
                self.parts[key].append(part)

    @functools.cached_property
    def listed(self) -> dict[int, str]:
        """The names by id that a label map or a class list gives. Ask only once every part has been merged."""
        if label_map := label_map_of(self.origin, self.policy):
            return label_map.names
        return read_class_names(self.origin.path) if self.origin.format == "recordio" else {}

    @functools.cached_property
    def names(self) -> dict[int, str]:
        """As `listed`, or else the name that the records most often give each id."""
        pairs = reversed(self.classes.most_common())
        return self.listed or {label: name for (label, name), _ in pairs if label is not None and name}

    @functools.cached_property
    def known(self) -> frozenset[str]:
        return frozenset(self.names.values())


def _kind_of(origin: Origin) -> Hashable:
    """Ids can be compared only within one. Shards count from 1, say, where their YOLO source counts from 0."""
    return origin.source, origin.format, origin.task, origin.first_label if origin.file else None


def datasets_of(seen: Observations) -> list[list[Meaning]]:
    """The splits that have class names, by the dataset that they belong to."""
    by_path: dict[object, list[Meaning]] = defaultdict(list)
    for meaning in seen.each(Meaning):
        if meaning.names:
            by_path[dataset_of(meaning.origin), _kind_of(meaning.origin)].append(meaning)
    datasets: list[list[Meaning]] = []
    for splits in by_path.values():
        if whole := next((dataset for dataset in datasets if _complete_each_other(dataset, splits)), None):
            whole += splits
        else:
            datasets.append(splits)
    return datasets


def _complete_each_other(some: list[Meaning], others: list[Meaning]) -> bool:
    """Whether folders whose names show no link are one dataset: each has other splits, of much the same classes."""
    one, other = some[0], others[0]
    splits = [{meaning.origin.split for meaning in side} for side in (some, others)]
    are_loose_shards = splits == [{None}, {None}] and not (one.listed or other.listed)
    is_alike = 2 * len(one.known & other.known) > min(len(one.known), len(other.known))
    return (
        _kind_of(one.origin) == _kind_of(other.origin) and is_alike and (are_loose_shards or not splits[0] & splits[1])
    )


def splits_to_compare(dataset: list[Meaning]) -> Iterator[tuple[Meaning, Meaning]]:
    """The split that is trained on, with each of the others. Two without a list are compared record by record."""
    trained = min(dataset, key=lambda meaning: meaning.origin.split != "train")
    for meaning in dataset:
        if meaning is not trained and (trained.listed or meaning.listed):
            yield trained, meaning


def disagreements(trained: Meaning, other: Meaning) -> list[str]:
    """A phrase for each class that `other` has an example of, and that has another id or name in `trained`."""
    ids = {name: label for label, name in trained.names.items()}
    used = {label for label, _ in other.classes} | _ids_of_names(other)
    phrases = []
    for label, name in sorted(other.names.items()):
        if label not in used or trained.names.get(label) == name:
            continue
        if label in trained.names:
            phrases.append(f"id {label} is {quoted(name)} here and {quoted(trained.names[label])} there")
        elif name in ids:
            phrases.append(f"{quoted(name)} has id {label} here and {ids[name]} there")
    return phrases


def _ids_of_names(meaning: Meaning) -> set[int]:
    """Records may give only the name. A dataset's ids are then of no account, since names are matched."""
    names = {name for label, name in meaning.classes if label is None and meaning.origin.file}
    return {label for label, name in meaning.names.items() if name in names}


def parts_with(meanings: Iterable[Meaning], keys: Iterable[ClassKey]) -> set[int]:
    return {part for meaning, key in itertools.product(meanings, keys) for part in meaning.parts.get(key, ())}
