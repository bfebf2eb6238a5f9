"""The Object Detection API's rules for label maps and class text, and both trainers' configuration files."""

import gzip
import json
import shlex

import pytest

from recordkit import audit, repair
from recordkit.core.errors import UsageError
from recordkit.tfrecord import RecordWriter
from tests.support.running import cli, found
from tests.support.shards import LABEL, TEXT, detection, example
from tests.support.sources import put

MAP = "item { id: 1 name: 'cat' }\nitem { id: 3 name: 'dog' }\n"
PNG = bytes.fromhex("89504e47")
PIPELINE = """
# A comment { with a brace
model { ssd { num_classes: 3 image_resizer { fixed_shape_resizer { height: 300 } }
  loss { x: -1.5e-3 y: [1, 2] z: SIGMOID } } }
train_config: { batch_size: 8 data_augmentation_options { random_horizontal_flip { } } }
train_input_reader: { label_map_path: "label_map.pbtxt" tf_record_input_reader { input_path: "train-?????-of-00001" } }
eval_config: { metrics_set: "coco_detection_metrics" }
eval_input_reader: { label_map_path: "label_map.pbtxt" shuffle: false
  tf_record_input_reader { input_path: "val.record" } }
"""
EXPERIMENT = """
runtime: {distribution_strategy: tpu}
task:
  annotation_file: ''
  model: {num_classes: 4, input_size: !!python/tuple [640, 640, 3]}
  train_data: {input_path: 'train-*', is_training: true}
  validation_data: {input_path: val.record, global_batch_size: 1}
trainer: {validation_steps: -1}
"""


def shards(folder, label_map=MAP, **changes):
    odd = detection(9, **{"more": {TEXT: ["cat"] * len(changes.get("boxes", [0]))}} | changes)
    for name, start, more in (("train-00000-of-00001", 0, [odd]), ("val.record", 4, [])):
        folder.mkdir(parents=True, exist_ok=True)
        with RecordWriter(folder / name) as writer:
            records = [detection(start, more={TEXT: "cat"}), detection(start + 1, labels=[3], more={TEXT: "dog"})]
            for record in records + more:
                writer.write(example(record))
    put(folder / "label_map.pbtxt", label_map)
    return folder


def many(count):
    return [(n / 400, 0.1, 0.9, 0.9) for n in range(count)]


TRIGGERS = {
    "label-map-invalid": lambda folder: shards(folder, MAP[:-3]) and {"trainer": "odapi"},
    "class-text-unmatched": lambda folder: shards(folder, more={TEXT: "cat\n"}) and {"trainer": "odapi"},
    "config-mismatch": lambda folder: {"config": put(shards(folder) / "a.config", PIPELINE.replace("es: 3", "es: 2"))},
}


@pytest.mark.parametrize(
    ("label_map", "words"),
    [
        (MAP.replace("'cat'", "\u2018cat\u2019"), "curly quotes"),
        (MAP[:-3], "a brace is not closed"),
        (MAP + "item { id: 0 name: 'bird' }", "item 3 ('bird') has id 0"),
        (MAP + "item { id: 0 name: '__background__' }", "exactly 'background'"),
        (MAP + "item { name: 'bird' }", "has no id"),
        (MAP + "item { id: 3 name: 'bird' }", "id 3 is both"),
        (MAP + "item { id: 4 name: 'bird' color: 2 }", 'no field named "color"'),
        ("\ufeff" + MAP, "byte-order mark"),
        ("cat\nbird\ndog\n", "protobuf text"),
        ("", "names no class"),
    ],
)
@pytest.mark.parametrize("is_named", [False, True])
def test_a_label_map_that_the_api_refuses(tmp_path, label_map, words, is_named):
    path = shards(tmp_path, label_map) / "label_map.pbtxt"
    report = audit(tmp_path, trainer="odapi", label_map=path if is_named else None, jobs=1)
    (finding,) = found(report, "label-map-invalid")
    assert words in finding.message and finding.file == str(path) and not report.ok


def test_what_the_api_accepts(tmp_path):
    label_map = "item { id: 0 name: 'background' }" + MAP.replace(
        "}", ", keypoints { id: 0 label: 'a' } frequency: RARE }"
    )
    shards(tmp_path, label_map, more={"image/object/weight": 1.0, "image/object/group_of": 0})
    report = audit(tmp_path, trainer="odapi", jobs=1)
    assert report.counts == {} and {"label-map-invalid", "class-text-unmatched", "trainer-cannot-read"} <= set(
        report.checked
    )


@pytest.mark.parametrize(
    ("more", "rule"),
    [
        ({TEXT: "cat\n"}, "class-text-unmatched"),
        ({TEXT: ""}, "class-text-unmatched"),
        ({"image/object/weight": 1}, "trainer-cannot-read"),
        ({"image/object/group_of": [0, 1]}, "trainer-cannot-read"),
    ],
)
def test_features_that_only_the_api_minds(tmp_path, more, rule):
    shards(tmp_path, more=more)
    assert audit(tmp_path, jobs=1).ok
    assert [(f.record, f.severity) for f in found(audit(tmp_path, trainer="odapi", jobs=1), rule)] == [(2, "error")]


