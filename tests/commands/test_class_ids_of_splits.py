"""A class id means the same in every split of a dataset, and splits stay apart."""

import pytest

from recordkit import MXRecordDataset, convert
from tests.support import packs
from tests.support.images import jpeg
from tests.support.shards import LABEL, TEXT, detection, parsed, payloads, write
from tests.support.sources import put


def pack(path, labels):
    return packs.write(path.parent, packs.plain(labels), path.stem)


def labels_in(path):
    return sorted(MXRecordDataset(path).targets)


def classified(path, labels):
    return write(path, [{"image/encoded": jpeg(n), "image/class/label": label} for n, label in enumerate(labels)])


def test_shards_without_names_take_those_of_the_split_beside_them(tmp_path, out):
    write(tmp_path / "in/train.record", [detection(n, labels=[n], more={TEXT: "-ab"[n]}) for n in (1, 2)])
    write(tmp_path / "in/val.record", [detection(n + 5, labels=[n]) for n in (1, 2)])
    assert convert(tmp_path / "in", out, jobs=1).details["num_classes"] == 2
    assert sorted(parsed(payload)[LABEL] for payload in payloads(out.glob("val-*"))) == [[1], [2]]


def test_a_pack_without_names_takes_those_of_the_split_beside_it(tmp_path, out):
    pack(tmp_path / "in/train.rec", [0, 1])
    pack(tmp_path / "in/val.rec", [0, 1])
    put(tmp_path / "in/val.classes.txt", "cat\ndog\n")
    convert(tmp_path / "in", out / "train.rec", jobs=1)
    assert labels_in(out / "train.rec") == labels_in(out / "val.rec") == [0, 1]
    assert (out / "train.classes.txt").read_text() == "cat\ndog\n"


def test_packs_in_split_folders_are_one_dataset(tmp_path, out):
    for split in ("train", "val"):
        pack(tmp_path / "in" / split / "data.rec", [0, 1, 2])
    convert(tmp_path / "in", out / "train.rec", jobs=1)
    assert labels_in(out / "val.rec") == [0, 1, 2]


def test_two_datasets_stay_apart_in_whatever_order_their_splits_are_named(tmp_path, out):
    trains = [pack(tmp_path / name / "train.rec", [0, 1]) for name in "ab"]
    vals = [pack(tmp_path / name / "val.rec", [2, 3]) for name in "ab"]
    convert([*trains, *vals], out / "train.rec", jobs=1)
    assert (labels_in(out / "train.rec"), labels_in(out / "val.rec")) == ([0, 1, 4, 5], [2, 3, 6, 7])


@pytest.mark.parametrize("order", [1, -1])
def test_a_pack_and_shards_without_names_stay_apart_with_a_note(tmp_path, out, order):
    inputs = [pack(tmp_path / "a/train.rec", [0, 1]), classified(tmp_path / "b/train.tfrecord", [0, 1])][::order]
    report = convert(inputs, out / "train.rec", jobs=1)
    assert labels_in(out / "train.rec") == [0, 1, 2, 3] and any("--same-classes" in note for note in report.notes)


def test_held_out_series_stay_apart_also_when_a_shell_names_each_file(tmp_path, out):
    names = ["dev", "train", "validation_matched", "validation_mismatched"]
    report = convert([write(tmp_path / f"{name}.tfrecord", [{"x": 1}]) for name in names], out, jobs=1)
    assert sorted(series["name"] for series in report.details["series"]) == names


def class_folders(folder, names):
    for number, name in enumerate(names * 2):
        put(folder / name / f"{number}.jpg", jpeg(number))
    return folder


def test_a_second_run_beside_records_without_a_class_list_gets_a_note(tmp_path):
    convert(classified(tmp_path / "in/train.tfrecord", [0, 1]), tmp_path / "shards", jobs=1)
    convert(pack(tmp_path / "in/train.rec", [0, 1]), tmp_path / "packs/train.rec", jobs=1)
    folders = class_folders(tmp_path / "folders", "ab")
    for output, options in (("shards", {"name": "val"}), ("packs/val.rec", {})):
        assert "without a list of classes" in " ".join(convert(folders, tmp_path / output, jobs=1, **options).notes)


def test_renumbering_over_the_only_series_starts_afresh(tmp_path, out):
    convert(folders := class_folders(tmp_path / "in", "abc"), out, jobs=1)
    convert(folders, out, classes="b,c", renumber=True, overwrite=True, jobs=1)
    assert (out / "labels.txt").read_text() == "0:b\n1:c\n"


def test_an_unlabelled_test_split_takes_nothing_from_train(tmp_path, out):
    classified(tmp_path / "in/train.tfrecord", [0, 1])
    classified(tmp_path / "in/test.tfrecord", [-1, -1])
    assert convert(tmp_path / "in", out / "train.rec", jobs=1).details["num_classes"] == 2
    assert (out / "property").read_text() == "2,48,64\n"
