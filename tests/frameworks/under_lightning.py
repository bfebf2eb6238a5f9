"""Trains from each loader with Lightning, which starts the second rank itself. Each rank saves what it was given."""

import json
import os
import sys
import warnings
from pathlib import Path

import lightning
import torch
from lightning.pytorch.strategies import DDPStrategy

from tests.frameworks.loaders import loaders, stream_loader

FOLDER = Path(sys.argv[1])


class MeetingInAFile(DDPStrategy):
    """The usual meeting point is a server that listens on every network interface."""

    def setup_distributed(self):
        if not torch.distributed.is_initialized():
            rank = int(os.environ.get("LOCAL_RANK", 0))
            torch.distributed.init_process_group("gloo", (FOLDER / "meeting").as_uri(), rank=rank, world_size=2)
        super().setup_distributed()


class Recorder(lightning.LightningModule):
    def __init__(self, sets_epoch):
        super().__init__()
        self.layer, self.epochs, self.sets_epoch = torch.nn.Linear(1, 1), [], sets_epoch

    def on_train_epoch_start(self):
        self.epochs.append([])
        dataset = self.trainer.train_dataloader.dataset
        if self.sets_epoch and hasattr(dataset, "set_epoch"):
            dataset.set_epoch(self.current_epoch)

    def training_step(self, batch):
        images, labels = batch
        self.epochs[-1] += labels.tolist()
        return self.layer(images.float().mean()[None]).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 1e-3)


results = {}
careless = {
    "no set_epoch": stream_loader(FOLDER, 0),
    "no batch_size": stream_loader(FOLDER, stream_options={"batch_size": None}),
}
for name, loader in (loaders(FOLDER) | careless).items():
    model = Recorder(sets_epoch=name != "no set_epoch")
    trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy=MeetingInAFile(), max_epochs=3, barebones=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        trainer.fit(model, loader)
    results[name] = {"epochs": model.epochs, "warnings": [str(warning.message) for warning in caught]}
(FOLDER / f"rank{trainer.global_rank}.json").write_text(json.dumps(results))
torch.distributed.barrier()
