"""Under the saved spec, an audit names exactly the records on which TensorFlow's own input pipeline fails."""

import json
import random

import pytest
import tensorflow as tf

from recordkit import audit, info
from recordkit.core.errors import UsageError
from tests.support.images import jpeg
from tests.support.shards import example, write

RECORDS = 100
DTYPES = {"bytes": tf.string, "float": tf.float32, "int64": tf.int64}


def some_values(generator, kind, count):
    make = {
        "bytes": lambda: f"word {generator.randrange(1000)}",
        "float": lambda: generator.gauss(0, 100),
        "int64": lambda: generator.randrange(-5, 1 << generator.randrange(1, 63)),
    }[kind]
    return [make() for _ in range(count)]


def another_kind(generator, kind, count):
    return some_values(generator, generator.choice(sorted(set(DTYPES) - {kind})), count)


class Fixed:
    def __init__(self, generator, key):
        self.key, self.kind, self.length = key, generator.choice(sorted(DTYPES)), generator.choice([1, 1, 3, 40])
        self.parser = {key: tf.io.FixedLenFeature([self.length], DTYPES[self.kind])}

    def sound(self, generator):
        return {self.key: some_values(generator, self.kind, self.length)}

    def faulty(self, generator):
        longer = some_values(generator, self.kind, self.length + 1)
        faults = [None, tf.train.Feature(), longer, longer[2:], another_kind(generator, self.kind, self.length)]
        return {self.key: generator.choice(faults)}

    def decode(self, parsed):
        pass


class Optional(Fixed):
    """A list of any length, which a third of the records lack."""

    def __init__(self, generator, key):
        super().__init__(generator, key)
        self.parser = {key: tf.io.VarLenFeature(DTYPES[self.kind])}

    def sound(self, generator):
        values = some_values(generator, self.kind, generator.randrange(1, 9))
        return {self.key: values if generator.randrange(3) else None}

    def faulty(self, generator):
        return {self.key: another_kind(generator, self.kind, 2)}


class Raw:
    def __init__(self, generator, key):
        self.key, self.is_sized = key, generator.random() < 0.7
        self.dtype = generator.choice([tf.uint8, tf.float32])
        self.sides = [f"{key}_height", f"{key}_width"] if self.is_sized else []
        self.parser = {side: tf.io.FixedLenFeature([], tf.int64) for side in self.sides}
        self.parser[key] = tf.io.FixedLenFeature([], tf.string)

    def sound(self, generator):
        height, width = (generator.randrange(4, 12), generator.randrange(4, 12)) if self.is_sized else (8, 8)
        pixels = generator.randbytes(height * width * 3 * self.dtype.size)
        return {self.key: pixels, **dict(zip(self.sides, (height, width), strict=False))}

    def faulty(self, generator):
        features = self.sound(generator)
        pixels = features[self.key]
        return features | {self.key: generator.choice([b"", pixels[: len(pixels) // 3], pixels[:-1], pixels * 2, None])}

    def decode(self, parsed):
        sides = [parsed[side] for side in self.sides] or [8, 8]
        tf.reshape(tf.io.decode_raw(parsed[self.key], self.dtype), [*sides, 3])


class Images:
    def __init__(self, generator, key):
        self.key, self.count = key, generator.choice([1, 2])
        self.parser = {key: tf.io.FixedLenFeature([self.count], tf.string)}
        self.pool = [jpeg(seed) for seed in range(3)]

    def sound(self, generator):
        return {self.key: generator.choices(self.pool, k=self.count)}

    def faulty(self, generator):
        images = self.sound(generator)[self.key]
        images[-1] = generator.choice([b"", images[-1][:-300], images[-1][:100], b"not an image", images[-1][2:]])
        return {self.key: images}

    def decode(self, parsed):
        for image in parsed[self.key]:
            tf.io.decode_image(image)


def fails(payload, columns):
    try:
        parsed = tf.io.parse_single_example(payload, {k: p for column in columns for k, p in column.parser.items()})
        for column in columns:
            column.decode(parsed)
    except tf.errors.InvalidArgumentError:
        return True
    return False


@pytest.mark.parametrize("seed", range(16))
def test_the_audit_names_the_records_that_tensorflow_refuses(seed, tmp_path):
    generator = random.Random(seed)
    types = generator.choices([Fixed, Fixed, Optional, Raw, Images], k=generator.randrange(2, 6))
    columns = [column(generator, f"{'abcde'[number] * 3}/data") for number, column in enumerate(types)]
    records = [{k: v for column in columns for k, v in column.sound(generator).items()} for _ in range(RECORDS)]
    for column in columns:
        for number in generator.sample(range(RECORDS), 2):
            records[number] |= column.faulty(generator)
    serialized = [example(record) for record in records]
    path, spec = write(tmp_path / "a.tfrecord", serialized), tmp_path / "spec.json"
    info(path, save_spec=spec, jobs=1)
    named = {finding.record for finding in audit(path, spec=spec, jobs=1).findings if finding.severity == "error"}
    assert named and named == {number for number, payload in enumerate(serialized) if fails(payload, columns)}


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"encoding": "ZLIB"}, "the encoding 'ZLIB' is unknown; the encodings are plain, raw, zlib"),
        ({"kind": "int32"}, "the kind 'int32' is unknown; the kinds are bytes, float, int64"),
        ({}, 'it has no "kind"'),
        ("int64", "should be an object"),
        ({"kind": "int64", "lenght": 3}, 'did you mean "length"'),
        ({"kind": "int64", "length": "3"}, "got `str` - at `length`"),
        ({"kind": "int64", "length": -1}, "at `length`"),
        ({"kind": "int64", "min": 2, "max": 1}, "is above"),
        ({"kind": "float", "max": float("nan")}, "must be finite"),
        ({"kind": "bytes", "min": 0}, "are for numbers"),
    ],
)
def test_a_malformed_spec_gets_a_message_with_the_key(entry, words, tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps({"version": 1, "features": {"input_ids": entry}}))
    with pytest.raises(UsageError) as raised:
        audit(tmp_path, spec=tmp_path / "spec.json")
    assert "spec.json: feature 'input_ids': " in str(raised.value) and words in str(raised.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"features": {\n"a": {"kind": "float"},}}', "line 2"),
        ('{"features": {"a": {"kind": "float"}, "a": {"kind": "int64"}}}', "'a' is given twice"),
        ('{"version": 2, "features": {}}', "upgrade recordkit"),
        ("[]", 'no object "features"'),
    ],
)
def test_a_file_that_is_no_spec_is_refused(text, words, tmp_path):
    (tmp_path / "spec.json").write_text(text)
    with pytest.raises(UsageError, match=words):
        audit(tmp_path, spec=tmp_path / "spec.json")


def test_a_saved_spec_replaces_nothing_unasked(tmp_path):
    path = write(tmp_path / "a.tfrecord", [{"id": 1}])
    (tmp_path / "spec.json").write_text("edited")
    with pytest.raises(UsageError, match="--overwrite"):
        info(path, save_spec=tmp_path / "spec.json")
    with pytest.raises(UsageError, match="one of the inputs"):
        info(path, save_spec=path, overwrite=True, jobs=1)
