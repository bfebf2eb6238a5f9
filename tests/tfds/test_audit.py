"""What TFDS writes from sound values has no finding, and what it cannot read is an error."""

import io
import json
import math
import shutil
import zlib

import numpy as np
import pytest
import tensorflow as tf

import recordkit
from recordkit import audit, convert, repair
from tests.support.running import cli
from tests.support.tfds import KINDS, F, build, edited, load, picture


def named(report):
    return sorted((finding.rule, finding.severity, finding.record) for finding in report.findings)


def put(key, change):
    return lambda record: record.update({key: change(record[key])})


def first(key, change):
    return put(key, lambda values: [change(values[0]), *values[1:]])


def png(pixels):
    return tf.io.encode_png(pixels).numpy()


NAN_DEPTH = png(np.full((12, 16, 1), np.nan, np.float32).view(np.uint8))
UNREADABLE = {
    "a frame too few": ("episodes", put("steps/observation/image", lambda frames: frames[1:]), "steps-misaligned"),
    "no action": ("episodes", lambda record: record.pop("steps/action"), "steps-misaligned"),
    "a step short": ("episodes", put("steps/action", lambda values: values[7:]), "steps-misaligned"),
    "not divisible": ("episodes", put("steps/action", lambda values: values[1:]), "shape-mismatch"),
    "a cut frame": ("episodes", first("steps/observation/wrist", lambda data: data[:60]), "image-undecodable"),
    "a cut state": ("episodes", first("steps/observation/state", lambda data: data[:-9]), "value-undecodable"),
    "integer actions": ("episodes", put("steps/action", lambda values: [1] * len(values)), "wrong-type"),
    "no metadata": ("episodes", lambda record: record.pop("episode_metadata/file_path"), "missing-feature"),
    "short matrix": ("tensors", put("matrix", lambda values: values[1:]), "length-mismatch"),
    "odd points": ("tensors", put("points", lambda values: values[1:]), "shape-mismatch"),
    "short raw": ("tensors", first("raw", lambda data: data[4:]), "shape-mismatch"),
    "odd zlib": ("tensors", first("zipped", lambda data: zlib.compress(bytes(18))), "shape-mismatch"),
    "no zlib": ("tensors", first("zipped", lambda data: bytes(16)), "value-undecodable"),
    "other shape": ("tensors", first("dynamic/shape", lambda size: size + 1), "shape-mismatch"),
    "no shape": ("tensors", lambda record: record.pop("dynamic/shape"), "shape-mismatch"),
    "short optional": ("tensors", put("maybe", lambda values: values[1:]), "length-mismatch"),
    "rows too long": ("sequences", first("tokens/ragged_row_lengths_0", lambda size: size + 1), "steps-misaligned"),
    "inner rows": ("sequences", put("deep/ragged_row_lengths_1", lambda rows: rows[1:]), "steps-misaligned"),
    "half a pair": ("sequences", put("pair", lambda values: values[1:]), "length-mismatch"),
    "half a sample": ("media", put("stereo", lambda values: values[1:]), "shape-mismatch"),
    "no language": ("media", lambda record: record.pop("both/de"), "missing-feature"),
}
SILENT = {
    "a bool of 2": ("tensors", put("flag", lambda _: [2]), "shape-mismatch", "error"),
    "a raw bool of 2": ("tensors", put("flags", lambda _: [b"\0\2\1"]), "shape-mismatch", "error"),
    "a uint8 of 300": ("tensors", put("small", lambda _: [300]), "shape-mismatch", "error"),
    "over the maximum": ("tensors", put("bounded", lambda _: [1.5]), "value-out-of-range", "error"),
    "NaN in bytes": ("tensors", first("raw", lambda data: b"\xff" * 4 + data[4:]), "value-not-finite", "warning"),
    "NaN in a depth": ("images", put("depth", lambda _: [NAN_DEPTH]), "value-not-finite", "warning"),
    "a grey depth": ("images", put("depth", lambda _: [png(np.ones((12, 16, 1), "u1"))]), "shape-mismatch", "error"),
    "a class of 7": (
        "images",
        put("mask", lambda _: [png(np.full((4, 4, 1), 7, "u1"))]),
        "value-out-of-range",
        "error",
    ),
    "NaN in an action": ("episodes", first("steps/action", lambda _: math.nan), "value-not-finite", "warning"),
    "a late start": ("episodes", put("steps/is_first", lambda flags: flags[::-1]), "episode-flags", "warning"),
    "a language too few": ("media", put("some/language", lambda names: names[1:]), "steps-misaligned", "error"),
    "an unknown class": ("sequences", put("parts/kind", lambda _: [2]), "value-out-of-range", "error"),
    **{
        f"another size in {key}": (
            kind,
            first(key, lambda _: png(np.eye(9, dtype="u1")[..., None] * 99)),
            "shape-mismatch",
            "error",
        )
        for kind, key in [("episodes", "steps/observation/wrist"), ("media", "video"), ("classification", "image")]
    },
}


