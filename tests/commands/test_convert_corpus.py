"""Public datasets convert to shards and packs that audit without errors."""

import pytest

from recordkit import audit, convert

WITH_LABELS = [
    *("coco/datumaro", "coco/labelme2coco", "coco/toyexample", "labelme/instances", "labelme/embedded"),
    *("cvat/datumaro_project", "voc/bccd", "voc/datumaro_roboflow", "yolo/labelstudio", "tfrecord/slim_ssd"),
    *("tfrecord/raccoon_old", "tfrecord/dooble/test.record", "recordio/gluoncv_det_val", "recordio/cgzzt_chars"),
]
OTHERS = [
    *("segmentation/labelme_voc", "segmentation/datumaro_pairs", "tfrecord/deeplab_pqr", "tfrecord/bert"),
    *("tfrecord/magenta_notes", "tfrecord/raw_img", "tfrecord/tfx_sequence_gzip"),
]


@pytest.mark.parametrize(
    ("name", "target"),
    [
        *((name, "tfrecord") for name in WITH_LABELS + OTHERS),
        *((name, "rec") for name in [*WITH_LABELS, "recordio/sagemaker_protobuf"]),
    ],
)
def test_the_result_audits_without_errors(corpus, out, name, target):
    report = convert(corpus / name, out, to=target, jobs=1, fast=True)
    result = audit(out, jobs=1, fast=True, ignore="split-leak")
    assert not result.findings.errors and (result.records, result.boxes) == (report.written, report.boxes)
