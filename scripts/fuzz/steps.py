"""Fuzz targets for the places of an Example's values, and for the notation of splits."""

import contextlib

import numpy as np

from recordkit.containers.tfrecord import example, places
from recordkit.core.errors import UsageError
from recordkit.datasets.tfds_split import select
from recordkit.tfrecord import serialize_example
from scripts.fuzz.target import Target


def value_places(data: bytes) -> None:
    """Where as many values are found as protobuf gives, they are the same ones."""
    try:
        features, lists = example.parse(data), places.lists_of(data)
    except ValueError:
        return
    for key, (kind, values) in features.items():
        if key not in lists or kind in (None, "sequence") or not values:
            continue
        try:
            spans = (
                places.string_spans(data, lists[key])
                if kind == "bytes"
                else places.number_spans(data, lists[key], str(kind), 1)
            )
        except ValueError:
            continue
        found = [data[start:end] for start, end in spans]
        if len(found) == len(values):
            np.testing.assert_equal(
                found if kind == "bytes" else [places.numbers_in(one, str(kind))[0] for one in found], list(values)
            )


def split_slices(data: bytes) -> None:
    with contextlib.suppress(UsageError):
        for _, records, length in select(data.decode("latin-1"), {"train": {"a": 7, "b": 0, "c": 4}, "val": {"d": 2}}):
            assert 0 <= records.start < records.stop <= length


def targets() -> list[Target]:
    payload = serialize_example({"frames": [b"one", bytes(200), b""], "ids": [1, 300, -1], "x": [0.5, 2.0]})
    return [
        Target(value_places, [payload]),
        Target(split_slices, [b"train[:95%]+val", b"train[-1shard]", b"train[1_0:-1]", b"all"]),
    ]
