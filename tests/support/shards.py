"""Shards written and read by TensorFlow itself."""

from pathlib import Path

import tensorflow as tf

from tests.support.images import jpeg

BOX = "image/object/bbox/"
LABEL = "image/object/class/label"
TEXT = "image/object/class/text"
CORNERS = ("xmin", "ymin", "xmax", "ymax")


def feature(values):
    if isinstance(values, tf.train.Feature):
        return values
    values = values if isinstance(values, list) else [values]
    if values and isinstance(values[0], bytes | str):
        return tf.train.Feature(bytes_list={"value": [v.encode() if isinstance(v, str) else v for v in values]})
    is_int = values and isinstance(values[0], int)
    return tf.train.Feature(**{"int64_list" if is_int else "float_list": {"value": values}})


def example(values):
    features = {key: feature(value) for key, value in values.items() if value is not None}
    return tf.train.Example(features={"feature": features}).SerializeToString()


def detection(seed=0, boxes=((0.1, 0.2, 0.5, 0.6),), labels=None, image=None, more=None):
    """The features of a sound record; in `more`, None removes a key."""
    labels = [1] * len(boxes) if labels is None else labels
    return {
        "image/encoded": jpeg(seed) if image is None else image,
        "image/filename": f"{seed}.jpg",
        "image/source_id": str(seed + 1),
        "image/format": "jpeg",
        "image/width": 64,
        "image/height": 48,
        **{BOX + corner: [float(box[index]) for box in boxes] for index, corner in enumerate(CORNERS)},
        LABEL: tf.train.Feature(int64_list={"value": labels}),
        **(more or {}),
    }


def sound(count=6, start=100):
    return [detection(seed) for seed in range(start, start + count)]


def write(path, records, compression=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record if isinstance(record, bytes) else example(record))
    return path


def payloads(paths, compression=""):
    paths = sorted(paths.glob("*-of-*")) if isinstance(paths, Path) and paths.is_dir() else paths
    names = [str(paths)] if isinstance(paths, Path) else [str(path) for path in paths]
    return list(tf.data.TFRecordDataset(names, compression).as_numpy_iterator())


def parsed(payload):
    features = tf.train.Example.FromString(payload).features.feature
    return {key: list(getattr(value, value.WhichOneof("kind")).value) for key, value in features.items()}


def by_name(paths, compression=""):
    records = map(parsed, payloads(paths, compression))
    return {record["image/filename"][0].decode(): record for record in records}


def boxes_of(record):
    return [list(box) for box in zip(*(record[BOX + corner] for corner in CORNERS), strict=True)]
