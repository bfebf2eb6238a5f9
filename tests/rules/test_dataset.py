"""Rules and diagnoses that need more than one record."""

import base64
import functools
import shlex
import shutil
from types import SimpleNamespace

import pytest
import tensorflow as tf

from recordkit import audit
from tests.support.images import jpeg, noise, save
from tests.support.running import cli, found
from tests.support.shards import BOX, CORNERS, LABEL, TEXT, detection, sound, write
from tests.support.sources import Coco, put


def diagnoses(report):
    return [diagnosis.name for diagnosis in report.diagnoses]


def test_conflicts_name_each_record_of_the_minority(tmp_path):
    pairs = [(1, "cat"), (1, "cat"), (1, "cat"), (2, "dog"), (2, "dog"), (2, "dog"), (1, "dog"), (1, "dog"), (3, "cat")]
    records = [detection(n, labels=[label], more={TEXT: name}) for n, (label, name) in enumerate(pairs)]
    assert [f.record for f in found(audit(write(tmp_path / "a.tfrecord", records)), "label-conflict")] == [6, 7, 8]
    assert audit(write(tmp_path / "a.tfrecord", records[:6])).counts == {}


def test_a_gap_is_reported_once_and_not_where_the_label_map_has_it(tmp_path):
    write(tmp_path / "a.tfrecord", [detection(label, labels=[label]) for label in (1, 3, 6)])
    assert "2, 4, 5" in audit(tmp_path).findings[0].message and audit(tmp_path).counts == {"label-gap": 1}
    put(tmp_path / "label_map.pbtxt", "".join(f"item {{ id: {n} name: 'c{n}' }}" for n in (1, 3, 6, 7)))
    assert audit(tmp_path).counts == {}


@pytest.mark.parametrize(("other", "rule"), [("val.record", "split-leak"), ("train_2.record", "duplicate-image")])
def test_a_copy_in_another_split_is_a_leak(tmp_path, other, rule):
    write(tmp_path / "train.record", sound())
    write(tmp_path / other, sound(2, 105))
    assert audit(tmp_path).counts == {rule: 1}


def test_a_feature_that_changes_kind_in_any_example(tmp_path):
    records = [{"fare": 1.5, "tip": tf.train.Feature() if n % 2 else 1} for n in range(50)]
    assert audit(write(tmp_path / "a.tfrecord", records)).counts == {}
    records[0] = records[40] = {"fare": 2}
    assert [(f.rule, f.record) for f in audit(write(tmp_path / "a.tfrecord", records)).findings] == [
        ("wrong-type", 0),
        ("wrong-type", 40),
    ]


@pytest.mark.parametrize(
    ("schema", "record"),
    [
        ("classification", lambda n: {"image/encoded": jpeg(n), "image/class/label": n, BOX + "xmin": []}),
        ("tfds-classification", lambda n: {"image": save(noise(n, mode="L"), "PNG"), "label": n}),
        ("tfds", lambda n: {"image": jpeg(n), "objects/bbox": [0.1, 0.5, 0.2, 0.6], "objects/label": n}),
        ("other-classification", lambda n: {"image": jpeg(n), "class": n}),
        ("images", lambda n: {"image/encoded": jpeg(n), "caption": "a cat"}),
        ("example", lambda n: {"image": noise(n).tobytes(), "label": n}),
    ],
)
def test_other_schemas_raise_no_alarm(tmp_path, schema, record):
    report = audit(write(tmp_path / "a.tfrecord", map(record, range(4))))
    assert (report.details["schemas"], report.records, report.counts, report.diagnoses) == ([schema], 4, {}, [])


def test_a_shard_of_images_without_box_keys_is_judged_by_its_neighbours(tmp_path):
    write(tmp_path / "a-00000-of-00002", sound())
    write(tmp_path / "a-00001-of-00002", [detection(more=dict.fromkeys([LABEL, *(BOX + c for c in CORNERS)]))])
    assert audit(tmp_path).counts == {"no-boxes": 1}


