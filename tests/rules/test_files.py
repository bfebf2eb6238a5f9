import shutil
import zlib

import pytest

from recordkit import audit, coco2tfrecord, repair
from recordkit.sources import parts
from tests.support import packs
from tests.support.running import SHAPES, TESTDATA, cli, found
from tests.support.shards import detection, example, payloads, sound, write
from tests.support.sources import put

RECORDS = [example(record) for record in sound(3)]
SECOND = len(RECORDS[0]) + 16


def flipped(data, position):
    return data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


@pytest.mark.parametrize(
    ("compression", "damage", "rule", "records"),
    [
        ("", lambda data: data[: SECOND + 100], "truncated-file", 1),
        ("", lambda data: data[: SECOND + 5], "truncated-file", 1),
        ("GZIP", lambda data: data[:-8], "truncated-file", 3),
        ("GZIP", lambda data: data[: len(data) // 2], "truncated-file", 1),
        ("GZIP", lambda data: flipped(data, len(data) - 6), "corrupt-record", 3),
        ("GZIP", lambda data: data + bytes(64), "corrupt-record", 3),
        ("ZLIB", lambda data: data + zlib.compress(b""), "corrupt-record", 3),
        ("", lambda data: data + bytes(64), "corrupt-record", 3),
        ("", lambda data: flipped(data, 0), "corrupt-record", 2),
        ("", lambda data: b"", "empty-file", 0),
        ("", lambda data: b"<!DOCTYPE html><html>404", "not-a-record-file", 0),
    ],
)
def test_damage_to_a_shard(tmp_path, compression, damage, rule, records):
    path = write(tmp_path / "a.tfrecord", RECORDS, compression)
    assert audit(path).counts == {}
    report = audit(put(path, damage(path.read_bytes())))
    assert (report.counts, report.records) == ({rule: 1}, records)


@pytest.mark.parametrize("position", [1, 9, 500])
def test_a_flipped_bit_costs_one_record(tmp_path, out, position):
    path = write(tmp_path / "a.tfrecord", RECORDS)
    report = audit(put(path, flipped(path.read_bytes(), SECOND + position)))
    assert (report.records, [(f.rule, f.record, f.offset) for f in report.findings]) == (
        2,
        [("corrupt-record", 1, SECOND)],
    )
    repair(path, out)
    assert payloads(out / "a.tfrecord") == [RECORDS[0], RECORDS[2]]


def test_content_decides_and_side_files_are_no_shards(tmp_path):
    write(tmp_path / "nameless", RECORDS, "GZIP")
    for name in ("property", "a.lst", "lfw.bin", "LICENSE", "._b.tfrecord"):
        put(tmp_path / name, "text")
    put(tmp_path / "b.tfrecord", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n")
    report = audit(tmp_path)
    assert (report.records, report.counts) == (3, {"not-a-record-file": 1})
    assert "Git LFS" in report.findings[0].message


def test_a_missing_shard_is_seen_in_a_folder_and_by_count_but_not_in_a_choice(tmp_path):
    for shard in (0, 2):
        write(tmp_path / f"a-0000{shard}-of-00003.tfrecord", sound(1, shard))
    for whole in (tmp_path, tmp_path / "a@3"):
        assert [(f.rule, f.file) for f in audit(whole).findings] == [
            ("missing-shard", str(tmp_path / "a-00001-of-00003.tfrecord"))
        ]
    assert audit(tmp_path / "a-00000-*").counts == {}


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (lambda path: write(path, payloads(path)[:-1]), "manifest-mismatch"),
        (lambda path: write(path, payloads(path)[::-1]), "manifest-mismatch"),
        (lambda path: write(path.with_name("train-00000-of-00001.tfrecord"), [detection(99)]), "manifest-mismatch"),
        (lambda path: put(path.with_name("recordkit.json"), "{"), "manifest-mismatch"),
        (lambda path: put(path, path.read_bytes()[:-1]), "truncated-file"),
        (lambda path: path.unlink(), "missing-shard"),
    ],
)
def test_the_manifest_shows_what_the_framing_cannot(out, change, rule):
    coco2tfrecord(SHAPES, out, shards=2)
    assert audit(out).counts == {}
    change(out / "train-00001-of-00002.tfrecord")
    assert audit(out).counts == {rule: 1}


@pytest.mark.parametrize("span", [700, 3001, 20_000])
def test_ranges_add_up_to_one_scan(tmp_path, monkeypatch, span):
    inner = write(tmp_path / "inner", RECORDS).read_bytes()
    records = [
        detection(n % 17, boxes=[] if n % 5 == 0 else [(0, 0, 1, 1)], more={"shard": inner * (n % 3 == 0)})
        for n in range(30)
    ]
    path = write(tmp_path / "a.tfrecord", records)
    put(path, flipped(flipped(path.read_bytes(), 30_000), 90_000)[:-10])
    whole = audit(path, jobs=1)
    monkeypatch.setattr(parts, "SMALLEST_RANGE", span)
    split = audit(path, jobs=2)
    assert (split.records, list(split.findings)) == (whole.records, list(whole.findings))
    assert [f.record for f in found(whole, "no-boxes")][-2:] == [20, 25]


@pytest.mark.parametrize("layout", ["faces", "plain"])
def test_mxnets_packs_are_clean(layout):
    assert audit(TESTDATA / "mxnet" / layout).counts == {}


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        (lambda rec, idx: put(idx, idx.read_text().replace("2\t", "1\t", 1)), "bad-index"),
        (lambda rec, idx: put(idx, idx.read_text().replace("1\t0", "1\t8", 1)), "bad-index"),
        (lambda rec, idx: put(idx, idx.read_text().partition("\n")[2]), "bad-index"),
        (lambda rec, idx: put(idx, "1\t0\nnonsense\n"), "bad-index"),
        (lambda rec, idx: put(rec, rec.read_bytes()[:-100]), "truncated-file"),
        (lambda rec, idx: put(rec, rec.read_bytes()[:-40]), "truncated-file"),
        (lambda rec, idx: put(rec, flipped(rec.read_bytes(), 0)), "corrupt-record"),
        (lambda rec, idx: put(rec, flipped(rec.read_bytes(), 6)), "corrupt-record"),
        (lambda rec, idx: put(rec.with_name("property"), "3,48,64"), "manifest-mismatch"),
        (lambda rec, idx: packs.write(rec.parent, [*packs.insightface()[:4], (0, [4, 5], b"")]), "bad-index"),
        (lambda rec, idx: packs.write(rec.parent, [*packs.insightface()[:5], (5, [1, 4], b"")]), "bad-index"),
    ],
)
def test_damage_to_a_pack(tmp_path, out, change, rule):
    rec = packs.write(tmp_path / "pack", packs.insightface())
    put(rec.with_name("property"), "2,48,64")
    assert (audit(rec).counts, audit(rec).records) == ({}, 4)
    change(rec, rec.with_suffix(".idx"))
    assert audit(rec).counts == {rule: 1}
    repair(rec, out)
    assert audit(out).counts == {}


