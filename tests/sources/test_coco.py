import json

import pytest
from pytest import approx

from recordkit import RecordkitError, audit, coco2tfrecord
from tests.support.images import jpeg
from tests.support.running import SHAPES, cli, found, snapshot
from tests.support.shards import LABEL, TEXT, boxes_of, by_name
from tests.support.sources import Coco, put


def ids(out):
    return {text.decode(): label for r in by_name(out).values() for text, label in zip(r[TEXT], r[LABEL], strict=True)}


def test_a_used_category_zero_shifts_all_ids(tmp_path, out):
    result = cli("coco2tfrecord", Coco(tmp_path, categories=((0, "cat"), (1, "dog"))).save(), "-o", out)
    assert ids(out) == {"cat": 1, "dog": 2}
    assert "shifted by 1" in result.stdout


def test_an_unused_real_category_zero_shifts_too(tmp_path, out):
    coco2tfrecord(Coco(tmp_path, categories=((0, "ant"), (1, "cat"), (2, "dog"))).save(), out)
    assert ids(out) == {"cat": 2, "dog": 3}


@pytest.mark.parametrize("placeholder", ["pets", "cat"])
def test_a_parent_placeholder_is_left_out(tmp_path, out, placeholder):
    coco = Coco(tmp_path, categories=((0, placeholder), (1, "cat"), (2, "dog")))
    for category, parent in zip(coco.categories, ("none", placeholder, placeholder), strict=True):
        category["supercategory"] = parent
    coco2tfrecord(coco.save(), out)
    assert ids(out) == {"cat": 1, "dog": 2}
    assert (out / "label_map.pbtxt").read_text().count("item") == 2


def test_two_exports_share_their_ids_by_name(tmp_path, out):
    coco2tfrecord(Coco(tmp_path / "a").save(), out, name="a")
    coco2tfrecord(Coco(tmp_path / "b", categories=((1, "dog"), (2, "cat"))).add("x.jpg").save(), out, name="b")
    assert ids(list(out.glob("a-*"))) == ids(list(out.glob("b-*"))) == {"cat": 1, "dog": 2}
    assert audit(out).ok


@pytest.mark.parametrize(
    "file_name", ["/data/upload/3/a.jpg", "C:\\photos\\A.JPG", "http://host/x/a.jpg?d=1", "../a.jpg"]
)
def test_a_path_from_another_machine_is_found_by_its_name(tmp_path, out, file_name):
    put(tmp_path / "a.jpg", jpeg(98))
    coco2tfrecord(
        Coco(tmp_path).add("deep/a.jpg", jpeg(99), file_name=file_name).save(), out, images=tmp_path / "images"
    )
    assert by_name(out)[file_name]["image/encoded"] == [jpeg(99)]


def test_nothing_outside_the_image_folder_is_read_and_no_namesake_is_guessed(tmp_path, out):
    secret = put(tmp_path / "secret.jpg", jpeg())
    coco = Coco(tmp_path, sound=20).add("one/b.jpg").add("two/b.jpg")
    for name in ("../secret.jpg", str(secret), "elsewhere/b.jpg"):
        coco.add(name, image=False)
    report = coco2tfrecord(coco.save(), out, images=tmp_path / "images")
    assert (report.written, report.counts) == (22, {"image-missing": 3})
    assert "one/b.jpg, two/b.jpg" in str([finding.message for finding in report.findings])


def test_orphans_unknown_categories_and_bad_entries_come_in_one_pass(tmp_path, out):
    coco = Coco(tmp_path, sound=12).add("a.jpg", category_id=9).add("b.jpg", boxes=([1, 2, 3], [1, 2, 3, 4]))
    coco.annotations += [{"id": 77, "image_id": 999, "category_id": 1, "bbox": [1, 1, 5, 5]}, "junk"]
    report = coco2tfrecord(coco.save(), out)
    assert report.counts == {"annotation-orphan": 1, "annotation-unreadable": 2, "label-unknown": 1, "no-boxes": 1}
    assert "annotation 77" in found(report, "annotation-orphan")[0].message


def test_missing_area_iscrowd_and_bbox_are_made_up_for(tmp_path, out):
    coco2tfrecord(Coco(tmp_path).add("a.jpg", boxes=([2, 4, 10, 5],)).add("b.jpg", boxes=(None,)).save(), out)
    records = by_name(out)
    assert (records["a.jpg"]["image/object/area"], records["a.jpg"]["image/object/is_crowd"]) == (approx([50]), [0])
    assert boxes_of(records["b.jpg"])[0] == approx([10 / 64, 10 / 48, 30 / 64, 30 / 48])


def test_lvis_and_loose_types(tmp_path, out):
    put(tmp_path / "train2017" / "7.jpg", jpeg())
    document = {
        "images": [{"id": "7", "coco_url": "http://images.example/train2017/7.jpg", "width": "64", "height": 48.0}],
        "annotations": [
            {"image_id": 7.0, "category_id": "3", "bbox": ["8", 12, "16.0", 12], "iscrowd": "1", "area": "9"}
        ],
        "categories": [{"id": 3, "name": "cat"}],
    }
    coco2tfrecord(put(tmp_path / "lvis_v1_val.json", json.dumps(document)), out)
    (record,) = by_name([out / "val-00000-of-00001.tfrecord"]).values()
    assert boxes_of(record) == [[0.125, 0.25, 0.375, 0.5]]
    assert [record[key] for key in ("image/source_id", LABEL, "image/object/is_crowd")] == [[b"7"], [3], [1]]


