"""Class ids, label vectors, names and label maps come through every job whole."""

import json
import os
import shutil

import pytest
from google.protobuf import text_format

from recordkit import MXRecordDataset, RecordkitError, audit, coco2tfrecord, export, pack, recordio, repair
from recordkit.core.protos import message_classes
from tests.support import packs
from tests.support.images import jpeg
from tests.support.running import SHAPES, snapshot
from tests.support.shards import LABEL, TEXT, by_name, detection, parsed, payloads, sound, write
from tests.support.sources import Coco, put, voc, voc_xml, yolo


def class_folders(folder, names, seed=0):
    for number, name in enumerate(names):
        put(folder / name / "0.jpg", jpeg(seed + number))
    return folder


@pytest.mark.parametrize("gone", ["b/0.jpg", "b"])
def test_a_class_of_dangling_links_keeps_its_id(tmp_path, out, gone):
    link = class_folders(tmp_path / "in", "ac") / gone
    link.parent.mkdir(exist_ok=True)
    link.symlink_to("unmounted")
    assert pack(tmp_path / "in", out / "train.rec").counts == {"image-missing": 1}
    assert MXRecordDataset(out).labels.tolist() == [0, 2]


def test_pack_refuses_folders_that_are_no_classes(tmp_path, out):
    put(tmp_path / "devkit/JPEGImages/a.jpg", jpeg())
    put(tmp_path / "devkit/Annotations/a.xml", voc_xml("a.jpg"))
    for folder in (tmp_path / "devkit", voc(tmp_path / "voc"), yolo(tmp_path / "yolo"), SHAPES.parent):
        with pytest.raises(RecordkitError, match="no classes"):
            pack(folder, out / "train.rec")
    with pytest.raises(RecordkitError, match="splits train, val"):
        pack(class_folders(tmp_path / "splits", ["train/cat", "val/cat"]), out / "train.rec")
    assert pack(class_folders(tmp_path / "vehicles", ["car", "train"]), out / "train.rec").written == 2


@pytest.mark.parametrize("order", [("train", "val"), ("val", "train")])
def test_packs_in_one_folder_share_their_ids(tmp_path, out, order):
    class_folders(tmp_path / "train", "abc")
    class_folders(tmp_path / "val", "ac", seed=10)
    for split in order:
        pack(tmp_path / split, out / f"{split}.rec")
    train, val = (MXRecordDataset(out / f"{split}.rec").labels.tolist() for split in ("train", "val"))
    assert val == [train[0], train[2]] and (out / "property").read_text() == "3,48,64\n" and audit(out).ok


def test_shuffled_faces_get_scalar_labels(tmp_path, out):
    records = [(key, [label, 1] if body else label, body) for key, label, body in packs.insightface()]
    pack(packs.write(tmp_path / "in", records), out / "train.rec", shuffle=True)
    reader = recordio.MXIndexedRecordIO(out / "train.idx", out / "train.rec", "r")
    assert [recordio.unpack(reader.read_idx(key))[0].flag for key in range(4)] == [0] * 4
    assert audit(tmp_path / "in").counts == audit(out).counts == {}
    misread = packs.write(tmp_path / "misread", packs.plain([[1, 1], [0, 1]]))
    assert audit(misread).counts == {"header-lookalike": 1}


def test_label_vectors_come_back_from_an_export(tmp_path, out):
    vectors = [[0, 0.5, 7], [1, 0.25, 8]]
    export(packs.write(tmp_path / "in", packs.plain(vectors)), tmp_path / "folders")
    pack(tmp_path / "folders", out / "train.rec")
    assert [vector.tolist() for _, vector in MXRecordDataset(out, target="vector")] == vectors


@pytest.mark.parametrize("name", ["in", os.fsdecode(b"caf\xe9")])
def test_the_sound_copy_of_a_duplicate_stays(tmp_path, out, name):
    copies = [detection(0, [(0.9, 0.1, 0.2, 0.5)]), detection(1, image=jpeg(0)), detection(2, image=jpeg(0))]
    shutil.move(write(tmp_path / "made/a.tfrecord", copies).parent, tmp_path / name)
    repair(tmp_path / name, out, drop_duplicates=True)
    assert list(by_name(out / "a.tfrecord")) == ["1.jpg"]


def test_every_class_of_a_list_is_shifted(tmp_path, out):
    records = [{"image/encoded": jpeg(n), "image/class/label": labels} for n, labels in enumerate([[0], [1], [0, 1]])]
    repair(write(tmp_path / "a.tfrecord", records), out, shift_labels=1)
    assert [parsed(payload)["image/class/label"] for payload in payloads(out / "a.tfrecord")] == [[1], [2], [1, 2]]


def read_items(path):
    """As the Object Detection API declares them."""
    item = [
        "optional string name 1",
        "optional int32 id 2",
        "repeated Point keypoints 4",
        "repeated int32 ancestor_ids 5",
    ]
    fields = {
        "Point": ["optional int32 id 1", "optional string label 2"],
        "Item": item,
        "Map": ["repeated Item item 1"],
    }
    return text_format.Parse(path.read_text(), message_classes(fields)["Map"]()).item


def test_a_label_map_keeps_its_other_fields_and_gains_keypoints(tmp_path, out):
    given = "item { id: 1, name: 'cat', keypoints { id: 0 label: 'tail}' }; ancestor_ids: [2, 3] }"
    given += " item { id: 2 name: 'dog' }"
    coco = Coco(tmp_path / "in")
    coco.categories[1]["keypoints"] = ["nose", "ear"]
    coco2tfrecord(coco.save(), out, label_map=put(tmp_path / "map.pbtxt", given), keypoints=True)
    cat, dog = read_items(out / "label_map.pbtxt")
    assert str(cat) == str(read_items(tmp_path / "map.pbtxt")[0])
    assert [(point.id, point.label) for point in dog.keypoints] == [(0, "nose"), (1, "ear")]


def test_a_name_that_is_not_utf8_is_exported_whole(tmp_path, out):
    export(write(tmp_path / "a.tfrecord", [detection(more={"image/filename": b"caf\xe9_001.jpg"}), *sound()]), out)
    assert "images/caf_xe9_001.jpg" in snapshot(out)


def test_many_classes_that_have_only_names_get_ids_in_the_order_of_the_names(tmp_path, out):
    names = [f"class {number:05}" for number in range(20_000)]
    export(write(tmp_path / "a", [detection(boxes=[(0, 0, 1, 1)] * 20_000, more={LABEL: None, TEXT: names})]), out)
    categories = json.loads((out / "annotations.json").read_text())["categories"]
    assert [(category["id"], category["name"]) for category in categories] == list(enumerate(names, 1))