def test_findings_in_a_pack_carry_the_key(tmp_path):
    records = [
        (7, [2, 5, 0, 0.1, 0.1, 0.5, 0.5], packs.jpeg(1)),
        (3, [2, 5, 0, 0.6, 0.1, 0.5, 0.5], packs.jpeg(2)),
        (9, [2, 5], packs.jpeg(3)),
    ]
    assert [(f.rule, f.record) for f in audit(packs.write(tmp_path, records)).findings] == [
        ("box-inverted", 3),
        ("no-boxes", 9),
    ]


def test_a_record_over_the_limit_is_named_and_the_limit_can_be_raised(tmp_path):
    path = write(tmp_path / "a.tfrecord", [{"x": bytes(3 << 20)}, {"x": b"small"}])
    assert "record-too-large" in cli("audit", path, "--max-record-mb", "2", status=1).stdout
    assert "2 records" in cli("audit", path, "--max-record-mb", "4").stdout


@pytest.mark.parametrize("text", ["", "classes: 2", "2 48 64"])
def test_a_property_that_cannot_be_read_is_named_and_fails_nothing(tmp_path, text):
    shutil.copytree(TESTDATA / "mxnet/faces", tmp_path / "faces")
    put(tmp_path / "faces/property", text)
    report = audit(tmp_path / "faces", select="manifest-mismatch", jobs=1)
    (finding,) = report.findings
    assert report.ok and finding.file.endswith("property") and "CLASSES,HEIGHT,WIDTH" in finding.message
    assert "manifest-mismatch" not in report.checked
    repair(tmp_path / "faces", tmp_path / "mended", jobs=1)
    assert (tmp_path / "mended/property").read_text() == "4,0,0\n"
