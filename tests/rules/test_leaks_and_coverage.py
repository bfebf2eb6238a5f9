"""A rule that is listed as checked has compared something."""

import shutil

import pytest
from PIL import Image

from recordkit import audit
from tests.support.images import jpeg, noise, save
from tests.support.running import found
from tests.support.sources import Coco, put, voc, yolo


def test_a_leak_is_found_between_two_formats(tmp_path):
    coco = Coco(tmp_path / "a/valid", sound=0).add("one.jpg", jpeg(500)).add("own.jpg", jpeg(7))
    coco.save()
    yolo(tmp_path / "b", split="train")  # Its first image is that of seed 500.
    report = audit([shutil.make_archive(tmp_path / name, "zip", tmp_path / name) for name in "ab"], jobs=1)
    (leak,) = found(report, "split-leak")
    assert {leak.image, leak.other.image} == {"one.jpg", "sound0.jpg"} and report.checked["split-leak"] == 8
    assert not found(report, "duplicate-image")


def test_augmentations_of_one_photo_in_two_splits_are_a_leak(tmp_path):
    photo = noise()
    put(tmp_path / "train/cat/x_jpg.rf.1111.jpg", save(photo))
    put(tmp_path / "train/cat/x_jpg.rf.3333.jpg", jpeg(3))
    put(tmp_path / "train/dog/y_jpg.rf.4444.jpg", jpeg(4))
    put(tmp_path / "valid/cat/x_jpg.rf.2222.jpg", save(photo.transpose(Image.Transpose.FLIP_LEFT_RIGHT)))
    put(tmp_path / "valid/dog/z_jpg.rf.5555.jpg", jpeg(5))
    (leak,) = audit(tmp_path, jobs=1).findings
    assert (leak.rule, leak.severity, leak.image) == ("split-leak", "warning", "valid/cat/x_jpg.rf.2222.jpg")


@pytest.mark.parametrize("rule", ["label-unknown", "label-gap", "label-conflict", "split-leak"])
def test_names_alone_give_the_rules_about_ids_nothing_to_compare(tmp_path, rule):
    assert rule not in audit(voc(tmp_path), jobs=1).checked


def test_one_list_of_classes_cannot_contradict_itself(tmp_path):
    checked = audit(Coco(tmp_path).save(), jobs=1).checked
    assert "label-conflict" not in checked and checked["label-unknown"] == 6


def test_val_alone_lacks_no_class_of_train(tmp_path):
    assert not audit(Coco(tmp_path).save("val.json"), select="class-not-in-val", jobs=1).checked
