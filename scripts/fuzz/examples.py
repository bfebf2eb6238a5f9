"""Fuzz targets for the column parser, spec files and TFDS's side files."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from recordkit.containers.tfrecord import example
from recordkit.containers.tfrecord.column import Column
from recordkit.containers.tfrecord.table import parse_table, table_of
from recordkit.core.errors import UsageError
from recordkit.core.sample import Features
from recordkit.layout import tfds
from recordkit.specs import spec
from recordkit.tfrecord import serialize_example
from scripts.fuzz.mutations import in_json
from scripts.fuzz.scratch import file_with, folder_with
from scripts.fuzz.target import Target

_SOUND = [
    serialize_example({"ids": [1, 300, -1], "x": 0.5, "words": ["a", "bc"], "blank": None}),
    serialize_example({"id": 7, "steps": [[1.0, 2.0], None, [3.0]]}),
]


def columns_agree(payloads: Sequence[bytes]) -> None:
    """NumPy's parser gives what protobuf gives, record by record."""

    def parsed(payload: bytes) -> Features | None:
        with contextlib.suppress(ValueError):
            return example.parse(payload)
        return None

    def plain(columns: list[Column]) -> dict[Any, Any]:
        return {
            (c.key, c.kind): (c.rows, c.lengths, c.step_numbers, c.values.tolist(), plain(c.steps)) for c in columns
        }

    ours, theirs = parse_table(payloads), table_of([parsed(payload) for payload in payloads])
    assert ours.unparsable.keys() == theirs.unparsable.keys()
    np.testing.assert_equal(plain(ours.columns), plain(theirs.columns))


def columns(data: bytes) -> None:
    columns_agree([data, *_SOUND] * 16 + [data])


def spec_file(data: bytes) -> None:
    with contextlib.suppress(UsageError):
        spec.read(file_with("spec.json", data))


def tfds_files(data: bytes) -> None:
    tfds.read_description(str(folder_with({tfds.INFO_FILE: data, tfds.FEATURES_FILE: data})))


def targets() -> list[Target]:
    spec_seed = b'{"version":1,"features":{"a":{"kind":"int64","required":true,"length":2,"min":0,"max":9}}}'
    tfds_seeds = [
        b'{"name":"a","splits":[{"name":"train","shardLengths":["3"],"filepathTemplate":"{SPLIT}-{SHARD_INDEX}"}]}',
        b'{"featuresDict":{"features":{"a":{"classLabel":{"numClasses":"3"}},"b":{"sequence":{"length":"2",'
        b'"feature":{"tensor":{"shape":{"dimensions":["2"]},"dtype":"float32"}}}}}}}',
    ]
    return [Target(columns, _SOUND), Target(spec_file, [spec_seed], in_json), Target(tfds_files, tfds_seeds, in_json)]
