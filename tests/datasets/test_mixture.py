from collections import Counter

import numpy as np
import pytest
from torch.utils.data import DataLoader, Subset

from recordkit import BatchLoader, Mixture, MXRecordDataset, RecordkitError, TFRecordStream
from tests.support import packs
from tests.support.running import TESTDATA

SMALL, LARGE = range(10), range(1000, 1090)


def epoch_of(mixture, epoch):
    mixture.set_epoch(epoch)
    return list(mixture)


def test_each_dataset_gets_its_share_and_repeats_nothing_before_it_is_through():
    mixture = Mixture([(SMALL, 7), (LARGE, 3), ([], 0)])
    seen = Counter(item for epoch in range(3) for item in epoch_of(mixture, epoch))
    assert seen == dict.fromkeys(SMALL, 21) | dict.fromkeys(LARGE, 1)
    assert sorted(Mixture([(SMALL, 0.1), (LARGE, 0.1)], balance=True)) == [*SMALL, *LARGE]
    rare = Mixture([(SMALL, 1), (LARGE, 99)], length=10)
    assert 70 < sum(item in SMALL for epoch in range(1000) for item in epoch_of(rare, epoch)) < 130


def test_draws_depend_on_seed_epoch_and_index_and_look_random():
    def make(seed):
        return Mixture([(range(5000), 1), (range(5000, 10_000), 1)], seed=seed)

    items = epoch_of(make(0), 1)
    assert items == epoch_of(make(0), 1) and epoch_of(make(1), 1) != items != epoch_of(make(0), 2)
    which = np.array(items) >= 5000
    assert all(abs(np.corrcoef(which[:-lag], which[lag:])[0, 1]) < 0.04 for lag in (1, 2, 4, 64, 128))


def test_the_epoch_reaches_persistent_workers():
    mixture = Mixture([(Mixture([(SMALL, 1), (LARGE, 1)]), 1)], length=8)
    loader = DataLoader(mixture, None, num_workers=1, persistent_workers=True)
    assert all(epoch_of(mixture, epoch) == list(loader) for epoch in range(2))


def test_batch_loader_draws_images_as_the_mixture_does(tmp_path):
    first, second = (
        MXRecordDataset(packs.write(tmp_path / name, packs.plain(range(9))), label_offset=offset)
        for name, offset in (("first", 0), ("second", 100))
    )
    mixture = Mixture([(first, 1), (Subset(second, [-1, 2]), 2)])
    loader = BatchLoader(mixture, 11)
    for epoch in range(2):
        ((images, labels),) = loader
        for image, label, (pixels, expected) in zip(images, labels, epoch_of(mixture, epoch), strict=True):
            assert label == expected and (image.permute(1, 2, 0).numpy() == pixels).all()
    with pytest.raises(RecordkitError, match="dicts and images with target='class'"):
        BatchLoader(Mixture([(first, 1), ([{"a": 1}], 1)]), 2)


def test_what_cannot_be_mixed_is_refused():
    stream = TFRecordStream(TESTDATA / "tensorflow/shapes.tfrecord")
    for datasets, message in [
        ([SMALL, LARGE], "pairs of a dataset and a weight"),
        ([(SMALL, -1)], "from 0 up"),
        ([(SMALL, 0)], "weight above 0"),
        ([(SMALL, 1), ([], 1)], "dataset 1 .* no items"),
        ([(stream, 1)], "no random access"),
    ]:
        with pytest.raises(RecordkitError, match=message):
            Mixture(datasets)
