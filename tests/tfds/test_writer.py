"""What `DatasetWriter` writes, real TFDS reads back."""

import fsspec
import numpy as np
import pytest

import recordkit
from recordkit.core.errors import StorageError
from recordkit.tfds import DatasetWriter
from tests.support.running import snapshot
from tests.support.tfds import F, assert_same, load, picture, tfds

RANDOM = np.random.default_rng(0)


def step(number=0, **changes):
    observation = {"image": picture(RANDOM, 16, 24), "state": RANDOM.normal(size=3)}
    usual = {"observation": observation, "action": RANDOM.normal(size=7).astype("f"), "reward": number / 2}
    return usual | {"is_first": number == 0, "instruction": "räum auf"} | changes


def episode(length=2, **changes):
    return {"steps": [step(number, **changes) for number in range(length)], "id": length}


def write(folder, examples, **options):
    with DatasetWriter(folder, "my_robot", **options) as writer:
        for example in examples:
            writer.write(example)
    return folder


def test_episodes_come_back_in_their_splits_and_their_order(tmp_path, monkeypatch):
    monkeypatch.setattr("recordkit.tfds.SHARD_BYTES", 3000)
    splits = {"train": [episode(length) for length in (3, 1, 5, 2)], "held-out": [episode()]}
    with DatasetWriter(tmp_path / "my_robot/2.1.0", "my_robot") as writer:
        for split, number in [("train", 0), ("held-out", 0), ("train", 1), ("train", 2), ("train", 3)]:
            writer.write(splits[split][number], split=split)
    info = tfds.builder("my_robot", data_dir=tmp_path).info
    assert str(info.version) == "2.1.0" and info.splits["train"].num_shards > 1
    assert isinstance(info.features["steps"], F.Dataset)
    assert isinstance(info.features["steps"]["observation"]["image"], F.Image)
    for split, written in splits.items():
        for ours, theirs in zip(written, load(info.data_dir, split), strict=True):
            steps = ours["steps"]
            expected = {key: np.array([own[key] for own in steps]) for key in ("action", "is_first")}
            expected |= {
                "reward": np.float32([own["reward"] for own in steps]),
                "instruction": ["räum auf"] * len(steps),
            }
            expected["observation"] = {
                k: np.array([own["observation"][k] for own in steps]) for k in ("image", "state")
            }
            assert_same({"steps": expected, "id": np.int64(len(steps))}, theirs)
    assert recordkit.audit(info.data_dir, jobs=1).ok


def test_every_dtype_keeps_its_values(tmp_path):
    integers = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
    example = {name: np.array([np.iinfo(name).min, np.iinfo(name).max], name) for name in integers}
    example |= {name: np.array([[1 / 3, np.inf]], name) for name in ("float16", "float32", "float64")}
    example |= {"bool": np.array([True, False]), "time": np.float64(1.7e9 + 0.25), "a/b": b"zeros\0\0"}
    example |= {"words": ["a", "é"], "depth": RANDOM.random((40, 40, 1), "f"), "flags": RANDOM.random(2000) < 0.5}
    example |= {"swapped": np.arange(2000, dtype=">i2")}
    [loaded] = load(write(tmp_path, [example]))
    assert_same(example | {"swapped": np.arange(2000, dtype="i2")}, loaded)


def test_lists_of_dicts_may_be_nested_and_later_ones_empty(tmp_path):
    first = {
        "steps": [{"seen": [{"box": [1.0, 2.0]}, {"box": [3, 4]}]}, {"seen": [{"box": [7, 8]}]}],
        "tags": [{"name": "x"}],
    }
    one, other = load(write(tmp_path, [first, {"steps": [{"seen": [{"box": [5.0, 6.0]}]}], "tags": []}]))
    assert [np.reshape(row, -1).tolist() for row in one["steps"]["seen"]["box"]] == [[1, 2, 3, 4], [7, 8]]
    assert np.reshape(other["steps"]["seen"]["box"], -1).tolist() == [5, 6] and other["tags"] == {}


def test_steps_may_be_arrays_with_time_first(tmp_path):
    examples = load(write(tmp_path / "first", [episode(2), episode(3)]))
    for ours, theirs in zip(examples, load(write(tmp_path / "second", examples)), strict=True):
        assert_same(ours, theirs)


