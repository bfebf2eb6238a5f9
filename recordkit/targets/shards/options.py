"""The options of the target `tfrecord`."""

from recordkit.containers.compression import COMPRESSIONS, Compression
from recordkit.options.option import Option
from recordkit.schemas.catalog import SCHEMAS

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
