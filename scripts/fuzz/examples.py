"""Fuzz targets for the column parser, spec files, TFDS's side files and typed values."""

import contextlib
import functools
import io
import json
import wave
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import recordkit
from recordkit.containers.tfrecord import example
from recordkit.containers.tfrecord.column import Column
from recordkit.containers.tfrecord.table import parse_table, table_of
from recordkit.core.sample import Features
from recordkit.images.encode import encode_png
from recordkit.layout import tfds
from recordkit.tfrecord import RecordWriter, read_records, serialize_example
from recordkit.typed.decode import decode_example, decode_value
from recordkit.typed.description import BadValueError, Description, Level, TypedFeature
from scripts.fuzz import jobs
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


@functools.cache
def _shard() -> bytes:
    """Records with a value of each encoding, under the keys that the seeds describe."""
    image, flags = encode_png(np.zeros((2, 2, 3), np.uint8)), [1, 0]
    examples = [
        {"a": 1, "b": [0.5] * 4, "c": zlib.compress(bytes(4)), "d": [image] * 2, "steps/is_first": flags},
        {"a": [7, -1], "b": [float("nan")], "c": b"", "d": _sound(), "steps/is_first": [], "e": [[1.0], [2.0]]},
    ]
    path = file_with("shard", b"")
    with RecordWriter(path) as writer:
        for features in examples:
            writer.write(serialize_example(features))
    return path.read_bytes()


def _described_by(name: str, data: bytes) -> Path:
    return folder_with({"a-train.tfrecord-00000-of-00001": _shard(), name: data})


def spec_file(data: bytes) -> None:
    folder = _described_by("spec.json", data)
    jobs.audit(folder, spec=folder / "spec.json")


def dataset_info(data: bytes) -> None:
    jobs.audit(_described_by(tfds.INFO_FILE, data))


def features_json(data: bytes) -> None:
    """Whatever it describes can be audited, summed up and decoded."""
    jobs.audit(folder := _described_by(tfds.FEATURES_FILE, data))
    with jobs.refusals_allowed():
        json.dumps(recordkit.info(folder, jobs=1, quiet=True).to_dict(), allow_nan=False)
    if description := tfds.read_description(str(folder)).typed:
        for payload in read_records(folder / "a-train.tfrecord-00000-of-00001"):
            with contextlib.suppress(BadValueError):
                decode_example(description, example.parse(payload))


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


def _sound() -> bytes:
    with wave.open(sound := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(8))
    return sound.getvalue()


_SPECS = [
    b'{"version":1,"features":{"a":{"kind":"int64","required":true,"length":2,"min":0,"max":9}}}',
    b'{"features":{"c":{"dtype":"uint8","shape":[2,null],"encoding":"zlib","group":"steps"},"d":{"encoding":"image",'
    b'"shape":[2,2,3]},"b":{"dtype":"float32","shape":[2],"group":"steps"},"e":{"dtype":"float16","sequence":true}}}',
]
_INFO = b'{"name":"a","splits":[{"name":"train","shardLengths":["2"]},{"name":"b","filepathTemplate":"{SPLIT}"}]}'
_FEATURES = [
    b'{"featuresDict":{"features":{"a":{"classLabel":{"numClasses":"3"}},"b":{"sequence":{"length":"2",'
    b'"feature":{"tensor":{"shape":{"dimensions":["2"]},"dtype":"float32"}}}},'
    b'"c":{"tensor":{"shape":{"dimensions":["-1"]},"dtype":"int16","encoding":"zlib","optional":true}}}}}',
    b'{"featuresDict":{"features":{"b":{"boundingBox":{}},"d":{"image":{"shape":{"dimensions":["2","2","3"]}}},'
    b'"steps":{"sequence":{"feature":{"featuresDict":{"features":{"is_first":{"tensor":{"dtype":"bool"}}}}}}}}}}',
    b'{"type":"a.FeaturesDict","content":{"d":{"type":"a.Video","content":{"shape":[null,2,2,3]}}}}',
]


def targets() -> list[Target]:
    tensors = [bytes.fromhex("080112041202080222080000803f00000040"), bytes.fromhex("0807120042026869")]
    values = [*tensors, _sound(), zlib.compress(bytes(8)), encode_png(np.zeros((2, 2, 4), np.uint8))]
    rows = {"a/ragged_flat_values": [1, 2], "a/ragged_row_lengths_0": [1], "b/shape": [1, 2], "b/value": b"\0\1"}
    return [
        Target(columns, _SOUND),
        Target(spec_file, _SPECS, in_json),
        Target(dataset_info, [_INFO], in_json),
        Target(features_json, _FEATURES, in_json),
        Target(typed_value, values),
        Target(typed_example, [serialize_example(rows)]),
    ]
