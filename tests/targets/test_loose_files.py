"""The targets coco, voc, yolo and folders, judged by pycocotools and globox."""

import json

import numpy as np
import pytest
import yaml
from globox import AnnotationSet
from hypothesis import given
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

import recordkit
from recordkit import RecordkitError, audit, coco2tfrecord, convert
from recordkit.targets.files.shapes import joined, trace
from tests.support import packs
from tests.support.images import jpeg, save
from tests.support.running import SHAPES, TESTDATA, snapshot
from tests.support.sources import Coco, put, voc, voc_object, yolo


def converted(source, out, to, **options):
    report = convert(source, out, to=to, jobs=1, **options)
    after = audit(out, trainer="pycocotools" if to == "coco" else None, fast=True, jobs=1)
    assert after.ok and after.records == report.written, (source, to, after.findings[:3])
    return report


def read(folder, kind):
    """Each image's classes and boxes, by the name of the image without its extension."""
    if kind == "coco":
        found = AnnotationSet.from_coco(folder if folder.suffix else folder / "train/annotations.json")
    elif kind == "voc":
        found = AnnotationSet.from_pascal_voc(folder / "Annotations")
    else:
        found = AnnotationSet.from_yolo_v5(folder / "train/labels", image_folder=folder / "train/images")
        names = yaml.safe_load((folder / "data.yaml").read_text())["names"]
        found.map_labels({str(label): name for label, name in names.items()})
    return {
        image.image_id.partition(".")[0]: [(box.label, pytest.approx(box.ltrb, abs=0.01)) for box in image.boxes]
        for image in found
        if image.boxes
    }


def exact(images):
    return {name: [(label, box.expected) for label, box in boxes] for name, boxes in images.items()}


def masks_of(path):
    coco = COCO(path)
    return {coco.imgs[key]["file_name"]: list(map(coco.annToMask, entries)) for key, entries in coco.imgToAnns.items()}


@pytest.mark.parametrize("to", ["coco", "voc", "yolo"])
def test_boxes_and_classes_survive_from_any_input_and_on_the_way_back(tmp_path, to):
    coco2tfrecord(SHAPES, tmp_path / "shards", jobs=1)
    for number, source in enumerate([SHAPES, tmp_path / "shards"]):
        converted(source, tmp_path / str(number), to)
        assert exact(read(tmp_path / str(number), to)) == read(SHAPES, "coco")
    converted(tmp_path / "0", tmp_path / "back", "coco")
    assert exact(read(tmp_path / "back", "coco")) == read(SHAPES, "coco")


@pytest.mark.parametrize("to", ["coco", "voc", "yolo"])
def test_the_fixes_apply(tmp_path, out, to):
    coco = Coco(tmp_path / "in").add("over.jpg", boxes=[[50, 10, 30, 20], [5, 5, 0, 4]]).add("cut.jpg", jpeg()[:400])
    assert converted(coco.save(), out, to, max_side=32).refused == 1
    assert read(out, to)["over"] == [("dog", (25, 5, 32, 15))]


def test_coco_keeps_polygons_crowds_and_keypoints(corpus, tmp_path):
    for kind in ("instances", "person_keypoints"):
        path = corpus / f"coco/tiny_coco_train2017/annotations/{kind}_train2017.json"
        converted(path, tmp_path / kind, "coco", fast=True)
        before, after = COCO(path), COCO(tmp_path / kind / "train2017/annotations.json")
        assert [c.get("keypoints") for c in after.cats.values()] == [c.get("keypoints") for c in before.cats.values()]
        for image, annotations in after.imgToAnns.items():
            for old, new in zip(before.imgToAnns[image], annotations, strict=True):
                for key in ("category_id", "iscrowd", "keypoints"):
                    assert new.get(key) == old.get(key)
                assert new["area"] == pytest.approx(old["area"], abs=1e-3)
                if old["iscrowd"]:
                    np.testing.assert_array_equal(after.annToMask(new), before.annToMask(old))
                else:
                    assert new["segmentation"] == old["segmentation"]


def test_masks_go_through_yolo_polygons_and_back(tmp_path):
    coco2tfrecord(SHAPES, tmp_path / "shards", masks=True, jobs=1)
    converted(tmp_path / "shards", tmp_path / "yolo", "yolo", masks=True)
    converted(tmp_path / "yolo", tmp_path / "again", "yolo")
    assert snapshot(tmp_path / "again") == snapshot(tmp_path / "yolo")
    converted(tmp_path / "yolo", tmp_path / "coco", "coco")
    np.testing.assert_equal(masks_of(tmp_path / "coco/train/annotations.json"), masks_of(SHAPES))


