"""Joining the classes of all inputs into one list."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from recordkit.classes.own import InputClasses
from recordkit.core.sample import ClassKey
from recordkit.core.text import quoted, some_of
from recordkit.images.class_masks import IGNORED
from recordkit.layout.labelmap import is_background
from recordkit.schemas.schema import Task
from recordkit.sources.dataset import Category
from recordkit.sources.voc.classes import usual_ids

Merging = Literal["by name", "by name or id", "not at all"]
"""When classes of two inputs are one. The splits of one dataset always share theirs."""

_BACKGROUND = object()
_IF_THE_SAME = "If they are the same classes, use --same-classes."


@dataclass(eq=False)
class Class:
    rank: int | None
    """The id that the inputs give it, counted from 0. None if no input numbers it."""
    name: str
    keypoints: tuple[str, ...] = ()
    titles: set[str] = field(default_factory=set)
    """The names that it has or had, by which the user may call it."""
    images: int = 0
    is_kept: bool = True
    is_background: bool = False
    """Whether it is what a class mask has where there is nothing."""
    id: int | None = None
    """Its id in the output. It stays None if the class is left out, or if --label-map lacks it."""


class MergedClasses:
    """Classes merge by name. Those without one follow all others, unless the inputs share their ids."""

    def __init__(
        self,
        inputs: Sequence[InputClasses],
        task: Task | None,
        renames: Mapping[str, str],
        merging: Merging,
        need_ids: bool,
    ) -> None:
        self.inputs, self.task, self._renames, self._need_ids = inputs, task, renames, need_ids or len(inputs) > 1
        self.classes: list[Class] = []
        self.notes: list[str] = []
        self.first_label = self._first_label(inputs[0]) if inputs else 0
        """What the user adds to a rank to speak of a class by its id."""
        self._by_category: dict[tuple[InputClasses, Category | None], Class] = {}
        """An input of boxes has the background of its masks under None."""
        self._by_identity: dict[object, Class] = {}
        self._taken: set[int | None] = set()
        for group in [list(inputs)] if merging == "by name or id" else _datasets(inputs, merging):
            self._add_dataset(group, merging)

    def class_of(self, own: InputClasses, key: ClassKey) -> Class | None:
        category = own.category_of(key)
        return self._by_category.get((own, category)) if category else None

    def title(self, entry: Class) -> str:
        return entry.name or str((entry.rank or 0) + self.first_label)

    def _add_dataset(self, splits: Sequence[InputClasses], merging: Merging) -> None:
        first, is_alone = splits[0], merging == "not at all"
        is_apart = is_alone or (merging == "by name" and first.may_stand_apart)
        shift = self._next_rank() if is_alone or (is_apart and not any(own.has_names for own in splits)) else 0
        if shift and any(own.categories for own in splits):
            cause, advice = ("", "") if is_alone else (" have no names, and", f" {_IF_THE_SAME}")
            self.notes.append(
                f"The labels of {first.path}{cause} are raised by {shift:,} so that its classes stay apart.{advice}"
            )
        named: dict[int | None, object] = {}
        for own in sorted(splits, key=lambda own: not own.has_names):
            self._add(own, shift, (first if is_alone else None, first if is_apart else None), named)

    def _first_label(self, own: InputClasses) -> int:
        """A mask keeps 0 for the background, which boxes and classes of whole images lack."""
        return own.first_label + (own.task == "segmentation") - (self.task == "segmentation")

    def _next_rank(self) -> int:
        return max((rank for rank in self._taken if rank is not None), default=-1) + 1

    def _ranks(self, own: InputClasses, shift: int) -> dict[Category | None, int | None]:
        """The rank that each class of an input would like to keep."""
        first, is_mask = self._first_label(own), own.task == "segmentation"
        categories = [c for c in own.categories if not (is_mask and (c.id == IGNORED or (c.id or 0) < first))]
        ids = {category: category.id for category in categories}
        if self._need_ids and all(label is None for label in ids.values()):
            names = sorted({self._renames.get(c.name, c.name) for c in categories})
            usual = usual_ids(names) if own.task == "detection" else {}
            others = [name for name in names if name not in usual]
            places = usual | {name: place for place, name in enumerate(others, max(usual.values(), default=0) + 1)}
            ids = {c: places[self._renames.get(c.name, c.name)] - 1 + own.first_label for c in categories}
        ranks: dict[Category | None, int | None] = {None: 0} if self.task == "segmentation" and not is_mask else {}
        ranks.update({c: None if label is None else label - first + shift for c, label in ids.items()})
        return ranks

    def _add(
        self, own: InputClasses, shift: int, owners: tuple[object, object], named: dict[int | None, object]
    ) -> None:
        """`owners` keep apart the classes with names, and those without. `named` has those of the dataset's other
        splits by their ranks, since a class without a name is the one that another split has under its id."""
        ranks = self._ranks(own, shift)
        counts, waiting = Counter(category.name for category in ranks if category), []
        # A class that others are renamed to keeps its own id.
        for key in sorted(ranks, key=lambda c: c is not None and (c.name or str(c.id)) in self._renames):
            category, rank = key or Category(None, ""), ranks[key]
            title = category.name or str(category.id)
            name = self._renames.get(title, category.name)
            # Two classes of images may share a name, as ImageNet's two cranes do.
            is_ambiguous = own.task == "classification" and counts[name] > 1 and title not in self._renames
            identity: object = (owners[0], name, rank if is_ambiguous else None)
            if self.task == "segmentation" and (is_background(name) or (rank == 0 and not name)):
                identity = _BACKGROUND
            elif category.name:
                named.setdefault(rank, identity)
            elif not name:
                identity = named.get(rank, (owners[1], rank))
            if identity not in self._by_identity:
                self.classes.append(Class(rank, name, is_background=identity is _BACKGROUND))
                self._by_identity[identity] = self.classes[-1]
                if rank in self._taken if rank is not None else self._need_ids:
                    waiting.append(self.classes[-1])
                self._taken.add(rank)
            elif own.is_dataset and name and counts[name] > 1 and category.name == name:
                note = f"{counts[name]} classes are called {quoted(name)}, and become one."
                self.notes += [note] * (note not in self.notes)
            entry = self._by_category[own, key] = self._by_identity[identity]
            entry.keypoints = entry.keypoints or category.keypoints
            entry.titles |= {category.name, name, own.stated.display_names.get(category.id or 0, "")} - {""}
        self._give_free_ranks(waiting, own)

    def _give_free_ranks(self, waiting: Sequence[Class], own: InputClasses) -> None:
        moved = []
        for rank, entry in enumerate(waiting, self._next_rank() if waiting else 0):
            if not (entry.name or entry.is_background):
                moved.append(f"{self.title(entry)} -> {rank + self.first_label}")
            entry.rank = rank
            self._taken.add(rank)
        if moved:
            self.notes.append(
                f"Other inputs use the ids of {own.path}, which has no class names, so those become "
                f"{some_of(moved)}. {_IF_THE_SAME}"
            )


def _datasets(inputs: Sequence[InputClasses], merging: Merging) -> list[list[InputClasses]]:
    """The inputs in groups, each of which holds the splits of one dataset."""
    groups: list[list[InputClasses]] = []
    for own in inputs:
        beside = (group for group in groups if merging != "not at all" and any(map(own.is_split_beside, group)))
        if group := next(beside, None):
            group.append(own)
        else:
            groups.append([own])
    return groups
