"""Nothing is lost in silence on the way into shards or a pack."""

import pytest

from recordkit import audit, convert
from tests.support.images import jpeg
from tests.support.shards import detection, write
from tests.support.sources import voc, voc_object


@pytest.mark.parametrize("to", ["tfrecord", "rec"])
def test_splits_that_differ_only_in_characters_unfit_for_a_file_name_are_both_written(tmp_path, out, to):
    for number, split in enumerate(["train", "day#1", "day%1"]):
        write(tmp_path / f"in/{split}.tfrecord", [detection(number, image=jpeg(number))])
    assert convert(tmp_path / "in", out, to=to, jobs=1).written == 3
    assert audit(out, jobs=1).records == 3


@pytest.mark.parametrize(
    ("to", "pose", "is_named"), [("rec", "Left", True), ("rec", "Unspecified", False), ("tfrecord", "Left", False)]
)
def test_poses_are_named_where_they_have_no_place(tmp_path, out, to, pose, is_named):
    folder = voc(tmp_path / "voc", 0, a=voc_object().replace("<name>", f"<pose>{pose}</pose><name>"))
    assert ("written: poses" in " ".join(convert(folder, out, to=to, jobs=1).notes)) == is_named
