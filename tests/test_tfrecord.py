import gzip

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from recordkit import BadRecordError, RecordkitError
from recordkit.tfrecord import RecordWriter, parse_example, read_records, serialize_example
from tests.support import shards
from tests.support.running import TESTDATA

FEATURES = st.dictionaries(
    st.text(max_size=8),
    st.lists(st.binary(max_size=20), min_size=1)
    | st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1)
    | st.lists(st.floats(width=32, allow_nan=False), min_size=1),
    max_size=5,
)


def test_writes_the_bytes_of_the_format(tmp_path):
    with RecordWriter(tmp_path / "a") as writer:
        writer.write(b"")
        writer.write(b"abc")
    assert (
        tmp_path / "a"
    ).read_bytes().hex() == "000000000000000029039807d8ea82a20300000000000000b099490e6162636e57f121"
    assert serialize_example({"a": 1}).hex() == "0a0c0a0a0a016112051a030a0101"


@pytest.mark.parametrize("compression", [None, "gzip", "zlib"])
def test_tensorflow_and_recordkit_read_each_other(tmp_path, compression):
    generator = np.random.default_rng(0)
    records = [generator.bytes(size) for size in (0x8B1F, 0, 1, 70_000, 3, 2_500_000, 12)] + [bytes(5_000_000)]
    shards.write(tmp_path / "theirs", records, (compression or "").upper())
    with RecordWriter(tmp_path / "ours", compression) as writer:
        for record in records:
            writer.write(record)
    assert list(read_records(tmp_path / "theirs")) == records
    assert shards.payloads(tmp_path / "ours", (compression or "").upper()) == records
    assert compression or (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()


@given(FEATURES)
def test_examples_agree_with_tensorflow(features):
    assert shards.parsed(serialize_example(features)) == features
    assert {key: list(values) for key, values in parse_example(shards.example(features)).items()} == features


@pytest.mark.parametrize(
    "values", [[b""], [b"", b"a" * 200], [b"a" * 20_000], [-1, 2**63 - 1], list(range(-150, 150)), [0.5] * 40]
)
def test_an_example_has_the_bytes_that_tensorflow_writes(values):
    assert serialize_example({"é": values}) == shards.example({"é": values})


def test_sequence_example_round_trip():
    (payload,) = read_records(TESTDATA / "tensorflow" / "sequence.tfrecord")
    features = parse_example(payload)
    assert (features["name"], [step.tolist() for step in features["steps"]]) == ([b"walk"], [[0.5, 1.5], [2.5]])
    assert tf.train.SequenceExample.FromString(serialize_example(features)) == tf.train.SequenceExample.FromString(
        payload
    )


def test_unpacked_lists_and_features_without_a_kind():
    assert parse_example(bytes.fromhex("0a0d0a0b0a016112061a0408010802"))["a"].tolist() == [1, 2]
    assert parse_example(shards.example({"a": tf.train.Feature()})) == {"a": None}


def test_gzip_members_are_joined_inside_a_record(tmp_path):
    data = shards.write(tmp_path / "plain", [b"first", b"second"]).read_bytes()
    (tmp_path / "joined").write_bytes(gzip.compress(data[:14]) + gzip.compress(data[14:]))
    assert list(read_records(tmp_path / "joined")) == [b"first", b"second"]


def test_damage_raises_with_its_place(tmp_path):
    path = shards.write(tmp_path / "a.tfrecord", [b"abc", b"def"])
    path.write_bytes(path.read_bytes()[:24])
    with pytest.raises(BadRecordError, match=r"a\.tfrecord: record 1, offset 19") as raised:
        list(read_records(path))
    assert (raised.value.record, raised.value.offset) == (1, 19)


def test_a_failed_block_leaves_the_earlier_file(tmp_path):
    (tmp_path / "a").write_bytes(b"earlier")
    with pytest.raises(KeyError), RecordWriter(tmp_path / "a") as writer:
        writer.write(b"abc")
        raise KeyError
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


@pytest.mark.parametrize("value", [2**63, [2**63, -1], object(), [b"a", 1], [[[1]], [[2]]]])
def test_values_that_no_feature_holds_are_refused(value):
    with pytest.raises(RecordkitError, match="feature 'a'"):
        serialize_example({"a": value})
