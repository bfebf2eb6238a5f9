"""YOLO datasets as Ultralytics reads them."""

import shlex

import pytest

from recordkit import audit, yolo2tfrecord
from recordkit.reports import text
from tests.support.images import jpeg
from tests.support.running import cli, found
from tests.support.sources import put, yolo

POLYGON = "0 0.25 0.25 0.75 0.25 0.75 0.75\n"
POSE = "0 0.5 0.5 0.25 0.5 0.4 0.3 2 0.5 0.4 1\n"
SPLITS = "train: train/images\nval: val/images\n"


def dataset(folder, description="names: [cat]\n", row="0 0.5 0.5 0.25 0.5\n", splits=SPLITS, **rows_by_stem):
    yolo(folder, sound=0, split="train", names="", a=row, b=row, **rows_by_stem)
    yolo(folder, sound=0, split="val", names="", c=row)
    return put(folder / "data.yaml", splits + description)


def strictly(path):
    return audit(path, trainer="ultralytics", jobs=1)


TRIGGERS = {
    "trainer-cannot-read": lambda folder: dataset(folder, splits="train: train\n") and {"trainer": "ultralytics"}
}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"row": POLYGON},
        {"row": POSE, "description": "names: [cat]\nkpt_shape: [2, 3]\nflip_idx: [1, 0]\n"},
        {"splits": "train: ../train/images\nval: ../val/images\n"},
    ],
)
def test_sound_datasets_have_no_finding(tmp_path, options):
    assert strictly(dataset(tmp_path, **options)).counts == {}


def test_a_box_among_polygons_is_named_with_its_file_and_line(tmp_path):
    path = dataset(tmp_path, row=POLYGON, odd="\n0 0.5 0.5 0.2 0.2\n")
    (finding,) = audit(path, jobs=1).findings
    assert (finding.rule, finding.severity) == ("annotation-incomplete", "warning")
    assert finding.file.endswith("labels/odd.txt") and finding.message.startswith("line 2: a box among 2 polygons")
    assert strictly(path).findings.errors == {"annotation-incomplete": 1}


def test_a_flip_index_of_the_wrong_length_is_named_with_its_line(tmp_path):
    (finding,) = strictly(dataset(tmp_path, "names: [cat]\nkpt_shape: [2, 3]\nflip_idx: [1, 0, 2]\n", POSE)).findings
    assert (finding.file, finding.severity) == (str(tmp_path / "data.yaml"), "error")
    assert finding.message == "line 5: `flip_idx` has 3 values, but `kpt_shape` has 2 points"


def test_backgrounds_are_no_errors_and_can_be_kept(tmp_path, out):
    path = dataset(tmp_path / "data", empty="", bare=None)
    assert audit(path, jobs=1).findings.errors == {"no-boxes": 1, "annotation-missing": 1}
    assert (strictly(path).ok, strictly(path).counts) == (True, {"annotation-missing": 1})
    report = yolo2tfrecord(path, out, keep_unlabelled=True, jobs=1)
    assert (report.written, report.refused) == (5, 0) and report.next_command.endswith("--ignore no-boxes")


def test_a_class_count_without_names_is_read(tmp_path, out):
    dataset(tmp_path / "data", "nc: 2\n")
    assert strictly(tmp_path / "data").ok
    yolo2tfrecord(tmp_path / "data", out, jobs=1)
    assert '"class_1"' in (out / "label_map.pbtxt").read_text()


def test_a_confidence_column_is_read_with_a_note(tmp_path, out):
    path = dataset(tmp_path / "data", row="0 0.5 0.5 0.25 0.5 0.91\n")
    report = yolo2tfrecord(path, out, jobs=1)
    assert (report.boxes, report.counts) == (3, {}) and any("confidence" in note for note in report.notes)
    assert strictly(path).findings.errors == {"annotation-nonstandard": 3}


def test_names_may_start_with_numbers(tmp_path, out):
    yolo2tfrecord(yolo(tmp_path / "data", names="1 euro\n2 euro\n"), out, jobs=1)
    assert '"2 euro"' in (out / "label_map.pbtxt").read_text()


@pytest.mark.parametrize(
    "row", ["0,0.5,0.5,0.2,0.2", "# cats\n0 0.5 0.5 0.2 0.2", "0 0.5 0.5 0.2 0.2".encode("utf-16")]
)
def test_rows_that_only_we_can_read(tmp_path, row):
    assert strictly(dataset(tmp_path, odd=row)).findings.errors == {"annotation-nonstandard": 1}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"splits": "train: train/images\nvalid: val/images\n"}, "it has no `val`"),
        ({"splits": "train: /content/set/train/images\nval: val/images\n"}, "set it to train/images"),
        ({"description": "names: {0: cat, 2: dog}\n"}, "without a gap"),
        (
            {"description": "names: [cat]\nkpt_shape: [2, 3]\n", "row": POSE, "odd": POSE.replace("0.3", "1.3")},
            "over 1.01",
        ),
    ],
)
def test_what_only_ultralytics_minds(tmp_path, options, words):
    path = dataset(tmp_path, **options)
    assert audit(path, jobs=1).ok
    (finding,) = found(strictly(path), "trainer-cannot-read")
    assert words in finding.message and finding.severity == "error"


def test_a_misplaced_label_file_and_a_tiny_image(tmp_path):
    path = dataset(tmp_path)
    (tmp_path / "train/labels/a.txt").rename(tmp_path / "train/images/a.txt")
    put(tmp_path / "train/images/b.jpg", jpeg(size=(8, 40)))
    assert [finding.image for finding in found(strictly(path), "trainer-cannot-read")] == ["a.jpg", "b.jpg"]


def test_the_report_speaks_of_yolo(tmp_path):
    report = audit(dataset(tmp_path, empty="", odd="0 0.5 0.5 -0.2 0.2"), jobs=1)
    words = " ".join(line.text for line in text.render(report))
    assert (
        "SSD" not in words and "Ultralytics" in words and "line 1: [0.5, 0.5, -0.2, 0.2] has a negative width" in words
    )


def test_the_advised_repair_mends_a_row_in_pixels(tmp_path):
    advice = strictly(dataset(tmp_path / "data", odd="0 32 24 16 24\n", empty="", bare=None)).next_command
    cli(*shlex.split(advice)[1:], "--jobs", 1)
    report = strictly(tmp_path / "data-repaired")
    assert (report.counts, report.records, report.boxes) == ({"annotation-missing": 1}, 6, 4)
