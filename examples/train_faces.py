"""Train a small classifier from a .rec pack, on the CPU, with two ranks.

    torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/train_faces.py [FOLDER]

Without FOLDER it draws a small pack of its own.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch import nn

from recordkit import BatchLoader, MXRecordDataset, recordio

EPOCHS = 4


def draw_pack(folder: Path, identities: int = 8, each: int = 32) -> None:
    generator = np.random.default_rng(0)
    with recordio.MXIndexedRecordIO(folder / "train.idx", folder / "train.rec", "w") as writer:
        for identity in range(identities):
            pattern = generator.uniform(40, 215, (4, 4, 3)).repeat(8, 0).repeat(8, 1)
            for key in range(identity * each, (identity + 1) * each):
                image = (pattern + generator.normal(0, 25, pattern.shape)).clip(0, 255).astype(np.uint8)
                writer.write_idx(key, recordio.pack_img(recordio.IRHeader(0, identity, key, 0), image))


def train(folder: Path) -> None:
    faces = MXRecordDataset(folder)
    # The loader gives each rank its share, and shuffles anew in each epoch.
    loader = BatchLoader(faces, 16, flip=True, shuffle=True, drop_last=True)
    torch.manual_seed(0)
    layers = (
        nn.Conv2d(3, 16, 3, 2),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(4),
        nn.Flatten(),
        nn.Linear(256, faces.num_classes),
    )
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers))
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for epoch in range(EPOCHS):
        total = 0.0
        for images, labels in loader:
            loss: Any = nn.functional.cross_entropy(model(images / 127.5 - 1), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        if dist.get_rank() == 0:
            print(f"epoch {epoch}: loss {total / len(loader):.3f}", flush=True)


if __name__ == "__main__":
    dist.init_process_group("gloo")
    with tempfile.TemporaryDirectory() as scratch:
        if len(sys.argv) == 1:
            draw_pack(Path(scratch))  # Every rank draws the same one.
        train(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
    dist.destroy_process_group()
