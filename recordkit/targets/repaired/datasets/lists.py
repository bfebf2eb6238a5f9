"""Telling which lines of a list of images name one that is left out."""

from __future__ import annotations

from collections.abc import Sequence

from recordkit import storage
from recordkit.core.sample import StoredFile
from recordkit.sources.finder import ImageFinder, parts_of
from recordkit.targets.repaired.datasets.editor import Copy, Judged


class ListedImages:
    def __init__(self, judged: Sequence[Judged], copy: Copy) -> None:
        self._kept: set[tuple[str | None, str]] = set()
        self._splits = {entry.split for entry in judged}
        self._absent: set[tuple[str, ...]] = set()
        """The entries of lists for which the reader found nothing."""
        files: dict[str, StoredFile] = {}
        for split, sample, decision in judged:
            if sample.image_file:
                path = storage.full_path(sample.image_file.path)
            elif storage.suffix(sample.annotation_file or "") == ".xml":  # It is listed under the name of its XML.
                path = storage.full_path(storage.with_suffix(sample.annotation_file or "", ".jpg"))
            else:
                self._absent.add(tuple(parts_of(sample.name or "")))
                continue
            files[copy.tree.name_of(path) or path] = StoredFile(path, 0)
            if decision:
                self._kept |= {(split, path), (None, path)}
        self._paths = {file.path for file in files.values()}
        self._finder = ImageFinder(copy.tree.root, files)

    def find(self, entry: str, list_path: str) -> str | None:
        """The full path of the image that an entry names."""
        beside = storage.join(storage.parent(storage.full_path(list_path)), entry.replace("\\", "/"))
        file = StoredFile(beside, 0) if beside in self._paths else self._finder.find(entry)
        return file.path if file else None

    def is_left_out(self, entry: str, list_path: str, split: str) -> bool:
        """An image may leave one split and stay in another. From a list that is no split, it goes once it is gone."""
        if tuple(parts_of(entry)) in self._absent:
            return True
        path = self.find(entry, list_path)
        return path is not None and (split if split in self._splits else None, path) not in self._kept
