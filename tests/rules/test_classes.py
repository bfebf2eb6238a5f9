"""One dataset has one meaning for each class id and image id; and the rules for faces and classification."""

import pickle
import shlex

import numpy as np
import pytest
from PIL import Image

from recordkit import audit, coco2tfrecord, repair
from recordkit.core.text import nearest_name
from recordkit.layout import labelmap
from tests.support import packs
from tests.support.images import jpeg, save
from tests.support.running import cli, found
from tests.support.shards import TEXT, detection, sound, write
from tests.support.sources import Coco, put


def check(*paths, **options):
    return audit(list(paths), jobs=1, **options)


def shards(path, names, start, label_map=True, text=True):
    records = [
        detection(start + n, labels=[n + 1], more={TEXT: name if text else None}) for n, name in enumerate(names)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    write(path, records)
    if label_map:
        items = (f"item {{ id: {n} name: '{name}' }}" for n, name in enumerate(names, 1))
        put(path.parent / "label_map.pbtxt", "\n".join(items))


def named_pack(folder, name, classes, start):
    packs.write(folder, [(n, n, jpeg(start + n)) for n in range(len(classes))], name)
    put(folder / f"{name}.classes.txt", "\n".join(classes))


def faces(folder, sizes, stated=None):
    packs.write(folder, [(key, key % 2, jpeg(key, size)) for key, size in enumerate(sizes)])
    if stated:
        put(folder / "property", stated)


def classified(path, labels):
    return write(path, [{"image/encoded": jpeg(n), "image/class/label": label} for n, label in enumerate(labels)])


def plain(color, mode="RGB", image_format="JPEG"):
    return save(Image.new(mode, (64, 48), color), image_format)


SORTED = [0] * 8 + [1] * 8 + [2] * 8
TRIGGERS = {
    "image-size-odd": lambda folder: faces(folder, [(16, 16), (15, 16)], "2,16,16"),
    "image-blank": lambda folder: packs.write(folder, [(0, 0, plain("black"))]),
    "conflicting-duplicate": lambda folder: packs.write(folder, [(0, 0, jpeg()), (1, 1, jpeg())]),
    "sorted-by-class": lambda folder: classified(folder / "train.tfrecord", SORTED),
}


@pytest.mark.parametrize(
    ("train", "val"),
    [
        ("train/a.record", "valid/a.record"),
        ("pets_train/a.record", "pets_val/b.record"),
        ("train.record", "val2017/a.record"),
        ("one/train.record", "two/val.record"),
    ],
)
@pytest.mark.parametrize("text", [True, False])
def test_label_maps_that_disagree_between_splits(tmp_path, train, val, text):
    shards(tmp_path / train, ["aeroplane", "person"], 0, text=text)
    shards(tmp_path / val, ["person", "aeroplane"], 10, text=text)
    report = check(tmp_path)
    (finding,) = report.findings
    assert (finding.rule, finding.severity, finding.file) == ("label-conflict", "error", str(tmp_path / val))
    assert "id 1 is 'person' here and 'aeroplane' there" in finding.message and report.checked["label-conflict"] == 4
    assert finding.other.file == str(tmp_path / train)
    shards(tmp_path / val, ["aeroplane"], 10, text=text)
    assert not check(tmp_path).counts


@pytest.mark.parametrize("label_maps", [(False, False), (True, False), (False, True)])
def test_the_records_own_names_stand_in_for_a_label_map(tmp_path, label_maps):
    shards(tmp_path / "train/a.record", ["aeroplane", "person"], 0, label_maps[0])
    shards(tmp_path / "valid/a.record", ["person"], 10, label_maps[1])
    assert check(tmp_path).counts == {"label-conflict": 1}


@pytest.mark.parametrize("label_map", [True, False])
@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("pets/train.record", "cars/val.record", ["bus", "van"]),
        ("pets/train/a.record", "zoo/train/a.record", ["dog", "cat"]),
        ("test1/train.record", "test2/train.record", ["dog", "cat"]),
    ],
)
def test_unrelated_datasets_side_by_side_do_not_conflict(tmp_path, first, second, names, label_map):
    shards(tmp_path / first, ["cat", "dog"], 0, label_map)
    shards(tmp_path / second, names, 10, label_map)
    assert not check(tmp_path).counts


def test_packs_with_other_class_lists(tmp_path):
    named_pack(tmp_path, "train", ["cat", "dog", "fox"], 0)
    named_pack(tmp_path, "val", ["cat", "fox"], 10)
    named_pack(tmp_path, "cars_val", ["bus", "van"], 20)
    report = check(tmp_path)
    assert [(f.rule, f.severity, f.file) for f in report.findings] == [
        ("label-conflict", "error", str(tmp_path / "val.rec"))
    ]
    assert "label-conflict" in report.checked
    named_pack(tmp_path, "val", ["ann", "bob"], 10)
    assert check(tmp_path).ok and check(tmp_path).counts == {"label-conflict": 1}
    named_pack(tmp_path, "val", ["cat", "dog"], 10)
    assert not check(tmp_path).counts


