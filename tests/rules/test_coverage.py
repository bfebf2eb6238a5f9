"""A report claims only what was checked, and gives the true reason for what was not."""

from recordkit import audit, convert
from tests.support.running import TESTDATA
from tests.support.sources import voc, voc_object

SHAPES = TESTDATA / "shapes/instances_train.json"


def test_a_rule_that_was_not_selected_is_not_blamed_on_a_flag():
    (sentence,) = audit(SHAPES, select="split-leak,box-inverted", jobs=1).not_checked
    assert "--select" in sentence and "image-damaged" in sentence and "--fast" not in sentence


def test_a_selected_rule_that_cannot_run_says_what_it_needs():
    report = audit(SHAPES, select="image-damaged", fast=True, jobs=1)
    assert not report.checked and "(image-damaged); leave out --fast" in report.not_checked[-1]


def test_a_conversion_does_not_claim_what_only_an_audit_checks(tmp_path):
    assert "annotation-id-repeated" in audit(SHAPES, jobs=1).checked
    report = convert(SHAPES, tmp_path, jobs=1)
    assert "box-inverted" in report.checked and not {"annotation-id-repeated", "area-mismatch"} & set(report.checked)
    assert "recordkit audit" in report.not_checked[0]


def test_leaks_count_as_checked_only_between_two_splits(tmp_path):
    assert "split-leak" not in audit(SHAPES, jobs=1).checked
    convert(SHAPES, tmp_path, val_fraction=0.2, jobs=1)
    assert audit(tmp_path, jobs=1).checked["split-leak"] == 23


def test_classes_with_only_names_are_held_to_num_classes_by_their_number(tmp_path):
    voc(tmp_path, cat=voc_object("cat"))
    assert audit(tmp_path, num_classes=1, jobs=1).counts == {"label-unknown": 1}
    assert audit(tmp_path, num_classes=1, label_map=["dog", "cat"], jobs=1).counts == {"label-unknown": 1}
    report = audit(tmp_path, num_classes=2, jobs=1)
    assert report.ok and "label-zero" not in report.checked


def test_a_trainer_is_not_said_to_read_what_it_does_not():
    (note,) = audit(TESTDATA / "mxnet/faces", trainer="odapi", jobs=1).notes
    assert "it is not known that the Object Detection API reads them" in note
    assert not audit(TESTDATA / "v1/shards", trainer="odapi", jobs=1).notes


def test_every_target_says_that_fast_decoded_nothing(tmp_path):
    for to in ("tfrecord", "rec", "coco"):
        assert any("--fast" in note for note in convert(SHAPES, tmp_path / to, to=to, fast=True, jobs=1).notes)
