"""`labels.txt`, TF-Slim's list of classes beside shards whose ids count from 0: a line `ID:NAME` for each."""

from __future__ import annotations

import re

import msgspec

from recordkit import storage
from recordkit.core.errors import errors_about
from recordkit.core.text import printable
from recordkit.layout.labelmap import LabelMap

FILE_NAME = "labels.txt"
ID2LABEL = "id2label.json"

_LINE = re.compile(r"([0-9]{1,9}):(.+)")


def read_beside(folder: str) -> LabelMap | None:
    """The folder's list of classes, or None if it has none."""
    return read(storage.join(folder, FILE_NAME))


def read(path: str) -> LabelMap | None:
    """None if the file is absent or no such list. Other tools keep other things under the same name."""
    lines = storage.read_lines(path) if storage.is_file(path) else []
    matches = [match for _, line in lines if (match := _LINE.fullmatch(line))]
    if not matches or len(matches) < len(lines):
        return None
    return LabelMap({int(match[1]): match[2].strip() for match in matches})


def read_id2label(folder: str) -> LabelMap | None:
    """The classes of the masks in a folder of Parquet files. The Hub has them in that folder or in the one above."""
    for path in (storage.join(place, ID2LABEL) for place in (folder, storage.parent(storage.absolute(folder)))):
        if storage.is_file(path):
            with errors_about(path):
                try:
                    return LabelMap(msgspec.json.decode(storage.read_text(path), type=dict[int, str]))
                except msgspec.DecodeError as error:
                    raise ValueError(f"it does not give a name for each id: {error}") from None
    return None


def to_text(labels: LabelMap) -> bytes:
    return "".join(f"{label}:{printable(name)}\n" for label, name in sorted(labels.names.items())).encode()
