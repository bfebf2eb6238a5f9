"""The rules about classes that have no example."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from recordkit.core.findings import Located
from recordkit.core.sample import ClassKey, Location
from recordkit.core.text import plural, quoted, some_of
from recordkit.layout.labelmap import LabelMap
from recordkit.rules.labels.counts import ClassCounts
from recordkit.rules.rule import Need, Observations, Rule, Subject, without_boxes
from recordkit.rules.subjects import CLASSES


class LabelGap(Rule):
    name = "label-gap"
    severity = "warning"
    finds = "Ids below the highest one in use that have no example. Ids that the label map leaves out do not count."
    symptom = (
        "A class count taken from the number of classes seen is too small, and the absent classes are never learnt."
    )
    fix = "Set the class count from the highest id, and check that no class was lost."
    subject = CLASSES
    evidence = (ClassCounts,)

    def could_find_anything(self, seen: Observations) -> bool:
        """Names alone leave no gaps."""
        scopes = seen.each(ClassCounts)
        return any(label is not None or (s.label_map and s.label_map.names) for s in scopes for label, _ in s.classes)

    def finish(self, seen: Observations) -> Iterator[Located]:
        for scope in seen.each(ClassCounts):
            if scope.counts_from_zero():
                continue  # Ids that are all off by one leave gaps that are none.
            if gap := _gap(scope.classes, scope.first_label, scope.label_map):
                # Without it, im2rec keeps only the first number of a detection label: the size of its header.
                if scope.first_label == 0 and set(scope.classes) in ({(2, None)}, {(4, None)}):
                    gap += ". If this is a pack for detection, its boxes were not packed: im2rec needs --pack-label"
                yield Location(scope.path), self.defect(gap)


class ClassNotInVal(Rule):
    name = "class-not-in-val"
    severity = "warning"
    finds = (
        "A class that train has and val lacks. A conversion checks it with `--val-fraction`, unless it writes a .rec, "
        "and `audit` with `--select class-not-in-val`."
    )
    symptom = "Its average precision is undefined."
    fix = "Try a larger fraction or another `--seed`."
    wordings = without_boxes("Validation says nothing about that class.")
    subject = Subject(lambda batch: batch.origin.task and batch.origin.split == "val", CLASSES.test)
    # A rare class is often absent from a small val set, so an audit that was not asked would cry wolf.
    needs = Need(
        lambda policy: "class-not-in-val" in policy.selected, "Whether val has every class; use --select {rules}."
    )
    evidence = (ClassCounts,)

    def could_find_anything(self, seen: Observations) -> bool:
        return any(scope.by_split["train"] and "val" in scope.by_split for scope in seen.each(ClassCounts))

    def finish(self, seen: Observations) -> Iterator[Located]:
        for scope in seen.each(ClassCounts):
            if "val" in scope.by_split:
                yield from self.compare(Location(scope.path), scope.by_split["train"], scope.by_split["val"])

    def compare(self, place: Location, train: Iterable[ClassKey], val: Collection[ClassKey]) -> Iterator[Located]:
        for label, name in sorted(
            (key for key in train if key not in val), key=lambda key: (key[0] or 0, key[1] or "")
        ):
            yield place, self.defect(f"val has no example of {quoted(name or label)}")


def _gap(pairs: Iterable[ClassKey], first_label: int, label_map: LabelMap | None) -> str | None:
    known = label_map.ids if label_map else {}
    used = {known.get(name or "", first_label - 1) if label is None else label for label, name in pairs}
    used = {label for label in used if label >= first_label and (not label_map or label in label_map.names)}
    if not used:
        return None
    highest = max(used)
    absent: Iterator[object]
    if label_map:
        ids = [label for label in sorted(label_map.names) if first_label <= label < highest and label not in used]
        count, absent = len(ids), (f"{label} ({label_map.names[label]})" for label in ids)
    else:
        count = highest - first_label + 1 - len(used)
        absent = (label for label in range(first_label, highest) if label not in used)
    if not count:
        return None
    return f"ids reach {highest}, but no example has {plural(count, 'id')}: {some_of(absent, count)}"
