"""Each rule can be selected and then fires, and an audit counts what it really examined.

A module of this folder that has a dict `TRIGGERS` adds its own. For each rule's name, it gives a function that lays
out faulty data in a folder, and returns the keywords of the audit, if it needs any.
"""

import importlib
import math
import os
from pathlib import Path

import pytest

from recordkit import audit, coco2tfrecord
from recordkit.rules.catalog import RULES
from tests.support import packs
from tests.support.images import jpeg, noise, save
from tests.support.running import SHAPES, TESTDATA, cli
from tests.support.shards import BOX, LABEL, TEXT, detection, sound, write
from tests.support.sources import Coco, put, voc, voc_xml, yolo

POINT = "image/object/keypoint/"


def record(options=None, **changes):
    def lay(folder):
        write(folder / "a.tfrecord", [*sound(), detection(**changes)])
        return options

    return lay


def file(content):
    return lambda folder: put(folder / "a.tfrecord", content(write(folder / "a.tfrecord", sound()).read_bytes()))


def coco(**fields):
    return lambda folder: Coco(folder).add("odd.jpg", **fields).save()


def splits(val):
    return lambda folder: (
        write(folder / "train.record", [*sound(), detection(labels=[2])]),
        write(folder / "val.record", val),
    )


def cut_between_records(folder):
    coco2tfrecord(SHAPES, folder)
    write(next(folder.glob("*.tfrecord")), sound())


def too_large(folder):
    write(folder / "a.tfrecord", [bytes(2 << 20)])
    os.environ["RECORDKIT_MAX_RECORD_MB"] = "1"


TRIGGERS = {
    "truncated-file": file(lambda data: data[:-5]),
    "corrupt-record": file(lambda data: data[:99] + b"oops" + data[103:]),
    "not-a-record-file": file(lambda data: b"<html>"),
    "empty-file": file(lambda data: b""),
    "missing-shard": lambda folder: write(folder / "a-00000-of-00002", sound()),
    "record-too-large": too_large,
    "manifest-mismatch": cut_between_records,
    "bad-index": lambda folder: put(packs.write(folder, packs.plain([0, 1])).with_suffix(".idx"), "0\t4\n"),
    "header-lookalike": lambda folder: packs.write(folder, packs.plain([[0, 1], [1, 1]])),
    "unparsable-record": lambda folder: write(folder / "a.tfrecord", [*sound(), b"\xff"]),
    "missing-feature": record(more={"image/encoded": None}),
    "wrong-type": record(more={LABEL: 1.5}),
    "length-mismatch": record(more={BOX + "xmin": [0.1, 0.2]}),
    "image-missing": record(image=b""),
    "image-undecodable": record(image=b"no image"),
    "image-damaged": record(image=jpeg()[:1200] + b"\xff\xd9"),
    "image-format-mismatch": record(image=save(noise(), "PNG")),
    "image-size-mismatch": record(image=jpeg(size=(32, 32))),
    "image-rotated": record(image=jpeg(orientation=3)),
    "image-oversized": lambda folder: write(folder / "a", [{"image/encoded": save(noise().resize((4000, 2100)))}]),
    "image-not-rgb": record(image=jpeg(mode="L")),
    "no-boxes": record(boxes=[]),
    "box-not-finite": record(boxes=[(0, 0, math.nan, 1)]),
    "box-inverted": record(boxes=[(0.9, 0, 0.1, 1)]),
    "box-zero-area": record(boxes=[(0.5, 0, 0.5, 1)]),
    "box-out-of-bounds": record(boxes=[(0, 0, 1.5, 1)]),
    "box-duplicate": record(boxes=[(0, 0, 1, 1)] * 2),
    "box-rotated": coco(attributes={"rotation": 30}),
    "mask-invalid": record(more={"image/object/mask": b"no mask"}),
    "keypoints-invalid": record(more={POINT + "x": math.nan, POINT + "y": 0.5, POINT + "visibility": 2}),
    "label-zero": record(labels=[0]),
    "label-unknown": record(labels=[-3]),
    "label-conflict": lambda folder: write(folder / "a", [detection(n, more={TEXT: "aab"[n]}) for n in range(3)]),
    "label-gap": record(labels=[3]),
    "duplicate-image": record(image=jpeg(100)),
    "duplicate-id": record(more={"image/source_id": "101"}),
    "split-leak": splits(sound(1)),
    "class-not-in-val": splits(sound(1, 200)),
    "annotation-unreadable": coco(bbox="wide"),
    "annotation-orphan": coco(image_id=99),
    "annotation-missing": lambda folder: yolo(folder, bare=None),
    "annotation-misnamed": lambda folder: put(voc(folder) / "sound0.xml", voc_xml("sound1.jpg")),
    "annotation-shared": lambda folder: put(yolo(folder) / "images/sound0.jpeg", jpeg(77)),
    "class-unnamed": lambda folder: Coco(folder, categories=[(1, None)]).save(),
    "split-missing": lambda folder: put(yolo(folder, names="") / "data.yaml", "train: images\nval: gone\nnames: [a]"),
    "ids-from-zero": coco(id=0),
    "source-id-not-numeric": record({"trainer": "garden"}, more={"image/source_id": "a.jpg"}),
    "source-id-too-large": record({"trainer": "efficientdet"}, more={"image/source_id": "20000000"}),
    "too-many-boxes": record({"trainer": "efficientdet"}, boxes=[(0, 0, 1, 1)] * 100),
    "last-batch-of-one": record({"batch_size": 6}),
    "shared-memory": record({"batch_size": 10**9}),
}
OTHER_TRIGGERS = {
    name: trigger
    for path in sorted(Path(__file__).parent.glob("test_*.py"))
    if path != Path(__file__) and "TRIGGERS" in path.read_text("utf-8")
    for name, trigger in importlib.import_module(f"tests.rules.{path.stem}").TRIGGERS.items()
}


