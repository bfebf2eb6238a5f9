"""Real TFDS loads what `convert` and `repair` make of its folders, and what `--to tfds` makes of other data."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import recordkit
import recordkit.tfds
from tests.support import masks, shards
from tests.support.images import jpeg
from tests.support.running import cli, snapshot
from tests.support.sources import Coco, put
from tests.support.tfds import KINDS, F, assert_same, build, edited, load, picture, tfds

RANDOM = np.random.default_rng(0)


def convert(inputs, out, **options):
    return recordkit.convert(inputs, out, jobs=1, **options)


def info(folder):
    return tfds.builder_from_directory(folder).info


def sizes(folder):
    return {name: split.num_examples for name, split in info(folder).splits.items()}


def assert_all_same(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        assert_same(one, other)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_resharded_and_repaired_with_its_values(built, kind, tmp_path):
    convert(built(kind), tmp_path / "out", shards=3, shuffle=False)
    assert info(tmp_path / "out").splits["train"].num_shards == 3 and sizes(tmp_path / "out") == {"train": 24, "val": 4}
    assert_all_same(load(tmp_path / "out", "train[21:]"), load(built(kind), "train[21:]"))
    assert recordkit.repair(built(kind), tmp_path / "mended", jobs=1).ok
    ours, theirs = snapshot(tmp_path / "mended"), snapshot(built(kind))
    assert {name for name in theirs if ours[name] != theirs[name]} <= {"dataset_info.json"}
    new, old = (json.loads((folder / "dataset_info.json").read_text()) for folder in (tmp_path / "mended", built(kind)))
    assert new == old


def test_episodes_are_filtered_pooled_and_split(built, out):
    put(unwanted := out.with_name("unwanted.txt"), f"{built('episodes')}/episodes-val.tfrecord-00000-of-00001#1")
    convert(built("episodes"), out, exclude=unwanted, pool=True, val_fraction=0.2, test_fraction=0.1)
    assert sizes(out) == {"train": 19, "val": 5, "test": 3} and not info(out).disable_shuffling
    assert sorted(own["episode_metadata"]["episode_id"] for own in load(out, "all")) == [*range(25), 26, 27]


@pytest.mark.parametrize("pool", [False, True])
def test_a_divided_split_has_the_names_in_the_report(tmp_path, out, pool):
    with recordkit.tfds.DatasetWriter(tmp_path / "in", "numbers") as writer:
        for number in range(10):
            writer.write({"number": number}, "train2017")
    report = convert(tmp_path / "in", out, pool=pool, val_fraction=0.2)
    assert sizes(out) == {"train": 8, "val": 2} and [own["name"] for own in report.details["series"]] == [
        "train",
        "val",
    ]


def test_a_val_goes_once_its_train_is_written_whole(built, out):
    convert(built("episodes"), out, image_set="train", val_fraction=0.3)
    convert(built("episodes"), out, image_set="train", overwrite=True)
    assert list(info(out).splits) == ["train"] and not list(out.glob("val-*"))


def test_plain_shards_take_the_side_files_away_with_the_shards_that_they_replace(built, out):
    convert(built("classification"), out)
    convert(built("classification"), out, compression="gzip", overwrite=True)
    assert not list(out.glob("*.labels.txt")) and [path.name for path in out.glob("*.json")] == ["recordkit.json"]


def test_frames_are_scaled_and_depth_keeps_its_values(built, out):
    report = convert(built("episodes"), out, max_side=16, quality=90, shuffle=False)
    observation = info(out).features["steps"]["observation"]
    assert [observation[key].shape for key in ("image", "wrist", "depth")] == [(12, 16, 3), (12, 16, 3), (24, 32, 1)]
    assert observation["wrist"].encoding_format == "jpeg" and "steps/observation/depth" in " ".join(report.notes)
    for new, old in zip(load(out, "val"), load(built("episodes"), "val"), strict=True):
        for key in ("image", "wrist"):
            small, large = (own["steps"]["observation"].pop(key) for own in (new, old))
            expected = [np.asarray(Image.fromarray(frame).resize((16, 12))) for frame in large]
            assert np.abs((small - np.array(expected, int)) @ (0.3, 0.59, 0.11)).mean() < 5  # JPEG blurs the colours.
        assert_same(new, old)
    assert recordkit.audit(out, jobs=1).ok


def test_each_kind_of_image_is_scaled_in_its_own_way(built, out):
    convert(built("images"), out, short_side=6, quality=80, shuffle=False)
    for new, old in zip(load(out, "val"), load(built("images"), "val"), strict=True):
        for key in ("depth", "uint16_1", "uint16_3", "uint16_4"):
            assert_same(new[key], old[key])
        assert [new[f"uint8_{channels}"].shape for channels in (1, 3, 4)] == [(6, 8, 1), (6, 8, 3), (6, 8, 4)]
        assert np.abs(new["uint8_4"][..., 3].astype(int) - old["uint8_4"][::2, ::2, 3]).mean() < 30
        assert_same(new["mask"], old["mask"][4::8, 4::8])
        assert min(new["any_size"].shape[:2]) == 6
    assert info(out).features["mask"].names == ["sky", "road", "car"]


def test_the_frames_of_a_video_are_scaled(built, out):
    convert(built("media"), out, max_side=8)
    assert info(out).features["video"].shape == (None, 6, 8, 3) and load(out, "val")[0]["video"].shape[1:] == (6, 8, 3)


@pytest.mark.parametrize("options", [{"quality": 90}, {"max_side": 8}, {"max_side": 8, "compression": "gzip"}, None])
def test_a_depth_image_survives_as_the_only_image(tmp_path, out, options):
    examples = [{"image": RANDOM.random((12, 16, 1), "f"), "label": number % 2} for number in range(4)]
    features = F.FeaturesDict({"image": F.Image(shape=(12, 16, 1), dtype=np.float32), "label": np.int64})
    folder = build(tmp_path / "in", features, {"train": examples})
    convert(folder, out, shuffle=False, **options) if options else recordkit.repair(folder, out, jobs=1)
    assert list(recordkit.tfrecord.read_records(out)) == list(recordkit.tfrecord.read_records(folder))


def test_the_classes_follow_the_choices(built, tmp_path):
    convert(built("classification"), tmp_path / "gaps", classes="dog", rename={"cat": "lion"}, max_side=32)
    assert info(tmp_path / "gaps").features["label"].names == ["unused 0", "dog"]
    assert {(own["label"], own["image"].shape) for own in load(tmp_path / "gaps")} == {(1, (24, 32, 3))}
    convert(built("detection"), tmp_path / "closed", classes="dog", renumber=True)
    assert info(tmp_path / "closed").features["objects"]["label"].names == ["dog"]
    assert [own["objects"]["label"].tolist() for own in load(tmp_path / "closed")] == [[0]] * 12
    assert recordkit.repair(built("classification"), tmp_path / "shifted", shift_labels=1, jobs=1).ok
    assert info(tmp_path / "shifted").features["label"].names == ["unused 0", "cat", "dog"]
    assert [own["label"] for own in load(tmp_path / "shifted", "val")] == [1, 2, 1, 2]


@pytest.mark.parametrize("form", ["plain", "message", "string"])
def test_older_forms_of_features_json_are_restated(built, tmp_path, out, form):
    folder = shutil.copytree(built("classification"), tmp_path / "in")
    root = json.loads((folder / "features.json").read_text())
    nodes, older = root["featuresDict"]["features"], {"type": root["pythonClassName"]}
    if form == "plain":
        contents = {
            "image": {"shape": [48, 64, 3], "dtype": "uint8", "encoding_format": None},
            "label": {"num_classes": 2},
        }
        older["content"] = {key: {"type": nodes[key]["pythonClassName"], "content": contents[key]} for key in nodes}
    else:
        content = json.dumps({"features": nodes}) if form == "string" else {"features": nodes}
        older |= {"content": content, "proto_cls": "tensorflow_datasets.FeaturesDict"}
    put(folder / "features.json", json.dumps(older))
    convert(folder, out, max_side=16, classes="dog", renumber=True)
    assert {(own["label"], own["image"].shape) for own in load(out, "val")} == {(0, (12, 16, 3))}
    assert info(out).features["label"].num_classes == 1 and recordkit.audit(out, jobs=1).ok


def test_folders_are_merged_by_their_splits_and_class_names(built, tmp_path, out):
    features = F.FeaturesDict({"image": F.Image(shape=(8, 8, 3)), "label": F.ClassLabel(names=["fox", "cat"])})
    splits = {name: [{"image": picture(RANDOM, 8, 8), "label": "fox"}] for name in ("train", "extra")}
    report = convert([built("classification"), build(tmp_path / "more", features, splits)], out)
    assert sizes(out) == {"train": 25, "val": 4, "extra": 1} and "differ in size" in " ".join(report.notes)
    names = info(out).features["label"].names
    assert [names[own["label"]] for own in load(out) if len(own["image"]) == 8] == ["fox"]


@pytest.mark.parametrize(
    ("kinds", "options", "cause"),
    [(["tensors", "sequences"], {}, "differ in the features"), (["tensors"], {"compression": "gzip"}, "compressed")],
)
def test_shards_that_tfds_could_not_load_say_why(built, out, kinds, options, cause):
    notes = convert(list(map(built, kinds)), out, **options).notes
    assert any("cannot load the output" in note and cause in note for note in notes)
    assert not (out / "dataset_info.json").exists()


def test_shards_are_repaired_one_by_one_and_those_that_are_absent_have_no_records(built, tmp_path):
    convert(built("tensors"), tmp_path / "three", shards=3, image_set="train")
    first, _, last = sorted((tmp_path / "three").glob("*-of-*"))
    for shard in (first, last):
        recordkit.repair(shard, tmp_path / "two", jobs=1)
    assert info(tmp_path / "two").splits["train"].shard_lengths == [8, 0, 8] and len(load(tmp_path / "two")) == 16


def test_repair_does_not_take_the_description_of_another_dataset_away(built, out):
    recordkit.repair(built("tensors"), out, jobs=1)
    before = snapshot(out)
    with pytest.raises(recordkit.RecordkitError, match="holds another dataset of TensorFlow Datasets"):
        recordkit.repair(built("classification"), out, overwrite=True, jobs=1)
    assert snapshot(out) == before
    assert recordkit.repair(built("tensors"), out, overwrite=True, jobs=1).ok


def test_coco_gets_the_features_of_tfds(tmp_path):
    source = Coco(tmp_path / "in", sound=0, categories=((3, "cat"), (90, "dog"))).add("a.jpg", area=300.4, iscrowd=1)
    convert(source.save("train.json"), out := tmp_path / "data/pets/1.2.0", to="tfds")
    [example] = tfds.as_numpy(tfds.load("pets:1.2.0", split="train", data_dir=tmp_path / "data"))
    assert example.pop("image").shape == (48, 64, 3) and info(out).features["objects"]["label"].names == ["cat", "dog"]
    box = np.float32([[10 / 48, 10 / 64, 30 / 48, 30 / 64]])
    objects = {"bbox": box, "label": np.array([1]), "area": np.array([300]), "is_crowd": np.array([True])}
    assert_same(
        {"image/filename": "a.jpg", "image/id": np.int64(1), "objects": objects},
        example | {"image/id": np.int64(example["image/id"])},
    )


def test_class_folders_become_splits_one_run_after_another(tmp_path, out):
    for number, name in enumerate(["train/cat", "train/dog", "test/bee", "test/dog"]):
        put(tmp_path / name / f"{number}.jpg", jpeg(number))
    convert(tmp_path / "train", out, to="tfds")
    convert(tmp_path / "test", out, to="tfds")
    names = info(out).features["label"].names
    found = {own["image/filename"].decode()[-5]: names[own["label"]] for own in load(out, "train+test")}
    assert names == ["cat", "dog", "bee"] and found == {"0": "cat", "1": "dog", "2": "bee", "3": "dog"}
    with pytest.raises(recordkit.RecordkitError, match="one TFDS dataset cannot hold both"):
        convert(Coco(tmp_path / "coco").save("val.json"), out, to="tfds")


def test_masks_keep_their_ids(tmp_path, out):
    pixels = masks.ids(2)
    pixels[0] = 255
    put(tmp_path / "in/images/a.jpg", jpeg())
    put(tmp_path / "in/masks/a.png", masks.png(pixels))
    put(tmp_path / "in/labels.txt", "0:background\n1:sky\n2:road\n")
    convert(tmp_path / "in", out, to="tfds")
    assert_same(load(out)[0]["segmentation_mask"], pixels[..., None])
    assert info(out).features["segmentation_mask"].names == ["background", "sky", "road"]
    assert recordkit.audit(out, jobs=1).ok
    convert(out, tmp_path / "small", max_side=32, exclude_classes="sky", renumber=True)
    assert info(tmp_path / "small").features["segmentation_mask"].names == ["background", "road"]
    assert_same(load(tmp_path / "small")[0]["segmentation_mask"], (pixels[1::2, 1::2, None] == 2).astype(np.uint8))


def test_what_cannot_be_a_tfds_folder_is_refused(built, tmp_path, out):
    with pytest.raises(recordkit.RecordkitError, match=r"no dataset_info\.json lists"):
        convert(shards.write(tmp_path / "table.tfrecord", [{"a": 1}]), out, to="tfds")
    several = [{"image/encoded": jpeg(), "image/class/label": [1, 2]}]
    with pytest.raises(recordkit.RecordkitError) as raised:
        convert(shards.write(tmp_path / "several.tfrecord", several), out, to="tfds")
    assert "the label of TFDS holds one" in str(list(raised.value.report.findings))
    foreign = shutil.copytree(built("detection"), tmp_path / "foreign")
    with pytest.raises(recordkit.RecordkitError, match="recordkit did not write"):
        convert(Coco(tmp_path / "coco").save(), foreign, to="tfds", overwrite=True)


def test_bridge_is_cleaned_scaled_and_split_by_commands_alone(corpus, tmp_path, out):
    cli("repair", corpus / "tfds/bridge", "-o", tmp_path / "clean", "--drop-duplicates")
    cli("convert", tmp_path / "clean", "-o", out, "--max-side", "32", "--val-fraction", "0.2")
    cli("audit", out)
    assert sizes(out) == {"train": 20, "val": 5}
    assert {own["steps"]["observation"]["image_0"].shape[1:] for own in load(out, "all")} == {(32, 32, 3)}


def test_repair_leaves_out_a_bad_episode(built, tmp_path, out):
    bad = edited(
        built("episodes"), tmp_path / "bad", lambda record: record["steps/observation/image"].pop(), split="val"
    )
    assert recordkit.repair(bad, out, max_loss=10, jobs=1).ok
    assert [own["episode_metadata"]["episode_id"] for own in load(out, "val")] == [24, 26, 27]


def test_equal_episodes_stay_on_one_side(built, tmp_path, out):
    convert(
        [built("episodes"), shutil.copytree(built("episodes"), tmp_path / "copy")], out, pool=True, val_fraction=0.5
    )
    train, val = ({own["episode_metadata"]["episode_id"] for own in load(out, split)} for split in ("train", "val"))
    assert len(train) == len(val) == 14 and not train & val


def test_boxes_in_pixels_are_scaled_with_their_image(built, out):
    report = convert(built("detection", "XYXY"), out, max_side=32)
    np.testing.assert_allclose(
        load(out)[0]["objects"]["bbox"], load(built("detection", "XYXY"))[0]["objects"]["bbox"] / 2, 1e-5
    )
    assert "objects/bbox" not in " ".join(report.notes)


def test_an_object_that_is_left_out_takes_its_ragged_rows_along(tmp_path, out):
    outlines = F.Sequence(F.Sequence(F.Tensor(shape=(3,), dtype=np.int64)))
    thing = {"bbox": F.BBoxFeature(), "label": F.ClassLabel(names=["cat", "dog"]), "outlines": outlines}
    rows = {"cat": [], "dog": [[[1, 2, 3]], [[4, 5, 6], [7, 8, 9]]]}
    objects = [{"bbox": F.BBox(0.1, 0.1, 0.5, 0.5), "label": name, "outlines": own} for name, own in rows.items()]
    features = F.FeaturesDict({"image": F.Image(), "objects": F.Sequence(thing)})
    convert(
        build(tmp_path / "in", features, {"train": [{"image": picture(RANDOM), "objects": objects}]}),
        out,
        classes="dog",
    )
    assert [[points.tolist() for points in own] for own in load(out)[0]["objects"]["outlines"]] == [rows["dog"]]


def test_a_split_of_which_nothing_is_there_is_named_and_no_longer_listed(built, tmp_path, out):
    folder = shutil.copytree(built("tensors"), tmp_path / "in", ignore=shutil.ignore_patterns("*-train.*"))
    assert "lacks the split 'train'" in " ".join(recordkit.repair(folder, out, jobs=1).notes)
    assert sizes(out) == {"val": 4}


def test_a_conversion_says_a_fault_of_all_episodes_once(tmp_path, out):
    with recordkit.tfds.DatasetWriter(tmp_path / "robot", "robot") as writer:
        for number in range(4):
            writer.write({"steps": [{"image": np.zeros((8, 8, 3), np.uint8)}] * 2, "id": number})
    report = convert(tmp_path / "robot", out)
    assert [finding.message for finding in report.findings] == ["every frame of steps/image is black, in all 4 records"]
    assert f"Read {tmp_path / 'robot'} as TFDS: train 4." in str(report)
