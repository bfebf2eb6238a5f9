import pytest

from recordkit.containers.tfrecord import example
from recordkit.typed import features_json
from recordkit.typed.decode import decode_example
from tests.support.shards import payloads
from tests.support.tfds import KINDS, assert_same, load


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
