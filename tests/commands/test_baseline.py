import json
import math
import random

import numpy as np
import pytest

from recordkit import RecordkitError, audit
from recordkit.tfds import DatasetWriter
from tests.support.images import jpeg
from tests.support.running import TESTDATA
from tests.support.shards import detection, sound, write
from tests.support.sources import Coco, put

INVERTED, FINE = (0.9, 0, 0.1, 1), (0.1, 0.1, 0.4, 0.4)


def saved(report, path, encoding="utf-8"):
    return put(path, json.dumps(report.to_dict()).encode(encoding))


def shuffled(folder, records, shards):
    records = random.Random(shards).sample(records, len(records))
    for shard in range(shards):
        write(folder / f"train-{shard:05}-of-{shards:05}.tfrecord", records[shard::shards])
    return folder


def fingerprints(path):
    return sorted((finding.rule, finding.fingerprint) for finding in audit(path, jobs=1).findings)


def faulty():
    copies = [detection(number, image=jpeg(100)) for number in (1, 2)]
    odd = [detection(3, boxes=[]), detection(4, image=jpeg(4, mode="L")), detection(5, labels=[3])]
    return [*sound(), *copies, *odd, detection(6, [FINE, INVERTED]), detection(7, more={"image/source_id": "4"})]


def table():
    return [{"id": number, "tokens": [1] * (3 if number in (7, 8) else 4)} for number in range(400)]


@pytest.mark.parametrize(("records", "rules"), [(faulty, 6), (table, 1)])
def test_fingerprints_survive_shuffling_resharding_and_moving(tmp_path, records, rules):
    first, *others = (fingerprints(shuffled(tmp_path / f"v{shards}", records(), shards)) for shards in (1, 2, 3))
    assert others == [first, first] and len(dict(first)) == rules


def test_fingerprints_survive_another_order_of_annotations(tmp_path):
    both = [Coco(tmp_path / name).add("odd.jpg", boxes=([1, 1, 9, 9], [5, 5, -2, 4])) for name in "ab"]
    for coco in both:
        coco.annotations.append(coco.annotations[0] | {"id": 50, "image_id": 99})
    both[1].annotations.reverse()
    both[1].images.reverse()
    assert fingerprints(both[0].save()) == fingerprints(both[1].save("new.json")) != []


def test_only_new_faults_fail_and_those_that_are_gone_are_counted(tmp_path):
    records = faulty()
    old = audit(shuffled(tmp_path / "v1", records, 1), jobs=1)
    baseline = saved(old, tmp_path / "baseline.json", "utf-16")
    same = audit(shuffled(tmp_path / "v2", [*records, *sound(3, 200)], 2), baseline=baseline, fail_on="warning", jobs=1)
    assert same.ok and not same.findings and not same.next_command and "No new errors" in str(same)
    assert same.details["baseline"]["accepted"] == len(old.findings)

    records[-2:] = detection(6, [(0.8, 0, 0.2, 1), FINE]), detection(8, image=jpeg(100))
    for accepting in (baseline, saved(same, tmp_path / "next.json")):
        new = audit(shuffled(tmp_path / "v3", records, 3), baseline=accepting, jobs=1)
        assert not new.ok and new.counts == {"box-inverted": 1, "duplicate-image": 1}
        assert f"accepts {len(old.findings) - 2} findings. 2 that it lists are gone." in str(new)
    assert audit(tmp_path / "v3", baseline=baseline, select="no-boxes", jobs=1).details["baseline"]["gone"] == 0


def test_the_same_fault_in_another_row_of_a_table_is_new(tmp_path):
    rows = table()
    baseline = saved(audit(write(tmp_path / "a.tfrecord", rows), jobs=1), tmp_path / "baseline.json")
    rows[8]["tokens"], rows[9]["tokens"] = rows[9]["tokens"], rows[8]["tokens"]
    report = audit(write(tmp_path / "a.tfrecord", rows), baseline=baseline, jobs=1)
    assert [finding.record for finding in report.findings] == [9] and report.details["baseline"]["gone"] == 1


def robot(folder, faulty):
    """The first records have a black camera, which is a fault that most records may share."""
    with DatasetWriter(folder, "robot") as writer:
        for number in range(12):
            frame = np.random.default_rng(number).integers(1 if number < faulty else 256, size=(8, 8, 3), dtype="uint8")
            writer.write({"steps": [{"image": frame}] * 2, "id": number})
    return folder


@pytest.mark.parametrize("odd", [{"x": [math.nan]}, {"x": [-math.inf]}, {"x": [0.5, 0.5]}, {}])
def test_a_finding_about_many_records_accepts_no_more_of_them_and_no_other_feature(tmp_path, odd):
    def audited(faulty, shards, y=0.5, **options):
        rows = [{"id": n, "y": [y if n < 500 else 0.5], **(odd if n < faulty else {"x": [0.5]})} for n in range(2000)]
        return audit(shuffled(tmp_path / f"v{shards}", rows, shards), jobs=1, **options)

    old = audited(30, 1)
    baseline = saved(old, tmp_path / "baseline.json")
    assert [finding.fingerprint[16:] for finding in old.findings] == ["*30"]
    assert not audited(30, 2, baseline=baseline).findings
    assert audited(31, 3, baseline=baseline).counts == old.counts
    (new,) = audited(30, 4, math.inf, baseline=baseline).findings
    assert new.message.startswith("y holds an infinity in 500 records")
    fewer = audited(28, 5, baseline=baseline)
    assert not fewer.findings and fewer.details["baseline"]["gone"] == 0
    assert audited(29, 6, baseline=saved(fewer, tmp_path / "next.json")).counts == old.counts


def test_a_fault_that_most_records_share_is_new_in_more_of_them(tmp_path):
    baseline = saved(audit(robot(tmp_path / "old", 9), jobs=1), tmp_path / "baseline.json")
    counts = [audit(robot(tmp_path / f"v{n}", n), baseline=baseline, jobs=1).counts for n in (8, 10, 12)]
    assert counts == [{}, {"image-blank": 1}, {"image-blank": 1}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("No errors", "is no JSON report"),
        ('{"command": "info", "findings": []}', "not the report of an audit"),
        ((TESTDATA / "v2/audit.json").read_text(), "without fingerprints"),
    ],
    ids=["empty", "text", "info", "release"],
)
def test_what_is_no_baseline_is_refused(tmp_path, content, message):
    with pytest.raises(RecordkitError, match=message):
        audit(TESTDATA / "faulty", baseline=put(tmp_path / "baseline.json", content))
