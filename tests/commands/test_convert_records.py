"""Records to records: splitting, merging, shuffling, resharding, sampling and filtering shards and packs."""

import shutil
from collections import Counter

import numpy as np
import pytest

from recordkit import MXRecordDataset, RecordkitError, audit, convert
from recordkit.core.errors import UsageError
from recordkit.reports.json import render
from recordkit.sources import parts
from recordkit.targets.records import spool
from tests.support import packs
from tests.support.images import jpeg, pixels
from tests.support.running import TESTDATA, found, snapshot
from tests.support.shards import LABEL, TEXT, by_name, detection, example, parsed, payloads, sound, write
from tests.support.sources import put

ROWS = [example({"row": number, "value": number / 7}) for number in range(300)]


def run(*arguments, **options):
    return convert(*arguments, jobs=1, **options)


def series(folder, name, compression=""):
    return payloads(sorted(folder.glob(f"{name}-*")), compression)


def records_of(pack):
    """By key, in the order of the index. It takes each record to be in one part."""
    data, lines = pack.read_bytes(), [line.split() for line in pack.with_suffix(".idx").read_text().splitlines()]
    sizes = {int(key): (int(at) + 8, int.from_bytes(data[int(at) + 4 : int(at) + 8], "little")) for key, at in lines}
    return {key: data[start : start + size] for key, (start, size) in sizes.items()}


@pytest.fixture
def table(tmp_path):
    write(tmp_path / "in/a.tfrecord", ROWS[:100])
    write(tmp_path / "in/b.tfrecord", ROWS[100:], "GZIP")
    return tmp_path / "in"


def test_without_a_shuffle_the_payloads_keep_their_bytes_and_order(table, out, monkeypatch):
    monkeypatch.setattr(parts, "SMALLEST_RANGE", 500)
    report = run(table, out, shards=7, shuffle=False, compression="zlib")
    assert series(out, "train", "ZLIB") == ROWS and report.written == 300
    assert {len(payloads(shard, "ZLIB")) for shard in out.glob("train-*")} == {42, 43}
    assert audit(out, jobs=1).ok


def test_the_shuffle_is_global_and_follows_the_seed(table, tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "_RUN_RECORDS", 40)
    orders = []
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        run(table, tmp_path / name, shards=3, seed=seed)
        orders.append([ROWS.index(payload) for payload in payloads(tmp_path / name)])
    assert orders[0] == orders[1] != orders[2] and sorted(orders[0]) == list(range(300))
    assert abs(np.corrcoef(orders[0], range(300))[0, 1]) < 0.2
    assert all(abs(np.mean(orders[0][start : start + 100]) - 150) < 30 for start in (0, 100, 200))


def test_the_bytes_do_not_depend_on_the_workers(table, tmp_path):
    options = {"shards": 2, "val_fraction": 0.1}
    run(table, tmp_path / "one", **options)
    convert(table, tmp_path / "two", jobs=2, **options)
    assert snapshot(tmp_path / "one") == snapshot(tmp_path / "two")


def test_sampling_and_splitting_a_table(table, out, tmp_path):
    report = run(table, out, limit=50, val_fraction=0.2)
    train, val = series(out, "train"), series(out, "val")
    assert (len(train), len(val), len({*train, *val})) == (40, 10, 50) and {*train, *val} < set(ROWS)
    assert (report.refused, report.details["left_out"]["records"]) == (0, 250)
    run(table, tmp_path / "first", limit=5, shuffle=False)
    assert payloads(tmp_path / "first") == ROWS[:5]


@pytest.mark.parametrize("name", ["sequence.tfrecord", "shapes.tfrecord"])
def test_other_writers_records_are_copied(name, out):
    run(TESTDATA / "tensorflow" / name, out, keep_empty=True)
    assert sorted(payloads(out)) == sorted(payloads(TESTDATA / "tensorflow" / name))


def test_splits_stay_apart(tmp_path, out):
    for name, rows in (("train", ROWS[:9]), ("validation", ROWS[9:14]), ("holdout", ROWS[14:17])):
        write(tmp_path / f"in/{name}.tfrecord", rows)
    report = run(tmp_path / "in", out)
    assert {s["name"]: s["records"] for s in report.details["series"]} == {"train": 9, "validation": 5, "holdout": 3}
    assert run(tmp_path / "in", tmp_path / "val", image_set="val").written == 5


@pytest.mark.parametrize("options", [{}, {"val_fraction": 0.3}])
def test_damage_is_reported_once_with_its_number(tmp_path, out, options, monkeypatch):
    monkeypatch.setattr(parts, "SMALLEST_RANGE", 500)
    path = write(tmp_path / "a.tfrecord", ROWS)
    path.write_bytes(path.read_bytes().replace(ROWS[200], ROWS[200][:-1] + b"\xff"))
    report = run(path, out, **options)
    assert [(f.rule, f.record) for f in report.findings] == [("corrupt-record", 200)]
    assert Counter(payloads(out)) == Counter(ROWS[:200] + ROWS[201:])


