"""Reading pack's SOURCEs into one list of items, with the labels of later ones moved past those of earlier ones."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field

from recordkit import storage
from recordkit.containers import recordio
from recordkit.containers.files import PEEK_BLOCK, RecordFile
from recordkit.containers.recordio.images import PackImages
from recordkit.core.errors import MissingFileError, UsageError
from recordkit.core.passed_over import PassedOver
from recordkit.core.sample import Defect
from recordkit.core.text import printable
from recordkit.jobs.pack.part import Origin
from recordkit.layout.packs import find_pack, packs_in, read_class_names
from recordkit.layout.splits import split_in
from recordkit.schemas.packs import CLASS_PACK, ClassPack, schema_of_labels
from recordkit.schemas.recognition import schema_of
from recordkit.sources import labelled
from recordkit.sources.labelled import Item, Listing


@dataclass
class Collection:
    origins: list[Origin] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    class_names: dict[int, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    passed_over: PassedOver = field(default_factory=dict)


def collect(paths: list[str], images: str | None) -> Collection:
    collection, first_label = Collection(), 0
    for number, path in enumerate(paths):
        listing, origin = _read(path, images)
        if collection.origins and origin.schema.is_detection != collection.origins[0].schema.is_detection:
            raise UsageError(f"{path} and {paths[0]} cannot be merged: only one of them has detection labels")
        shift = first_label if origin.schema == CLASS_PACK else 0  # Detection sets are taken to share their classes.
        if shift:
            collection.notes.append(f"The labels of {path} are raised by {shift:,}.")
        for item in listing.items if number else ():
            item.origin = number
            item.labels = item.labels and (item.labels[0] + shift, *item.labels[1:])
        collection.origins.append(origin)
        collection.passed_over |= listing.passed_over
        collection.items += listing.items
        collection.class_names |= {label + shift: name for label, name in listing.class_names.items()}
        if number + 1 < len(paths):
            classes = (item.labels[0] for item in listing.items if item.labels and math.isfinite(item.labels[0]))
            first_label = max(first_label, int(max(classes, default=-1)) + 1)
    keys_used = Counter(item.key for item in collection.items)
    if len(paths) > 1 or len(keys_used) < len(collection.items):
        if len(paths) == 1 and set(keys_used) != {None} and not collection.origins[0].pack:
            collection.notes.append(f"The indexes in {paths[0]} repeat, so the records are numbered anew.")
        for item in collection.items:
            item.key = item.key if collection.origins[item.origin].pack else None
    return collection


def pin_classes(collection: Collection, target: str) -> None:
    """Give each class the id that it has in the packs beside `target`, if they are splits of the same data."""
    names, folder = collection.class_names, storage.parent(target)
    known: dict[int, str] = {}
    for name in packs_in(folder):
        theirs = read_class_names(storage.join(folder, name)) if name != storage.name(target) else {}
        is_related = (split_in(name) and split_in(storage.name(target))) or set(theirs.values()) & set(names.values())
        known = max(known, theirs, key=len) if is_related else known
    ids = {name: label for label, name in known.items()}
    if not names or not known or len(ids) < len(known) or len(set(names.values())) < len(names):
        return
    added = [name for name in map(printable, names.values()) if name not in ids]
    ids |= {name: label for label, name in enumerate(added, max(known) + 1)}
    moved = {label: ids[printable(name)] for label, name in names.items()}
    collection.class_names = {label: name for name, label in ids.items()}
    if any(old != new for old, new in moved.items()) and collection.origins[0].schema == CLASS_PACK:
        collection.notes.append(f"The class ids follow those of the packs already in {folder}.")
        for item in collection.items:
            if item.labels and item.labels[0] in moved:
                item.labels = (float(moved[int(item.labels[0])]), *item.labels[1:])


def _read(path: str, images: str | None) -> tuple[Listing, Origin]:
    if storage.is_folder(path) and (listing := labelled.read_folders(path)).items:
        return listing, Origin(path, _schema(listing))
    if storage.suffix(path) in (".lst", ".txt", ".tsv"):
        listing = labelled.read_list(path, images)
        return listing, Origin(path, _schema(listing))
    if storage.is_folder(path) and not packs_in(path):
        raise MissingFileError(f"{path}: no image is there")
    file = find_pack(path)
    schema = schema_of(file)
    if not isinstance(schema, ClassPack):
        raise UsageError(f"{path} is not a pack of images; a SOURCE is a folder of class folders, a .lst or a .rec")
    return Listing(file.path, _read_pack(file), read_class_names(file.path), {}), Origin(file.path, schema, file)


def _schema(listing: Listing) -> ClassPack:
    return schema_of_labels([item.labels for item in listing.items[:100] if item.labels])


def _read_pack(file: RecordFile) -> list[Item]:
    images, window, items = PackImages(file), file.window(PEEK_BLOCK), []
    for key, offset in zip(images.keys.tolist(), images.offsets.tolist(), strict=True):
        packed = recordio.read_packed(window, offset)
        if isinstance(packed, Defect):
            items.append(Item("", "", (), key, packed, offset=offset))
        else:
            items.append(Item("", "", packed.labels, key, size=len(packed.body), offset=offset))
    return items
