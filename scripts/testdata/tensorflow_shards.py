"""Shards written by TensorFlow itself: sound ones, and some with planted faults."""

import json
from io import BytesIO
from pathlib import Path
from typing import Any

import tensorflow as tf
from PIL import Image

from scripts.testdata.shapes import CLASSES

Values = dict[str, list[Any]]
BOX = "image/object/bbox/"


def write(shapes: Path, sound: Path, faulty: Path) -> None:
    records = _records(shapes)
    for suffix, compression in (("", ""), (".gz", "GZIP"), (".zz", "ZLIB")):
        _write(sound / f"shapes.tfrecord{suffix}", records[:4], compression)
    steps = tf.train.FeatureList(feature=[_feature("x", [0.5, 1.5]), _feature("x", [2.5])])
    sequence = tf.train.SequenceExample(
        context={"feature": {"name": _feature("name", [b"walk"])}}, feature_lists={"feature_list": {"steps": steps}}
    )
    with tf.io.TFRecordWriter(str(sound / "sequence.tfrecord")) as writer:
        writer.write(sequence.SerializeToString(deterministic=True))

    xmin, xmax = records[1][BOX + "xmin"], records[1][BOX + "xmax"]
    xmin[0], xmax[0] = xmax[0], xmin[0]
    jpeg = records[3]["image/encoded"][0]
    records[3]["image/encoded"] = [jpeg[: 2 * len(jpeg) // 3] + b"\xff\xd9"]
    jpeg = records[9]["image/encoded"][0]
    records[9]["image/encoded"] = [jpeg[: len(jpeg) // 2]]
    tiff = BytesIO()
    Image.open(BytesIO(records[13]["image/encoded"][0])).save(tiff, "TIFF", compression="jpeg")
    records[13]["image/encoded"] = [tiff.getvalue()]
    records[15]["image/object/class/label"][0] = 0
    records[23] = records[20] | {"image/filename": [b"024.jpg"], "image/source_id": [b"24"]}
    for shard in range(2):
        _write(faulty / f"train-0000{shard}-of-00002.tfrecord", records[12 * shard : 12 * shard + 12])
    items = (f'item {{\n  id: {label}\n  name: "{name}"\n}}\n' for label, name in enumerate(CLASSES, 1))
    (faulty / "label_map.pbtxt").write_text("".join(items))


def _records(shapes: Path) -> list[Values]:
    document = json.loads((shapes / "instances_train.json").read_text())
    records = []
    for image in document["images"]:
        objects = [entry for entry in document["annotations"] if entry["image_id"] == image["id"]]
        boxes, width, height = [entry["bbox"] for entry in objects], image["width"], image["height"]
        records.append(
            {
                "image/encoded": [(shapes / "images" / image["file_name"]).read_bytes()],
                "image/filename": [image["file_name"].encode()],
                "image/format": [b"jpeg"],
                "image/source_id": [str(image["id"]).encode()],
                "image/width": [width],
                "image/height": [height],
                BOX + "xmin": [x / width for x, _, _, _ in boxes],
                BOX + "ymin": [y / height for _, y, _, _ in boxes],
                BOX + "xmax": [(x + w) / width for x, _, w, _ in boxes],
                BOX + "ymax": [(y + h) / height for _, y, _, h in boxes],
                "image/object/class/label": [entry["category_id"] for entry in objects],
                "image/object/class/text": [list(CLASSES)[entry["category_id"] - 1].encode() for entry in objects],
            }
        )
    return records


def _feature(key: str, values: list[Any]) -> Any:
    if key.startswith(BOX) or key == "x":
        return tf.train.Feature(float_list={"value": values})
    is_number = key.endswith(("label", "width", "height"))
    return tf.train.Feature(**{"int64_list" if is_number else "bytes_list": {"value": values}})


def _write(path: Path, records: list[Values], compression: str = "") -> None:
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            features = {key: _feature(key, values) for key, values in record.items()}
            writer.write(tf.train.Example(features={"feature": features}).SerializeToString(deterministic=True))
