"""--pool, --test-fraction and --min-box-size. The model test tries them with every input and target."""

import json

import numpy as np
import pytest
from PIL import Image

from recordkit import convert
from recordkit.core.errors import UsageError
from tests.model import forms, readers
from tests.model.truth import Example, Thing, Truth, picture
from tests.support.images import save
from tests.support.sources import put


def export(folder, **splits):
    things = (Thing("cat", (2, 2, 30, 20)),)
    examples = [Example(number, split, things) for split, numbers in splits.items() for number in numbers]
    return forms.coco(folder, Truth("detection", ["cat"], [], examples))


def splits_of(inputs, out, to="coco", **options):
    convert(inputs, out, to=to, jobs=1, **options)
    splits = {}
    for example in getattr(readers, to)(out, "detection"):
        splits.setdefault(example.split, set()).add(example.number)
    return splits


def test_pooled_exports_share_no_image_between_splits(tmp_path):
    first = export(tmp_path / "a", train=range(30), val=range(30, 40))
    second = export(tmp_path / "b", train=range(25, 50), valid=range(10))
    with pytest.raises(UsageError, match="add --pool"):
        convert([first, second], tmp_path / "out", val_fraction=0.2)
    splits = splits_of([first, second], tmp_path / "out", pool=True, val_fraction=0.2, test_fraction=0.2)
    assert sorted(number for numbers in splits.values() for number in numbers) == list(range(50))
    assert 7 <= len(splits["val"]) <= 15 and 7 <= len(splits["test"]) <= 15


def test_neither_fraction_moves_the_other_split(tmp_path):
    source = export(tmp_path / "a", train=range(40))
    both = splits_of(source, tmp_path / "both", val_fraction=0.25, test_fraction=0.1)
    assert {split: len(numbers) for split, numbers in both.items()} == {"train": 26, "val": 10, "test": 4}
    assert splits_of(source, tmp_path / "val", val_fraction=0.25)["val"] == both["val"]
    assert splits_of(source, tmp_path / "test", test_fraction=0.1)["test"] == both["test"]
    with pytest.raises(UsageError, match="nothing to train on"):
        convert(source, tmp_path / "out", val_fraction=0.5, test_fraction=0.5)


@pytest.mark.parametrize("to", ["tfrecord", "rec", "coco"])
@pytest.mark.parametrize("before", [{}, {"pool": True, "val_fraction": 0.2, "test_fraction": 0.2}])
def test_no_earlier_split_stays_beside_the_train_that_now_holds_its_images(tmp_path, to, before):
    source = export(tmp_path / "a", train=range(8), val=range(8, 12))
    splits_of(source, tmp_path / "out", to, **before)
    assert splits_of(source, tmp_path / "out", to, pool=True, overwrite=True) == {"train": set(range(12))}


def boxes_after(source, out, **options):
    report = convert(source, out, to="coco", jobs=1, **options)
    annotations = json.loads(next(out.glob("*/*.json")).read_text())["annotations"]
    return sorted(tuple(map(round, entry["bbox"][2:])) for entry in annotations), report


def test_sizes_are_those_in_the_written_image_and_broken_boxes_are_still_reported(tmp_path):
    boxes = [(0, 0, 20, 20), (2, 2, 10, 10), (2, 2, 40, 9), (60, 0, 90, 30), (30, 20, 20, 10)]
    examples = [Example(0, "train", tuple(Thing("cat", box) for box in boxes))]
    source = forms.voc(tmp_path / "a", Truth("detection", ["cat"], [], examples))
    sizes, report = boxes_after(source, tmp_path / "out", min_box_size=8)
    assert sizes == [(8, 8), (20, 20)] and report.details["left_out"]["boxes"] == 2
    assert [(finding.rule, finding.box) for finding in report.findings if finding.action] == [("box-inverted", 4)]
    assert boxes_after(source, tmp_path / "half", min_box_size=8, max_side=32)[0] == [(10, 10)]


def test_specks_of_a_mask_become_no_boxes(tmp_path):
    mask = np.zeros((32, 64), np.uint8)
    mask[2:20, 2:22] = mask[30, 60] = 1
    put(tmp_path / "a/images/1.jpg", picture(1))
    put(tmp_path / "a/masks/1.png", save(Image.fromarray(mask), "PNG"))
    put(tmp_path / "a/classes.txt", "background\ncat")
    assert boxes_after(tmp_path / "a", tmp_path / "out", task="detection", min_box_size=2)[0] == [(20, 18)]
    with pytest.raises(UsageError, match="needs boxes"):
        convert(tmp_path / "a", tmp_path / "other", min_box_size=2)
