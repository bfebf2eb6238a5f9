"""Telling the schema of a record and of a whole file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from recordkit import storage
from recordkit.containers import recordio
from recordkit.containers.files import PEEK_BLOCK, RecordFile
from recordkit.containers.tfrecord import example
from recordkit.core.sample import Features
from recordkit.schemas.catalog import SCHEMAS
from recordkit.schemas.example import EXAMPLE
from recordkit.schemas.images import IMAGES
from recordkit.schemas.packs import RAW
from recordkit.schemas.schema import Decoded, Schema

_ENOUGH_TO_TELL = 8
_MOST_RECORDS = 200
_MOST_BYTES = 64 << 20


def recognise(features: Features) -> Schema:
    """The schema that one Example shows."""
    return next(found for schema in SCHEMAS if (found := schema.recognise(features)))


def decode(payload: bytes, schema: Schema) -> Decoded:
    """Decode by the file's schema, unless the record's boxes are another's: a file may hold two writers' records."""
    decoded = schema.decode(payload)
    features = decoded.features
    if features and schema.has_images and schema.keys.get("labels") not in features:
        own = recognise(features)
        if own.task == "detection" and own.keys["labels"] in features:
            return own.decode(payload)
    return decoded


def schema_of(file: RecordFile) -> Schema:
    """Judged by the first records, so that one odd record does not decide it."""
    if file.defect:
        return RAW if file.is_recordio else EXAMPLE
    if file.is_recordio:
        first = [recordio.unpack(payload) for payload in islice(_first_payloads(file), 32)]
        return next(schema for schema in SCHEMAS if schema.recognise_pack(first))
    votes: Counter[Schema] = Counter()
    for payload in _first_payloads(file):
        try:
            schema = recognise(example.parse(payload))
        except ValueError:
            continue
        votes[schema] += 1
        if schema != IMAGES and votes[schema] >= _ENOUGH_TO_TELL * (1 if schema.has_images else 4):
            break
    return max(votes, key=lambda s: (s.has_images, s != IMAGES, votes[s]), default=EXAMPLE)


def reconcile(files: Sequence[RecordFile], schemas: Sequence[Schema]) -> list[Schema]:
    """A shard that shows images alone is detection data without boxes, if the shards beside it have boxes."""
    folders = [storage.parent(file.path) for file in files]
    detection = {
        folder: schema
        for folder, schema in zip(folders, schemas, strict=True)
        if schema.task == "detection" and schema.keys.get("image") == IMAGES.keys["image"]
    }
    return [
        detection.get(folder, schema) if schema == IMAGES else schema
        for folder, schema in zip(folders, schemas, strict=True)
    ]


def _first_payloads(file: RecordFile) -> Iterator[bytes]:
    for _, _, payload in islice(file.scan(file.window(PEEK_BLOCK), stop=_MOST_BYTES), _MOST_RECORDS):
        if isinstance(payload, bytes):
            yield payload
