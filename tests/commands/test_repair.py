import itertools
import random
import zlib

import pytest
from pytest import approx

from recordkit import MXRecordDataset, RecordkitError, audit, coco2tfrecord, convert, recordio, repair
from tests.support import packs
from tests.support.images import jpeg, noise, pixels, save
from tests.support.running import SHAPES, TESTDATA, cli, snapshot
from tests.support.shards import LABEL, TEXT, boxes_of, by_name, detection, example, parsed, payloads, sound, write
from tests.support.sources import put


def test_the_result_audits_clean_and_untouched_records_keep_their_bytes(out):
    before = snapshot(TESTDATA / "faulty")
    report = repair(TESTDATA / "faulty", out, drop_duplicates=True)
    assert (report.ok, report.written, report.refused, report.details["after"]) == (True, 20, 4, {})
    assert audit(out).counts == {} and snapshot(TESTDATA / "faulty") == before
    old, new = payloads(TESTDATA / "faulty"), payloads(out)
    assert [record for record in new if record in old] == [
        old[n] for n in range(24) if n not in (1, 3, 6, 9, 13, 15, 23)
    ]
    assert set(snapshot(out)) == {*before, "recordkit.json"}


def test_every_list_stays_aligned_and_unknown_features_survive(tmp_path, out):
    more = {
        TEXT: ["a", "a", "a"],
        "image/object/weight": [0.25, 0.5, 0.75],
        "image/object/keypoint/x": [0.0, 1.0, 2.0, 3.0, 4.0, 5.0],
        "image/object/keypoint/y": [0.0] * 6,
        "image/object/count": 3,
        "camera": ["x", "y", "z"],
    }
    record = detection(
        boxes=[(-0.5, 0, 1, 1), (0.5, 0.5, 0.5, 0.5), (0, 0, 0.5, 0.5)], image=save(noise(), "TIFF"), more=more
    )
    repair(write(tmp_path / "a.tfrecord", [record], "GZIP"), out)
    mended = parsed(payloads(out / "a.tfrecord", "GZIP")[0])
    assert boxes_of(mended) == [[0, 0, 1, 1], [0, 0, 0.5, 0.5]]
    assert [mended[key] for key in more] == [[b"a"] * 2, [0.25, 0.75], [0, 1, 4, 5], [0] * 4, [2], [b"x", b"y", b"z"]]
    assert (
        mended["image/format"] == [b"png"]
        and (pixels(mended["image/encoded"][0]) == pixels(record["image/encoded"])).all()
    )


def test_meaning_changes_only_when_asked(tmp_path, out):
    path = write(
        tmp_path / "in" / "a.tfrecord", [detection(n, labels=[n % 2], more={TEXT: "ab"[n % 2]}) for n in range(8)]
    )
    put(path.with_name("label_map.pbtxt"), "item { id: 0 name: 'a' } item { id: 1 name: 'b' }")
    report = repair(path, out)
    assert (report.ok, report.details["after"], payloads(out / "a.tfrecord")) == (
        False,
        {"label-zero": 4},
        payloads(path),
    )
    assert repair(path, out, shift_labels=1, overwrite=True).ok and audit(out).counts == {}
    assert [record[LABEL] for record in by_name(out / "a.tfrecord").values()] == [[1], [2]] * 4

    write(path, [detection(n, boxes=[(16, 12, 32, 48)]) for n in range(8)] + sound(1))
    assert "--normalize-boxes" in cli("repair", path, "-o", tmp_path / "pixels", status=1).stdout
    repair(path, tmp_path / "pixels", normalize_boxes=True)
    boxes = [boxes_of(record)[0] for record in by_name(tmp_path / "pixels" / "a.tfrecord").values()]
    assert boxes == [[0.25, 0.25, 0.5, 1]] * 8 + [approx([0.1, 0.2, 0.5, 0.6])]