@pytest.mark.parametrize("kind", KINDS)
def test_what_tfds_writes_from_sound_values_has_no_finding(built, kind, tmp_path):
    report = audit(built(kind), jobs=1)
    assert named(report) == [] and report.records == 28
    assert not [sentence for sentence in report.not_checked if "spec" in sentence or "unknown" in sentence]
    for command in (["info"], ["show"], ["cat"], ["show", "--limit", 2, "-o", tmp_path / "sheet.png"]):
        cli(command[0], built(kind), *command[1:])


@pytest.mark.parametrize("fault", UNREADABLE)
def test_what_tfds_cannot_read_is_an_error(built, out, fault):
    kind, change, rule = UNREADABLE[fault]
    edited(built(kind), out, change)
    with pytest.raises((tf.errors.OpError, ValueError)):
        load(out, "train[1:2]")
    assert [found for found in named(audit(out, jobs=1)) if found[1] == "error"] == [(rule, "error", 1)]


@pytest.mark.parametrize("fault", SILENT)
def test_what_would_spoil_training_later_is_named(built, out, fault):
    kind, change, rule, severity = SILENT[fault]
    found = named(audit(edited(built(kind), out, change), jobs=1))
    assert [one for one in found if one[0] != "image-not-rgb"] == [(rule, severity, 1)]


def test_an_episode_without_steps_is_an_error_that_repair_leaves_out(built, tmp_path, out):
    empty = edited(built("episodes"), tmp_path / "in", lambda one: one.update({k: [] for k in one if "steps/" in k}))
    assert named(audit(empty, jobs=1)) == [("episode-empty", "error", 1)]
    assert repair(empty, out, jobs=1).written == 27


def test_bridge_has_its_real_faults_named(corpus):
    report = audit(corpus / "tfds/bridge", jobs=1)
    assert dict(report.counts) == {"split-leak": 25, "episode-flags": 1, "image-blank": 1}
    assert "is_last is never set, in all 50 records" in str(report) and "image_3 is black" in str(report)


def test_info_show_and_cat_speak_in_shapes_and_steps(built):
    folder = built("episodes")
    printed = cli("info", folder).stdout
    assert all(text in printed for text in ("float32 [steps, 7]", "JPEG 64×48", "24, with 111 steps; 4 to 19 each"))
    assert "float32 [4, 7]" in cli("show", folder).stdout
    line, [theirs] = json.loads(cli("cat", folder, "--limit", 1).stdout), load(folder, "train[:1]")
    action = np.reshape(line["steps/action"], line["@shapes"]["steps/action"]).astype(np.float32)
    np.testing.assert_array_equal(action, theirs["steps"]["action"])
    np.testing.assert_allclose(line["steps/observation/state"], theirs["steps"]["observation"]["state"], 1e-7)


def test_info_gives_the_range_of_large_integers_exactly(built):
    huge = recordkit.info(built("tensors"), jobs=1).details["series"][0]["typed"]["huge"]
    assert (huge["min"], huge["max"]) == ([2**64 - 24], [2**64 - 1])


def test_show_draws_the_frames_of_each_camera_in_order(built):
    sheet, [theirs] = np.asarray(recordkit.show(built("episodes"), limit=1)), load(built("episodes"), "train[:1]")
    side, top = 158, 8 + 2 * (16 + 118 + 2) + 16  # The strip of the third camera.
    for step, frame in enumerate(theirs["steps"]["observation"]["wrist"]):
        drawn = sheet[top : top + 118, 8 + step * (side + 2) :][:, :side]
        assert np.abs(drawn[49, 49].astype(int) - frame[10, 10]).max() < 16


@pytest.mark.parametrize(
    ("box_format", "expected"),
    [
        ("REL_XYXY", [6.4, 9.6, 25.6, 33.6]),
        ("REL_YXYX", [12.8, 4.8, 44.8, 19.2]),
        ("XYXY", [8, 10, 12, 20]),
        ("YXYX", [10, 8, 20, 12]),
        ("XYWH", [8, 10, 20, 30]),
    ],
)
def test_boxes_are_read_in_their_stated_format(built, tmp_path, box_format, expected):
    folder, (x, y, width, height) = built("detection", box_format), expected
    assert named(audit(folder, jobs=1)) == []
    convert(folder, tmp_path / "coco", to="coco", jobs=1)
    document = json.loads(next((tmp_path / "coco").rglob("*train*.json")).read_text())
    assert document["annotations"][0]["bbox"] == pytest.approx(expected, abs=0.01)
    _, target = next(iter(recordkit.tensorflow.load(folder, split="train", decode=True)))
    assert target["boxes"].numpy()[0] == pytest.approx([x, y, x + width, y + height], abs=0.01)
    convert(folder, tmp_path / "half", max_side=32, jobs=1)
    stored = load(folder, "train[:1]")[0]["objects"]["bbox"] / (1 if "REL" in box_format else 2)
    np.testing.assert_allclose(load(tmp_path / "half", "train[:1]")[0]["objects"]["bbox"], stored, 1e-6)


