"""Combinations of inputs and options that once gave a wrong split or a wrong class without a word."""

import base64
import json
import pickle
import shutil
import unicodedata
from collections import Counter

import pytest
from PIL import Image

from recordkit import RecordkitError, audit, convert, info, pack, repair
from tests.model import forms, readers
from tests.model.truth import Example, Thing, Truth, picture
from tests.support import packs, shards
from tests.support.images import jpeg, noise, save
from tests.support.running import SHAPES, cli, found, snapshot
from tests.support.sources import Coco, put

BOX = (8, 4, 32, 16)


def boxes(names, splits=("train",), start=0, points=()):
    pairs = [(split, name) for split in splits for name in names]
    marks = tuple((point, 10 + sorted(points).index(point), 8) for point in sorted(points))
    examples = [Example(start + n, split, (Thing(name, BOX, marks),)) for n, (split, name) in enumerate(pairs)]
    return Truth("detection", list(names), list(points), examples)


def labelled(names, splits=("train",), start=0, task="classification"):
    pairs = [
        (split, name if task == "classification" else (name, *names[:1] * 3)) for split in splits for name in names
    ]
    return Truth(task, list(names), [], [Example(start + n, *pair) for n, pair in enumerate(pairs)])


def run(inputs, out, **options):
    return convert(inputs, out, jobs=1, quiet=True, **options)


def sizes(report):
    return {series["name"]: series["records"] for series in report.details["series"]}


# Splits.


def test_held_out_people_are_a_split_and_no_classes(tmp_path, out):
    for seed, name in enumerate(["train/ann", "train/bob", "holdout/cy", "holdout/di"]):
        put(tmp_path / "in" / name / "1.jpg", jpeg(seed))
    assert sizes(run(tmp_path / "in", out)) == {"train": 2, "holdout": 2}
    assert (out / "labels.txt").read_text() == "0:ann\n1:bob\n2:cy\n3:di\n"


def test_a_pack_beside_train_shares_its_ids(tmp_path, out):
    for name in ("train", "holdout"):
        packs.write(tmp_path / "in", packs.plain([0, 1]), name)
    run(tmp_path / "in", out)
    assert [shards.parsed(p)["image/class/label"] for p in shards.payloads(list(out.glob("holdout*")))] in (
        [[0], [1]],
        [[1], [0]],
    )


def test_a_file_has_one_split_for_every_command(tmp_path, out):
    for name in ("train", "extra"):
        shards.write(tmp_path / f"my_test/{name}.tfrecord", shards.sound(2))
    assert sizes(run(tmp_path / "my_test", out)) == {"train": 2, "extra": 2}
    messages = {finding.message.partition(":")[0] for finding in found(audit(tmp_path / "my_test"), "split-leak")}
    assert messages == {"this train image is also in extra"}


def test_the_packs_in_a_zip_are_named_as_in_a_folder(tmp_path, out):
    forms.rec(tmp_path / "in", labelled("ab", ["train", "test"]))
    assert sizes(run(shutil.make_archive(tmp_path / "in", "zip", tmp_path / "in"), out)) == {"train": 2, "test": 2}


def test_each_job_prints_how_it_read_its_input(tmp_path, out):
    source = forms.coco(tmp_path / "in", boxes("ab", ["train", "holdout"]))
    for report in (audit(source, jobs=1), run(source, out), info(source, jobs=1)):
        (reading,) = report.details["read_as"]
        assert reading == {
            "path": str(source),
            "format": "COCO",
            "task": "detection",
            "splits": {"holdout": 2, "train": 2},
        }
        assert "as COCO, detection: holdout 2, train 2" in str(report)
    assert audit(out, jobs=1).details["read_as"][0]["splits"] == {"holdout": 2, "train": 2}


@pytest.mark.parametrize("form", ["lst", "labelme"])
def test_copies_stay_on_one_side_in_every_format(tmp_path, out, form):
    for number in range(20):
        shape = {"label": "a", "shape_type": "rectangle", "points": [[1, 1], [20, 20]]}
        embedded = {"shapes": [shape], "imageData": base64.b64encode(picture(number % 10)).decode(), "x": "y" * number}
        put(tmp_path / f"labelme/{number}.json", json.dumps(embedded))
        put(tmp_path / f"{number}.jpg", picture(number % 10))
    put(tmp_path / "lst.lst", "".join(f"{n}\t2\t5\t0\t.1\t.1\t.5\t.5\t{n}.jpg\n" for n in range(20)))
    run(tmp_path / {"lst": "lst.lst"}.get(form, form), out, val_fraction=0.5, to="coco")
    assert set(Counter((e.number, e.split) for e in readers.coco(out, "detection")).values()) == {2}


