"""How often each class occurs, among the records whose class ids should mean the same."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from recordkit import storage
from recordkit.core.sample import ClassKey
from recordkit.layout.labelmap import LabelMap
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Evidence


@dataclass
class Scope:
    """Files whose class ids should mean the same."""

    path: str
    first_label: int
    label_map: LabelMap | None
    is_detection: bool
    """If not, two classes may share a name, as ImageNet's two cranes do."""
    pack: str | None = None
    """A pack among them, beside which their names may lie."""
    by_split: dict[str | None, Counter[ClassKey]] = field(default_factory=lambda: defaultdict(Counter))

    @functools.cached_property
    def classes(self) -> Counter[ClassKey]:
        """Ask only once every part has been merged."""
        total: Counter[ClassKey] = Counter()
        for classes in self.by_split.values():
            total.update(classes)
        return total

    def counts_from_zero(self, num_classes: int | None) -> bool:
        is_from_one = self.is_detection and self.first_label == 1
        return is_from_one and counts_from_zero(self.classes, self.label_map, num_classes)


class ClassCounts(Evidence):
    def __init__(self) -> None:
        self.scopes: dict[object, Scope] = {}

    def observe(self, batch: InspectedBatch) -> None:
        origin, schema = batch.origin, batch.origin.schema
        if not origin.task:
            return
        if not self.scopes:  # A task reads one part, which lies in one scope.
            label_map = batch.policy.label_map if origin.file else origin.label_map
            path = storage.parent(origin.path) if origin.file else origin.path
            key = (schema or origin.source, label_map and label_map.to_pbtxt(), origin.format == "recordio" and path)
            lowest = origin.first_label if schema is None else schema.lowest_expected_label or schema.first_label
            pack = origin.path if origin.format == "recordio" else None
            self.scopes[key] = Scope(path, lowest, label_map, origin.task == "detection", pack)
        next(iter(self.scopes.values())).by_split[origin.split].update(batch.classes)

    def merge(self, other: ClassCounts, part: int, first_record: int) -> None:
        for key, more in other.scopes.items():
            scope = self.scopes.setdefault(key, replace(more, by_split=defaultdict(Counter)))
            for split, classes in more.by_split.items():
                scope.by_split[split].update(classes)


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