def test_white_space_in_the_label_map_counts_too(tmp_path):
    shards(tmp_path, MAP.replace("dog", "dog "))
    assert audit(tmp_path, trainer="odapi", jobs=1).counts == {"class-text-unmatched": 2}


@pytest.mark.parametrize(("count", "errors"), [(100, {}), (150, {"too-many-boxes": 1})])
def test_model_garden_cuts_at_100_boxes(tmp_path, count, errors):
    assert audit(shards(tmp_path, boxes=many(count)), trainer="garden", jobs=1).findings.errors == errors


def mismatches(folder, text, with_path=False):
    config = put(folder / "model" / ("pipeline.config" if "train_config" in text else "experiment.yaml"), text)
    report = audit(folder if with_path else None, config=config, jobs=1)
    return [finding.message.replace(f"{folder}/", "") for finding in found(report, "config-mismatch")]


@pytest.mark.parametrize("text", [PIPELINE, EXPERIMENT], ids=["odapi", "garden"])
def test_a_config_that_fits_audits_its_own_inputs(tmp_path, text):
    config = put(shards(tmp_path) / ("a.config" if text is PIPELINE else "a.yaml"), text)
    report = json.loads(cli("audit", "--config", config.name, "--format", "json", "--jobs", 1, cwd=tmp_path).stdout)
    assert (report["records"], report["counts"], report["checked"]["config-mismatch"]) == (5, {}, 5)


TRAIN = "train_input_reader: {"
MASK = {"more": {"image/object/mask": PNG}}


@pytest.mark.parametrize(
    ("old", "new", "changes", "start", "end"),
    [
        ("classes: 3", "classes: 2", {}, "model.ssd.num_classes is 2", "set it to 3"),
        ("", "", {"boxes": many(150)}, "train_input_reader.max_number_of_boxes is 100", "set it to 150"),
        (
            "val.record",
            "PATH/val.record",
            {},
            'eval_input_reader.tf_record_input_reader.input_path is "PATH/',
            'set it to "val.record"',
        ),
        (
            '"label_map.pbtxt" tf',
            '"gone.pbtxt" tf',
            {},
            'train_input_reader.label_map_path is "gone',
            'set it to "label_map.pbtxt"',
        ),
        (
            TRAIN,
            TRAIN + "load_instance_masks: true",
            MASK,
            "train_input_reader.mask_type is NUMERICAL_MASKS",
            "to PNG_MASKS",
        ),
        (TRAIN, TRAIN + "load_instance_masks: true", {}, "train_input_reader.load_instance_masks is true", "to false"),
        (TRAIN, TRAIN + "num_keypoints: 17", {}, "train_input_reader.num_keypoints is 17", "set it to 0"),
        (TRAIN, TRAIN + "num_additional_channels: 1", {}, "train_input_reader.num_additional_channels is 1", "to 0"),
        (TRAIN, TRAIN + "input_type: TF_SEQUENCE_EXAMPLE", {}, "train_input_reader.input_type is", "to TF_EXAMPLE"),
        (TRAIN, TRAIN + "sample_from_datasets_weights: [1, 2]", {}, "train_input_reader.sample_from", "a list of 1"),
        ("shuffle: false", "sample_1_of_n_examples: 5", {}, "eval_input_reader.sample_1_of_n_examples is 5", "to 1"),
        ("eval_config: {", "eval_config: { num_examples: 8000", {}, "eval_config.num_examples is 8000", "set it to 2"),
    ],
)
def test_pipeline_config(tmp_path, old, new, changes, start, end):
    messages = mismatches(shards(tmp_path, **changes), PIPELINE.replace(old, new), with_path=True)
    assert any(message.startswith(start) and message.endswith(end) for message in messages), messages
    assert len(messages) == 1 + (changes is MASK)


@pytest.mark.parametrize(
    ("old", "new", "changes", "start", "end"),
    [
        ("classes: 4", "classes: 3", {}, "task.model.num_classes is 3", "set it to 4"),
        ("", "", {"boxes": many(101)}, "task.train_data.parser.max_num_instances is 100", "set it to 101"),
        ("", "", {"more": {"image/source_id": "a.jpg"}}, "task.train_data.decoder.simple_decoder.regen", "to true"),
        ("", "", {"more": {LABEL: None, TEXT: "cat"}}, "task.train_data.decoder.type is", "to label_map_decoder"),
        ("is_training: true", "file_type: tfrecord_compressed", {}, "task.train_data.file_type is", "to tfrecord"),
        ("is_training: true", "tfds_name: coco", {}, "task.train_data.tfds_name is coco", "to ''"),
        (
            "is_training: true",
            "decoder: {type: label_map_decoder, label_map_decoder: {label_map: label_map.pbtxt}}",
            {},
            "task.train_data.decoder.label_map_decoder.label_map is",
            "no header",
        ),
        (
            "is_training: true",
            "decoder: {simple_decoder: {attribute_names: [age]}}",
            {},
            "task.train_data.dec",
            "to []",
        ),
        ("classes: 4", "classes: 4, include_mask: true", {}, "task.model.include_mask is true", "to false"),
        ("steps: -1", "steps: 1", {}, "trainer.validation_steps is 1", "set it to 2"),
        (
            "file: ''",
            "file: truth.json",
            {},
            'task.annotation_file is "truth.json", but it has no image for the source ids 6',
            "records",
        ),
    ],
)
def test_experiment_yaml(tmp_path, old, new, changes, start, end):
    put(tmp_path / "truth.json", '{"images": [{"id": 5}]}')
    (message,) = mismatches(shards(tmp_path, **changes), EXPERIMENT.replace(old, new))
    assert message.startswith(start) and message.endswith(end)


