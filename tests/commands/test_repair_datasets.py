"""`repair` of COCO, VOC and YOLO datasets in their own format."""

import json
import shlex
import shutil
import zipfile

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from recordkit import MXRecordDataset, RecordkitError, audit, repair
from tests.support import packs
from tests.support.images import jpeg, noise, save
from tests.support.running import TESTDATA, cli, found, snapshot
from tests.support.sources import Coco, put, voc, voc_object, yolo

ROW = "0 0.5 0.5 0.25 0.5\n"


def repaired(path, out, **options):
    """Repair, and hold the column `after` against an audit of the output."""
    report = repair(path, out, jobs=1, **options)
    after = audit(out, jobs=1)
    assert report.details["after"] == after.counts and report.ok == after.ok
    return report


def test_coco_is_mended_and_all_else_stays(tmp_path, out):
    coco = Coco(tmp_path / "in").add("over.jpg", boxes=[[50, 10, 30, 20], [5, 5, 0, 4]], note="mine")
    coco.add("cut.jpg", jpeg(50)[:300]).add("absent.jpg", False).add("empty.jpg", boxes=[])
    coco.annotations.append({"id": 99, "image_id": 1234, "category_id": 1, "bbox": [1, 1, 5, 5]})
    for annotation in coco.annotations:
        annotation |= {"area": 200, "iscrowd": 0}
    text = json.dumps({"info": {"by": "é"}, "more": [[1], {"a": "]"}], **coco.document}, indent=2, ensure_ascii=False)
    put(tmp_path / "in/annotations.json", text)
    put(tmp_path / "in/README.md", "mine")
    before = snapshot(tmp_path / "in")
    report = repaired(tmp_path / "in", out)
    assert (report.ok, report.written, report.refused, report.details["edited"]) == (True, 7, 3, 1)
    expected = json.loads(text) | {"images": coco.images[:7], "annotations": coco.annotations[:7]}
    expected["annotations"][6] = coco.annotations[6] | {"bbox": [50, 10, 14, 20]}
    assert json.dumps(json.loads((out / "annotations.json").read_text())) == json.dumps(expected)
    assert (out / "annotations.json").read_text()[:500] == text[:500]
    assert set(before) - set(snapshot(out)) == {"images/cut.jpg", "images/empty.jpg"}
    assert {name for name, digest in snapshot(out).items() if digest != before[name]} == {"annotations.json"}
    assert snapshot(tmp_path / "in") == before


def test_what_misleads_pycocotools_is_mended(tmp_path, out):
    coco = Coco(tmp_path / "in")
    for annotation in coco.annotations:
        annotation |= {"id": 1, "image_id": str(annotation["image_id"])}
    del coco.annotations[1]["id"]
    coco.annotations[2]["segmentation"] = coco.annotations[2]["segmentation"][0]
    repaired(coco.save(), out)
    truth = COCO(out / "annotations.json")
    assert [len(truth.imgToAnns[image]) for image in truth.imgs] == [1] * 6 and len(truth.anns) == 6
    assert all(entry["area"] == truth.annToMask(entry).sum() for entry in truth.anns.values())
    perfect = [{key: entry[key] for key in ("image_id", "category_id", "bbox")} for entry in truth.anns.values()]
    evaluation = COCOeval(truth, truth.loadRes([entry | {"score": 1} for entry in perfect]), "bbox")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)
    assert audit(out, trainer="pycocotools", jobs=1).ok


def test_a_named_coco_file_brings_its_images_along(tmp_path):
    coco = Coco(tmp_path / "in")
    path = put(tmp_path / "in/annotations/train.json", json.dumps(coco.document))
    repaired(path, tmp_path / "near")
    assert set(snapshot(tmp_path / "near")) == set(snapshot(tmp_path / "in"))
    far = shutil.move(tmp_path / "in/images", put(tmp_path / "a/b/x", "").with_name("photos"))
    assert repaired(path, tmp_path / "far", images=far).written == 6
    assert snapshot(tmp_path / "far/images") == snapshot(tmp_path / "a/b/photos")