@pytest.mark.parametrize("name", [rule.name for rule in RULES])
def test_the_rule_fires_when_it_alone_is_selected(name, out, monkeypatch):
    monkeypatch.setenv("RECORDKIT_MAX_RECORD_MB", "256")
    options = (TRIGGERS | OTHER_TRIGGERS)[name](out)
    report = audit(out, select=name, jobs=1, **(options if isinstance(options, dict) else {}))
    assert set(report.counts) == {name} and set(report.checked) <= {name}


def test_checked_counts_the_records_that_each_rule_examined(out):
    write(out / "a.tfrecord", [*sound(), detection(boxes=[]), detection(1, image=b"")])
    checked = audit(out).checked
    assert [checked[name] for name in ("corrupt-record", "no-boxes", "box-inverted", "image-damaged")] == [8, 8, 7, 7]
    assert not {"mask-invalid", "keypoints-invalid", "bad-index", "split-leak", "annotation-missing"} & set(checked)


def test_what_was_not_checked_is_said_and_never_claimed():
    report = audit(TESTDATA / "v1/shards", ignore="duplicate-image,split-leak", fast=True)
    assert not {"duplicate-image", "split-leak", "image-damaged"} & set(report.checked)
    assert all(
        words in " ".join(report.not_checked) for words in ("duplicate-image, split-leak", "--fast", "--trainer")
    )
    printed = cli("audit", TESTDATA / "v1/shards", "--ignore", "dataset", "--all").stdout
    checked, not_checked = printed.split("Not checked")
    assert "box-inverted" in checked and "duplicate-image" not in checked and "duplicate-image" in not_checked


def test_a_passing_audit_is_short_and_still_says_what_it_did_not_see():
    full, fast = (audit(TESTDATA / "mxnet/faces", fast=fast) for fast in (False, True))
    reading, verdict, rules = str(full).splitlines()
    assert reading.startswith("Read ") and verdict.startswith("No errors")
    assert rules.startswith(f"{len(full.checked)} rules ran.") and "--batch-size" in " ".join(full.not_checked)
    assert str(fast).splitlines()[3].startswith("Not checked: Images were not decoded") and "Note" not in str(fast)