def test_limits_that_the_config_has_raised_hold(tmp_path):
    shards(tmp_path, boxes=many(150), more={"image/source_id": "a.jpg"})
    data = "parser: {max_num_instances: 150}, decoder: {simple_decoder: {regenerate_source_id: true}}"
    assert audit(config=put(tmp_path / "a.yaml", EXPERIMENT.replace("is_training: true", data)), jobs=1).counts == {}


def test_compressed_shards(tmp_path):
    put(shards(tmp_path) / "val.record", gzip.compress((tmp_path / "val.record").read_bytes()))
    assert "compressed with gzip" in mismatches(tmp_path, PIPELINE)[0]
    assert mismatches(tmp_path, EXPERIMENT)[0].endswith("set it to tfrecord_compressed")


def test_a_config_whose_paths_all_lead_nowhere(tmp_path):
    assert len(mismatches(tmp_path, PIPELINE)) == 4


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.config", "model {\n ssd {", "line 2.*brace"),
        ("a.config", "", "no pipeline.config"),
        ("a.yaml", "names: [a]", "PATH"),
    ],
)
def test_a_file_that_is_no_config_is_refused(tmp_path, name, text, words):
    with pytest.raises(UsageError, match=words):
        audit(config=put(tmp_path / name, text))


def test_an_audit_needs_a_path_or_a_config():
    assert "PATH" in cli("audit", status=2).stderr


@pytest.mark.parametrize("others", [[], [(0.9, 0.1, 0.1, 0.5)] * 3])
@pytest.mark.parametrize("pixels", [[(6, 10, 32, 30)], [(0, 0, 2, 2), (6, 10, 32, 30)], [(6, 10, 66, 30)]])
def test_the_advised_repair_mends_one_record_with_pixel_boxes(tmp_path, pixels, others):
    with RecordWriter(put(tmp_path / "data/train.record", b"")) as writer:
        for seed, boxes in enumerate([pixels, *[[(0.1, 0.1, 0.5, 0.5), *others]] * 30]):
            writer.write(example(detection(seed, boxes if seed < 2 else boxes[:1])))
    assert shlex.split(audit(tmp_path / "data", jobs=1).next_command)[-1] == "--normalize-boxes"
    report = repair(tmp_path / "data", tmp_path / "mended", normalize_boxes=True, max_loss=100, jobs=1)
    assert (report.ok, report.written, report.boxes) == (True, 31, 30 + len(pixels))


def test_training_on_the_shards_that_are_evaluated_on_is_a_warning(tmp_path):
    text = EXPERIMENT.replace("'train-*'", "'train-*,val.*'")
    (finding,) = audit(None, config=put(shards(tmp_path) / "a.yaml", text), select="config-mismatch", jobs=1).findings
    assert finding.severity == "warning" and "task.validation_data reads val.record too" in finding.message


def test_the_class_count_of_an_unknown_model_is_named_as_not_checked(tmp_path):
    config = put(shards(tmp_path) / "a.config", PIPELINE.replace("ssd {", "experimental_model {"))
    assert any("class count" in sentence for sentence in audit(None, config=config, jobs=1).not_checked)


def test_validation_steps_that_miss_a_short_last_batch_are_a_warning(tmp_path):
    text = EXPERIMENT.replace("val.record, global_batch_size: 1", "'train-*', global_batch_size: 2")
    config = put(shards(tmp_path) / "a.yaml", text.replace("validation_steps: -1", "validation_steps: 1"))
    messages = [finding.message for finding in audit(None, config=config, jobs=1).findings]
    assert any("cover 2 of 3 records; set it to 2" in message for message in messages)


@pytest.mark.parametrize("sign", ["darknet_based_model: true", "backbone: {type: darknet}"])
def test_nothing_is_claimed_of_a_task_whose_defaults_are_unknown(tmp_path, sign):
    folder = shards(tmp_path, boxes=[(0, 0, 1, 1 - n / 999) for n in range(150)])
    config = put(folder / "a.yaml", EXPERIMENT.replace("num_classes: 4", f"num_classes: 2, {sign}"))
    report = audit(None, config=config, select="config-mismatch", jobs=1)
    assert not report.findings and "does not know" in " ".join(report.not_checked)
