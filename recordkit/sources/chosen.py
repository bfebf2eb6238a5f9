"""The inputs of a conversion as its target sees them: chosen, split, and with one list of classes for them all."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field

from recordkit.containers.files import RecordFile
from recordkit.core.report import ReportFields
from recordkit.layout.labelmap import LabelMap
from recordkit.schemas.batch import Origin
from recordkit.schemas.schema import Task
from recordkit.sources.dataset import Category
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import ByteRange, Part, Recast


@dataclass
class Chosen(Inputs):
    whole: Inputs | None = None
    """The inputs as they were found."""
    task: Task | None = None
    """The task of the output."""
    first_label: int = 0
    categories: list[Category] = field(default_factory=list)
    """By the ids that the samples have once they are recast. A class without a name has an empty one."""
    labels: LabelMap = field(default_factory=LabelMap)
    """The classes that have both an id and a name."""
    splits: list[str] = field(default_factory=list)
    """The names of the splits in order, even if nothing is left of one."""
    ranges: list[ByteRange] = field(default_factory=list)
    recasts: dict[tuple[str, int], Recast] = field(default_factory=dict)
    """The recast of each part, by the path of its origin and the start of its byte range, or 0 if it has none."""
    is_renumbered: bool = False
    """Whether the ids are no longer those of the input."""
    with_outlines: bool = False
    """Whether an object that is made of a region of a class mask keeps that region as its own mask."""
    highest_image_id: int = 0
    """The highest image id in the record files, or 0 if their records were not read beforehand."""

    @classmethod
    def all_of(cls, inputs: Inputs) -> Chosen:
        shared = {entry.name: getattr(inputs, entry.name) for entry in dataclasses.fields(Inputs) if entry.init}
        return cls(**shared, whole=inputs)

    def byte_ranges(self, whole_files: bool = False) -> list[ByteRange]:
        return self.ranges

    def class_names(self, file: RecordFile) -> dict[int, str]:
        return self.labels.names

    def names_of(self, origin: Origin) -> dict[int, str]:
        return self.labels.names

    def recast_of(self, part: Part) -> Recast | None:
        return self.recasts.get((part.origin.path, part.start if isinstance(part, ByteRange) else 0))

    def parts_by_split(self) -> dict[str, list[Part]]:
        by_split: dict[str, list[Part]] = {name: [] for name in self.splits}
        for part in self.parts():
            by_split[part.origin.split_name or "train"].append(part)
        return by_split

    def report_passed_over(self, report: ReportFields) -> None:
        """What the user left out has been counted already, and is not passed over."""
        Inputs.report_passed_over(self.whole or self, report)
