"""Images with RecordIO labels: class folders, and im2rec's .lst files."""

from __future__ import annotations

import re
from typing import NamedTuple

from msgspec import Struct

from recordkit import storage
from recordkit.core.errors import RecordkitError, UsageError
from recordkit.core.sample import Defect, StoredFile
from recordkit.core.text import decode_text, numbered_lines, quoted, whole_number
from recordkit.sources.finder import is_image_name
from recordkit.sources.source import number


class Item(Struct, gc=False):
    name: str
    image: str
    labels: tuple[float, ...]
    key: int | None = None
    defect: Defect | None = None
    size: int = 0
    offset: int | None = None
    """Of the record, where the image comes from another .rec."""
    origin: int = 0
    """Which of several sources it is from."""


class Listing(NamedTuple):
    path: str
    items: list[Item]
    class_names: dict[int, str]


def read_folders(path: str) -> Listing:
    """Each folder that holds an image is a class. They are numbered from 0 in the order of im2rec's `--recursive`."""
    by_folder: dict[str, list[tuple[str, StoredFile]]] = {}
    for name, file in storage.walk(path).items():
        if is_image_name(name):
            by_folder.setdefault(name.rpartition("/")[0], []).append((name, file))
    if "" in by_folder and len(by_folder) > 1:
        stray = by_folder[""][0][0]
        raise UsageError(f"{path}/{stray} lies beside the class folders; move it into one, or out of {path}")
    folders = sorted(by_folder, key=lambda folder: folder.split("/"))
    items = [
        Item(name, file.path, labels, size=file.size)
        for labels, folder in (((float(label),), folder) for label, folder in enumerate(folders))
        for name, file in by_folder[folder]
    ]
    return Listing(path, items, dict(enumerate(folder or storage.name(storage.absolute(path)) for folder in folders)))


def read_list(path: str, images: str | None) -> Listing:
    try:
        lines = numbered_lines(decode_text(storage.read_bytes(path)))
    except ValueError as error:
        raise RecordkitError(f"{path}: {error}") from None
    if not lines:
        raise RecordkitError(f"{path} is empty")
    items = [parse_list_line(line, line_number) for line_number, line in lines]
    root = images or _guess_root(path, [item.name for item in items[:20] if not item.defect])
    for item in items:
        item.image = f"{root}/{item.image}"
    return Listing(path, items, {})


def parse_list_line(line: str, line_number: int) -> Item:
    """`INDEX<TAB>LABEL...<TAB>PATH`."""
    fields = [field.strip().strip('"') for field in line.split("\t")] if "\t" in line else line.split()
    name = fields[-1].replace("\\", "/")
    try:
        key = whole_number(re.sub(r"\.0*$", "", fields[0]))
        if len(fields) < 3 or key is None or "\0" in name:
            raise ValueError(f"{quoted(line)} is not an index, labels and a path with tabs between them")
        if ".." in name.split("/"):
            raise ValueError(f"{quoted(name)} leads out of the image folder; name a folder above it with --images")
        return Item(name, name.lstrip("/"), tuple(number(field, "a label") for field in fields[1:-1]), key)
    except ValueError as error:
        return Item(name, "", (), defect=Defect("annotation-unreadable", f"line {line_number}: {error}"))


def _guess_root(path: str, names: list[str]) -> str:
    here = storage.parent(path)
    folders = [here, storage.with_suffix(path, ""), storage.join(here, "images")]
    return max(folders, key=lambda folder: sum(storage.is_file(storage.join(folder, name)) for name in names))
