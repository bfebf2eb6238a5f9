"""The address in a finding, in `cat` and in a caption finds that record, and no other."""

import json

import pytest

from recordkit import audit, convert
from tests.model import forms, readers
from tests.model.truth import Example, Thing, Truth
from tests.support.running import cli, found
from tests.support.sources import put

THINGS = (Thing("cat", (8, 4, 32, 16)), Thing("dog", (2, 2, 20, 20)))
TRUTH = Truth(
    "detection", ["cat", "dog"], [], [Example(n, s, THINGS) for n, s in enumerate(["train"] * 3 + ["val"] * 2)]
)
FORMS = [forms.coco, forms.yolo, forms.tfrecord, forms.rec, forms.zipped(forms.voc), forms.zipped(forms.tfrecord)]


def addresses(source):
    return [json.loads(line)["address"] for line in cli("cat", source, "--address").stdout.splitlines()]


@pytest.mark.parametrize("form", FORMS, ids=range(len(FORMS)))
def test_an_address_is_shown_and_left_out(tmp_path, out, form):
    source = form(tmp_path / "in", TRUTH)
    every = addresses(source)
    (shown,) = json.loads(cli("show", source, "--record", every[4], "--format", "json").stdout)["records"]
    assert len(set(every)) == 5 and shown["address"] == every[4]
    unwanted = put(tmp_path / "unwanted.txt", f"{every[4]}\n{every[1]}:0  # The cat.\n")
    report = convert(source, out, exclude=unwanted, jobs=1)
    expected = TRUTH.examples[:4]
    expected[1] = expected[1]._replace(label=THINGS[1:])
    assert sorted(readers.tfrecord(out, "detection")) == expected
    assert report.details["excluded"] == [f"{every[1]}:0", every[4]]
    assert report.details["left_out"] == {"records": 1, "boxes": 1, "classes": 0}


@pytest.mark.parametrize("form", [forms.coco, forms.tfrecord, forms.rec])
def test_a_finding_has_the_address_of_its_object(tmp_path, form):
    faulty = TRUTH.examples[2]._replace(label=(THINGS[0], Thing("dog", (20, 20, 2, 2))))
    source = form(tmp_path / "in", TRUTH._replace(examples=[*TRUTH.examples[:2], faulty]))
    (finding,) = found(audit(source, jobs=1), "box-inverted")
    assert finding.address == finding.to_dict()["address"] == f"{addresses(source)[2]}:1"


def test_an_object_that_is_not_there_is_an_error(tmp_path, out):
    source = forms.tfrecord(tmp_path / "in", TRUTH)
    for line in ("val-00000-of-00001.tfrecord#2", "val-00000-of-00001.tfrecord#1:2"):
        result = cli("convert", source, "-o", out, "--exclude", put(tmp_path / "a.txt", line), status=2)
        assert "no image has the address" in result.stderr