def test_a_missing_shard_stops_the_job(tmp_path, out):
    write(tmp_path / "in/train-00000-of-00002.tfrecord", ROWS)
    with pytest.raises(RecordkitError, match="missing-shard"):
        run(tmp_path / "in", out)
    assert run(tmp_path / "in", out, max_loss=100).written == 300


def test_shards_merge_by_class_name_and_keep_unknown_keys(tmp_path, out):
    first = [detection(n, labels=[1], more={TEXT: "cat"}) for n in range(3)]
    second = [detection(n, labels=[n - 2], more={TEXT: name, "own": 7}) for n, name in ((3, "dog"), (4, "cat"))]
    run([write(tmp_path / "a.tfrecord", first), write(tmp_path / "b.tfrecord", second)], out)
    records = by_name(out)
    assert [records[f"{n}.jpg"][LABEL] for n in range(5)] == [[1], [1], [1], [2], [1]]
    assert records["3.jpg"]["own"] == [7] and set(payloads(tmp_path / "a.tfrecord")) < set(payloads(out))
    assert audit(out, jobs=1).counts == {}


def test_choosing_and_renaming_classes_edits_every_list_of_a_record(tmp_path, out):
    boxes = [(0.1, 0.1, 0.3, 0.3), (0.2, 0.2, 0.6, 0.6), (0.5, 0.5, 0.4, 0.9), (0.4, 0.4, 0.9, 0.9)]
    more = {TEXT: ["cat", "dog", "dog", "fox"], "image/object/weight": [1.0, 2.0, 3.0, 4.0]}
    path = write(tmp_path / "a.tfrecord", [detection(0, boxes, [1, 2, 2, 3], more=more)])
    report = run(path, out, exclude_classes="cat", rename={"fox": "wolf"}, renumber=True)
    (record,) = map(parsed, payloads(out))
    assert (record[LABEL], record[TEXT], record["image/object/weight"]) == ([1, 2], [b"dog", b"wolf"], [2.0, 4.0])
    assert [f.box for f in found(report, "box-inverted")] == [2]


def test_a_label_that_its_own_map_lacks_never_becomes_another_inputs_class(tmp_path, out):
    write(tmp_path / "a/x.tfrecord", [*sound(), detection(1, labels=[2])])
    write(tmp_path / "b/x.tfrecord", sound(start=200))
    put(tmp_path / "a/label_map.pbtxt", 'item { id: 1 name: "cat" }')
    put(tmp_path / "b/label_map.pbtxt", 'item { id: 1 name: "dog" }')
    report = run([tmp_path / "a", tmp_path / "b"], out)
    assert Counter(record[LABEL][0] for record in by_name(out).values()) == {1: 6, 2: 6}
    assert [f.image for f in found(report, "label-unknown")] == ["1.jpg"]


def test_ids_that_count_from_zero_are_shifted_and_not_dropped(tmp_path, out):
    report = run(write(tmp_path / "a.tfrecord", [detection(n, labels=[n % 3]) for n in range(30)]), out)
    assert Counter(record[LABEL][0] for record in by_name(out).values()) == {1: 10, 2: 10, 3: 10}
    assert any("shifted by 1" in note for note in report.notes)


def test_raw_pixels_become_an_image_file_in_a_pack(tmp_path, out):
    image = np.arange(4 * 6 * 3, dtype=np.uint8).reshape(4, 6, 3)
    row = {"image_raw": image.tobytes(), "height": 4, "width": 6, "depth": 3, "label": 2}
    run(write(tmp_path / "a.tfrecord", [row]), out / "train.rec")
    ((decoded, label),) = MXRecordDataset(out)
    assert label == 2 and np.array_equal(decoded, image)


def test_scaling_shards_scales_their_masks(tmp_path, out):
    run(TESTDATA / "shapes/instances_train.json", tmp_path / "in", masks=True)
    run(tmp_path / "in", out, short_side=30, quality=60)
    for record in by_name(out).values():
        shapes = {pixels(data).shape[:2] for data in (*record["image/encoded"], *record["image/object/mask"])}
        assert shapes == {(record["image/height"][0], record["image/width"][0])} and min(*shapes) == 30
    assert audit(out, jobs=1).ok


def test_an_audits_report_names_what_to_exclude(tmp_path, out):
    path = write(tmp_path / "a.tfrecord", [*sound(), detection(1, [(0.1, 0.1, 0.5, 0.5), (0.5, 0.5, 0.1, 0.1)])])
    listed = put(tmp_path / "report.json", "".join(render(audit(path, jobs=1))))
    report = run(path, out, exclude=listed, strict=True)
    assert sorted(payloads(out)) == sorted(payloads(path)[:6]) and not report.findings
    with pytest.raises(UsageError, match="none of its errors"):
        run(write(tmp_path / "b.tfrecord", sound()), tmp_path / "other", exclude=listed)