def test_coco_splits_whose_category_ids_disagree(tmp_path):
    Coco(tmp_path / "train", categories=[(1, "cat"), (2, "dog")]).save()
    Coco(tmp_path / "valid", categories=[(1, "dog"), (2, "cat")]).save()
    assert len(found(check(tmp_path), "label-conflict")) == 1
    Coco(tmp_path / "valid", categories=[(1, "cat"), (2, "dog")]).save()
    assert not found(check(tmp_path), "label-conflict")


def test_tables_that_give_only_names_cannot_conflict(tmp_path):
    for number, name in enumerate("abc"):
        put(tmp_path / f"{name}.jpg", jpeg(number))
    put(tmp_path / "train.csv", "filename,label\na.jpg,cat\nb.jpg,dog\n")
    put(tmp_path / "val.csv", "filename,label\nc.jpg,dog\n")
    report = check(tmp_path / "train.csv", tmp_path / "val.csv")
    assert report.records == 3 and "label-conflict" not in report.counts


@pytest.mark.parametrize(
    ("name", "count"), [("train2-00000-of-00001", 2), ("val-00000-of-00001", 0), ("other/train-00000-of-00001", 0)]
)
def test_source_ids_are_unique_within_a_split(tmp_path, name, count):
    (tmp_path / "other").mkdir()
    write(tmp_path / "train-00000-of-00001", sound())
    write(tmp_path / name, [detection(n, more={"image/source_id": str(101 + n)}) for n in range(2)])
    findings = list(check(tmp_path).findings)
    assert [(f.rule, f.other.record) for f in findings] == [("duplicate-id", n) for n in range(count)]


def test_converted_splits_whose_ids_each_start_anew_have_no_duplicate_id(tmp_path):
    for split in ("train", "val"):
        coco2tfrecord(Coco(tmp_path / split).save(), tmp_path / "shards", name=split, jobs=1)
        for number, image in enumerate((tmp_path / split).rglob("*.jpg")):
            image.write_bytes(jpeg(len(split) * 10 + number))
    coco2tfrecord(next((tmp_path / "val").rglob("*.json")), tmp_path / "shards", name="val", overwrite=True, jobs=1)
    assert not check(tmp_path / "shards").counts


def test_a_face_that_contradicts_property_is_an_error_that_repair_drops(tmp_path):
    faces(tmp_path / "in", [(12, 16)] * 5 + [(11, 16)], "2,16,12\n")
    (finding,) = check(tmp_path / "in").findings
    assert (finding.rule, finding.severity, finding.record) == ("image-size-odd", "error", 5)
    assert "11x16" in finding.message and "12x16" in finding.message
    assert repair(tmp_path / "in", tmp_path / "out", jobs=1).ok and check(tmp_path / "out").records == 5


@pytest.mark.parametrize(
    ("sizes", "stated", "expected"),
    [
        ([(16, 16)] * 19 + [(15, 16)], None, [19]),
        ([(16, 16)] * 19 + [(15, 16)], "2,0,0", [19]),
        ([(16, 16)] * 15 + [(15, 16)] * 5, None, []),
        ([(16, 16)] * 3 + [(15, 16)], None, []),
        ([(16, 16)] * 4, "2,112,112", [None]),
    ],
)
def test_an_odd_size_that_is_only_inferred_is_a_warning(tmp_path, sizes, stated, expected):
    faces(tmp_path, sizes, stated)
    report = check(tmp_path, fast=True)
    assert report.ok and [finding.record for finding in found(report, "image-size-odd")] == expected


def test_detection_images_may_have_any_size(tmp_path):
    odd = detection(1, image=jpeg(size=(32, 32)), more={"image/width": 32, "image/height": 32})
    assert not check(write(tmp_path / "a.record", [*sound(20), odd])).counts


def test_blank_images_of_any_format_and_those_that_are_nearly_so(tmp_path):
    speck, checks = Image.new("L", (64, 48)), np.indices((48, 64)).sum(axis=0) % 2 * 255
    speck.putpixel((5, 5), 40)
    depth = Image.fromarray(np.arange(64 * 48, dtype=np.uint16).reshape(48, 64) % 200 + 1000)
    blank = [
        plain("black"),
        plain((10, 200, 30)),
        plain(255, "L", "PNG"),
        plain(3, "P", "GIF"),
        plain(900, "I;16", "PNG"),
    ]
    others = [save(speck, quality=100), save(speck, "PNG"), save(Image.fromarray(checks.astype(np.uint8)))]
    packs.write(tmp_path, [(key, 0, data) for key, data in enumerate([*blank, *others, save(depth, "PNG")])])
    findings = found(check(tmp_path), "image-blank")
    assert [finding.record for finding in findings] == [0, 1, 2, 3, 4] and "black" in findings[0].message
    assert "image-blank" not in check(tmp_path, fast=True).checked


