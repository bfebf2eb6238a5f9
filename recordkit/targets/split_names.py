"""The names of splits as parts of file names."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.layout.splits import is_split_name, split_in
from recordkit.options.option import Option, Settings


def _series_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+= -]{0,150}", name):
        raise UsageError(f"--name {name!r} becomes a file name; use letters, digits and . _ -")
    return name


NAME: Option[str | None] = Option(
    "name",
    str,
    None,
    "The name for the output's split, or a prefix if there are several splits.",
    "NAME",
    parse=_series_name,
    topic="output",
)


def series_names(splits: Collection[str], settings: Settings) -> dict[str, str]:
    """The name of the series that each split is written as."""
    given, safe = settings[NAME], _safe_names(splits)
    if given is None:
        return safe
    return {split: f"{given}_{name}" if len(splits) > 1 else given for split, name in safe.items()}


def file_names(output: str, splits: Collection[str], suffix: str) -> dict[str, str]:
    """Each split's file. train.rec gets val.rec beside it; faces.rec becomes faces_train.rec and faces_val.rec."""
    safe = {split: name + suffix for split, name in _safe_names(splits).items()}
    stem = storage.stem(output)
    if storage.suffix(output) != suffix:
        return safe
    if len(splits) == 1:
        return dict.fromkeys(splits, storage.name(output))
    if not is_split_name(stem):
        return {split: f"{stem}_{name}" for split, name in safe.items()}
    alike = [split for split in splits if split_in(split) == split_in(stem)]
    return safe | dict.fromkeys(alike if len(alike) == 1 else (), storage.name(output))


def _safe_names(splits: Iterable[str]) -> dict[str, str]:
    """A name for each split that any file system takes. No two splits get the same one, or one would be lost."""
    taken: set[str] = set()
    return {split: free_name(re.sub(r"[^\w.+= -]", "_", split).lstrip("."), taken) for split in splits}


def free_name(name: str, taken: set[str]) -> str:
    """The name, with as many underscores after it as keep it apart from those taken. It is then taken too."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name
