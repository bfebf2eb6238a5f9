"""Telling masks from photos by their paths, and finding the mask of each photo.

Words such as `images` and `masks` give a file its role. What is left of its path is the same for a photo and its mask.
"""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from recordkit import storage
from recordkit.layout.splits import split_folder
from recordkit.sources.finder import fold, is_image_name

_MASK_WORD = (
    r"masks?|annotations?|annots?|anns?|labels?|gts?|ground[-_ ]?truths?|segs?|segmentations?|seg[-_]?maps?|semantic"
    r"|segmentationclass(?:aug|raw|png)?|trimaps?|gtfine|gtcoarse|mattes?"
)
_PHOTO_WORD = (
    r"images?|imgs?|imgs(?:fine|coarse)|jpegimages|photos?|pictures?|frames?|inputs?|originals?|rgb|sat|leftimg8bit"
)
_MASK_FOLDER = re.compile(rf"(?<![a-z])(?:train|val|test)?(?:{_MASK_WORD})(?![a-z])")
_ROLE_IN_FOLDER = re.compile(
    rf"(?:(?<![a-z])|(?<=train)|(?<=val)|(?<=test))(?:{_MASK_WORD}|{_PHOTO_WORD}|dir|data|png|jpe?g)(?![a-z])"
)
_MASK_STEM = re.compile(rf"[-_. ](?:{_MASK_WORD})$|^(?:{_MASK_WORD})[-_. ]")
# CamVid's masks end in `_L`, and Cityscapes has four kinds for each photo.
_ROLE_IN_STEM = re.compile(
    rf"[-_. ](?:{_MASK_WORD}|{_PHOTO_WORD}|l|m|p|label(?:train)?ids|instanceids|colou?r|png|jpe?g)(?=[-_. ]|$)"
    rf"|^(?:{_MASK_WORD}|{_PHOTO_WORD})(?![a-z])[-_. ]?"
)
_SURE_FOLDER = re.compile(
    r"(?i)(masks|labels|annotations|trimaps|ground[-_ ]?truths?|gtfine|gtcoarse|segmentationclass|seg[-_]?maps)/"
)
_NEITHER = re.compile(r"segmentationobject\w*|\w*visuali[sz]ations?|runs")


@dataclass
class Pairing:
    """The photos of a dataset and their masks. All names are paths below the dataset's folder."""

    photos: list[str] = field(default_factory=list)
    masks: list[str] = field(default_factory=list)
    mask_of: dict[str, str] = field(default_factory=dict)
    spare: list[str] = field(default_factory=list)
    """Masks of a photo that has a better one."""

    @property
    def is_convincing(self) -> bool:
        """Whether there are too many pairs for a chance likeness of names in a dataset of another kind."""
        used = set(self.mask_of.values())
        has_mask_folder = any(_is_mask_folder(name.rpartition("/")[0]) for name in used)
        rivals = min(len(self.masks) - len(self.spare), len(self.photos)) if has_mask_folder else len(self.photos)
        return bool(used) and 3 * len(used) >= rivals


def pair(files: Iterable[str], photos_elsewhere: Iterable[str] | None = None) -> Pairing:
    """With `photos_elsewhere`, the photos are in a folder of their own, and `files` need not be named like masks."""
    pairing = Pairing()
    for name in files:
        if is_image_name(name) and not _is_neither(name.rpartition("/")[0]):
            (pairing.masks if _is_mask(name) else pairing.photos).append(name)
    if photos_elsewhere is not None:
        pairing.masks = pairing.masks or pairing.photos
        pairing.photos = list(filter(is_image_name, photos_elsewhere))
    if pairing.masks:
        _match(pairing, lambda name: (place_of(name), _stem(name)))
        _match(pairing, lambda name: (place_of(name), _bare_stem(name)))
    # The photos' folder may have any name, if the masks' leaves no doubt. A class may well be called `mask`.
    if not pairing.mask_of and (photos_elsewhere is not None or any(map(_SURE_FOLDER.search, pairing.masks))):
        _match(pairing, lambda name: (split_folder(place_of(name)) or "", _bare_stem(name)), only_unique=True)
    return pairing


def place_of(name: str) -> str:
    """The folder of a file without the words that tell its role: `train/` for `train_masks/1.png`."""
    return _place(name.rpartition("/")[0])


@functools.lru_cache(maxsize=4096)
def _place(folder: str) -> str:
    parts = (_ROLE_IN_FOLDER.sub("", part).strip("-_. ") for part in fold(folder).split("/"))
    return "".join(f"{part}/" for part in parts if part)


@functools.lru_cache(maxsize=4096)
def _is_mask_folder(folder: str) -> bool:
    """The innermost folder that tells a role decides, so the photos in `segmentation/images/` are photos."""
    for part in reversed(fold(folder).split("/")):
        if _MASK_FOLDER.search(part):
            return True
        if re.fullmatch(_PHOTO_WORD, part):
            return False
    return False


@functools.lru_cache(maxsize=4096)
def _is_neither(folder: str) -> bool:
    return any(map(_NEITHER.fullmatch, fold(folder).split("/")))


def _is_mask(name: str) -> bool:
    return _is_mask_folder(name.rpartition("/")[0]) or _MASK_STEM.search(_stem(name)) is not None


def _stem(name: str) -> str:
    return fold(storage.stem(name))


def _bare_stem(name: str) -> str:
    return _ROLE_IN_STEM.sub("", _stem(name))


def _match(pairing: Pairing, key_of: Callable[[str], tuple[str, str]], only_unique: bool = False) -> None:
    """Give masks to the photos that have none yet. A photo whose key another photo shares gets none by a guess."""
    taken = {*pairing.mask_of.values(), *pairing.spare}
    masks, photos = defaultdict(list), defaultdict(list)
    for name in pairing.masks:
        if name not in taken:
            masks[key_of(name)].append(name)
    if not masks:
        return
    for name in pairing.photos:
        if name not in pairing.mask_of:
            photos[key_of(name)].append(name)
    for key, names in photos.items():
        is_unique = len(names) == 1 and len(set(map(storage.parent, masks.get(key, ())))) == 1
        if key in masks and len(set(map(_stem, names))) == 1 and (is_unique or not only_unique):
            best, *others = sorted(masks[key], key=_rank)
            pairing.mask_of[min(names, key=len)] = best
            pairing.spare += others


def _rank(mask: str) -> tuple[bool, bool, bool, int]:
    """The best mask is the one that is most likely to hold the ids to train on."""
    name = fold(mask)
    is_for_viewing = re.search(r"colou?r|rgb|instance", name) is not None
    return is_for_viewing, storage.suffix(name) in (".jpg", ".jpeg"), "trainids" not in name, len(name)
