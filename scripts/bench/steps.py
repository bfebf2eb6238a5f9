"""Shuffled steps of robot episodes: their data, and the timed programs. Run as `python -m scripts.bench.steps NAME...`.

Each program times its pipeline from the making on, and gives how many frames of what shape it got.
"""

import glob
import json
import os
import sys
import time
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from scripts.bench.loaders import CORES, Result

BATCH, STEPS, SIDE, BUFFER = 64, 40, 256, 10_000


def write_episodes(folder: Path, photos: Sequence[Path], count: int, image_format: Any) -> None:
    """In each episode the camera pans over a photo."""
    import numpy as np
    from PIL import Image

    from recordkit.tfds import DatasetWriter

    generator = np.random.default_rng(0)
    with DatasetWriter(folder, "robot", image_format=image_format) as writer:
        for number in range(count):
            scene = np.asarray(Image.open(photos[number % len(photos)]).convert("RGB").resize((SIDE + STEPS, SIDE)))
            actions = generator.normal(size=(STEPS, 7)).astype(np.float32)
            steps = [
                {"image": scene[:, step : step + SIDE], "action": action, "instruction": f"pick up block {number}"}
                for step, action in enumerate(actions)
            ]
            writer.write({"steps": steps})


def _frames(start: float, batches: Iterable[Any], most: str) -> Result:
    shapes = [list(batch["image"].shape) for batch in islice(batches, int(most) or None)]
    return {"seconds": time.perf_counter() - start, "work": [sum(shape[0] for shape in shapes), shapes[0][1:]]}


def step_loader(folder: str, most_batches: str, cache: str) -> Result:
    os.environ["RECORDKIT_CACHE_DIR"] = cache
    from recordkit import BatchLoader, StepDataset

    start = time.perf_counter()
    return _frames(start, BatchLoader(StepDataset(folder), BATCH, shuffle=True, drop_last=True), most_batches)


def tf_steps(folder: str, most_batches: str, threads: str) -> Result:
    """It shuffles the frames while they are encoded, and decodes them afterwards."""
    import tensorflow as tf

    spec = {
        "steps/image": tf.io.FixedLenSequenceFeature([], tf.string, True),
        "steps/action": tf.io.FixedLenSequenceFeature([7], tf.float32, True),
        "steps/instruction": tf.io.FixedLenSequenceFeature([], tf.string, True),
    }

    def decode(step: Any) -> Any:
        return step | {"image": tf.ensure_shape(tf.io.decode_image(step.pop("steps/image"), 3), (SIDE, SIDE, 3))}

    start = time.perf_counter()
    records = tf.data.TFRecordDataset(sorted(glob.glob(f"{folder}/*.tfrecord*")), num_parallel_reads=CORES)
    steps = records.map(lambda record: tf.io.parse_single_example(record, spec), CORES).unbatch().shuffle(BUFFER)
    decoded = steps.map(decode, int(threads), deterministic=False)
    return _frames(start, decoded.batch(BATCH, drop_remainder=True).prefetch(2), most_batches)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
