"""What a target is to write: the chosen records of each split, and one table of classes for them all."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from recordkit.classes.own import InputClasses
from recordkit.classes.relabel import Corrections, Lookup, Relabel
from recordkit.classes.table import ClassTable
from recordkit.rules.policy import Policy
from recordkit.schemas.schema import Task
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import Part

_FEW_CLASSES = 1000


@dataclass
class Plan(Inputs):
    task: Task | None = None
    """The task of the output."""
    splits: dict[str, list[Part]] = field(default_factory=dict)
    """In the order of the output, even if nothing is left of one."""
    set_aside: int = 0
    """How many of the splits that follow the first were cut from it."""
    pooled: Sequence[str] = ()
    """The splits that --pool has joined. They may not stay in the output, since the new ones hold their images."""
    classes: ClassTable = field(default_factory=ClassTable)
    own_classes: Mapping[str, InputClasses] = field(default_factory=dict)
    """Those of each input, by its path. An input that is not here keeps its labels as they are."""
    corrections: Mapping[str, Corrections] = field(default_factory=dict)
    """By the path of the input."""
    highest_image_id: int = 0
    """The highest image id in the record files, or 0 if their records were not read beforehand."""
    records_by_file: Counter[str] | None = None
    """How many each record file has, if they were read beforehand."""
    exif: str = "auto"
    with_outlines: bool = False

    @classmethod
    def of(cls, inputs: Inputs) -> Plan:
        """With nothing chosen yet."""
        return cls(**{entry.name: getattr(inputs, entry.name) for entry in dataclasses.fields(Inputs)})

    def parts(self) -> list[Part]:
        return [run for parts in self.splits.values() for part in parts for run in part.cut()]

    @functools.cached_property
    def most_keypoints(self) -> int:
        """How many an object of the datasets has at most. Packed objects have none."""
        lists = (sample.objects for dataset in self.datasets for sample in dataset.samples())
        things = (thing for objects in lists if isinstance(objects, list) for thing in objects)
        return max((len(thing.keypoints or ()) // 3 for thing in things), default=0)

    def relabel_for(self, part: Part, copies_payloads: bool) -> Relabel | None:
        """What a worker does to the samples of a part, if anything. The classes must have been numbered."""
        if (own := self.own_classes.get(part.origin.path)) is None:
            return None
        lookup, new_task = self._lookup(own, copies_payloads), None if own.task == self.task else self.task
        if len(lookup.classes) > _FEW_CLASSES and (keys := part.class_keys()) is not None:
            lookup = lookup.only(keys)  # A million identities would go with each piece.
        if lookup.changes_nothing and not (own.masks or new_task):
            return None
        policy = Policy(decode=False, is_source=own.is_dataset, exif=self.exif)
        return Relabel(lookup, own.masks, new_task, self.classes.background, policy, self.with_outlines)

    @functools.cached_property
    def _lookup(self) -> Callable[[InputClasses, bool], Lookup]:
        return functools.cache(self.classes.lookup)
