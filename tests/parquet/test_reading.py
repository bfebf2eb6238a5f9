"""What `datasets` and pyarrow write, recordkit reads."""

import datetime
import decimal
import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import recordkit
from recordkit.containers.parquet import reading
from recordkit.core.errors import RecordkitError, StorageError, UsageError
from tests.support import hub, shards
from tests.support.hub import datasets
from tests.support.images import jpeg, pixels
from tests.support.running import SHAPES, cli, found, python
from tests.support.servers import WebServer
from tests.support.sources import put
from tests.support.viewing import finished, get, mark

PETS = datasets.ClassLabel(names=["dog", "unseen", "cat"])


def images(seeds):
    return [{"bytes": jpeg(seed), "path": f"{seed}.jpg"} for seed in seeds]


def pets(path, seeds=range(6), label=PETS):
    columns = {"image": images(seeds), "label": [seed % 2 * 2 for seed in seeds], "note": [f"n{s}" for s in seeds]}
    return hub.save(path, columns, {"image": datasets.Image(), "label": label, "note": datasets.Value("string")})


def splits_read(report):
    return report.details["read_as"][0]["splits"]


def test_a_hub_folder_keeps_its_splits_classes_and_columns(tmp_path, out):
    for number, name in enumerate(["train-00000-of-00001", "dev-00000-of-00002", "dev-00001-of-00002"]):
        pets(tmp_path / f"hub/data/{name}-{number:016x}.parquet", range(4 * number, 4 * number + 4))
    put(tmp_path / "hub/preview.jpg", jpeg(99))
    report = recordkit.convert(tmp_path / "hub", out, jobs=1)
    assert splits_read(report) == {"train": 4, "dev": 8}
    assert (out / "labels.txt").read_text() == "0:dog\n1:unseen\n2:cat\n"
    record = shards.by_name(out)["5.jpg"]
    assert (record["image/encoded"], record["image/class/label"], record["note"]) == ([jpeg(5)], [2], [b"n5"])
    next((tmp_path / "hub/data").glob("dev-00001*")).unlink()
    assert list(recordkit.audit(tmp_path / "hub", jobs=1).findings.errors) == ["missing-shard"]


def test_files_that_list_their_classes_in_other_orders_are_matched_by_name(tmp_path, out):
    pets(tmp_path / "hub/train.parquet")
    pets(tmp_path / "hub/test.parquet", range(6, 8), datasets.ClassLabel(names=["cat", "unseen", "dog"]))
    assert not recordkit.audit(tmp_path / "hub", jobs=1).ok
    recordkit.convert(tmp_path / "hub", out, to="folders", jobs=1)
    assert (out / "train/dog/0.jpg").exists() and (out / "test/cat/6.jpg").exists()


@pytest.mark.parametrize("as_list_of_structs", [False, True])
def test_boxes_in_both_arrangements(tmp_path, out, as_list_of_structs):
    members = {"id": datasets.Value("int64"), "bbox": datasets.List(datasets.Value("float64"), 4), "category": PETS}
    objects = {"id": [7, 8, 9], "bbox": [[16, 12, 32, 24], [5, 5, 0, 9], [0, 0, 64, 48]], "category": [2, 0, 0]}
    if as_list_of_structs:
        objects, kind = [dict(zip(objects, row, strict=True)) for row in zip(*objects.values(), strict=True)], [members]
    else:
        kind = {name: datasets.List(member) for name, member in members.items()}
    columns = {"image": images([0]), "objects": [objects]}
    path = hub.save(tmp_path / "a.parquet", columns, {"image": datasets.Image(), "objects": kind})
    assert [f.address for f in found(recordkit.audit(path, jobs=1), "box-zero-area")] == [f"{path}#0:1"]
    recordkit.convert(path, out, jobs=1)
    record = shards.by_name(out)["0.jpg"]
    assert shards.boxes_of(record) == [[0.25, 0.25, 0.75, 0.75], [0, 0, 1, 1]]
    assert (record[shards.TEXT], record[shards.LABEL], record["objects/id"]) == ([b"cat", b"dog"], [3, 1], [7, 9])


def test_boxes_that_are_corners_are_diagnosed(tmp_path, out):
    objects = [{"bbox": [[20 + row, 16, 60, 44]], "category": [0]} for row in range(12)]
    pq.write_table(pa.table({"image": images(range(12)), "objects": objects}), path := tmp_path / "train.parquet")
    assert "--boxes xyxy" in recordkit.audit(path, jobs=1).next_command
    with pytest.raises(RecordkitError, match="Nothing was published"):
        recordkit.convert(path, out, to="parquet", jobs=1)
    recordkit.convert(path, out, to="parquet", boxes="xyxy", shuffle=False, jobs=1)
    assert hub.load(out)["train"][0]["objects"]["bbox"] == [[20, 16, 40, 28]]


