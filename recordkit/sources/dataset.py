"""A dataset in files of its own, once it has been read: its samples by split, still without their images."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from recordkit import storage
from recordkit.core.sample import Defect, Location, Object, Sample, StoredFile
from recordkit.core.text import some_of
from recordkit.layout.labelmap import LabelMap
from recordkit.layout.splits import choose_split, role_of
from recordkit.schemas.batch import Origin
from recordkit.schemas.schema import Task

if TYPE_CHECKING:
    from recordkit.sources.source import Source


class Category(NamedTuple):
    id: int | None
    """The id that the source gives the class, or None if it gives only a name."""
    name: str
    keypoints: tuple[str, ...] = ()
    colour: int | None = None
    """What stands for the class in colour masks, as 0xRRGGBB, if the dataset says so."""


@dataclass
class Dataset:
    path: str
    splits: dict[str, list[Sample]]
    categories: list[Category]
    shift: int = 0
    """The number to add to the categories' ids so that they count from 1."""
    task: Task | None = "detection"
    reader: Source = field(init=False)
    """The source that read it, which `Source.open` fills in."""
    flipped_keypoints: list[int] = field(default_factory=list)
    """Which keypoint each one becomes when the image is mirrored, if the dataset says so."""
    defects: list[tuple[Location, Defect]] = field(default_factory=list)
    """The defects that belong to no sample, such as an annotation without an image."""
    notes: list[str] = field(default_factory=list)
    image_advice: str | None = None
    """Where the images seem to be, if they are not where they were looked for."""
    listings: dict[str, storage.Listing] = field(default_factory=dict)
    """The folders that were searched. Their images that no sample uses are reported as passed over."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why a file is passed over, by its path, in case no sample uses it."""
    tolerated: Callable[[bool], Iterable[tuple[Location, Defect]]] | None = None
    """Gives what the reader forgave and the format's usual trainer would not. Only an audit calls it, with whether
    --trainer names that trainer."""

    @property
    def source(self) -> str:
        return self.reader.name

    def origin(self, split: str) -> Origin:
        label_map = LabelMap({category.id: category.name for category in self.categories if category.id is not None})
        series = f"{self.path} ({split})"
        return Origin(
            self.path,
            series,
            role_of(split),
            self.task,
            1 - self.shift,
            label_map,
            source=self.source,
            split_name=split,
            noticed=self.reader.notices,
            has_made_up_ids=self.reader.makes_up_class_ids,
            repeats_images=self.reader.repeats_images,
        )

    def samples(self) -> Iterator[Sample]:
        """The samples of all splits, in order."""
        return itertools.chain.from_iterable(self.splits.values())

    def add_defect(self, path: str, rule: str, message: str) -> None:
        self.defects.append((Location(path), Defect(rule, message)))

    def leave_out(self, samples: Iterable[Sample], reason: str) -> None:
        """Give the reason why these samples' files are passed over. It counts only for files that no split uses."""
        for sample in samples:
            if sample.image_file:
                self.left_out[sample.image_file.path] = reason
            if sample.annotation_file:
                self.left_out[sample.annotation_file] = reason

    def note_repeats(self, list_path: str, entries: Iterable[tuple[int, str]]) -> None:
        """Say so if a list of images, given as line numbers and what each line means, has an image more than once."""
        first_lines: dict[str, int] = {}
        repeats = [
            f"line {line} repeats line {first}"
            for line, image in entries
            if (first := first_lines.setdefault(image, line)) != line
        ]
        if repeats:
            self.notes.append(
                f"In {list_path}, {some_of(repeats, len(repeats), 3)}. recordkit takes each image once, "
                "but a trainer that reads this list takes it as often as it is listed."
            )

    def take_unlabelled_for_empty(self) -> None:
        """Count each image without an annotation file as one without objects, as `--keep-unlabelled` asks."""
        for sample in (sample for sample in self.samples() if sample.defects):
            others = tuple(defect for defect in sample.defects if defect.rule != "annotation-missing")
            if self.task == "detection" and others != sample.defects:
                sample.defects, sample.objects = others, []

    def image_folders(self) -> list[str]:
        """The folder of each split's first image, which every Ray node must see."""
        firsts = (next((s.image_file for s in samples if s.image_file), None) for samples in self.splits.values())
        return [storage.parent(file.path) for file in firsts if file]


@dataclass(frozen=True)
class ReadOptions:
    """What to read of a source."""

    images: str | None = None
    image_set: str | None = None
    masks: bool = False
    keypoints: bool = False
    task: Task | None = None
    """What the user asked for. It decides where a dataset has annotations of several kinds."""
    keep_unlabelled: bool = False
    """Whether an image without an annotation file counts as one without objects."""
    columns: str | None = None
    """The names of a CSV's columns, with commas between them."""
    split: str | None = None
    """The split of the annotation file that is read, as its name and its place among the others tell."""

    @property
    def wants_masks(self) -> bool:
        return self.masks or self.task == "segmentation"


def in_image_set(datasets: list[Dataset], image_set: str | None) -> list[Dataset]:
    """Leave out the splits that `--image-set` does not mean, and the datasets that have no other.

    They are judged together, since a folder may hold one for each split. Raises UsageError if no split is meant.
    """
    names = dict.fromkeys(name for dataset in datasets for name in dataset.splits)
    if image_set is None or not names:
        return datasets
    chosen = choose_split(names, image_set, some_of((dataset.path for dataset in datasets), len(datasets), 3))
    kept = [dataset for dataset in datasets if not dataset.splits or dataset.splits.keys() & chosen.keys()]
    for dataset in datasets:
        for name in dataset.splits.keys() - chosen.keys():
            dataset.leave_out(dataset.splits.pop(name), f"as not in the image set {image_set}")
        # Only the datasets that are kept report what was passed over.
        kept[0].listings = dataset.listings | kept[0].listings
        kept[0].left_out = dataset.left_out | kept[0].left_out
    return kept


def new_sample(name: str, annotation_file: str, image: StoredFile | None, missing: str) -> Sample:
    """`missing` says why there is no image, in case there is none."""
    return Sample(
        name=name,
        image_format=sys.intern(storage.suffix(image.path)[1:]) or None if image else None,
        annotation_file=annotation_file,
        image_file=image,
        defects=() if image else (Defect("image-missing", missing),),
    )


def unannotated(image: StoredFile, message: str) -> Sample:
    """The sample of an image for which no annotation was found."""
    sample = new_sample(storage.name(image.path), image.path, image, "")
    sample.defects = (Defect("annotation-missing", message),)
    return sample


def add_unreadable(sample: Sample, objects: list[Object], message: str, rule: str = "annotation-unreadable") -> None:
    """Keep the place of an object that cannot be read, so that it is counted, reported and dropped."""
    sample.defects += (Defect(rule, message, len(objects)),)
    objects.append(Object((math.nan,) * 4))


def files_of(sample: Sample) -> list[str]:
    """The paths of all files that a sample is made of."""
    paths = [file.path for file in (sample.image_file, sample.instance_map, sample.class_mask_file) if file]
    return [*paths, sample.annotation_file] if sample.annotation_file else paths


def location(sample: Sample) -> Location:
    """An image that lies inside its dataset's file, as verification faces do, has its number there."""
    path, number = sample.image_file.path if sample.image_file else None, sample.key if sample.image else None
    return Location(sample.annotation_file or "", None if path else number, None, sample.name, sample.image_id, path)
