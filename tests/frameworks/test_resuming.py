"""A run that Lightning resumes from a checkpoint goes on with the epochs that an unbroken run has."""

import lightning
import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from recordkit import BatchLoader, TFRecordDataset, TFRecordStream
from tests.support.numbered import numbered_shards


class Recorder(lightning.LightningModule):
    def __init__(self, shards):
        super().__init__()
        self.layer, self.seen, self.shards = torch.nn.Linear(1, 1), [], shards

    def training_step(self, batch):
        self.seen += batch[1].tolist()
        return self.layer(torch.ones(1)).sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 1e-3)


class FromBatchLoader(Recorder):
    def train_dataloader(self):
        return BatchLoader(TFRecordDataset(self.shards), 4, shuffle=True)


class FromStream(Recorder):
    """As in the recipe of docs/frameworks.md."""

    def train_dataloader(self):
        self.stream = TFRecordStream(self.shards, shuffle=True, batch_size=4)
        self.stream.set_epoch(self.trainer.fit_loop.epoch_progress.current.processed)
        return DataLoader(self.stream, 4, num_workers=2)

    def on_train_epoch_start(self):
        self.stream.set_epoch(self.current_epoch)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [FromBatchLoader, FromStream])
def test_resuming_at_the_end_of_an_epoch(tmp_path, kind):
    def train(epochs, folder, checkpoint=None):
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        trainer = lightning.Trainer(accelerator="cpu", max_epochs=epochs, default_root_dir=tmp_path / folder, **quiet)
        trainer.fit(model := kind(tmp_path / "shards"), ckpt_path=checkpoint)
        return model.seen, trainer.checkpoint_callback.best_model_path

    numbered_shards(tmp_path / "shards", 20)
    before, checkpoint = train(2, "first")
    assert before + train(4, "second", checkpoint)[0] == train(4, "unbroken")[0]


class FromStatefulStream(FromStream):
    def train_dataloader(self):
        self.stream = TFRecordStream(self.shards, shuffle=True, batch_size=4)
        return StatefulDataLoader(self.stream, 4)


@pytest.mark.filterwarnings("ignore")
def test_resuming_inside_the_first_epoch_without_workers(tmp_path):
    def train(checkpoint=None):
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        saving = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=2, save_top_k=-1)
        trainer = lightning.Trainer(accelerator="cpu", max_epochs=1, callbacks=saving, **quiet)
        trainer.fit(model := FromStatefulStream(tmp_path / "shards"), ckpt_path=checkpoint)
        return model.seen

    numbered_shards(tmp_path / "shards", 20)
    unbroken = train()
    assert train(tmp_path / "step=2.ckpt") == unbroken[8:]