@pytest.mark.parametrize("attributes", [(), ("blur", "pose")])
def test_boxes_without_classes_are_all_of_one_class(tmp_path, out, attributes):
    kind = {"bbox": datasets.List(datasets.List(datasets.Value("float32")))}
    kind |= dict.fromkeys(attributes, datasets.List(datasets.ClassLabel(names=["no", "yes"])))
    faces = {"bbox": [[16, 12, 32, 24], [0, 0, 64, 48]]} | {name: [0, 1] for name in attributes}
    columns = {"image": images([0]), "faces": [faces]}
    path = hub.save(tmp_path / "a.parquet", columns, {"image": datasets.Image(), "faces": kind})
    report = recordkit.audit(path, jobs=1)
    assert report.ok and "every box is of the class 'object'" in " ".join(report.notes)
    recordkit.convert(path, out, jobs=1)
    record = shards.by_name(out)["0.jpg"]
    assert shards.boxes_of(record) == [[0.25, 0.25, 0.75, 0.75], [0, 0, 1, 1]]
    assert (record[shards.TEXT], record[shards.LABEL]) == ([b"object"] * 2, [1, 1])
    assert all(record[f"faces/{name}"] == [0, 1] for name in attributes)
    recordkit.convert(path, tmp_path / "again", to="parquet", jobs=1)
    assert recordkit.diff(path, tmp_path / "again", jobs=1).ok


def test_boxes_without_classes_give_way_to_the_class_of_the_image(tmp_path):
    table = pa.table({"image": images([0]), "label": [3], "faces": [{"bbox": [[1, 2, 3, 4]]}]})
    pq.write_table(table, path := tmp_path / "a.parquet")
    report = recordkit.audit(path, jobs=1)
    assert report.details["read_as"][0]["task"] == "classification"
    assert "faces/bbox is not read as boxes" in " ".join(report.notes)


def test_rows_of_padding_are_decoded_a_few_at_a_time(tmp_path, monkeypatch):
    pq.write_table(pa.table({"mask": [[0] * 10_000] * 300}), path := tmp_path / "a.parquet")
    sizes, examples_of = [], reading.examples_of
    monkeypatch.setattr(
        reading, "examples_of", lambda batch, fields: sizes.append(batch.nbytes) or examples_of(batch, fields)
    )
    assert recordkit.audit(path, jobs=1).records == 300
    assert max(sizes) < 6 << 20


def test_a_lack_of_memory_is_not_blamed_on_the_rows(tmp_path, monkeypatch):
    def fail(*arguments, **options):
        raise pa.ArrowMemoryError("malloc of size 419430400 failed")

    pq.write_table(pa.table({"a": [1]}), path := tmp_path / "a.parquet")
    for owner, name in ((reading, "examples_of"), (pq.ParquetFile, "iter_batches")):
        monkeypatch.setattr(owner, name, fail)
        with pytest.raises(StorageError, match=r"a\.parquet: the rows from 0 on do not fit in memory"):
            recordkit.audit(path, jobs=1)


def test_every_type_of_column_becomes_a_feature_and_what_changes_is_named(tmp_path, out):
    table = {
        "flag": [True, None],
        "small": pa.array([-3, 1 << 40]),
        "exact": [0.1, float("inf")],
        "kind": pa.array(["é", "é"]).dictionary_encode(),
        "tokens": [[1, 300], []],
        "words": [["a", ""], None],
        "rows": [[[1.5], [], None], []],
        "point": [{"x": 1, "tags": ["t"]}, None],
        "when": [datetime.date(2020, 1, 2), None],
        "price": [decimal.Decimal("1.10"), None],
        "pairs": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int64())),
        "cube": [[[[1, 2]], [[3]]], None],
        "nothing": [None, None],
    }
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    report = recordkit.convert(tmp_path / "a.parquet", out, shuffle=False, jobs=1)
    payloads = shards.payloads(out)
    assert shards.parsed(payloads[0]) == {
        "flag": [1],
        "small": [-3],
        "exact": [pytest.approx(0.1)],
        "kind": ["é".encode()],
        "tokens": [1, 300],
        "words": [b"a", b""],
        "point/x": [1],
        "point/tags": [b"t"],
        "when": [b"2020-01-02"],
        "price": [b"1.10"],
        "pairs": [b'[["k", 1]]'],
        "cube": [b"[[1, 2]]", b"[[3]]"],
    }
    steps = tf.train.SequenceExample.FromString(payloads[0]).feature_lists.feature_list["rows"].feature
    assert [(step.WhichOneof("kind"), step.float_list.value) for step in steps] == [
        *(("float_list", [1.5]), ("float_list", []), (None, []))
    ]
    assert shards.parsed(payloads[1]) == {
        "small": [1 << 40],
        "exact": [float("inf")],
        "kind": ["é".encode()],
        "tokens": [],
    }
    for change in ("float32: exact, rows.", "text: when, price.", "JSON: pairs, cube."):
        assert change in " ".join(report.notes)


def test_a_null_among_whole_numbers_is_reported_with_its_row(tmp_path):
    pq.write_table(pa.table({"ids": [[1], [2, None], [None], [3]]}), path := tmp_path / "a.parquet")
    errors = found(recordkit.audit(path, jobs=1), "unparsable-record")
    assert [(f.record, "'ids'" in f.message) for f in errors] == [(1, True)]


