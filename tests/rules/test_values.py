"""Examples with keys of their own: lengths, presence, values, raw pixels, images anywhere, and other messages."""

import json
import math
import random
import shlex

import numpy as np
import pytest
import tensorflow as tf

from recordkit import audit, info, repair
from recordkit.reports.info_text import info_lines
from recordkit.sources import parts
from tests.support.images import jpeg
from tests.support.shards import detection, example, feature, payloads, write


def tokens(count=200, **changes):
    """`changes` gives a record's own features under `r` and its number."""
    return [
        {"input_ids": [number + step for step in range(16)], "label_ids": number % 2, "weight": number / 4}
        | changes.get(f"r{number}", {})
        for number in range(count)
    ]


def raw(number, size=768, **more):
    pixels = random.Random(number).randbytes(size)
    return {"image_raw": pixels, "height": 16, "width": 16, "label": number % 3, **more}


def named(report):
    return sorted((finding.rule, finding.severity, finding.record) for finding in report.findings)


def audited(folder, records, **options):
    return audit(write(folder / "a.tfrecord", records), jobs=1, **options)


def laid(records, **options):
    return lambda folder: write(folder / "a.tfrecord", records) and options


TRIGGERS = {
    "odd-length": laid(tokens(r7={"input_ids": [1]})),
    "feature-absent": laid(tokens(r7={"label_ids": None})),
    "value-not-finite": laid(tokens(r7={"weight": math.nan})),
    "raw-size-mismatch": laid([raw(number, 768 if number else 256) for number in range(20)]),
    "value-out-of-range": laid(tokens(), spec={"features": {"label_ids": {"kind": "int64", "max": 0}}}),
}


def test_what_is_odd_is_a_warning_and_an_error_under_the_saved_spec(tmp_path):
    records = tokens(r7={"input_ids": list(range(15))}, r90={"label_ids": None}, r95={"weight": math.nan})
    report = audited(tmp_path, records)
    assert report.ok and named(report) == [
        ("feature-absent", "warning", 90),
        ("odd-length", "warning", 7),
        ("value-not-finite", "warning", 95),
    ]
    assert "input_ids has 15 values, while 199 of 200 records have 16" in [f.message for f in report.findings]
    path, spec = tmp_path / "a.tfrecord", tmp_path / "my spec.json"
    info(path, save_spec=spec, jobs=1)
    stated = {"kind": "int64", "required": True, "length": 16, "min": 0, "max": 214}
    assert json.loads(spec.read_text())["features"]["input_ids"] == stated
    report = audit(path, spec=spec, jobs=1)
    assert named(report) == [
        ("length-mismatch", "error", 7),
        ("missing-feature", "error", 90),
        ("value-out-of-range", "error", 95),
    ]
    assert shlex.split(report.next_command)[-2:] == ["--spec", str(spec)]
    assert repair(path, tmp_path / "out", spec=spec, jobs=1).ok
    kept = [payload for number, payload in enumerate(payloads(path)) if number not in (7, 90, 95)]
    assert payloads(tmp_path / "out/a.tfrecord") == kept


def test_ragged_text_optional_columns_and_blanks_are_quiet(tmp_path):
    generator = random.Random(0)
    records = [
        {
            "words": ["word"] * generator.randrange(1, 40),
            "optional": None if number % 10 == 0 else 1,
            "name": "longer" if number == 5 else "short",
            "cut text": ("the quick brown fox " * 20)[: 100 if number == 8 else 300],
            "often blank": tf.train.Feature() if number % 3 == 0 else 1.0,
            "seldom blank": tf.train.Feature() if number == 3 else 1.0,
            "xmin": [0.1] * (2 if number == 9 else 1),
        }
        for number in range(300)
    ]
    assert named(audited(tmp_path, records)) == []


def test_many_odd_records_get_one_finding(tmp_path):
    records = [
        {"age": math.nan if number % 4 == 1 else 1.0, "ids": [1] * (2 if number % 70 == 9 else 3)}
        for number in range(2800)
    ]
    report = audited(tmp_path, records)
    assert named(report) == [("odd-length", "warning", 9), ("value-not-finite", "warning", 1)]
    assert "39 more differ" in report.findings[0].message and "NaN in 700 records" in report.findings[1].message
    info(tmp_path / "a.tfrecord", save_spec=tmp_path / "spec.json", jobs=1)
    assert audit(tmp_path / "a.tfrecord", spec=tmp_path / "spec.json", jobs=1).findings.errors == {
        "length-mismatch": 40
    }


