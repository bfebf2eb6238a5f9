"""The datasets with real timm."""

import pytest
import torch
from timm.data import create_loader

from recordkit import MXRecordDataset, TFRecordDataset, TFRecordStream
from tests.support.numbered import numbered_pack, numbered_shards

DATASETS = {
    "pack": lambda folder: MXRecordDataset(numbered_pack(folder, 21)),
    "shards": lambda folder: TFRecordDataset(numbered_shards(folder, 21)),
    "stream": lambda folder: TFRecordStream(numbered_shards(folder, 21), shuffle=True, batch_size=7),
}


@pytest.mark.parametrize("name", DATASETS)
@pytest.mark.parametrize(("is_training", "use_prefetcher"), [(True, True), (True, False), (False, True)])
def test_create_loader_applies_its_transform_and_gives_every_record(tmp_path, name, is_training, use_prefetcher):
    dataset = DATASETS[name](tmp_path)
    options = {
        "use_prefetcher": use_prefetcher,
        "auto_augment": "rand-m9",
        "num_workers": 2,
        "device": torch.device("cpu"),
    }
    loader, orders = create_loader(dataset, (3, 32, 32), 7, is_training, **options), []
    for epoch in range(2):
        if hasattr(loader.dataset, "set_epoch"):  # As timm's train.py does.
            loader.dataset.set_epoch(epoch)
        batches = list(loader)
        assert [images.shape for images, _ in batches] == [(7, 3, 32, 32)] * len(loader)
        orders.append([label for _, labels in batches for label in labels.tolist()])
    assert sorted(orders[0]) == sorted(orders[1]) == list(range(21))
    assert orders[0] != orders[1] or not is_training
