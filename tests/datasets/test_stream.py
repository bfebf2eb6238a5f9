import itertools
from collections import Counter
from types import SimpleNamespace

import pytest
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from recordkit import BadRecordError, RecordkitError, TFRecordStream
from recordkit.datasets import stream
from tests.support.numbered import numbered_shards
from tests.support.shards import write
from tests.support.sources import put


def number(features):
    return int(features["n"][0])


def shards(folder, sizes, compression=""):
    numbers = itertools.count()
    for shard, size in enumerate(sizes):
        write(folder / f"{shard}.tfrecord", [{"n": next(numbers)} for _ in range(size)], compression)
    return folder


def batches(loader):
    return [batch.tolist() for batch in loader]


@pytest.mark.parametrize("compression", ["", "GZIP"])
@pytest.mark.parametrize("sizes", [(5, 3, 2), (1,), (37,), (1, 0, 20, 2, 9)])
def test_ranks_and_workers_share_the_records_and_resume_anywhere(tmp_path, monkeypatch, sizes, compression):
    shards(tmp_path, sizes, compression)
    for ranks, workers, even, shuffle in itertools.product((1, 2, 3), (1, 2, 5), (True, False), (True, False)):
        read = {}
        for rank, worker in itertools.product(range(ranks), range(workers)):
            monkeypatch.setattr(
                stream, "get_worker_info", lambda w=worker, n=workers: SimpleNamespace(id=w, num_workers=n)
            )
            dataset = TFRecordStream(
                tmp_path, number, shuffle=shuffle, rank=rank, num_replicas=ranks, even=even, buffer_size=6
            )
            dataset.set_epoch(3)
            steps = [(item, dataset.state_dict()) for item in dataset]
            read[rank, worker] = [item for item, _ in steps]
            dataset.set_epoch(0)
            for position, (_, state) in enumerate(steps, 1):
                dataset.load_state_dict(state)
                assert list(dataset) == read[rank, worker][position:]
        seen = Counter(item for items in read.values() for item in items)
        assert set(seen) == set(range(sum(sizes))) and seen.total() < sum(sizes) + (ranks if even else 1)
        assert not even or all(len(items) == len(read[0, worker]) for (_, worker), items in read.items())


def test_two_ranks_of_two_workers(tmp_path):
    shards(tmp_path, (5, 3, 2))
    for even in (True, False):
        ranks = [
            batches(DataLoader(TFRecordStream(tmp_path, number, rank=r, num_replicas=2, even=even), 2, num_workers=2))
            for r in (0, 1)
        ]
        assert len(ranks[0]) == len(ranks[1])
        assert sorted(item for rank in ranks for batch in rank for item in batch) == list(range(10))


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_set_epoch_reaches_persistent_workers(tmp_path, context):
    dataset = TFRecordStream(shards(tmp_path, (20, 20)), shuffle=True)
    loader = DataLoader(dataset, None, num_workers=1, persistent_workers=True, multiprocessing_context=context)
    orders = [dataset.set_epoch(epoch) or [number(item) for item in loader] for epoch in (0, 1, 0)]
    assert orders[0] == orders[2] != orders[1] and sorted(orders[1]) == list(range(40)) != orders[1]


@pytest.mark.parametrize(("workers", "stop"), [(0, 3), (2, 3), (2, 10)])
def test_stateful_data_loader_resumes_in_mid_epoch(tmp_path, workers, stop):
    def loader(epoch):
        dataset = TFRecordStream(tmp_path, number, shuffle=True, buffer_size=8)
        dataset.set_epoch(epoch)
        return StatefulDataLoader(dataset, 4, num_workers=workers)

    shards(tmp_path, (17, 3, 20))
    first, second = loader(1), loader(1)
    before = batches(itertools.islice(first, stop))
    second.load_state_dict(first.state_dict())
    assert before + batches(second) == batches(loader(1))
    second.dataset.set_epoch(2)
    assert batches(second) == batches(loader(2))


def test_a_state_of_other_shards_is_refused(tmp_path):
    state = TFRecordStream(shards(tmp_path, (3,))).state_dict()
    with pytest.raises(RecordkitError, match="shards"):
        TFRecordStream(shards(tmp_path, (4,))).load_state_dict(state)


def test_a_bad_record_raises_or_keeps_the_count(tmp_path):
    path = shards(tmp_path, (4,)) / "0.tfrecord"
    put(path, path.read_bytes()[:14] + b"?" + path.read_bytes()[15:])
    with pytest.raises(BadRecordError, match="record 0, offset 0"):
        list(TFRecordStream(path))
    assert list(TFRecordStream(path, number, on_error="substitute")) == [1, 1, 2, 3]
    assert list(TFRecordStream(path, number, on_error="substitute", even=False)) == [1, 2, 3]


@pytest.mark.parametrize("epoch", [0, 1])
def test_the_position_counts_on_when_the_epoch_is_set_after_the_iterator_is_made(tmp_path, epoch):
    def stream():
        return TFRecordStream(tmp_path, shuffle=True, buffer_size=4)

    numbered_shards(tmp_path, 20)
    first, second, third = stream(), stream(), stream()
    items = iter(first)
    first.set_epoch(epoch)
    seen = [next(items)[1] for _ in range(8)]
    assert first.state_dict()["position"] == 8
    second.load_state_dict(first.state_dict())
    items = iter(second)
    second.set_epoch(0)
    third.load_state_dict(second.state_dict())
    rest = [label for _, label in items]
    assert sorted(seen + rest) == list(range(20)) and rest == [label for _, label in third]
