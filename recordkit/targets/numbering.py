"""The class ids of the output, from the inputs, `--label-map`, and the list of classes that is there already."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from recordkit.core.errors import UsageError
from recordkit.core.sample import ClassKey, Sample
from recordkit.core.text import printable, quoted, some_of
from recordkit.layout.given_labels import read_given
from recordkit.layout.labelmap import LabelMap
from recordkit.options.shared import OVERWRITE
from recordkit.sources.chosen import Chosen
from recordkit.sources.classes import assign_ids
from recordkit.sources.dataset import Category
from recordkit.sources.recast import relabelled, with_mask_ids
from recordkit.targets.options import LABEL_MAP
from recordkit.targets.target import Job


@dataclass(frozen=True)
class Numbering:
    """How a worker gives a sample the ids of the output."""

    shift: int = 0
    """For the classes without names."""
    names: dict[int, str] = field(default_factory=dict)
    """By the ids of the inputs."""
    ids: dict[str, int] = field(default_factory=dict)
    """Those of the output. If there are none, the ids are only shifted."""
    fills_in: bool = True
    """Whether a class that has only an id or only a name gets the other too."""

    def apply(self, sample: Sample) -> Sample:
        if sample.class_mask is not None:
            moved = {old: new for old, name in self.names.items() if (new := self.ids.get(name, old)) != old}
            return with_mask_ids(sample, moved)
        return relabelled(sample, self._new_class) if self.shift or self.names or self.ids else sample

    def _new_class(self, key: ClassKey) -> ClassKey:
        label, name = key
        known = name or (None if label is None else self.names.get(label))
        if not self.ids:
            return None if label is None else label + self.shift, known if self.fills_in else name
        if known not in self.ids:
            return None, known or str(label)  # The rules report that the label map lacks it.
        if self.fills_in:
            return self.ids[known], known
        return None if label is None else self.ids[known], name


class Settled(NamedTuple):
    numbering: Numbering
    labels: LabelMap
    """The classes that the records may have."""
    stored: LabelMap
    """Those and the ones that were in the output before."""


def settle_classes(
    job: Job, inputs: Chosen, first_label: int, present: LabelMap | None, where: str, is_shared: bool, is_copied: bool
) -> Settled:
    """`present` is the list of classes at `where`, and `is_shared` tells that other data there depends on it."""
    # All that follows counts from 1, as label maps do. The background of a mask has 0 in any case.
    has_background = inputs.task == "segmentation"
    raised, lowered = (0, 0) if has_background else (1 - inputs.first_label, first_label - 1)
    given, shift = job.settings[LABEL_MAP], raised + lowered
    categories = [category for category in inputs.categories if not (has_background and category.id == 0)]
    has_names = bool(categories) and all(category.name for category in categories)
    if not has_names and given is not None:
        labels = _from_one(given).shifted(lowered)  # It names the ids that the inputs have.
        labels = _with_background(labels, inputs, present) if has_background else labels
        return Settled(
            Numbering(shift, {label - shift: name for label, name in labels.names.items()}, {}, not is_copied),
            labels,
            labels,
        )
    needs_names = first_label == 1 and not is_copied
    if needs_names or any(category.name for category in categories):
        categories = [category._replace(name=category.name or str(category.id)) for category in categories]
    else:
        if present and categories:
            job.report.notes.append(f"The classes have no names, so their ids are taken to be those of {where}.")
        return Settled(Numbering(shift), LabelMap(), present or LabelMap())
    names = {category.id: category.name for category in categories if category.id is not None}
    if len({category.name for category in categories}) < len(categories):
        own = LabelMap(names).shifted(shift)
        if given is not None or (present and present.names != own.names and is_shared):
            twice = Counter(category.name for category in categories).most_common(1)[0][0]
            raise UsageError(f"two classes are called {quoted(twice)}, so their ids cannot be matched by name")
        return Settled(Numbering(shift, names, {}, not is_copied), own, own)
    before = present and _respelled(present.shifted(-lowered), categories, has_background)
    if given is None:
        labels = stored = _described(assign_ids(categories, raised, before), inputs.labels.shifted(raised))
    else:
        labels = stored = _from_one(given)
        if before and (is_shared or not job.settings[OVERWRITE]):
            stored = _joined(before, labels, where)
    labels, stored = labels.shifted(lowered), stored.shifted(lowered)
    job.report.notes += _explain(categories, labels, stored, before and before.shifted(lowered), where, shift)
    if has_background:
        if max(stored.names, default=0) > 254:
            raise UsageError(f"class ids would reach {max(stored.names):,}, and a mask holds ids up to 254")
        labels, stored = _with_background(labels, inputs, present), _with_background(stored, inputs, present)
    is_same = all(category.id is None or labels.ids.get(category.name) == category.id for category in categories)
    return Settled(
        Numbering() if is_copied and is_same else Numbering(shift, names, labels.ids, not is_copied), labels, stored
    )


def refuse_id_zero(labels: LabelMap, where: str) -> LabelMap:
    if 0 in labels.names:
        raise UsageError(f"{where} gives {quoted(labels.names[0])} id 0, which is the background's; count from 1")
    return labels


def _from_one(given: str | LabelMap) -> LabelMap:
    return refuse_id_zero(read_given(given), given if isinstance(given, str) else "label_map")


def _respelled(present: LabelMap, categories: Sequence[Category], has_background: bool) -> LabelMap:
    """A list with one name on each line holds the printable spellings."""
    spelled = {printable(category.name): category.name for category in categories}
    names = {label: spelled.get(name, name) for label, name in present.names.items() if label or not has_background}
    return LabelMap(names, present.display_names, present.extras)


def _described(labels: LabelMap, own: LabelMap) -> LabelMap:
    """With the display names and other fields that the inputs' label map has."""
    display_names = {labels.ids[own.names[label]]: text for label, text in own.display_names.items()}
    extras = {label: text for label, text in own.extras.items() if labels.names.get(label) == own.names.get(label)}
    return LabelMap(labels.names, display_names | labels.display_names, extras | labels.extras)


