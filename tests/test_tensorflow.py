import json
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import recordkit
from recordkit.tensorflow import load
from tests.support.images import jpeg, save
from tests.support.masks import ids, png, segmentation
from tests.support.running import SHAPES, TESTDATA
from tests.support.shards import LABEL, TEXT, detection, example, parsed, payloads, write


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ({"masks": True}, "image/object/class/label"),
        ({"schema": "slim", "compression": "gzip"}, "image/object/bbox/label"),
    ],
)
def test_load_gives_every_feature_that_tensorflow_finds_in_the_records(out, options, key):
    recordkit.coco2tfrecord(SHAPES, out, shards=3, **options)
    records = list(load(out).as_numpy_iterator())
    labels = [entry["category_id"] for entry in json.loads(SHAPES.read_text())["annotations"]]
    assert sorted(label for record in records for label in record[key]) == sorted(labels)
    for record, payload in zip(records, payloads(out, options.get("compression", "").upper()), strict=True):
        stored = parsed(payload)
        assert {name: np.ravel(np.array(record[name], object)).tolist() for name in stored} == stored


def labelled(seed, size=(64, 48)):
    """Class 1 is bright and class 0 dark."""
    image = save(Image.new("RGB", size, (seed % 2 * 200 + seed % 20,) * 3), "PNG")
    return {"image/encoded": image, "image/class/label": seed % 2}


def test_keras_learns_classes_from_one_split(out):
    write(out / "train-00000-of-00001", [labelled(seed, (30 + seed, 40)) for seed in range(22)])
    write(out / "val-00000-of-00001", [labelled(seed) for seed in range(6)], "GZIP")
    train = load(out, split="train", decode=True, size=(8, 12), batch_size=4, shuffle=True)
    assert len(train) == 6 and train.element_spec[0].shape.as_list() == [None, 8, 12, 3]
    keras.utils.set_random_seed(0)
    layers = keras.layers.Rescaling(1 / 127.5, -1), keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(2)
    model = keras.Sequential(layers)
    model.compile(keras.optimizers.SGD(0.5), keras.losses.SparseCategoricalCrossentropy(True), metrics=["accuracy"])
    history = model.fit(train, validation_data=load(out, split="val", size=(8, 12), batch_size=4), epochs=2, verbose=0)
    assert history.history["val_accuracy"][-1] == 1
    with pytest.warns(UserWarning, match="split='train'"):
        assert len(load(out)) == 28
    with pytest.raises(recordkit.RecordkitError, match="size="):
        load(out, split="train", decode=True, batch_size=4)


def test_keras_learns_class_masks(out):
    mask = ids()
    mask[:8] = 255
    records = [segmentation(seed, png(mask), {"image/encoded": png(ids(250))}) for seed in range(8)]
    dataset = load(write(out / "a.tfrecord", records), size=(24, 32), batch_size=2)
    assert np.array_equal(next(iter(dataset))[1][0], mask[::2, ::2])
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.layers.Rescaling(1 / 127.5, -1), keras.layers.Conv2D(2, 1)])
    model.compile(keras.optimizers.SGD(1.0), keras.losses.SparseCategoricalCrossentropy(True, ignore_class=255))
    assert model.fit(dataset, epochs=2, verbose=0).history["loss"][-1] < 0.1
    with pytest.raises(tf.errors.InvalidArgumentError, match="8-bit grey"):
        list(load(write(out / "b.tfrecord", [segmentation(mask=png(ids(), "P"))]), decode=True))


def test_boxes_follow_the_size_and_are_padded(out):
    records = [detection(0, [(0.25, 0.5, 0.75, 1)], [3]), detection(1, [])]
    ((images, targets),) = load(write(out / "a.tfrecord", records), size=(10, 20), batch_size=2).as_numpy_iterator()
    assert images.shape == (2, 10, 20, 3)
    assert (targets["boxes"].tolist(), targets["labels"].tolist()) == ([[[5, 5, 15, 10]], [[-1] * 4]], [[3], [-1]])


