import json
import os
import pty
import shutil
import subprocess

import pytest

from recordkit.rules import catalog
from tests.support.running import COMMAND, SHAPES, TESTDATA, cli
from tests.support.shards import detection, write

FAULTY = TESTDATA / "faulty"


def report(*arguments, status=0):
    return json.loads(cli(*arguments, "--format", "json", status=status).stdout)


def test_json_lists_every_finding_with_its_place():
    result = report("audit", FAULTY, "--select", "boxes,label-zero", "--ignore", "box-inverted", status=1)
    assert (result["version"], result["records"], result["counts"]) == (1, 24, {"label-zero": 1, "no-boxes": 1})
    assert {"box-inverted", "image-damaged"} <= set(result["skipped_rules"])
    expected = {"rule": "no-boxes", "severity": "error", "record": 6, "image": "007.jpg", "image_id": "7", "box": None}
    assert expected.items() <= result["findings"][0].items()


def test_fail_on_and_fast():
    assert report("audit", FAULTY, "--select", "dataset")["counts"] == {"duplicate-image": 1}
    cli("audit", FAULTY, "--select", "dataset", "--fail-on", "warning", status=1)
    assert report("audit", FAULTY, "--fast", status=1)["skipped_rules"] == ["image-damaged"]


def test_a_refused_conversion_still_prints_its_report(out):
    result = report("coco2tfrecord", SHAPES, "-o", out, "--strict", status=1)
    assert (result["written"], result["refused"], result["counts"]) == (0, 1, {"no-boxes": 1})


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["audit", "absent"], "no such file"),
        (["audit", "absent*"], "no file matches"),
        (["audit", "."], "no TFRecord or RecordIO file"),
        (["audit", FAULTY, "--ignore", "no-box"], "Did you mean no-boxes"),
        (["audit", FAULTY, "--select", "no-boxes", "--ignore", "boxes"], "no rule to check"),
        (["audit", FAULTY, "--jobs", "0"], "at least 1"),
        (["coco2tfrecord", "absent.json", "-o", "out"], "absent.json"),
        (["coco2tfrecord", SHAPES, "-o", "out", "--name", "../up"], "file name"),
        (["coco2tfrecord", SHAPES, "-o", SHAPES], "is a file"),
        (["rules", "nothing"], "no rule"),
    ],
)
def test_wrong_usage_is_status_2(tmp_path, arguments, words):
    result = cli(*arguments, status=2, cwd=tmp_path)
    assert words in result.stderr and not result.stdout and not list(tmp_path.iterdir())


def test_text_shows_a_few_or_all_and_cannot_steer_the_terminal(tmp_path):
    path = write(
        tmp_path / "a", [detection(n, boxes=[], more={"image/filename": f"\x1b[2J\x9b\r{n}.jpg"}) for n in range(9)]
    )
    brief, full = (cli("audit", path, *flags, status=1).stdout for flags in ([], ["--all"]))
    assert (brief.count("has no boxes"), full.count("has no boxes"), "no-boxes (9)" in brief) == (5, 9, True)
    for text in (full, cli("show", path).stdout, cli("audit", path, "--format", "json", status=1).stdout):
        assert text.replace("\n", "").isprintable()


@pytest.mark.parametrize(("flags", "is_shown"), [([], True), (["--quiet"], False)])
def test_progress_shows_only_on_a_terminal(tmp_path, flags, is_shown):
    ours, theirs = pty.openpty()
    arguments = ["coco2tfrecord", SHAPES, "--overwrite", "-o", tmp_path, *flags]
    subprocess.run(
        [*COMMAND, *arguments], stderr=theirs, stdout=subprocess.DEVNULL, check=True, env=os.environ | {"TERM": "xterm"}
    )
    os.write(theirs, b".")
    assert (b"Writing shards" in os.read(ours, 4000)) == is_shown
    assert cli(*arguments).stderr == ""


def test_every_rule_is_listed_and_explained():
    rules = report("rules")["rules"]
    assert {rule["name"] for rule in rules} == {rule.name for rule in catalog.RULES} and all(
        rule["symptom"] and rule["fix"] for rule in rules
    )
    assert "random crop" in cli("rules", "no-boxes").stdout
    assert all(name in cli("rules").stdout for name in ("truncated-file", "shared-memory"))


def test_a_page_never_replaces_the_annotations_in_a_folder(tmp_path):
    shutil.copytree(SHAPES.parent, tmp_path / "data")
    annotations = tmp_path / "data" / SHAPES.name
    assert "one of the inputs" in cli("audit", tmp_path / "data", "--html", annotations, "--overwrite", status=2).stderr
    assert annotations.read_bytes() == SHAPES.read_bytes()
