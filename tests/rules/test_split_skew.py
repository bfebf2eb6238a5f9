from collections import Counter

import numpy as np
import pytest

from recordkit import audit, info
from recordkit.rules.labels.shares import _skewed, _tail
from tests.support import packs
from tests.support.images import jpeg
from tests.support.sources import voc, voc_object

IMAGE = jpeg(size=(16, 16))


def in_packs(folder, **splits):
    for name, labels in splits.items():
        packs.write(folder, [(key, label, IMAGE) for key, label in enumerate(labels)], name)


def skews(folder):
    return [finding.message for finding in audit(folder, select="split-skew", jobs=1).findings]


TRIGGERS = {"split-skew": lambda folder: in_packs(folder, train=[0] * 90 + [1] * 10, val=[0] * 20 + [1] * 20)}


def test_a_share_must_differ_threefold_and_beyond_chance(tmp_path):
    TRIGGERS["split-skew"](tmp_path / "skewed")
    assert skews(tmp_path / "skewed") == ["class 1 is in 10 images (10%) of train, and in 20 images (50%) of val"]
    in_packs(tmp_path / "twofold", train=[0] * 800 + [1] * 200, val=[0] * 600 + [1] * 400)
    in_packs(tmp_path / "few", train=[0] * 9 + [1], val=[0, 1])
    in_packs(tmp_path / "other people", train=list(range(500)) * 2, val=list(range(20)) * 20)
    assert [skews(tmp_path / name) for name in ("twofold", "few", "other people")] == [[], [], []]


def test_images_count_and_not_boxes_and_a_class_that_train_lacks_is_named(tmp_path):
    voc(tmp_path / "train", 40, herd=voc_object("sheep"))
    voc(
        tmp_path / "val",
        4,
        herd=voc_object("sheep") * 99,
        **{f"fox{n}": voc_object("fox") + voc_object() for n in range(5)},
    )
    assert skews(tmp_path) == ["class 'fox' is in no image of train, and in 5 images (50%) of val"]


@pytest.mark.parametrize("images", [6, 40, 500, 20_000])
def test_random_splits_of_any_size_are_left_alone(images):
    generator = np.random.default_rng(0)
    for classes in [2, 20, 1000] * 10:
        labels, size = (generator.zipf(1.3, images) % classes).tolist(), max(1, images // generator.integers(2, 20))
        assert not list(_skewed((images - size, size), Counter(labels[size:]), Counter(labels[:size])))


def test_the_chance_is_that_of_fishers_exact_test():
    assert _tail(8, 4, 4, 4) == pytest.approx(1 / 70) and _tail(8, 4, 4, 3) == pytest.approx(17 / 70)


def test_info_sets_the_splits_side_by_side(tmp_path):
    voc(tmp_path / "train", 3, herd=voc_object("sheep") * 9)
    voc(tmp_path / "val", 2)
    report = info(tmp_path, jobs=1)
    assert report.details["shares"]["classes"][1] == {"class": "sheep", "images": {"train": 1, "val": 0}}
    rows = [line.split() for line in str(report).splitlines()]
    assert ["train", "val"] in rows and ["dog", "75%", "100%"] in rows and ["sheep", "25%", "0%"] in rows
