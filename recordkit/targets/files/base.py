"""What those targets share. Workers stage the images under numbers, and the driver then gives them their names."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.sample import ClassKey, Size
from recordkit.core.text import some_of
from recordkit.images.probe import SUFFIXES
from recordkit.layout import inventory
from recordkit.options.shared import OVERWRITE
from recordkit.rules.boxes.coordinates import BoxNotFinite
from recordkit.rules.images.content import ImageMissing, ImageUndecodable
from recordkit.rules.policy import Fixes, Policy
from recordkit.rules.rule import Rule
from recordkit.schemas.roles import KEYPOINT, SHA256_KEY
from recordkit.targets.files.classes import Classes
from recordkit.targets.target import Job, Mended, Piece, Publication, Stream, Target, Writer

# These say nothing that the image or the exported labels do not.
_DERIVED_KEYS = {SHA256_KEY, "image/shape", "image/channels", "image/colorspace", KEYPOINT + "num", KEYPOINT + "text"}


class Entry(NamedTuple):
    """A staged image, and what its annotation needs."""

    staged: str
    record: int | None
    name: str | None
    image_id: str | None
    suffixes: tuple[str, ...]
    """Those that are true of the image's format."""
    size: Size
    label: ClassKey
    vector: list[float] | None
    annotations: list[tuple[ClassKey, Any]]
    """Each object's class, and the rest of it in the target's form."""


@dataclass
class Staged:
    entries: list[Entry] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)
    """Every feature key that the records had."""
    keypoint_names: dict[ClassKey, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class ImageWriter(Writer):
    staging: str
    piece: int

    def rules(self) -> Sequence[Rule]:
        """An image is written as it is, damaged or not. These leave nothing to write."""
        return ImageMissing(), BoxNotFinite()

    def annotations(self, mended: Mended, stream: Stream, staged: Staged) -> list[tuple[ClassKey, Any]]:
        return []

    def write(self, stream: Stream) -> Staged:
        staged = Staged()
        storage.make_folder(storage.join(self.staging, str(self.piece)))
        for mended in stream:
            sample, picture, place = mended.sample, mended.inspection.picture, mended.record.place
            if sample.objects is not None and picture.frame is None:  # Boxes cannot be scaled without a size.
                stream.refuse(next(iter(ImageUndecodable().check(mended.inspection)), _NO_SIZE))
                continue
            name = f"{self.piece}/{len(staged.entries)}"
            storage.write_bytes(storage.join(self.staging, name), sample.image or b"")
            suffixes = SUFFIXES.get(picture.info.format, ()) if picture.info else ()
            label, annotations = (sample.label, sample.label_name), self.annotations(mended, stream, staged)
            staged.entries.append(
                Entry(
                    name,
                    place.record,
                    sample.name,
                    sample.image_id,
                    suffixes,
                    mended.size,
                    label,
                    sample.vector,
                    annotations,
                )
            )
            staged.keys.update(mended.record.features or ())
        return staged


_NO_SIZE = ImageUndecodable().defect("its pixels are raw, and the record states no size")


class LooseFiles(Target):
    """Several splits get a folder each."""

    options = (OVERWRITE,)
    allows_any_loss = True
    writer: ClassVar[type[ImageWriter]] = ImageWriter
    holds_boxes: ClassVar[bool]
    unwritten_roles: ClassVar[tuple[str, ...]] = ("difficult", "truncated", "view")

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        if job.inputs.datasets:
            raise UsageError(
                f"{job.inputs.datasets[0].path} is a dataset; --to {self.name} takes shards and .rec files"
            )
        self.ranges = job.inputs.byte_ranges()
        for origin in (part.origin for part in self.ranges):
            if origin.task is None:
                raise UsageError(f"{origin.path} holds no images under a known schema; `recordkit show` prints it")
            if (origin.task == "detection") != self.holds_boxes:
                raise UsageError("only some of these files hold detection data; export the two kinds apart")
        self.keypoint_names: dict[ClassKey, list[str]] = {}

    def plan(self) -> Sequence[Piece]:
        policy, fixes = Policy(decode=False, masks="ignored"), Fixes(change_images=False, as_found=True)
        return [
            Piece(part, self.writer(policy.for_origin(part.origin), fixes, self.job.staging, number))
            for number, part in enumerate(self.ranges)
        ]

    def arrange(self, entries: Sequence[Entry], classes: Classes) -> dict[str, str | bytes]:
        """The files of one split: for each name, the staged image or the content."""
        raise NotImplementedError

    def finish(self) -> Publication:
        job, splits = self.job, self._entries_by_split()
        classes = self._classes([entry for entries in splits.values() for entry in entries])
        files: dict[str, str | bytes] = {}
        for split, entries in splits.items():
            below = f"{split}/" if len(splits) > 1 else ""
            files |= {below + name: staged for name, staged in self.arrange(entries, classes).items()}
        replaced = inventory.add_to(files, job.folder, job.staging, job.settings[OVERWRITE])
        tops = {name.partition("/")[0] for name in files}
        if others := [name for name in storage.list_folder(job.folder) if name not in tops]:
            job.report.notes.append(f"{job.folder} also holds, from before: {some_of(others, len(others))}.")
        job.report.details |= {"output": job.folder, "layout": self.name}
        return Publication(files, replaced)

    def _entries_by_split(self) -> dict[str, list[Entry]]:
        """With what only the whole file tells: each record's number, and the names of its classes."""
        splits: dict[str, list[Entry]] = defaultdict(list)
        unwritten: set[str] = set()
        for part, written in zip(self.ranges, self.written, strict=True):
            names, staged = self.job.inputs.class_names(part.file), written.receipt
            for entry in staged.entries:
                annotations = [
                    (_named(key, names) if key != (None, None) else (None, "unnamed"), rest)
                    for key, rest in entry.annotations
                ]
                record = None if entry.record is None else entry.record + written.first_record
                splits[part.origin.split or "other"].append(
                    entry._replace(record=record, label=_named(entry.label, names), annotations=annotations)
                )
            keys = self.job.inputs.schemas[part.file.path].keys
            unwritten |= staged.keys - {key for role, key in keys.items() if role not in self.unwritten_roles}
            self.keypoint_names |= {_named(key, names): points for key, points in staged.keypoint_names.items()}
        if lost := sorted(unwritten - _DERIVED_KEYS):
            self.job.report.notes.append(f"These features have no place in the export: {some_of(lost, len(lost), 12)}.")
        return splits

    def _classes(self, entries: Sequence[Entry]) -> Classes:
        first = self.ranges[0]
        if self.holds_boxes:
            counts, first_label = (
                Counter(key for entry in entries for key, _ in entry.annotations),
                first.origin.first_label,
            )
        else:
            counts, first_label = Counter(entry.label for entry in entries), None
        classes = Classes(counts, self.job.inputs.class_names(first.file), first_label)
        self.job.report.notes += classes.notes
        return classes


def _named(key: ClassKey, names: Mapping[int, str]) -> ClassKey:
    label, name = key
    return label, name if name or label is None else names.get(label)
