"""A small TFDS folder, written without TensorFlow."""

import numpy as np

from recordkit.tfds import DatasetWriter


def write_episodes(folder, count, overwrite=False, jobs=1):
    """So many in each of two splits. It takes the keywords that the commands take."""
    with DatasetWriter(folder, "robot", overwrite=overwrite) as writer:
        for number in range(2 * count):
            image = np.random.default_rng(number).integers(0, 256, (8, 8, 3), np.uint8)
            writer.write({"steps": [{"image": image, "reward": 0.5}] * 2, "id": number}, ("train", "test")[number % 2])
