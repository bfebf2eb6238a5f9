import threading
import time

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import Subset

from recordkit import BadRecordError, BatchLoader, MXRecordDataset, RecordkitError, TFRecordDataset, coco2tfrecord
from recordkit.datasets.loader import blocks, filling
from tests.support import packs
from tests.support.images import jpeg, noise, save
from tests.support.numbered import numbered_pack
from tests.support.running import SHAPES, TESTDATA, python

COUNT = 53


@pytest.fixture(scope="module")
def numbered(tmp_path_factory):
    """Each image's label is its index."""
    return MXRecordDataset(packs.write(tmp_path_factory.mktemp("pack"), packs.plain(range(COUNT))))


def labels(loader):
    return [label for _, batch in loader for label in batch.tolist()]


def one_pack(folder, *images):
    return MXRecordDataset(packs.write(folder, [(key, key, image) for key, image in enumerate(images)]))


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("recordkit")]


def test_without_a_size_the_pixels_are_the_datasets(tmp_path):
    rare = [(TESTDATA / f"jpeg/{name}.jpg").read_bytes() for name in ("lossless-grey", "sampled-4x2", "sampled-1x4")]
    picture = noise(size=(64, 64))
    turned = save(picture, orientation=6)
    others = [save(picture), save(picture, "PNG"), save(picture.convert("L")), save(picture.convert("CMYK"))]
    dataset = one_pack(tmp_path, *rare, *others, turned[:2] + turned[turned.index(b"\xff\xe1") :])
    ((images, targets),) = BatchLoader(dataset, 8)
    assert (images.dtype, images.shape, targets.dtype) == (torch.uint8, (8, 3, 64, 64), torch.int64)
    assert all(
        (image.permute(1, 2, 0).numpy() == pixels).all() for image, (pixels, _) in zip(images, dataset, strict=True)
    )
    assert next(iter(BatchLoader(dataset, 8, size=8)))[0].shape == (8, 3, 8, 8)


@pytest.mark.parametrize("side", [200, 100, 50, 23])
def test_resized_pictures_are_antialiased_as_pillows_are(tmp_path, side):
    stripes = Image.fromarray(np.tile(np.uint8([0, 255]), (300, 200))).convert("RGB")
    photo = Image.open(SHAPES.parent / "images/001.jpg").resize((400, 300))
    ((images, _),) = BatchLoader(one_pack(tmp_path, save(stripes, quality=95), save(photo, quality=95)), 2, size=side)
    for image, original in zip(images, (stripes, photo), strict=True):
        expected = np.asarray(original.resize((side, side), Image.Resampling.BILINEAR))
        assert np.abs(image.permute(1, 2, 0).numpy() - expected.astype(int)).mean() < 4


@pytest.mark.parametrize("shuffle", [True, "blocks"])
def test_an_epoch_depends_on_seed_and_epoch_and_not_on_threads(numbered, shuffle, monkeypatch):
    monkeypatch.setattr(blocks, "RUN_BYTES", 8000)

    def epochs(**options):
        loader = BatchLoader(numbered, 8, size=16, crop="random", flip=True, shuffle=shuffle, **options)
        return [[(images.tolist(), batch.tolist()) for images, batch in loader] for _ in range(2)]

    first, second = epochs(threads=1)
    assert [first, second] == epochs(threads=3) and first != epochs(seed=1)[0]
    orders = [[label for _, batch in epoch for label in batch] for epoch in (first, second)]
    assert orders[0] != orders[1] and sorted(orders[0]) == sorted(orders[1]) == list(range(COUNT))


