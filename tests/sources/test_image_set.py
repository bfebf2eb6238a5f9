"""`--image-set` holds for every source."""

import pytest

from recordkit import convert
from recordkit.core.errors import UsageError
from tests.support.reading import dataset, photos
from tests.support.sources import Coco, put, voc, yolo


def test_one_split_of_a_coco_folder_is_converted(tmp_path, out):
    Coco(tmp_path / "in/train", sound=4).save()
    Coco(tmp_path / "in/valid", sound=2).save()
    report = convert(tmp_path / "in", out, image_set="val", jobs=1)
    assert report.written == 2 and "5 paths passed over, as not in the image set val" in " ".join(report.notes)
    assert not list(out.glob("train*"))


@pytest.mark.parametrize("image_set", ["val", "valid"])
def test_val_means_every_spelling(tmp_path, image_set):
    photos(tmp_path, "train/cat/1.jpg", "train/dog/1.jpg", "valid/dog/1.jpg")
    found = dataset(tmp_path, image_set=image_set)
    assert list(found.splits) == ["valid"] and "not in the image set" in found.left_out[f"{tmp_path}/train/cat/1.jpg"]


def test_a_source_without_that_split_is_refused(tmp_path):
    photos(tmp_path / "folders", "cat/1.jpg", "dog/1.jpg")
    listed = put(tmp_path / "train.lst", "0\t0\tfolders/cat/1.jpg\n")
    for path in (tmp_path / "folders", listed, Coco(tmp_path / "coco").save()):
        with pytest.raises(UsageError, match="no image set 'val'; it has train"):
            dataset(path, image_set="val")


@pytest.mark.parametrize("kind", ["voc", "yolo", "masks"])
def test_a_repeated_line_of_a_list_is_named(tmp_path, kind):
    if kind == "voc":
        put(voc(tmp_path, sound=2) / "ImageSets/Main/train.txt", "sound0\nsound1\nsound0.jpg\n")
    elif kind == "yolo":
        put(yolo(tmp_path, sound=2) / "train.txt", "images/sound0.jpg\nimages/sound1.jpg\nimages/sound0.jpg\n")
    else:
        photos(tmp_path, "images/a.jpg", "images/b.jpg", "masks/a.png", "masks/b.png")
        put(tmp_path / "train.txt", "a\nb\na\n")
    found = dataset(tmp_path)
    assert len(found.splits["train"]) == 2 and "train.txt, line 3 repeats line 1." in " ".join(found.notes)


def test_class_folders_that_were_written_with_one_class_are_read_again(tmp_path, out):
    photos(tmp_path / "in", "cat/1.jpg", "dog/1.jpg")
    convert(tmp_path / "in", out, to="folders", classes="cat", jobs=1)
    assert [category.name for category in dataset(out).categories] == ["cat"]
