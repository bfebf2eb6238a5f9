"""The list of schemas."""

from recordkit.schemas.example import EXAMPLE, FOREIGN, SEQUENCE
from recordkit.schemas.images import CLASSIFICATION, IMAGES, SEGMENTATION
from recordkit.schemas.names_as_labels import NAMES_AS_LABELS
from recordkit.schemas.odapi import ODAPI
from recordkit.schemas.own_keys import OWN_KEYS
from recordkit.schemas.packs import CLASS_PACK, DETECTION_PACK, RAW, REGRESSION_PACK
from recordkit.schemas.schema import Schema
from recordkit.schemas.slim import SLIM
from recordkit.schemas.tfds import TFDS, TFDS_CLASSIFICATION, TFDS_SEGMENTATION

SCHEMAS: list[Schema] = [
    *NAMES_AS_LABELS,
    ODAPI,
    CLASSIFICATION,
    SLIM,
    SEGMENTATION,
    IMAGES,
    TFDS,
    TFDS_CLASSIFICATION,
    TFDS_SEGMENTATION,
    OWN_KEYS,
    SEQUENCE,
    EXAMPLE,
    FOREIGN,
    RAW,
    DETECTION_PACK,
    REGRESSION_PACK,
    CLASS_PACK,
]
"""The first one that recognises a record is its schema, so the more particular ones come first."""


def schema_named(name: str) -> Schema:
    return next(schema for schema in SCHEMAS if schema.name == name)
