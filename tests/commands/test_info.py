import json
import pickle
from collections import Counter

import numpy as np
import pytest
from PIL import Image

import recordkit
import recordkit.commands.info
from recordkit import coco2tfrecord, info
from tests.support.images import jpeg
from tests.support.masks import ids, png
from tests.support.running import SHAPES, TESTDATA, cli
from tests.support.shards import detection, sound, write
from tests.support.sources import Coco, put


def test_counts_are_those_of_the_source(out):
    coco2tfrecord(SHAPES, out, shards=2)
    counts = Counter(entry["category_id"] for entry in json.loads(SHAPES.read_text())["annotations"])
    for path, records in ((out, 23), (SHAPES, 24)):
        (series,) = json.loads(cli("info", path, "--format", "json").stdout)["series"]
        assert (series["records"], series["num_classes"], series["sampled"]) == (records, 3, None)
        assert {entry["id"]: entry["count"] for entry in series["classes"]} == counts
    assert "train-?????-of-00002.tfrecord" in cli("info", out).stdout


def test_it_says_when_it_sampled(tmp_path, monkeypatch):
    monkeypatch.setattr(recordkit.commands.info, "SAMPLE_BYTES", 20_000)
    path = write(tmp_path / "a.tfrecord", sound(100))
    (series,) = info(path).details["series"]
    assert series["sampled"] < 20 and (series["records_are"], series["records"]) == ("about", pytest.approx(100, abs=5))
    assert info(path, full=True).details["series"][0]["records"] == 100


def test_show_prints_a_record_by_number_or_key():
    assert "image/filename            bytes    014.jpg" in cli("show", TESTDATA / "faulty", "--record", "13").stdout
    assert "21, 25" in cli("show", TESTDATA / "mxnet/faces", "--record", "0").stdout
    assert "[0.5, 1.5], [2.5]" in cli("show", TESTDATA / "tensorflow/sequence.tfrecord").stdout
    assert "no record 99" in cli("show", TESTDATA / "faulty", "--record", "99", status=2).stderr


def test_the_sheet_draws_the_box_where_it_is(tmp_path):
    black = Image.new("RGB", (64, 48))
    black.save(tmp_path / "a.jpg")
    path = write(
        tmp_path / "a.tfrecord", [detection(boxes=[(0.25, 0.5, 0.75, 0.75)], image=(tmp_path / "a.jpg").read_bytes())]
    )
    cli("show", path, "-o", tmp_path / "sheet.png")
    picture = np.asarray(Image.open(tmp_path / "sheet.png"))[128:848, 8:968].max(axis=2) > 128
    assert np.flatnonzero(picture[450]) / 960 == pytest.approx([0.25, 0.25, 0.75, 0.75], abs=0.005)
    assert np.flatnonzero(picture[:, 480]) / 720 == pytest.approx([0.5, 0.5, 0.75, 0.75], abs=0.005)


def test_damage_in_a_sample_and_missing_images_get_a_note(tmp_path, monkeypatch):
    monkeypatch.setattr(recordkit.commands.info, "SAMPLE_BYTES", 20_000)
    data = bytearray(write(tmp_path / "a.tfrecord", sound(100)).read_bytes())
    data[5000] ^= 1
    assert "met damage" in info(put(tmp_path / "a.tfrecord", data), jobs=1).notes[0]
    assert "1 image that cannot be found" in info(Coco(tmp_path).add("gone.jpg", image=False).save(), jobs=1).notes[0]


def test_the_classes_of_mask_images_are_counted(tmp_path):
    for number in (1, 2):
        put(tmp_path / f"images/{number}.jpg", jpeg(number))
        put(tmp_path / f"masks/{number}.png", png(ids(number)))
    (series,) = info(tmp_path, jobs=1).details["series"]
    assert {entry["id"]: entry["count"] for entry in series["classes"]} == {0: 2, 1: 1, 2: 1}


def test_a_verification_file_has_pairs_and_a_size(tmp_path):
    images = [jpeg(seed) for seed in range(4)]
    report = recordkit.info(put(tmp_path / "lfw.bin", pickle.dumps((images, [True, False]))), jobs=1)
    assert report.details["series"][0]["size"] == sum(map(len, images))
    assert "2 pairs" in str(report) and "cannot be found" not in str(report)
