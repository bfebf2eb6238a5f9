"""Which files belong to the datasets that are repaired, and where each one goes in the copy."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from recordkit import storage
from recordkit.sources.dataset import Dataset, files_of


class Tree:
    """The copy mirrors one folder, the root. Files that lie far from it are brought into a folder of the copy."""

    def __init__(self, given: Sequence[str], datasets: Sequence[Dataset], folders_for_strays: Sequence[str]) -> None:
        """`given` are the user's paths. `folders_for_strays` has a name for each dataset."""
        self.whole_folders = [storage.full_path(path) for path in given if storage.is_folder(path)]
        self.whole_folders += [root for dataset in datasets if (root := _archive_root(dataset.path))]
        homes = [*self.whole_folders, *(_folder_of(dataset.path) for dataset in datasets)]
        used = [[storage.full_path(path) for sample in d.samples() for path in files_of(sample)] for d in datasets]
        self.root = common_folder(homes)
        # `annotations/train.json` has its images beside its own folder.
        above = storage.parent(self.root)
        if any(
            not storage.is_below(self.root, path) and storage.is_below(above, path) for paths in used for path in paths
        ):
            self.root = above
        self._strays: dict[str, str] = {}
        for paths, name in zip(used, folders_for_strays, strict=True):
            if away := {storage.parent(path) for path in paths if not storage.is_below(self.root, path)}:
                self.adopt(common_folder(away), name)

    def adopt(self, folder: str, name: str) -> None:
        """Bring the files of a far folder into the copy, under `name` or under a numbered form of it."""
        taken, first, number = {*self._strays.values(), *storage.list_folder(self.root)}, name, 1
        while name in taken:
            number += 1
            name = f"{first}-{number}"
        self._strays.setdefault(folder, name)

    def name_of(self, path: str) -> str | None:
        """The path that a file or folder has in the copy, if it has a place there."""
        path = storage.full_path(path)
        for folder, name in ((self.root, "."), *self._strays.items()):
            if storage.is_below(folder, path):
                return storage.join(name, storage.relative(path, folder))
        return None

    def is_in_place(self, path: str) -> bool:
        """Whether it lies in the copy as it lay below the root."""
        return storage.is_below(self.root, storage.full_path(path))


def common_folder(folders: Iterable[str]) -> str:
    first, *others = sorted(folders)
    for other in others:
        while not storage.is_below(first, other) and storage.parent(first) != first:
            first = storage.parent(first)
    return first


def _folder_of(path: str) -> str:
    return storage.full_path(path if storage.is_folder(path) else storage.parent(path))


def _archive_root(path: str) -> str | None:
    """All that an archive holds is copied, like all that a folder does."""
    url = storage.split_url(path)
    return url.with_path("") if url.tail.startswith("::") else None
