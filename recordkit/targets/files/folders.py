"""A folder for each class."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from recordkit.sources.class_folders import LABEL_LIST
from recordkit.targets.files.base import Entry, LooseFiles
from recordkit.targets.files.classes import Classes
from recordkit.targets.files.names import UniqueNames


class ClassFolderFiles(LooseFiles):
    name = "folders"
    holds_boxes = False

    def arrange(self, entries: Sequence[Entry], classes: Classes) -> dict[str, str | bytes]:
        unique = UniqueNames()
        unique.take(LABEL_LIST)
        folders = {label: unique.take(name) for label, name in sorted(classes.names.items())}
        unlabelled = unique.take("unlabelled")
        taken: dict[str, UniqueNames] = defaultdict(UniqueNames)
        files: dict[str, str | bytes] = {}
        for position, entry in enumerate(entries):
            folder = folders[classes.ids[entry.label]] if entry.label in classes.ids else unlabelled
            number = position if entry.record is None else entry.record
            files[f"{folder}/{taken[folder].take_for_image(entry.name, f'{number:08}', entry.suffixes)}"] = entry.staged
        if any(entry.vector and (len(entry.vector) > 1 or entry.label[0] is None) for entry in entries):
            self.job.report.notes.append(f"Labels that are more than a class are in {LABEL_LIST}.")
            rows = ([*map(repr, entry.vector or [0]), name] for entry, name in zip(entries, files, strict=True))
            files[LABEL_LIST] = "".join("\t".join([str(index), *row]) + "\n" for index, row in enumerate(rows)).encode()
        return files

    def summary(self) -> Iterable[tuple[str, str]]:
        return [("class folders", self.job.folder)]