@given(arrays(bool, (7, 9)))
def test_one_polygon_draws_any_mask_with_its_parts_and_holes(mask):
    if mask.any():
        polygon = joined(trace(mask)).ravel().tolist()
        np.testing.assert_array_equal(coco_mask.decode(coco_mask.frPyObjects([polygon], 7, 9))[..., 0], mask)


def test_masks_go_through_voc_and_back(tmp_path):
    source = Coco(tmp_path / "in").save()
    converted(source, tmp_path / "voc", "voc")
    converted(tmp_path / "voc", tmp_path / "coco", "coco")
    np.testing.assert_equal(masks_of(tmp_path / "coco/train/annotations.json"), masks_of(source))


def test_what_a_format_cannot_hold_is_named(tmp_path):
    coco = Coco(tmp_path / "in").add("a.jpg", iscrowd=1, keypoints=[16, 12, 2, 0, 0, 0]).add("b.jpg", segmentation=[])
    coco.categories[1]["keypoints"] = ["left_eye", "right_eye"]
    reports = {to: converted(coco.save(), tmp_path / to, to) for to in ("coco", "voc", "yolo")}
    lost = {to: report.details["not_carried"] for to, report in reports.items()}
    assert lost == {"coco": {}, "voc": {"keypoints": 1}, "yolo": {"masks": 7, "crowd flags": 1}}
    assert any("the keypoints of 1 object" in note for note in reports["voc"].notes)
    assert "<difficult>1" in (tmp_path / "voc/Annotations/a.xml").read_text()
    assert (tmp_path / "yolo/train/labels/a.txt").read_text().endswith(" 0.25 0.25 2 0 0 0\n")
    assert yaml.safe_load((tmp_path / "yolo/data.yaml").read_text())["flip_idx"] == [1, 0]
    flagged = voc(tmp_path / "flags", a=voc_object("a&amp;b", more="<difficult>1</difficult><pose>Left</pose>"))
    assert converted(flagged, tmp_path / "1", "yolo").details["not_carried"] == {"difficult flags": 1, "poses": 1}
    converted(flagged, tmp_path / "2", "voc")
    assert {"<difficult>1</difficult>", "<pose>Left</pose>"} <= set(
        (tmp_path / "2/Annotations/a.xml").read_text().split()
    )
    assert read(tmp_path / "2", "voc")["a"][0][0] == "a&b"


@pytest.mark.parametrize("to", ["coco", "voc", "yolo"])
def test_a_later_split_follows_the_ids_in_the_output_and_replaces_only_itself(tmp_path, out, to):
    convert(Coco(tmp_path / "a").save("train.json"), out, to=to, jobs=1)
    mine = put(out / ("JPEGImages" if to == "voc" else "valid") / "notes.md", "mine")
    first = snapshot(out)
    val = Coco(tmp_path / "b", categories=((1, "ant"), (2, "cat")))
    convert(val.save("valid.json"), out, to=to, jobs=1)
    assert {name for name, digest in first.items() if snapshot(out)[name] != digest} <= {"data.yaml", "labelmap.txt"}
    with pytest.raises(RecordkitError, match="--overwrite"):
        convert(val.save("valid.json"), out, to=to, jobs=1)
    val.images, val.annotations = val.images[:2], val.annotations[:2]
    convert(val.save("valid.json"), out, to=to, overwrite=True, jobs=1)
    report = audit(out, jobs=1)
    assert (report.ok, report.records, len(list(out.rglob("*.jpg"))), mine.read_text()) == (True, 8, 8, "mine")
    if to == "coco":
        categories = COCO(out / "valid/annotations.json").cats.values()
        assert {c["name"]: c["id"] for c in categories} == {"cat": 1, "dog": 2, "ant": 3}
    if to == "yolo":
        described = {"train": "train/images", "val": "valid/images", "nc": 3, "names": {0: "cat", 1: "dog", 2: "ant"}}
        assert yaml.safe_load((out / "data.yaml").read_text()) == described
        assert [path.read_text()[0] for path in sorted((out / "valid/labels").iterdir())] == ["0", "2"]
        assert audit(out, trainer="ultralytics", jobs=1).ok


def test_somebody_elses_description_is_never_replaced(out):
    put(out / "data.yaml", "mine")
    for overwrite in (False, True):
        with pytest.raises(RecordkitError, match=r"data\.yaml"):
            convert(SHAPES, out, to="yolo", overwrite=overwrite, jobs=1)
    assert list(snapshot(out)) == ["data.yaml"] and (out / "data.yaml").read_text() == "mine"


