"""Shards that version 0.1 gave as dicts and version 0.2 as pairs serve the programs of both."""

import pickle

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from recordkit import TFRecordDataset, TFRecordStream
from tests.support import masks, shards
from tests.support.images import jpeg


def raw(seed, side=8):
    return {"image_raw": bytes([seed]) * side * side * 3, "height": side, "width": side, "label": seed}


KINDS = {"segmentation": (masks.segmentation, "image/encoded", "image/height"), "raw": (raw, "image_raw", "height")}


@pytest.mark.parametrize("reader", [TFRecordDataset, TFRecordStream])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("workers", [0, 1])
def test_an_item_and_a_batch_are_both_a_pair_and_the_features(tmp_path, reader, kind, workers):
    make, key, height = KINDS[kind]
    records = [make(seed) for seed in range(4)]
    dataset = reader(shards.write(tmp_path / "a.tfrecord", records))
    item = pickle.loads(pickle.dumps(next(iter(dataset))))
    image, _ = item
    assert isinstance(item, tuple) and item[0] is image and 3 in image.shape
    assert item[key] == item.get(key) == dict(item)[key] == [records[0][key]] and item.get("other") is None
    assert key in item and "other" not in item and set(item.keys()) == dict(item.items()).keys() == records[0].keys()
    (batch,) = DataLoader(dataset, 4, num_workers=workers)
    for own in (batch, batch.to("cpu")):
        images, targets = own
        assert len(images) == len(targets) == 4 and list(own[key][0]) == [record[key] for record in records]
        assert own[height].tolist() == [[records[0][height]]] * 4


def test_only_the_half_that_cannot_be_collated_raises(tmp_path):
    small = {"image/encoded": jpeg(size=(32, 24)), "image/width": 32, "image/height": 24}
    mixed = [masks.segmentation(), masks.segmentation(1, masks.png(masks.ids(size=(32, 24))), small)]
    (batch,) = DataLoader(TFRecordDataset(shards.write(tmp_path / "a.tfrecord", mixed)), 2, num_workers=1)
    assert batch["image/width"].tolist() == [[64], [32]]
    with pytest.raises(RuntimeError, match=r"equal size|resize storage"):
        _, _ = batch
    ragged = [masks.segmentation(seed, more={"tags": [1] * (seed + 1)}) for seed in range(2)]
    (batch,) = DataLoader(TFRecordDataset(shards.write(tmp_path / "b.tfrecord", ragged)), 2)
    assert batch[0].shape == (2, 3, 48, 64)
    with pytest.raises(RuntimeError, match="equal size"):
        batch["tags"]


@pytest.mark.filterwarnings("ignore:Using a non-tuple")
def test_a_transform_gets_the_image_or_the_features_as_it_needs(tmp_path):
    path = shards.write(tmp_path / "a.tfrecord", [masks.segmentation()])
    assert TFRecordDataset(path, lambda image: image.float())[0][0].dtype == torch.float32
    assert TFRecordDataset(path, lambda features: features["image/width"])[0] == np.array([64])
    with pytest.raises(AttributeError, match="'Tensor' object has no attribute 'flot'"):
        TFRecordDataset(path, lambda image: image.flot())[0]
