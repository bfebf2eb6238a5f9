"""What recordkit writes, `datasets` loads. The model test tries every input and option with pyarrow as the reader."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from PIL import Image
from pycocotools.coco import COCO

import recordkit
from recordkit.core.errors import UsageError
from tests.model import forms
from tests.model.truth import Example, Thing, Truth
from tests.support import hub, packs, shards
from tests.support.hub import datasets
from tests.support.images import jpeg, save
from tests.support.running import SHAPES, TESTDATA, snapshot
from tests.support.sources import put


def convert(*arguments, **options):
    return recordkit.convert(*arguments, to="parquet", jobs=1, **options)


def test_coco_with_its_splits_ids_boxes_and_polygons(out):
    convert(SHAPES, out, keep_empty=True, val_fraction=0.25, shards=2)
    loaded, truth = hub.load(out), COCO(SHAPES)
    assert {split: len(rows) for split, rows in loaded.items()} == {"train": 18, "val": 6}
    names = loaded["val"].features["objects"]["category"].feature.names
    assert {label: names[label] for label in truth.cats} == {label: c["name"] for label, c in truth.cats.items()}
    for row in [*loaded["train"], *loaded["val"]]:
        image, annotations, objects = truth.imgs[row["image_id"]], truth.imgToAnns[row["image_id"]], row["objects"]
        assert row["image"].size == (row["width"], row["height"]) == (image["width"], image["height"])
        assert objects["category"] == [entry["category_id"] for entry in annotations]
        assert np.allclose(objects["bbox"], [entry["bbox"] for entry in annotations], atol=1e-3)
        for text, entry in zip(objects["segmentation"] or [], annotations, strict=True):
            assert (truth.annToMask(entry | {"segmentation": json.loads(text)}) == truth.annToMask(entry)).all()


def test_images_keep_their_bytes_in_any_format(tmp_path, out):
    picture = Image.open(put(tmp_path / "a/cat/0.jpg", jpeg(0)))
    put(tmp_path / "a/cat/1.webp", save(picture, "WEBP"))
    put(tmp_path / "a/dog/2.png", save(picture.convert("RGBA"), "PNG"))
    convert(tmp_path / "a", out)
    rows = hub.load(out)["train"]
    assert rows.features["label"].names == ["cat", "dog"] and {row["image"].size for row in rows} == {picture.size}
    stored = {(r["label"], r["image"]["bytes"]) for r in rows.cast_column("image", datasets.Image(decode=False))}
    assert stored == {(int(path.parent.name == "dog"), path.read_bytes()) for path in tmp_path.glob("a/*/*")}


def test_images_come_from_their_shards_or_from_the_spool(tmp_path, out):
    """Large ones that stay as they are, are fetched from the input again."""
    pictures = [save(Image.effect_noise((side, side), 50 + side), "PNG") for side in (8, 90, 91, 92, 200)]
    records = [{"image/encoded": data, "image/class/label": label} for label, data in enumerate(pictures)]
    for number in range(2):
        shards.write(tmp_path / f"a/train-0000{number}-of-00002.tfrecord", records[number::2])
    convert(tmp_path / "a", out, max_side=100)
    rows = hub.load(out)["train"].sort("label")
    assert [image["bytes"] for image in rows.cast_column("image", datasets.Image(decode=False))["image"]][
        :4
    ] == pictures[:4]
    assert rows[4]["image"].size == (100, 100)


def test_repeated_names_and_unused_ids_load_and_come_back(tmp_path, out):
    records = [{"image/encoded": jpeg(label), "image/class/label": label} for label in (0, 1, 3)]
    shards.write(tmp_path / "a/train.tfrecord", records)
    put(tmp_path / "a/labels.txt", listed := "0:crane\n1:crane\n3:unused\n")
    convert(tmp_path / "a", out)
    assert hub.load(out)["train"].features["label"].names == ["crane", "crane (id 1)", "unused (id 2)", "unused"]
    recordkit.convert(out, tmp_path / "back", jobs=1)
    assert (tmp_path / "back/labels.txt").read_text() == listed


def test_class_masks(tmp_path, out):
    truth = Truth("segmentation", ["background", "road"], [], [Example(0, "train", ("road",) + ("background",) * 3)])
    convert(forms.masks(tmp_path / "a", truth), out)
    assert np.asarray(hub.load(out)["train"][0]["mask"])[0, ::16].tolist() == [1, 0, 0, 0]
    assert json.loads((out / "id2label.json").read_text()) == {"0": "background", "1": "road"}


def test_a_face_pack_keeps_its_identities(tmp_path):
    pack = packs.write(tmp_path / "faces", packs.plain([5, 5, 0, 70_000]))
    convert(pack, tmp_path / "out/faces.parquet", shuffle=False)
    assert list(hub.load(tmp_path / "out")["train"]["label"]) == [5, 5, 0, 70_000]


def test_examples_become_columns_and_come_back_the_same(tmp_path, out):
    records = [
        {
            "id": -row,
            "text": "é" * row,
            "raw": bytes([row, 255]),
            "tokens": tf.train.Feature(int64_list={"value": range(row % 3)}),
            "score": tf.train.Feature() if row % 2 else 0.5,
            "rare": ["a", "b"] if row == 7 else None,
            "frames": [jpeg(row), jpeg(0)],
        }
        for row in range(30)
    ]
    source = shards.write(tmp_path / "train.tfrecord", records)
    convert(source, out, shuffle=False)
    row = hub.load(out)["train"][7]
    assert [frame.size for frame in row.pop("frames")] == [(64, 48)] * 2
    assert row == {"id": -7, "text": "é" * 7, "raw": b"\7\xff", "tokens": [0], "score": None, "rare": ["a", "b"]}
    recordkit.convert(out, tmp_path / "back", shuffle=False, jobs=1)
    before, after = (list(map(tf.train.Example.FromString, shards.payloads(p))) for p in (source, tmp_path / "back"))
    assert after == before


def test_sequence_examples_come_back_the_same(tmp_path, out):
    source = TESTDATA / "tensorflow/sequence.tfrecord"
    convert(source, out, shuffle=False)
    recordkit.convert(out, tmp_path / "back", shuffle=False, jobs=1)
    parse = tf.train.SequenceExample.FromString
    before = list(map(parse, shards.payloads(source)))
    assert list(map(parse, shards.payloads(tmp_path / "back"))) == before and len(hub.load(out)["train"]) == len(before)


def test_a_feature_of_two_kinds_stops_the_job(tmp_path, out):
    with pytest.raises(UsageError, match="'x' holds int64 values in some records and float"):
        convert(shards.write(tmp_path / "a.tfrecord", [{"x": 1}, {"x": 1.5}]), out)
    assert not out.exists()


def test_further_features_of_shards_follow_their_objects(tmp_path, out):
    more = {"image/object/weight": [0.5, 2.0], "camera": "left"}
    source = shards.write(
        tmp_path / "train.record", [shards.detection(0, [(0.1, 0.1, 0.9, 0.9)] * 2, [1, 2], more=more)]
    )
    convert(source, out, classes="2")
    row = hub.load(out)["train"][0]
    assert (row["objects"]["category"], row["camera"]) == ([2], "left") and row["image/object/weight"] == [2.0]


def test_a_later_split_may_bring_new_classes_and_columns(tmp_path, out):
    def export(name, split):
        return Truth("detection", [name], [], [Example(len(split), split, (Thing(name, (2, 2, 30, 20)),))])

    convert(forms.coco(tmp_path / "a", export("dog", "train")), out)
    before = snapshot(out)
    with pytest.raises(UsageError, match="--overwrite"):
        convert(tmp_path / "a", out)
    assert snapshot(out) == before
    convert(SHAPES, out, name="my-test")
    loaded = hub.load(out)
    names = loaded["train"].features["objects"]["category"].feature.names
    assert names[loaded["train"][0]["objects"]["category"][0]] == "dog"
    used = {names[label] for row in loaded["my_test"] for label in row["objects"]["category"]}
    assert used == {category["name"] for category in COCO(SHAPES).cats.values()}


def test_a_file_that_was_set_aside_goes_when_train_is_written_whole(out):
    convert(SHAPES, out / "train.parquet", val_fraction=0.2)
    assert set(snapshot(out)) == {"train.parquet", "val.parquet"}
    convert(SHAPES, out / "train.parquet", overwrite=True)
    assert set(snapshot(out)) == {"train.parquet"}


def test_the_files_of_others_are_never_replaced_or_joined(tmp_path, out):
    hub.save(out / "data/train-00000-of-00001.parquet", {"x": [1]})
    with pytest.raises(UsageError, match="not written by recordkit"):
        convert(SHAPES, out, overwrite=True)


def test_the_class_names_of_a_table_are_kept(tmp_path, out):
    features = {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=["no", "yes"])}
    convert(hub.save(tmp_path / "train.parquet", {"text": ["a", "b"], "label": [1, 0]}, features), out)
    assert hub.load(out)["train"].features == datasets.Features(features)


def test_a_split_of_tfds_keeps_its_whole_name(tmp_path, out):
    with recordkit.tfds.DatasetWriter(tmp_path / "in", "robot") as writer:
        for number, split in enumerate(["train", "held-out", "out"]):
            writer.write({"number": number}, split)
    report = recordkit.convert(tmp_path / "in", out, to="parquet", jobs=1)
    assert {series["name"] for series in report.details["series"]} == {"train", "held_out", "out"}


def test_lists_of_one_item_booleans_widths_and_structs_are_kept(tmp_path, out):
    value = datasets.Value
    answers = {"start": [value("int32")], "text": [value("string")]}
    features = {"answers": answers, "hash": value("uint32"), "ok": value("bool"), "one": [value("int64")]}
    row = {"answers": {"start": [1], "text": ["a"]}, "hash": 2**32 - 1, "ok": True, "one": [7]}
    for split in ("train", "test"):
        source = hub.save(tmp_path / f"{split}.parquet", {key: [own] for key, own in row.items()}, features)
        assert not [note for note in convert(source, out).notes if "Columns change" in note or "anew" in note]
        rows = hub.load(out)[split]
        assert rows.features == datasets.Features(features) and list(rows) == [row]
    convert(shards.write(tmp_path / "val.tfrecord", [{"ok": 5}]), out)
    assert [list(hub.load(out)[split]["ok"]) for split in ("train", "val")] == [[1], [5]]


def test_one_note_names_the_columns_that_change(tmp_path, out):
    columns = {"img": [jpeg(0)], "labels": [0], "time": [0.1], "chat": [[{"role": "user"}]], "same": ["a"]}
    features = {"img": datasets.Image(), "labels": datasets.ClassLabel(names=["a"]), "time": datasets.Value("float64")}
    features |= {"chat": [{"role": datasets.Value("string")}], "same": datasets.Value("string")}
    assert (
        "Columns change their name or type. Only the input has `img: file`, `labels: int64`, `time: float64`, "
        "`chat[].role: string`. Only the output has `image: file`, `label: int64`, `chat.role[]: string`, "
        "`time: float32`."
    ) in convert(hub.save(tmp_path / "train.parquet", columns, features), out).notes
    assert hub.load(out)["train"][0]["chat"] == {"role": ["user"]}


def test_unsigned_numbers_come_back_unsigned(tmp_path, out):
    pq.write_table(pa.table({"hash": pa.array([2**64 - 1], pa.uint64())}), tmp_path / "train.parquet")
    convert(tmp_path / "train.parquet", out)
    assert list(hub.load(out)["train"]["hash"]) == [2**64 - 1]
