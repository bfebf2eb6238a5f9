"""A TFDS folder states its splits, and that counts for more than what the names of its shards suggest."""

import json
import random

import pytest

import recordkit
from tests.model import forms
from tests.model.truth import invent
from tests.support.shards import write


def folder_with(folder, name, splits):
    for number, split in enumerate(splits):
        write(folder / f"{name}-{split}.tfrecord-00000-of-00001", [{"number": number}])
    listed = [{"name": split, "shardLengths": ["1"]} for split in splits]
    (folder / "dataset_info.json").write_text(json.dumps({"name": name, "splits": listed}))
    return folder


@pytest.mark.parametrize(
    ("name", "splits", "series"),
    [
        ("set", ["train", "validation", "extra"], {"set-train", "set-validation", "set-extra"}),
        ("set", ["train", "train_extra"], {"set-train", "set-train_extra"}),
        ("set", ["fold1", "full"], {"set-fold1", "set-full"}),
        ("train_wrecks", ["train", "holdout"], {"train_wrecks-train", "holdout"}),
    ],
)
def test_each_stated_split_stays_one_of_its_own(tmp_path, name, splits, series):
    folder = folder_with(tmp_path / "in", name, splits)
    report = recordkit.convert(folder, tmp_path / "out", jobs=1)
    assert {entry["name"] for entry in report.details["series"]} == series
    assert recordkit.convert(folder, tmp_path / "one", image_set=splits[-1], jobs=1).written == 1


def test_a_stated_split_joins_the_folder_of_its_name(tmp_path):
    truth = invent(random.Random(0), "classification", 0, ["train", "extra"])
    paths = [forms.tfds(tmp_path / "a", truth), forms.class_folders(tmp_path / "b", truth)]
    report = recordkit.convert(paths, tmp_path / "out", jobs=1)
    assert {entry["name"] for entry in report.details["series"]} == {"train", "extra"}
