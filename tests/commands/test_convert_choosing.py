"""Choosing from datasets, and the three tasks, as Model Garden and MXNet read them."""

import sys
from collections import Counter
from io import BytesIO
from unittest.mock import MagicMock

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from pycocotools.coco import COCO

from recordkit import MXRecordDataset, audit, coco2tfrecord, convert
from recordkit.core.errors import UsageError
from recordkit.reports.json import render
from scripts import model_garden
from tests.support import packs
from tests.support.images import jpeg, noise, save
from tests.support.running import SHAPES, TESTDATA, found, mxnet
from tests.support.shards import LABEL, TEXT, boxes_of, by_name, payloads, write
from tests.support.sources import Coco, put, voc, voc_object, voc_xml

MASK = "image/segmentation/class/encoded"


def run(*arguments, **options):
    return convert(*arguments, jobs=1, **options)


def class_folders(folder, start=0, **counts):
    names = [f"{name}/{name}{number}.jpg" for name, count in counts.items() for number in range(count)]
    for seed, name in enumerate(names, start):
        put(folder / name, jpeg(seed))
    return folder


def classes_in(out, key="image/class/label"):
    return Counter(label for record in by_name(out).values() for label in record[key])


def garden_decoder(task):
    """Its module imports the configs, which need far more of Model Garden than the decoder does."""
    model_garden.load("dataloaders.decoder")
    configs = sys.modules.setdefault("official.vision.configs", MagicMock())
    configs.semantic_segmentation.DenseFeatureConfig.return_value.feature_name = "image/encoded"  # Its default.
    return model_garden.load(f"dataloaders.{task}_input").Decoder()


def mask_of(record):
    return tf.io.decode_png(record[MASK][0], channels=1).numpy()[..., 0]


@pytest.fixture
def animals(tmp_path):
    return class_folders(tmp_path / "animals", cat=5, dog=2, fox=4)


@pytest.mark.parametrize(
    ("options", "counts", "names"),
    [
        ({}, {0: 5, 1: 2, 2: 4}, "0:cat\n1:dog\n2:fox\n"),
        ({"classes": "fox,dog"}, {1: 2, 2: 4}, "1:dog\n2:fox\n"),
        ({"exclude_classes": ["cat"], "renumber": True}, {0: 2, 1: 4}, "0:dog\n1:fox\n"),
        ({"min_per_class": 3, "renumber": True}, {0: 5, 1: 4}, "0:cat\n1:fox\n"),
        ({"max_classes": 1}, {0: 5}, "0:cat\n"),
        ({"rename": "fox=dog"}, {0: 5, 1: 6}, "0:cat\n1:dog\n"),
        ({"label_map": ["fox", "dog", "cat"]}, {2: 5, 1: 2, 0: 4}, "0:fox\n1:dog\n2:cat\n"),
    ],
)
def test_choosing_classes(animals, out, options, counts, names):
    report = run(animals, out, strict=True, **options)
    assert (classes_in(out), (out / "labels.txt").read_text()) == (counts, names)
    assert not any("passed over" in note.lower() for note in report.notes) and audit(out, jobs=1).ok


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": "cat,dgo,fox"}, "no class 'dgo'"),
        ({"exclude_classes": "zebra"}, "no class 'zebra'; the classes are cat, dog, fox"),
        ({"rename": "wolf=dog"}, "--rename: there is no class 'wolf'"),
        ({"min_per_class": 6}, "the largest is in 5 images"),
        ({"task": "detection"}, "holds a class for each image"),
        ({"schema": "slim"}, "is for detection"),
        ({"val_by": "class"}, "--val-fraction"),
        ({"exclude": "lfw.bin"}, "audit it together with the input"),
    ],
)
def test_a_choice_that_cannot_apply_is_an_error(animals, out, options, message):
    with pytest.raises(UsageError, match=message):
        run(animals, out, **options)
    assert not out.exists()


def test_excluding_by_name_or_id(tmp_path, out):
    path = Coco(tmp_path).save()
    run(
        path,
        out,
        exclude=put(tmp_path / "list.txt", "\ufeffsound0.jpg\r\n\r\n3\r\nimages/sound4.jpg\r\nsound5\r\nsound0"),
    )
    assert set(by_name(out)) == {"sound1.jpg", "sound3.jpg"}
    assert "is empty" in run(path, tmp_path / "all", exclude=put(tmp_path / "list.txt", "")).notes[0]
    with pytest.raises(UsageError, match=r"'typo.jpg' \(line 2\)"):
        run(path, tmp_path / "other", exclude=put(tmp_path / "list.txt", "sound0.jpg\ntypo.jpg\n"))