def test_raw_pixels_are_images(out):
    record = {"image_raw": ids(200).tobytes(), "height": 48, "width": 64, "depth": 1, "label": 7}
    ((image, label),) = load(write(out / "a.tfrecord", [record]), decode=True).as_numpy_iterator()
    assert np.array_equal(image, np.dstack([ids(200)] * 3)) and label == 7


TABLE = [{"n": n, "pair": [0.5, n + 0.5], "words": ["a"] * (n + 1), "rare": n if n == 2 else None} for n in range(5)]


def test_any_examples_are_parsed_by_what_they_hold(out):
    path = write(out / "a.tfrecord", TABLE)
    first = next(load(path).as_numpy_iterator())
    assert {key: np.shape(value) for key, value in first.items()} == {
        "n": (),
        "pair": (2,),
        "words": (1,),
        "rare": (0,),
    }
    batch = next(iter(load(path, batch_size=3)))
    assert batch["pair"].shape == (3, 2) and batch["rare"].to_list() == [[], [], [2]]
    spec = {"features": {"n": {"kind": "int64", "required": True, "length": 1}}}
    assert list(load(path, spec=spec).as_numpy_iterator()) == [{"n": n} for n in range(5)]
    with pytest.raises(recordkit.RecordkitError, match="Leave out decode"):
        load(path, decode=True)


def test_feature_lists_are_parsed():
    (batch,) = load(TESTDATA / "tensorflow/sequence.tfrecord", batch_size=100)
    assert [[0.5, 1.5], [2.5]] in [value[0].to_list() for value in batch.values() if len(value.shape) == 3]


def test_each_epoch_has_every_record_in_a_new_order_that_follows_the_seed(out):
    for shard in range(3):
        write(out / f"a-0000{shard}-of-00003", [{"n": 10 * shard + n} for n in range(10)])

    def epochs(seed):
        dataset = load(out, shuffle=True, seed=seed, batch_size=30)
        return [next(iter(dataset))["n"].numpy().tolist() for _ in range(2)]

    first, second = epochs(1)
    assert sorted(first) == sorted(second) == list(range(30)) and first != second
    assert epochs(1) == [first, second] != epochs(2)


def test_a_lost_record_raises_and_can_still_be_ignored(out):
    path = write(out / "a.tfrecord", [{"text": f"record {n}"} for n in range(5)])
    path.write_bytes(path.read_bytes().replace(b"record 3", b"record !"))
    with pytest.raises(tf.errors.DataLossError):
        list(load(path))
    assert len(list(load(path).ignore_errors().as_numpy_iterator())) == 3


def test_a_late_record_that_differs_is_parsed_too(out):
    path = write(out / "a.tfrecord", [*[example({"ids": [1, 2]})] * 5000, {"ids": [3], "late": 1.5}])
    *_, last = load(path, batch_size=5000)
    assert (last["ids"].to_list(), last["late"].to_list()) == ([[3]], [[1.5]])


def test_shards_in_a_zip_are_refused_before_training_starts(tmp_path):
    write(tmp_path / "export/train/things.tfrecord", [detection()])
    with pytest.raises(recordkit.RecordkitError, match=r"inside its zip.*recordkit convert"):
        load(shutil.make_archive(tmp_path / "export", "zip", tmp_path / "export"))


def test_decoded_boxes_have_the_ids_of_their_names_and_no_crowds(tmp_path):
    more = {LABEL: None, TEXT: ["dog", "cat", "cat"], "image/object/is_crowd": [0, 1, 0]}
    write(tmp_path / "a.tfrecord", [detection(boxes=[(0.1, 0.2, 0.5, 0.6)] * 3, more=more)])
    (tmp_path / "label_map.pbtxt").write_text("item { id: 1 name: 'cat' } item { id: 5 name: 'dog' }")
    ((_, target),) = load(tmp_path, decode=True)
    assert target["labels"].numpy().tolist() == [5, 1] and target["boxes"].shape == (2, 4)


def test_a_label_of_no_known_schema_stays_beside_its_decoded_image(tmp_path):
    write(tmp_path / "a.tfrecord", [{"image": jpeg(), "label": "cat"}])
    (record,) = load(tmp_path, size=8)
    assert (record["image"].shape, record["label"].numpy()) == ((8, 8, 3), b"cat")
