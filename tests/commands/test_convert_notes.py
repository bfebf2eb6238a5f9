import pytest

from recordkit import convert
from tests.support import packs
from tests.support.images import jpeg
from tests.support.running import SHAPES
from tests.support.shards import write
from tests.support.sources import Coco, voc


def test_a_pack_says_that_it_has_no_place_for_polygons(out):
    assert any("no outline" in note for note in convert(SHAPES, out / "train.rec", jobs=1, fast=True).notes)


def test_masks_are_not_advised_where_only_some_boxes_have_them(tmp_path, out):
    convert(Coco(tmp_path / "coco").save(), tmp_path / "with", masks=True, jobs=1)
    convert(voc(tmp_path / "voc"), tmp_path / "without", jobs=1)
    report = convert([tmp_path / "with", tmp_path / "without"], out, jobs=1)
    assert "include_mask" not in str(report) and any("Only some of the boxes" in note for note in report.notes)


def test_a_copy_of_records_with_their_own_keys_says_that_it_compared_no_values(tmp_path, out):
    report = convert(write(tmp_path / "a.tfrecord", [{"x": [float("nan")]}]), out, jobs=1)
    assert any("not compared" in note for note in report.notes)


def test_a_choice_of_classes_points_to_renumber(tmp_path):
    annotations = Coco(tmp_path / "coco").save()
    for renumber in (False, True):
        report = convert(annotations, tmp_path / str(renumber), classes="dog", renumber=renumber, jobs=1)
        assert any("--renumber closes" in note for note in report.notes) != renumber


def test_images_without_boxes_that_were_asked_for_are_not_printed_as_errors(tmp_path, out):
    report = convert(Coco(tmp_path / "coco").add("empty.jpg", boxes=[]).save(), out, keep_empty=True, jobs=1)
    assert "no-boxes (1 kept)" in str(report) and "error" not in str(report)


def test_features_that_do_not_follow_a_scaled_image_are_named(tmp_path, out):
    shard = write(tmp_path / "a.tfrecord", [{"image": jpeg(), "label": 0, "height": 48, "width": 64}])
    assert "the scaled images: height, width." in " ".join(convert(shard, out, short_side=24, jobs=1).notes)


@pytest.mark.parametrize("to", ["tfrecord", "voc"])
def test_the_further_columns_of_a_detection_pack_are_named(tmp_path, out, to):
    pack = packs.write(tmp_path / "in", [(0, [2, 6, 0, 0.1, 0.1, 0.5, 0.5, 1], jpeg())])
    assert "further values" in " ".join(convert(pack, out, to=to, jobs=1).notes)


def test_image_ids_that_an_earlier_series_was_given_are_named(tmp_path, out):
    convert(voc(tmp_path / "voc"), out, name="train", jobs=1)
    report = convert(Coco(tmp_path / "coco").save(), out, name="val", jobs=1)
    assert "Some of COCO's image ids are also running numbers of the series train." in report.notes