def test_a_report_excludes_an_image_only_from_the_split_that_has_it_at_fault(tmp_path, out):
    voc(tmp_path / "in/train", 0, a=voc_object(box=(30, 30, 10, 10)), b=None)
    put(tmp_path / "in/val/a.jpg", jpeg(9))
    put(tmp_path / "in/val/a.xml", voc_xml("a.jpg"))
    listed = put(tmp_path / "report.json", "".join(render(audit(tmp_path / "in", jobs=1))))
    run(tmp_path / "in", out, exclude=listed, strict=True)
    assert [len(payloads(list(out.glob(f"{split}-*")))) for split in ("train", "val")] == [1, 1]


def test_a_warning_that_sums_up_many_records_is_not_taken_for_all_of_them(tmp_path, out):
    path = write(tmp_path / "a.tfrecord", [{"x": float("nan") if n % 2 else 1.5} for n in range(60)])
    listed = put(tmp_path / "report.json", "".join(render(audit(path, fail_on="warning", jobs=1))))
    report = run(path, out, exclude=listed)
    assert report.written > 30 and any("the others stay" in note for note in report.notes)


def test_keeping_one_class_of_boxes_is_no_loss(out, tmp_path):
    coco = COCO(SHAPES)
    category = coco.cats[2]
    expected = Counter(coco.imgs[a["image_id"]]["file_name"] for a in coco.anns.values() if a["category_id"] == 2)
    report = run(SHAPES, out, classes=category["name"], max_loss=0)
    assert {name: record[LABEL] for name, record in by_name(out).items()} == {n: [2] * c for n, c in expected.items()}
    assert set(report.counts) == {"no-boxes"} and report.details["left_out"]["boxes"] == 61 - expected.total()
    assert run(SHAPES, tmp_path / "all", classes=category["name"], keep_empty=True).written == 24
    assert run(SHAPES, tmp_path / "few", classes=category["name"], limit=4).written == 4


def test_renumbering_names_the_new_ids(tmp_path, out):
    path = Coco(tmp_path, categories=((0, "ant"), (5, "cat"), (9, "dog"))).add("a.jpg", category_id=0).save()
    report = run(path, out, classes="dog,cat", renumber=True)
    assert [note for note in report.notes if "ids are" in note] == ["The new class ids are: cat 1, dog 2."]


def test_a_dataset_keeps_its_order_if_asked(out):
    run(SHAPES, out, shuffle=False, shards=4)
    assert list(by_name(out)) == [image["file_name"] for image in COCO(SHAPES).imgs.values() if image["id"] != 7]


def test_datasets_merge_by_class_name_and_get_ids_of_their_own(tmp_path, out):
    first = Coco(tmp_path / "a", sound=2).save()
    second = Coco(tmp_path / "b", 0, ((1, "fox"), (2, "cat"))).add("x.jpg", jpeg(50)).save()
    run([first, second, voc(tmp_path / "c", 0, y=voc_object("fox"))], out)
    records = by_name(out).values()
    assert sorted((r[LABEL][0], r[TEXT][0]) for r in records) == [(1, b"cat"), (1, b"cat"), (2, b"dog"), (3, b"fox")]
    assert len({record["image/source_id"][0] for record in records}) == 4


def test_a_second_export_is_offered_a_name_and_its_new_classes_are_printed(tmp_path, out):
    coco2tfrecord(Coco(tmp_path / "a").save(), out, jobs=1)
    second = Coco(tmp_path / "b", categories=((1, "fox"), (2, "cat"))).save()
    with pytest.raises(UsageError, match=r"--name NAME.*--overwrite"):
        coco2tfrecord(second, out, jobs=1)
    report = coco2tfrecord(second, out, name="more", jobs=1)
    assert any("added" in note and "fox (3)" in note for note in report.notes)


def test_classes_keep_the_ids_of_the_output_folder(animals, tmp_path, out):
    run(animals, out)
    run(class_folders(tmp_path / "more", 50, ant=1, fox=1), out, name="val")
    labels = Counter(classes_in_order(out))
    assert (labels, (out / "labels.txt").read_text()) == ({0: 5, 1: 2, 2: 5, 3: 1}, "0:cat\n1:dog\n2:fox\n3:ant\n")


def test_near_copies_stay_on_one_side(tmp_path, out):
    for number in range(8):
        photo = noise(number, (12, 9)).resize((160, 120), Image.Resampling.BICUBIC)
        put(tmp_path / f"in/{number % 2}/{number}-a.jpg", save(photo, quality=95))
        put(tmp_path / f"in/{number % 2}/{number}-b.jpg", save(photo.resize((120, 90)), quality=80))
    run(tmp_path / "in", out, val_fraction=0.5, near_duplicates=True)
    assert set(Counter(name[:-6] for name in by_name(list(out.glob("val-*")))).values()) == {2}


