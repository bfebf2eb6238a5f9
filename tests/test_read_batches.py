"""The column parser and `read_batches`, judged by TensorFlow and by protobuf."""

import random

import numpy as np
import pytest
import tensorflow as tf

from recordkit.containers.tfrecord.wire import Wire
from recordkit.core.errors import BadRecordError, UsageError
from recordkit.specs import batches
from recordkit.tfrecord import read_batches, read_records
from scripts.fuzz.examples import columns_agree
from tests.support.shards import example, feature, write

DTYPES = {"bytes": tf.string, "float": tf.float32, "int64": tf.int64}


def some_feature(generator, kind, count):
    make = {
        "bytes": lambda: generator.randbytes(generator.choice([0, 1, 5, 130])) + generator.choice([b"", b"\0"]),
        "float": lambda: generator.choice([generator.gauss(0, 9), float("nan"), float("inf")]),
        "int64": lambda: generator.choice([-1, 1]) * generator.randrange(1 << generator.randrange(64)),
    }[kind]
    return tf.train.Feature(**{f"{kind}_list": {"value": [make() for _ in range(count)]}})


def field(number, content):
    length, size = b"", len(content)
    while size > 127:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def some_records(generator, count):
    """Payloads with keys in any order, a few in unusual encodings; and the kind and length of each key."""
    keys = {
        "key/" * generator.randrange(8) + str(n): (
            generator.choice(sorted(DTYPES)),
            generator.choice([1, 1, 3, 70, None]),
        )
        for n in range(generator.randrange(1, 7))
    }
    is_shuffled, records = generator.random() < 0.5, []
    for _ in range(count):
        entries = []
        for key, (kind, length) in keys.items():
            value = some_feature(generator, kind, length or generator.randrange(5))
            encoded = value.SerializeToString()
            if kind == "float" and generator.random() < 0.05:
                encoded = field(2, b"".join(b"\x0d" + np.float32(x).tobytes() for x in value.float_list.value))
            if length is None and generator.random() < 0.1:
                encoded = b""
            if length or generator.random() < 0.8:
                entries.append(field(1, field(1, key.encode()) + field(2, encoded)))
        if is_shuffled:
            generator.shuffle(entries)
        records.append(field(1, b"".join(entries + entries[:1] * (generator.random() < 0.03))))
    return records, keys


@pytest.mark.parametrize("seed", range(16))
def test_batches_equal_those_of_tensorflow(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "_BLOCK_RECORDS", 60)
    generator = random.Random(seed)
    records, keys = some_records(generator, 130)
    paths = [write(tmp_path / "a.tfrecord", records[:47]), write(tmp_path / "b.tfrecord", records[47:], "GZIP")]
    parser = {
        key: tf.io.FixedLenFeature([length] * (length > 1), DTYPES[kind])
        if length
        else tf.io.RaggedFeature(DTYPES[kind])
        for key, (kind, length) in keys.items()
    }
    spec = {"features": {key: {"kind": kind, "length": length} for key, (kind, length) in keys.items()}}
    size = generator.choice([7, 32, 500])
    ours = list(read_batches(paths, size, spec=spec if seed % 2 else None))
    for start, batch in zip(range(0, 130, size), ours, strict=True):
        theirs = tf.io.parse_example(records[start : start + size], parser)
        assert batch.keys() == theirs.keys()
        for key, (_, length) in keys.items():
            if length:
                assert (batch[key].dtype, batch[key].shape) == (theirs[key].numpy().dtype, theirs[key].shape)
                np.testing.assert_array_equal(batch[key], theirs[key].numpy())
            else:
                assert isinstance(batch[key], list)
                np.testing.assert_equal([list(values) for values in batch[key]], theirs[key].to_list())


def sequences(generator, count):
    def steps():
        return [generator.choice([feature([1, 300]), feature([]), tf.train.Feature()]) for _ in range(4)]

    return [
        tf.train.SequenceExample(
            context={"feature": {"id": feature(n)}}, feature_lists={"feature_list": {"steps": {"feature": steps()}}}
        ).SerializeToString()
        for n in range(count)
    ]


@pytest.mark.parametrize("seed", range(12))
def test_damaged_payloads_parse_as_protobuf_parses_them(seed):
    generator = random.Random(seed)
    records = some_records(generator, 60)[0] if seed % 3 else sequences(generator, 60)
    for _ in range(8):
        damaged = [bytearray(record) for record in records]
        for record in generator.sample(damaged, 25):
            record[generator.randrange(len(record))] = generator.choice([0, 1, 10, 18, 26, 127, 128, 255])
        columns_agree([bytes(record[: -1 if generator.random() < 0.02 else None]) for record in damaged])


def test_what_protobuf_writes_takes_the_fast_way():
    generator = random.Random(0)
    plain = [example({kind: some_feature(generator, kind, n % 50) for kind in DTYPES}) for n in range(60)]
    wire = Wire(plain + sequences(generator, 40), np.arange(100), 100)
    assert wire.columns() and not wire.misfits.any()


def test_feature_lists_come_as_lists_of_steps(tmp_path):
    lists = [
        {"feature_list": {"s": {"feature": [feature([n]), tf.train.Feature(), feature([1, 2])]}}} for n in range(30)
    ]
    records = [tf.train.SequenceExample(feature_lists=entry).SerializeToString() for entry in lists]
    for count in (3, 30):
        (batch,) = read_batches(write(tmp_path / "a.tfrecord", records[:count]), 50)
        assert [[step.tolist() for step in steps] for steps in batch["s"]] == [[[n], [], [1, 2]] for n in range(count)]


def test_keys_choose_the_columns(tmp_path):
    path = write(tmp_path / "a.tfrecord", [{"label": n, "other": 1.0 if n else 1} for n in range(5)])
    assert [batch["label"].tolist() for batch in read_batches(path, 3, keys=["label"])] == [[0, 1, 2], [3, 4]]
    with pytest.raises(UsageError, match="did you mean 'label'"):
        next(read_batches(path, 3, keys=["labels"]))


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ({"id": 1.0}, "wrong-type"),
        ({"id": [1, 2]}, "length-mismatch"),
        ({}, "missing-feature"),
        (b"\xff", "unparsable"),
    ],
)
def test_a_bad_record_raises_after_the_batches_before_it(bad, words, tmp_path):
    path = write(tmp_path / "a.tfrecord", [bad if n == 25 else {"id": n} for n in range(40)])
    reader = read_batches(path, 10, spec={"features": {"id": {"kind": "int64", "length": 1, "required": True}}})
    assert [next(reader)["id"][0], next(reader)["id"][0]] == [0, 10]
    with pytest.raises(BadRecordError, match=words) as raised:
        next(reader)
    assert raised.value.record == 25


@pytest.mark.parametrize("place", range(0, 34, 3))
def test_every_checksum_is_verified_among_small_records(place, tmp_path):
    path = write(tmp_path / "a.tfrecord", [{"id": 200 + n} for n in range(300)])
    data = bytearray(path.read_bytes())
    assert len(data) == 300 * 32
    data[200 * 32 + place] ^= 4
    path.write_bytes(data)
    for reader in (read_batches(path, 64), read_records(path)):
        with pytest.raises(BadRecordError, match="corrupt-record") as raised:
            list(reader)
        assert raised.value.record == 200 + place // 32
