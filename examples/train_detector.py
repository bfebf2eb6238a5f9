"""Train torchvision's Faster R-CNN for a few steps, straight from shards. It needs torchvision.

recordkit coco2tfrecord testdata/shapes/instances_train.json -o shards
python examples/train_detector.py shards
"""

import itertools
import sys
from typing import Any

import torch
from torch.utils.data import DataLoader
from torchvision.models.detection import fasterrcnn_mobilenet_v3_large_320_fpn
from torchvision.transforms import v2

from recordkit import TFRecordDataset, collate_detection

STEPS = 20


def main(shards: str) -> None:
    torch.manual_seed(0)
    augment = v2.Compose([v2.RandomHorizontalFlip(), v2.SanitizeBoundingBoxes(), v2.ToDtype(torch.float32, scale=True)])
    dataset = TFRecordDataset(shards, transforms=augment)
    loader = DataLoader(
        dataset, batch_size=2, shuffle=True, num_workers=1, collate_fn=collate_detection, drop_last=True
    )
    model = fasterrcnn_mobilenet_v3_large_320_fpn(weights=None, weights_backbone=None, num_classes=dataset.num_classes)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.005, momentum=0.9)
    epochs = itertools.chain.from_iterable(itertools.repeat(loader))
    for step, (images, targets) in enumerate(itertools.islice(epochs, STEPS)):
        loss: Any = sum(model(images, targets).values())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        print(f"step {step}: loss {loss.item():.3f}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
