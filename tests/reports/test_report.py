"""A report in a Python program and in a notebook."""

import json
import pickle
import shlex

import pytest

import recordkit
from recordkit import audit
from tests.support.running import SHAPES, TESTDATA, cli
from tests.support.sources import Coco

FAULTY = TESTDATA / "faulty"


@pytest.mark.parametrize(("name", "status"), [("audit", 1), ("info", 0)])
def test_a_report_prints_and_converts_as_the_command_does(name, status):
    report = getattr(recordkit, name)(FAULTY, jobs=1)
    assert f"{report}\n" == cli(name, FAULTY, status=status).stdout
    assert report.to_dict() == json.loads(cli(name, FAULTY, "--format", "json", status=status).stdout)
    assert pickle.loads(pickle.dumps(report)).to_dict() == report.to_dict()


def test_the_report_of_an_error_prints_too(out):
    with pytest.raises(recordkit.RecordkitError) as caught:
        recordkit.coco2tfrecord(SHAPES, out, strict=True, jobs=1)
    assert isinstance(caught.value.report, recordkit.Report) and "007.jpg" in str(caught.value.report)


def test_text_from_the_data_stays_text_in_a_notebook(tmp_path):
    (tmp_path / "<img src=x>.tfrecord").write_bytes(b"")
    page = recordkit.audit(tmp_path, jobs=1)._repr_html_()
    assert "&lt;img src=x&gt;" in page and "<img" not in page


def test_a_long_command_is_not_wrapped(tmp_path):
    annotations = Coco(tmp_path / ("long" * 30)).add("empty.jpg", boxes=[]).save()
    (line,) = [line for line in str(audit(annotations, jobs=1)).splitlines() if "mended copy" in line]
    assert shlex.split(line)[-3:] == [str(annotations), "-o", f"{annotations.parent}-repaired"]