def test_ids_that_are_no_numbers_become_running_numbers_across_the_folder(tmp_path, out):
    for name in ("a", "b"):
        coco = Coco(tmp_path / name, sound=0).add(f"{name}.jpg")
        coco.images[0]["id"] = coco.annotations[0]["image_id"] = "f00d"
        coco2tfrecord(coco.save(), out, name=name)
    assert [record["image/source_id"] for record in by_name(out).values()] == [[b"1"], [b"2"]]


def test_one_id_for_two_images_refuses_both(tmp_path, out):
    coco = Coco(tmp_path).add("a.jpg").add("b.jpg", boxes=())
    coco.images[-1]["id"] = coco.images[-2]["id"]
    assert coco2tfrecord(coco.save(), out).refused == 2


def test_nan_as_python_writes_it_is_a_finding(tmp_path, out):
    coco = Coco(tmp_path).add("NaN.jpg", boxes=([float("nan"), 1, 2, 3], [1, 1, float("inf"), 3], [1, 1, 5, 5]))
    assert coco2tfrecord(coco.save(), out).counts == {"box-not-finite": 2}
    assert "NaN.jpg" in by_name(out)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_encodings_give_the_clean_files_shards(tmp_path, out, encoding):
    coco = Coco(tmp_path, categories=((1, "猫"), (2, "café")))
    coco2tfrecord(coco.save(), tmp_path / "clean")
    put(tmp_path / "images" / "._sound0.jpg", b"\0\5\26\7")
    text = json.dumps(coco.document, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    coco2tfrecord(put(tmp_path / "annotations.json", text.encode(encoding)), out)
    assert snapshot(out) == snapshot(tmp_path / "clean")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"images": [],\n "annotations": [,]}', "line 2, column"),
        (b'{"images": [{"id": 1', "cut short"),
        (b'{"images": [],\n"categories": [{"id": 1, "name": "caf\xe9"}]}', "line 2: byte 0xe9 is not UTF-8"),
        (b"[1]", "a COCO file is an object"),
        (b'{"images": [], "x": ' + b"[" * 200_000, "nested"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_with_place_and_cause(tmp_path, out, content, message):
    path = put(tmp_path / "bad.json", content)
    with pytest.raises(RecordkitError, match=f"bad.json: .*{message}"):
        coco2tfrecord(path, out)
    assert audit(path).counts == {"annotation-unreadable": 1}


@pytest.mark.parametrize(
    ("path", "series"),
    [("instances_train2017.json", "train2017"), ("valid/_annotations.coco.json", "valid"), ("result.json", "train")],
)
def test_the_series_is_named_after_the_split(tmp_path, out, path, series):
    coco2tfrecord(Coco(tmp_path).save(path), out)
    assert (out / f"{series}-00000-of-00001.tfrecord").exists()


@pytest.mark.parametrize("wrong", ["empty", "absent"])
def test_a_wrong_image_folder_publishes_nothing_and_says_where_they_are(tmp_path, out, wrong):
    (tmp_path / "empty").mkdir()
    result = cli("coco2tfrecord", Coco(tmp_path).save(), "--images", tmp_path / wrong, "-o", out, status=1)
    assert f"--images {tmp_path / 'images'}" in " ".join(result.stdout.split())
    assert not out.exists()


def test_a_missing_image_does_not_take_anothers_namesake(tmp_path, out):
    report = coco2tfrecord(Coco(tmp_path).add("one/1.jpg").add("two/1.jpg", image=False).save(), out)
    assert [(finding.rule, finding.image) for finding in report.findings] == [("image-missing", "two/1.jpg")]


def test_a_rotated_box_is_a_warning(tmp_path, out):
    coco = Coco(tmp_path).add("a.jpg", attributes={"rotation": 0.0}).add("b.jpg", attributes={"rotation": 45})
    assert [(finding.rule, finding.image) for finding in coco2tfrecord(coco.save(), out).findings] == [
        ("box-rotated", "b.jpg")
    ]


@pytest.mark.parametrize("remark", ["plain", '"}, {"', [{"by": "a"}, {"by": "b"}]])
def test_annotations_mean_the_same_wherever_the_workers_shares_are_cut(tmp_path, monkeypatch, remark):
    coco = Coco(tmp_path)
    for name in ("a.jpg", "b.jpg", "c.jpg"):
        coco.add(name, remark=remark)
    coco2tfrecord(coco.save(), tmp_path / "whole")
    monkeypatch.setattr("recordkit.sources.coco.packed._BYTES_PER_TASK", 1)
    assert coco2tfrecord(coco.save(), tmp_path / "cut").ok
    assert snapshot(tmp_path / "cut") == snapshot(tmp_path / "whole")


def test_a_large_file_reads_as_a_small_one(tmp_path, monkeypatch):
    coco2tfrecord(SHAPES, tmp_path / "small", masks=True)
    monkeypatch.setattr("recordkit.sources.coco.coco_json.MANY_ANNOTATIONS", 1)
    monkeypatch.setattr("recordkit.sources.coco.coco_json._BATCH", 7)
    coco2tfrecord(SHAPES, tmp_path / "large", masks=True)
    assert snapshot(tmp_path / "large") == snapshot(tmp_path / "small")
