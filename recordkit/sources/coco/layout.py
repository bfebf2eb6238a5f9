"""What a COCO file's name and place tell: its split, and where its images are."""

import re

from recordkit import storage
from recordkit.layout.splits import TRAIN_AND_VAL, split_in
from recordkit.sources.finder import ImageFinder
from recordkit.sources.image_folders import guess_image_folder


def split_in_name(path: str) -> str | None:
    stem = storage.stem(path)
    if match := re.fullmatch(r"(?:instances|person_keypoints|image_info|stuff)_([\w.-]+)", stem):
        return match[1]
    words = [word for word in re.split(r"[\W_]+", stem) if split_in(word) or word == TRAIN_AND_VAL]
    return words[-1] if words else None


def image_finder(path: str, split: str, names: list[str], chosen: str | None) -> ImageFinder:
    if chosen is None:
        chosen = guess_image_folder(path, split, names)
        return ImageFinder(chosen, split=split_in(split)) if chosen else ImageFinder(storage.parent(path), {})
    return ImageFinder(chosen, split=split_in(split))
