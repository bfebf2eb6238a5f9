"""Public data written by other tools. The counts are those of TensorFlow, MXNet, pycocotools and ElementTree."""

import shutil
from io import BytesIO

import cv2
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageOps

import recordkit
from tests.support.running import found
from tests.support.shards import TEXT, boxes_of, by_name, payloads
from tests.support.sources import Coco

TINY = "coco/tiny_coco_train2017"


@pytest.mark.parametrize(
    ("path", "images", "boxes"),
    [
        (f"{TINY}/annotations/person_keypoints_train2017.json", 26, 99),
        ("coco/datumaro/annotations/instances_train.json", 1, 1),
        ("coco/datumaro/annotations/instances_val.json", 1, 2),
        ("coco/labelme2coco/annotations.json", 3, 12),
        ("coco/toyexample/gts_coco_format/toy_example_coco.JSON", 9, 12),
        ("voc/voc2012_100", 100, 273),
        ("voc/bccd", 52, 995),
        ("voc/dooble_faults", 6, 129),
        ("voc/datumaro", 1, 2),
        ("voc/datumaro_roboflow", 3, 4),
        ("yolo/cvat_voc100", 100, 273),
        ("yolo/datumaro/annotations", 1, 2),
        ("yolo/datumaro/labels", 2, 4),
        ("yolo/datumaro/strict", 1, 2),
        ("yolo/labelstudio", 30, 80),
    ],
)
def test_sources_convert_and_audit_clean(corpus, out, path, images, boxes):
    getattr(recordkit, f"{path.partition('/')[0]}2tfrecord")(corpus / path, out)
    report = recordkit.audit(out)
    assert (len(payloads(out)), report.records, report.boxes, report.ok) == (images, images, boxes, True)


@pytest.mark.parametrize(
    ("path", "records", "boxes", "errors"),
    [
        ("tfrecord/captcha", 200, 500, {}),
        ("tfrecord/cvat_voc100", 100, 273, {"image-missing": 100}),
        ("tfrecord/dooble/test.record", 17, 445, {}),
        ("tfrecord/raccoon_old", 44, 44, {}),
        ("tfrecord/slim_ssd", 10, 11, {}),
        ("tfrecord/tfds_mnist", 10_000, 0, {}),
        ("tfrecord/tfx_taxi_gzip", 5091, 0, {}),
        ("tfrecord/tfx_sequence_gzip", 4500, 0, {}),
        ("recordio/cgzzt_chars", 1772, 0, {}),
        ("recordio/gluoncv_det_val", 4, 12, {}),
        ("recordio/sagemaker_protobuf", 10_000, 0, {}),
        ("recordio/lfs_pointer", 0, 0, {"not-a-record-file": 1}),
        ("recordio/empty_files", 0, 0, {"empty-file": 1}),
        (TINY, 50, 470, {"no-boxes": 1}),
        ("coco/toyexample", 10, 12, {"no-boxes": 1}),
        ("voc/bccd", 52, 997, {"box-zero-area": 2}),
        ("voc/datumaro", 2, 2, {"annotation-missing": 1}),
        ("voc/voc2012_100", 100, 273, {}),
        ("yolo/cvat_voc100", 100, 273, {}),
        ("yolo/datumaro", 4, 8, {}),
    ],
)
def test_audit(corpus, path, records, boxes, errors):
    report = recordkit.audit(corpus / path)
    errors_of = {finding.rule for finding in report.findings if finding.severity == "error"}
    actual = {rule: count for rule, count in report.counts.items() if rule in errors_of}
    assert (report.records, report.boxes, actual) == (records, boxes, errors)


