"""COCO JSON: one file, or a folder with a file for each split, which is read as one dataset."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Sequence

from msgspec.structs import replace

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.sample import StoredFile
from recordkit.core.text import Aside, quoted
from recordkit.layout import manifest
from recordkit.layout.splits import TRAIN_AND_VAL, split_in, splits_of_files
from recordkit.parallel import Runner
from recordkit.sources.coco import reader
from recordkit.sources.dataset import Category, Dataset, ReadOptions
from recordkit.sources.listings import files_in
from recordkit.sources.source import Source, start_of

_COCO_KEY = re.compile(rb'"(images|annotations|licenses)"\s*:\s*\[')


class Coco(Source):
    name = "coco"
    title = "COCO"
    has_outlines = True
    has_boxes_of_its_own = True
    converter = "coco2tfrecord"
    suffixes = (".json",)
    notices = frozenset(
        {"annotation-unreadable", "annotation-orphan", "ids-from-zero", "class-unnamed", "box-rotated"}
        | {"annotation-id-repeated", "annotation-id-type", "annotation-incomplete", "annotation-nonstandard"}
        | {"area-mismatch", "too-many-to-score", "label-unknown"}
    )

    def recognises(self, file: StoredFile) -> bool:
        return storage.name(file.path) != manifest.FILE_NAME

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        documents = [
            file.path
            for name, file in files.items()
            if storage.suffix(name) == ".json"
            and not storage.name(name).startswith(("captions_", "image_info_", "panoptic_"))
            and _COCO_KEY.search(start_of(file))
        ]
        # COCO's keypoint files list the same images again, most of them without a box.
        twins = {path.replace("instances_", "person_keypoints_") for path in documents if "instances_" in path}
        return [path for path in documents if path not in twins]

    def split_in_name(self, path: str) -> str | None:
        stem = storage.stem(path)
        if match := re.fullmatch(r"(?:instances|person_keypoints|image_info|stuff)_([\w.-]+)", stem):
            return match[1]
        words = [word for word in re.split(r"[\W_]+", stem) if split_in(word) or word == TRAIN_AND_VAL]
        return words[-1] if words else None

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        if storage.is_folder(path):
            return _read_folder(path, self.find(path, files_in(path)), options, runner)
        return reader.read(path, options, runner)


def _read_folder(path: str, files: Sequence[str], options: ReadOptions, runner: Runner) -> Dataset:
    """Classes are matched by name. Where the files disagree about an id, that of the training split counts."""
    if not files:
        raise UsageError(f"{path} is a folder without a COCO annotation file; name the file")
    splits = splits_of_files({file: COCO.split_in_name(file) for file in files}, [path])
    parts = [reader.read(file, dataclasses.replace(options, split=splits[file]), runner) for file in files]
    parts.sort(key=lambda part: split_in(next(iter(part.splits))) != "train")
    whole = Dataset(path, {}, [], shift=max(part.shift for part in parts))
    file_of_split: dict[str, str] = {}
    for part in parts:
        ((split, samples),) = part.splits.items()
        if (first := file_of_split.setdefault(split, part.path)) != part.path:
            raise UsageError(f"{first} and {part.path} both hold the split {quoted(split)}; name one of them")
        whole.splits[split] = samples
        whole.defects += part.defects
        whole.notes += [note for note in part.notes if note not in whole.notes]
        whole.listings |= part.listings
        whole.image_advice = whole.image_advice or part.image_advice
        _adopt_classes(part, whole)
    whole.tolerated = lambda is_stated: itertools.chain(*(p.tolerated(is_stated) for p in parts if p.tolerated))
    return whole


def _adopt_classes(part: Dataset, whole: Dataset) -> None:
    """Add a file's new classes to the dataset, and give its objects the dataset's ids."""
    ids = {category.name: category.id for category in whole.categories}
    taken = {label for label in ids.values() if label is not None}
    free = itertools.count(max([0, *taken, *(category.id or 0 for category in part.categories)]) + 1)
    for category in part.categories:
        if category.name not in ids:
            ids[category.name] = next(free) if category.id in taken else category.id
            whole.categories.append(Category(ids[category.name], category.name, category.keypoints))
    if any(ids[category.name] != category.id for category in part.categories):
        whole.notes.append(Aside(f"{part.path} numbers its classes in another way, so they are matched by name."))
        for sample in part.samples():
            if sample.objects:
                sample.objects = [replace(thing, label=ids.get(thing.name or "")) for thing in sample.objects]


COCO = Coco()
