"""Odd names, links that lead nowhere, and folders that cannot be read."""

import glob
import os
import shutil

import pytest

from recordkit import RecordkitError, TFRecordDataset, audit, coco2tfrecord, info, storage
from tests.support.running import SHAPES, TESTDATA
from tests.support.sources import Coco, put


@pytest.fixture
def locked(monkeypatch):
    """Names of folders that cannot be listed. Permissions would not stop root."""
    names = set()

    def guarded(function):
        def call(path="."):
            if not isinstance(path, int) and os.path.basename(os.fspath(path).rstrip("/")) in names:
                raise PermissionError(13, "Permission denied")
            return function(path)

        return call

    monkeypatch.setattr(os, "scandir", guarded(os.scandir))
    monkeypatch.setattr(os, "listdir", guarded(os.listdir))
    return names


def test_a_dangling_link_is_a_missing_shard(out):
    out.mkdir()
    shutil.copy(TESTDATA / "tensorflow/shapes.tfrecord", out / "a.tfrecord")
    (out / "b.tfrecord").symlink_to("unmounted/b.tfrecord")
    assert audit(out).counts["missing-shard"] == audit(out / "*.tfrecord").counts["missing-shard"] == 1
    with pytest.raises(RecordkitError, match="missing-shard"):
        TFRecordDataset(out)


def test_a_glob_does_not_pass_over_an_unreadable_folder(tmp_path, locked):
    for name in ("open", "closed"):
        shutil.copytree(TESTDATA / "v1/shards", tmp_path / name)
    assert audit(tmp_path / "**/*.tfrecord").records == 46
    locked.add("closed")
    with pytest.raises(OSError, match="closed: Permission denied"):
        audit(tmp_path / "*/*.tfrecord")


def test_lost_and_found_is_passed_over(tmp_path, out, locked):
    annotations = Coco(tmp_path / "in").save()
    put(tmp_path / "in/images/lost+found/1", "")
    locked.add("lost+found")
    assert coco2tfrecord(annotations, out).written == 6


def test_the_printed_pattern_matches_in_a_folder_with_brackets(tmp_path):
    folder = tmp_path / "data [v2]"
    pattern = coco2tfrecord(SHAPES, folder, shards=2).details["series"][0]["pattern"]
    assert info(folder).details["series"][0]["pattern"] == pattern and len(glob.glob(pattern)) == 2
    assert audit(pattern).records == audit(folder / "*.tfrecord").records == 23


def test_a_glob_follows_a_link_to_a_folder_of_a_like_name(tmp_path):
    put(tmp_path / "data/a.tfrecord", "a")
    put(tmp_path / "data2/b.tfrecord", "b")
    (tmp_path / "data2/more").symlink_to(tmp_path / "data")
    (tmp_path / "data2/again").symlink_to(tmp_path / "data2")
    assert storage.glob(f"{tmp_path}/data2/**/*.tfrecord") == [
        f"{tmp_path}/data2/b.tfrecord",
        f"{tmp_path}/data2/more/a.tfrecord",
    ]
