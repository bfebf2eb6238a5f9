"""Images with RecordIO labels: class folders, and im2rec's .lst files."""

from __future__ import annotations

import re
import shlex
from typing import NamedTuple

from msgspec import Struct

from recordkit import storage
from recordkit.core.errors import RecordkitError, UsageError
from recordkit.core.passed_over import PassedOver
from recordkit.core.sample import Defect, StoredFile
from recordkit.core.text import decode_text, numbered_lines, quoted, whole_number
from recordkit.layout.splits import split_folder
from recordkit.sources.dataset import number
from recordkit.sources.detect import is_coco_file
from recordkit.sources.finder import fold, is_image_name
from recordkit.sources.unused import unused_in

LABEL_LIST = "labels.lst"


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
    passed_over: PassedOver


def read_folders(path: str) -> Listing:
    """Each folder that holds an image is a class. They are numbered from 0 in the order of im2rec's `--recursive`."""
    files = storage.walk(path)
    if LABEL_LIST in files:  # `export` writes it where the folders alone cannot hold the labels.
        listing = read_list(files[LABEL_LIST].path, path)
        used = {item.image for item in listing.items}
        unused = unused_in(path, files, f"as not in {LABEL_LIST}")
        return listing._replace(passed_over={name: why for name, why in unused if storage.join(name, ".") not in used})
    by_folder: dict[str, list[tuple[str, StoredFile]]] = {}
    for name, file in files.items():
        if is_image_name(name):
            by_folder.setdefault(name.rpartition("/")[0], []).append((name, file))
        elif file.stamp == storage.DANGLING and "/" not in name and not storage.suffix(name):
            by_folder[name] = [(name, file)]  # It led to a class's folder, and the later classes keep their ids.
    _require_classes(path, list(by_folder), files)
    if "" in by_folder and len(by_folder) > 1:
        stray = by_folder[""][0][0]
        raise UsageError(f"{path}/{stray} lies beside the class folders; move it into one, or out of {path}")
    folders = sorted(by_folder, key=lambda folder: folder.split("/"))
    items = [
        Item(name, file.path, labels, size=file.size)
        for labels, folder in (((float(label),), folder) for label, folder in enumerate(folders))
        for name, file in by_folder[folder]
    ]
    names = dict(enumerate(folder or storage.name(storage.absolute(path)) for folder in folders))
    others = storage.Listing(
        ((n, f) for n, f in files.items() if not is_image_name(n) and n not in by_folder), files.hidden
    )
    return Listing(path, items, names, dict(unused_in(path, others, "")))


def _require_classes(path: str, folders: list[str], files: storage.Listing) -> None:
    """Raise if the folders that hold the images are named for splits or for a detection dataset's layout."""
    splits = {folder: split_folder(f"{folder}/") for folder in folders}
    # One class may be called `train`. It is a split if it has folders inside, or if all the folders are splits.
    named = {split for folder, split in splits.items() if split and ("/" in folder or all(splits.values()))}
    is_laid_out = any(all(map(_is_layout_name, folder.split("/"))) for folder in folders)
    if (is_laid_out or len(folders) == 1) and _has_annotations(files):
        raise UsageError(
            f"{path} holds annotation files, and its folders are no classes. `pack` takes class folders; "
            "coco2tfrecord, voc2tfrecord and yolo2tfrecord convert detection datasets."
        )
    if len(named) > 1:
        first = min(named)
        raise UsageError(
            f"{path} holds the splits {', '.join(sorted(named))}, which are no classes. Pack each into one folder, "
            f"where they get the same ids: recordkit pack {shlex.quote(storage.join(path, first))} -o OUT/{first}.rec"
        )


def _is_layout_name(folder: str) -> bool:
    return fold(folder) in ("", "jpegimages", "images", "data") or split_folder(f"{folder}/") is not None


def _has_annotations(files: storage.Listing) -> bool:
    """Whether some file is COCO's, or is an XML or text file that is named after an image."""
    stems = {storage.stem(name) for name in files if is_image_name(name)}
    return any(
        storage.suffix(name) in (".xml", ".txt", ".json") and storage.stem(name) in stems for name in files
    ) or any(map(is_coco_file, files.values()))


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
        item.image = storage.join(root, item.image)
    return Listing(path, items, {}, {})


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