def test_known_faults_are_named(corpus):
    def places(path, rule, fields=("record", "box")):
        return [tuple(getattr(f, field) for field in fields) for f in found(recordkit.audit(corpus / path), rule)]

    assert places("tfrecord/dooble/at_304742a7", "label-zero") == [(1, 1)]
    assert places("tfrecord/dooble/at_566a6e42", "label-zero") == [(0, 1), (0, 9)]
    assert places("tfrecord/raccoon_old", "duplicate-image", ["record"]) == [(11,), (16,), (21,), (39,)]
    assert places("voc/dooble_faults", "box-duplicate", ["image", "box"]) == [("dooble135.jpg", 13)]
    assert places("voc/dooble_faults", "image-rotated", ["image"]) == [(f"dooble7{n}.jpg",) for n in range(3)]
    assert [d.name for d in recordkit.audit(corpus / "tfrecord/captcha/older").diagnoses] == ["near-miss-keys"]


def test_voc_and_yolo_give_the_same_boxes(corpus, tmp_path):
    recordkit.voc2tfrecord(corpus / "voc/voc2012_100", tmp_path / "voc")
    recordkit.yolo2tfrecord(corpus / "yolo/cvat_voc100", tmp_path / "yolo")
    voc, yolo = by_name(tmp_path / "voc"), by_name(tmp_path / "yolo")
    assert set(voc) == set(yolo) and sum(sum(r["image/object/difficult"]) for r in voc.values()) == 38
    for name, record in voc.items():
        for text, box in zip(record[TEXT], boxes_of(record), strict=True):
            others = [other for t, other in zip(yolo[name][TEXT], boxes_of(yolo[name]), strict=True) if t == text]
            assert np.abs(np.subtract(others, box)).max(axis=1).min() < 1e-5


def test_every_image_comes_out_as_the_same_picture(corpus, tmp_path, out):
    files = [path for path in (corpus / "images").rglob("*") if path.is_file()]
    coco = Coco(tmp_path, sound=0)
    for path in files:
        coco.add(path.name, path.read_bytes(), (0, 0), boxes=([0, 0, 1, 1],))
    assert recordkit.coco2tfrecord(coco.save(), out).written == len(files) == 30
    records = by_name(out)
    for path in files:
        data, original = records[path.name]["image/encoded"][0], ImageOps.exif_transpose(Image.open(path))
        is_deep = original.mode.startswith("I")
        expected = (
            np.dstack([np.asarray(original) >> 8] * 3) if is_deep else np.asarray(original.convert("RGBA"))[..., :3]
        )
        for picture in (
            tf.io.decode_image(data, channels=3).numpy(),
            cv2.imdecode(np.frombuffer(data, np.uint8), 1)[..., ::-1],
        ):
            assert picture.shape == expected.shape and np.abs(picture - expected.astype(int)).mean() < 3, path.name
        written = ImageOps.exif_transpose(Image.open(BytesIO(data)))
        assert written.size == original.size and (not is_deep or np.array_equal(written, original))
    assert recordkit.audit(out).ok


@pytest.mark.parametrize(
    ("name", "words"),
    [("lfs_pointer", "Git LFS"), ("empty_files", "no record"), ("sagemaker_protobuf", "no image header")],
)
def test_packs_that_cannot_load_say_what_they_are(corpus, name, words):
    with pytest.raises(recordkit.RecordkitError, match=words):
        recordkit.MXRecordDataset(corpus / "recordio" / name)


def test_real_shards_and_packs_load_and_repair(corpus, tmp_path, out):
    assert len(recordkit.MXRecordDataset(corpus / "recordio/gluoncv_det_val").labels) == 12
    assert sum(len(target["boxes"]) for _, target in recordkit.TFRecordDataset(corpus / "tfrecord/slim_ssd")) == 11
    assert recordkit.TFRecordDataset(corpus / "tfrecord/tfds_mnist").num_classes == 10
    assert sum(1 for _ in recordkit.TFRecordStream(corpus / "tfrecord/tfx_taxi_gzip")) == 5091
    shutil.copytree(corpus / "tfrecord/dooble", tmp_path / "dooble")
    assert recordkit.repair(tmp_path / "dooble", out).ok and recordkit.audit(out).ok
    assert len(payloads(list(out.rglob("*.record")))) == 20
