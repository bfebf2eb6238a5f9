import os
import pickle
import random
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from recordkit import BadRecordError, MXRecordDataset, RecordkitError, audit
from tests.support import packs
from tests.support.images import jpeg, noise, pixels, save
from tests.support.running import ROOT, TESTDATA, mxnet, python
from tests.support.sources import put

FACES = TESTDATA / "mxnet" / "faces"
READ_WITH_MXNET = """
    reader, result = mx.recordio.MXRecordIO(given, "r"), []
    for record in iter(reader.read, None):
        header, data = mx.recordio.unpack(record)
        if data:
            image = mx.image.imdecode(data).asnumpy()
            result.append((image.tobytes(), image.shape, int(np.ravel(header.label)[0])))
"""


def assert_same_as_mxnet(tmp_path, path):
    loader = DataLoader(MXRecordDataset(path), batch_size=None, num_workers=8)
    ours = [(image.numpy().tobytes(), tuple(image.shape), label) for image, label in loader]
    assert ours == mxnet(tmp_path, READ_WITH_MXNET, str(path))


@pytest.mark.parametrize("name", ["faces", "plain"])
def test_packs_that_mxnet_wrote(tmp_path, name):
    assert_same_as_mxnet(tmp_path, TESTDATA / "mxnet" / name / "train.rec")


def test_a_real_pack_without_an_index(tmp_path, corpus):
    assert_same_as_mxnet(tmp_path, corpus / "recordio/cgzzt_chars/train.rec")