@pytest.mark.parametrize("to", ["coco", "voc", "yolo"])
def test_choosing_and_splitting_reach_the_files(out, to):
    name = COCO(SHAPES).cats[2]["name"]
    report = converted(SHAPES, out, to, classes=[name], val_fraction=0.25)
    assert set(report.details["splits"]) == {"train", "val"}
    assert {label for boxes in read(out, to).values() for label, _ in boxes} == {name}


def test_ids_without_names_stay_and_ids_with_gaps_close_for_yolo(tmp_path):
    source = packs.write(tmp_path / "pack", packs.plain([[2, 5, label, 0.25, 0.25, 0.5, 0.5] for label in (0, 3)]))
    converted(source, tmp_path / "a", "yolo")
    assert sorted(path.read_text()[0] for path in (tmp_path / "a/train/labels").iterdir()) == ["0", "3"]
    report = converted(Coco(tmp_path / "in", categories=((3, "no"), (90, "007"))).save(), tmp_path / "b", "yolo")
    assert yaml.safe_load((tmp_path / "b/data.yaml").read_text())["names"] == {0: "no", 1: "007"}
    assert "Class ids are changed to follow the names: no 3 -> 0, 007 90 -> 1." in report.notes


def test_an_unusual_split_keeps_its_name(tmp_path, out):
    source = yolo(yolo(tmp_path / "in", split="train"), split="holdout")
    converted(source, out, "coco")
    assert set(converted(out, tmp_path / "again", "yolo").details["splits"]) == {"train", "holdout"}


def segmentation(folder, values, names):
    for seed in range(3):
        put(folder / f"images/{seed}.jpg", jpeg(seed))
        put(folder / f"masks/{seed}.png", save(Image.fromarray(stripes(values)), "PNG"))
    if names:
        put(folder / "class_names.txt", "\n".join(names))
    return folder


def stripes(values):
    return np.repeat(np.array(values, np.uint8), 48 * 16).reshape(48, 64)


@pytest.mark.parametrize(("to", "masks"), [("voc", "SegmentationClass"), ("folders", "*/masks")])
def test_class_masks_keep_their_pixels_and_follow_the_output(tmp_path, out, to, masks):
    converted(segmentation(tmp_path / "train", [0, 1, 2, 255], ["background", "cat", "dog"]), out, to)
    convert(segmentation(tmp_path / "val", [0, 2, 1, 255], ["background", "dog", "cat"]), out, to=to, jobs=1)
    np.testing.assert_equal([np.asarray(Image.open(p)) for p in out.glob(f"{masks}/*")], [stripes([0, 1, 2, 255])] * 6)
    assert converted(out, tmp_path / "again", "folders").details["splits"] == {"train": 3, "val": 3}
    assert (tmp_path / "again/labels.txt").read_text() == "0:background\n1:cat\n2:dog\n"


def test_black_and_white_masks_become_coco_objects(tmp_path, out):
    source = segmentation(tmp_path / "in", [255, 0, 255, 0], None)
    with pytest.raises(RecordkitError, match="--task detection"):
        convert(source, out, to="coco", jobs=1)
    converted(source, out, "coco", task="detection")
    annotations = json.loads((out / "train/annotations.json").read_text())["annotations"]
    assert [(entry["bbox"], entry["area"]) for entry in annotations[:2]] == [
        ([0, 0, 64, 12], 768),
        ([0, 24, 64, 12], 768),
    ]
    np.testing.assert_equal(sum(masks_of(out / "train/annotations.json")["0.jpg"]), stripes([1, 0, 1, 0]))


def test_class_folders_are_spelled_alike_in_every_split(tmp_path, out):
    converted(packs.write(tmp_path / "a", packs.plain(range(12))), out, "folders")
    report = convert(packs.write(tmp_path / "b", packs.plain([3]), "val"), out, to="folders", jobs=1)
    assert [path.name for path in (out / "val").iterdir()] == ["03"]
    assert [path.read_bytes() for path in (out / "train/03").iterdir()] == [jpeg(3)]
    assert any(note.startswith("val has no folder for 00, 01") for note in report.notes)


@pytest.mark.parametrize(("source", "to"), [(SHAPES, "folders"), (SHAPES, "pairs"), (TESTDATA / "mxnet/faces", "yolo")])
def test_a_format_of_another_task_is_refused(out, source, to):
    with pytest.raises(RecordkitError, match=f"which --to {to} cannot hold; use --to"):
        convert(source, out, to=to, jobs=1)


