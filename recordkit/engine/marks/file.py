"""The marks file, and the hash that ties a mark to what was seen."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterable
from typing import Literal

import msgspec

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.text import decode_text
from recordkit.schemas.batch import Record

VERSION = 1
Action = Literal["leave out", "change class"]


class Mark(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    address: str
    """That of a record, or with `:K` that of an object."""
    hash: str
    action: Action
    new_class: str | None = msgspec.field(default=None, name="class")
    """The name of the class, or its id if it has no name."""
    class_id: int | None = None
    """It counts only where no list of classes gives the id of that name."""

    def __post_init__(self) -> None:
        if (self.action == "change class") != (self.new_class is not None):
            raise ValueError('"class" goes with the action "change class", and only with that')


class _Versioned(msgspec.Struct):
    version: int


class _File(_Versioned, forbid_unknown_fields=True):
    marks: list[Mark]


def read_marks(path: str) -> list[Mark]:
    try:
        text = decode_text(storage.read_listing(path))
        if (version := msgspec.json.decode(text, type=_Versioned).version) != VERSION:
            raise ValueError(f"it has version {version}, and this recordkit reads version {VERSION}")
        marks = list(dict.fromkeys(msgspec.json.decode(text, type=_File).marks))
        for (address, _), count in Counter((mark.address, mark.hash) for mark in marks).most_common(1):
            if count > 1:
                raise ValueError(f"{address} has {count} marks that disagree")
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise UsageError(f"{path} cannot be read as marks: {error}. Mend it, or name another --marks") from None
    return marks


def write_marks(path: str, marks: Iterable[Mark]) -> None:
    """The old file stays whole until the new one is on the disk."""
    lines = b",\n".join(map(msgspec.json.encode, marks))
    storage.make_folder(storage.parent(path))
    storage.write_bytes(draft := f"{path}.new", b'{"version": %d, "marks": [\n%b\n]}\n' % (VERSION, lines))
    storage.sync([draft])
    storage.move(draft, path)
    storage.sync([storage.parent(path)])


def content_hash(record: Record) -> str:
    """Of the payload; or for a dataset, of what every way of reading it gives: the image, its boxes and its classes."""
    sample, content = record.sample, [record.payload or b""]
    if record.place.offset is None:
        classes = [name or label for label, name in sample.class_keys()]
        boxes = [f"{value:.5g}" for thing in sample.objects or () for value in thing.box]
        # The name tells two annotation files of one image apart. That of a folder of classes may well change.
        is_in_folder = record.place.path and storage.contains(record.place.file, record.place.path)
        labels = ascii(("" if is_in_folder else storage.name(record.place.file), sample.image_id, classes, boxes))
        content = [sample.image or b"", sample.class_mask or b"", labels.encode()]
    return hashlib.sha256(b"".join(content)).hexdigest()[:16]