def test_odd_images_have_mxnets_pixels(tmp_path):
    turned = jpeg(orientation=6)
    exif_first = turned[:2] + turned[turned.index(b"\xff\xe1") :]
    deep = save(noise(mode="L").convert("I").point(lambda value: value * 200).convert("I;16"), "PNG")
    images = [
        jpeg(mode="L"),
        turned,
        exif_first,
        deep,
        *(save(noise(mode=mode), "PNG") for mode in ("RGBA", "P", "LA")),
    ]
    assert_same_as_mxnet(tmp_path, packs.write(tmp_path, [(key, 0, image) for key, image in enumerate(images)]))


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
def test_the_insightface_layout_gives_keys_one_to_n(tmp_path, index, order):
    dataset = MXRecordDataset(packs.write(tmp_path, packs.insightface()[order], index=index), decode="bytes")
    assert list(dataset) == [(jpeg(key), (key - 1) // 2) for key in range(1, 5)]
    assert (dataset.num_classes, dataset[-1], audit(tmp_path).counts) == (2, dataset[3], {})


def test_a_label_vector_at_key_zero_is_no_header(tmp_path):
    path = packs.write(tmp_path, packs.plain([[0, 0], [0, 0], [1, 0], [1, 0]]))
    assert [label for _, label in MXRecordDataset(path)] == MXRecordDataset(path).labels.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("count", [2**24 + 1, 2**24 + 2, 2**24 + 4, 2**25 + 5])
def test_a_header_that_float32_rounded(tmp_path, count):
    images = [(key, 7, jpeg()) for key in range(count - 5, count + 1)]
    ranges = [(key, [1, 2], b"") for key in range(count + 1, count + 6)]
    with pytest.warns(UserWarning, match="lacks"):
        assert len(MXRecordDataset(packs.write(tmp_path, [*images, (0, [count + 1, count + 6], b""), *ranges]))) == 6


def test_num_classes_follows_the_labels_and_not_property(tmp_path):
    packs.write(tmp_path, packs.plain([0, 1, 5]))
    put(tmp_path / "property", "3,48,64")
    with pytest.warns(UserWarning, match="says 3 classes"):
        assert MXRecordDataset(tmp_path).num_classes == 6
    assert audit(tmp_path).counts == {"label-gap": 1, "manifest-mismatch": 1}


def test_a_short_pack_says_how_much_is_missing(tmp_path):
    path = packs.write(tmp_path, packs.plain([0, 1]))
    with pytest.raises(RecordkitError, match="100 bytes short"):
        MXRecordDataset(put(path, path.read_bytes()[:-100]))


def test_repeated_keys_lose_no_record(tmp_path):
    path = packs.write(tmp_path, [(0, label, jpeg(label)) for label in range(3)])
    with pytest.warns(UserWarning, match="bad-index"):
        assert MXRecordDataset(path).labels.tolist() == [0, 1, 2]
    assert audit(path).counts == {"bad-index": 1}
    path.with_suffix(".idx").unlink()
    assert MXRecordDataset(path).labels.tolist() == [0, 1, 2]


@pytest.mark.parametrize("how", ["threads", "threads without pread", "fork", "spawn"])
def test_every_record_is_the_one_asked_for(tmp_path, monkeypatch, how):
    dataset = MXRecordDataset(packs.write(tmp_path, packs.plain(range(50))), decode="bytes")
    expected = list(dataset)
    order = random.Random(0).choices(range(50), k=1000)
    if how.startswith("threads"):
        if "pread" in how:
            monkeypatch.delattr(os, "pread")
        items = list(ThreadPoolExecutor(4).map(dataset.__getitem__, order))
    else:
        items = DataLoader(dataset, None, sampler=order, num_workers=2, multiprocessing_context=how, collate_fn=tuple)
    assert list(items) == [expected[index] for index in order] == [(jpeg(index), index) for index in order]


def test_forms_of_image_and_target(tmp_path):
    path = packs.write(tmp_path, packs.plain([[1.5, 2]]))
    array, vector = MXRecordDataset(path, target="vector")[0]
    np.testing.assert_array_equal(array, pixels(jpeg()))
    assert vector.tolist() == [1.5, 2]
    np.testing.assert_array_equal(MXRecordDataset(path, target="vector", decode="pil")[0][0], array)
    np.testing.assert_array_equal(
        MXRecordDataset(path, target="vector", decode="tensor")[0][0], array.transpose(2, 0, 1)
    )
    assert MXRecordDataset(path, np.shape, target="vector", target_transform=len)[0] == ((48, 64, 3), 2)
    with pytest.raises(RecordkitError, match="target='vector'"):
        MXRecordDataset(path)[0]
    with pytest.raises(ValueError, match="either transforms"):
        MXRecordDataset(path, len, transforms=max)


def test_detection_labels_give_torchvisions_target():
    dataset = MXRecordDataset(TESTDATA / "mxnet" / "detection")
    image, target = dataset[2]
    assert (image.shape, image.dtype, target["labels"].tolist(), target["image_id"]) == (
        (3, 112, 112),
        torch.uint8,
        [1, 2],
        2,
    )
    assert (target["boxes"][1].tolist(), dataset.num_classes) == ([42, 56, 70, 84], 3)


def test_a_bad_record_is_named_through_a_worker_or_substituted(tmp_path, caplog):
    path = packs.write(tmp_path, [(5, 0, jpeg()), (9, 1, jpeg()[:500]), (2, 2, jpeg())])
    offset = path.with_suffix(".idx").read_text().split()[3]
    with pytest.raises(BadRecordError, match=rf"train\.rec: key 9, offset {offset}"):
        list(DataLoader(MXRecordDataset(path), num_workers=1))
    dataset = MXRecordDataset(path, on_error="substitute")
    assert [int(label) for _, label in DataLoader(dataset, num_workers=2)] == [0, 2, 2]
    assert (dataset[1][1], dataset.substituted) == (2, 2) and "key 9" in caplog.text


def test_a_subclass_is_honoured():
    class Keys(MXRecordDataset):
        def __getitem__(self, index):
            return super().__getitem__(index)[1] + 100

    assert next(iter(DataLoader(Keys(FACES), batch_size=6))).tolist() == [100] * 5 + [101]


def test_a_folder_means_train_or_its_only_pack(tmp_path):
    packs.write(tmp_path, packs.plain([0]), "a")
    assert len(MXRecordDataset(str(tmp_path))) == 1
    packs.write(tmp_path, packs.plain([0]), "b")
    with pytest.raises(RecordkitError, match=r"a\.rec, b\.rec"):
        MXRecordDataset(tmp_path)


def test_the_cache_is_shared_by_racing_ranks_and_notices_a_change(tmp_path, monkeypatch):
    monkeypatch.setenv("RECORDKIT_CACHE_DIR", str(tmp_path / "cache"))
    path = packs.write(tmp_path / "data", packs.plain([3]))
    put(path.with_suffix(".idx"), "".join(f"{key}\t0\n" for key in range(300_000)))
    code = """
        import multiprocessing, sys, threading
        from recordkit import MXRecordDataset
        def size(_):
            return len(MXRecordDataset(sys.argv[1]))
        with multiprocessing.get_context("fork").Pool(8) as pool:
            print(*set(pool.map(size, range(8))))
        MXRecordDataset(sys.argv[1])[0]
        print("cv2" in sys.modules, threading.active_count())
    """
    assert python(code, path).split() == ["300000", "False", "1"]
    assert len(list((tmp_path / "cache").rglob("keys.int64"))) == 1 and len(list(path.parent.iterdir())) == 2
    assert len(pickle.dumps(MXRecordDataset(path))) < 10_000
    put(next((tmp_path / "cache").rglob("offsets.int64")), b"cut")
    assert MXRecordDataset(path)[299_999][1] == 3
    put(path.with_suffix(".idx"), "0\t0\n")
    assert len(MXRecordDataset(path)) == 1


def test_no_writable_cache_is_no_obstacle(tmp_path, monkeypatch):
    blocked = put(tmp_path / "file", "")
    monkeypatch.setenv("RECORDKIT_CACHE_DIR", str(blocked / "cache"))
    monkeypatch.setattr("tempfile.tempdir", str(blocked))
    assert MXRecordDataset(FACES).num_classes == 4


def test_the_example_trains_on_two_ranks():
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    result = subprocess.run(
        [*launch, ROOT / "examples/train_faces.py"], capture_output=True, text=True, timeout=240, env=environment
    )
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", result.stdout)]
    assert result.returncode == 0 and losses[-1] < losses[0] / 2, result.stderr


def test_a_pack_in_a_zip_is_read_in_place(tmp_path):
    plain = MXRecordDataset(TESTDATA / "mxnet/faces")
    zipped = MXRecordDataset(shutil.make_archive(tmp_path / "faces", "zip", TESTDATA / "mxnet", "faces"))
    assert zipped.targets == plain.targets and (zipped[7][0] == plain[7][0]).all()


def test_val_means_a_folder_called_valid_too(tmp_path):
    packs.write(tmp_path / "train", packs.plain([0, 1]), "data")
    packs.write(tmp_path / "valid", packs.plain([1]), "data")
    assert MXRecordDataset(tmp_path, split="val").targets == [1]
