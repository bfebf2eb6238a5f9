"""`target="arrays"` beside TFDS and TensorFlow."""

import zlib

import numpy as np
import pytest
import tensorflow as tf

from recordkit import BadRecordError, BatchLoader, RecordkitError, TFRecordDataset, TFRecordStream
from tests.support import shards
from tests.support.running import TESTDATA
from tests.support.tfds import assert_same, load, picture


@pytest.mark.parametrize("kind", [TFRecordDataset, TFRecordStream])
def test_a_tfds_folder_gives_what_tfds_does(built, kind):
    for folder in built("episodes"), built("detection"):
        for ours, theirs in zip(kind(folder, split="val", target="arrays"), load(folder, "val"), strict=True):
            assert_same(ours, theirs)


def test_tensors_sounds_and_images_need_no_side_file_and_raw_bytes_a_spec(tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "data.tfrecord"
    matrices, sound = random.normal(size=(9, 2, 3)), tf.audio.encode_wav(random.random((50, 1), np.float32), 8000)
    image = tf.io.encode_jpeg(picture(random))
    records = [
        {"matrix": [tf.io.serialize_tensor(matrix).numpy()], "sound": [sound.numpy()], "image": [image.numpy()]}
        | {"zipped": [zlib.compress(matrix.tobytes())], "number": [number]}
        for number, matrix in enumerate(matrices)
    ]
    records[8]["matrix"] = [records[8]["matrix"][0][:-3]]
    shards.write(path, map(shards.example, records))
    inferred = TFRecordDataset(path, target="arrays")
    expected = {"matrix": matrices[1], "sound": tf.audio.decode_wav(sound).audio.numpy(), "number": np.array([1])}
    assert_same(inferred[1], expected | {"image": tf.io.decode_image(image).numpy(), "zipped": records[1]["zipped"]})
    with pytest.raises(BadRecordError, match=r"record 8.*matrix.*value-undecodable"):
        inferred[8]
    zipped = {"encoding": "zlib", "dtype": "float64", "shape": [2, 3], "length": 1}
    spec = {"version": 1, "features": {"zipped": zipped}}
    batch = next(iter(BatchLoader(TFRecordDataset(path, target="arrays", spec=spec), 4)))
    assert_same([batch["zipped"].numpy(), batch["matrix"].numpy()], [matrices[:4]] * 2)
    with pytest.raises(RecordkitError, match="needs target='arrays'"):
        TFRecordStream(path, spec=spec)


def test_the_image_of_a_known_schema_is_decoded():
    path = TESTDATA / "tensorflow/shapes.tfrecord"
    encoded = shards.parsed(shards.payloads(path)[0])["image/encoded"][0]
    assert_same(TFRecordDataset(path, target="arrays")[0]["image/encoded"], tf.io.decode_image(encoded).numpy())
