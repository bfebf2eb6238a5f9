"""The class ids of the output, from the inputs, `--label-map`, and the list of classes that is there already."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from recordkit.core.errors import UsageError
from recordkit.core.sample import ClassKey, Sample
from recordkit.core.text import printable, quoted, some_of
from recordkit.images.class_masks import IGNORED, read_class_mask
from recordkit.images.probe import ImageError
from recordkit.layout.given_labels import read_given
from recordkit.layout.labelmap import LabelMap
from recordkit.options.shared import OVERWRITE
from recordkit.rules.labels.ids import LabelUnknown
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
    """What is added to the ids of the classes without names."""
    names: dict[int, str] = field(default_factory=dict)
    """The name of each class, by its id in the inputs."""
    ids: dict[str, int] = field(default_factory=dict)
    """The id in the output of each class name. If this is empty, the ids are only shifted."""
    fills_in: bool = True
    """Whether a class that has only an id or only a name gets the other too."""

    def apply(self, sample: Sample) -> Sample:
        if lacking := self._lacking(sample):
            defect = LabelUnknown().defect(f"the label map has no class {quoted(lacking[0])}")
            return replace(sample, defects=(*sample.defects, defect))
        if sample.class_mask is not None:
            moved = {old: new for old, name in self.names.items() if (new := self.ids.get(name, old)) != old}
            return with_mask_ids(sample, moved)
        return relabelled(sample, self._new_class) if self.shift or self.names or self.ids else sample

    def _lacking(self, sample: Sample) -> list[str]:
        """The classes of a mask, or of a list of labels, that get no id. Unlike one label, these cannot keep a name."""
        if not self._without_id:
            return []
        if sample.class_mask is not None:
            labels = _ids_in(sample.class_mask)
        elif sample.objects is None and sample.label is None:
            labels = [label for label, _ in sample.class_keys() if label is not None]
        else:
            return []
        return [self._without_id[label] for label in labels if label in self._without_id]

    @functools.cached_property
    def _without_id(self) -> dict[int, str]:
        return {label: name for label, name in self.names.items() if self.ids and name not in self.ids}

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


def _ids_in(mask: bytes) -> list[int]:
    try:
        ids: list[int] = np.unique(read_class_mask(mask).values).tolist()
    except ImageError:
        return []  # The rules report it.
    return ids


class OutputClasses(NamedTuple):
    numbering: Numbering
    labels: LabelMap
    """The classes that the records may have."""
    stored: LabelMap
    """The list of classes to store: `labels`, and the classes that were in the output before."""


@dataclass
class ClassPlanner:
    """The classes of one job. Label maps count from 1, and so does all that is worked out here."""

    job: Job
    inputs: Chosen
    first_label: int
    """The id of the first class in the output."""
    present: LabelMap | None
    """The list of classes that is at `where`."""
    where: str
    is_shared: bool
    """Whether other data depends on that list."""
    is_copied: bool

    def __post_init__(self) -> None:
        self._has_background = self.inputs.task == "segmentation"  # A mask has it as 0, which leaves the rest from 1.
        self._on_reading = 0 if self._has_background else 1 - self.inputs.first_label
        self._on_writing = 0 if self._has_background else self.first_label - 1
        self._shift = self._on_reading + self._on_writing
        self._given = None if (given := self.job.settings[LABEL_MAP]) is None else _from_one(given)

    def settle(self) -> OutputClasses:
        categories = [c for c in self.inputs.categories if not (self._has_background and c.id == 0)]
        is_named = [bool(category.name) for category in categories]
        if self._given and not any(is_named):
            return self._named_by(self._given)
        if not any(is_named) and (self.is_copied or self.first_label != 1):
            return self._without_names(categories)
        categories = [category._replace(name=category.name or str(category.id)) for category in categories]
        if len({category.name for category in categories}) < len(categories):
            return self._with_repeated_names(categories)
        return self._by_name(categories)

    def _named_by(self, given: LabelMap) -> OutputClasses:
        """--label-map names the ids that the inputs have."""
        labels = self._as_written(given)
        names = {label - self._shift: name for label, name in labels.names.items()}
        stored = self._as_written(self._stored(given, self._before(())))
        return OutputClasses(Numbering(self._shift, names, {}, not self.is_copied), labels, stored)

    def _without_names(self, categories: Sequence[Category]) -> OutputClasses:
        notes = self.job.report.notes
        if self._shift:
            notes.append(f"Class ids {_describe_shift(self._shift)}.")
        if self.present and categories:
            notes.append(f"The classes have no names, so their ids are taken to be those of {self.where}.")
        return OutputClasses(Numbering(self._shift), LabelMap(), self.present or LabelMap())

    def _with_repeated_names(self, categories: Sequence[Category]) -> OutputClasses:
        names = {category.id: category.name for category in categories if category.id is not None}
        own = LabelMap(names).shifted(self._shift)
        if self._given or (self.present and self.present.names != own.names and self.is_shared):
            twice = Counter(category.name for category in categories).most_common(1)[0][0]
            raise UsageError(f"two classes are called {quoted(twice)}, so their ids cannot be matched by name")
        return OutputClasses(Numbering(self._shift, names, {}, not self.is_copied), own, own)

    def _by_name(self, categories: Sequence[Category]) -> OutputClasses:
        before, own = self._before(categories), self.inputs.labels.shifted(self._on_reading)
        labels = self._given or _described(assign_ids(categories, self._on_reading, before), own)
        labels, stored = self._as_written(labels), self._as_written(self._stored(labels, before))
        earlier = before and self._as_written(before)
        notes, moving = self.job.report.notes, () if self.inputs.is_renumbered else categories
        if self.inputs.is_renumbered:
            ids = sorted((labels.ids[c.name], c.name) for c in categories if c.name in labels.ids)
            notes.append(f"The new class ids are: {some_of((f'{name} {label}' for label, name in ids), len(ids))}.")
        notes += _explain(moving, labels, stored, earlier, self.where, self._shift)
        if self.is_copied and all(c.id is None or labels.ids.get(c.name) == c.id for c in categories):
            return OutputClasses(Numbering(), labels, stored)
        names = {category.id: category.name for category in categories if category.id is not None}
        return OutputClasses(Numbering(self._shift, names, labels.ids, not self.is_copied), labels, stored)

    def _before(self, categories: Sequence[Category]) -> LabelMap | None:
        """A list with one name on each line holds the printable spellings."""
        if self.present is None:
            return None
        present, spelled = self.present.shifted(-self._on_writing), {printable(c.name): c.name for c in categories}
        names = {label: spelled.get(name, name) for label, name in present.names.items() if label}
        return LabelMap(names, present.display_names, present.extras)

    def _stored(self, labels: LabelMap, before: LabelMap | None) -> LabelMap:
        is_kept = self.is_shared or not self.job.settings[OVERWRITE]
        return _joined(before, labels, self.where) if self._given and before and is_kept else labels

    def _as_written(self, labels: LabelMap) -> LabelMap:
        if not self._has_background:
            return labels.shifted(self._on_writing)
        if max(labels.names, default=0) >= IGNORED:
            raise UsageError(f"class ids would reach {max(labels.names):,}, and a mask holds ids up to 254")
        return LabelMap({0: (self.present or self.inputs.labels).names.get(0, "background")} | labels.names)


def note_unlisted_neighbours(job: Job, inputs: Chosen, classes: OutputClasses, neighbours: Sequence[str]) -> None:
    """`neighbours` are record files that stay in the output folder, and that no list of classes describes."""
    if neighbours and (classes.stored.names or inputs.is_renumbered):
        job.report.notes.append(
            f"{job.folder} also holds {some_of(neighbours, len(neighbours), 3)} without a list of classes, so the ids "
            "there may mean other classes than these. Convert all splits in one run."
        )


def refuse_id_zero(labels: LabelMap, where: str) -> LabelMap:
    if 0 in labels.names:
        raise UsageError(f"{where} gives {quoted(labels.names[0])} id 0, which is the background's; count from 1")
    return labels


def _from_one(given: str | LabelMap) -> LabelMap:
    return refuse_id_zero(read_given(given), given if isinstance(given, str) else "label_map")


def _described(labels: LabelMap, own: LabelMap) -> LabelMap:
    """Add to `labels` the display names and other fields that the inputs' label map has."""
    display_names = {labels.ids[own.names[label]]: text for label, text in own.display_names.items()}
    extras = {label: text for label, text in own.extras.items() if labels.names.get(label) == own.names.get(label)}
    return LabelMap(labels.names, display_names | labels.display_names, extras | labels.extras)


def _describe_shift(shift: int) -> str:
    return "are shifted by 1, since 0 is the background's" if shift > 0 else "are lowered by 1, to count from 0"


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
            how = _describe_shift(shift)
        pairs = (f"{name} {old} -> {new}" for name, old, new in moved)
        notes.append(f"Class ids {how}: {some_of(pairs, len(moved))}.")
    if before and (added := [f"{name} ({n})" for n, name in stored.names.items() if n not in before.names]):
        notes.append(f"These classes are added to those of {where}: {some_of(added, len(added), 20)}.")
    spellings: dict[str, str] = {}
    for name in labels.names.values():
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            notes.append(f"{quoted(first)} and {quoted(name)} are two classes; --rename would make them one.")
    return notes
