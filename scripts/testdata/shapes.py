"""A small COCO dataset of drawn shapes, in which one image has no object."""

import json
import math
import random
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw
from pycocotools import mask as coco_mask

CLASSES = {"disc": 24, "square": 4, "triangle": 3}
"""With the number of corners that each is drawn with."""
IMAGES = 24
EMPTY_IMAGE = 7
_COLORS = ("#e9a23b", "#3d8bd4", "#52b788", "#9d6bd1", "#f2d14b")


def write(folder: Path) -> None:
    generator = random.Random(1)
    (folder / "images").mkdir()
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id in range(1, IMAGES + 1):
        width, height = generator.choice([(240, 180), (240, 180), (280, 180), (180, 240)])
        image = _backdrop(width, height, generator)
        for _ in range(0 if image_id == EMPTY_IMAGE else generator.randint(1, 4)):
            label, corners = generator.choice(list(enumerate(CLASSES.values(), 1)))
            polygon = _polygon(corners, width, height, generator)
            ImageDraw.Draw(image).polygon([2 * value for value in polygon], generator.choice(_COLORS), "#22303c", 3)
            annotations.append({"id": len(annotations) + 1, "image_id": image_id, "category_id": label})
            annotations[-1] |= _geometry(polygon, width, height)
        name = f"{image_id:03}.jpg"
        image.reduce(2).save(folder / "images" / name, quality=85)
        images.append({"id": image_id, "file_name": name, "width": width, "height": height})
    categories = [{"id": label, "name": name} for label, name in enumerate(CLASSES, 1)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "instances_train.json").write_text(json.dumps(document) + "\n")


def _backdrop(width: int, height: int, generator: random.Random) -> Image.Image:
    """At twice the size, to be scaled down for smooth edges."""
    top, bottom = (
        Image.new("RGB", (2 * width, 2 * height), tuple(generator.randint(low, low + 45) for _ in "rgb"))
        for low in (195, 120)
    )
    return Image.composite(bottom, top, Image.linear_gradient("L").resize(top.size))


def _polygon(corners: int, width: int, height: int, generator: random.Random) -> list[float]:
    radius, turn = generator.randint(14, 48), generator.random()
    x, y = (generator.randint(radius + 1, side - radius - 1) for side in (width, height))
    angles = [2 * math.pi * (corner / corners + turn) for corner in range(corners)]
    return [
        round(value, 1) for angle in angles for value in (x + radius * math.cos(angle), y + radius * math.sin(angle))
    ]


def _geometry(polygon: list[float], width: int, height: int) -> dict[str, Any]:
    xs, ys = polygon[0::2], polygon[1::2]
    return {
        "bbox": [min(xs), min(ys), round(max(xs) - min(xs), 1), round(max(ys) - min(ys), 1)],
        "area": float(coco_mask.area(coco_mask.frPyObjects([polygon], height, width))[0]),
        "iscrowd": 0,
        "segmentation": [polygon],
    }