def test_coco_categories_are_shifted_on_request(tmp_path, out):
    repaired(Coco(tmp_path / "in", categories=((0, "cat"), (1, "dog"))).save(), out, shift_labels=1)
    coco = COCO(out / "annotations.json")
    assert [coco.cats[entry["category_id"]]["name"] for entry in coco.anns.values()][:2] == ["dog", "cat"]
    assert sorted(coco.cats) == [1, 2]


def test_a_turned_photo_is_saved_upright_and_other_formats_stay(tmp_path, out):
    coco = Coco(tmp_path / "in").add("turned.jpg", jpeg(30, orientation=6), (48, 64)).add("a.bmp", save(noise(), "BMP"))
    assert "image-rotated" not in repaired(coco.save(), out).details["after"]
    assert Image.open(out / "images/turned.jpg").size == (48, 64)
    assert (out / "images/a.bmp").read_bytes() == save(noise(), "BMP")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "gbk"])
def test_voc_keeps_its_text_and_its_lists_follow(tmp_path, out, encoding):
    folder = tmp_path / "in"
    stay = "<!-- 猫 -->\n" + voc_object("猫", (8, 12, 90, 36), "<part><bndbox><xmax>90</xmax></bndbox></part>")
    voc(folder, mixed=voc_object(box=(5, 5, 5, 9)) + "<object/>" + stay, empty="")
    text = f'<?xml version="1.0" encoding="{encoding}"?>\n' + (folder / "mixed.xml").read_text()
    put(folder / "mixed.xml", text.encode(encoding))
    put(folder / "ImageSets/Main/train.txt", "sound0\r\nempty\r\nmixed\r\nnowhere\r\nsound1\r\n")
    put(folder / "ImageSets/Main/dog_train.txt", "sound0  1\nempty -1\n")
    instances = np.repeat(np.array([0, 1, 3, 255], np.uint8), 48 * 16).reshape(48, 64)
    put(folder / "SegmentationObject/mixed.png", save(Image.fromarray(instances), "PNG"))
    assert repaired(folder, out).ok
    expected = text.replace("\n" + voc_object(box=(5, 5, 5, 9)) + "<object/>", "").replace(">90<", ">64<", 1)
    assert (out / "mixed.xml").read_bytes().decode(encoding) == expected
    assert (out / "ImageSets/Main/train.txt").read_bytes() == b"sound0\r\nmixed\r\nsound1\r\n"
    assert (out / "ImageSets/Main/dog_train.txt").read_text() == "sound0  1\n"
    assert set(snapshot(folder)) - set(snapshot(out)) == {"empty.jpg", "empty.xml"}
    np.testing.assert_array_equal(
        Image.open(out / "SegmentationObject/mixed.png"), np.select([instances == 3, instances == 255], [1, 255])
    )


def test_yolo_rows_keep_their_form(tmp_path, out):
    rows = f"# mine\n{ROW}7 0.5 0.5 0.1 0.1\nnonsense\n0 0.9 0.5 0.4 0.2\n0 0.1 0.1 1.2 0.1 0.6 0.9\n"
    folder = yolo(tmp_path / "in", mixed=rows, unlabelled=None)
    put(folder / "labels/orphan.txt", ROW)
    assert repaired(folder, out).ok
    assert (out / "labels/mixed.txt").read_text() == f"# mine\n{ROW}0 0.85 0.5 0.3 0.2\n0 0.1 0.1 1 0.1 0.6 0.9\n"
    assert set(snapshot(folder)) - set(snapshot(out)) == {"images/unlabelled.jpg", "labels/orphan.txt"}


def test_yolo_rows_in_pixels_are_divided_on_request(tmp_path, out):
    folder = yolo(tmp_path / "in", names=None, sound=0, a="0 32 24 16 24 16 12 2\n")
    put(folder / "data.yaml", "train: images\nnames: [cat]\nkpt_shape: [1, 3]\n")
    assert repaired(folder, out, normalize_boxes=True).ok
    assert (out / "labels/a.txt").read_text() == "0 0.5 0.5 0.25 0.5 0.25 0.25 2\n"


