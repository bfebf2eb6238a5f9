"""No annotation gets another's image, no split another's data, and nothing is left out without a word."""

import json

import pytest
from pytest import approx

from recordkit import RecordkitError, audit, voc2tfrecord, yolo2tfrecord
from recordkit.sources import finder
from tests.support.images import jpeg
from tests.support.running import cli
from tests.support.shards import boxes_of, by_name, parsed, payloads
from tests.support.sources import Coco, put, voc, voc_xml, yolo

ROW = "0 0.5 0.5 0.25 0.5\n"


def images_by_series(report, out):
    names = [series["name"] for series in report.details["series"]]
    return {name: [parsed(p)["image/encoded"][0] for p in payloads(out.glob(f"{name}-*"))] for name in names}


def test_labelled_images_in_a_folder_called_masks_are_written(tmp_path, out):
    folder = yolo(tmp_path / "in")
    put(folder / "images/masks/worn.jpg", jpeg(50))
    put(folder / "labels/masks/worn.txt", ROW)
    put(folder / "masks/sound0.png", jpeg(51))
    report = yolo2tfrecord(folder, out, strict=True)
    assert report.written == 7 and "worn.jpg" in by_name(out)
    assert [entry["files"] for entry in report.details["passed_over"]] == [[f"{folder}/masks/sound0.png"]]


@pytest.mark.parametrize("other", ["eval", "holdout"])
def test_a_folder_beside_train_is_a_series_of_its_own(tmp_path, out, other):
    voc(tmp_path / "in/train")
    voc(tmp_path / "in" / other, 2)
    series = voc2tfrecord(tmp_path / "in", out).details["series"]
    assert {entry["name"]: entry["records"] for entry in series} == {"train": 6, other: 2}


def test_a_dot_in_a_list_is_the_lists_folder(tmp_path, out):
    for seed, (folder, name) in enumerate([("in", "train"), ("in/holdout", "val")]):
        put(tmp_path / folder / "images/1.jpg", jpeg(seed))
        put(tmp_path / folder / "labels/1.txt", ROW)
        put(tmp_path / folder / f"{name}.txt", "./images/1.jpg\n")
    report = yolo2tfrecord(put(tmp_path / "in/data.yaml", "train: train.txt\nval: holdout/val.txt\nnames: [a]"), out)
    assert images_by_series(report, out) == {"train": [jpeg(0)], "val": [jpeg(1)]}


def test_a_voc_list_never_borrows_a_namesake(tmp_path, out):
    for seed, key in enumerate(["v1/1", "v2/0"]):
        put(tmp_path / f"in/JPEGImages/{key}.jpg", jpeg(seed))
        put(tmp_path / f"in/Annotations/{key}.xml", voc_xml(f"{key}.jpg"))
    put(tmp_path / "in/ImageSets/Main/train.txt", "v1/1\nv3/0\n")
    put(tmp_path / "in/ImageSets/Main/val.txt", "v2/0\n")
    report = voc2tfrecord(tmp_path / "in", out)
    assert report.counts == {"image-missing": 1} and images_by_series(report, out)["train"] == [jpeg(0)]


@pytest.mark.parametrize("second", ["1", "01"])
def test_one_yolo_id_under_two_names_is_refused(tmp_path, out, second):
    description = put(yolo(tmp_path, names="") / "data.yaml", f"names:\n  0: cat\n  1: dog\n  {second}: bird\n")
    with pytest.raises(RecordkitError, match=r"twice|both"):
        yolo2tfrecord(description, out)


def test_doubling_aliases_are_refused(tmp_path, out):
    lines = ["a0: &a0 [x, x]", *(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]" for n in range(1, 49)), "nc: *a48", "names: [a]"]
    assert (
        "over the limit"
        in cli("yolo2tfrecord", put(tmp_path / "data.yaml", "\n".join(lines)), "-o", out, status=1).stderr
    )


def complete_coco(folder):
    coco = Coco(folder)
    for annotation in coco.annotations:
        annotation.update(area=200, iscrowd=0)
    return coco


def test_a_category_without_a_name_and_a_shared_label_file_are_warnings(tmp_path):
    coco = complete_coco(tmp_path / "coco")
    del coco.categories[0]["name"]
    report = audit(coco.save())
    assert report.ok and report.counts == {"class-unnamed": 1}
    report = audit(put(yolo(tmp_path / "yolo") / "images/sound0.jpeg", jpeg(77)).parents[1])
    assert report.ok and report.counts == {"annotation-shared": 1}


@pytest.mark.parametrize("points", [".68 .55 2 .72 .65 2", ".68 .55 1 .72 .65 0", ".68 .55 .72 .65", ".7 .6 2"])
def test_keypoints_without_kpt_shape_are_never_read_as_a_polygon(tmp_path, out, points):
    report = yolo2tfrecord(yolo(tmp_path / "in", pose=f"0 .7 .6 .1 .2 {points}\n"), out)
    assert "pose.jpg" not in by_name(out) and "kpt_shape" in report.findings[0].message


def test_polygons_stay_polygons(tmp_path, out):
    yolo2tfrecord(yolo(tmp_path / "in", shape="0 .5 .5 .6 .5 .6 .6 .5 .6\n"), out)
    assert boxes_of(by_name(out)["shape.jpg"]) == [approx([0.5, 0.5, 0.6, 0.6])]


def test_a_negative_keypoint_is_unlabelled_and_one_at_the_origin_is_not(tmp_path, out):
    folder = yolo(tmp_path / "in", 0, names="", pose="0 .5 .5 1 1 -1 -1 0 0\n")
    yolo2tfrecord(put(folder / "data.yaml", "names: [cat]\nkpt_shape: [2, 2]"), out, keypoints=True)
    assert by_name(out)["pose.jpg"]["image/object/keypoint/visibility"] == [0, 2]


def test_a_stray_xml_does_not_make_a_coco_folder_voc(tmp_path):
    complete_coco(tmp_path).save()
    put(tmp_path / "metadata.xml", "<metadata/>")
    assert audit(tmp_path).counts == {}


def test_many_frames_of_one_name_are_not_each_compared_with_all(tmp_path, monkeypatch):
    images = [{"id": n, "file_name": f"/other/machine/clip{n}/0.jpg"} for n in range(300)]
    for number in range(300):
        put(tmp_path / f"images/clip{number}/0.jpg", jpeg(size=(8, 8)))
    calls, likeness = [], finder._likeness
    monkeypatch.setattr(finder, "_likeness", lambda *paths: calls.append(1) or likeness(*paths))
    report = audit(put(tmp_path / "a.json", json.dumps({"images": images})), select="image-missing")
    assert report.counts == {} and len(calls) < 10 * len(images)