def test_boxes_under_any_key_are_checked_and_need_no_class(tmp_path, out):
    random, features = np.random.default_rng(0), {"image": F.Image(), "objects": F.Sequence({"bbox": F.BBoxFeature()})}
    examples = [{"image": picture(random), "objects": [{"bbox": F.BBox(0.1, 0.1, 0.5, 0.5)}]} for _ in range(14)]
    folder = build(tmp_path / "sound", F.FeaturesDict(features), {"train": examples})
    assert named(audit(folder, jobs=1)) == []
    for rule, value in {"box-inverted": 0.9, "box-not-finite": math.nan, "box-out-of-bounds": -0.5}.items():
        faulty = edited(folder, tmp_path / rule, first("objects/bbox", lambda _, value=value: value))
        assert named(audit(faulty, jobs=1)) == [(rule, "error", 1)]
        assert repair(faulty, out / rule, jobs=1).written == 13


def test_the_older_form_is_read_and_a_listed_split_is_missed(corpus, out):
    report = audit(corpus / "tfds/mnist_older", jobs=1, fast=True)
    assert ("missing-shard", "warning", None) in named(report) and report.ok and "value-out-of-range" in report.checked
    assert convert(corpus / "tfds/mnist_older", out, limit=5, jobs=1).written == 5


@pytest.mark.parametrize("kind", KINDS)
def test_a_description_with_type_and_content_says_the_same(built, out, kind):
    shutil.copytree(built(kind), out)
    (out / "features.json").write_text(json.dumps(F.FeatureConnector.from_config(str(out)).to_json()))
    typed = [recordkit.info(folder, jobs=1).details["series"][0]["typed"] for folder in (built(kind), out)]
    assert typed[0] == typed[1]


def wav_file(number):
    return io.BytesIO(tf.audio.encode_wav(np.full((20 + number, 1), 0.1, np.float32), 16000).numpy())


def numbers(random, *shape, dtype=np.float32):
    return (random.random(shape) * 99).astype(dtype)


LABEL = F.ClassLabel(num_classes=2)
UNUSUAL = {
    "a depth called image": (
        {"image": F.Image(shape=(8, 8, 1), dtype=np.float32), "label": LABEL},
        lambda random, n: {"image": numbers(random, 8, 8, 1), "label": n % 2},
    ),
    "16 bits called image": (
        {"image": F.Image(shape=(None, None, 1), dtype=np.uint16), "label": LABEL},
        lambda random, n: {"image": picture(random, 9 if n == 5 else 8, 8, 1, np.uint16), "label": n % 2},
    ),
    "a tensor called image": (
        {"image": F.Tensor(shape=(None, None, 3), dtype=np.uint8, encoding="zlib"), "label": LABEL},
        lambda random, n: {"image": picture(random, 8 + n), "label": n % 2},
    ),
    "several images called image": (
        {"image": F.Sequence(F.Image()), "label": F.Sequence(LABEL)},
        lambda random, n: {"image": [picture(random)] * (2 if n == 5 else 1), "label": [0, 1][: n % 3]},
    ),
    "objects of other types": (
        {"image": F.Image(), "objects": F.Sequence({"bbox": F.BBoxFeature(), "label": F.Text(), "area": np.float32})},
        lambda random, n: {
            "image": picture(random),
            "objects": [{"bbox": F.BBox(0.1, 0.1, 0.5, 0.5), "label": "cat", "area": 0.5}],
        },
    ),
    "a sound's file": (
        {"audio": F.Audio(file_format="wav", lazy_decode=True, sample_rate=16000)},
        lambda random, n: {"audio": wav_file(n)},
    ),
    "sequences in steps": (
        {"steps": F.Dataset({"tokens": F.Sequence(np.int64), "views": F.Sequence(F.Image()), "reward": np.float32})},
        lambda random, n: {
            "steps": [{"tokens": [1] * k, "views": [picture(random)] * k, "reward": 0.0} for k in (1, 2)]
        },
    ),
    "a recipe": ({"steps": F.Sequence(F.Text())}, lambda random, n: {"steps": ["stir"] * (n % 3)}),
    "optional values": (
        {"score": F.Scalar(np.float32, optional=True), "id": np.int64},
        lambda random, n: {"score": None if n == 5 else 0.5, "id": n},
    ),
    "a root that is no dict": (F.Translation(["de", "en"]), lambda random, n: {"de": "", "en": f"{n}"}),
}


@pytest.mark.parametrize("case", UNUSUAL)
def test_the_description_counts_for_more_than_the_names_of_keys(out, tmp_path, case):
    (features, make), random = UNUSUAL[case], np.random.default_rng(0)
    features = F.FeaturesDict(features) if isinstance(features, dict) else features
    build(out, features, {"train": [make(random, number) for number in range(24)]})
    assert named(audit(out, jobs=1)) == []
    assert str(recordkit.info(out, jobs=1, save_spec=tmp_path / "spec.json"))
    assert named(audit(out, jobs=1, spec=tmp_path / "spec.json")) == []
    cli("show", out, "--limit", 6)
