"""What is timed, but for recordkit's own commands. Run as `python -m scripts.bench.programs NAME ARGUMENT...`.

Each imports its libraries itself, since imports are part of the cost and MXNet's run in another environment.
Each returns `work`, which both sides must agree on, and `seconds` if only a part of the process counts.
"""

import glob
import json
import os
import random
import runpy
import sys
import time
from collections.abc import Iterable
from typing import Any

Result = dict[str, Any]
XMAX = "image/object/bbox/xmax"


def import_only(module: str) -> Result:
    return {"work": __import__(module).__name__}


def garden(folder: str, output: str, *flags: str) -> Result:
    from scripts import model_garden

    script = model_garden.load("data.create_coco_tf_record")
    given = [f"--image_dir={folder}/images", f"--object_annotations_file={folder}/instances_train.json"]
    script.FLAGS(["garden", *given, f"--output_file_prefix={output}/train", "--num_shards=16", *flags])
    script.main(None)
    return {}


def tf_data(folder: str) -> Result:
    import tensorflow as tf

    spec = {"image/encoded": tf.io.FixedLenFeature([], tf.string), XMAX: tf.io.VarLenFeature(tf.float32)}

    def check(record: Any) -> Any:
        features = tf.io.parse_single_example(record, spec)
        return tf.size(features[XMAX].values), tf.reduce_max(tf.io.decode_image(features["image/encoded"], 3)[0])

    records = tf.data.TFRecordDataset(glob.glob(f"{folder}/*.tfrecord"), num_parallel_reads=tf.data.AUTOTUNE)
    batches = list(records.map(check, tf.data.AUTOTUNE, deterministic=False).batch(256).as_numpy_iterator())
    return {"work": [sum(len(boxes) for boxes, _ in batches), sum(int(boxes.sum()) for boxes, _ in batches)]}


def tf_loop(folder: str) -> Result:
    import tensorflow as tf

    records = boxes = 0
    for path in glob.glob(f"{folder}/*.tfrecord"):
        for record in tf.compat.v1.io.tf_record_iterator(path):
            records += 1
            boxes += len(tf.train.Example.FromString(record).features.feature[XMAX].float_list.value)
    return {"work": [records, boxes]}


def _epoch(dataset: Any, workers: str) -> Result:
    from torch.utils.data import DataLoader

    order = random.Random(0).sample(range(len(dataset)), len(dataset))
    start, labels, pixels = time.perf_counter(), 0, 0
    for images, batch_labels in DataLoader(dataset, 128, sampler=order, num_workers=int(workers)):
        labels, pixels = labels + int(batch_labels.sum()), pixels + int(images.numpy()[0].sum())
    return {"work": [labels, pixels], "seconds": time.perf_counter() - start}


def mxnet_epoch(folder: str, workers: str) -> Result:
    import mxnet as mx

    class Faces:
        def __init__(self) -> None:
            self.pack = mx.recordio.MXIndexedRecordIO(f"{folder}/train.idx", f"{folder}/train.rec", "r")
            self.count = int(mx.recordio.unpack(self.pack.read_idx(0))[0].label[0]) - 1

        def __len__(self) -> int:
            return self.count

        def __getitem__(self, index: int) -> tuple[Any, int]:
            header, data = mx.recordio.unpack(self.pack.read_idx(index + 1))
            return mx.image.imdecode(data).asnumpy(), int(header.label)

    return _epoch(Faces(), workers)


def recordkit_epoch(folder: str, workers: str) -> Result:
    from recordkit import MXRecordDataset

    return _epoch(MXRecordDataset(folder), workers)


def mxnet_open(folder: str) -> Result:
    import mxnet as mx

    start = time.perf_counter()
    pack = mx.recordio.MXIndexedRecordIO(f"{folder}/train.idx", f"{folder}/train.rec", "r")
    return {"seconds": time.perf_counter() - start, "work": int(mx.recordio.unpack(pack.read_idx(0))[0].label[0]) - 1}


def recordkit_open(folder: str, cache: str) -> Result:
    from recordkit import MXRecordDataset

    os.environ["RECORDKIT_CACHE_DIR"] = cache
    start = time.perf_counter()
    return {"work": len(MXRecordDataset(folder)), "seconds": time.perf_counter() - start}


def _count(start: float, counts: Iterable[int]) -> Result:
    return {"work": sum(counts), "seconds": time.perf_counter() - start}


def tfrecord_package(folder: str, decode: str) -> Result:
    import cv2
    import numpy as np
    import torch
    from tfrecord.torch.dataset import TFRecordDataset

    def boxes(features: dict[str, Any]) -> int:
        if decode == "features":
            return len(features[XMAX])
        image: Any = cv2.imdecode(np.frombuffer(features["image/encoded"], np.uint8), cv2.IMREAD_COLOR_RGB)
        corners = np.stack([features[XMAX.replace("xmax", name)] for name in ("xmin", "ymin", "xmax", "ymax")], 1)
        target = {
            "boxes": torch.from_numpy(corners * (image.shape[1::-1] * 2)),
            "labels": torch.from_numpy(features["image/object/class/label"]),
        }
        return len(target["boxes"]) * (len(torch.from_numpy(image).permute(2, 0, 1)) == 3)

    start = time.perf_counter()
    paths = glob.glob(f"{folder}/*.tfrecord")
    return _count(
        start, (boxes(item) for path in paths for item in TFRecordDataset(path, path.replace(".tfrecord", ".tfindex")))
    )


def recordkit_shards(folder: str, decode: str, kind: str) -> Result:
    import recordkit

    dataset, start = getattr(recordkit, kind), time.perf_counter()
    if decode == "features":
        return _count(start, (len(features[XMAX]) for features in dataset(folder, target="features")))
    return _count(start, (len(target["boxes"]) for _, target in dataset(folder, keep_crowd=True)))


def im2rec(listing: str, output: str, threads: str) -> Result:
    import mxnet as mx

    os.makedirs(output)
    os.link(listing, f"{output}/train.lst")  # It writes beside the list.
    script = f"{mx.__path__[0]}/tools/im2rec.py"
    sys.argv = [script, "--pass-through", f"--num-thread={threads}", f"{output}/train", os.path.dirname(listing)]
    runpy.run_path(sys.argv[0], run_name="__main__")
    return {}


def local_driver(annotations: str, output: str) -> Result:
    """The processor time of a conversion's driver alone, which more cores do not shorten."""
    from recordkit import convert

    start = time.process_time()
    report = convert(annotations, output, quiet=True)
    return {"seconds": time.process_time() - start, "work": [report.records, report.boxes]}


def ray_driver(job: str, *paths: str) -> Result:
    """The processor time of the driver alone, which more nodes do not shorten."""
    import recordkit
    from scripts.ray_cluster import two_nodes

    function, options = getattr(recordkit, job), {} if job == "audit" else {"shards": 16}
    with two_nodes() as cluster:
        import ray  # Only now is its environment set.

        ray.init(cluster.address)
        start = time.process_time()
        function(*paths, ray=cluster.address, fast=True, quiet=True, **options)
        seconds = time.process_time() - start
        ray.shutdown()
    return {"seconds": seconds}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
