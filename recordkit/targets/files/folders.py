"""A folder for each class. Segmentation data gets one folder of images and one of masks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from recordkit.core.text import Aside, some_of
from recordkit.layout import class_list
from recordkit.layout.labelmap import LabelMap
from recordkit.sources.image_list import LABEL_LIST
from recordkit.targets.files.base import LooseFiles
from recordkit.targets.files.names import UniqueNames, line_names
from recordkit.targets.files.writer import Entry
from recordkit.targets.split_names import NAME
from recordkit.targets.target import Files


class Folders(LooseFiles):
    name = "folders"
    options = (NAME,)
    tasks = ("classification", "segmentation", "regression", "unlabelled")
    class_files = (class_list.FILE_NAME,)

    def arrange(self, splits: Mapping[str, Sequence[Entry]]) -> Files:
        shared = Files()
        if self.task == "segmentation":
            by_split, take = {split: _images_and_masks(entries) for split, entries in splits.items()}, line_names()
            if names := {label: self.spelled(name, take) for label, name in self.classes.stored.names.items()}:
                shared[class_list.FILE_NAME] = class_list.to_text(LabelMap(names))
        else:
            folders = self._class_folders({entry.label[0] for entries in splits.values() for entry in entries})
            by_split = {split: self._images_by_class(entries, folders) for split, entries in splits.items()}
            self._note_absent_classes(f"{split}/{name}" for split, files in by_split.items() for name in files)
        files = {
            self.below(split) + name: file for split, of_split in by_split.items() for name, file in of_split.items()
        }
        return files | shared

    def _class_folders(self, labels: Collection[int | None]) -> dict[int | None, str]:
        """A class keeps the folder that it has in the earlier splits.

        That of a class without a name is its id, with zeros before it so that the folders sort as the ids do.
        """
        unique, stated = UniqueNames(), self.inventory.dataset
        earlier = {name.split("/")[1] for name in self.staying_files if name.count("/") > 1}
        known = {stated.names.get(folder, folder) if stated else folder: folder for folder in earlier}
        for folder in (LABEL_LIST, *earlier):
            unique.take(folder)
        ids = sorted(label for label in labels if label is not None)
        digits = min((len(folder) for folder in earlier if folder.isdecimal()), default=len(str(max(ids, default=0))))
        names = {label: self.classes.stored.names.get(label) or f"{label:0{digits}}" for label in ids}
        folders = {
            label: self.spelled(n, lambda name: known.get(name) or unique.take(name)) for label, n in names.items()
        }
        if len(set(folders.values())) < len(folders):  # Two classes may share a name, as ImageNet's two cranes do.
            firsts = {folder: label for label, folder in reversed(folders.items())}
            folders = {label: own if firsts[own] == label else unique.take(own) for label, own in folders.items()}
        if list(folders.values()) != sorted(folders.values()):
            self.job.note(
                "Loaders number class folders in the order of their names, which is not the order of the input's ids."
            )
        return {None: known.get("unlabelled") or unique.take("unlabelled"), **folders}  # type: ignore[dict-item]

    def _images_by_class(self, entries: Sequence[Entry], folders: Mapping[int | None, str]) -> Files:
        taken: dict[str, UniqueNames] = defaultdict(UniqueNames)
        files = Files()
        for position, entry in enumerate(entries):
            folder, number = folders[entry.label[0]], position if entry.record is None else entry.record
            files[f"{folder}/{taken[folder].take_for_image(entry.name, f'{number:08}', entry.suffixes)}"] = entry.staged
        if any(entry.vector and (len(entry.vector) > 1 or entry.label[0] is None) for entry in entries):
            self.job.note(Aside(f"Labels that are more than a class are in {LABEL_LIST}."))
            rows = ([*map(repr, entry.vector or [0]), name] for entry, name in zip(entries, files, strict=True))
            files[LABEL_LIST] = "".join("\t".join([str(index), *row]) + "\n" for index, row in enumerate(rows)).encode()
        return files

    def _note_absent_classes(self, names: Iterable[str]) -> None:
        by_split = defaultdict(set)
        for split, folder, *rest in (name.split("/") for name in [*names, *self.staying_files]):
            by_split[split].update([folder] * len(rest))
        every = set().union(*by_split.values())
        for split, folders in by_split.items():
            if absent := sorted(every - folders):
                self.job.note(
                    f"{split} has no folder for {some_of(absent)}. A loader that numbers the folders of "
                    "each split by itself, as torchvision's ImageFolder does, would give its classes other ids."
                )


def _images_and_masks(entries: Sequence[Entry]) -> Files:
    unique, files = UniqueNames(), Files()
    for position, entry in enumerate(entries):
        stem, suffix = unique.take_stem(entry.name, f"{position:08}", entry.suffixes)
        files[f"images/{stem}{suffix}"] = entry.staged
        if entry.mask:
            files[f"masks/{stem}.png"] = entry.mask
    return files
