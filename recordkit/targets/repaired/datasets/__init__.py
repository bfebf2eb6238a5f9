"""A mended copy of COCO, VOC or YOLO datasets, in their own format and layout. `repair` writes it."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from recordkit import storage
from recordkit.core.errors import MissingFileError, UsageError
from recordkit.core.findings import Finding, place_of
from recordkit.core.sample import Defect, Location, Sample
from recordkit.core.text import plural, some_of
from recordkit.layout import inventory
from recordkit.rules import catalog
from recordkit.rules.annotation_files.faults import AnnotationOrphan
from recordkit.rules.images.content import ImageFormatMismatch
from recordkit.sources.coco import COCO
from recordkit.sources.dataset import files_of, location
from recordkit.sources.parts import SAMPLES_PER_PART, SampleList, batches, map_each
from recordkit.sources.voc import VOC
from recordkit.sources.yolo import YOLO
from recordkit.targets.repaired.datasets.coco import CocoEditor
from recordkit.targets.repaired.datasets.decisions import Decision, DecisionWriter
from recordkit.targets.repaired.datasets.editor import Copy, Editor, Judged
from recordkit.targets.repaired.datasets.tree import Tree
from recordkit.targets.repaired.datasets.voc import VocEditor
from recordkit.targets.repaired.datasets.yolo import YoloEditor
from recordkit.targets.repaired.plan import RepairPlan, repair_policy
from recordkit.targets.target import Files, Job, Piece, Publication, Target

EDITORS: dict[str, type[Editor]] = {COCO.name: CocoEditor, VOC.name: VocEditor, YOLO.name: YoloEditor}
"""The editor of each format that `repair` can write, by the name of its source."""

_COPY_BLOCK = 8 << 20


class RepairedDataset(Target):
    name = "dataset copies"
    salvages = True
    copies_unread_files = True

    def __init__(self, job: Job, make_plan: Callable[[], RepairPlan], output: str) -> None:
        """`output` is the folder that the user named, which a dry run does not write to."""
        super().__init__(job)
        self._make_plan, self._output, self._datasets = make_plan, storage.full_path(output), job.inputs.datasets
        self._editors = [EDITORS[dataset.source](dataset) for dataset in self._datasets]
        self._tree = Tree(job.inputs.paths, self._datasets, [editor.folder_for_strays for editor in self._editors])
        self._companions = [storage.full_path(path) for editor in self._editors for path in editor.companions()]
        for path in self._companions:
            if self._tree.name_of(path) is None:
                self._tree.adopt(storage.parent(path), "lists")
        used = [path for sample in self._samples() for path in files_of(sample)]
        for folder in {self._tree.root, *map(storage.parent, used)}:
            if storage.contains(output, folder):
                raise UsageError(f"the output {output} holds the input {folder}; choose another folder")
        self._files = {*map(storage.full_path, used), *self._companions, *self._files_of_whole_folders()}

    def replaced(self) -> Sequence[str]:
        if not storage.is_folder(self.job.folder) or not (present := storage.walk(self.job.folder)):
            return []
        return sorted(name for name in map(self._tree.name_of, self._files) if name and name in present)

    def plan(self) -> Sequence[Piece]:
        self._plan = plan = self._make_plan()
        for position, sample in enumerate(self._samples()):
            sample.key = position
        unwanted, pieces = self._positions_of(plan.unwanted), list[Piece]()
        for dataset, editor in zip(self._datasets, self._editors, strict=True):
            editor.refuse_unfit(plan.edits)
            # An image keeps its name, so saving it anew could not make its extension true.
            leave = plan.fixes.leave | {ImageFormatMismatch.name}
            fixes = dataclasses.replace(plan.fixes, as_found=True, leave=leave)
            for split, samples in dataset.splits.items():
                origin = dataset.origin(split)
                for batch in batches(samples, SAMPLES_PER_PART):
                    refused = {key: unwanted[key] for key in (sample.key or 0 for sample in batch) if key in unwanted}
                    policy = repair_policy(plan.policy, origin, plan.edits)
                    writer = DecisionWriter(policy, fixes, self.job.staging, len(pieces), refused)
                    pieces.append(Piece(SampleList(origin, batch), writer))
        return pieces

    def finish(self) -> Publication:
        job = self.job
        decisions = {key: decision for written in self.written for key, decision in written.receipt.items()}
        copy, images = self._edited_copy(decisions)
        staged = images | self._stage_as_they_are(sorted(copy.files - images.keys() - copy.contents.keys()))
        by_path: Files = {path: staged[path] for path in sorted(copy.files & staged.keys())}
        by_path |= copy.contents
        for path in self._companions:  # What describes the dataset appears last.
            if path in by_path:
                by_path[path] = by_path.pop(path)
        files = {self._tree.name_of(path) or "": file for path, file in by_path.items()}
        job.report.notes += copy.notes
        job.report.details |= {"edited": len(copy.edited), "copies": self._paths_of_the_copies()}
        return self.with_inventory(files, inventory.in_folders_of(files))

    def _samples(self) -> Iterator[Sample]:
        return (sample for dataset in self._datasets for sample in dataset.samples())

    def _files_of_whole_folders(self) -> set[str]:
        """A folder is copied with all that is in it, but for the output if that lies inside."""
        listings = map(storage.walk, set(self._tree.whole_folders))
        files = (file for listing in listings for file in listing.values() if file.stamp != storage.DANGLING)
        return {file.path for file in files if not storage.is_below(self._output, file.path)}

    def _positions_of(self, unwanted: Sequence[Finding]) -> dict[int, Defect]:
        """An image that several lists name has the same place in each. Of those, it is the later ones that go."""
        if not unwanted:
            return {}
        positions: dict[Location, list[int]] = defaultdict(list)
        for sample in self._samples():
            positions[catalog.as_reported(location(sample))].append(sample.key or 0)
        return {
            positions[place_of(finding)].pop(): Defect(finding.rule, finding.message, other=finding.other)
            for finding in unwanted
            if positions[place_of(finding)]
        }

    def _edited_copy(self, decisions: dict[int, Decision]) -> tuple[Copy, dict[str, str]]:
        """The copy, and the staged file of each image that stays."""
        judged = [
            [Judged(split, s, decisions.get(s.key or 0)) for split, samples in dataset.splits.items() for s in samples]
            for dataset in self._datasets
        ]
        copy, images = Copy(self._tree, self.job.folder, self._plan, set(self._files)), {}
        strays = (located for dataset in self._datasets for located in dataset.defects)
        gone = {storage.full_path(place.file) for place, defect in strays if defect.rule == AnnotationOrphan.name}
        needed = set(self._companions)
        for _, sample, decision in itertools.chain(*judged):
            (needed if decision else gone).update(map(storage.full_path, files_of(sample)))
            if decision and sample.image_file:
                images[storage.full_path(sample.image_file.path)] = decision.staged
            if decision and (decision.changes_objects or decision.has_new_image):
                copy.edited.add(sample.key)
        copy.files -= gone - needed
        for editor, of_dataset in zip(self._editors, judged, strict=True):
            editor.edit(of_dataset, copy)
        return copy, images

    def _stage_as_they_are(self, paths: list[str]) -> dict[str, str]:
        storage.make_folder(storage.join(self.job.staging, "files"))
        staged = {path: f"files/{number}" for number, path in enumerate(paths)}
        copy = functools.partial(_copy_file, self.job.staging)
        are_there = map_each(self.job.runner, copy, list(staged.items()), "Copying files", SAMPLES_PER_PART)
        if lost := [path for path, is_there in zip(staged, are_there, strict=True) if not is_there]:
            self.job.note(f"{plural(len(lost), 'file')} vanished meanwhile: {some_of(lost)}.")
        return {path: staged[path] for path in staged.keys() - set(lost)}

    def _paths_of_the_copies(self) -> list[str]:
        """What to audit: the copies of the folders that were named, and of the datasets outside those."""
        whole = self._tree.whole_folders
        alone = [
            d.path
            for d in self._datasets
            if not any(storage.is_below(folder, storage.full_path(d.path)) for folder in whole)
        ]
        names = dict.fromkeys(self._tree.name_of(path) or "." for path in [*whole, *alone])
        return [storage.join(self.job.folder, name) for name in names]


def _copy_file(staging: str, path_and_name: tuple[str, str]) -> bool:
    """Copy a file into the staging folder, and return whether it is still there."""
    path, name = path_and_name
    with contextlib.suppress(MissingFileError):
        if stored := storage.stat(path):
            reader = storage.RangeReader(stored)
            with storage.open_output(storage.join(staging, name), stored.size) as write:
                for start in range(0, stored.size, _COPY_BLOCK):
                    write(reader.read(start, _COPY_BLOCK))
            return True
    return False
