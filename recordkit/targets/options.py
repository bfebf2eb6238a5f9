"""The options that say how the output is arranged. The targets read them, and so does the choosing before those."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import Any

from recordkit.containers.compression import COMPRESSIONS, Compression
from recordkit.core.errors import UsageError
from recordkit.core.text import quoted
from recordkit.layout.given_labels import given_label_map
from recordkit.options.option import Option, Settings
from recordkit.schemas.catalog import SCHEMAS


def _renames(given: Mapping[str, str] | Iterable[str]) -> dict[str, str]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        entries = [given] if isinstance(given, str) else given
        pairs = [(old, new) for old, _, new in (entry.partition("=") for entry in entries)]
    for old, new in pairs:
        if not old.strip() or not new.strip():
            raise UsageError(f"--rename takes OLD=NEW, with neither empty; got {quoted(old)} and {quoted(new)}")
    return {old.strip(): new.strip() for old, new in pairs}


def _fraction(flag: str, value: float) -> float:
    if not 0 <= value < 1:
        raise UsageError(f"{flag} must be at least 0 and below 1, not {value}")
    return value


RENAME: Option[Any] = Option(
    "rename",
    str,
    (),
    "Rename or merge a class; may be repeated.",
    "OLD=NEW",
    is_repeated=True,
    parse=_renames,
    topic="choosing",
)
LABEL_MAP: Option[Any] = Option(
    "label_map",
    str,
    None,
    "Take the class ids from a .pbtxt, or a file with one name on each line. In Python, also a list or a dict.",
    "FILE",
    parse=given_label_map,
    topic="output",
)
VAL_FRACTION: Option[float | None] = Option(
    "val_fraction",
    float,
    None,
    "Set this share of the training data aside for validation, such as 0.1.",
    "FRACTION",
    parse=functools.partial(_fraction, "--val-fraction"),
    topic="arranging",
)
TEST_FRACTION: Option[float | None] = Option(
    "test_fraction",
    float,
    None,
    "Set this share of the training data aside for testing. It changes nothing in val.",
    "FRACTION",
    parse=functools.partial(_fraction, "--test-fraction"),
    topic="arranging",
)
POOL = Option("pool", bool, False, "Make one training set of all splits, before any is set aside.", topic="arranging")
VAL_BY = Option(
    "val_by",
    str,
    "image",
    "What the two fractions set aside: images, or whole classes such as identities.",
    choices=lambda: ("image", "class"),
    topic="arranging",
)
SHUFFLE: Option[bool | None] = Option(
    "shuffle",
    bool,
    None,
    "Shuffle the records, which is the default, or keep the order of the input.",
    flags=("--shuffle/--no-shuffle",),
    topic="arranging",
)
"""None shuffles wherever the format allows it."""
SHARDS: Option[int | None] = Option(
    "shards", int, None, "Shards for each split; by default one for every 128 MB.", "N", minimum=1, topic="arranging"
)
SCHEMA: Option[str | None] = Option(
    "schema",
    str,
    None,
    "The feature keys; by default those of the input shards, or the usual ones for the task.",
    choices=lambda: [schema.name for schema in SCHEMAS if schema.is_writable],
    topic="output",
)
DETECTION_SCHEMA = Option(
    "schema",
    str,
    "odapi",
    "The feature keys: slim is for TF-Slim SSD and PocketFlow.",
    choices=lambda: [schema.name for schema in SCHEMAS if schema.is_writable and schema.is_detection],
    topic="output",
)
"""--schema as `coco2tfrecord`, `voc2tfrecord` and `yolo2tfrecord` offer it."""
COMPRESSION: Option[Compression | None] = Option(
    "compression",
    str,
    None,
    "Compress the shards.",
    choices=lambda: filter(None, COMPRESSIONS),
    topic="output",
)


def fractions(settings: Settings) -> dict[str, float]:
    """The share of each split that is to be set aside from the training data."""
    asked = {"val": settings[VAL_FRACTION], "test": settings[TEST_FRACTION]}
    return {split: share for split, share in asked.items() if share}
