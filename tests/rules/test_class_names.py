"""Classes whose names differ only in their spelling."""

import pytest

from recordkit import audit
from tests.support.shards import TEXT, detection, write


def two_classes(*names):
    records = [detection(label, labels=[label], more={TEXT: name}) for label, name in enumerate(names, 1)]
    return lambda folder: write(folder / "a.tfrecord", records)


TRIGGERS = {"class-names-alike": two_classes("dog", "DOG")}


@pytest.mark.parametrize("names", [("dog", "dogs"), ("C", "C++"), ("1.5", "15")])
def test_names_that_differ_in_more_than_spelling_pass(names, out):
    two_classes(*names)(out)
    assert not audit(out, select="class-names-alike", jobs=1).findings
