"""CVAT, labelme, and VOC's shapes other than boxes."""

import base64
import json
import math

import numpy as np
import pytest
from PIL import Image

from recordkit import audit, convert
from recordkit.core.errors import UsageError
from recordkit.images import masks
from recordkit.tfrecord import read_records
from tests.support.images import jpeg, save
from tests.support.reading import boxes, dataset, messages, photos, read
from tests.support.running import found as findings
from tests.support.sources import put, voc

LABELS = "<meta><job><labels><label><name>dog</name></label><label><name>cat</name></label></labels></job></meta>"


def cvat(folder, shapes):
    image = f'<image id="0" name="a.jpg" width="64" height="48">{shapes}</image>'
    put(folder / "annotations.xml", f"<annotations><version>1.1</version>{LABELS}\n{image}</annotations>")
    return photos(folder, "images/a.jpg")


def labelme(folder, *shapes, name="a", **more):
    document = {"shapes": shapes, "imagePath": f"{name}.jpg", "imageWidth": 64, "imageHeight": 48} | more
    put(folder / f"{name}.json", json.dumps(document))
    return folder


def shape(kind, points, label="cat", **more):
    return {"label": label, "shape_type": kind, "points": points} | more


def pixels_of(found, index=0):
    rows, columns = np.nonzero(masks.draw(found.splits["train"][0].objects[index].mask, (64, 48)))
    return set(zip(columns.tolist(), rows.tolist(), strict=True))


@pytest.mark.parametrize(
    ("element", "box"),
    [
        ('box xtl="10.5" ytl="20" xbr="30" ybr="24"', (10.5, 20, 30, 24)),
        ('box xtl="10" ytl="20" xbr="30" ybr="24" rotation="90.00"', (18, 12, 22, 32)),
        ('polygon points="1,2;30.5,4;6,25"', (1, 2, 30.5, 25)),
        ('ellipse cx="20" cy="20" rx="10" ry="5"', (10, 15, 30, 25)),
    ],
)
def test_cvat_shapes(tmp_path, element, box):
    found = dataset(cvat(tmp_path, f'<{element} label="cat"/>'))
    assert boxes(found) == {"a.jpg": [("cat", box)]}
    assert [category[:2] for category in found.categories] == [(1, "dog"), (2, "cat")]


def test_a_cvat_mask_runs_row_by_row_in_its_patch(tmp_path):
    mask = '<mask label="cat" rle="1, 3, 2" left="10" top="20" width="3" height="2"/>'
    assert pixels_of(dataset(cvat(tmp_path, mask), masks=True)) == {(11, 20), (12, 20), (10, 21)}
    assert "line 2: rle is not" in messages(dataset(cvat(tmp_path, mask.replace("3, 2", "3"))))[0]


def test_cvat_tags_are_classes_or_are_named(tmp_path):
    tag = '<tag label="cat"/>'
    found = dataset(cvat(tmp_path, tag))
    assert (found.task, found.splits["train"][0].label) == ("classification", 1)
    both = cvat(tmp_path, tag + '<box label="dog" xtl="1" ytl="1" xbr="9" ybr="9"/>')
    assert "1 <tag> element" in dataset(both).notes[0]
    assert "1 <box> element" in dataset(both, task="classification").notes[0]


def test_cvat_for_video_is_refused(tmp_path):
    put(tmp_path / "a.xml", f'<annotations><version>1.1</version>{LABELS}<track id="0" label="cat"/></annotations>')
    with pytest.raises(UsageError, match="CVAT for video"):
        read(tmp_path)


