import json
import random
import re
from collections import Counter

import pytest

from recordkit import convert, diff
from tests.model import forms
from tests.model.truth import BANDS, Example, Thing, Truth
from tests.support import packs, shards
from tests.support.images import jpeg
from tests.support.running import SHAPES, cli
from tests.support.sources import Coco, put

CLASSES = ["cat", "dog", "tv"]
TASKS_AND_FORMS = [(task, form) for task, own in forms.FORMS.items() for form in own]


def label(task, number):
    name = CLASSES[number % 3]
    if task == "detection":
        return Thing(name, (2, 2, 20 + number, 14)), Thing("dog", (30, 16, 50, 30))
    return name if task == "classification" else ("background", name, *["dog"] * (BANDS - 2))


def truth_of(task, examples):
    return Truth(task, ["background"] * (task == "segmentation") + CLASSES, [], examples)


def examples_of(task):
    return [Example(number, "val" if number > 11 else "train", label(task, number)) for number in range(18)]


def kinds(report):
    return Counter((change["kind"], change["what"] or change["after"]) for change in report.details["changes"])


def compared(*paths, **options):
    return diff(*paths, jobs=1, **options)


@pytest.mark.parametrize(("task", "form"), TASKS_AND_FORMS)
def test_changes_planted_in_a_shuffled_copy_are_found_and_nothing_else(tmp_path, task, form):
    old = examples_of(task)
    first = forms.FORMS[task][0](tmp_path / "a", truth_of(task, old))
    new = random.Random(0).sample(old, len(old))
    same = compared(first, form(tmp_path / "same", truth_of(task, new)))
    assert same.ok and same.details["summary"] == {"added": 0, "removed": 0, "changed": 0, "same": 18}

    edits = {1: None, 2: old[2]._replace(split="val"), 3: old[3]._replace(label=label(task, 4))}
    expected = {("removed", "train"): 1, ("added", "val"): 1, ("split", "val"): 1}
    if task == "detection":
        things = [example.label for example in old]
        edits[3] = old[3]._replace(label=(things[3][1], things[3][0]._replace(name="tv")))
        edits[4] = old[4]._replace(label=(things[4][0]._replace(box=(3, 2, 24, 14)), things[4][1]))
        edits[6] = old[6]._replace(label=(things[6][1], Thing("tv", (40, 2, 60, 10))))
        expected |= {("object-relabelled", "tv"): 1, ("object-moved", "dog"): 1}
        expected |= {("object-removed", "cat"): 1, ("object-added", "tv"): 1}
    else:
        expected[("relabelled", "dog") if task == "classification" else ("mask", "pixels")] = 1
    new = [*filter(None, (edits.get(example.number, example) for example in new)), Example(40, "val", label(task, 1))]
    report = compared(first, form(tmp_path / "b", truth_of(task, new)))
    assert kinds(report) == expected and not report.ok
    assert report.details["summary"] == {"added": 1, "removed": 1, "changed": len(edits) - 1, "same": 18 - len(edits)}


@pytest.mark.parametrize(
    ("task", "noun"), [("detection", "object"), ("classification", "record"), ("segmentation", "record")]
)
def test_a_renamed_class_is_said_once(tmp_path, task, noun):
    truth = truth_of(task, examples_of(task))
    first, second = (forms.tfrecord(tmp_path / name, truth) for name in "ab")
    names = next(path for path in second.iterdir() if path.name.startswith("label"))
    names.write_text(names.read_text().replace("tv", "monitor"))
    report = compared(first, second)
    assert f"`tv` is now `monitor` in 6 {noun}s" in str(report) and len(report.details["changes"]) == 1
    assert report.details["summary"]["changed"] == 6


