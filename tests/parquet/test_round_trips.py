"""Public data goes to Parquet and back, and `diff` finds nothing on either leg."""

import pytest

import recordkit
from tests.support import hub


@pytest.mark.parametrize(
    ("name", "back"),
    [
        ("coco/tiny_coco_train2017", "coco"),
        ("coco/tiny_coco_train2017/annotations/person_keypoints_train2017.json", "coco"),
        ("recordio/cgzzt_chars", "folders"),
        ("segmentation/labelme_voc", "voc"),
        ("tfrecord/tfx_taxi_gzip", "tfrecord"),
    ],
)
def test_nothing_differs(corpus, tmp_path, name, back):
    source, options = corpus / name, {"keep_empty": True, "fast": True, "jobs": 1}
    if back == "folders":
        recordkit.convert(source, source := tmp_path / "classes", to=back, limit=100, **options)
    written = recordkit.convert(source, tmp_path / "hub", to="parquet", **options).written
    recordkit.convert(tmp_path / "hub", tmp_path / "back", to=back, **options)
    for copy in ("hub", "back"):
        report = recordkit.diff(source, tmp_path / copy, jobs=1)
        assert report.ok and report.to_dict()["summary"]["same"] == written
        assert not [text for text in report.not_checked + report.notes if "What only" in text]


def test_episodes_keep_the_splits_of_tfds_and_their_frames_decode(corpus, out):
    recordkit.convert(corpus / "tfds/bridge", out, to="parquet", limit=1, max_side=64, jobs=1)
    loaded = hub.load(out)
    assert set(loaded) == {"train", "val"}
    assert [frame.size for frame in loaded["val"][0]["steps/observation/image_0"]] == [(64, 64)] * 10


def test_diff_says_that_float64_was_compared_as_float32(tmp_path, out):
    source = hub.save(tmp_path / "train.parquet", {"id": [0, 1], "time": [1700000000.5, 1700000001.5]})
    recordkit.convert(source, out, to="parquet", jobs=1)
    assert recordkit.diff(source, out, jobs=1).not_checked == [
        "the full precision of `time`, compared only as float32."
    ]
