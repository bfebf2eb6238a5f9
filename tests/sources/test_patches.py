"""Patches give the mask that pycocotools makes of the whole image."""

import numpy as np
from pycocotools import mask as coco_mask

from recordkit.sources.patches import Patch, coco_rle_of


def test_patches_inside_across_and_outside_the_border():
    generator = np.random.default_rng(0)
    for _ in range(500):
        canvas, patches = np.zeros((40, 40), np.uint8), []
        for _ in range(generator.integers(1, 4)):
            left, top, width, height = generator.integers([-5, -5, 1, 1], [7, 6, 9, 9]).tolist()
            pixels = (generator.random((height, width)) < generator.choice([0.5, 1])).astype(np.uint8)
            canvas[10 + top : 10 + top + height, 10 + left : 10 + left + width] |= pixels
            patches.append(Patch(left, top, width, height, pixels.copy))
        expected = coco_mask.encode(np.asfortranarray(canvas[10:14, 10:15]))
        assert coco_rle_of(patches, (5, 4)) == {"size": [4, 5], "counts": expected["counts"].decode()}