def test_boxes_count_as_equal_to_half_a_pixel_and_pictures_are_matched_by_name(tmp_path):
    first, second = Coco(tmp_path / "a"), Coco(tmp_path / "b")
    second.annotations[0]["bbox"], second.annotations[1]["bbox"] = [10.4, 10, 20, 20], [10.7, 10, 20, 20]
    second.annotations[2]["iscrowd"] = 1
    second.annotations[3]["segmentation"] = [[10, 10, 30, 10, 10, 30]]
    put(tmp_path / "b/images/sound4.jpg", jpeg(99))
    (tmp_path / "b/images/sound5.jpg").unlink()
    found = [(c["name"], c["kind"], c["what"]) for c in compared(first.save(), second.save()).details["changes"]]
    assert sorted(found) == [
        ("sound1.jpg", "object-moved", "cat"),
        ("sound2.jpg", "object-changed", "crowd flags"),
        ("sound3.jpg", "object-changed", "masks"),
        ("sound4.jpg", "picture", "other bytes"),
        ("sound5.jpg", "picture", "missing in B"),
    ]


def test_what_only_one_side_has_is_said_and_is_no_difference(tmp_path, tmp_path_factory):
    source = Coco(tmp_path / "a").save()
    for name, masks in (("bare", False), ("masked", True)):
        convert(source, tmp_path / name, masks=masks, jobs=1)
        report = compared(source, tmp_path / name)
        assert report.ok and report.not_checked == ([] if masks else ["masks (6), which only A has."])
    elsewhere = (tmp_path / "a/images").rename(tmp_path_factory.mktemp("far") / "away")
    assert "pictures (6), which only B has." in compared(source, tmp_path / "masked").not_checked
    assert "both lack, of 6 records" in compared(source, source).not_checked[0]
    assert not compared(source, tmp_path / "masked", images=elsewhere).not_checked


def test_copies_of_one_picture_are_paired_by_their_labels(tmp_path):
    records = [(key, key % 5, jpeg(key % 2)) for key in range(20)]
    shuffled = [(key, label, image) for key, (_, label, image) in enumerate(records[:0:-1])]
    report = compared(packs.write(tmp_path / "a", records), packs.write(tmp_path / "b", shuffled))
    assert report.details["summary"] == {"added": 0, "removed": 1, "changed": 0, "same": 19}
    assert report.details["changes"][0]["a"].endswith(("train.rec#0", "train.rec#10"))


def test_plain_examples_are_matched_by_content_and_then_by_their_id(tmp_path):
    rows = [{"id": number, "score": number / 2, "tokens": list(range(number, 40))} for number in range(9)]
    first = shards.write(tmp_path / "a.tfrecord", rows)
    edited = [rows[0] | {"score": 7.5}, *rows[:1:-1], rows[1] | {"id": 20}]
    report = compared(first, shards.write(tmp_path / "b.tfrecord.gz", edited, "GZIP"))
    assert report.details["summary"] == {"added": 1, "removed": 1, "changed": 1, "same": 7}
    assert "b.tfrecord.gz#0 (id 0): `score` [0.0] -> [7.5]" in str(report)
    nameless = [row | {"id": None} for row in rows]
    wider = shards.write(tmp_path / "d.tfrecord", [row | {"weight": 1.0} for row in nameless[::-1]])
    assert kinds(compared(shards.write(tmp_path / "c.tfrecord", nameless), wider)) == {("feature", "`weight` added"): 9}


@pytest.mark.parametrize(
    "harm", [lambda data: data[:-9], lambda data: data[:-50] + bytes([data[-50] ^ 1]) + data[-49:]]
)
def test_damaged_records_are_named_and_never_taken_for_removed_or_added(tmp_path, harm):
    whole = shards.write(tmp_path / "a/train.tfrecord", shards.sound())
    damaged = put(tmp_path / "b/train.tfrecord", harm(whole.read_bytes()))
    for paths in ((whole, damaged), (damaged, whole), (damaged, damaged)):
        report = compared(*paths)
        assert report.details["summary"] == {"added": 0, "removed": 0, "changed": 0, "same": 5} and not report.ok
        assert {finding.address for finding in report.findings} == {f"{damaged}#5"}
        assert [change["kind"] for change in report.details["changes"]] == ["unmatched"] * (whole in paths)


