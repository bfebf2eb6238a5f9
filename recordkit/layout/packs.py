"""What lies beside a .rec: the other packs of its folder, `property`, and its class names."""

from __future__ import annotations

import re
from typing import NamedTuple

from recordkit import storage
from recordkit.containers.files import RecordFile, sniff
from recordkit.core.errors import MissingFileError, RecordkitError, UsageError
from recordkit.core.sample import Size
from recordkit.layout import manifest

_PROPERTY = re.compile(r"\s*(?P<classes>\d{1,18})\s*(,\s*(?P<height>[1-9]\d{0,8})\s*,\s*(?P<width>[1-9]\d{0,8})\b|,|$)")


class Property(NamedTuple):
    """InsightFace's `property` file."""

    path: str
    classes: int
    size: Size | None
    """None if it gives none, or gives 0,0, as a pack of mixed sizes does."""


def packs_in(folder: str) -> list[str]:
    return [name for name in storage.list_folder(folder) if storage.suffix(name) == ".rec"]


def owns_property(path: str) -> bool:
    """A folder has one `property`, which is its train.rec's or its only pack's."""
    return storage.name(path) == "train.rec" or set(packs_in(storage.parent(path))) <= {storage.name(path)}


def find_pack(path: str) -> RecordFile:
    """The .rec that a path means: itself, or a folder's `train.rec`, or its only one. Raises if that is no pack."""
    if storage.is_folder(path):
        packs = packs_in(path)
        if not packs:
            raise MissingFileError(f"{path}: no .rec file is there")
        if "train.rec" not in packs and len(packs) > 1:
            raise UsageError(f"{path} has no train.rec; name one of {', '.join(packs)}")
        path = storage.join(path, "train.rec" if "train.rec" in packs else packs[0])
    elif storage.suffix(path) == ".idx":
        path = storage.with_suffix(path, ".rec")
    stored = storage.stat(path)
    if stored is None:
        raise MissingFileError(f"{path}: no such file or folder")
    if manifest.is_interrupted(storage.parent(path)):
        raise RecordkitError(f"{path}: {manifest.INTERRUPTED}")
    file = sniff(stored)
    if file.defect:
        raise RecordkitError(f"{path}: {file.defect.message} ({file.defect.rule})")
    if not file.is_recordio:
        raise UsageError(f"{path} is a TFRecord file, not RecordIO; TFRecordDataset reads it")
    return file


def property_path(file: RecordFile) -> str | None:
    """Where a pack's `property` is, if it has one."""
    path = storage.join(storage.parent(file.path), "property")
    return path if file.is_recordio and storage.is_file(path) and owns_property(file.path) else None


def read_property(file: RecordFile) -> Property | None:
    """None if the pack has no `property`, or one that does not start with a class count."""
    if (path := property_path(file)) is None:
        return None
    try:
        match = _PROPERTY.match(storage.read_text(path))
    except ValueError:
        return None
    if match is None:
        return None
    return Property(
        path, int(match["classes"]), (int(match["width"]), int(match["height"])) if match["width"] else None
    )


def class_names_path(path: str) -> str:
    return storage.with_suffix(path, ".classes.txt")


def read_class_names(pack_path: str) -> dict[int, str]:
    """The name of each label, from the list that `pack` writes. Its first line names label 0."""
    path = class_names_path(pack_path)
    lines = storage.read_lines(path) if storage.is_file(path) else []
    return {number - 1: name for number, name in lines}
