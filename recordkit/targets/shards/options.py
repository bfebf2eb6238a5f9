"""The options of the target `tfrecord`."""

import re
from typing import Any

from recordkit import storage
from recordkit.containers.compression import COMPRESSIONS, Compression
from recordkit.core.errors import UsageError
from recordkit.options.option import Option
from recordkit.schemas.catalog import SCHEMAS
from recordkit.sources.classes import parse_renames


def _series_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+= -]{0,150}", name):
        raise UsageError(f"--name {name!r} becomes a file name; use letters, digits and . _ -")
    return name


def _fraction(value: float) -> float:
    if not 0 <= value < 1:
        raise UsageError(f"--val-fraction must be at least 0 and below 1, not {value}")
    return value


NAME: Option[str | None] = Option(
    "name", str, None, "The name of the shards; by default the split's.", "NAME", parse=_series_name
)
SHARDS: Option[int | None] = Option(
    "shards", int, None, "Shards for each split; by default one for every 128 MB.", "N", minimum=1
)
SCHEMA = Option(
    "schema",
    str,
    "odapi",
    "The feature keys: slim is for TF-Slim SSD and PocketFlow.",
    choices=lambda: [schema.name for schema in SCHEMAS if schema.is_writable],
    in_manifest=True,
)
LABEL_MAP: Option[str | None] = Option(
    "label_map", str, None, "Pin class ids: a pbtxt, or one name a line.", "FILE", parse=storage.as_path
)
RENAME: Option[Any] = Option(
    "rename",
    str,
    (),
    "Rename or merge a class; may be repeated.",
    "OLD=NEW",
    is_repeated=True,
    parse=parse_renames,
    in_manifest=True,
)
MAX_SIDE: Option[int | None] = Option(
    "max_side", int, None, "Scale larger images down to this longer side.", "PIXELS", minimum=1, in_manifest=True
)
EXIF = Option(
    "exif",
    str,
    "auto",
    "The frame of the boxes in an image with an EXIF orientation.",
    choices=lambda: ("auto", "stored", "upright"),
    in_manifest=True,
)
VAL_FRACTION: Option[float | None] = Option(
    "val_fraction", float, None, "Set this share aside as the split val.", "FRACTION", parse=_fraction, in_manifest=True
)
COMPRESSION: Option[Compression | None] = Option(
    "compression", str, None, "Compress the shards.", choices=lambda: filter(None, COMPRESSIONS), in_manifest=True
)
