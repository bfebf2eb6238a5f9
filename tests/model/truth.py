"""Small datasets whose truth is known. Each image is of one colour, which tells its number."""

from io import BytesIO
from typing import NamedTuple

import numpy as np
from PIL import Image

from tests.support.images import save

WIDTH, HEIGHT = 64, 32
NAMES = ["cat", "dog", "fox", "ant", "person", "sea lion", "café", "images", "N/A"]
POINTS = ["left_eye", "right_eye", "nose"]
BANDS = 4
"""A mask is this many bands side by side, each of one class."""


class Thing(NamedTuple):
    name: str
    box: tuple
    points: tuple = ()
    """The name, x and y of each keypoint, in the order of the names."""


class Example(NamedTuple):
    number: int
    split: str
    label: object
    """A tuple of Things, the name of a class, or the class of each band of the mask. None is the ignored class."""


class Truth(NamedTuple):
    task: str
    classes: list
    """In the order of their ids."""
    points: list
    examples: list
    columns: str | None = None
    """What a CSV has, if it is to have no header."""

    def splits(self):
        names = dict.fromkeys(example.split for example in self.examples)
        return {split: [example for example in self.examples if example.split == split] for split in names}


def picture(number):
    return save(Image.new("RGB", (WIDTH, HEIGHT), (number % 16 * 16 + 8, number // 16 * 16 + 8, 128)), quality=95)


def number_of(data):
    red, green, _ = Image.open(BytesIO(data)).convert("RGB").getpixel((5, 5))
    return red // 16 + 16 * (green // 16)


def mask_picture(label, classes):
    row = np.repeat([classes.index(name) for name in label], WIDTH // BANDS).astype(np.uint8)
    return save(Image.fromarray(np.tile(row, (HEIGHT, 1))), "PNG")


def invent(random, task, first_number, splits, with_points=False, names=NAMES):
    """Every split has every class, and the first has two copies of one image."""
    classes = random.sample(names, random.randint(2, 4))
    if task == "segmentation" and random.random() < 0.6:
        classes.insert(0, "background")

    def thing(name):
        x, y = random.randrange(0, 40, 2), random.randrange(0, 16, 2)
        points = tuple((point, x + POINTS.index(point), y + 1) for point in sorted(POINTS)) if with_points else ()
        return Thing(name, (x, y, x + random.randrange(8, 24, 2), y + random.randrange(8, 16, 2)), points)

    def label(name):
        if task == "detection":
            return tuple(sorted({thing(name), *(thing(random.choice(classes)) for _ in range(random.randint(0, 2)))}))
        return name if task == "classification" else (name, *random.choices(classes, k=BANDS - 1))

    pairs = [(split, name) for split in splits for name in classes + random.choices(classes, k=random.randint(0, 3))]
    examples = [Example(first_number + n, split, label(name)) for n, (split, name) in enumerate(pairs)]
    return Truth(task, classes, random.sample(POINTS, 3) if with_points else [], [*examples, examples[0]])
