"""A RecordIO pack for each split, with its index, its class names and `property`."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence

from recordkit import storage
from recordkit.classes.numbering import Numbering
from recordkit.containers.files import sniff
from recordkit.containers.names import index_path
from recordkit.core.errors import RecordkitError, UsageError
from recordkit.core.text import plural, printable
from recordkit.layout import inventory
from recordkit.layout.labelmap import LabelMap
from recordkit.layout.packs import class_names_path, packs_in, read_class_names
from recordkit.layout.splits import split_in, splits_of_records
from recordkit.options.option import Option, Settings
from recordkit.options.shared import KEEP_EMPTY
from recordkit.rules.annotation_files.faults import SplitMissing
from recordkit.rules.boxes.coordinates import NoBoxes
from recordkit.schemas.recognition import schema_of
from recordkit.sources.inputs import Inputs
from recordkit.targets.options import LABEL_MAP, SHUFFLE, VAL_BY
from recordkit.targets.payloads import describe_unwritten
from recordkit.targets.rec.joining import Joiner
from recordkit.targets.rec.pieces import PackPlanner
from recordkit.targets.split_names import file_names
from recordkit.targets.target import Files, Job, Piece, Publication, Target, Written

LAYOUT = Option(
    "layout",
    str,
    "plain",
    "insightface adds a header and identity records to a .rec.",
    choices=lambda: ("plain", "insightface"),
    topic="output",
)


class Pack(Target):
    name = "rec"
    suffix = ".rec"
    options = (LAYOUT, LABEL_MAP)
    keeps_records = True
    """Whether the records of a pack keep their headers, ids and keys where they can."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        is_insightface = job.settings[LAYOUT] == "insightface"
        if job.settings[SHUFFLE] and is_insightface:
            raise UsageError(
                "--shuffle makes a plain pack of images alone; the insightface layout keeps identities together"
            )
        if self.inputs.task == "segmentation":
            raise UsageError("a .rec has no place for class masks; --task detection makes a box of each region")
        if self.inputs.task in (None, "unlabelled") and not self.copies_records(self.inputs, job.settings):
            raise UsageError("a .rec holds images with their classes or boxes, and no known schema finds those here")
        names, seed = file_names(job.output, self.inputs.splits, self.suffix), None if is_insightface else job.seed
        self.packs = {
            split: Joiner(name, storage.join(job.staging, f"pack-{number}"), is_insightface, seed)
            for number, (split, name) in enumerate(names.items())
        }
        self.file_names = list(names.values())
        self.inventory = inventory.read(job.folder)
        pooled = set(file_names(job.output, self.inputs.pooled, self.suffix).values()) - set(self.file_names)
        self.outdated = sorted(pooled.union(self.inventory.cut_from(self.file_names)))

    @classmethod
    def copies_records(cls, inputs: Inputs, settings: Settings) -> bool:
        return not inputs.datasets and all(file.is_recordio for file in inputs.readable_files)

    def numbering(self) -> Numbering:
        return Numbering(0, LabelMap(self._classes_beside()), f"the packs in {self.job.folder}")

    def replaced(self) -> Sequence[str]:
        return self.existing(file for name in [*self.file_names, *self.outdated] for file in _files_of_pack(name))

    def plan(self) -> Sequence[Piece]:
        if split_in(self.file_names[0]):
            self.note_unlisted_neighbours([name for name in self._other_packs() if split_in(name)])
        planner = PackPlanner(self.job, self.keeps_records)
        return [
            piece for split, parts in self.inputs.splits.items() for piece in planner.plan(parts, self.packs[split])
        ]

    def collect(self, results: Iterable[Written]) -> None:
        for split, pieces in itertools.groupby(results, lambda written: written.split):
            self.packs[split].join(pieces)

    def finish(self) -> Publication:
        job, names, packs = self.job, self.inputs.classes.stored.names, [p for p in self.packs.values() if p.labels]
        for pack in packs:
            self._require_readable(pack)
        seen, highest = [piece for pack in packs for piece in pack.seen], max(pack.highest_label for pack in packs)
        labelled = [pack for pack in packs if max(pack.labels) >= 0]  # TFDS gives -1 to a whole test split.
        has_classes = highest >= 0 and (self.inputs.task == "detection" or all(min(p.labels) >= 0 for p in labelled))
        count = max([highest, *names]) + 1 if has_classes else None
        files, replaced = Files(), list(self.replaced())
        if count and names:
            for pack in packs:
                lines = (f"{printable(names.get(label, str(label)))}\n" for label in range(count or 0))
                files[class_names_path(pack.name)] = "".join(lines).encode()
        if (owner := self._owner_of_property(packs)) and has_classes and min(owner.labels) >= 0:
            sizes = {size for piece in owner.seen for size in piece.sizes}
            width, height = sizes.pop() if len(sizes) == 1 else (0, 0)
            files["property"] = content = f"{max(owner.labels) + 1},{height},{width}\n".encode()
            replaced += [] if self._inherits_property() else self.differing({"property": content})
        if (facts := self.inventory.after(self.file_names, self.inputs.set_aside)) != self.inventory:
            files[inventory.FILE_NAME] = facts.to_json()
        for pack in packs:
            files |= {index_path(pack.name, True): f"{storage.name(pack.path)}.idx", pack.name: storage.name(pack.path)}
        if job.settings[VAL_BY] == "class":  # A model's head is for the classes that it is trained on.
            highest = packs[0].highest_label
        self._describe(packs, count if self.inputs.task == "detection" or not count else highest + 1)
        job.report.notes += describe_unwritten({name for piece in seen for name in piece.unwritten}, "a .rec")
        if self.inputs.task == "detection" and any(dataset.reader.has_outlines for dataset in self.inputs.datasets):
            job.note("A .rec holds only boxes and classes, so no outline or keypoint is written.")
        return Publication(files, replaced)

    def summary(self) -> Iterator[tuple[str, str]]:
        details = self.job.report.details
        for pack in details["packs"]:
            count = f", {plural(pack['records'], 'record')}" if len(details["packs"]) > 1 else ""
            yield "pack", f"{pack['path']} ({details['layout']} layout{count})"
        if details["num_classes"]:
            yield "num_classes", str(details["num_classes"])

    def _require_readable(self, pack: Joiner) -> None:
        """Nothing in a pack says whether its labels are boxes, so readers go by the form of the first ones."""
        stored, has_labels = storage.stat(pack.path), self.inputs.task != "detection" or pack.highest_label >= 0
        if (
            stored
            and self.inputs.task
            and has_labels
            and schema_of(sniff(stored)).is_detection != (self.inputs.task == "detection")
        ):
            raise RecordkitError(
                f"Nothing was published: the first labels of {pack.name} would not be read as {self.inputs.task} data. "
                "Give all images labels of one form."
            )

    def _describe(self, packs: Sequence[Joiner], num_classes: int | None) -> None:
        job, report = self.job, self.job.report
        for name in (pack.name for pack in self.packs.values() if not pack.labels):
            job.find(SplitMissing().defect(f"no image is left for {name}, so it is not written"))
        if shortened := sum(piece.shortened for pack in packs for piece in pack.seen):
            report.notes.append(f"{plural(shortened, 'label')} had more than the identity, which alone is kept.")
        if job.settings[KEEP_EMPTY] and NoBoxes.name in report.findings.counts:
            report.notes.append("MXNet's ImageDetIter and GluonCV raise an error at an image without boxes.")
        paths = [job.output if p.name == storage.name(job.output) else storage.join(job.folder, p.name) for p in packs]
        report.details |= {
            "pack": paths[0],
            "packs": [{"path": path, "records": len(pack.labels)} for path, pack in zip(paths, packs, strict=True)],
            "layout": job.settings[LAYOUT],
            "num_classes": num_classes,
        }
        report.next_command = self.audit_command(*paths)

    def _other_packs(self) -> list[str]:
        """Those that stay in the folder."""
        return [name for name in packs_in(self.job.folder) if name not in (*self.file_names, *self.outdated)]

    def _classes_beside(self) -> dict[int, str]:
        """The longest list of classes among the other packs of the folder that are splits of the same data."""
        ours = {entry.name for entry in self.inputs.classes.all}
        known: dict[int, str] = {}
        for other in self._other_packs():
            theirs = read_class_names(storage.join(self.job.folder, other))
            if None not in splits_of_records([other, self.file_names[0]]).values() or ours & set(theirs.values()):
                known = max(known, theirs, key=len)
        return known

    def _owner_of_property(self, packs: Sequence[Joiner]) -> Joiner | None:
        """A folder has one `property`, which is its train.rec's or its only pack's."""
        names = {*self._other_packs(), *(pack.name for pack in packs)}
        return next((pack for pack in packs if pack.name == "train.rec" or names == {pack.name}), None)

    def _inherits_property(self) -> bool:
        """The first pack that we write into a folder has the `property` until train.rec comes."""
        packs = packs_in(self.job.folder)
        is_other = len(packs) == 1 and packs[0] not in self.file_names
        return is_other and bool(read_class_names(storage.join(self.job.folder, packs[0])))


class JoinedPack(Pack):
    """What `pack` writes: every record is made anew, and is numbered from 0."""

    keeps_records = False


def _files_of_pack(name: str) -> list[str]:
    return [name, index_path(name, True), class_names_path(name)]
