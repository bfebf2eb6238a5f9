"""Class folders with a folder for each split above them, such as `train/cats` and `val/cats`."""

from __future__ import annotations

import posixpath
import re
from pathlib import PurePosixPath

from recordkit import storage
from recordkit.layout import inventory
from recordkit.layout.splits import as_split_name, split_folder, split_in
from recordkit.parallel import Runner
from recordkit.sources.class_folders import Place, images_by_folder, in_class_folders
from recordkit.sources.dataset import Dataset, ReadOptions
from recordkit.sources.finder import fold
from recordkit.sources.image_list import LABEL_LIST
from recordkit.sources.listings import files_in
from recordkit.sources.source import Source

_HELD_OUT = re.compile(r"(?i)h[eo]ld|^dev|unseen|extra")


class SplitFolders(Source):
    name = "split-folders"
    title = "class-folder"
    is_last_resort = True
    preferred_for = "classification"

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        return [folder] if LABEL_LIST not in files and _places(folder, list(images_by_folder(files))) else []

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        by_folder = images_by_folder(files_in(path))
        return in_class_folders(path, by_folder, _places(path, list(by_folder)))


def _places(root: str, folders: list[str]) -> dict[str, Place]:
    """The split and the class of each folder that has both. It is empty unless the folders are laid out so."""
    parts = {folder: folder.split("/") for folder in folders}
    depths = {folder: depth for folder in folders if (depth := _depth_of_split(parts[folder])) is not None}
    if not depths:
        return {}
    top = list(PurePosixPath(posixpath.commonpath(["/".join(parts[f][:depth]) for f, depth in depths.items()])).parts)
    places = {folder: _place(parts[folder], len(top), depth) for folder, depth in depths.items()}
    has_class_above = any(depth > len(top) for depth in depths.values())
    places = {folder: place for folder, place in places.items() if place.class_name}
    classes = {place.class_name for place in places.values()}
    # A folder beside the splits is a split too, whatever its name, if it has their classes. Faces are held out by the
    # person, so it is one too if it is the only other folder, and is as deep as they are.
    # With one class in it, its name decides.
    others = [parts[folder][len(top) :] for folder in folders if folder not in depths]
    is_even = len(set(map(len, parts.values()))) == 1 == len({tuple(own[:1]) for own in others}) and not has_class_above
    is_even = is_even and (len(others) > 1 or _HELD_OUT.search("/".join(others[0][:1])) is not None)
    for folder in folders:
        if folder not in depths and parts[folder][: len(top)] == top and len(parts[folder]) > len(top):
            place = _place(parts[folder], len(top), len(top))
            if place.class_name in classes or is_even:
                places[folder] = place
    # One class may be called `train`, and have folders in it. Then other classes lie beside it.
    is_all_in_splits = all(folder in depths or folder in places or not folder for folder in folders)
    has_several = len({split_in(parts[folder][depth]) for folder, depth in depths.items()}) > 1
    # A lone folder in each split is more likely one of photos than a class, unless version 0.2 wrote it.
    fewest = 1 if storage.is_file(storage.join(root, inventory.FILE_NAME)) else 2
    return places if len(classes) >= fewest and (is_all_in_splits or (has_several and not has_class_above)) else {}


def _depth_of_split(parts: list[str]) -> int | None:
    """A name such as `training_set` tells a split only if it has folders in it, since `toy train` may be a class."""
    tells = (
        split_folder(f"{part}/") or (split_in(part) and depth + 1 < len(parts)) for depth, part in enumerate(parts)
    )
    depths = [depth for depth, is_split in enumerate(tells) if is_split]
    # In `train_test_data/val/cats`, the plain name is the split.
    return next((d for d in depths if split_folder(f"{parts[d]}/") and d + 1 < len(parts)), min(depths, default=None))


def _place(parts: list[str], top: int, depth: int) -> Place:
    below = parts[depth + 1 :]
    if below[:-1][:1] == [parts[depth]]:  # Unpacking often doubles a folder.
        below = below[1:]
    names = [part for part in (*parts[top:depth], *below) if fold(part) not in ("images", "jpegimages")]
    return Place(as_split_name(split_folder(f"{parts[depth]}/") or parts[depth]), "/".join(names))


SPLIT_FOLDERS = SplitFolders()
