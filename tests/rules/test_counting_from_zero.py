"""Packs, class folders and classification shards count their classes from 0, and label maps from 1."""

import pytest

from recordkit import audit, convert, repair
from tests.support import masks, packs, shards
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


@pytest.mark.parametrize("output", ["shards", "train.rec"])
@pytest.mark.parametrize("through", [None, "first", "first/train.rec"])
def test_an_image_whose_class_the_label_map_lacks_is_refused(folders, tmp_path, through, output):
    if through:
        convert(folders, tmp_path / through, jobs=1)
    report = convert(tmp_path / through if through else folders, tmp_path / output, label_map=["dog"], jobs=1)
    assert (report.written, report.counts) == (2, {"label-unknown": 2})
    assert all("'cat'" in finding.message for finding in report.findings)


def test_a_mask_or_a_list_of_labels_whose_class_the_label_map_lacks_is_refused(tmp_path):
    with_masks = [masks.segmentation(value, masks.png(masks.ids(value))) for value in (1, 2)]
    with_lists = [{"image/encoded": jpeg(n), "image/class/label": pair} for n, pair in enumerate([[0, 1], [0, 2]])]
    for name, records, kept in (("masks", with_masks, ["car"]), ("lists", with_lists, ["car", "background"])):
        shards.write(tmp_path / name / "train.tfrecord", records)
        put(tmp_path / name / "labels.txt", "0:background\n1:road\n2:car\n")
        report = convert(tmp_path / name, tmp_path / f"{name}-out", label_map=kept, jobs=1)
        (finding,) = report.findings
        assert report.written == 1 and (finding.record, finding.rule) == (0, "label-unknown")
        assert "'road'" in finding.message


def test_a_leak_between_packs_without_names_is_no_conflict_of_classes(tmp_path):
    packs.write(tmp_path, [(0, 0, jpeg(0)), (1, 1, jpeg(1))], "train")
    packs.write(tmp_path, [(0, 0, jpeg(1))], "test")
    assert audit(tmp_path, jobs=1).counts == {"split-leak": 1}
