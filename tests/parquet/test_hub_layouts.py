"""Folders as the Hub's datasets lay them out: with a card, with several configurations, and with withheld labels."""

import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordkit
from recordkit.core.errors import RecordkitError, UsageError
from tests.support import hub
from tests.support.hub import datasets
from tests.support.images import jpeg

CARDS = {
    "a file for each split": """
  data_files:
  - split: train
    path: sets/a.parquet
  - split: holdout
    path: [sets/b.parquet]
""",
    "patterns": """
  data_files:
  - {split: test, path: "sets/*.parquet"}

  # The rest.
  - {split: train, path: "sets/*/**/*.parquet"}
""",
    "patterns below a folder": """
  data_dir: sets/test
  data_files: "**/*.parquet"
""",
    "no splits": """
  data_files: "sets/*.parquet"
""",
}


def photos(path, labels, first=0):
    images = [{"bytes": jpeg(first + number), "path": None} for number in range(len(labels))]
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=["dog", "cat"])}
    return hub.save(path, {"image": images, "label": labels}, features)


def sentences(path, names):
    features = {"text": datasets.Value("string"), "label": datasets.ClassLabel(names=names)}
    return hub.save(path, {"text": ["good", "bad"], "label": [0, 1]}, features)


def write_card(folder, configs, newline="\n"):
    text = f"---\nlicense: mit\nconfigs:\n{configs}pretty_name: Pets\n---\n# Pets\n"
    (folder / "README.md").write_text(text, newline=newline)


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize("form", CARDS)
def test_the_card_tells_the_splits_as_it_does_for_datasets(tmp_path, out, form, is_zipped):
    folder = tmp_path / "hub"
    for count, name in enumerate(["a", "b", "test/c"], 1):
        photos(folder / f"sets/{name}.parquet", [0, 1] * count, 10 * count)
    write_card(folder, f"- config_name: default{CARDS[form]}")
    expected = hub.load(folder).num_rows
    report = recordkit.convert(shutil.make_archive(folder, "zip", folder) if is_zipped else folder, out, to="parquet")
    assert hub.load(out).num_rows == expected
    assert any("not among the data_files" in note for note in report.notes) == (sum(expected.values()) < 12)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_configurations_that_are_read_together_are_named(tmp_path, newline):
    for number, name in enumerate(["small", "large"]):
        photos(tmp_path / f"hub/{name}/a.parquet", [0, 1], 10 * number)
    entry = "- config_name: {0}\n  data_files: [{{split: test, path: {0}/a.parquet}}]\n"
    write_card(tmp_path / "hub", entry.format("small") + entry.format("large"), newline)
    assert any("read as one dataset: large, small" in note for note in recordkit.audit(tmp_path / "hub").notes)
    report = recordkit.audit(tmp_path / "hub/small")
    assert (report.details["read_as"][0]["splits"], report.notes) == ({"test": 2}, [])


def test_a_malformed_card_stops_a_conversion_and_an_old_one_does_not(tmp_path, out):
    photos(tmp_path / "hub/a.parquet", [0, 1])
    write_card(tmp_path / "hub", "- data_files: [{split: test}]\n")
    assert list(recordkit.audit(tmp_path / "hub").findings.errors) == ["manifest-mismatch"]
    with pytest.raises(RecordkitError, match=r"README\.md"):
        recordkit.convert(tmp_path / "hub", out)
    write_card(tmp_path / "hub", "- cola\n- sst2\n")
    assert recordkit.audit(tmp_path / "hub").ok


@pytest.mark.parametrize("target", ["tfrecord", "parquet"])
def test_tables_whose_ids_mean_other_classes_are_neither_merged_nor_equal(tmp_path, out, target):
    first = sentences(tmp_path / "a/train.parquet", ["yes", "no"])
    swapped = sentences(tmp_path / "b/train.parquet", ["no", "yes"])
    longer = sentences(tmp_path / "c/train.parquet", ["yes", "no", "perhaps"])
    with pytest.raises(UsageError, match=r"0 is 'yes' in .*, and 'no' in "):
        recordkit.convert([first, swapped], out, to=target)
    assert [(one["before"], one["after"]) for one in recordkit.diff(first, swapped).details["changes"]] == [
        ("yes", "no")
    ]
    assert recordkit.diff(first, longer).ok and recordkit.convert([first, longer], out, to=target).records == 4


def test_a_sound_stays_a_sound(tmp_path, out):
    features = datasets.Features({"audio": datasets.Audio(sampling_rate=8000, decode=False)})
    rows = [{"audio": {"bytes": b"fLaC%d" % number, "path": f"{number}.flac"}} for number in range(3)]
    pq.write_table(pa.Table.from_pylist(rows, features.arrow_schema), tmp_path / "train.parquet")
    recordkit.convert(tmp_path / "train.parquet", out, to="parquet", shuffle=False)
    written = hub.load(out)["train"]
    assert (written.features, written.data.to_pylist()) == (features, rows)


def test_a_split_whose_labels_are_withheld_is_not_pooled(tmp_path, out):
    labelled = [photos(tmp_path / "hub/train.parquet", [0, 1, -1]), photos(tmp_path / "hub/val.parquet", [0, 1], 10)]
    photos(tmp_path / "hub/test.parquet", [-1, -1], 20)
    with pytest.raises(UsageError, match="no image of the split test has a label"):
        recordkit.convert(tmp_path / "hub", out, pool=True)
    assert recordkit.convert(labelled, out, pool=True).records == 5


def test_boxes_without_class_names_are_a_finding(tmp_path):
    images = [{"bytes": jpeg(number), "path": None} for number in range(3)]
    objects = [{"bbox": [[1.0, 1.0, 9.0, 9.0]], "category": names} for names in (["ant"], [], ["bee"])]
    pq.write_table(pa.table({"image": images, "objects": objects}), tmp_path / "a.parquet")
    [finding] = recordkit.audit(tmp_path / "a.parquet", jobs=1).findings
    assert (finding.record, finding.message) == (1, "objects/category has 0 values for 1 box")


def test_boxes_with_class_names_are_read_beside_a_features_json(tmp_path):
    rows = {"image": [{"bytes": jpeg(0), "path": None}], "objects": [{"bbox": [[1, 1, -9, 9]], "category": ["ant"]}]}
    pq.write_table(pa.table(rows), tmp_path / "train-00000-of-00001.parquet")
    (tmp_path / "features.json").write_text('{"featuresDict": {"features": {"note": {"text": {}}}}}')
    assert "box-inverted" in {finding.rule for finding in recordkit.audit(tmp_path, jobs=1).findings}
