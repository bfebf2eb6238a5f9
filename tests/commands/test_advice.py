"""The command that a report prints runs, publishes something, and lessens the fault."""

import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from recordkit import audit, convert, info, show
from recordkit.reports.overlays import _draw_box
from tests.rules.test_every_rule_fires import OTHER_TRIGGERS, TRIGGERS
from tests.support.advice import follow
from tests.support.images import jpeg, noise, save
from tests.support.running import SHAPES, TESTDATA
from tests.support.shards import detection, sound, write
from tests.support.sources import Coco, put, voc, voc_object, yolo

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"


def without_categories(folder):
    coco = Coco(folder)
    coco.categories = []
    coco.save()


def pointers(count):
    return lambda folder: [put(path, POINTER) for path in sorted(voc(folder, 12).glob("*.jpg"))[:count]]


def unknown_class(count):
    return lambda folder: yolo(folder, sound=8 - count, **{f"odd{n}": "15 0.5 0.5 0.2 0.2" for n in range(count)})


FAULTY = {
    **TRIGGERS,
    **OTHER_TRIGGERS,
    **{f"class 15 in {count}": unknown_class(count) for count in (1, 5, 8)},
    **{f"{count} pointers": pointers(count) for count in (1, 6, 12)},
    "no categories": without_categories,
    "only backgrounds": lambda folder: yolo(folder, sound=0, a="", b=""),
    "only empty records": lambda folder: write(folder / "a.tfrecord", [detection(boxes=[])]),
    "many undecodable": lambda folder: write(folder / "a", sound() + [detection(n, image=b"?") for n in range(6)]),
    "one split unreadable": lambda folder: (
        Coco(folder).add("odd.jpg", boxes=[]).save("instances_train.json"),
        put(folder / "instances_val.json", '{"images": [], "annotations": [{'),
    ),
    "the sample shards": lambda folder: folder.symlink_to(TESTDATA / "faulty"),
}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RECORDKIT_MAX_RECORD_MB", "256")


@pytest.mark.parametrize("name", FAULTY)
def test_advice_publishes_and_lessens_the_fault(name, tmp_path):
    options = FAULTY[name](tmp_path / "data")
    options = options if isinstance(options, dict) else {}
    before = audit("data", jobs=1, **options)
    advised = {before.next_command, before.details.get("repair_command"), *(d.command for d in before.diagnoses)}
    for command in filter(None, advised):
        follow(command)
        words = shlex.split(command)
        output = words[words.index("-o") + 1] if "-o" in words else "data"
        after = audit(output, jobs=1, **({} if "2tfrecord" in command else options))
        assert after.records and after.findings.total("error") < before.findings.total("error"), command


@pytest.mark.parametrize(("name", "is_advised"), [("class 15 in 1", True), ("class 15 in 8", False)])
def test_a_command_is_withheld_only_where_it_would_fail(name, is_advised, tmp_path):
    FAULTY[name](tmp_path / "data")
    report = audit("data", jobs=1)
    assert bool(report.next_command) == is_advised != any("nothing is left" in note for note in report.notes)


def test_advice_keeps_what_the_user_accepts_and_replaces_nothing(tmp_path):
    voc(tmp_path / "data", empty="", odd=voc_object() + voc_object(box=(9, 9, 9, 9)))
    for output in ("shards", "shards-2"):
        assert follow(audit("data", ignore="no-boxes", jobs=1).next_command) == 0
        assert audit(output, jobs=1).records == 8


@pytest.mark.parametrize("output", ["-out", "two\nlines", "it's 100% \x1b$HOME"])
def test_the_printed_command_runs_in_a_shell(output):
    line = str(convert(SHAPES, output, limit=2, jobs=1)).splitlines()[-1]
    script = f'recordkit() {{ {shlex.quote(sys.executable)} -m recordkit "$@"; }}; {line.removeprefix("Next: ")}'
    assert "in 2 records" in subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("mark", ["Unspecified", "true", "1.0"])
def test_a_flag_that_is_no_whole_number_is_a_warning(mark):
    report = audit(voc(Path("data"), odd=voc_object(more=f"<difficult>{mark}</difficult>")), jobs=1)
    assert (report.ok, report.counts) == (True, {"annotation-nonstandard": 1})


def test_show_looks_for_near_duplicates_when_asked_for_that_rule():
    photo = noise(size=(8, 6)).resize((160, 120), Image.Resampling.BICUBIC)
    put(Path("data/cat/a.jpg"), save(photo))
    put(Path("data/dog/b.jpg"), jpeg())
    put(Path("data/cat/c.jpg"), save(photo.resize((80, 60))))
    assert show("data", rule="near-duplicate", jobs=1).width


def test_show_advises_no_limit_that_it_refuses():
    write("a.tfrecord", [detection(image=jpeg(size=(4, 4)))] * 601)
    with pytest.warns(UserWarning, match="More records match; `recordkit view`"):
        show("a.tfrecord", class_name="1", limit=600)


def test_a_tiny_box_is_drawn_tiny_inside_a_ring():
    from PIL import ImageDraw

    image = Image.new("RGB", (100, 100))
    _draw_box(ImageDraw.Draw(image), (0.5, 0.5, 0.515, 0.515), image.size, (255, 255, 255), 2)
    assert np.flatnonzero(np.asarray(image)[50, :, 0]).tolist() == [43, 50, 51, 58]


@pytest.mark.parametrize("keys", [("image/encoded", "image/segmentation/class/encoded"), ("image", "mask")])
def test_info_gives_the_sizes_of_segmentation_shards(keys):
    pairs = ((jpeg(size=size), save(Image.new("L", size), "PNG")) for size in ((64, 48), (80, 60)))
    text = str(info(write("a.tfrecord", [dict(zip(keys, pair, strict=True)) for pair in pairs]), jobs=1))
    assert "64x48 to 80x60" in text
