"""Where the XML files and the images of a VOC dataset lie, and which belong together."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from recordkit import storage
from recordkit.core.errors import MissingFileError, UsageError
from recordkit.layout.splits import split_folder
from recordkit.sources.finder import ImageFinder, fold, is_image_name, is_photo
from recordkit.sources.listings import files_in

_ANNOTATION_FOLDERS = ("annotations", "annotation", "xml", "xmls", "labels")
_IMAGE_FOLDERS = ("jpegimages", "images", "image", "img", "imgs", "data")

Identity = Callable[[str], str]
"""Gives what an XML file and its image share: the path without the extension and the folders that tell them apart."""


def find_root(path: str) -> tuple[str, storage.Listing]:
    if not storage.is_folder(path):
        raise MissingFileError(f"{path}: no such folder")
    files = files_in(path)
    roots = dataset_roots(files)
    if len(roots) > 1:
        raise UsageError(f"{path} holds several VOC datasets; convert each into the same folder: {', '.join(roots)}")
    if roots and roots[0]:
        root = storage.join(path, roots[0])
        return root, files_in(root)
    if any(map(is_photo, files)):
        return path, files
    # Only the annotations were named. The images are beside them, but other annotations are not ours.
    root, below = path, ""
    while fold(name := storage.name(storage.absolute(root))) in _ANNOTATION_FOLDERS:
        root, below = storage.parent(root), f"{name}/{below}"
    entries = [(below + name, file) for name, file in files.items()]
    neighbours = storage.list_folder(root) if below else []
    for folder in neighbours:
        if fold(folder) in (*_IMAGE_FOLDERS, "imagesets") and storage.is_folder(beside := storage.join(root, folder)):
            entries += [(f"{folder}/{name}", file) for name, file in files_in(beside).items()]
    return root, storage.Listing(entries, (below + name for name in files.hidden))


def dataset_roots(files: Iterable[str]) -> list[str]:
    """The folders that hold an Annotations folder, unless they are the splits of one dataset."""
    roots = {
        before.strip("/")
        for name in files
        if storage.suffix(name) == ".xml"
        for before, found, _ in [f"/{name}".partition("/Annotations/")]
        if found
    }
    return sorted({"" if split_folder(f"{root}/") == root else root for root in roots})


def image_finder(
    root: str, files: storage.Listing, annotated: set[str], identity: Identity, chosen: str | None
) -> ImageFinder:
    """An image with an XML of its own is a photo wherever it lies. Of the others, those in JPEGImages come first."""
    if chosen is not None:
        return ImageFinder(chosen)
    photos = list(filter(is_photo, files))
    usual = {name for name in photos if fold(name).startswith("jpegimages/")} or set(photos)
    unpaired = annotated - set(map(identity, usual))
    usual.update(name for name in filter(is_image_name, files) if unpaired and identity(name) in unpaired)
    return ImageFinder(root, {name: files[name] for name in usual})


def identity_among(xml_names: Iterable[str], image_names: Iterable[str]) -> Identity:
    """A folder named like one for images tells them apart only if it holds no XML file, and the other way round."""

    def folder_names(paths: Iterable[str]) -> set[str]:
        return {name for folder in {path.rpartition("/")[0] for path in paths} for name in fold(folder).split("/")}

    telling = set(_ANNOTATION_FOLDERS).difference(folder_names(image_names))
    telling |= set(_IMAGE_FOLDERS).difference(folder_names(xml_names))

    def identity(name: str) -> str:
        *folders, last = fold(storage.with_suffix(name, "")).split("/")
        return "/".join([*(split_folder(f"{folder}/") or folder for folder in folders if folder not in telling), last])

    return identity


def folder_with_images(root: str, stems: list[str]) -> str | None:
    """A folder in or beside the dataset that has an image of one of these names."""
    for folder in (root, *(storage.join(storage.parent(root), name) for name in ("JPEGImages", "images"))):
        if found := next(filter(None, map(ImageFinder(folder).find, stems)), None):
            return storage.parent(found.path)
    return None
