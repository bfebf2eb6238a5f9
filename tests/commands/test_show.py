"""`show`: which records it chooses, what it draws, and what it says of that."""

import json
from collections import Counter

import numpy as np
import pytest
from PIL import Image

import recordkit
from recordkit.commands.show import OPTIONS, look_up
from recordkit.options.option import Settings
from recordkit.reports import sheet
from recordkit.reports.overlays import ALERT
from tests.support.images import jpeg, save
from tests.support.masks import ids, png, segmentation
from tests.support.running import SHAPES, TESTDATA, cli
from tests.support.shards import TEXT, detection, sound, write

BLACK = save(Image.new("RGB", (64, 48)), "PNG")
INVERTED = (0.75, 0.5, 0.25, 0.75)


def chosen(paths, **options):
    return look_up(paths, Settings(OPTIONS, {"jobs": 1, **options}), is_drawn=False)


def names(paths, **options):
    return [record.sample.name for record in chosen(paths, **options).records]


def picture(paths, **options):
    """A 64x48 image alone on a sheet is 15 times as large."""
    return np.asarray(recordkit.show(paths, jobs=1, **options))[128:848, 8:968]


@pytest.fixture
def shards(tmp_path):
    odd = detection(7, [(0.1, 0.1, 0.2, 0.2), INVERTED], [1, 2], BLACK, {TEXT: ["cat", "dog"], "image/format": "png"})
    write(tmp_path / "data/a-00000-of-00002", sound(3))
    write(tmp_path / "data/a-00001-of-00002", [*sound(2, 200), odd], "GZIP")
    return tmp_path / "data"


def test_records_are_chosen_by_image_class_and_rule(shards):
    for name in ("201.jpg", "201", "202"):  # The last is its source id.
        assert "201.jpg" in names(shards, image=name)
    assert names(shards, class_name="dog") == names(shards, class_name=2) == ["7.jpg"]
    assert names(shards, rule="box-inverted") == names(shards, rule="boxes", class_name="cat") == ["7.jpg"]
    assert names(shards, rule="label-unknown", num_classes=1) == ["7.jpg"]
    assert names(SHAPES, image=["007.jpg", "003"]) == ["003.jpg", "007.jpg"]


def test_a_class_in_a_source_selects_the_images_that_the_file_annotates_with_it():
    coco = json.loads(SHAPES.read_text())
    (triangle,) = (entry["id"] for entry in coco["categories"] if entry["name"] == "triangle")
    holders = {entry["image_id"] for entry in coco["annotations"] if entry["category_id"] == triangle}
    expected = [image["file_name"] for image in coco["images"] if image["id"] in holders]
    assert names(SHAPES, class_name="triangle", limit=100) == expected
    assert "--limit" in chosen(SHAPES, class_name="triangle", limit=2).notes[0]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"image": "201.jpeg"}, "did you mean '201.jpg'"),
        ({"class_name": ["cat", "dgo"]}, "the class 'dgo'"),
        ({"rule": "box-zero-area"}, "no record breaks box-zero-area"),
        ({"rule": "too-many-boxes"}, "--trainer"),
        ({"record": 1, "random": 2}, "--record"),
        ({"num_classes": 3}, "--rule"),
        ({"random": 10**6}, "at most 600"),
    ],
)
def test_a_choice_that_gives_nothing_says_why(shards, options, words):
    with pytest.raises(recordkit.RecordkitError, match=words):
        chosen(shards, **options)


def test_random_records_come_from_all_files_and_follow_the_seed(shards):
    draws = [names(shards, random=2, seed=seed) for seed in range(30)]
    assert all(len(set(draw)) == 2 for draw in draws) and draws[3] == names(shards, random=2, seed=3)
    counts = Counter(name for draw in draws for name in draw)
    assert len(counts) == 6 and min(counts.values()) >= 4
    faces = chosen(TESTDATA / "mxnet/faces", random=100).records
    assert sorted(record.place.record for record in faces) == list(range(1, 21))


def test_a_caption_finds_its_record_again(shards):
    (record,) = chosen(shards, rule="box-inverted").records
    address = sheet._locator(record, f"{shards}/")
    (found,) = json.loads(cli("show", shards, "--record", address, "--format", "json").stdout)["records"]
    assert (found["image"], found["findings"][0]["rule"], found["findings"][0]["box"]) == ("7.jpg", "box-inverted", 1)