def test_frames_are_saved_in_the_format_that_is_asked_for(tmp_path):
    frame = picture(RANDOM)
    [loaded] = load(write(tmp_path, [{"frame": frame}], image_format="jpeg"))
    assert tfds.builder_from_directory(tmp_path).info.features["frame"].encoding_format == "jpeg"
    assert 0 < np.abs(loaded["frame"].astype(int) - frame).mean() < 6


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (episode(action=np.zeros(6, "f")), r"steps\[0\]/action has the shape \[6\], and the first example has \[7\]"),
        (episode(action=np.zeros(7)), "action is float64, and the first example has float32"),
        (episode(reward=1e300), "a value that float32 cannot hold"),
        (episode(is_first=2), "is_first is int64, and the first example has bool"),
        (episode(instruction=None), "instruction holds None"),
        (episode(extra=1), r"steps\[0\] has extra, which the first example lacks"),
        (episode(observation={"state": np.zeros(3)}), "observation lacks image"),
        (episode(observation=3), "observation is of the type int, and no dict"),
        (episode() | {"id": 0.5}, "id is float64, and the first example has int64"),
        (episode() | {"id": 1 << 63}, "a value that int64 cannot hold"),
        ({"id": 1, "steps": {"reward": [1.0], "action": []}}, "the members of steps differ in length"),
        ([], "no dict"),
    ],
)
def test_an_example_that_disagrees_is_refused_and_the_writer_goes_on(tmp_path, example, message):
    with DatasetWriter(tmp_path, "my_robot") as writer:
        writer.write(episode())
        with pytest.raises(recordkit.RecordkitError, match=f"example 1 of train is not written: .*{message}"):
            writer.write(example)
        writer.write(episode())
    assert tfds.builder_from_directory(tmp_path).info.splits["train"].num_examples == 2


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ([], "no example was written"),
        ([{"steps": []}], "steps is empty, so its features are unknown"),
        ([{"a/b": 1, "a": {"b": 2}}], "two features would have the key a/b"),
        ([{1: 2}], "keys are strings"),
        ([{"rows": [[1], [2, 3]]}], "rows is no array"),
        ([episode(), 3], "no dict"),
    ],
)
def test_a_block_that_fails_leaves_nothing(tmp_path, examples, message):
    with pytest.raises(recordkit.RecordkitError, match=message):
        write(tmp_path / "out", examples)
    assert not (tmp_path / "out").exists()


def test_names_that_tfds_would_refuse_are_refused(tmp_path):
    with pytest.raises(ValueError, match="a dataset's name"):
        DatasetWriter(tmp_path, "my robot")
    with pytest.raises(ValueError, match="a split's name"), DatasetWriter(tmp_path, "robot") as writer:
        writer.write(episode(), split="all")


def test_only_its_own_dataset_is_replaced_and_only_if_asked(tmp_path, built):
    with DatasetWriter(tmp_path, "old") as writer:
        writer.write({"a": 1}, split="test")
    before = snapshot(tmp_path)
    with pytest.raises(recordkit.RecordkitError, match="overwrite=True"):
        write(tmp_path, [episode()])
    with pytest.raises(recordkit.RecordkitError, match="no dict"):
        write(tmp_path, [episode(), 3], overwrite=True)
    assert snapshot(tmp_path) == before
    assert len(load(write(tmp_path, [episode()], overwrite=True))) == 1 and not list(tmp_path.glob("old-*"))
    with pytest.raises(recordkit.RecordkitError, match="was not written by recordkit"):
        DatasetWriter(built("classification"), "other", overwrite=True)


def test_a_write_that_fails_ends_the_writer(tmp_path, monkeypatch):
    def fail(writer, payload):
        raise StorageError("the disk is full")

    writer = DatasetWriter(tmp_path / "out", "my_robot")
    writer.write(episode())
    monkeypatch.setattr("recordkit.containers.tfrecord.Writer.write", fail)
    with pytest.raises(StorageError):
        writer.write(episode())
    writer.close()
    assert not (tmp_path / "out").exists()


def test_a_bucket_gets_the_same_files(tmp_path):
    examples, bucket = [episode()], fsspec.filesystem("memory")
    write("memory://bucket/my_robot", examples)
    stored = {path.rpartition("/")[2]: data for path, data in bucket.cat(bucket.find("/bucket")).items()}
    assert stored == {path.name: path.read_bytes() for path in write(tmp_path, examples).iterdir()}