def test_a_file_that_was_cut_between_two_records_is_damaged_too(tmp_path):
    whole, cut = (packs.write(tmp_path / name, packs.plain(range(4))) for name in "ab")
    cut.write_bytes(whole.read_bytes()[: int(cut.with_suffix(".idx").read_text().split()[-1])])
    convert(whole, tmp_path / "shards", to="tfrecord", jobs=1)
    shard = next((tmp_path / "shards").glob("*.tfrecord"))
    shards.write(shard, shards.payloads(shard)[:3])
    for path, rule in ((cut, "bad-index"), (shard.parent, "manifest-mismatch")):
        report = compared(whole, path)
        assert report.counts == {rule: 1} and kinds(report) == {("unmatched", "only in A"): 1}


def test_an_unreadable_label_file_does_not_remove_its_objects(tmp_path):
    truth = truth_of("detection", examples_of("detection"))
    first, second = (forms.voc(tmp_path / name, truth) for name in "ab")
    put(second / "train/p0_0.xml", "<annotation><object>")
    report = compared(first, second)
    assert report.counts == {"annotation-unreadable": 1} and not report.details["summary"]["removed"]
    assert {change["kind"] for change in report.details["changes"]} <= {"unmatched"}


def test_the_command_gives_a_status_json_and_a_page(tmp_path):
    assert cli("diff", SHAPES, SHAPES).stdout.startswith("No differences in 24 records.")
    first, second = Coco(tmp_path / "a"), Coco(tmp_path / "b", categories=((1, "<b>"), (2, "dog")))
    second.annotations[0]["bbox"] = [14, 10, 20, 20]
    page = tmp_path / "page.html"
    report = json.loads(cli("diff", first.save(), second.save(), "--format", "json", "--html", page, status=1).stdout)
    assert report["summary"] == {"added": 0, "removed": 0, "changed": 4, "same": 2}
    assert report["changes"] == compared(first.save(), second.save()).to_dict()["changes"]
    assert report["changes"][1]["b"] == f"{tmp_path}/b/images/sound0.jpg:0"
    assert re.findall(r'<img alt="([^"]*)', page.read_text()) == ["Before: sound0.jpg", "After: sound0.jpg"]
    assert "<code>&lt;b&gt;</code>" in page.read_text()


@pytest.mark.parametrize("target", ["tfrecord", "rec", "coco", "voc", "yolo"])
@pytest.mark.parametrize(
    "name", ["coco/labelme2coco", "coco/toyexample", "voc/dooble_faults", "voc/bccd", "tfrecord/slim_ssd"]
)
def test_a_conversion_of_public_data_differs_only_as_it_reported(corpus, out, name, target):
    done = convert(corpus / name, out, to=target, fast=True, jobs=1)
    actions = Counter(finding.action for finding in done.findings)
    covered = re.search(r"cover some or all of (\d+)", " ".join(done.notes))
    expected = {"removed": done.refused, "object-removed": actions["dropped"], "picture": actions["changed"]}
    expected["object-changed"] = int(covered[1]) if covered else 0
    assert Counter(change["kind"] for change in compared(corpus / name, out).details["changes"]) == +Counter(expected)


@pytest.mark.parametrize("target", ["coco", "parquet", "yolo", "tfrecord"])
def test_masks_that_were_scaled_with_their_picture_are_the_same(out, target):
    convert(SHAPES, out, to=target, keep_empty=True, masks=True, max_side=100, jobs=1)
    assert kinds(compared(SHAPES, out)) == {("picture", "another size"): 24}


@pytest.mark.parametrize("target", ["coco", "yolo"])
def test_a_box_that_stands_in_for_a_mask_is_no_change(tmp_path, out, target):
    source = Coco(tmp_path / "a").add("plain.jpg", boxes=[[3.3, 4.1, 20.5, 17.7]], segmentation=[])
    convert(source.save(), out, to=target, masks=True, jobs=1)
    assert compared(tmp_path / "a", out).ok
    source.annotations[0]["segmentation"] = []
    assert kinds(compared(source.save(), out)) == {("object-changed", "masks"): 1}