def test_labelme_shapes_groups_and_what_is_left_out(tmp_path):
    patch = base64.b64encode(save(Image.fromarray(np.array([[0, 1], [1, 1]], np.uint8)), "PNG")).decode()
    shapes = [
        shape("mask", [[10, 20], [11, 21]], mask=patch),
        shape("rectangle", [[30, 40], [1, 2]]),
        shape("circle", [[20, 20], [23, 24]]),
        shape(None, [[1, 1], [5, 1], [5, 5]], group_id=0),
        shape("polygon", [[8, 8], [9, 8], [9, 9]], group_id=0),
        shape("polygon", [[8, 8], [9, 8], [9, 9]], "dog", group_id=0),
        shape("rectangle", [[0, 0], [4, 4]], "__ignore__"),
        shape("point", [[1, 1]]),
    ]
    found = dataset(labelme(photos(tmp_path, "a.jpg"), *shapes), masks=True)
    cats = [(10, 20, 12, 22), (1, 2, 30, 40), (15, 15, 25, 25), (1, 1, 9, 9)]
    assert boxes(found) == {"a.jpg": [*(("cat", box) for box in cats), ("dog", (8, 8, 9, 9))]}
    assert pixels_of(found) == {(11, 20), (10, 21), (11, 21)}
    assert "1 shape labelled __ignore__, 1 shape of the type 'point'" in found.notes[0]


def test_labelme_finds_images_and_reports_faults(tmp_path):
    square = shape("rectangle", [[1, 2], [30, 40]])
    labelme(tmp_path / "json", square, imagePath="..\\images\\a.jpg")
    labelme(tmp_path / "json", shape("polygon", [[1, 1], [2, 2]]), name="b", imagePath="C:\\old\\b.jpg")
    put(tmp_path / "json/c.json", '{"shapes": [')
    assert messages(dataset(photos(tmp_path, *(f"images/{stem}.jpg" for stem in "abcd")))) == [
        "shapes[0]: the polygon has 2 points, and needs three",
        "line 1, column 13: not JSON: Expecting value",
        "there is no d.json",
    ]


def test_image_data_wins_over_the_file(tmp_path, out):
    data = photos(tmp_path / "data", "a.jpg")
    labelme(data, shape("rectangle", [[1, 2], [30, 40]]), imageData=base64.b64encode(jpeg(7)).decode())
    convert(data, out, jobs=1)
    (record,) = read_records(out)
    assert jpeg(7) in record


def test_labelme_points_are_in_the_upright_frame(tmp_path):
    put(tmp_path / "a.jpg", jpeg(size=(48, 64), orientation=6))
    report = audit(labelme(tmp_path, shape("rectangle", [[1, 2], [60, 40]])), jobs=1)
    assert report.ok and "upright" in findings(report, "image-rotated")[0].message


def test_labelme_flags_are_classes_where_nothing_is_drawn(tmp_path):
    found = dataset(labelme(photos(tmp_path, "a.jpg"), flags={"__ignore__": False, "dog": True, "cat": False}))
    assert (found.task, found.splits["train"][0].label) == ("classification", 1)


@pytest.mark.parametrize(
    ("element", "box"),
    [
        (f"<robndbox><cx>20</cx><cy>22</cy><w>20</w><h>4</h><angle>{math.pi / 2}</angle></robndbox>", (18, 12, 22, 32)),
        ("<polygon><x1>1</x1><y1>2</y1><x2>30</x2><y2>4</y2><x3>6</x3><y3>25</y3></polygon>", (1, 2, 30, 25)),
        ("<polygon>" + "".join(f"<pt><x>{n}</x><y>{n * n}</y></pt>" for n in (1, 3, 6)) + "</polygon>", (1, 1, 6, 36)),
    ],
)
def test_voc_shapes(tmp_path, element, box):
    found = dataset(voc(tmp_path, 0, a=f"<object><name>cat</name>{element}</object>"), masks=True)
    assert boxes(found) == {"a.jpg": [("cat", box)]} and pixels_of(found)
    assert bool(found.notes) == ("robndbox" in element)


@pytest.mark.parametrize(
    ("name", "images", "objects"),
    [
        ("cvat/datumaro_project", {"test": 2, "train": 2, "validation": 2}, 6),
        ("labelme/instances", {"train": 3}, 12),  # As many as labelme's own converter makes of them.
        ("labelme/primitives", {"train": 1}, 5),
        ("labelme/embedded", {"train": 1}, 4),
    ],
)
def test_corpus(corpus, name, images, objects):
    found = dataset(corpus / name, masks=True)
    assert {split: len(samples) for split, samples in found.splits.items()} == images
    assert sum(len(sample.objects) for samples in found.splits.values() for sample in samples) == objects
    assert messages(found) == []
