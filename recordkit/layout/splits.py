"""The one vocabulary of split names, the split that each file belongs to, and those that `--image-set` means."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.text import some_of
from recordkit.layout import naming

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
T = TypeVar("T")


def split_in(name: str) -> str | None:
    """Gives "train", "val" or "test" if a word in this file or series name says so. The last such word counts."""
    words = _WORD_IN_NAME.findall(name)
    return _SPLIT_OF_WORD.get(words[-1].lower()) if words else None


def role_of(name: str | None) -> str | None:
    """What a split is for: "train", "val" or "test", or else its own name. Splits of two roles must share no image."""
    return name and (split_in(name) or (None if TRAIN_AND_VAL in name.lower() else name))


def splits_of_files(
    told: Mapping[str, str | None], roots: Sequence[str] = (), in_folder_name: Callable[[str], str | None] | None = None
) -> dict[str, str | None]:
    """The split of each annotation file or record file. It is None where nothing tells one.

    `told` has what each file's own name says. Else its folder's name counts, unless a file in it says otherwise, as in
    my_test/train.rec. What lies beside train, as a file or as a folder below one of `roots`, is a split of its own.
    """
    of_folder = functools.cache(lambda folder: (in_folder_name or _whole_name)(storage.name(storage.absolute(folder))))
    roles: dict[str, set[str | None]] = defaultdict(set)
    for path, name in told.items():
        roles[storage.parent(path)].update([split_in(name)] if name else ())
    by_folder: dict[str, str | None] = {}
    for root in roots:
        below = {storage.relative(path, root): path for path in told if storage.is_below(root, path) or root == "."}
        by_folder |= {below[name]: split for name, split in splits_by_folder(below, "").items() if split}
    splits = {}
    for path, name in told.items():
        folder = storage.parent(path)
        if name or roles[folder] <= {split_in(of_folder(folder) or "")}:
            splits[path] = name or of_folder(folder) or by_folder.get(path)
        else:
            splits[path] = (_without_suffix(naming.series_of(path)) or None) if "train" in roles[folder] else None
    return splits


def splits_of_records(
    paths: Iterable[str], roots: Sequence[str] = (), stated: Mapping[str, str] = {}
) -> dict[str, str | None]:
    """The split of each record file. It bears the name of its series, if that is the only one of its role.

    `stated` has the splits that a description gives to some of the files. It counts for more than their names.
    """
    series = {path: _without_suffix(name) for path, name in naming.series_among(paths).items()}
    told = {
        path: split_in(storage.name(path)) or split_in(name) or (name if TRAIN_AND_VAL in name.lower() else None)
        for path, name in series.items()
    }
    stated = {path: name for path, name in series.items() if _is_hub_shard(path)} | dict(stated)
    told |= {path: _SPLIT_OF_WORD.get(split.lower(), split) for path, split in stated.items()}
    splits = splits_of_files(told, roots, split_in)
    names: dict[object, set[str]] = defaultdict(set)
    for path, name in series.items():
        names[splits[path]].add(name)
        names[storage.parent(path), splits[path]].add(name)
    for path, name in series.items():
        # Two sets to evaluate on, such as validation_matched and validation_mismatched, stay two.
        is_one_of_several = splits[path] != "train" and len(names[storage.parent(path), splits[path]]) > 1
        is_apt = split_in(name) == split_in(stated[path]) if path in stated else split_in(name)
        if is_apt and (names[splits[path]] == {name} or is_one_of_several):
            splits[path] = name
    return splits


def _is_hub_shard(path: str) -> bool:
    """On the Hugging Face Hub, the series of such a file is its split, whatever it is called."""
    is_in_data = storage.suffix(path) == ".parquet" and storage.name(storage.parent(path)) == "data"
    return is_in_data and naming.parse_shard_name(path) is not None


def _without_suffix(series: str) -> str:
    """TFDS has the suffix before the shard's number."""
    return storage.name(series).removesuffix(".tfrecord").removesuffix(".record")


def _whole_name(folder: str) -> str | None:
    return split_folder(f"{folder}/")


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


def word_in_name(path: str) -> str | None:
    """The split that a word in a file's name tells, as it is spelled there: `valid` for `valid_labels.csv`."""
    words = _WORD_IN_NAME.findall(storage.stem(path))
    return str(words[-1]).lower() if words else None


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


def divide_by_folder(samples: Mapping[str, T], root: str, place: Callable[[str], str] = str) -> dict[str, list[T]]:
    """`samples` are by their paths below `root`. `place` gives the part of such a path that may tell a split."""
    split_of = splits_by_folder(set(map(place, samples)), default_split(root))
    splits: dict[str, list[T]] = {}
    for name, sample in samples.items():
        splits.setdefault(split_of[place(name)], []).append(sample)
    return splits


def choose_split(splits: Mapping[str, T], image_set: str | None, path: str) -> dict[str, T]:
    """The splits that `--image-set` means. Where none has that very name, `val` also means `valid` and `val2017`."""
    if image_set is None:
        return dict(splits)
    name = image_set.removesuffix(".txt")
    chosen = [name] if name in splits else [own for own in splits if is_split_name(own) and split_in(own) == name]
    if not chosen:
        known = some_of(sorted(splits, key=lambda name: (len(name), name)), len(splits), 8)
        raise UsageError(f"{path} has no image set {image_set!r}; it has {known}")
    return {own: splits[own] for own in chosen}
