import json

import numpy as np
import pytest

import recordkit
from recordkit.tensorflow import load
from tests.support.running import SHAPES
from tests.support.shards import parsed, payloads


@pytest.mark.parametrize(
    ("options", "key"),
    [
        ({"masks": True}, "image/object/class/label"),
        ({"schema": "slim", "compression": "gzip"}, "image/object/bbox/label"),
    ],
)
def test_load_gives_every_feature_that_tensorflow_finds_in_the_records(out, options, key):
    recordkit.coco2tfrecord(SHAPES, out, shards=3, **options)
    records = list(load(out).as_numpy_iterator())
    labels = [entry["category_id"] for entry in json.loads(SHAPES.read_text())["annotations"]]
    assert sorted(label for record in records for label in record[key]) == sorted(labels)
    for record, payload in zip(records, payloads(out, options.get("compression", "").upper()), strict=True):
        stored = parsed(payload)
        assert {name: np.ravel(np.array(record[name], object)).tolist() for name in stored} == stored
