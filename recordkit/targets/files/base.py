"""The base of the targets that write loose files. Workers stage images under numbers, and the driver names them."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import ClassVar

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.sample import ClassKey
from recordkit.core.text import plural, some_of
from recordkit.layout import inventory
from recordkit.layout.given_labels import read_given
from recordkit.options.shared import OVERWRITE
from recordkit.rules.policy import Fixes, Policy
from recordkit.schemas.batch import Origin
from recordkit.sources.dataset import ReadOptions
from recordkit.targets.checks import checks_for
from recordkit.targets.files.names import UniqueNames
from recordkit.targets.files.numbering import ClassIds, pinned_numbering
from recordkit.targets.files.writer import PROPERTIES, Entry, ImageWriter
from recordkit.targets.options import LABEL_MAP
from recordkit.targets.payloads import DERIVED_KEYS
from recordkit.targets.split_names import series_names
from recordkit.targets.target import Job, Piece, Publication, Target

Files = dict[str, str | bytes]
"""For each name in the output, the staged file or the content."""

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
    writer: ClassVar[type[ImageWriter]] = ImageWriter
    holds: Collection[str] = ()
    """Those of PROPERTIES that the format has a place for."""
    class_files: ClassVar[Collection[str]] = ()
    """The files that all splits share. A run that adds a split brings them up to date without --overwrite."""
    unwritten_roles: ClassVar[Collection[str]] = ()
    """The roles of features that are left out without being counted among PROPERTIES."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.parts = job.inputs.parts()
        self.origins = list({id(part.origin): part.origin for part in self.parts}.values())
        for origin in self.origins:
            self.require_fit(origin)
        self.task = self.origins[0].task if self.origins else None
        unique, names = UniqueNames(), series_names(dict.fromkeys(map(self.split_of, self.origins)), job.settings)
        self.splits = {split: unique.take(name) for split, name in names.items()}
        """The name in the output of each split of the input."""
        self.earlier_files = inventory.written_in(job.folder)
        self.counts: Counter[str] = Counter()
        self.keypoint_names: dict[ClassKey, list[str]] = {}
        self._images: dict[str, int] = {}

    @classmethod
    def read_options(cls, asked: ReadOptions) -> ReadOptions:
        """What the format cannot hold is read too, so that the report can name it."""
        return dataclasses.replace(asked, masks=True, keypoints=True)

    def require_fit(self, origin: Origin) -> None:
        require_task(origin, self.tasks, self.name)

    def split_of(self, origin: Origin) -> str:
        return origin.split_name or "train"

    def belongs_to_these_splits(self, name: str) -> bool:
        """Whether a file of an earlier run is outdated by this one."""
        return name.partition("/")[0] in self.splits.values()

    def replaced(self) -> Sequence[str]:
        return list(filter(self.belongs_to_these_splits, self.earlier_files))

    def checks(self, origin: Origin) -> tuple[Policy, Fixes]:
        policy, fixes = checks_for(self.job.settings, origin)
        # Keypoints that are written must be sound, which the rule demands of a source once it is given their number.
        points = self._most_keypoints if "keypoints" in self.holds and policy.is_source else None
        masks = "where present" if "masks" in self.holds or origin.task == "segmentation" else "ignored"
        policy = dataclasses.replace(policy, masks=masks, keypoints=points)  # type: ignore[arg-type]
        return policy, dataclasses.replace(fixes, draw_masks=False)

    def new_writer(self, origin: Origin, piece: int) -> ImageWriter:
        return self.writer(*self.checks(origin), self.job.staging, piece)

    def plan(self) -> Sequence[Piece]:
        return [Piece(part, self.new_writer(part.origin, number)) for number, part in enumerate(self.parts)]

    def arrange(self, splits: Mapping[str, Sequence[Entry]]) -> Files:
        raise NotImplementedError

    def finish(self) -> Publication:
        job, splits = self.job, self._entries_by_split()
        files = self.arrange(splits)
        self._images = {split: len(entries) for split, entries in splits.items()}
        self.report_classes_not_in_val([_classes_in(splits.get(name, ())) for name in self.splits.values()])
        shared = {name for name in self.class_files if self.earlier_files.get(name)}
        is_outdated = self.outdates(files)
        replaced = inventory.add_to(files, job.folder, job.staging, job.settings[OVERWRITE], is_outdated)
        job.report.details |= {"output": job.folder, "layout": self.name}
        self.add_notes(files)
        return Publication(files, [name for name in replaced if name not in shared or name not in files])

    def outdates(self, files: Files) -> inventory.NameTest:
        return self.belongs_to_these_splits

    def add_notes(self, files: Files) -> None:
        report = self.job.report
        lost = [name for name in PROPERTIES if self.counts[name] and name not in self.holds]
        if lost:
            what = ", ".join(f"the {name} of {plural(self.counts[name], 'object')}" for name in lost)
            report.notes.append(f"These have no place in the output, and are left out: {what}.")
        if empty := [split for split in self.splits.values() if split not in self._images]:
            report.notes.append(f"No image is left of these splits: {some_of(empty, len(empty))}.")
        report.details |= {"splits": self._images, "not_carried": {name: self.counts[name] for name in lost}}
        report.next_command = self.audit_command(self.job.folder)

    def where(self, split: str) -> str:
        """The file or folder to give to a trainer, for the summary."""
        return split

    def summary(self) -> Iterable[tuple[str, str]]:
        for split, count in self._images.items():
            yield split, f"{storage.join(self.job.folder, self.where(split))} ({plural(count, 'image')})"

    def known_classes(self) -> list[ClassKey]:
        """The classes that the inputs list, whether they occur or not."""
        inputs = self.job.inputs
        keys: list[ClassKey] = [key for origin in self.origins for key in inputs.names_of(origin).items()]
        return keys + [(None, c.name) for dataset in inputs.datasets for c in dataset.categories if c.id is None]

    def number_classes(
        self, splits: Mapping[str, Sequence[Entry]], earlier: Mapping[int, str], first: int, allows_gaps: bool
    ) -> ClassIds:
        """The ids of the objects' classes in a format that counts from `first`. `earlier` are those in the output."""
        entries = (entry for members in splits.values() for entry in members)
        used = list(dict.fromkeys(key for entry in entries for key, _ in entry.annotations))
        if (given := self.job.settings[LABEL_MAP]) is not None:
            classes = pinned_numbering(used, read_given(given).names, earlier, first, allows_gaps)
        else:
            keys = [*self.known_classes(), *used]
            is_from_zero = any(label == 0 for label, _ in keys) or (not allows_gaps and not self.origins[0].first_label)
            first_of_input = 0 if is_from_zero else 1
            classes = ClassIds(keys, first - first_of_input, earlier, first, allows_gaps)
        self.job.report.notes += classes.notes
        return classes

    @functools.cached_property
    def _most_keypoints(self) -> int | None:
        samples = (s for dataset in self.job.inputs.datasets for members in dataset.splits.values() for s in members)
        return max((len(t.keypoints or ()) // 3 for s in samples for t in s.objects or ()), default=0) or None

    def _entries_by_split(self) -> dict[str, list[Entry]]:
        """The staged images of each split, completed with their record numbers and the names of their classes."""
        splits: dict[str, list[Entry]] = defaultdict(list)
        unwritten: set[str] = set()
        for written in self.written:
            origin, staged = written.piece.part.origin, written.receipt
            names = self.job.inputs.names_of(origin)
            for entry in staged.entries:
                annotations = [
                    (_named(key, names) if key != (None, None) else (None, "unnamed"), rest)
                    for key, rest in entry.annotations
                ]
                record = None if entry.record is None else entry.record + written.first_record
                splits[self.splits[self.split_of(origin)]].append(
                    entry._replace(record=record, label=_named(entry.label, names), annotations=annotations)
                )
            keys = origin.schema.keys if origin.schema else {}
            unwritten |= staged.keys - {key for role, key in keys.items() if role not in self.unwritten_roles}
            self.keypoint_names |= {_named(key, names): points for key, points in staged.keypoint_names.items()}
            self.counts.update(staged.counts)
        if lost := sorted(unwritten - DERIVED_KEYS):
            self.job.report.notes.append(f"These features have no place in the export: {some_of(lost, len(lost), 12)}.")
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


def _named(key: ClassKey, names: Mapping[int, str]) -> ClassKey:
    label, name = key
    return label, name if name or label is None else names.get(label)
