"""Fuzz targets for the column parser, spec files and TFDS's side files."""

import contextlib
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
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
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(UsageError):
        Path(folder, "spec.json").write_bytes(data)
        spec.read(Path(folder, "spec.json"))


def tfds_files(data: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in (tfds.INFO_FILE, tfds.FEATURES_FILE):
            Path(folder, name).write_bytes(data)
        tfds.read_description(folder)


def targets() -> dict[str, tuple[Callable[[bytes], None], list[bytes]]]:
    seeds: dict[Callable[[bytes], None], list[bytes]] = {
        columns: _SOUND,
        spec_file: [b'{"version":1,"features":{"a":{"kind":"int64","required":true,"length":2,"min":0,"max":9}}}'],
        tfds_files: [
            b'{"name":"a","splits":[{"name":"train","shardLengths":["3"],"filepathTemplate":"{SPLIT}-{SHARD_INDEX}"}]}',
            b'{"featuresDict":{"features":{"a":{"classLabel":{"numClasses":"3"}},"b":{"sequence":{"length":"2",'
            b'"feature":{"tensor":{"shape":{"dimensions":["2"]},"dtype":"float32"}}}}}}}',
        ],
    }
    return {target.__name__: (target, inputs) for target, inputs in seeds.items()}
