"""Four episodes in which a ball rolls to a goal, written by TensorFlow Datasets. None has `is_last` set."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
from PIL import Image, ImageDraw

_COLORS = ("red", "green", "blue", "orange")


def write(folder: Path) -> None:
    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    step = {
        "image": tfds.features.Image(shape=(48, 64, 3), encoding_format="png"),
        "action": tfds.features.Tensor(shape=(2,), dtype=np.float32),
        "language_instruction": tfds.features.Text(),
        "is_first": np.bool_,
        "is_last": np.bool_,
    }
    identity = tfds.core.DatasetIdentity("episodes", tfds.core.Version("1.0.0"), str(folder), "episodes")
    features = tfds.features.FeaturesDict({"steps": tfds.features.Dataset(step)})
    writer = tfds.core.SequentialWriter(tfds.core.DatasetInfo(builder=identity, features=features), len(_COLORS))
    writer.initialize_splits(["train"])
    writer.add_examples({"train": [{"steps": _steps(color, 6 + number)} for number, color in enumerate(_COLORS)]})
    writer.close_all()


def _steps(color: str, count: int) -> list[dict[str, Any]]:
    steps, action = [], np.array([46, 30], np.float32) / (count - 1)
    for time in range(count):
        image, (x, y) = Image.new("RGB", (64, 48), "silver"), (8 + time * action).round().tolist()
        ImageDraw.Draw(image).rectangle((47, 31, 61, 45), outline="black")
        ImageDraw.Draw(image).ellipse((x - 5, y - 5, x + 5, y + 5), color)
        told = {"language_instruction": f"roll the {color} ball to the goal"}
        steps.append({"image": np.array(image), "action": action, "is_first": time == 0, "is_last": False} | told)
    return steps