def test_the_largest_copy_stays_and_keeps_its_augmentations_on_its_side(tmp_path, out):
    data = Coco(tmp_path / "in", sound=0)
    for number in range(6):
        photo = noise(number, (8, 6)).resize((320, 240), Image.Resampling.BICUBIC)
        data.add(f"p{number}_jpg.rf.1.jpg", save(photo.resize((160, 120))), (160, 120))
        data.add(f"p{number}.jpg", save(photo), (320, 240))
        data.add(f"p{number}_jpg.rf.2.jpg", save(photo.resize((160, 120)).rotate(180)), (160, 120))
    repair(data.save(), tmp_path / "mended", drop_duplicates=True, near_duplicates=True, jobs=1)
    run(tmp_path / "mended", out, val_fraction=0.5, to="yolo")
    names = [name.split("/") for name in snapshot(out) if name.endswith(".jpg")]
    assert sorted(name[2:] for *_, name in names) == [".jpg"] * 6 + ["_jpg.rf.2.jpg"] * 6
    assert len({(split, name[:2]) for split, _, name in names}) == 6


def test_whole_classes_are_set_aside_by_the_seed_alone(tmp_path):
    truth = boxes("abcdefgh")
    others = [e._replace(label=(*e.label, Thing("other", BOX))) for e in boxes("abcdefgh", start=20).examples]
    source = forms.coco(tmp_path / "in", Truth("detection", ["other", *"abcdefgh"], [], truth.examples + others))
    options = ["--task", "classification", "--exclude-classes", "other", "--val-fraction", 0.5, "--val-by", "class"]
    for name in "12":
        cli("convert", source, "-o", tmp_path / name, "--to", "folders", *options)
    assert snapshot(tmp_path / "1") == snapshot(tmp_path / "2")
    assert len({(e.label, e.split) for e in readers.folders(tmp_path / "1", "classification")}) == 8


def test_several_labels_cannot_be_divided_by_class(tmp_path, out):
    path = shards.write(
        tmp_path / "a.tfrecord", [{"image/encoded": jpeg(n), "image/class/label": [n, 5]} for n in range(4)]
    )
    with pytest.raises(RecordkitError, match="some of these have several"):
        run(path, out, val_fraction=0.5, val_by="class")


def test_verification_faces_are_chosen_as_any_images_are(tmp_path):
    path = put(tmp_path / "lfw.bin", pickle.dumps(([jpeg(seed) for seed in range(12)], [True] * 6)))
    assert run(path, tmp_path / "few", to="folders", limit=2).written == 2
    assert run(path, tmp_path / "halves", to="folders", val_fraction=0.5).details["splits"] == {"train": 6, "val": 6}


@pytest.mark.parametrize("to", ["tfrecord", "rec", "coco", "voc", "yolo"])
def test_a_val_goes_with_the_train_that_it_was_cut_from(tmp_path, out, to):
    run(SHAPES, out, to=to, val_fraction=0.3)
    run(SHAPES, out, to=to, overwrite=True)
    run(SHAPES, tmp_path / "fresh", to=to)
    assert snapshot(out) == snapshot(tmp_path / "fresh")


def test_no_val_is_published_without_its_train(tmp_path, out):
    for name in "ab":
        put(tmp_path / f"in/{name}/1.jpg", jpeg(ord(name)))
    options = {"val_fraction": 0.5, "val_by": "class", "to": "folders", "overwrite": True}
    run(tmp_path / "in", out, **options)
    before = snapshot(out)
    put(tmp_path / "in" / next(name for name in before if name.startswith("train")).split("/")[1] / "1.jpg", "broken")
    with pytest.raises(RecordkitError, match="no image is left of the split train"):
        run(tmp_path / "in", out, **options)
    assert snapshot(out) == before


# What a folder is.


@pytest.mark.parametrize("to", ["coco", "voc", "yolo"])
def test_own_output_inside_an_input_is_passed_over_and_named(tmp_path, out, to):
    source = forms.voc(tmp_path / "in", boxes("ab"))
    run(source, source / "mine", to=to)
    report = run(source, out)
    assert report.written == 2
    assert {"reason": "as recordkit's own output", "files": [f"{source}/mine"]} in report.details["passed_over"]


@pytest.mark.parametrize("to", ["voc", "yolo", "coco"])
def test_odd_file_names_are_read_back(tmp_path, out, to):
    data = Coco(tmp_path / "in", sound=1).add("photo.jpg.jpg").add("photo.jpg").add("x_mask.jpg").add("x.jpg")
    run(data.save(), tmp_path / "first", to=to)
    assert run(tmp_path / "first", out).written == 5


@pytest.mark.parametrize("to", ["voc", "folders"])
def test_a_photo_that_is_named_like_a_mask_is_read_back(tmp_path, out, to):
    run(
        Coco(tmp_path / "in", sound=0).add("x_mask.jpg").add("x.jpg").save(),
        tmp_path / "first",
        to=to,
        task="segmentation",
    )
    assert run(tmp_path / "first", out).written == 2


@pytest.mark.parametrize(
    ("task", "to"), [("classification", "folders"), ("segmentation", "folders"), ("segmentation", "voc")]
)
def test_any_class_name_is_read_back_and_its_spelling_is_reported(tmp_path, out, task, to):
    truth = labelled(["background", "N/A", "a/b", "a_b", "Cat", "cat", "#1", '12" pipe', "a:b", "images"], task=task)
    report = run(forms.tfrecord(tmp_path / "in", truth), tmp_path / "first", to=to)
    assert ("spelled in another way" in str(report)) == ((task, to) != ("segmentation", "folders"))
    run(tmp_path / "first", out)
    assert sorted(readers.tfrecord(out, task)) == truth.examples


