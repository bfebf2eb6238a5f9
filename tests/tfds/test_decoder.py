import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from recordkit.containers.tfrecord import example
from recordkit.typed import features_json
from recordkit.typed.decode import decode_example
from recordkit.typed.pixels import decode_image
from tests.support.shards import payloads
from tests.support.tfds import KINDS, assert_same, load, picture


def assert_decoded_as_by_tfds(folder, split, count):
    description = features_json.read(str(folder))
    records = payloads(sorted(folder.glob(f"*-{split}.tfrecord-*")))[:count]
    for payload, theirs in zip(records, load(folder, f"{split}[:{count}]"), strict=True):
        assert_same(decode_example(description, example.parse(payload)), theirs)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_feature_is_decoded_as_tfds_decodes_it(built, kind):
    assert_decoded_as_by_tfds(built(kind), "train", 6)


@pytest.mark.parametrize(("name", "split"), [("bridge", "train"), ("mnist_older", "test")])
def test_real_folders_are_decoded_as_tfds_decodes_them(corpus, name, split):
    assert_decoded_as_by_tfds(corpus / "tfds" / name, split, 2)


def test_class_names_are_read_from_the_files_beside_the_description(built):
    assert features_json.read(str(built("sequences"))).features["parts/kind"].class_names == ("a", "b")
    assert features_json.read(str(built("images"))).features["mask"].class_names == ("sky", "road", "car")


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "I;16"])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_a_stored_image_is_converted_to_the_stated_channels_as_tensorflow_does(mode, dtype):
    pixels = picture(np.random.default_rng(0), channels=4)
    image = Image.fromarray(pixels[..., 0].astype(np.uint16) * 201) if mode == "I;16" else Image.fromarray(pixels)
    (image.convert("RGB") if mode == "P" else image).convert(mode).save(file := io.BytesIO(), "PNG")
    for channels in (1, 3, 4):
        ours, theirs = (
            decode_image(file.getvalue(), dtype, channels),
            tf.io.decode_image(file.getvalue(), channels, dtype),
        )
        assert ours.shape == theirs.shape and ours.dtype == dtype
        # libpng rounds a grey that it makes of colours in its own way.
        is_greyed = channels == 1 and mode in ("P", "RGB", "RGBA")
        np.testing.assert_allclose(ours.astype(int), theirs, atol=is_greyed * (1 if dtype == "uint8" else 257))
