"""Packs, class folders and classification shards count their classes from 0, and label maps from 1."""

import pytest

from recordkit import audit, convert, repair
from tests.support import masks, shards
from tests.support.images import jpeg
from tests.support.sources import put


@pytest.fixture
def folders(tmp_path):
    for number in range(4):
        put(tmp_path / "folders" / ("cat", "dog")[number % 2] / f"{number}.jpg", jpeg(number))
    return tmp_path / "folders"


def test_class_0_is_no_gap(folders, out):
    convert(folders, out, jobs=1)
    assert not audit(out, jobs=1).counts


@pytest.mark.parametrize("output", [None, "shards", "train.rec"])
def test_a_list_of_names_is_numbered_as_the_data_counts(folders, tmp_path, output):
    data = folders if output is None else tmp_path / output
    if output:
        convert(folders, data, jobs=1)
    for given in (put(tmp_path / "a.txt", "cat\ndog\n"), put(tmp_path / "b.txt", "0:cat\n1:dog\n"), ["cat", "dog"]):
        assert not audit(data, label_map=given, jobs=1).counts
    assert audit(data, label_map=["cat"], jobs=1).counts == {"label-unknown": 2}


def test_a_conversion_takes_the_labels_txt_of_another(folders, tmp_path):
    convert(folders, tmp_path / "first", label_map=["dog", "cat"], jobs=1)
    convert(folders, tmp_path / "second", label_map=tmp_path / "first/labels.txt", jobs=1)
    assert (tmp_path / "second/labels.txt").read_text() == "0:dog\n1:cat\n"


@pytest.mark.parametrize(("output", "class_list"), [("", "labels.txt"), ("train.rec", "train.classes.txt")])
def test_the_class_list_follows_a_shift_there_and_back(folders, tmp_path, output, class_list):
    convert(folders, tmp_path / "first" / output, jobs=1)
    assert repair(tmp_path / "first", tmp_path / "up", shift_labels=1, jobs=1).ok
    assert repair(tmp_path / "up", tmp_path / "back", shift_labels=-1, jobs=1).ok
    first, up, back = ((tmp_path / name / class_list).read_text() for name in ("first", "up", "back"))
    assert first == back and up in ("1:cat\n2:dog\n", "\ncat\ndog\n")


def test_a_shift_leaves_class_masks_and_their_names_alone_and_says_so(tmp_path, out):
    shards.write(tmp_path / "masks/train.tfrecord", [masks.segmentation(seed) for seed in range(2)])
    put(tmp_path / "masks/labels.txt", "0:background\n1:road\n")
    report = repair(tmp_path / "masks", out, shift_labels=1, jobs=1)
    assert (out / "labels.txt").read_text() == "0:background\n1:road\n"
    assert any("--shift-labels changes nothing" in note for note in report.notes)