def test_nan_and_infinity_are_named_with_their_key(tmp_path):
    report = audited(tmp_path, [{"x": [1.0, {1: math.nan, 3: -math.inf}.get(number, 2.0)]} for number in range(5)])
    assert [(f.record, f.message) for f in report.findings] == [(1, "x holds NaN"), (3, "x holds an infinity")]


def test_the_findings_do_not_depend_on_how_a_file_is_cut(tmp_path, monkeypatch):
    records = tokens(600, r0={"weight": None}, r1={"weight": None}, r599={"input_ids": [1]}, r300={"extra": 1})
    whole = audited(tmp_path, records)
    assert [finding.record for finding in whole.findings] == [599, 0, 1]
    monkeypatch.setattr(parts, "SMALLEST_RANGE", 100)
    assert audit(tmp_path / "a.tfrecord", jobs=1).findings == whole.findings


def test_a_shard_that_was_written_with_other_settings_is_one_finding(tmp_path):
    for number in range(3):
        changes = {"input_ids": [1] * 8, "weight": None} if number == 1 else {}
        write(tmp_path / f"a-0000{number}-of-00003", [record | changes for record in tokens(40)])
    findings = audit(tmp_path, jobs=1).findings
    assert [(f.rule, f.file[-16:], f.record) for f in findings] == [
        (rule, "a-00001-of-00003", 0) for rule in ("odd-length", "feature-absent")
    ]


def test_a_feature_that_the_spec_calls_optional_is_not_odd(tmp_path):
    spec = {"features": {"label_ids": {"kind": "int64", "required": False}}}
    report = audited(tmp_path, tokens(r7={"label_ids": None}), spec=spec)
    assert named(report) == [] and any("input_ids, weight, which the spec does not" in s for s in report.not_checked)


def test_a_bound_of_floats_is_rounded_as_the_values_are(tmp_path):
    spec = {"features": {"x": {"kind": "float", "min": 0.1, "max": 0.3}}}
    report = audited(tmp_path, [{"x": 0.1}, {"x": 0.3}, {"x": 0.31}, {"x": 1}], spec=spec)
    assert named(report) == [("value-out-of-range", "error", 2), ("wrong-type", "error", 3)]


@pytest.mark.parametrize("more", [{}, {"depth": 3}])
def test_raw_pixels_are_held_to_their_size(tmp_path, more):
    records = [raw(number, {2: 256, 5: 0}.get(number, 768), **more) for number in range(10)]
    report = audited(tmp_path, records)
    assert named(report) == [("raw-size-mismatch", "error", 2), ("raw-size-mismatch", "error", 5)]
    assert report.details["schemas"] == ["other-classification"]
    assert repair(tmp_path / "a.tfrecord", tmp_path / "out", jobs=1).ok
    assert len(payloads(tmp_path / "out/a.tfrecord")) == 8


def test_raw_pixels_by_their_format_by_a_shape_and_without_a_size(tmp_path):
    def formatted(number):
        pixels = random.Random(number).randbytes(500 if number == 4 else 768)
        return {"image/encoded": pixels, "image/format": "raw", "image/height": 16, "image/width": 16}

    assert named(audited(tmp_path, map(formatted, range(9)))) == [("raw-size-mismatch", "error", 4)]
    stray = [raw(number) | ({"image_raw": jpeg(0)} if number == 4 else {}) for number in range(20)]
    assert named(audited(tmp_path, stray)) == [("raw-size-mismatch", "error", 4)]
    floats = [{"scan": bytes(4 * 5 * 6 * (n + 7) - (n == 4)), "shape": [5, 6, n + 7]} for n in range(9)]
    assert named(audited(tmp_path, floats)) == [("raw-size-mismatch", "error", 4)]
    unsized = [raw(number, 256 if number == 4 else 768, height=None, width=None) for number in range(30)]
    assert named(audited(tmp_path, unsized)) == [("raw-size-mismatch", "warning", 4)]