# Classes.


def test_packs_with_boxes_are_joined_by_the_names_of_their_classes(tmp_path, out):
    one, other = boxes(["cat", "dog"]), boxes(["fox", "ant"], start=5)
    pack([forms.rec(tmp_path / "a", one), forms.rec(tmp_path / "b", other)], out / "train.rec", jobs=1)
    assert list(readers.rec(out, "detection")) == one.examples + other.examples


def test_lists_of_boxes_without_names_stay_apart(tmp_path, out):
    for name in "ab":
        put(tmp_path / name / "1.jpg", jpeg(ord(name)))
        put(tmp_path / name / "all.lst", "0\t2\t5\t0\t.1\t.1\t.5\t.5\t1\t.2\t.2\t.6\t.6\t1.jpg\n")
    lists = [tmp_path / "a/all.lst", tmp_path / "b/all.lst"]
    assert run(lists, out).details["num_classes"] == 4
    assert run(lists, tmp_path / "same", same_classes=True).details["num_classes"] == 2


def test_several_labels_keep_their_names_in_a_pack(tmp_path, out):
    shards.write(
        tmp_path / "in/a.tfrecord", [{"image/encoded": jpeg(n), "image/class/label": [n, 2]} for n in range(2)]
    )
    put(tmp_path / "in/labels.txt", "0:ant\n1:bee\n2:cow\n")
    run(tmp_path / "in", out, to="rec")
    assert (out / "train.classes.txt").read_text() == "ant\nbee\ncow\n"


def test_keypoints_that_cannot_be_matched_by_name_are_refused(tmp_path, out):
    two = forms.coco(tmp_path / "a", boxes(["cat"], points=["left", "right"]))
    three = forms.coco(tmp_path / "b", boxes(["dog"], points=["left", "right", "nose"]))
    with pytest.raises(RecordkitError, match="Give them the same names"):
        run([two, three], out, to="coco", rename={"cat": "dog"})


@pytest.mark.parametrize("reader", [readers.tfrecord, readers.rec, readers.coco, readers.yolo])
def test_a_class_that_the_label_map_lacks_is_a_fault_for_every_target(tmp_path, out, reader):
    truth = boxes("abcde")
    report = run(forms.coco(tmp_path / "in", truth), out, to=reader.__name__, label_map=list("dcba"))
    assert sorted(reader(out, "detection")) == truth.examples[:4] and report.counts["label-unknown"] == 1
    assert "--label-map lacks 'e'" in str(report)


@pytest.mark.parametrize("reader", [readers.tfrecord, readers.voc, readers.folders])
def test_no_pixel_joins_another_real_class(tmp_path, out, reader):
    first = labelled(["road", "car"], task="segmentation")
    second = labelled(["sky", "car"], ["val"], 5, "segmentation")
    run(forms.masks(tmp_path / "a", first), out, to=reader.__name__)
    run(forms.masks(tmp_path / "b", second), out, to=reader.__name__, exclude_classes="car")
    ignored = second.examples[1]._replace(label=(None, "sky", "sky", "sky"))
    assert sorted(reader(out, "segmentation"), key=str) == [*first.examples, second.examples[0], ignored]


@pytest.mark.parametrize(
    "names", [("dog", "DOG"), ("potted plant", "pottedplant"), ("café", unicodedata.normalize("NFD", "café"))]
)
def test_one_name_in_two_spellings_is_one_warning_everywhere(tmp_path, names):
    source = forms.coco(tmp_path / "in", boxes([*names, "1-2", "12"]))
    reports = [run(source, tmp_path / to, to=to) for to in ("tfrecord", "rec", "coco", "voc", "yolo")]
    for report in (
        *reports,
        audit(source, jobs=1),
        audit(tmp_path / "tfrecord", jobs=1),
        audit(tmp_path / "rec", jobs=1),
    ):
        (finding,) = found(report, "class-names-alike")
        assert finding.severity == "warning" and "--rename" in finding.message


def test_a_pack_of_backgrounds_alone_is_written(tmp_path, out):
    examples = boxes(["cat", "dog"]).examples + boxes(["dog"], ["val"], 5).examples
    source = forms.coco(tmp_path / "in", Truth("detection", ["cat", "dog"], [], examples))
    run(source, out, to="rec", classes="cat", keep_empty=True)
    assert Example(5, "val", ()) in list(readers.rec(out, "detection"))
    assert audit(out, ignore="no-boxes", jobs=1).details["schemas"] == ["recordio-detection"]


@pytest.mark.parametrize("to", ["tfrecord", "voc", "folders"])
def test_masks_of_one_class_and_ignored_pixels_are_not_read_back_as_black_and_white(tmp_path, out, to):
    truth = labelled(["road", "car"], task="segmentation")
    run(forms.masks(tmp_path / "in", truth), tmp_path / "one", to=to, classes="road")
    run(tmp_path / "one", out)
    assert {name for example in readers.tfrecord(out, "segmentation") for name in example.label} == {"road", None}
