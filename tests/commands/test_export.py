import numpy as np
import pytest
from pycocotools.coco import COCO

from recordkit import MXRecordDataset, coco2tfrecord, export, pack
from tests.support import packs
from tests.support.images import jpeg
from tests.support.running import SHAPES, TESTDATA, cli, snapshot
from tests.support.shards import TEXT, detection, sound, write


def assert_round_trip(path, tmp_path, out, **options):
    coco2tfrecord(path, tmp_path / "shards", masks=True, keep_empty=True, shards=2, **options)
    assert export(tmp_path / "shards", out).ok
    before, after = COCO(path), COCO(out / "annotations.json")
    assert {key: value["name"] for key, value in after.cats.items()} == {
        key: value["name"] for key, value in before.cats.items()
    }
    assert min(after.anns) == 1 and set(after.imgs) == set(before.imgs)
    for image_id, image in after.imgs.items():
        assert (out / "images" / image["file_name"]).is_file() and image["file_name"] == before.imgs[image_id][
            "file_name"
        ]
        for old, new in zip(before.imgToAnns[image_id], after.imgToAnns[image_id], strict=True):
            assert (old["category_id"], old["iscrowd"], old.get("keypoints")) == (
                new["category_id"],
                new["iscrowd"],
                new.get("keypoints"),
            )
            np.testing.assert_allclose(new["bbox"], old["bbox"], atol=0.02)
            np.testing.assert_array_equal(after.annToMask(new), before.annToMask(old))


def test_coco_to_shards_and_back(tmp_path, out):
    assert_round_trip(SHAPES, tmp_path, out)
    assert snapshot(out / "images") == snapshot(SHAPES.with_name("images"))


@pytest.mark.parametrize("kind", ["instances", "person_keypoints"])
def test_real_coco_to_shards_and_back(corpus, tmp_path, out, kind):
    path = corpus / f"coco/tiny_coco_train2017/annotations/{kind}_train2017.json"
    assert_round_trip(path, tmp_path, out, keypoints=kind != "instances")


def test_no_name_leaves_the_folder_or_lands_on_another(tmp_path, out):
    names = [
        "../../up.jpg",
        str(tmp_path / "abs.jpg"),
        "a.jpg",
        "A.JPG",
        "x\\a.jpg",
        "a-2.jpg",
        "..",
        "con.jpg",
        "\x1b\0" + "é" * 300,
    ]
    write(tmp_path / "in" / "a.tfrecord", [detection(n, more={"image/filename": name}) for n, name in enumerate(names)])
    export(tmp_path / "in", out)
    files = [out / "images" / image["file_name"] for image in COCO(out / "annotations.json").imgs.values()]
    assert [file.read_bytes() for file in files] == [jpeg(n) for n in range(len(names))]
    assert len({file.name.lower() for file in files}) == len(names) == len(list(tmp_path.rglob("*.[jJ][pP][gG]")))
    assert {file.parent for file in files} == {out / "images"}


def test_class_folders_pack_back_to_the_same_labels(tmp_path, out):
    export(packs.write(tmp_path / "in", packs.insightface(12, 2)), out)
    pack(out, tmp_path / "again" / "train.rec", layout="insightface")
    assert snapshot(tmp_path / "in").items() <= snapshot(tmp_path / "again").items()


def test_label_vectors_go_into_a_list(tmp_path, out):
    export(packs.write(tmp_path / "in", packs.plain([[0, 0.5], [1, 2.5]])), out)
    pack(out / "labels.lst", tmp_path / "again" / "train.rec")
    assert [label.tolist() for _, label in MXRecordDataset(tmp_path / "again", target="vector")] == [[0, 0.5], [1, 2.5]]


def test_a_detection_pack_gives_coco_with_ids_from_one(out):
    export(TESTDATA / "mxnet" / "detection", out)
    coco = COCO(out / "annotations.json")
    assert (sorted(coco.cats), sorted(coco.imgs), coco.anns[2]["bbox"]) == ([1, 2], [1, 2, 3], [42, 56, 28, 28])


def test_splits_stay_apart_and_losses_are_named(tmp_path, out):
    write(tmp_path / "in" / "train.record", [*sound(2), detection(image=b"")])
    write(tmp_path / "in" / "val.record", sound(1))
    assert "image-missing (1 refused)" in cli("export", tmp_path / "in", "-o", out, status=1).stdout
    assert [len(COCO(out / split / "annotations.json").imgs) for split in ("train", "val")] == [2, 1]
    assert "--overwrite" in cli("export", tmp_path / "in", "-o", out, status=2).stderr


def test_a_stray_zero_shifts_nothing_and_one_id_of_two_classes_is_split(tmp_path, out):
    pairs = [(1, "cat")] * 9 + [(2, "dog"), (0, "dog"), (1, "ant")]
    export(
        write(
            tmp_path / "a", [detection(n, labels=[label], more={TEXT: name}) for n, (label, name) in enumerate(pairs)]
        ),
        out,
    )
    coco = COCO(out / "annotations.json")
    assert [(entry["category_id"], coco.cats[entry["category_id"]]["name"]) for entry in coco.anns.values()][-4:] == [
        *((1, "cat"), (2, "dog"), (2, "dog"), (3, "ant"))
    ]
