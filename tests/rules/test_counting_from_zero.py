"""Packs, class folders and classification shards count their classes from 0, and label maps from 1."""

import pytest

from recordkit import audit, convert
from tests.support.images import jpeg
from tests.support.sources import put


@pytest.fixture
def folders(tmp_path):
    for number in range(4):
        put(tmp_path / "folders" / ("cat", "dog")[number % 2] / f"{number}.jpg", jpeg(number))
    return tmp_path / "folders"


def test_class_0_is_no_gap(folders, out):
    convert(folders, out, jobs=1)
    assert not audit(out, jobs=1).counts