def test_model_garden_reads_classification_shards(animals, out):
    put(animals / "dog/drawing.png", save(noise(99), "PNG"))
    report = run(animals, out)
    decoder = garden_decoder("classification")
    decoded = {d["image/encoded"].numpy(): int(d["image/class/label"]) for d in map(decoder.decode, payloads(out))}
    assert decoded == {path.read_bytes(): ["cat", "dog", "fox"].index(path.parent.name) for path in animals.glob("*/*")}
    assert report.details["configs"] == {"Model Garden": {"num_classes": 3, "decode_jpeg_only": False}}


def test_model_garden_reads_polygons_drawn_as_class_masks(out):
    report, coco = run(SHAPES, out, task="segmentation"), COCO(SHAPES)
    decoder = garden_decoder("segmentation")
    for image, (name, record) in zip(map(decoder.decode, payloads(out)), by_name(out).items(), strict=True):
        (entry,) = (entry for entry in coco.imgs.values() if entry["file_name"] == name)
        expected = np.zeros((int(image["image/height"]), int(image["image/width"])), np.uint8)
        for annotation in coco.imgToAnns[entry["id"]]:
            expected[coco.annToMask(annotation) > 0] = annotation["category_id"]
        assert image[MASK] == record[MASK][0] and np.array_equal(mask_of(record), expected)
    assert report.details["configs"] == {"Model Garden and DeepLab": {"num_classes": 4, "ignore_label": 255}}
    assert (out / "labels.txt").read_text().startswith("0:background\n1:") and audit(out, jobs=1).ok


@pytest.fixture
def masked(tmp_path):
    ids = np.zeros((48, 64), np.uint8)
    ids[4:12, 8:24], ids[20:30, 8:16], ids[24:48, 32:64], ids[0] = 1, 1, 2, 255
    mask = Image.fromarray(ids)
    mask.putpalette([value for index in range(256) for value in (index, 255 - index, 7)])
    put(tmp_path / "in/images/a.jpg", jpeg())
    put(tmp_path / "in/masks/a.png", save(mask, "PNG"))
    return tmp_path / "in", ids


def test_a_palette_mask_becomes_grey_indexes(masked, out, tmp_path):
    report = run(masked[0], out)
    (record,) = by_name(out).values()
    assert np.array_equal(mask_of(record), masked[1]) and Image.open(BytesIO(record[MASK][0])).mode == "L"
    assert [f.action for f in found(report, "mask-invalid")] == ["changed"]
    run(out, tmp_path / "one", classes="2", renumber=True, max_side=32)
    (record,) = by_name(tmp_path / "one").values()
    assert np.array_equal(mask_of(record), (masked[1] == 2)[1::2, 1::2])


def test_each_region_of_a_mask_becomes_an_object(masked, out):
    run(masked[0], out, task="detection", masks=True)
    (record,) = by_name(out).values()
    assert record[LABEL] == [1, 1, 2] and len(record["image/object/mask"]) == 3
    boxes = np.array(boxes_of(record)) * [64, 48, 64, 48]
    np.testing.assert_allclose(boxes, [[8, 4, 24, 12], [8, 20, 16, 30], [32, 24, 64, 48]], atol=1e-4)
    assert audit(out, jobs=1).ok


def test_an_image_of_one_class_of_objects_is_an_example_of_it(tmp_path, out):
    folder = voc(tmp_path / "in", 2, cat=voc_object("cat") * 2, both=voc_object("cat") + voc_object("dog"))
    report = run(folder, out, task="classification")
    assert classes_in(out) == {0: 1, 1: 2} and [f.image for f in found(report, "label-conflict")] == ["both.jpg"]


def test_an_object_of_unknown_class_leaves_its_image_without_a_class(tmp_path, out):
    coco = Coco(tmp_path).add("doubtful.jpg", boxes=[[1, 1, 9, 9], [20, 20, 9, 9]])
    coco.annotations[-1]["category_id"] = 99
    report = run(coco.save(), out, task="classification")
    assert [(f.image, f.action) for f in found(report, "label-unknown")] == [("doubtful.jpg", "refused")]
    assert "doubtful.jpg" not in by_name(out)


