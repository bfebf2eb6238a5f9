"""TFDSDataset beside real TensorFlow Datasets."""

import json
import shutil

import pytest

from recordkit import BadRecordError, BatchLoader, RecordkitError, TFDSDataset
from tests.support import shards
from tests.support.tfds import KINDS, assert_same, edited, load, tfds


@pytest.mark.parametrize("kind", KINDS)
def test_items_are_those_of_tfds(built, kind):
    for ours, theirs in zip(TFDSDataset(built(kind)), load(built(kind)), strict=True):
        assert_same(ours, theirs)


@pytest.fixture(scope="module")
def sharded(built, tmp_path_factory):
    """Train lies in shards of 10, 3 and 11."""
    folder = shutil.copytree(built("tensors"), tmp_path_factory.mktemp("sharded") / "tensors/1.0.0")
    [path] = folder.glob("*-train.*")
    payloads, info = shards.payloads(path), json.loads((folder / "dataset_info.json").read_text())
    path.unlink()
    for number, part in enumerate([payloads[:10], payloads[10:13], payloads[13:]]):
        shards.write(folder / f"tensors-train.tfrecord-0000{number}-of-00003", part)
    info["splits"][0]["shardLengths"] = ["10", "3", "11"]
    (folder / "dataset_info.json").write_text(json.dumps(info))
    return folder


@pytest.mark.parametrize(
    "split",
    [
        *("train[:95%]", "train[95%:]", "train[-25%:]", "val[12.5%:62.5%]", "val[37.5%:]", "train[10:20]", "all"),
        *("train[-5:-1]", "train[1_0:]", "val + train[:3]+train[2:4]", "train[1shard]", "train[-1shard]"),
        *("train[:2shard]", "train[1:-1shard]", "train[25:50%]", "train[3:3]+val"),
    ],
)
def test_slices_are_those_of_tfds(sharded, split):
    assert [item["small"] for item in TFDSDataset(sharded.parent, split=split)] == [
        item["small"] for item in load(sharded, split)
    ]


@pytest.mark.parametrize(
    "split", ["test", "train[:25]", "train[:110%]", "train[3]", "train[:]", "all[:5]", "train[a:]"]
)
def test_a_slice_that_tfds_refuses_is_refused(sharded, split):
    with pytest.raises((ValueError, NotImplementedError)):
        tfds.builder_from_directory(str(sharded)).as_dataset(split=split)
    with pytest.raises(RecordkitError, match=r"the splits are train, val|past the 24 records|none of the forms"):
        TFDSDataset(sharded, split=split)


def test_bad_records_are_named_or_substituted(built, tmp_path):
    folder = edited(built("tensors"), tmp_path / "bad", lambda record: record["matrix"].pop(), record=3)
    with pytest.raises(BadRecordError, match=r"00001: record 3, offset \d+: matrix has 5 values"):
        TFDSDataset(folder, split="train[2:]")[1]
    [path] = folder.glob("*-train.*")
    shards.write(path, shards.payloads(path)[:-1])
    with pytest.raises(BadRecordError, match=r"has 23 records, but dataset_info\.json says 24"):
        TFDSDataset(folder)
    tolerant = TFDSDataset(folder, on_error="substitute")
    assert ([tolerant[index]["small"] for index in (3, 23)], tolerant.substituted) == ([204, 200], 2)
    path.unlink()
    with pytest.raises(RecordkitError, match="00001 is missing"):
        TFDSDataset(folder)
    assert len(TFDSDataset(folder, split="val")) == 4


def test_batches_and_undecoded_images(built):
    expected = load(built("classification"), "val")
    (batch,) = BatchLoader(TFDSDataset(built("classification"), split="val"), 4)
    for row, example in enumerate(expected):
        assert_same({key: values[row].numpy() for key, values in batch.items()}, example)
    assert TFDSDataset(built("classification"), decode="bytes")[0]["image"].startswith(b"\x89PNG")
