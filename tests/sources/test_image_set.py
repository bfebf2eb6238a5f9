"""`--image-set` holds for every source."""

import pytest

from recordkit import convert
from recordkit.core.errors import UsageError
from tests.support.reading import dataset, photos
from tests.support.sources import Coco, put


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
