"""Finding the images that an annotation file lists by name, in the folders near it."""

from __future__ import annotations

import functools
import itertools
import shlex
from collections.abc import Callable, Sequence

from recordkit import storage
from recordkit.core.sample import Sample
from recordkit.layout.splits import split_in
from recordkit.sources.dataset import Dataset, new_sample
from recordkit.sources.finder import ImageFinder, parts_of

_NAMES_TRIED = 20
_ENTRIES_TRIED = 100


def names_to_try(names: Sequence[str]) -> list[str]:
    """A few names from all over a list, which are enough to tell the folder of the others."""
    return [name for name in names[:: len(names) // _NAMES_TRIED + 1] if name]


def advice_on_images(searched: str, found_in: str | None = None) -> str:
    """What to do when no image is in the folder that was searched."""
    if found_in is None:
        return f"The images are not in {searched!r}. Name their folder with --images."
    return f"The images are not in {searched!r}. They seem to be in {found_in}; use --images {shlex.quote(found_in)}."


def _first_entries(folder: str) -> list[str]:
    try:
        return storage.list_folder(folder)[:_ENTRIES_TRIED]
    except OSError:
        return []  # A guess must not fail on a folder that the user never named.


def guess_image_folder(
    path: str, split: str, names: list[str], entries_of: Callable[[str], list[str]] = _first_entries
) -> str | None:
    """The folder near the annotation file that holds most of these images."""
    here = storage.parent(path)
    above = storage.parent(here)
    usual = [split, f"images/{split}", f"{split}/images", "images", ".", "data", "JPEGImages"]
    folders = [storage.join(root, name) for root in (here, above) for name in usual]
    # Another split's folder may hold other images under the same names.
    others = (
        storage.join(root, name)
        for root in (here, above, storage.join(here, "images"), storage.join(above, "images"))
        for name in entries_of(root)
        if split_in(name) in (None, split_in(split)) and not storage.suffix(name)
    )
    endings = [parts for name in names if ".." not in (parts := parts_of(name)) and parts]
    best, most, tried = None, 0, set()
    for folder in itertools.chain(folders, others):
        if folder in tried or not storage.is_folder(folder):
            continue
        tried.add(folder)
        hits = sum(
            any(storage.is_file(storage.join(folder, "/".join(parts[start:]))) for start in {0, -2, -1})
            for parts in endings
        )
        if hits > most:
            best, most = folder, hits
        if 2 * most > len(endings):
            break
    return best


class NamedImages:
    """Makes samples of the names in annotation files. It adds each folder that it searches to `Dataset.listings`."""

    def __init__(self, dataset: Dataset, chosen_folder: str | None) -> None:
        self._dataset, self._chosen_folder = dataset, chosen_folder
        self._finders: dict[tuple[str, str | None], ImageFinder] = {}
        self._entries_of = functools.cache(_first_entries)
        self.names: set[str] = set()
        """The names of all the samples so far."""
        self.folders_of_lists: set[str] = set()

    def samples(self, annotation_file: str, split: str, names: Sequence[str], subfolder: str = "") -> list[Sample]:
        """A sample for each name. If several folders have an image of that name, the one in `subfolder` is meant."""
        tried = names_to_try(names)
        folder = self._chosen_folder or _own_folder(annotation_file, subfolder)
        folder = folder or guess_image_folder(annotation_file, split, tried, self._entries_of)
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