def test_raw_pixels_that_mix_grey_and_colour_or_sizes_are_sound(tmp_path):
    assert named(audited(tmp_path, [raw(number, 256 if number % 3 else 768) for number in range(30)])) == []
    assert named(audited(tmp_path, [raw(n, 3 * 16 * (n + 1), height=n + 1, depth=3) for n in range(30)])) == []


def sequence(context, **lists):
    steps = {key: {"feature": [feature(step) for step in values]} for key, values in lists.items()}
    features = {key: feature(value) for key, value in context.items()}
    return tf.train.SequenceExample(context={"feature": features}, feature_lists={"feature_list": steps})


@pytest.mark.parametrize(
    "record",
    [
        lambda image, n: {"image/data": image, "label": n % 2},
        lambda image, n: {"left": jpeg(n + 50), "right": image},
        lambda image, n: {"frames": [jpeg(n + 50), image]},
        lambda image, n: {"thumbnail": image if n % 2 == 0 else b"", "id": n},
        lambda image, n: detection(n + 50, more={"image/depth/encoded": image}),
        lambda image, n: sequence({"id": n}, frames=[jpeg(n + 50), image]).SerializeToString(),
    ],
)
def test_a_cut_image_is_found_under_any_key(tmp_path, record):
    report = audited(tmp_path, [record(jpeg(n)[: -200 if n == 4 else None], n) for n in range(14)])
    assert named(report) == [("image-undecodable", "error", 4)] and report.checked["image-undecodable"] >= 7
    assert repair(tmp_path / "a.tfrecord", tmp_path / "out", jobs=1).ok
    assert len(payloads(tmp_path / "out/a.tfrecord")) == 13


def test_the_steps_of_feature_lists_are_compared(tmp_path):
    steps = {3: [[1.0, 2.0], [1.0]], 8: [[1.0, 2.0], [1, 2]], 9: [[math.inf, 1.0]]}
    records = [sequence({"id": n}, rgb=steps.get(n, [[1.0, 2.0]] * (n % 5))).SerializeToString() for n in range(60)]
    expected = [("odd-length", "warning", 3), ("value-not-finite", "warning", 9), ("wrong-type", "error", 8)]
    assert named(audited(tmp_path, records)) == expected


@pytest.mark.parametrize("has_images", [False, True])
def test_boxes_and_classes_under_own_keys(tmp_path, has_images):
    def record(n):
        box = {1: [0.1, math.nan, 0.5, 0.5], 2: [0.9, 0.1, 0.5, 0.5]}.get(n, [0.1, 0.1, 0.5, 0.5])
        image = jpeg(n) if has_images else None
        return {"image": image, "bboxes": box, "labels": [1], "label": -1 if n == 3 else n % 10}

    report = audited(tmp_path, map(record, range(20)), num_classes=10)
    assert named(report) == [("label-unknown", "error", 3), ("value-not-finite", "warning", 1)]
    assert any("bboxes, since the order" in sentence for sentence in report.not_checked)
    corners = [{"xmin": [1, 30 if n == 6 else 5], "xmax": [20, 20], "labels": [1, -100]} for n in range(20)]
    assert named(audited(tmp_path, corners, num_classes=10)) == [("box-inverted", "error", 6)]


def test_other_messages_are_foreign_but_a_stray_one_is_not(tmp_path):
    tensors = [tf.io.serialize_tensor([number, 2]).numpy() for number in range(5)]
    report = audited(tmp_path, tensors)
    assert (named(report), report.details["schemas"], report.next_command) == ([], ["foreign"], None)
    assert len(report.notes) == 1 and "unparsable-record" not in report.checked
    assert named(audited(tmp_path, [tensors[0], *tokens(5)])) == [("unparsable-record", "error", 0)]
    write(tmp_path / "two/a-00000-of-00002", tokens(5))
    write(tmp_path / "two/a-00001-of-00002", tensors[:1])
    assert named(audit(tmp_path / "two", jobs=1)) == [("unparsable-record", "error", 0)]