def test_rows_keep_their_numbers_however_the_file_is_cut(tmp_path, out, monkeypatch):
    monkeypatch.setattr("recordkit.sources.parts.SMALLEST_RANGE", 1000)
    values = [float("nan") if row == 12_345 else row for row in range(20_000)]
    pq.write_table(pa.table({"value": pa.array(values, pa.float32())}), path := tmp_path / "a.parquet", 6000)
    assert [finding.address for finding in recordkit.audit(path, jobs=1).findings] == [f"{path}#12345"]
    recordkit.convert(path, out, exclude=put(tmp_path / "bad.txt", f"{path}#12345"), limit=500, jobs=1)
    kept = {shards.parsed(payload)["value"][0] for payload in shards.payloads(out)}
    assert len(kept) == 500 and kept < set(range(20_000)) and max(kept) > 18_000
    assert "17777" in cli("show", path, "--record", "17777").stdout.replace("record 17777", "")


def test_looking_and_reading_from_a_url(tmp_path):
    pets(tmp_path / "train.parquet")
    server = WebServer(tmp_path)
    try:
        url = f"{server.url}/train.parquet"
        series = recordkit.info(url, jobs=1).details["series"][0]
        first = json.loads(cli("cat", url, "--limit", "1").stdout)
    finally:
        server.stop()
    assert [(entry["name"], entry["count"]) for entry in series["classes"]] == [("dog", 3), ("cat", 3)]
    assert (first["image/path"], first["label"]) == (["0.jpg"], [0])


def test_rows_are_viewed_where_they_lie_and_their_marks_applied(tmp_path, out):
    path, marks = pets(tmp_path / "train.parquet"), tmp_path / "marks.json"
    with recordkit.view(path, marks=marks, jobs=1) as viewer:
        finished(viewer.url)
        assert get(viewer.url, "ids", length=10) == [[row, None] for row in range(6)]
        assert pixels(get(viewer.url, "picture", row=4, side=64)).shape == (48, 64, 3)
        mark(viewer.url, [[1, None]])
        mark(viewer.url, [[2, None]], "change class", "cat")
    recordkit.convert(path, out, to="parquet", marks=marks, shuffle=False, jobs=1)
    rows = hub.load(out)["train"]
    assert list(zip(rows["note"], rows["label"], strict=True)) == [
        ("n0", 0),
        ("n2", 2),
        ("n3", 2),
        ("n4", 0),
        ("n5", 2),
    ]


@pytest.mark.parametrize(
    ("spoil", "rule"),
    [
        (lambda data: data[: len(data) // 2], "truncated-file"),
        (lambda data: data[:-200] + bytes(192) + data[-8:], "corrupt-record"),
        (lambda data: data[:3000] + bytes([data[3000] ^ 1]) + data[3001:], "corrupt-record"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "not-a-record-file"),
    ],
)
def test_a_damaged_file_is_named_and_nothing_is_published(tmp_path, out, spoil, rule):
    recordkit.convert(SHAPES, tmp_path / "hub", to="parquet", shards=2, jobs=1)
    path = tmp_path / "hub/data/train-00001-of-00002.parquet"
    path.write_bytes(spoil(path.read_bytes()))
    report = recordkit.audit(tmp_path / "hub", jobs=1)
    assert list(report.findings.errors) == [rule] and {f.file for f in found(report, rule)} == {str(path)}
    assert "repair" not in (report.next_command or "")
    with pytest.raises(RecordkitError, match="Nothing was published"):
        recordkit.convert(tmp_path / "hub", out, jobs=1)


def test_parquet_beside_other_data_is_passed_over(tmp_path, out):
    shutil.copytree(SHAPES.parent, tmp_path / "coco")
    recordkit.convert(SHAPES, out, jobs=1)
    for folder, title in ((tmp_path / "coco", "COCO"), (out, "TFRecord")):
        pq.write_table(pa.table({"file_name": ["a.jpg"]}), folder / "metadata.parquet")
        report = recordkit.audit(folder, jobs=1)
        assert report.details["read_as"][0]["format"] == title and "metadata.parquet" in " ".join(report.notes)
    assert len(recordkit.TFRecordDataset(out)) == report.records


def test_jobs_that_take_no_parquet_say_what_does(tmp_path, out):
    path = pets(tmp_path / "a.parquet")
    for job, advice in ((recordkit.repair, "--to parquet"), (recordkit.TFRecordDataset, "recordkit convert")):
        with pytest.raises(UsageError, match=advice):
            job(path, out) if job is recordkit.repair else job(path)


def test_without_the_extra_the_message_says_what_to_install(tmp_path, out):
    code = """
        import sys, recordkit
        sys.modules["pyarrow"] = None
        for job in (lambda: recordkit.audit(sys.argv[1]), lambda: recordkit.convert(*sys.argv[2:], to="parquet")):
            try:
                job()
            except ImportError as error:
                print(error)
    """
    assert python(code, pets(tmp_path / "a.parquet"), SHAPES, out).count("recordkit[parquet]") == 2