def test_one_photo_under_two_identities_names_both(tmp_path):
    packs.write(tmp_path, [(0, 10, jpeg(0)), (1, 100, jpeg(0)), (2, 10, jpeg(1)), (3, 10, jpeg(1))])
    (finding,) = found(check(tmp_path), "conflicting-duplicate")
    assert (finding.record, finding.other.record) == (1, 0)
    assert "class is 100" in finding.message and finding.message.endswith("has class 10")


def test_an_image_may_have_other_classes_in_another_dataset(tmp_path):
    packs.write(tmp_path / "age", [(0, 0, jpeg())])
    packs.write(tmp_path / "mood", [(0, 1, jpeg())])
    assert not found(check(tmp_path), "conflicting-duplicate")


def test_a_list_is_audited_like_its_pack(tmp_path):
    for name, data in (("a.jpg", jpeg(0)), ("b.jpg", jpeg(0)), ("c.jpg", plain("white"))):
        put(tmp_path / name, data)
    put(tmp_path / "train.lst", "0\t0\ta.jpg\n1\t1\tb.jpg\n2\t1\tc.jpg\n3\t1\tgone.jpg\n")
    expected = {"duplicate-image": 1, "conflicting-duplicate": 1, "image-blank": 1, "image-missing": 1}
    assert check(tmp_path / "train.lst").counts == expected


@pytest.mark.parametrize(
    ("name", "labels"), [("val", SORTED), ("train", [0, 1, 2] * 8), ("train", [0, 0, 1, 1]), ("train", [0] * 24)]
)
def test_an_order_that_does_no_harm(tmp_path, name, labels):
    assert not check(classified(tmp_path / f"{name}.tfrecord", labels)).counts


def test_the_advised_command_shuffles_sorted_shards(tmp_path):
    (tmp_path / "my data").mkdir()
    for number in range(3):
        records = [{"image/encoded": jpeg(8 * number + n), "image/class/label": number} for n in range(8)]
        write(tmp_path / f"my data/train-0000{number}-of-00003", records)
    (finding,) = check(tmp_path / "my data").findings
    assert finding.rule == "sorted-by-class"
    cli(*shlex.split(finding.message.partition("run: recordkit ")[2]), cwd=tmp_path)
    after = check(tmp_path / "shuffled")
    assert after.records == 24 and not after.counts


def verification_file(path, images, protocol=4):
    put(path, pickle.dumps((images, [number % 2 == 0 for number in range(len(images) // 2)]), protocol))
    return path


@pytest.mark.parametrize("protocol", range(6))
def test_a_verification_file_is_audited_and_may_repeat_its_faces(tmp_path, protocol):
    path = verification_file(tmp_path / "lfw.bin", [jpeg(0), jpeg(1), jpeg(0), jpeg(2)[:700]], protocol)
    report = check(path, near_duplicates=True)
    assert [(f.rule, f.image) for f in report.findings] == [("image-undecodable", "pair 1, second image")]
    assert report.records == 4


@pytest.mark.parametrize("name", ["train", "faces"])
def test_a_verification_file_is_a_test_split(tmp_path, name):
    tmp_path /= "data"  # The name of pytest's own folder tells a split.
    pack = packs.write(tmp_path, packs.insightface(), name)
    lfw = verification_file(tmp_path / "lfw.bin", [jpeg(50), jpeg(2), jpeg(2), jpeg(51)])
    other = verification_file(tmp_path / "agedb_val.bin", [jpeg(50), jpeg(52)])
    (leak,) = check(lfw, pack, other).findings
    assert (leak.rule, leak.image, leak.other.record) == ("split-leak", "pair 0, second image", 2)
    assert check(tmp_path, lfw).counts == {"split-leak": 1} and not check(tmp_path).counts


def test_a_damaged_verification_file_is_named(tmp_path):
    path = verification_file(tmp_path / "lfw.bin", [jpeg(0), jpeg(1)])
    path.write_bytes(path.read_bytes()[:-900])
    (finding,) = check(path).findings
    assert (finding.severity, finding.file) == ("error", str(path))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *[("chair", None), ("cart", None), ("cat", None), ("house", None), ("class2", None)],
        *[("Car", "car"), ("cars", "car"), ("carr", "car"), ("peson", "person"), ("pesron", "person")],
        ("traffic_light", "traffic light"),
    ],
)
def test_only_slips_in_spelling_are_suggested(name, expected):
    assert nearest_name(name, ["car", "person", "horse", "traffic light", "class1"]) == expected


def test_a_space_before_the_colon_is_no_part_of_a_cvat_class():
    assert labelmap.parse("cat :0,0,9::\n").names == {1: "cat"}


def test_a_repair_does_not_seem_to_have_made_a_blank_image(tmp_path, out):
    packs.write(tmp_path / "pack", [(0, 0, plain("black")), (1, 1, jpeg(1))])
    details = repair(tmp_path / "pack", out, jobs=1).details
    assert details["before"] == details["after"] == {"image-blank": 1}