@pytest.mark.parametrize(
    ("name", "record"),
    [
        ("pixels-for-fractions", lambda n: detection(n, boxes=[(8, 6, 40, 30)])),
        ("width-height-exchanged", lambda n: detection(n, boxes=[(8 / 48, 6 / 64, 60 / 48, 30 / 64)])),
        ("size-as-corners", lambda n: detection(n, boxes=[(0.6, 0.5, 0.3, 0.2)])),
        ("labels-from-zero", lambda n: detection(n, labels=[0])),
        ("images-as-text", lambda n: detection(n, image=base64.b64encode(jpeg(n)))),
        ("size-exchanged", lambda n: detection(n, more={"image/width": 48, "image/height": 64})),
        ("near-miss-keys", lambda n: detection(n, more={BOX + "xmin": None, BOX + "x_min": 0.1})),
    ],
)
def test_one_mistake_gets_one_diagnosis(tmp_path, name, record):
    assert diagnoses(audit(write(tmp_path / "a.tfrecord", [*sound(), *map(record, range(4))]))) == [name]


def test_stray_faults_get_no_diagnosis(tmp_path):
    strays = [
        detection(1, boxes=[(0.1, 0.1, 1.018, 0.5)]),
        detection(2, boxes=[(0.6, 0.1, 0.4, 0.5)]),
        detection(3, labels=[0]),
    ]
    report = audit(write(tmp_path / "a.tfrecord", [*sound(20), *strays]))
    assert (len(report.findings), report.diagnoses) == (3, [])


def test_faults_confined_to_one_shard(tmp_path):
    for shard in range(5):
        records = sound(5, 10 * shard) if shard else [detection(n, boxes=[]) for n in range(5)]
        write(tmp_path / f"a-0000{shard}-of-00005", records)
    (diagnosis,) = audit(tmp_path).diagnoses
    assert "1 of 5 files" in diagnosis.message and "a-00000-of-00005" in diagnosis.message


def test_the_diagnosis_comes_first_and_its_command_cures(tmp_path):
    write(tmp_path / "my shards" / "a.tfrecord", [detection(n, [(8, 6, 40, 30)], [n % 3]) for n in range(9)])
    lines = cli("audit", "my shards", status=1, cwd=tmp_path).stdout.splitlines()
    assert lines[0].startswith("Diagnosis: 9 of 9 boxes look like pixels")
    cli(*shlex.split(lines[-1])[2:], cwd=tmp_path)
    assert audit(tmp_path / "my shards-repaired").counts == {}


def test_last_batch_of_one(tmp_path):
    path = write(tmp_path / "train.tfrecord", [{"x": n} for n in range(3201)])
    assert "drop_last" in found(audit(path, batch_size=32), "last-batch-of-one")[0].message
    assert audit(path, batch_size=31).counts == audit(path, batch_size=1).counts == {}


def test_shared_memory(tmp_path, monkeypatch):
    path = write(tmp_path / "a.tfrecord", sound())
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(total=64 << 20))
    assert "--shm-size" in found(audit(path, batch_size=128, loader_workers=8), "shared-memory")[0].message
    assert audit(path, batch_size=128, loader_workers=7).counts == {}


def test_a_source_is_audited_as_it_lies(tmp_path):
    coco = Coco(tmp_path).add("a.tif", save(noise(), "TIFF")).add("b.jpg", segmentation=[])
    check = functools.partial(audit, ignore="annotation-incomplete")  # These annotations have no `area` or `iscrowd`.
    assert check(coco.save()).counts == {}
    assert check(coco.save(), trainer="odapi").counts == {"image-undecodable": 1}
    coco.add("c.jpg", id=0).add("d.jpg", boxes=()).add("e.jpg", segmentation=[[1, 1, 5, 5]]).save()
    assert check(tmp_path).counts == {"ids-from-zero": 1, "no-boxes": 1, "mask-invalid": 1}