def test_dropping_duplicates_keeps_a_usable_copy(tmp_path, out):
    path = write(tmp_path / "a.tfrecord", [detection(n, [(0, 0, 1, 1)] * (n > 0), image=jpeg()) for n in range(3)])
    repair(path, out, drop_duplicates=True)
    assert list(by_name(out / "a.tfrecord")) == ["1.jpg"]


def test_dry_run_keep_empty_and_max_loss(tmp_path, out):
    path = write(tmp_path / "a.tfrecord", [*sound(), detection(boxes=[])])
    assert (repair(path, out, dry_run=True).written, out.exists()) == (6, False)
    assert repair(path, out, keep_empty=True).ok and (out / "a.tfrecord").read_bytes() == path.read_bytes()
    write(path, [*sound(), *(detection(n, image=b"") for n in range(5))])
    with pytest.raises(RecordkitError, match="--max-loss"):
        repair(path, tmp_path / "lossy")
    assert repair(path, tmp_path / "lossy", max_loss=100).written == 6


def test_inputs_are_never_the_output(tmp_path):
    coco2tfrecord(SHAPES, tmp_path / "shards")
    (tmp_path / "link").symlink_to(tmp_path / "shards")
    assert (
        "would replace the input"
        in cli("repair", tmp_path / "shards", "-o", tmp_path / "link", "--overwrite", status=2).stderr
    )


def test_folders_keep_their_places_and_an_emptied_shard_is_left_out(tmp_path, out):
    write(tmp_path / "in/train/a-00000-of-00002", sound())
    write(tmp_path / "in/train/a-00001-of-00002", [detection(boxes=[])])
    write(tmp_path / "in/val/a-00000-of-00001", sound(2, 0))
    assert "a-00001-of-00002" in repair(tmp_path / "in", out).notes[0]
    assert (audit(out).records, audit(out).counts) == (8, {})


def harm(data, generator):
    """The damaged bytes, and the range of the original that was hit."""
    start = generator.randrange(len(data))
    stop = min(len(data), start + generator.choice([1, 1, 20, 700]))
    return generator.choice(
        [
            (
                data[:start] + bytes(byte ^ generator.randrange(1, 256) for byte in data[start:stop]) + data[stop:],
                start,
                stop,
            ),
            (data[:start] + bytes(stop - start) + data[stop:], start, stop),
            (data[:start] + data[stop:], start, stop),
            (data[:start] + generator.randbytes(stop - start) + data[start:], start, start + 1),
            (data[:start], start, len(data)),
        ]
    )


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_every_record_that_was_not_hit_survives(tmp_path, out, compression):
    generator = random.Random(compression)
    for _ in range(120):
        records = [example({"n": n, "data": generator.randbytes(generator.randrange(400))}) for n in range(25)]
        path = write(tmp_path / "a.tfrecord", records, compression)
        original = path.read_bytes()
        damaged, start, stop = harm(original, generator)
        if compression:
            start, stop = len(zlib.decompressobj(47).decompress(original[:start])), 1 << 30
        ends = list(itertools.accumulate(len(record) + 16 for record in records))
        spared = [r for r, end in zip(records, ends, strict=True) if end <= start or end - len(r) - 16 >= stop]
        if spared:
            repair(put(path, damaged), out, max_loss=100, overwrite=True, jobs=1)
            salvaged = payloads(out / "a.tfrecord", compression)
            assert [record for record in salvaged if record in spared] == spared and set(salvaged) <= set(records)


def test_every_image_of_a_pack_that_was_not_hit_survives(tmp_path, out):
    generator, records = random.Random(0), [(key, key, jpeg(key, (8, 8))) for key in range(12)]
    ends = list(
        itertools.accumulate(len(packs.framed(packs.payload(label, key, body))) for key, label, body in records)
    )
    for _ in range(120):
        path = packs.write(tmp_path / "in", records)
        damaged, start, stop = harm(path.read_bytes(), generator)
        spared = {
            key for key, (begin, end) in enumerate(itertools.pairwise([0, *ends])) if end <= start or begin >= stop
        }
        if spared:
            repair(put(path, damaged), out, max_loss=100, overwrite=True, jobs=1)
            salvaged = set(iter(recordio.MXRecordIO(out / "train.rec", "r").read, None))
            assert {packs.payload(key, key, records[key][2]) for key in spared} <= salvaged


