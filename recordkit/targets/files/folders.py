"""A folder for each class. Segmentation data gets one folder of images and one of masks."""

from __future__ import annotations

import dataclasses
import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from recordkit import storage
from recordkit.core.text import some_of, whole_number
from recordkit.images.encode import encode_png
from recordkit.schemas.batch import Origin
from recordkit.sources.image_list import LABEL_LIST
from recordkit.targets.files.base import Files, LooseFiles
from recordkit.targets.files.classes import Classes
from recordkit.targets.files.export import Export
from recordkit.targets.files.names import UniqueNames
from recordkit.targets.files.numbering import ClassIds
from recordkit.targets.files.segmentation import changed_ids, class_pixels, mask_classes
from recordkit.targets.files.writer import Entry, ImageWriter, Staged
from recordkit.targets.split_names import NAME
from recordkit.targets.target import Mended

_MASK_CLASSES = "labels.txt"


class FolderWriter(ImageWriter):
    def mask(self, mended: Mended, staged: Staged) -> bytes | None:
        pixels = class_pixels(mended, self.mask_ids) if self.mask_ids else None
        return mended.sample.class_mask if pixels is None else encode_png(pixels)


class Folders(LooseFiles):
    name = "folders"
    options = (NAME,)
    tasks = ("classification", "segmentation", "regression", "unlabelled")
    writer = FolderWriter
    class_files = (_MASK_CLASSES,)

    def new_writer(self, origin: Origin, piece: int) -> ImageWriter:
        writer = super().new_writer(origin, piece)
        has_masks = origin.task == "segmentation" and not writer.fixes.as_found
        return dataclasses.replace(writer, mask_ids=changed_ids(self._mask_classes)) if has_masks else writer

    def arrange(self, splits: Mapping[str, Sequence[Entry]]) -> Files:
        if self.task == "segmentation":
            by_split = {split: images_and_masks(entries) for split, entries in splits.items()}
            lines = (f"{label}:{' '.join(name.split())}\n" for label, name in sorted(self._mask_classes.names.items()))
            shared: Files = {_MASK_CLASSES: text.encode()} if (text := "".join(lines)) else {}
            self.job.report.notes += self._mask_classes.notes
        else:
            classes, shared = self._classes_of(splits), {}
            by_split = {split: self.class_folders(entries, classes) for split, entries in splits.items()}
            self._note_absent_classes([name for split, files in by_split.items() for name in _below(split, files)])
        files = {name: file for split, own in by_split.items() for name, file in _below(split, own).items()}
        return files | shared

    def class_folders(self, entries: Sequence[Entry], classes: Classes) -> Files:
        unique = UniqueNames()
        unique.take(LABEL_LIST)
        folders = {label: unique.take(name) for label, name in sorted(classes.names.items())}
        unlabelled = unique.take("unlabelled")
        self._note_new_order(folders)
        taken: dict[str, UniqueNames] = defaultdict(UniqueNames)
        files = Files()
        for position, entry in enumerate(entries):
            folder = folders[classes.ids[entry.label]] if entry.label in classes.ids else unlabelled
            number = position if entry.record is None else entry.record
            files[f"{folder}/{taken[folder].take_for_image(entry.name, f'{number:08}', entry.suffixes)}"] = entry.staged
        if any(entry.vector and (len(entry.vector) > 1 or entry.label[0] is None) for entry in entries):
            self.job.report.notes.append(f"Labels that are more than a class are in {LABEL_LIST}.")
            rows = ([*map(repr, entry.vector or [0]), name] for entry, name in zip(entries, files, strict=True))
            files[LABEL_LIST] = "".join("\t".join([str(index), *row]) + "\n" for index, row in enumerate(rows)).encode()
        return files

    @functools.cached_property
    def _other_splits(self) -> list[str]:
        """The files of earlier runs that stay."""
        return [name for name in self.earlier_files if "/" in name and not self.belongs_to_these_splits(name)]

    @functools.cached_property
    def _mask_classes(self) -> ClassIds:
        earlier = storage.join(self.job.folder, _MASK_CLASSES) if self._other_splits else None
        return mask_classes(self.known_classes(), earlier)

    def _classes_of(self, splits: Mapping[str, Sequence[Entry]]) -> Classes:
        """The folder of a class without a name is its id, spelled with as many digits as in the earlier splits."""
        labels = Counter(entry.label for entries in splits.values() for entry in entries)
        classes = Classes(labels, {}, None)
        self.job.report.notes += classes.notes
        numbers = [folder for name in self._other_splits if whole_number(folder := name.split("/")[1]) is not None]
        if numbers:
            for label, name in labels:
                if name is None and label is not None:
                    classes.names[classes.ids[label, name]] = f"{label:0{min(map(len, numbers))}}"
        return classes

    def _note_new_order(self, folders: Mapping[int, str]) -> None:
        """`folders` are those of the classes, by their ids in ascending order."""
        note = "Loaders number class folders in the order of their names, which is not the order of the input's ids."
        if list(folders.values()) != sorted(folders.values()) and note not in self.job.report.notes:
            self.job.report.notes.append(note)

    def _note_absent_classes(self, names: Iterable[str]) -> None:
        by_split = defaultdict(set)
        for split, folder, *rest in (name.split("/") for name in [*names, *self._other_splits]):
            by_split[split].update([folder] * len(rest))
        every = set().union(*by_split.values())
        for split, folders in by_split.items():
            if absent := sorted(every - folders):
                self.job.report.notes.append(
                    f"{split} has no folder for {some_of(absent, len(absent))}. A loader that numbers the folders of "
                    "each split by itself, as torchvision's ImageFolder does, would give its classes other ids."
                )


class ClassFolderFiles(Export, Folders):
    """What `export` writes for images without boxes."""

    def files_of_split(self, entries: Sequence[Entry], classes: Classes) -> Files:
        return images_and_masks(entries) if self.task == "segmentation" else self.class_folders(entries, classes)

    def summary(self) -> Iterable[tuple[str, str]]:
        return [("images, masks" if self.task == "segmentation" else "class folders", self.job.folder)]


def images_and_masks(entries: Sequence[Entry]) -> Files:
    unique, files = UniqueNames(), Files()
    for position, entry in enumerate(entries):
        stem, suffix = unique.take_stem(entry.name, f"{position:08}", entry.suffixes)
        files[f"images/{stem}{suffix}"] = entry.staged
        if entry.mask:
            files[f"masks/{stem}.png"] = entry.mask
    return files


def _below(split: str, files: Files) -> Files:
    return {f"{split}/{name}": file for name, file in files.items()}