@pytest.mark.parametrize("description", ["in/data.yaml", "project/configs/data.yaml"])
def test_the_copy_of_a_yolo_description_leads_to_the_copy(tmp_path, out, description):
    folder = yolo(tmp_path / "in", split="train", names=None)
    yolo(folder, split="val", names=None, sound=2, bad="0 0.5 0.5 0 0\n")
    put(folder / "val.txt", f"./val/images/sound0.jpg\n{folder}/val/images/sound1.jpg\n./val/images/bad.jpg\n")
    path = put(tmp_path / description, f"path: {folder}  # here\ntrain: train/images\nval: val.txt\nnames: [cat]\n")
    assert repaired(path, out).written == 8
    shutil.rmtree(folder)
    copy = yaml.safe_load((out / "data.yaml").read_text())
    assert "path" not in copy and len(list((out / copy["train"]).iterdir())) == 6
    listed = out / copy["val"]
    assert [(listed.parent / line).is_file() for line in listed.read_text().splitlines()] == [True, True]


def test_duplicates_go_from_the_later_split(tmp_path, out):
    folder = yolo(tmp_path / "in", names=None, copy=ROW)
    shutil.copy(folder / "images/sound0.jpg", folder / "images/copy.jpg")
    put(folder / "train.txt", "./images/sound0.jpg\n./images/sound1.jpg\n./images/copy.jpg\n")
    put(folder / "val.txt", "./images/sound1.jpg\n./images/sound2.jpg\n")
    put(folder / "data.yaml", "train: train.txt\nval: val.txt\nnames: [cat]\n")
    assert repaired(folder, out, drop_duplicates=True).details["after"] == {}
    assert (out / "train.txt").read_text() == "./images/sound0.jpg\n./images/sound1.jpg\n"
    assert (out / "val.txt").read_text() == "./images/sound2.jpg\n"


def test_corners_are_swapped_only_on_request(tmp_path):
    sources = {
        "coco": Coco(tmp_path / "coco").add("a.jpg", boxes=[[30, 10, -20, 22]]).save(),
        "voc": voc(tmp_path / "voc", a=voc_object(box=(30, 32, 10, 10))),
        "yolo": yolo(tmp_path / "yolo", a="0 0.5 0.5 -0.25 0.5\n"),
        "pack": packs.write(tmp_path / "pack", packs.plain([[2, 5, 0, 0.75, 0.25, 0.25, 0.5], [2, 5, 0, 0, 0, 1, 1]])),
    }
    for name, source in sources.items():
        assert "--swap-corners" in repaired(source, tmp_path / f"{name}-dropped").notes[-1]
        report = repaired(source, tmp_path / f"{name}-swapped", swap_corners=True)
        assert (report.refused, [finding.action for finding in found(report, "box-inverted")]) == (0, ["changed"])
    assert COCO(tmp_path / "coco-swapped/annotations.json").anns[7]["bbox"] == [10, 10, 20, 22]
    assert voc_object(box=(10, 10, 30, 32)) in (tmp_path / "voc-swapped/a.xml").read_text()
    assert (tmp_path / "yolo-swapped/labels/a.txt").read_text() == ROW
    assert MXRecordDataset(tmp_path / "pack-swapped", target="vector")[0][1][3:].tolist() == [0.25, 0.25, 0.75, 0.5]


def test_corners_are_swapped_in_shards(tmp_path):
    dropped = repaired(TESTDATA / "faulty", tmp_path / "dropped")
    swapped = repaired(TESTDATA / "faulty", tmp_path / "swapped", swap_corners=True)
    assert swapped.boxes - dropped.boxes == dropped.details["before"]["box-inverted"] > 0 and swapped.ok


def test_a_dry_run_tells_the_same_and_keeps_nothing(tmp_path, out):
    folder = voc(tmp_path / "in", empty="")
    dry = repair(folder, out, dry_run=True, jobs=1)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]
    assert dry.details | {"dry_run": False} == repaired(folder, out).details


def test_nothing_of_the_users_is_replaced(tmp_path, out):
    folder = voc(tmp_path / "in")
    put(out / "sound0.jpg", "mine")
    for place, words in ((folder, "holds the input"), (tmp_path, "holds the input"), (out, "not replaced")):
        with pytest.raises(RecordkitError, match=words):
            repair(folder, place, overwrite=True, jobs=1)
    assert (out / "sound0.jpg").read_text() == "mine"


