"""The base of the targets that write loose files. Workers stage images under numbers, and the driver names them."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import ClassVar

from msgspec.structs import replace

from recordkit import storage
from recordkit.classes.numbering import Numbering
from recordkit.core.errors import UsageError
from recordkit.core.sample import ClassKey
from recordkit.core.text import plural, quoted, some_of
from recordkit.layout import inventory
from recordkit.layout.labelmap import LabelMap
from recordkit.options.option import Settings
from recordkit.rules.policy import FixOptions, Policy
from recordkit.schemas.batch import Origin
from recordkit.schemas.schema import CLASS_TASKS
from recordkit.sources.dataset import Dataset, ReadOptions
from recordkit.sources.image_list import LABEL_LIST
from recordkit.sources.inputs import Inputs
from recordkit.sources.listings import files_in
from recordkit.sources.masks import MASK_IMAGES
from recordkit.sources.source import Source
from recordkit.sources.written import WRITTEN
from recordkit.targets.checks import checks_for
from recordkit.targets.files.names import UniqueNames
from recordkit.targets.files.writer import Entry, ImageWriter
from recordkit.targets.payloads import DERIVED_KEYS, DETAILS
from recordkit.targets.split_names import series_names
from recordkit.targets.target import Files, Job, Piece, Publication, Target

_OTHER_TARGETS: dict[str, str] = {
    "detection": "--to coco, voc or yolo, or --task classification to give each image the class of its boxes",
    "classification": "--to folders",
    "unlabelled": "--to folders",
    "regression": "--to folders",
    "segmentation": "--to voc or folders, or --task detection to turn each region of a mask into an object",
}


class LooseFiles(Target):
    """A format of image files and annotation files. A subclass says in `arrange` what they are called."""

    tasks: ClassVar[Collection[str]]
    source: ClassVar[Source]
    """The one that reads the format, if it holds boxes."""
    writer: ClassVar[type[ImageWriter]] = ImageWriter
    holds: Collection[str] = ()
    """Those of the DETAILS that the format has a place for."""
    class_files: ClassVar[Collection[str]] = ()
    """The files that all splits share. A run that adds a split brings them up to date without --overwrite."""
    unwritten_roles: ClassVar[Collection[str]] = ()
    """The roles of features that are left out without being counted among the DETAILS."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.parts, self.task, self.classes = job.inputs.parts(), job.inputs.task, job.inputs.classes
        for part in self.parts:
            require_task(part.origin, self.tasks, self.name)
        splits = dict.fromkeys(self.split_of(part.origin) for part in self.parts)
        unique, names = UniqueNames(), series_names(splits, job.settings)
        self.splits = {split: unique.take(name) for split, name in names.items()}
        """The name in the output of each split of the input."""
        self.inventory, self.earlier_files = inventory.read(job.folder), inventory.written_in(job.folder)
        self.replaced_splits = {*self.splits.values(), *self.inventory.cut_from(self.splits.values())}
        self.replaced_splits.update(series_names(job.inputs.pooled, job.settings).values())
        self.counts: Counter[str] = Counter()
        self.images: dict[str, int] = {}
        """How many each split has, once they are written."""
        self._spellings: dict[str, str] = {}

    @classmethod
    def read_options(cls, asked: ReadOptions) -> ReadOptions:
        """What the format cannot hold is read too, so that the report can name it."""
        return dataclasses.replace(asked, masks=True, keypoints=True)

    @classmethod
    def copies_records(cls, inputs: Inputs, settings: Settings) -> bool:
        return False

    @functools.cached_property
    def staying_files(self) -> list[str]:
        """The images and annotations of the earlier splits that stay."""
        return [name for name in self.earlier_files if "/" in name and not self.belongs_to_these_splits(name)]

    @functools.cached_property
    def earlier(self) -> Dataset | None:
        """What is in the output already, read as any input is, if some of it stays."""
        job, stated = self.job, self.inventory.dataset
        source = WRITTEN.get(stated.task) if stated and stated.task == self.task else None
        source = source or (self.source if self.task == "detection" else MASK_IMAGES)
        if not (self.staying_files and source.find(job.folder, files_in(job.folder))):
            return None
        return source.open(job.folder, ReadOptions(masks=True, keypoints=True), job.runner)

    def earlier_classes(self) -> LabelMap:
        categories = [c for c in self.earlier.categories if c.id is not None] if self.earlier else []
        points = {c.id or 0: c.keypoints for c in categories if not all(map(str.isdecimal, c.keypoints))}
        return LabelMap({c.id or 0: c.name for c in categories}).with_keypoints(points)

    def numbering(self) -> Numbering:
        if self.task != "segmentation":
            return super().numbering()
        return Numbering(0, self.earlier_classes(), self.job.folder)

    def spelled(self, name: str, take: Callable[[str], str]) -> str:
        """A class's name as the disk has it. `take` gives a spelling that is allowed there and is still free."""
        if name not in self._spellings:
            self._spellings[name] = take(name)
        return self._spellings[name]

    def below(self, split: str) -> str:
        """What the names of a split's files start with."""
        return f"{split}/"

    def split_of(self, origin: Origin) -> str:
        return origin.split_name or "train"

    def belongs_to_these_splits(self, name: str) -> bool:
        """Whether a file of an earlier run is outdated by this one."""
        return name.partition("/")[0] in self.replaced_splits

    def replaced(self) -> Sequence[str]:
        return list(filter(self.belongs_to_these_splits, self.earlier_files))

    def checks(self, origin: Origin) -> tuple[Policy, FixOptions]:
        policy, fixes = checks_for(self.job, origin)
        # Keypoints that are written must be sound, which the rule demands of a source once it is given their number.
        points = self.inputs.most_keypoints if "keypoints" in self.holds and policy.is_source else 0
        masks = "where present" if "mask" in self.holds or origin.task == "segmentation" else "ignored"
        policy = dataclasses.replace(policy, masks=masks, keypoints=points or None)  # type: ignore[arg-type]
        return policy, dataclasses.replace(fixes, draw_masks=False)

    def new_writer(self, origin: Origin, piece: int) -> ImageWriter:
        return self.writer(*self.checks(origin), self.job.staging, piece)

    def plan(self) -> Sequence[Piece]:
        return [Piece(part, self.new_writer(part.origin, number)) for number, part in enumerate(self.parts)]

    def arrange(self, splits: Mapping[str, Sequence[Entry]]) -> Files:
        raise NotImplementedError

    def finish(self) -> Publication:
        job, splits = self.job, self._entries_by_split()
        self.images = {split: len(entries) for split, entries in splits.items()}
        files = self.arrange(splits)
        self.report_classes_not_in_val([_classes_in(splits.get(name, ())) for name in self.splits.values()])
        shared = {name for name in self.class_files if self.earlier_files.get(name)}
        facts = self.inventory.after(list(self.splits.values()), job.inputs.set_aside)
        facts.dataset = self._stated(files)
        publication = self.with_inventory(files, self.outdates(files), facts, renewed=shared)
        job.report.details |= {"output": job.folder, "layout": self.name}
        self.add_notes(files)
        return publication

    def outdates(self, files: Files) -> inventory.NameTest:
        return self.belongs_to_these_splits

    def add_notes(self, files: Files) -> None:
        report = self.job.report
        lost = {
            title: self.counts[name] for name, title in DETAILS.items() if self.counts[name] and name not in self.holds
        }
        if lost:
            what = ", ".join(f"the {title} of {plural(count, 'object')}" for title, count in lost.items())
            report.notes.append(f"These have no place in the output, and are left out: {what}.")
        if empty := [split for split in self.splits.values() if split not in self.images]:
            report.notes.append(f"No image is left of these splits: {some_of(empty)}.")
        report.details |= {"splits": self.images, "not_carried": lost}
        report.next_command = self.audit_command(self.job.folder)

    def where(self, split: str) -> str:
        """The file or folder to give to a trainer, for the summary."""
        return split

    def summary(self) -> Iterable[tuple[str, str]]:
        for split, count in self.images.items():
            yield split, f"{storage.join(self.job.folder, self.where(split))} ({plural(count, 'image')})"

    def _stated(self, files: Files) -> inventory.Stated | None:
        """None if the folder is to hold more than one dataset, or labels that its layout does not show."""
        before = self.inventory.dataset if self.staying_files else inventory.Stated(self.name, str(self.task))
        names = {spelling: name for name, spelling in self._spellings.items() if spelling != name}
        if names:
            pairs = (f"{quoted(name)} as {quoted(spelling)}" for spelling, name in names.items())
            note = f"These classes are spelled in another way on the disk: {some_of(pairs)}."
            self.job.note(f"{note} recordkit reads them back under their own names.")
        is_plain = self.task in CLASS_TASKS and not any(storage.name(name) == LABEL_LIST for name in files)
        if before is None or (before.format, before.task) != (self.name, self.task) or not is_plain:
            return None
        splits = [split for split in before.splits if split not in self.replaced_splits]
        splits += [self.below(split).rstrip("/") for split in self.images]
        return replace(before, splits=splits, names=before.names | names)

    def _entries_by_split(self) -> dict[str, list[Entry]]:
        """The staged images of each split, completed with their record numbers."""
        splits: dict[str, list[Entry]] = defaultdict(list)
        unwritten: set[str] = set()
        for written in self.written:
            origin, staged = written.piece.part.origin, written.receipt
            for entry in staged.entries:
                record = None if entry.record is None else entry.record + written.first_record
                splits[self.splits[self.split_of(origin)]].append(entry._replace(record=record))
            keys = origin.schema.keys if origin.schema else {}
            unwritten |= staged.keys - {key for role, key in keys.items() if role not in self.unwritten_roles}
            self.counts.update(staged.counts)
        if lost := sorted(unwritten - DERIVED_KEYS):
            self.job.note(f"These features have no place in the export: {some_of(lost, shown=12)}.")
        return splits


def require_task(origin: Origin, tasks: Collection[str], target: str) -> None:
    if origin.task is None:
        raise UsageError(f"{origin.path} holds no images under a known schema; `recordkit show` prints it")
    if origin.task not in tasks:
        cause = f"{origin.path} is read as {origin.task} data, which --to {target} cannot hold"
        raise UsageError(f"{cause}; use {_OTHER_TARGETS[origin.task]}")


def _classes_in(entries: Iterable[Entry]) -> set[ClassKey]:
    keys = {key for entry in entries for key in (entry.label, *(key for key, _ in entry.annotations))}
    return keys - {(None, None)}
