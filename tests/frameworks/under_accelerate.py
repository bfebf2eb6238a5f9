"""One rank of a job that trains from each loader with Accelerate. It saves what it was given."""

import json
import os
import sys
import warnings
from pathlib import Path

import torch
from accelerate import Accelerator

from tests.frameworks.loaders import loaders, stream_loader

FOLDER, RANK = Path(sys.argv[1]), int(os.environ["RANK"])

made = loaders(FOLDER) | {
    "stream that is not prepared": stream_loader(FOLDER),
    "stream that is not dispatched": stream_loader(FOLDER),
    "stream of one rank": stream_loader(FOLDER, 0, {"rank": RANK, "num_replicas": 2}),
}
# The usual meeting point is a server that listens on every network interface.
torch.distributed.init_process_group("gloo", (FOLDER / "meeting").as_uri(), rank=RANK, world_size=2)
accelerator, layer, results = Accelerator(cpu=True), torch.nn.Linear(1, 1), {}
model, optimizer = accelerator.prepare(layer, torch.optim.SGD(layer.parameters(), 1e-3))
for name, given in made.items():
    accelerator.dataloader_config.dispatch_batches = False if name == "stream that is not dispatched" else None
    loader, epochs = given if name == "stream that is not prepared" else accelerator.prepare(given), []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for epoch in range(3):
            if name == "stream that is not prepared":
                loader.dataset.set_epoch(epoch)
            epochs.append([])
            for images, labels in loader:
                accelerator.backward(model(images.float().mean()[None]).sum())
                optimizer.step()
                epochs[-1].append(labels.tolist())
            assert len(epochs[-1]) == len(loader), name
    results[name] = {
        "epochs": [[label for batch in batches for label in batch] for batches in epochs],
        "warnings": [str(warning.message) for warning in caught],
    }
(FOLDER / f"rank{RANK}.json").write_text(json.dumps(results))
accelerator.wait_for_everyone()
accelerator.end_training()
