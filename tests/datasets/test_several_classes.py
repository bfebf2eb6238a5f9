import pytest

from recordkit import TFRecordDataset
from recordkit.tfrecord import RecordWriter, serialize_example
from tests.support.images import jpeg


def test_the_further_classes_of_a_record_are_not_left_out_silently(tmp_path):
    with RecordWriter(tmp_path / "a.tfrecord") as writer:
        writer.write(serialize_example({"image/encoded": jpeg(), "image/class/label": [3, 5]}))
    with pytest.warns(UserWarning, match="several classes"):
        assert TFRecordDataset(tmp_path)[0][1] == 3
    assert TFRecordDataset(tmp_path, target="vector")[0][1].tolist() == [3, 5]