def test_the_side_files_of_tfds_are_a_spec_and_a_manifest(tmp_path):
    tensor = {"tensor": {"shape": {"dimensions": ["2", "3"]}, "dtype": "float32", "encoding": "none"}}
    objects = {"featuresDict": {"features": {"id": {"tensor": {"shape": {}, "dtype": "int64"}}}}}
    features = {"label": {"classLabel": {"numClasses": "3"}}, "x": tensor, "things": {"sequence": {"feature": objects}}}
    (tmp_path / "features.json").write_text(json.dumps({"featuresDict": {"features": features}}))
    splits = [{"name": "train", "shardLengths": ["7"]}, {"name": "test", "shardLengths": ["9"]}]
    (tmp_path / "dataset_info.json").write_text(json.dumps({"name": "toy", "splits": splits}))
    changes = [{}, {"label": 3}, {"x": [1.0]}, {"x": None}, {"things/id": [1.0]}, {"label": -1, "things/id": None}]
    records = [example({"label": 0, "x": [0.0] * 6, "things/id": [1, 2]} | change) for change in changes]
    write(tmp_path / "toy-train.tfrecord-00000-of-00001", records)
    assert {(finding.rule, finding.record) for finding in audit(tmp_path, jobs=1).findings} == {
        ("value-out-of-range", 1),
        ("length-mismatch", 2),
        ("missing-feature", 3),
        ("wrong-type", 4),
        ("manifest-mismatch", None),
        ("missing-shard", None),
    }
    (tmp_path / "features.json").write_text("[]")
    assert any("features.json states, since it cannot" in s for s in audit(tmp_path, jobs=1).not_checked)


def test_only_what_was_examined_is_claimed(tmp_path):
    report = audited(tmp_path, [{"id": number} for number in range(20)])
    assert report.checked["odd-length"] == 20 and any("--spec" in sentence for sentence in report.not_checked)
    unexamined = {"value-not-finite", "value-out-of-range", "raw-size-mismatch", "length-mismatch", "image-undecodable"}
    assert not unexamined & set(report.checked)


def test_info_profiles_each_key(tmp_path):
    records = [{"ids": [n] * (n + 1), "x": [0.1, math.nan] if n else None, "city": "ab"[n > 0]} for n in range(30)]
    profile = info(write(tmp_path / "a.tfrecord", records), jobs=1).details["series"][0]["profile"]
    assert profile["ids"] == {"kind": "int64", "records": 30, "min_length": 1, "max_length": 30, "min": 0, "max": 29}
    assert (profile["x"]["records"], profile["x"]["max"], profile["x"]["records_with_nan"]) == (29, 0.1, 29)
    assert profile["city"]["most_common"] == [{"value": "b", "count": 29}, {"value": "a", "count": 1}]


def test_info_names_the_smallest_classes(tmp_path):
    labels = [*range(1, 30), *range(1, 27), 28, 29]
    path = write(tmp_path / "a.tfrecord", [detection(boxes=[(0, 0, 1, 1)] * len(labels), labels=labels)])
    text = "\n".join(line.text for line in info_lines(info(path, jobs=1)))
    assert text.split("the smallest classes:")[1].split()[:2] == ["27", "1"]


@pytest.mark.parametrize("name", ["delay", "x"])
def test_a_minimum_and_a_maximum_in_a_table_are_no_box(tmp_path, name):
    write(tmp_path / "a.tfrecord", [{f"{name}_min": 30, f"{name}_max": -1}] * 3)
    assert not audit(tmp_path, jobs=1).counts


def test_an_array_of_floats_with_a_height_and_a_width_is_no_image(tmp_path):
    record = {"spectrogram": np.ones((16, 16), np.float32).tobytes(), "height": 16, "width": 16, "label": 0}
    assert audit(write(tmp_path / "a.tfrecord", [record] * 3), jobs=1).details["schemas"] == ["example"]


@pytest.mark.parametrize("more", [{}, {"image": jpeg()}], ids=["alone", "beside another image"])
def test_an_empty_image_under_a_guessed_key_is_a_warning(tmp_path, more):
    records = [{**more, "thumb": b"" if number == 50 else jpeg(number)} for number in range(60)]
    report = audit(write(tmp_path / "a.tfrecord", records), select="images", jobs=1)
    assert report.ok and [(finding.rule, finding.record) for finding in report.findings] == [("image-missing", 50)]