def test_an_insightface_pack_is_renumbered_only_if_it_must_be(tmp_path, out):
    records = packs.insightface(3, 2)
    path = packs.write(tmp_path / "in", records)
    repair(path, out)
    assert snapshot(out) == snapshot(path.parent)
    records[1] = (2, 0, jpeg()[:700])
    repair(packs.write(tmp_path / "in", records), out, overwrite=True)
    assert [label for _, label in MXRecordDataset(out)] == [0, 1, 1, 2, 2] and audit(out).counts == {}
    reader = recordio.MXIndexedRecordIO(out / "train.idx", out / "train.rec", "r")
    assert [recordio.unpack(reader.read_idx(key))[0].label.tolist() for key in (0, 6, 7, 8)] == [
        [6, 9],
        [1, 2],
        [2, 4],
        [4, 6],
    ]


def test_rebuilt_ranges_follow_labels_that_are_no_whole_numbers(tmp_path, out):
    records = packs.insightface()
    records[3] = (4, 1.5, jpeg(4))
    assert repair(packs.write(tmp_path / "in", records), out).ok
    assert audit(out).ok


def test_a_label_that_is_no_number_is_not_also_blamed_on_the_ranges(tmp_path, out):
    records = packs.insightface()
    records[3] = (4, float("nan"), jpeg(4))
    pack = packs.write(tmp_path / "in", records)
    assert repair(pack, out).details["before"] == {"label-unknown": 1}


def test_ragged_lists_are_cut_by_their_lengths(tmp_path, out):
    more = {"image/object/polygon/n": [3, 5], "image/object/polygon/x": list(range(8))}
    repair(write(tmp_path / "a", [detection(boxes=[(0, 0, 0, 1), (0, 0, 1, 1)], more=more)]), out)
    assert [parsed(payloads(out / "a")[0])[key] for key in more] == [[5], [3, 4, 5, 6, 7]]


def test_data_without_findings_is_copied(tmp_path, out):
    records = [detection(n, image=save(noise(n, mode="RGBA"), "PNG"), more={"image/format": "png"}) for n in range(3)]
    repair(write(tmp_path / "a", records), out)
    assert payloads(out / "a") == payloads(tmp_path / "a")


def test_one_shard_can_be_repaired_again_beside_its_siblings(tmp_path, out):
    repair(TESTDATA / "faulty", out)
    before = snapshot(out)
    repair(TESTDATA / "faulty/train-00001-of-00002.tfrecord", out, overwrite=True)
    assert snapshot(out) == before
    repair(TESTDATA / "faulty/train-00001-of-00002.tfrecord", tmp_path / "part")
    assert "missing-shard" in audit(tmp_path / "part").counts


@pytest.mark.parametrize("shift", [0, 1])
def test_the_class_list_of_classification_shards_goes_with_them(tmp_path, out, shift):
    convert(TESTDATA / "shapes/instances_train.json", tmp_path / "in", task="classification", max_loss=100, jobs=1)
    assert repair(tmp_path / "in", out, shift_labels=shift, jobs=1).ok
    names = enumerate(["disc", "square", "triangle"], shift)
    assert (out / "labels.txt").read_text().split() == [f"{label}:{name}" for label, name in names]


def test_files_of_tfds_that_are_left_behind_are_named(tmp_path, out):
    write(tmp_path / "in/a.tfrecord", sound())
    (tmp_path / "in/features.json").write_text("{}")
    assert "features.json" in " ".join(repair(tmp_path / "in", out, jobs=1).notes)