BOXES, MASKS = ("coco", "voc", "yolo"), ("voc", "folders")
PUBLIC = {
    **dict.fromkeys(("coco/*", "labelme/*", "cvat/*", "voc/*", "yolo/*", "recordio/gluoncv_det_val"), BOXES),
    **dict.fromkeys(("tfrecord/captcha/test.record", "tfrecord/dooble/test.record", "tfrecord/slim_ssd"), BOXES),
    "tfrecord/raccoon_old": BOXES,
    **dict.fromkeys(("segmentation/*", "tfrecord/deeplab_pqr"), MASKS),
    **dict.fromkeys(("tfrecord/tfds_mnist", "recordio/cgzzt_chars"), ("folders",)),
}


@pytest.mark.parametrize("pattern", PUBLIC)
def test_every_public_dataset_converts(corpus, tmp_path, pattern):
    sources = sorted(corpus.glob(pattern))
    assert sources
    for source in sources:
        for to in PUBLIC[pattern]:
            converted(source, tmp_path / f"{source.name}-{to}", to, fast=True, limit=200)


def test_a_label_map_pins_the_ids_and_a_name_renames_the_split(tmp_path):
    source = Coco(tmp_path / "in").save()
    converted(source, tmp_path / "yolo", "yolo", label_map=["ant", "dog", "cat"], name="val")
    assert yaml.safe_load((tmp_path / "yolo/data.yaml").read_text())["names"] == {0: "ant", 1: "dog", 2: "cat"}
    assert (tmp_path / "yolo/val/labels/sound0.txt").read_text()[0] == "1"
    converted(source, tmp_path / "coco", "coco", label_map={"dog": 18, "cat": 17})
    assert COCO(tmp_path / "coco/train/annotations.json").anns[1]["category_id"] == 18


def test_a_yolo_split_that_is_added_has_the_kind_of_row_of_the_others(tmp_path):
    coco = Coco(tmp_path / "coco").save()
    convert(coco, tmp_path / "polygons", to="yolo", masks=True, jobs=1)
    convert(voc(tmp_path / "voc"), tmp_path / "polygons", to="yolo", name="val", jobs=1)
    assert all(len(path.read_text().split()) > 5 for path in tmp_path.glob("polygons/*/labels/*"))
    convert(coco, tmp_path / "boxes", to="yolo", jobs=1)
    with pytest.raises(RecordkitError, match="hold boxes; leave out --masks"):
        convert(coco, tmp_path / "boxes", to="yolo", name="val", masks=True, jobs=1)


def test_class_folders_that_sort_unlike_their_ids_get_a_note(tmp_path):
    for number, name in enumerate(["cat", "dog"]):
        put(tmp_path / "in" / name / "a.jpg", jpeg(number))
    for order, notes in ((["cat", "dog"], 0), (["dog", "cat"], 1)):
        convert(tmp_path / "in", tmp_path / order[0], label_map=order, jobs=1)
        report = convert(tmp_path / order[0], tmp_path / f"{order[0]}-folders", to="folders", jobs=1)
        assert sum("order of their names" in note for note in report.notes) == notes


@pytest.mark.parametrize("to", ["tfrecord", "coco", "yolo"])
def test_a_class_that_val_did_not_get_is_named(tmp_path, out, to):
    voc(tmp_path / "voc", sound=0, **{name: voc_object(name) for name in "abcd"})
    assert convert(tmp_path / "voc", out, to=to, val_fraction=0.25, jobs=1).counts == {"class-not-in-val": 3}


@pytest.mark.parametrize("to", ["coco", "yolo"])
def test_keypoints_that_are_no_triples_cost_no_box(tmp_path, out, to):
    coco = Coco(tmp_path / "in", sound=0).add("a.jpg", keypoints=[16, 12]).add("b.jpg")
    report = converted(coco.save(), out, to)
    assert (report.boxes, report.counts) == (2, {"keypoints-invalid": 1})


def test_yolo_keeps_its_flip_idx(tmp_path, out):
    folder = yolo(tmp_path / "in", sound=0, names="", a="0 0.5 0.5 0.4 0.4 0.4 0.4 2 0.6 0.6 2\n")
    converted(put(folder / "data.yaml", "names: [a]\nkpt_shape: [2, 3]\nflip_idx: [1, 0]\n"), out, "yolo")
    assert yaml.safe_load((out / "data.yaml").read_text())["flip_idx"] == [1, 0]


def test_voc_lists_its_classes_as_datumaro_and_cvat_need_them(tmp_path, out):
    recordkit.convert(SHAPES, out, to="voc", jobs=1)
    recordkit.convert(Coco(tmp_path / "pets").save(), out, to="voc", name="val", jobs=1)
    names = ["background", "disc", "square", "triangle", "cat", "dog"]
    assert (out / "labelmap.txt").read_text().splitlines()[1:] == [f"{name}:::" for name in names]
