"""What the VOC and YOLO readers share about splits and about reading many small files."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.text import some_of

T = TypeVar("T")

_SPLIT = r"(?:train(?:ing|val)?|val(?:id|idation)?|test(?:ing)?)[-_]?\d*"
_SPLIT_FOLDER = re.compile(rf"(?i)(?:^|/)(?:obj_)?({_SPLIT})(?:[-_](?:data|images?|annotations?|labels?))?/")
_BATCH = 500


def split_folder(path: str) -> str | None:
    """The split that a folder in a relative path is named after."""
    match = _SPLIT_FOLDER.search(path)
    return match[1] if match else None


def is_split_name(name: str) -> bool:
    """train, val or test in some spelling. `trainval` is none, since it repeats two of them."""
    return re.fullmatch(_SPLIT, name, re.IGNORECASE) is not None and not name.lower().startswith("trainval")


def default_split(folder: str) -> str:
    return split_folder(storage.name(storage.absolute(folder)) + "/") or "train"


def choose_split(splits: Mapping[str, T], image_set: str | None, path: str) -> dict[str, T]:
    if image_set is None:
        return dict(splits)
    name = image_set.removesuffix(".txt")
    if name not in splits:
        known = some_of(sorted(splits, key=lambda name: (len(name), name)), len(splits), 8)
        raise UsageError(f"{path} has no image set {image_set!r}; it has {known}")
    return {name: splits[name]}


def batches(items: Sequence[T], size: int = _BATCH) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
