"""What a COCO file's name and place tell: its split, and where its images are."""

import re

from recordkit import storage
from recordkit.layout.splits import TRAIN_AND_VAL, split_in
from recordkit.sources.finder import ImageFinder, parts_of


def split_name(path: str) -> str:
    stem = storage.stem(path)
    if match := re.fullmatch(r"(?:instances|person_keypoints|image_info|stuff)_([\w.-]+)", stem):
        return match[1]
    for name in (stem, storage.name(storage.absolute(storage.parent(path)))):
        words = [word for word in re.split(r"[\W_]+", name) if split_in(word) or word == TRAIN_AND_VAL]
        if words and (name == stem or words == [name]):
            return words[-1]
    return "train"


def image_finder(path: str, split: str, names: list[str], chosen: str | None) -> ImageFinder:
    if chosen is None:
        chosen = guess_image_folder(path, split, names)
        return ImageFinder(chosen, split=split_in(split)) if chosen else ImageFinder(storage.parent(path), {})
    return ImageFinder(chosen, split=split_in(split))


def guess_image_folder(path: str, split: str, names: list[str]) -> str | None:
    """The folder near the annotation file that holds most of these images."""
    here = storage.parent(path)
    above = storage.parent(here)
    usual = [split, f"images/{split}", f"{split}/images", "images", ".", "data", "JPEGImages"]
    folders = [storage.join(root, name) for root in (here, above) for name in usual]
    # Another split's folder may hold other images under the same names.
    others = [
        storage.join(root, name)
        for root in (here, above, storage.join(here, "images"), storage.join(above, "images"))
        for name in _listing(root)[:100]
        if split_in(name) in (None, split_in(split)) and not storage.suffix(name)
    ]
    endings = [parts for name in names if ".." not in (parts := parts_of(name)) and parts]
    best, most = None, 0
    for folder in filter(storage.is_folder, dict.fromkeys(folders + others)):
        hits = sum(
            any(storage.is_file(storage.join(folder, "/".join(parts[start:]))) for start in {0, -2, -1})
            for parts in endings
        )
        if hits > most:
            best, most = folder, hits
        if 2 * most > len(endings):
            break
    return best


def _listing(folder: str) -> list[str]:
    try:
        return storage.list_folder(folder)
    except OSError:
        return []  # A guess must not fail on a folder that the user never named.
