"""How often each class occurs, among the records whose class ids should mean the same."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from recordkit import storage
from recordkit.core.sample import ClassKey
from recordkit.layout.labelmap import LabelMap
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.policy import Policy
from recordkit.rules.rule import Tally
from recordkit.schemas.batch import Origin


def label_map_of(origin: Origin, policy: Policy) -> LabelMap | None:
    """The one that says what the stored ids mean. A source dataset's are those of its own list."""
    return policy.label_map if origin.file else origin.label_map


def _folder_of(origin: Origin) -> str:
    return storage.parent(origin.path) if origin.file else origin.path


@dataclass(eq=False)
class ClassCounts(Tally):
    """The classes of files whose class ids should mean the same."""

    by_split: dict[str | None, Counter[ClassKey]] = field(default_factory=lambda: defaultdict(Counter))

    def __post_init__(self) -> None:
        origin, schema = self.origin, self.origin.schema
        self.path, self.label_map = _folder_of(origin), label_map_of(origin, self.policy)
        self.first_label = origin.first_label if schema is None else schema.lowest_expected_label or schema.first_label

    @staticmethod
    def group_of(batch: InspectedBatch) -> Hashable | None:
        if not (origin := batch.origin).task:
            return None
        labels, folder = label_map_of(origin, batch.policy), origin.format == "recordio" and _folder_of(origin)
        return origin.schema or origin.source, labels and labels.to_pbtxt(), folder

    def observe(self, batch: InspectedBatch) -> None:
        self.by_split[batch.origin.split].update(batch.classes)

    def merge(self, other: ClassCounts, part: int, first_record: int) -> None:
        for split, classes in other.by_split.items():
            self.by_split[split].update(classes)

    @functools.cached_property
    def classes(self) -> Counter[ClassKey]:
        """Ask only once every part has been merged."""
        total: Counter[ClassKey] = Counter()
        for classes in self.by_split.values():
            total.update(classes)
        return total

    def counts_from_zero(self) -> bool:
        is_from_one = self.origin.task == "detection" and self.first_label == 1
        return is_from_one and counts_from_zero(self.classes, self.label_map, self.policy.num_classes)


def counts_from_zero(pairs: Counter[ClassKey], label_map: LabelMap | None, num_classes: int | None) -> bool:
    """Whether id 0 is a class like the others, and not a stray for a name that the writer did not know."""
    names: dict[int, set[str | None]] = defaultdict(set)
    for label, name in pairs:
        if label is not None:
            names[label].add(name)
    if len(names.get(0, ())) != 1 or (num_classes is not None and max(names) >= num_classes):
        return False
    (name,) = names[0]
    if label_map and name is not None:
        named = [(label, label_map.ids.get(name or "")) for label, name in pairs if label is not None]
        return label_map.ids.get(name) == 0 or 2 * sum(known == label + 1 for label, known in named) > len(named)
    if name is not None and any(name in others for label, others in names.items() if label):
        return False
    zeros = sum(count for (label, _), count in pairs.items() if label == 0)
    return 4 * len(names) * zeros >= pairs.total()