def _with_background(labels: LabelMap, inputs: Chosen, present: LabelMap | None) -> LabelMap:
    name = (present or inputs.labels).names.get(0, "background")
    return LabelMap({0: name} | labels.names)


def _joined(present: LabelMap, given: LabelMap, where: str) -> LabelMap:
    for label, name in given.names.items():
        if present.names.get(label, name) != name or present.ids.get(name, label) != label:
            raise UsageError(
                f"--label-map gives {quoted(name)} id {label}, which contradicts {where}; use another folder"
            )
    return present.joined(given)


def _explain(
    categories: Sequence[Category], labels: LabelMap, stored: LabelMap, before: LabelMap | None, where: str, shift: int
) -> list[str]:
    notes = []
    moved = [
        (category.name, category.id, new)
        for category in categories
        if category.id is not None and (new := labels.ids.get(category.name)) not in (None, category.id)
    ]
    if moved:
        how = f"are changed to follow {f'those of {where}' if before else 'the names'}"
        if shift and all(new == old + shift for _, old, new in moved):
            how = "are shifted by 1, since 0 is the background's" if shift > 0 else "are lowered by 1, to count from 0"
        pairs = (f"{name} {old} -> {new}" for name, old, new in moved)
        notes.append(f"Class ids {how}: {some_of(pairs, len(moved))}.")
    if before and (added := [f"{name} ({n})" for n, name in stored.names.items() if n not in before.names]):
        notes.append(f"These classes are added to those of {where}: {some_of(added, len(added), 20)}.")
    spellings: dict[str, str] = {}
    for name in labels.names.values():
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            notes.append(f"{quoted(first)} and {quoted(name)} are two classes; --rename would make them one.")
    return notes