def test_a_colour_keeps_its_id_when_splits_are_converted_one_by_one(tmp_path, out):
    for seed, (split, colours) in enumerate({"train": [(255, 0, 0), (0, 255, 0)], "val": [(255, 0, 0)]}.items()):
        pixels = np.zeros((48, 64, 3), np.uint8)
        pixels[:, : len(colours)] = colours
        put(tmp_path / f"in{seed}/images/{split}.jpg", jpeg(seed))
        put(tmp_path / f"in{seed}/masks/{split}.png", save(Image.fromarray(pixels), "PNG"))
        run(tmp_path / f"in{seed}", out, name=split)
    assert [mask_of(record)[0, :3].tolist() for record in by_name(out).values()] == [[2, 1, 0], [2, 0, 0]]
    assert (out / "labels.txt").read_text() == "0:background\n1:#00ff00\n2:#ff0000\n"


def test_a_class_is_chosen_by_its_new_name(animals, out):
    run(animals, out, rename=["dog=cat", "cat=dog"], classes="cat")
    assert sorted(name.split("/")[-1] for name in by_name(out)) == ["dog0.jpg", "dog1.jpg"]


def test_copies_in_shards_and_in_a_dataset_stay_on_one_side(animals, tmp_path, out):
    run(animals, tmp_path / "shards")
    run([animals, tmp_path / "shards"], out, val_fraction=0.5)
    assert audit(out, jobs=1).counts.get("split-leak") is None


def test_the_summary_gives_each_trainers_values(out):
    assert run(SHAPES, out, masks=True).details["configs"] == {
        "Object Detection API": {"num_classes": 3, "load_instance_masks": True, "mask_type": "PNG_MASKS"},
        "Model Garden": {"num_classes": 4, "include_mask": True},
    }


def test_packs_become_shards(tmp_path):
    run(TESTDATA / "mxnet/faces", tmp_path / "faces")
    assert classes_in_order(tmp_path / "faces") == sorted(
        label for _, label in MXRecordDataset(TESTDATA / "mxnet/faces")
    )
    report = run(TESTDATA / "mxnet/detection", tmp_path / "boxes")
    result = audit(tmp_path / "boxes", trainer="garden", jobs=1)
    assert result.ok and result.boxes == report.boxes == audit(TESTDATA / "mxnet/detection", jobs=1).boxes


def classes_in_order(out):
    features = (tf.train.Example.FromString(payload).features.feature for payload in payloads(out))
    return sorted(feature["image/class/label"].int64_list.value[0] for feature in features)


def test_mxnet_reads_classes_and_boxes(animals, tmp_path):
    run(animals, tmp_path / "classes/train.rec", val_fraction=0.3)
    report = run(SHAPES, tmp_path / "boxes/train.rec", shuffle=False)
    run(TESTDATA / "v1/shards", tmp_path / "boxes/again.rec")
    code = """
        def labels(kind, name):
            batches = kind(1, (3, 32, 32), path_imgrec=f"{given}/{name}.rec", path_imgidx=f"{given}/{name}.idx")
            return [batch.label[0].asnumpy()[0].tolist() for batch in batches]
        result = [labels(mx.image.ImageIter, f"classes/{name}") for name in ("train", "val")]
        result += [labels(mx.image.ImageDetIter, f"boxes/{name}") for name in ("train", "again")]
    """
    train, val, images, again = mxnet(tmp_path, code, str(tmp_path))
    assert (len(val), Counter(train + val)) == (3, {0: 5, 1: 2, 2: 4})
    coco = COCO(SHAPES)
    for rows, image in zip(images, (i for i in coco.imgs.values() if coco.imgToAnns[i["id"]]), strict=True):
        width, height = image["width"], image["height"]
        objects = [(entry["category_id"] - 1, *entry["bbox"]) for entry in coco.imgToAnns[image["id"]]]
        expected = [[n, x / width, y / height, (x + w) / width, (y + h) / height] for n, x, y, w, h in objects]
        np.testing.assert_allclose([row for row in rows if row[0] >= 0], expected, atol=1e-6)
    assert sorted(again) == sorted(images) and report.details["num_classes"] == 3


def test_what_a_pack_cannot_hold_is_named(tmp_path, out):
    report = run(Coco(tmp_path).add("crowd.jpg", iscrowd=1).save(), out / "train.rec")
    assert any("no place in a .rec" in note and "crowd flags" in note for note in report.notes)


def test_num_classes_is_that_of_train_where_val_has_other_classes(tmp_path, out):
    faces = packs.write(tmp_path / "faces", packs.plain([number // 2 for number in range(20)]))
    report = convert(faces, out / "train.rec", val_fraction=0.2, val_by="class", renumber=True, jobs=1)
    assert report.details["num_classes"] == 8
