"""The one vocabulary of split names."""

import re
from collections.abc import Collection, Iterable

from recordkit import storage

_SPELLINGS = {
    "train": ("train", "training"),
    "val": ("val", "valid", "validation", "eval", "evaluation", "minival"),
    "test": ("test", "testing"),
}
_SPLIT_OF_WORD = {word: split for split, words in _SPELLINGS.items() for word in words}
TRAIN_AND_VAL = "trainval"
"""It names a part of a dataset, but no split, since it repeats two of them."""

_ANY_WORD = "|".join(_SPLIT_OF_WORD)
_WORD_IN_NAME = re.compile(rf"(?i)(?<![a-z])(?:{_ANY_WORD})(?![a-z])")
_NAME = re.compile(rf"(?i)(?:{_ANY_WORD})[-_]?\d*")
_FOLDER = re.compile(
    rf"(?i)(?:^|/)(?:obj_)?((?:{_ANY_WORD}|{TRAIN_AND_VAL})[-_]?\d*)(?:[-_](?:data|images?|annotations?|labels?))?/"
)


def split_in(name: str) -> str | None:
    """Gives "train", "val" or "test" if a word in this file or series name says so. The last such word counts."""
    words = _WORD_IN_NAME.findall(name)
    return _SPLIT_OF_WORD.get(words[-1].lower()) if words else None


def split_of(path: str) -> str | None:
    """The split that a file's name tells, or else the name of its folder."""
    return split_in(storage.name(path)) or split_in(storage.name(storage.parent(path)))


def splits_of(paths: Collection[str]) -> dict[str, str | None]:
    """The split of each file. A folder's name counts unless a file in it says otherwise, as in my_test/train.rec."""
    told = {path: split_of(path) for path in paths}
    of_folder = {folder: split_in(storage.name(folder)) for folder in set(map(storage.parent, paths))}
    overruled = {storage.parent(path) for path in paths if told[path] != of_folder[storage.parent(path)]}
    return {path: split_in(storage.name(path)) if storage.parent(path) in overruled else told[path] for path in paths}


def is_split_name(name: str) -> bool:
    """Whether a whole name is that of a split, such as `valid` or `train2017`."""
    return _NAME.fullmatch(name) is not None


def split_folder(path: str) -> str | None:
    """The split name in the first folder of a relative path that has one: `valid` for `obj_valid_data/1.jpg`."""
    match = _FOLDER.search(path)
    return match[1] if match else None


def default_split(folder: str) -> str:
    """The name for data in which nothing tells a split: the folder's own, if that is a split's, or else `train`."""
    return split_folder(storage.name(storage.absolute(folder)) + "/") or "train"


def named_split(path: str) -> str | None:
    """The split that an annotation file's name or its folder's tells, as spelled there: `valid` for `valid/a.csv`."""
    if words := _WORD_IN_NAME.findall(storage.stem(path)):
        return str(words[-1]).lower()
    return split_folder(storage.name(storage.absolute(storage.parent(path))) + "/")


def split_of_file(path: str) -> str:
    return as_split_name(named_split(path) or "train")


def as_split_name(text: str) -> str:
    """A name from the data, made fit to be a part of a file's name."""
    name = re.sub(r"[^\w-]+", "_", text[:60]).strip("_-") or "unnamed"
    return name.lower() if split_in(name) else name


def splits_by_folder(paths: Iterable[str], default: str) -> dict[str, str]:
    """The split of each relative path.

    A folder beside `train/` is a split too, whatever its name, so that `holdout/` is never trained on.
    """
    matches = {path: _FOLDER.search(path) for path in paths}
    above_train = {path[: m.start()] for path, m in matches.items() if m and split_in(m[1]) == "train"}
    splits = {}
    for path, match in matches.items():
        folders = path.split("/")[:-1]
        siblings = (folder for depth, folder in enumerate(folders) if "/".join(folders[:depth]) in above_train)
        splits[path] = match[1] if match else next(siblings, default)
    return splits
