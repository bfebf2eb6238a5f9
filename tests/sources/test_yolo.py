import pytest
from pytest import approx

from recordkit import RecordkitError, yolo2tfrecord
from tests.support.images import pixels
from tests.support.running import found
from tests.support.shards import LABEL, TEXT, boxes_of, by_name
from tests.support.sources import put, yolo


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def test_an_id_without_a_name_is_unknown_and_the_class_list_is_no_label_file(data, out):
    put(yolo(data, names="", a="0 0.5 0.5 0.2 0.2\n1 0.5 0.5 0.2 0.2\n") / "labels" / "classes.txt", "cat\n")
    (finding,) = yolo2tfrecord(data, out).findings
    assert (finding.rule, finding.file, finding.message[:7]) == (
        "label-unknown",
        str(data / "labels" / "a.txt"),
        "line 2:",
    )
    assert by_name(out)["a.jpg"][LABEL] == [1]


def test_roboflows_paths_are_found_and_an_absent_split_is_a_warning(data, out):
    yolo(data, split="valid", names="")
    report = yolo2tfrecord(put(data / "data.yaml", "train: ../train/images\nval: ../valid/images\nnames: [no]\n"), out)
    assert (report.written, report.counts) == (6, {"split-missing": 1})
    assert by_name(out / "val-00000-of-00001.tfrecord")["sound0.jpg"][TEXT] == [b"no"]


def test_empty_missing_and_orphaned_label_files(data, out):
    put(yolo(data, empty="", bare=None) / "labels" / "orphan.txt", "0 0.5 0.5 0.2 0.2\n")
    report = yolo2tfrecord(data, out)
    assert (report.written, report.counts) == (6, {"annotation-missing": 1, "annotation-orphan": 1, "no-boxes": 1})
    yolo2tfrecord(data, out, keep_empty=True, overwrite=True)
    assert {"empty.jpg", "bare.jpg"} & set(by_name(out)) == {"empty.jpg"}


@pytest.mark.parametrize(
    "row",
    [
        "0 0.5 0.5 0.25 0.5".encode("utf-16"),
        "\ufeff\r\n0.0\t.5\t5e-1\t0.25\t0.5 \r\n\r\n",
        "0 0,5 0,5 0,25 0,5",
        "0, 0.5, 0.5, 0.25, 0.5",
        "0 0.375 0.25 0.625 0.25 0.5 0.75",
    ],
)
def test_rows_as_people_save_them(data, out, row):
    yolo2tfrecord(yolo(data, a=row), out)
    assert boxes_of(by_name(out)["a.jpg"]) == [[0.375, 0.25, 0.625, 0.75]]


@pytest.mark.parametrize("row", ["0 0.5 0.5 0.2 0.2 90", "cat 0.5 0.5 0.2 0.2", "0.5 0.5 0.5 0.2 0.2", "0 0.5"])
def test_a_row_in_doubt_is_not_guessed(data, out, row):
    assert found(yolo2tfrecord(yolo(data, a=f"\n{row}"), out), "annotation-unreadable")[0].message.startswith("line 2:")


def test_polygons_give_masks(data, out):
    yolo2tfrecord(yolo(data, sound=0, a="0 0.25 0.25 0.75 0.25 0.75 0.75 0.25 0.75"), out, masks=True)
    mask = pixels(by_name(out)["a.jpg"]["image/object/mask"][0])[..., 0]
    assert mask.sum() == mask[12:36, 16:48].sum() == 24 * 32


def test_pose_rows_are_no_polygons(data, out):
    yolo(data, sound=0, names="", a="0 0.5 0.5 0.25 0.5 0.4 0.3 2 0 0 0")
    yolo2tfrecord(put(data / "data.yaml", "train: images\nkpt_shape: [2, 3]\nnames:\n  0: cat\n"), out, keypoints=True)
    record = by_name(out)["a.jpg"]
    assert (boxes_of(record), record["image/object/keypoint/x"]) == ([[0.375, 0.25, 0.625, 0.75]], approx([0.4, 0]))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("data.yaml", "names: [a\ntrain: b", "line 2"),
        ("data.yaml", "nc: 3\nnames: [a]", "`nc` is '3'"),
        ("data.yaml", "names: [a]\nx: &x [1]\ny: [" + "*x," * 200 + "]", "aliases"),
        ("data.yaml", "names: " + "[" * 5000, "levels"),
        ("classes.txt", "0 cat\n1 dog\n", "start with ids"),
        ("classes.txt", "a\nb\n\nc\n", "line 3 is blank"),
    ],
    ids=range(6),
)
def test_a_bad_description_is_named(data, out, name, text, message):
    with pytest.raises(RecordkitError, match=f"{name}: .*{message}"):
        yolo2tfrecord(put(yolo(data, names="") / name, text), out)


def test_a_path_key_with_a_list_file(tmp_path, out):
    put(yolo(tmp_path / "datasets/set", sound=2, names="") / "val.txt", "./images/sound1.jpg\n")
    description = put(tmp_path / "cfg/set.yaml", "path: ../datasets/set\nvalidation: val.txt\nnames: [cat]\n")
    assert (yolo2tfrecord(description, out).counts, list(by_name(out))) == ({}, ["sound1.jpg"])


def test_class_lists_that_disagree_are_not_merged(data, out):
    yolo(data / "train", names="cat\ndog\n")
    yolo(data / "val", names="dog\ncat\n")
    with pytest.raises(RecordkitError, match="other names"):
        yolo2tfrecord(data, out)


def test_two_absent_splits_do_not_become_one_folder(data, out):
    description = put(yolo(data, names="") / "data.yaml", "train: day/images\nval: night/images\nnames: [cat]\n")
    with pytest.raises(RecordkitError, match="No image was found"):
        yolo2tfrecord(description, out)