def test_a_zip_comes_back_as_a_folder(tmp_path, out):
    folder = yolo(tmp_path / "in")
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        for name in snapshot(folder):
            archive.write(folder / name, name)
    repaired(tmp_path / "in.zip", out)
    assert snapshot(out) == snapshot(folder)


def test_class_folders_are_pointed_to_convert(tmp_path, out):
    put(tmp_path / "in/a/1.jpg", jpeg(1)), put(tmp_path / "in/b/1.jpg", jpeg(2))
    with pytest.raises(RecordkitError, match="--to folders"):
        repair(tmp_path / "in", out, jobs=1)


def test_every_public_dataset_is_repaired(corpus, tmp_path):
    folders = [folder for kind in ("coco", "voc", "yolo") for folder in sorted((corpus / kind).iterdir())]
    for number, folder in enumerate(folders):
        report = repair(folder, tmp_path / str(number), fast=True, jobs=1)
        assert report.ok, (folder, report.details["after"])
        assert set(snapshot(tmp_path / str(number))) <= set(snapshot(folder))


def test_backgrounds_stay_on_request_and_for_ultralytics(tmp_path):
    folder = yolo(tmp_path / "in", names=None, empty="", unlabelled=None)
    put(folder / "data.yaml", "train: images\nval: images\nnames: [cat]\n")
    for name, options in (("asked", {"keep_unlabelled": True}), ("trainer", {"trainer": "ultralytics"})):
        assert repair(folder, tmp_path / name, jobs=1, **options).ok
        assert snapshot(tmp_path / name) == snapshot(folder)


def test_near_copies_go_and_no_class_is_picked_by_chance(tmp_path):
    photos = sorted((TESTDATA / "shapes/images").iterdir())[:12]
    records = [(key, key % 2, photo.read_bytes()) for key, photo in enumerate(photos)]
    again = [save(Image.open(photo), quality=70) for photo in photos[:2]]
    source = packs.write(tmp_path / "in", [*records, (12, 0, again[0]), (13, 0, again[1])])
    assert repair(source, tmp_path / "exact", drop_duplicates=True, jobs=1).refused == 0
    report = repair(source, tmp_path / "near", drop_duplicates=True, near_duplicates=True, jobs=1)
    assert sorted(finding.record for finding in report.findings if finding.action == "refused") == [1, 12, 13]
    assert report.details["after"] == {}


def test_records_that_break_a_spec_are_left_out(tmp_path, out):
    spec = {"version": 1, "features": {"image/source_id": {"kind": "bytes"}, "image/object/class/label": {}}}
    spec["features"]["image/object/class/label"] = {"kind": "int64", "max": 2}
    path = put(tmp_path / "spec.json", json.dumps(spec))
    faulty = {(f.file, f.record) for f in audit(TESTDATA / "v1/shards", spec=path, jobs=1).findings}
    report = repair(TESTDATA / "v1/shards", out, spec=path, max_loss=100, jobs=1)
    assert report.ok and report.refused == len(faulty) > 0 and audit(out, spec=path, jobs=1).ok
    assert report.next_command.endswith(f"--spec {path}")


def test_the_command_that_an_audit_advises_mends_what_it_found(tmp_path):
    coco = Coco(tmp_path / "in").add("empty.jpg", boxes=[])
    coco.annotations[0]["id"] = 0
    advice = audit(coco.save(), trainer="pycocotools", jobs=1).next_command
    lines = cli(*shlex.split(advice)[1:], "--jobs", "1").stdout.splitlines()
    assert "warning: no-boxes (1)" in lines
    assert audit(tmp_path / "in-repaired", trainer="pycocotools", jobs=1).counts == {"no-boxes": 1}


def test_an_annotation_file_that_cannot_be_read_is_copied_and_not_called_dropped(tmp_path, out):
    coco = Coco(tmp_path / "in")
    coco.save("instances_train.json")
    broken = put(tmp_path / "in/instances_val.json", json.dumps(coco.document | {"categories": [{"name": "cat"}]}))
    (finding,) = (f for f in repair(tmp_path / "in", out, jobs=1).findings if f.rule == "annotation-unreadable")
    assert finding.action is None and (out / broken.name).read_bytes() == broken.read_bytes()