@pytest.mark.parametrize("options", [{"rule": "box-inverted"}, {"record": 5}])
def test_only_the_faulty_box_is_red(shards, options):
    rows, columns = np.nonzero((picture(shards, **options) == ALERT).all(axis=2))
    extent = (columns.min() / 960, rows.min() / 720, columns.max() / 960, rows.max() / 720)
    assert extent == pytest.approx((0.25, 0.5, 0.75, 0.75), abs=0.025)


def test_a_copy_is_shown_beside_its_original(tmp_path):
    path = write(tmp_path / "a.tfrecord", [*sound(), detection(9, image=jpeg(102))])
    assert names(path, rule="duplicate-image") == ["9.jpg", "102.jpg"]


def test_a_class_mask_tints_its_own_pixels(tmp_path):
    path = write(tmp_path / "a.tfrecord", [segmentation(mask=png(ids(3)), more={"image/encoded": BLACK})])
    assert np.flatnonzero(picture(path, class_name=3)[400].max(axis=1)).tolist() == list(range(480, 960))


@pytest.mark.parametrize("channels", [1, 3])
def test_raw_pixels_are_drawn(tmp_path, channels):
    pixels = np.dstack([ids(200)] * channels)
    record = {"image_raw": pixels.tobytes(), "height": 48, "width": 64, "depth": channels, "label": 1}
    assert np.array_equal(picture(write(tmp_path / "a.tfrecord", [record]))[::15, ::15], np.dstack([ids(200)] * 3))


def test_an_image_under_any_key_is_drawn(tmp_path):
    path = write(tmp_path / "a.tfrecord", [{"frames/left": png(ids(200)), "speed": 1.5}])
    assert np.array_equal(picture(path)[::15, ::15, 0], ids(200))


def test_what_is_not_drawn_is_not_said_to_be(tmp_path):
    records = [detection(), detection(1, image=jpeg()[:40]), detection(2, [(0, 0, float("nan"), 1)])]
    text = cli("show", write(tmp_path / "a.tfrecord", records), "-o", tmp_path / "a.png").stdout
    assert "Drew 2 of 3 records" in text and "no picture" in text and "not drawn: 1 box" in text
    text = cli("show", write(tmp_path / "b.tfrecord", [{"x": 1}] * 2), "-o", tmp_path / "b.png").stdout
    assert "Drew" not in text and "no image" in text
    with pytest.warns(UserWarning, match="not drawn: its mask, which is 32x24"):
        recordkit.show(write(tmp_path / "c.tfrecord", [segmentation(mask=png(ids(size=(32, 24))))]))


def test_python_gets_a_picture_that_a_notebook_displays(tmp_path):
    image = recordkit.show(TESTDATA / "mxnet/faces", random=3, output=tmp_path / "sheet.png")
    assert image._repr_png_().startswith(b"\x89PNG") and Image.open(tmp_path / "sheet.png").size == image.size
    assert "class_name" in recordkit.show.__doc__


def test_names_and_classes_are_found_under_keys_of_ones_own(tmp_path):
    path = write(tmp_path / "a.tfrecord", [{"file_name": f"{n}.wav", "labels": [n, 9]} for n in range(3)])
    assert [record.place.record for record in chosen(path, image="1.wav").records] == [1]
    assert [record.place.record for record in chosen(path, class_name=2).records] == [2]


def test_boxes_and_images_that_no_schema_explains_are_said_to_be_left_out(tmp_path):
    record = {"left": jpeg(), "right": jpeg(1), "bboxes": [0.1, 0.2, 0.3, 0.4]}
    with pytest.warns(UserWarning, match="not drawn") as caught:
        recordkit.show(write(tmp_path / "a.tfrecord", [record]))
    assert ["right" in str(caught[0].message), "bboxes" in str(caught[1].message)] == [True, True]


def test_a_rule_that_examined_nothing_names_the_option_that_it_needs(tmp_path):
    path = write(tmp_path / "a.tfrecord", [{"n": 1}])
    with pytest.raises(recordkit.RecordkitError, match=r"examined no record.*--spec"):
        recordkit.show(path, rule="value-out-of-range", jobs=1)


def test_a_finding_that_belongs_to_no_record_is_quoted(tmp_path):
    path = write(tmp_path / "a.tfrecord", [detection(labels=[3])])
    with pytest.raises(recordkit.RecordkitError, match=r"nothing to show.*ids reach 3"):
        recordkit.show(path, rule="label-gap", jobs=1)