@pytest.mark.parametrize("shuffle", [False, True, "blocks"])
@pytest.mark.parametrize(("ranks", "batch_size"), [(2, 13), (2, 8), (3, 17), (4, 1), (60, 2)])
def test_ranks_get_equal_batch_counts_and_every_record(numbered, shuffle, ranks, batch_size):
    loaders = [
        BatchLoader(numbered, batch_size, shuffle=shuffle, rank=rank, num_replicas=ranks) for rank in range(ranks)
    ]
    batches = [[batch.tolist() for _, batch in loader] for loader in loaders]
    assert {len(of_rank) for of_rank in batches} == {len(loaders[0])}
    seen = [label for of_rank in batches for batch in of_rank for label in batch]
    assert set(seen) == set(range(COUNT)) and len(seen) == max(COUNT, ranks * len(loaders[0]))
    dropping = BatchLoader(numbered, batch_size, drop_last=True, rank=0, num_replicas=ranks)
    assert [len(batch) for _, batch in dropping] == [batch_size] * (COUNT // ranks // batch_size)


@pytest.mark.parametrize("shuffle", [True, "blocks"])
def test_a_state_resumes(numbered, shuffle):
    whole, stopped, resumed = (BatchLoader(numbered, 8, shuffle=shuffle) for _ in range(3))
    expected = labels(whole) + labels(whole) + labels(whole)
    seen = labels(stopped)
    for number, (_, batch) in enumerate(stopped):
        seen += batch.tolist()
        if number == 2:
            break
    resumed.load_state_dict(stopped.state_dict())
    resumed.set_epoch(1)
    assert seen + labels(resumed) + labels(resumed) == expected
    with pytest.raises(RecordkitError, match="batch_size"):
        BatchLoader(numbered, 4, shuffle=shuffle).load_state_dict(stopped.state_dict())


def test_boxes_and_masks_follow_the_pixels(out):
    coco2tfrecord(SHAPES, out, masks=True, jobs=1)
    dataset, objects = TFRecordDataset(out), 0
    colors = {}
    for image, target in dataset:
        if len(target["masks"]) == 1:
            colors[target["image_id"]] = image[:, target["masks"][0] > 0].float().median(1).values
    for images, targets in BatchLoader(dataset, 8, size=(96, 128), crop="random", flip=True, shuffle=True):
        for image, target in zip(images, targets, strict=True):
            assert len(target["boxes"]) == len(target["labels"]) == len(target["masks"])
            for box, mask in zip(target["boxes"], target["masks"], strict=True):
                rows, columns = mask.nonzero().T
                if len(rows) > 200:
                    objects += 1
                    assert box[0] - 4 <= columns.min() <= columns.max() <= box[2] + 4
                    assert box[1] - 4 <= rows.min() <= rows.max() <= box[3] + 4
                    if target["image_id"] in colors:
                        assert (
                            image[:, mask > 0].float().median(1).values - colors[target["image_id"]]
                        ).abs().max() < 12
    assert objects > 15


def test_bad_records_raise_or_are_substituted(tmp_path):
    path = packs.write(tmp_path, [(0, 0, jpeg(0)), (1, 1, jpeg(1)[:900]), (2, 2, jpeg(2))])
    with pytest.raises(BadRecordError, match="key 1"):
        labels(BatchLoader(MXRecordDataset(path), 3))
    dataset = MXRecordDataset(path, on_error="substitute")
    assert (labels(BatchLoader(dataset, 3)), dataset.substituted, our_threads()) == ([0, 2, 2], 1, [])


@pytest.mark.parametrize("shuffle", [False, "blocks"])
def test_checksums_are_verified(out, shuffle):
    coco2tfrecord(SHAPES, out, jobs=1)
    (shard,) = out.glob("*.tfrecord")
    data = bytearray(shard.read_bytes())
    data[-900] ^= 1
    shard.write_bytes(data)
    with pytest.raises(BadRecordError, match="checksum"):
        list(BatchLoader(TFRecordDataset(out), 4, size=16, shuffle=shuffle))


def test_no_thread_outlives_a_loop_and_a_slow_trainer_is_not_run_away_from(numbered, monkeypatch):
    started, create = [], filling.Batch.__init__
    monkeypatch.setattr(filling.Batch, "__init__", lambda *arguments: started.append(1) or create(*arguments))
    for _ in BatchLoader(numbered, 2, shuffle="blocks"):
        time.sleep(0.2)
        break
    assert len(started) <= 4 and not our_threads()
    with pytest.raises(KeyboardInterrupt):
        for _ in BatchLoader(numbered, 2):
            raise KeyboardInterrupt
    assert not our_threads()


def test_a_subset_is_loaded_and_what_would_be_passed_over_is_refused(numbered, tmp_path):
    assert labels(BatchLoader(torch.utils.data.Subset(numbered, [5, 3, -1]), 2)) == [5, 3, COUNT - 1]
    with pytest.raises(RecordkitError, match="transforms"):
        BatchLoader(MXRecordDataset(TESTDATA / "v1/pack", np.flipud), 2)
    with pytest.raises(RecordkitError, match="size="):
        labels(BatchLoader(one_pack(tmp_path, jpeg(), jpeg(size=(8, 8))), 2))


def test_what_is_kept_of_a_batch_never_changes(numbered):
    """The loader uses the memory of the batches that are gone again."""
    loader = BatchLoader(numbered, 2, flip=True)
    kept = {int(batch[1]): images[1].numpy()[:, :] for images, batch in loader if batch[0] % 6 == 0 and len(batch) == 2}
    ways = {
        [(pixels == numbered[index][0][:, ::step].transpose(2, 0, 1)).all() for step in (1, -1)].index(True)
        for index, pixels in kept.items()
    }
    assert ways == {0, 1}


def test_a_subset_gives_only_its_own_records(tmp_path):
    dataset = MXRecordDataset(packs.write(tmp_path, packs.plain(range(20))))
    for rank in range(4):
        loader = BatchLoader(Subset(dataset, [17, 18, -1]), 2, size=np.int64(16), rank=rank, num_replicas=4)
        ((images, labels),) = loader
        assert images.shape == (1, 3, 16, 16) and labels.item() in (17, 18, 19)
    with pytest.raises(IndexError):
        BatchLoader(Subset(dataset, [19, 20]), 2)


def test_a_forked_child_cannot_go_on_with_its_parents_pass(tmp_path):
    code = """
        import os, sys, recordkit
        batches = iter(recordkit.BatchLoader(recordkit.MXRecordDataset(sys.argv[1]), 2))
        next(batches)
        if not os.fork():
            try:
                list(batches)
            except recordkit.RecordkitError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
        print(len(list(batches)))
    """
    printed = python(code, numbered_pack(tmp_path, 40))
    assert "before a fork" in printed and printed.endswith("19\n")


def test_without_antialiasing_the_pixels_are_tensorflows(tmp_path):
    import tensorflow as tf

    data = save(noise(size=(60, 50)))
    expected = tf.image.resize(tf.io.decode_jpeg(data), (32, 32)).numpy()
    plain, smooth = (
        next(iter(BatchLoader(one_pack(tmp_path, data), 1, size=32, antialias=on)))[0] for on in (False, True)
    )
    assert np.abs(plain[0].permute(1, 2, 0).numpy() - expected).max() < 1.5
    assert np.abs(smooth[0].permute(1, 2, 0).numpy() - expected).max() > 10
