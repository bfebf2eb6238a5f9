"""A record of either format as a Sample, and the schema of a whole file."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from recordkit import storage
from recordkit.containers import recordio
from recordkit.containers.files import PEEK_BLOCK, RecordFile
from recordkit.containers.tfrecord import example
from recordkit.core.sample import Defect, Features, Sample
from recordkit.images.probe import recognise as recognise_image
from recordkit.schemas import keys
from recordkit.schemas.decode import detection_objects, from_features, from_packed
from recordkit.schemas.keys import Schema

_ENOUGH_TO_TELL = 8
_MOST_RECORDS = 200
_MOST_BYTES = 64 << 20


class Decoded(NamedTuple):
    sample: Sample | None
    """None for InsightFace's header and identity records."""
    features: Features | None
    schema: Schema
    """The one that it was read by."""


def decode(payload: bytes | Defect, schema: Schema) -> Decoded:
    """Damage gives a sample with only that defect."""
    if isinstance(payload, Defect):
        return Decoded(Sample(defects=(payload,)), None, schema)
    if schema.name == keys.RAW.name:
        return Decoded(Sample(), None, schema)
    if schema.is_recordio:
        packed = recordio.unpack(payload)
        if packed is None:
            return decode(recordio.NO_HEADER, schema)
        return Decoded(None if packed.is_range else from_packed(packed, schema), None, schema)
    try:
        features = example.parse(payload)
    except ValueError as error:
        return decode(Defect("unparsable-record", str(error)), schema)
    if not schema.has_images:
        return Decoded(Sample(), features, schema)
    if not (schema.is_detection and schema.keys["labels"] in features):
        own = keys.recognise(features)  # One file may hold the records of two writers.
        schema = own if own.is_detection and own.keys["labels"] in features else schema
    return Decoded(from_features(features, schema), features, schema)


def schema_of(file: RecordFile) -> Schema:
    """Judged by the first records, so that one odd record does not decide it."""
    if file.defect:
        return keys.RAW if file.is_recordio else keys.EXAMPLE
    if file.is_recordio:
        return _recordio_schema([recordio.unpack(payload) for payload in islice(_first_payloads(file), 32)])
    votes: Counter[Schema] = Counter()
    for payload in _first_payloads(file):
        try:
            schema = keys.recognise(example.parse(payload))
        except ValueError:
            continue
        votes[schema] += 1
        if schema != keys.IMAGES and votes[schema] >= _ENOUGH_TO_TELL * (1 if schema.has_images else 4):
            break
    return max(votes, key=lambda s: (s.has_images, s != keys.IMAGES, votes[s]), default=keys.EXAMPLE)


def reconcile(files: Sequence[RecordFile], schemas: Sequence[Schema]) -> list[Schema]:
    """A shard that shows images alone is detection data without boxes, if the shards beside it have boxes."""
    folders = [storage.parent(file.path) for file in files]
    detection = {
        folder: schema for folder, schema in zip(folders, schemas, strict=True) if schema in (keys.ODAPI, keys.SLIM)
    }
    return [
        detection.get(folder, schema) if schema == keys.IMAGES else schema
        for folder, schema in zip(folders, schemas, strict=True)
    ]


def _first_payloads(file: RecordFile) -> Iterator[bytes]:
    for _, _, payload in islice(file.scan(file.window(PEEK_BLOCK), stop=_MOST_BYTES), _MOST_RECORDS):
        if isinstance(payload, bytes):
            yield payload


def _recordio_schema(records: list[recordio.Packed | None]) -> Schema:
    headed = [packed for packed in records if packed]
    has_images = any(packed.is_range or recognise_image(packed.body) for packed in headed)
    if not has_images and (len(headed) < len(records) or any(packed.id >= 1 << 40 for packed in headed)):
        return keys.RAW
    return schema_of_labels([packed.labels for packed in headed if not packed.is_range])


def schema_of_labels(vectors: Sequence[tuple[float, ...]]) -> Schema:
    """What the first labels of a pack are about."""
    objects = [detection_objects(labels) for labels in vectors]
    if any(objects) and 2 * sum(found is not None for found in objects) >= len(vectors):
        return keys.RECORDIO_DETECTION
    fractions = sum(not labels[0].is_integer() and math.isfinite(labels[0]) for labels in vectors)
    return keys.RECORDIO_REGRESSION if fractions else keys.RECORDIO
