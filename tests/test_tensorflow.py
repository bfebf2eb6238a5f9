import json

import pytest

import recordkit
from recordkit.tensorflow import feature_spec, load
from tests.support.running import SHAPES


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ({"masks": True}, "image/object/class/label"),
        ({"schema": "slim", "compression": "gzip"}, "image/object/bbox/label"),
    ],
)
def test_load_parses_what_the_converters_write(out, options, key):
    recordkit.coco2tfrecord(SHAPES, out, shards=3, **options)
    records = list(load(out).as_numpy_iterator())
    labels = [entry["category_id"] for entry in json.loads(SHAPES.read_text())["annotations"]]
    assert sorted(label for record in records for label in record[key]) == sorted(labels)
    assert set(records[0]) == set(feature_spec(options.get("schema", "odapi")))
