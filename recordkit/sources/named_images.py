"""Finding the images that one annotation file lists by name, in the folders near that file."""

from __future__ import annotations

from collections.abc import Sequence

from recordkit import storage
from recordkit.core.sample import Sample
from recordkit.layout.splits import split_in
from recordkit.sources.dataset import Dataset, new_sample
from recordkit.sources.finder import ImageFinder
from recordkit.sources.image_folders import advice_on_images, guess_image_folder, names_to_try


class NamedImages:
    """Makes samples of the names in annotation files. It adds each folder that it searches to `Dataset.listings`."""

    def __init__(self, dataset: Dataset, chosen_folder: str | None) -> None:
        self._dataset, self._chosen_folder = dataset, chosen_folder
        self._finders: dict[tuple[str, str | None], ImageFinder] = {}
        self._entries: dict[str, list[str]] = {}
        self.names: set[str] = set()
        """The names of all the samples so far."""
        self.folders_of_lists: set[str] = set()

    def samples(self, annotation_file: str, split: str, names: Sequence[str], subfolder: str = "") -> list[Sample]:
        """A sample for each name. If several folders have an image of that name, the one in `subfolder` is meant."""
        tried = names_to_try(names)
        folder = self._chosen_folder or _own_folder(annotation_file, subfolder)
        folder = folder or guess_image_folder(annotation_file, split, tried, self._entries)
        folder = folder or storage.parent(annotation_file)
        finder = self._finder(folder, split_in(split))
        self.names.update(names)
        self.folders_of_lists.add(storage.parent(annotation_file))
        files = finder.find_all(names)
        inside = {f"{subfolder or split}/{name}": name for name in names if name not in files}
        files |= {inside[path]: file for path, file in finder.find_all(inside).items() if f"/{path}" in file.path}
        if names and not files:
            self._dataset.image_advice = advice_on_images(folder)
        return [
            new_sample(name, annotation_file, files.get(name), "" if name in files else finder.why_not(name))
            for name in names
        ]

    def _finder(self, folder: str, split: str | None) -> ImageFinder:
        if (folder, split) not in self._finders:
            self._finders[folder, split] = finder = ImageFinder(folder, self._dataset.listings.get(folder), split)
            self._dataset.listings[folder] = finder.files
        return self._finders[folder, split]


def _own_folder(annotation_file: str, subfolder: str) -> str | None:
    """`images/SUBFOLDER` beside the file, if it is there."""
    images = storage.join(storage.parent(annotation_file), "images")
    is_plain = subfolder.strip(".") and not set(subfolder) & set("/\\\0") and len(subfolder) < 100
    return folder if is_plain and storage.is_folder(folder := storage.join(images, subfolder)) else None
