"""A folder for each class, as im2rec's `--recursive` and torchvision's ImageFolder read them.

There may be a folder for each split above them, as in `train/cats` and `val/cats`.
"""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.sample import Sample
from recordkit.layout import inventory
from recordkit.layout.splits import as_split_name, default_split, split_folder, split_in
from recordkit.parallel import Runner
from recordkit.sources.coco import COCO
from recordkit.sources.dataset import Category, Dataset, ReadOptions
from recordkit.sources.finder import fold, image_stems, is_image_name
from recordkit.sources.image_list import IMAGE_LIST, LABEL_LIST
from recordkit.sources.listings import files_in
from recordkit.sources.source import Source
from recordkit.sources.tables.sources import CLASS_CSV

_HELD_OUT = re.compile(r"(?i)h[eo]ld|^dev|unseen|extra")


class Place(NamedTuple):
    split: str
    class_name: str


class ClassFolders(Source):
    name = "folders"
    title = "class-folder"
    is_last_resort = True
    preferred_for = "classification"

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        classes = list(images_by_folder(files))
        try:
            _require_classes(folder, classes, files)
        except UsageError:
            return []
        return [folder] if len(classes) > 1 or LABEL_LIST in files else []

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        """Each folder that holds an image is a class. They are numbered from 0 in the order of their names."""
        files = files_in(path)
        if LABEL_LIST in files:
            dataset = IMAGE_LIST.read(files[LABEL_LIST].path, ReadOptions(images=path), runner)
            dataset.listings[path] = files
            return dataset
        by_folder = images_by_folder(files)
        _require_classes(path, list(by_folder), files)
        if "" in by_folder and len(by_folder) > 1:
            raise UsageError(
                f"{path}/{by_folder[''][0]} lies beside the class folders; move it into one, or out of {path}"
            )
        split, own_name = default_split(path), storage.name(storage.absolute(path))
        return in_class_folders(path, by_folder, {folder: Place(split, folder or own_name) for folder in by_folder})


def in_class_folders(path: str, by_folder: Mapping[str, list[str]], places: Mapping[str, Place]) -> Dataset:
    """`places` are by folder. The training split's classes are numbered as they would be alone, and the rest follow."""
    files = files_in(path)
    trained = {place.class_name for place in places.values() if split_in(place.split) == "train"}
    names = sorted({place.class_name for place in places.values()}, key=lambda n: (n not in trained, n.split("/")))
    ids = {name: label for label, name in enumerate(names)}
    categories = [Category(label, name) for name, label in ids.items()]
    dataset = Dataset(path, {}, categories, shift=1, task="classification", listings={path: files})
    for folder, (split, class_name) in sorted(places.items(), key=lambda entry: ids[entry[1].class_name]):
        dataset.splits.setdefault(split, []).extend(
            Sample(name, label=ids[class_name], annotation_file=path, image_file=files[name])
            for name in by_folder[folder]
        )
    unplaced = (name for folder in by_folder.keys() - places.keys() for name in by_folder[folder])
    dataset.left_out = {files[name].path: "as they lie in no split's class folder" for name in unplaced}
    return dataset


def images_by_folder(files: storage.Listing) -> dict[str, list[str]]:
    by_folder: dict[str, list[str]] = {}
    for name, file in files.items():
        if is_image_name(name):
            by_folder.setdefault(name.rpartition("/")[0], []).append(name)
        elif file.stamp == storage.DANGLING and "/" not in name and not storage.suffix(name):
            by_folder[name] = [name]  # It led to a class's folder, and the later classes keep their ids.
    return by_folder


def _require_classes(path: str, folders: list[str], files: storage.Listing) -> None:
    """Raise if the folders that hold the images are named for splits or for a detection dataset's layout."""
    splits = {folder: split_folder(f"{folder}/") for folder in folders}
    # One class may be called `train`. It is a split if it has folders inside, or if all the folders are splits.
    named = {split for folder, split in splits.items() if split and ("/" in folder or all(splits.values()))}
    is_laid_out = any(all(map(_is_layout_name, folder.split("/"))) for folder in folders)
    if (is_laid_out or len(folders) == 1) and _has_annotations(files):
        raise UsageError(
            f"{path} holds annotation files, and its folders are no classes. `pack` takes class folders; "
            "coco2tfrecord, voc2tfrecord and yolo2tfrecord convert detection datasets."
        )
    if len(named) > 1:
        first = min(named)
        raise UsageError(
            f"{path} holds the splits {', '.join(sorted(named))}, which are no classes. "
            "`recordkit convert --to rec` packs them all at once. Or pack each into one folder, "
            f"where they get the same ids: recordkit pack {shlex.quote(storage.join(path, first))} -o OUT/{first}.rec"
        )


def _is_layout_name(folder: str) -> bool:
    return fold(folder) in ("", "jpegimages", "images", "data") or split_folder(f"{folder}/") is not None


def _has_annotations(files: storage.Listing) -> bool:
    """Whether some file is COCO's or a CSV of classes, or is an XML or text file that is named after an image."""
    stems = image_stems(files)
    is_named_so = any(storage.stem(name) in stems for name in files.ending_in(".xml", ".txt", ".json"))
    return is_named_so or any(source.find("", files) for source in (COCO, CLASS_CSV))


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


CLASS_FOLDERS = ClassFolders()
SPLIT_FOLDERS = SplitFolders()
