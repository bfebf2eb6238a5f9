"""Telling the schema of a record and of a whole file."""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import TYPE_CHECKING

from recordkit import storage
from recordkit.containers import recordio
from recordkit.containers.files import RecordFile
from recordkit.containers.tfrecord import example
from recordkit.core.sample import Features
from recordkit.layout import naming, tfds
from recordkit.schemas.catalog import SCHEMAS
from recordkit.schemas.example import EXAMPLE, FOREIGN, AnyExample
from recordkit.schemas.fitting import fit
from recordkit.schemas.hub import hub_schema
from recordkit.schemas.images import IMAGES
from recordkit.schemas.packs import RAW
from recordkit.schemas.schema import Decoded, Schema

if TYPE_CHECKING:
    from recordkit.typed.description import Description

_ENOUGH_TO_TELL = 8
_EMPTY_EXAMPLE_BYTES = 4
_MOST_RECORDS = 200
_MOST_BYTES = 64 << 20


def recognise(features: Features) -> Schema:
    """The schema that one Example shows."""
    return next(found for schema in SCHEMAS if (found := schema.recognise(features)))


def decode(payload: bytes, schema: Schema) -> Decoded:
    """Decode by the file's schema, unless the record's boxes are another's: a file may hold two writers' records."""
    decoded = schema.decode(payload)
    features = decoded.features
    if features and schema.has_images and schema.format != "parquet" and schema.keys.get("labels") not in features:
        own = recognise(features)
        if own.task == "detection" and own.keys.get("labels") in features and not schema.contents.description:
            return own.decode(payload)
    return decoded


def schema_of(file: RecordFile) -> Schema:
    """The schema of a file. Its first records vote, so that one odd record does not decide it."""
    if file.defect:
        return RAW if file.is_recordio else EXAMPLE
    if file.is_recordio:
        first = [recordio.unpack(payload) for payload in islice(file.first_payloads(_MOST_RECORDS, _MOST_BYTES), 32)]
        return next(schema for schema in SCHEMAS if schema.recognise_pack(first))
    if file.columns and (stated := hub_schema(file.columns)):
        return stated
    votes: Counter[Schema] = Counter()
    examples, strangers = [], 0
    for payload in file.first_payloads(_MOST_RECORDS, _MOST_BYTES):
        try:
            features = example.parse(payload)
        except ValueError:
            strangers += 1
            continue
        # Another message can pass for an Example, but then for one with no key.
        if not any(features):
            strangers += len(payload) > _EMPTY_EXAMPLE_BYTES
            continue
        examples.append(features)
        votes[schema := recognise(features)] += 1
        if schema != IMAGES and votes[schema] >= _ENOUGH_TO_TELL * (1 if schema.has_images else 4):
            break
    if strangers and not examples:
        return FOREIGN
    chosen = max(votes, key=lambda s: (s.has_images, s != IMAGES, votes[s]), default=EXAMPLE)
    return fit(chosen, examples) if isinstance(chosen, AnyExample) else chosen


def reconcile(files: Sequence[RecordFile], schemas: Sequence[Schema]) -> list[Schema]:
    """The schema of each file in the light of what lies beside it.

    A shard that shows images alone is detection data without boxes, if the shards beside it have boxes. One that
    shows no Example is broken and not foreign, if the other shards of its series have Examples.
    """
    detection: dict[str, Schema] = {}
    series, of_series = naming.series_among(file.path for file in files), defaultdict[str, list[Schema]](list)
    for file, schema in zip(files, schemas, strict=True):
        if schema.task == "detection" and schema.keys.get("image") == IMAGES.keys["image"]:
            detection[storage.parent(file.path)] = schema
        if isinstance(schema, AnyExample) and not file.defect:
            of_series[series[file.path]].append(schema)
    inferred = {name: _agreed(alike) for name, alike in of_series.items()}
    describe, reconciled = functools.cache(tfds.read_description), []
    for file, schema in zip(files, schemas, strict=True):
        if schema == IMAGES:
            schema = detection.get(storage.parent(file.path), schema)
        elif schema == FOREIGN:
            schema = of_series.get(series[file.path], [schema])[-1]
        if isinstance(schema, AnyExample):
            schema = schema.knowing(inferred=inferred.get(series[file.path]))
            schema = _as_described(schema, file.path, describe(storage.parent(file.path)))
        reconciled.append(schema)
    return reconciled


def _agreed(schemas: Sequence[Schema]) -> Description | None:
    if len(found := [inferred for schema in schemas if (inferred := schema.contents.inferred)]) > 1:
        from recordkit.schemas.described import agreed

        return agreed(found)
    return found[0] if found else None


def _as_described(schema: AnyExample, path: str, description: tfds.FolderDescription) -> AnyExample:
    if listed := description.shards.get(storage.name(path)):
        schema = schema.knowing(stated_records=listed.records, stated_split=listed.split)
    elif description.shards or not naming.parse_shard_name(path):
        return schema
    if description.typed:
        from recordkit.schemas.described import held_to

        schema = held_to(schema, description.typed)
    return schema.knowing(unread=description.unread)