def test_a_pack_is_shuffled_and_filtered_byte_for_byte(tmp_path, out):
    pack = packs.write(tmp_path / "in", packs.plain([0, 1, 2] * 8))
    before = records_of(pack)
    run(pack, out / "train.rec")
    after = records_of(out / "train.rec")
    assert list(after.values()) != list(before.values()) and sorted(after.values()) == sorted(before.values())
    run(pack, out / "few.rec", shuffle=False, exclude=put(tmp_path / "keys.txt", "3\n10\n"))
    assert records_of(out / "few.rec") == {key: data for key, data in before.items() if key not in (3, 10)}
    assert audit(out / "train.rec", jobs=1).counts == audit(out / "few.rec", jobs=1).counts == {}


def test_small_identities_are_dropped_from_a_face_pack(tmp_path, out):
    pack = packs.write(tmp_path / "in", packs.plain([4, 0, 4, 1, 0, 4, 2, 0, 2]))
    report = run(pack, out / "train.rec", min_per_class=3, renumber=True, layout="insightface")
    faces = MXRecordDataset(out)
    assert [label for _, label in faces] == [0, 0, 0, 1, 1, 1] and (out / "property").read_text() == "2,48,64\n"
    assert [records_of(out / "train.rec")[key][24:] for key in range(1, 7)] == [jpeg(n) for n in (1, 4, 7, 0, 2, 5)]
    assert report.details["left_out"] == {"records": 3, "boxes": 0, "classes": 2} and audit(out, jobs=1).ok
    assert report.details["renumbered"] == {"0": 0, "4": 1}


def test_whole_identities_are_set_aside(tmp_path, out):
    pack = packs.write(tmp_path / "in", packs.insightface(identities=10, each=3))
    run(pack, out / "train.rec", val_fraction=0.2, val_by="class", renumber=True)
    train, val = (Counter(label for _, label in MXRecordDataset(out / f"{name}.rec")) for name in ("train", "val"))
    assert (train, val) == (dict.fromkeys(range(8), 3), {8: 3, 9: 3})


@pytest.mark.parametrize(("options", "labels"), [({}, [0, 1, 2, 3]), ({"same_classes": True}, [0, 1, 0, 1])])
def test_packs_without_names_stay_apart(tmp_path, out, options, labels):
    first = packs.write(tmp_path, packs.plain([0, 1]), "a")
    second = packs.write(tmp_path, [(key, key, jpeg(key + 9)) for key in range(2)], "b")
    run([first, second], out / "train.rec", shuffle=False, **options)
    assert [label for _, label in MXRecordDataset(out)] == labels


def test_packs_with_names_merge_by_them_and_splits_share_their_ids(tmp_path, out):
    for name, classes in (("a", "cat\ndog\n"), ("b", "dog\nfox\n")):
        packs.write(tmp_path / name, packs.plain([0, 1]))
        put(tmp_path / name / "train.classes.txt", classes)
    run([tmp_path / "a", tmp_path / "b"], out / "train.rec", shuffle=False)
    assert [label for _, label in MXRecordDataset(out)] == [0, 1, 1, 2]
    assert (out / "train.classes.txt").read_text() == "cat\ndog\nfox\n"
    run(tmp_path / "b", out / "val.rec", shuffle=False)
    assert [label for _, label in MXRecordDataset(out / "val.rec")] == [1, 2]
    for name in ("train", "val"):
        packs.write(tmp_path / "splits", packs.plain([0, 1]), name)
    run(tmp_path / "splits", tmp_path / "again", to="rec", shuffle=False)
    assert [label for _, label in MXRecordDataset(tmp_path / "again/val.rec")] == [0, 1]


def test_the_input_is_never_replaced(tmp_path):
    shutil.copytree(TESTDATA / "v1/shards", tmp_path / "in")
    with pytest.raises(UsageError, match="would replace the input"):
        run(tmp_path / "in", tmp_path / "in", overwrite=True)


def test_examples_are_not_merged_with_other_payloads(tmp_path, out):
    inputs = [write(tmp_path / "a.tfrecord", ROWS), write(tmp_path / "b.tfrecord", [b"\xff no Example"] * 3)]
    with pytest.raises(UsageError, match="convert them apart"):
        convert(inputs, out, jobs=1)


def test_the_class_that_slim_repeats_for_each_box_is_renumbered_too(tmp_path, out):
    record = {"image/encoded": jpeg(), "image/class/label": 7, "image/object/bbox/label": [7, 7]}
    convert(write(tmp_path / "a.tfrecord", [record]), out, renumber=True, jobs=1)
    (written,) = map(parsed, payloads(out))
    assert (written["image/class/label"], written["image/object/bbox/label"]) == ([0], [0, 0])


def test_the_class_names_of_tfds_come_along(tmp_path, out):
    write(tmp_path / "in/pets-train.tfrecord-00000-of-00001", [{"image": jpeg(n), "label": n} for n in range(3)])
    put(tmp_path / "in/label.labels.txt", "cat\ndog\nfox\n")
    assert convert(tmp_path / "in", out, classes="dog,fox", renumber=True, jobs=1).written == 2
    assert (out / "labels.txt").read_text() == "0:dog\n1:fox\n"
