"""Fuzz targets for the column parser, spec files, TFDS's side files and typed values."""

import contextlib
import io
import wave
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from recordkit.containers.tfrecord import example
from recordkit.containers.tfrecord.column import Column
from recordkit.containers.tfrecord.table import parse_table, table_of
from recordkit.core.errors import UsageError
from recordkit.core.sample import Features
from recordkit.images.encode import encode_png
from recordkit.layout import tfds
from recordkit.specs import spec
from recordkit.tfrecord import serialize_example
from recordkit.typed.decode import decode_example, decode_value
from recordkit.typed.description import BadValueError, Description, Level, TypedFeature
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


_VALUES = [
    TypedFeature("x", "", encoding="tensor", has_any_rank=True),
    TypedFeature("x", "float32", (None, None), "wav"),
    TypedFeature("x", "int32", (None,), "wav"),
    TypedFeature("x", "int16", (None, 2), "zlib"),
    TypedFeature("x", "uint16", (None, None, 3), "image"),
    TypedFeature("x", "float32", (None, None, 1), "image"),
]
_STEPS = Level("steps")
_RAGGED = Description(
    {
        "a": TypedFeature("a", "uint8", (2,), levels=(_STEPS, Level("a"))),
        "b": TypedFeature("b", "bool", (None, None), "raw", (_STEPS,)),
    }
)


def typed_value(data: bytes) -> None:
    for feature in _VALUES:
        with contextlib.suppress(BadValueError):
            decode_value(feature, data)


def typed_example(data: bytes) -> None:
    try:
        features = example.parse(data)
    except ValueError:
        return
    with contextlib.suppress(BadValueError):
        decode_example(_RAGGED, features)


def _typed_targets() -> list[Target]:
    with wave.open(sound := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(8))
    tensors = [bytes.fromhex("080112041202080222080000803f00000040"), bytes.fromhex("0807120042026869")]
    image = encode_png(np.zeros((2, 2, 4), np.uint8))
    rows = {"a/ragged_flat_values": [1, 2], "a/ragged_row_lengths_0": [1], "b/shape": [1, 2], "b/value": b"\0\1"}
    values = [*tensors, sound.getvalue(), zlib.compress(bytes(8)), image]
    return [Target(typed_value, values), Target(typed_example, [serialize_example(rows)])]


def targets() -> list[Target]:
    spec_seed = b'{"version":1,"features":{"a":{"kind":"int64","required":true,"length":2,"min":0,"max":9}}}'
    tfds_seeds = [
        b'{"name":"a","splits":[{"name":"train","shardLengths":["3"],"filepathTemplate":"{SPLIT}-{SHARD_INDEX}"}]}',
        b'{"featuresDict":{"features":{"a":{"classLabel":{"numClasses":"3"}},"b":{"sequence":{"length":"2",'
        b'"feature":{"tensor":{"shape":{"dimensions":["2"]},"dtype":"float32"}}}}}}}',
    ]
    typed_seed = b'{"features":{"a":{"dtype":"uint8","shape":[2,null],"encoding":"zlib","group":"steps"}}}'
    tfds_seeds.append(b'{"type":"a.FeaturesDict","content":{"a":{"type":"a.Video","content":{"shape":[null,2,2,3]}}}}')
    described = [Target(spec_file, [spec_seed, typed_seed], in_json), Target(tfds_files, tfds_seeds, in_json)]
    return [Target(columns, _SOUND), *described, *_typed_targets()]
