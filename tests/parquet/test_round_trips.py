"""Public data goes to Parquet and back, and `diff` finds nothing on either leg."""

import pytest

import recordkit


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
