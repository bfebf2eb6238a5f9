"""A mistake that runs through all boxes is named, and the printed command gives the true ones."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import recordkit
from recordkit import RecordkitError, audit, convert, repair
from recordkit.tfrecord import RecordWriter
from tests.support import packs
from tests.support.advice import follow
from tests.support.images import jpeg
from tests.support.sources import Coco, put, voc_object, voc_xml

SIZE = WIDTH, HEIGHT = 160, 120


def true_boxes(count=20, seed=0, right=WIDTH, bottom=HEIGHT):
    draw = random.Random(seed)
    spans = ((sorted(draw.sample(range(0, side + 1, 2), 2)) for side in (right, bottom)) for _ in range(count))
    return [(x0, y0, x1, y1) for (x0, x1), (y0, y1) in spans]


ORDERS = {
    "xyxy": lambda x0, y0, x1, y1: (x0, y0, x1, y1),
    "xywh": lambda x0, y0, x1, y1: (x0, y0, x1 - x0, y1 - y0),
    "cxcywh": lambda x0, y0, x1, y1: ((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0),
    "yxyx": lambda x0, y0, x1, y1: (y0, x0, y1, x1),
    "yxhw": lambda x0, y0, x1, y1: (y0, x0, y1 - y0, x1 - x0),
    "xxyy": lambda x0, y0, x1, y1: (x0, x1, y0, y1),
    "trbl": lambda x0, y0, x1, y1: (y0, x1, y1, x0),
    "any corner": lambda x0, y0, x1, y1: (x1, y0, x0, y1) if x0 % 4 else (x0, y0, x1, y1),
}
DIVISORS = {
    "pixels": (1, 1),
    "fractions": SIZE,
    "percent": (1.6, 1.2),
    "exchanged": (HEIGHT, WIDTH),
    "twice": (WIDTH**2, HEIGHT**2),
    "times exchanged": (WIDTH / HEIGHT, HEIGHT / WIDTH),
}


def spelled(boxes, order, unit):
    return [ORDERS[order](*(np.divide(box, DIVISORS[unit] * 2).tolist())) for box in boxes]


def images(folder, rows):
    return [(put(folder / f"{n}.jpg", jpeg(n, SIZE)).stem, row) for n, row in enumerate(rows)]


def coco(folder, rows, **fields):
    data = Coco(folder, sound=0)
    for n, row in enumerate(rows):
        own = {key: values[n] for key, values in fields.items()}
        data.add(f"{n}.jpg", jpeg(n, SIZE), SIZE, boxes=[list(row)], **{"segmentation": []} | own)
    data.save()


def voc(folder, rows):
    for stem, row in images(folder, rows):
        put(folder / f"{stem}.xml", voc_xml(f"{stem}.jpg", voc_object(box=row), ""))


def yolo(folder, rows):
    for stem, row in images(folder / "images", rows):
        put(folder / f"labels/{stem}.txt", " ".join(map(str, [0, *row])))
    put(folder / "classes.txt", "cat")


def csv(folder, rows, header="filename,class,xmin,ymin,xmax,ymax"):
    lines = [",".join(map(str, [f"{stem}.jpg", "cat", *row])) for stem, row in images(folder, rows)]
    put(folder / "labels.csv", "\n".join([header, *lines]))


def shard(folder, rows, more=None):
    with RecordWriter(put(folder / "train.tfrecord", b"")) as writer:
        for n, row in enumerate(rows):
            sides = zip(("xmin", "ymin", "xmax", "ymax"), row, strict=True)
            box = {f"image/object/bbox/{side}": float(value) for side, value in sides}
            image = {"image/encoded": jpeg(n, SIZE), "image/filename": f"{n}.jpg", "image/object/class/label": 1}
            writer.write(recordkit.tfrecord.serialize_example(image | box | (more or {})))


def pack(folder, rows):
    packs.write(folder, [(n, [2, 5, 0, *row], jpeg(n, SIZE)) for n, row in enumerate(rows)])


def as_coco(path):
    convert(path, "seen", to="coco", shuffle=False, overwrite=True, jobs=1)
    return json.loads(next(Path("seen").rglob("[a-z_]*.json")).read_text())["annotations"]


def assert_boxes(path, truth):
    boxes = sorted(np.round(entry["bbox"], 1).tolist() for entry in as_coco(path))
    assert boxes == sorted(map(list, spelled(truth, "xywh", "pixels")))


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path("data")


def followed(data, name):
    """The output of the command that the only diagnosis gives."""
    report = audit(data, jobs=1)
    (diagnosis,) = report.diagnoses
    assert (diagnosis.name, diagnosis.command) == (name, report.next_command)
    assert follow(diagnosis.command) == 0
    return "data-repaired" if "repair" in diagnosis.command else "shards"


@pytest.mark.parametrize(
    ("lay", "order", "unit", "name"),
    [
        (coco, "xyxy", "pixels", "corners-as-size"),
        (coco, "cxcywh", "pixels", "boxes-misread"),
        (coco, "xywh", "fractions", "fractions-for-pixels"),
        (coco, "cxcywh", "fractions", "boxes-misread"),
        (coco, "yxhw", "pixels", "boxes-misread"),
        (voc, "xywh", "pixels", "size-as-corners"),
        (voc, "yxyx", "pixels", "boxes-misread"),
        (voc, "trbl", "pixels", "boxes-misread"),
        (voc, "any corner", "pixels", "corners-exchanged"),
        (yolo, "cxcywh", "pixels", "pixels-for-fractions"),
        (yolo, "cxcywh", "percent", "boxes-misread"),
        (yolo, "cxcywh", "exchanged", "width-height-exchanged"),
        (yolo, "xyxy", "fractions", "corners-as-size"),
        (yolo, "xywh", "fractions", "boxes-misread"),
        (yolo, "xyxy", "pixels", "boxes-misread"),
        (csv, "xywh", "pixels", "size-as-corners"),
        (csv, "xxyy", "fractions", "boxes-misread"),
        (csv, "any corner", "pixels", "corners-exchanged"),
        (shard, "xyxy", "pixels", "pixels-for-fractions"),
        (shard, "xyxy", "twice", "fractions-for-pixels"),
        (shard, "xyxy", "exchanged", "width-height-exchanged"),
        (shard, "xywh", "pixels", "boxes-misread"),
        (shard, "cxcywh", "fractions", "boxes-misread"),
        (pack, "xxyy", "fractions", "boxes-misread"),
    ],
)
def test_the_printed_command_gives_the_true_boxes(data, lay, order, unit, name):
    lay(data, spelled(true_boxes(), order, unit))
    assert_boxes(followed(data, name), true_boxes())


def test_a_conversion_stops_and_prints_its_own_command_with_the_reading(data):
    pack(data, spelled(true_boxes(), "xywh", "fractions"))
    with pytest.raises(RecordkitError, match="one mistake") as stop:
        convert(data, "-out/train.rec", shuffle=False, jobs=1)
    assert "--no-shuffle" in (command := stop.value.report.diagnoses[0].command) and follow(command) == 0
    assert_boxes("-out", true_boxes())


@pytest.mark.parametrize("sound", [4, 200])
def test_a_mistake_of_one_input_is_neither_hidden_by_another_nor_undone_in_it(sound):
    coco(Path("wrong"), spelled(true_boxes(60), "xyxy", "pixels"))
    coco(Path("sound"), spelled(true_boxes(sound, seed=1), "xywh", "pixels"))
    report = audit(["sound", "wrong"], jobs=1)
    (diagnosis,) = report.diagnoses
    assert diagnosis.message.startswith("In wrong/") and diagnosis.message.endswith("with --boxes xyxy.")
    assert diagnosis.command is None and report.next_command is None
    with pytest.raises(RecordkitError, match="one mistake"):
        convert(["sound", "wrong"], "out", jobs=1)


def test_polygons_of_which_few_pass_the_border_are_all_mended(data):
    truth = true_boxes(16, right=120) + [(100, 10, 130 + 8 * n, 60) for n in range(4)]
    triangles = [(x0, y0, x1, y0, x1, y1) for x0, y0, x1, y1 in truth]
    yolo(data, [np.divide(points, (HEIGHT, WIDTH) * 3).round(8) for points in triangles])
    assert audit(data, jobs=1).counts == {"box-out-of-bounds": 4}
    mended = as_coco(followed(data, "width-height-exchanged"))
    assert sorted(tuple(np.round(entry["segmentation"][0], 2)) for entry in mended) == sorted(triangles)


def test_a_header_in_another_order_than_the_rows(data):
    csv(data, spelled(true_boxes(), "xyxy", "fractions"), "ImageID,LabelName,XMin,XMax,YMin,YMax")
    assert_boxes(followed(data, "boxes-misread"), true_boxes())


@pytest.mark.parametrize("unit", ["pixels", "fractions"])
def test_outlines_and_keypoints_change_only_if_they_share_the_mistake(data, unit):
    truth = true_boxes()
    points = spelled(truth, "xyxy", unit)
    outlines, keypoints = [[[a, b, c, b, c, d]] for a, b, c, d in points], [[a, b, 2] for a, b, _, _ in points]
    coco(data, spelled(truth, "xywh", "fractions"), segmentation=outlines, keypoints=keypoints, area=[0.1] * 20)
    mended = json.loads(Path(followed(data, "fractions-for-pixels"), "annotations.json").read_text())["annotations"]
    for entry, (x0, y0, x1, y1) in zip(mended, truth, strict=True):
        assert (entry["segmentation"], entry["keypoints"]) == ([[x0, y0, x1, y0, x1, y1]], [x0, y0, 2])
        assert entry["area"] > 1


def test_the_keypoints_of_records_follow_their_boxes(data):
    shard(data, [(16, 12, 80, 60)], {"image/object/keypoint/x": 40.0, "image/object/keypoint/y": 30.0})
    convert(data, "out", boxes="pixels", jobs=1)
    (payload,) = recordkit.tfrecord.read_records(next(Path("out").glob("*.tfrecord")))
    assert list(recordkit.tfrecord.parse_example(payload)["image/object/keypoint/x"]) == [0.25]


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([(70 + n, 60, 20, 30) for n in range(9)], "--boxes xywh or --boxes cxcywh"),
        ([np.multiply(box, 2.5) for box in true_boxes()], "no other reading"),
        (true_boxes(seed=1) + spelled(true_boxes(), "xywh", "pixels"), "two kinds"),
    ],
)
def test_where_the_numbers_do_not_decide_no_command_is_given(data, rows, words):
    voc(data, rows)
    report = audit(data, jobs=1)
    (diagnosis,) = report.diagnoses
    assert words in diagnosis.message and diagnosis.command is report.next_command is None


@pytest.mark.parametrize("lay", [voc, coco, yolo])
@pytest.mark.parametrize("stray", [(100, 20, 190, 70), (90, 20, 30, 70), (0, 0, 0, 0)])
@pytest.mark.parametrize("count", [2, 20])
def test_a_stray_box_is_no_mistake_of_all(data, lay, stray, count):
    order, unit = {voc: ("xyxy", "pixels"), coco: ("xywh", "pixels"), yolo: ("cxcywh", "fractions")}[lay]
    lay(data, spelled([*true_boxes(count), stray], order, unit))
    report = audit(data, jobs=1)
    assert report.findings.errors and not report.diagnoses


def test_swapping_corners_does_not_hide_sizes(data):
    voc(data, spelled(true_boxes(), "xywh", "pixels"))
    (diagnosis,) = repair(data, "data-repaired", swap_corners=True, jobs=1).diagnoses
    assert "--swap-corners" not in diagnosis.command and follow(diagnosis.command) == 0
    assert_boxes("data-repaired", true_boxes())


@pytest.mark.parametrize("reading", ["", "xywh,xyxy", "pixels,percent", "corners"])
def test_an_unknown_reading_is_refused_with_the_known_ones(data, reading):
    with pytest.raises(RecordkitError, match="cxcywh"):
        convert(data, "out", boxes=reading)
