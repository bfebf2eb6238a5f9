"""The timed programs of the loaders. Run as `python -m scripts.bench.loaders NAME ARGUMENT...`.

Each times one epoch, from making the pipeline on, and leaves imports out. DALI's run in an environment of their own.
Each gives `work`: how many images of what shape it got, or what the values of a table add up to.
"""

import glob
import json
import os
import sys
import time
from collections.abc import Iterable
from typing import Any

Result = dict[str, Any]

CORES = len(os.sched_getaffinity(0))
FACES_BATCH = 128
TABLE_BATCH = 4096


def _shards(folder: str) -> list[str]:
    return sorted(glob.glob(f"{folder}/*.tfrecord"))


def _images(start: float, shapes: Iterable[Any]) -> Result:
    """`shapes` are those of the batches, as N×H×W×3."""
    seen = [list(shape) for shape in shapes]
    return {"seconds": time.perf_counter() - start, "work": [sum(shape[0] for shape in seen), seen[0][1:]]}


def batch_loader(folder: str, batch: str, side: str = "0", antialias: str = "True") -> Result:
    from recordkit import BatchLoader, MXRecordDataset, TFRecordDataset

    start = time.perf_counter()
    dataset = TFRecordDataset(folder) if _shards(folder) else MXRecordDataset(folder)
    size = int(side) or None
    loader = BatchLoader(dataset, int(batch), size=size, antialias=antialias == "True", shuffle=True, drop_last=True)
    return _images(start, (images.permute(0, 2, 3, 1).shape for images, _ in loader))


def dali(folder: str, batch: str, side: str, threads: str) -> Result:
    from nvidia.dali import fn, pipeline_def, tfrecord, types

    @pipeline_def(batch_size=int(batch), num_threads=int(threads), device_id=None)  # type: ignore[untyped-decorator]
    def pipeline() -> Any:
        if paths := _shards(folder):
            features = {
                "image/encoded": tfrecord.FixedLenFeature((), tfrecord.string, ""),
                "image/class/label": tfrecord.FixedLenFeature([1], tfrecord.int64, -1),
            }
            indexes = [path.replace(".tfrecord", ".tfindex") for path in paths]
            read = fn.readers.tfrecord(
                path=paths, index_path=indexes, features=features, random_shuffle=True, initial_fill=64, name="in"
            )
            encoded, labels = read["image/encoded"], read["image/class/label"]
        else:
            encoded, labels = fn.readers.mxnet(
                path=f"{folder}/train.rec", index_path=f"{folder}/train.idx", random_shuffle=True, name="in"
            )
        images = fn.decoders.image(encoded, device="cpu", output_type=types.RGB)
        return fn.resize(images, size=[int(side)] * 2, antialias=True) if int(side) else images, labels

    start = time.perf_counter()
    built = pipeline()
    built.build()
    batches = (built.run()[0] for _ in range(built.epoch_size("in") // int(batch)))
    return _images(start, ((len(images), *images.shape()[0]) for images in batches))


def tf_images(folder: str, batch: str, side: str, ratio: str, antialias: str) -> Result:
    """`ratio` lets the decoder scale down, which tf.data can do only by one factor for all images."""
    import tensorflow as tf

    spec = {
        "image/encoded": tf.io.FixedLenFeature([], tf.string),
        "image/class/label": tf.io.FixedLenFeature([], tf.int64),
    }

    def load(record: Any) -> Any:
        features = tf.io.parse_single_example(record, spec)
        image = tf.io.decode_jpeg(features["image/encoded"], 3, int(ratio))
        image = tf.image.resize(image, [int(side)] * 2, antialias=antialias == "True")
        return tf.cast(image, tf.uint8), features["image/class/label"]

    start = time.perf_counter()
    records = tf.data.TFRecordDataset(_shards(folder), num_parallel_reads=CORES).shuffle(64)
    batches = records.map(load, CORES, deterministic=False).batch(int(batch), drop_remainder=True).prefetch(2)
    return _images(start, (images.shape for images, _ in batches))


def _table(start: float, batches: Iterable[Any]) -> Result:
    totals = [(len(batch["column_1"]), int(batch["column_1"].sum())) for batch in batches]
    return {"seconds": time.perf_counter() - start, "work": list(map(sum, zip(*totals, strict=True)))}


def tf_table(folder: str) -> Result:
    import tensorflow as tf

    kinds = (tf.float32, tf.int64, tf.string)
    spec = {f"column_{number}": tf.io.FixedLenFeature([], kinds[number % 3]) for number in range(18)}
    start = time.perf_counter()
    batches = tf.data.TFRecordDataset(_shards(folder)).batch(TABLE_BATCH)
    parsed = batches.map(lambda batch: tf.io.parse_example(batch, spec), tf.data.AUTOTUNE).prefetch(tf.data.AUTOTUNE)
    return _table(start, parsed.as_numpy_iterator())


def read_batches(folder: str) -> Result:
    from recordkit import tfrecord

    start = time.perf_counter()
    return _table(start, tfrecord.read_batches(folder, TABLE_BATCH))


def reshard(folder: str, output: str) -> Result:
    from recordkit import convert

    start = time.perf_counter()
    convert(folder, output, shards=10, fast=True, quiet=True)
    return {"seconds": time.perf_counter() - start, "work": _size(output)}


def copy(folder: str, output: str) -> Result:
    import subprocess

    start = time.perf_counter()
    subprocess.run(["cp", "-r", folder, output], check=True)
    return {"seconds": time.perf_counter() - start, "work": _size(output)}


def _size(folder: str) -> int:
    return sum(map(os.path.getsize, _shards(folder)))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
