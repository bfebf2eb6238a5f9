"""An input of another format than a command expects, or of one that is not read, is named."""

import json
import shutil

import pytest

import recordkit
from recordkit.core.errors import RecordkitError
from tests.sources.test_csv import CLEAN, saved
from tests.sources.test_drawn_shapes import cvat, labelme, shape
from tests.support.reading import photos
from tests.support.running import SHAPES, TESTDATA
from tests.support.sources import put, voc, yolo

NAMED = [recordkit.coco2tfrecord, recordkit.voc2tfrecord, recordkit.yolo2tfrecord]
BOX = '<box label="dog" xtl="1" ytl="1" xbr="9" ybr="9"/>'
INPUTS = {
    "a CSV dataset": lambda folder: saved(folder, CLEAN),
    "a CVAT dataset": lambda folder: cvat(folder, BOX) / "annotations.xml",
    "CVAT dataset": lambda folder: shutil.make_archive(folder, "zip", cvat(folder, BOX)),
    "a labelme dataset": lambda folder: labelme(photos(folder, "a.jpg"), shape("rectangle", [[1, 1], [9, 9]])),
    "TFRecord data": lambda folder: TESTDATA / "tensorflow/shapes.tfrecord",
}


@pytest.mark.parametrize("command", NAMED)
@pytest.mark.parametrize("what", INPUTS)
def test_the_format_and_the_right_command_are_named(tmp_path, out, command, what):
    with pytest.raises(RecordkitError, match=f"{what}.* recordkit convert "):
        command(INPUTS[what](tmp_path / "data"), out, jobs=1)


@pytest.mark.parametrize(
    ("command", "make"),
    list(zip(NAMED, [lambda folder: shutil.copytree(SHAPES.parent, folder), voc, yolo], strict=True)),
)
def test_a_zip_of_the_right_format_is_converted(tmp_path, out, command, make):
    assert command(shutil.make_archive(tmp_path / "x", "zip", make(tmp_path / "data")), out, jobs=1).written >= 6


@pytest.mark.parametrize(
    ("name", "content", "what"),
    [
        ("via.json", {"a.jpg1": {"filename": "a.jpg", "regions": [{"shape_attributes": {}}]}}, "VGG Image Annotator"),
        ("tasks.json", [{"annotations": [{"result": [{"from_name": "label"}]}]}], "Label Studio"),
        ("a.json", [{"image": "a.jpg", "annotations": [{"coordinates": {"x": 1}}]}], "Create ML"),
        ("_classes.csv", "filename, cat, dog\na.jpg, 0, 1\n", "a column for each class"),
        ("a.tar", "", "tar archive"),
        ("a.xlsx", "PK", "Save it as CSV"),
    ],
)
def test_formats_that_are_not_read(tmp_path, out, name, content, what):
    file = put(tmp_path / "data" / name, content if isinstance(content, str) else json.dumps(content))
    for path in (file, file.parent):
        with pytest.raises(RecordkitError, match=what):
            recordkit.audit(path, jobs=1)
        for command in (recordkit.convert, *NAMED):
            with pytest.raises(RecordkitError, match=what):
                command(path, out, jobs=1)


def test_a_yolo_keras_list_is_named(tmp_path):
    put(photos(tmp_path, "a.jpg") / "_annotations.txt", "a.jpg 1,2,30,40,0 5,6,70,80,1\n")
    with pytest.raises(RecordkitError, match="YOLO Keras"):
        recordkit.audit(tmp_path, jobs=1)
