"""What trainers and torchvision's habits expect of the datasets."""

import copy
import itertools
import multiprocessing
import pickle
import warnings

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader

from recordkit import BadRecordError, MXRecordDataset, RecordkitError, TFRecordDataset, TFRecordStream, coco2tfrecord
from recordkit.storage import RangeReader
from recordkit.tfrecord import RecordWriter
from tests.support import packs
from tests.support.images import jpeg, save
from tests.support.numbered import numbered_pack, numbered_shards, write_shard
from tests.support.running import SHAPES, TESTDATA
from tests.support.sources import put

pytestmark = pytest.mark.filterwarnings("error::UserWarning:recordkit", "error:len.loader", "error:.*splits")
MASK = "image/segmentation/class/encoded"


def first(dataset):
    return next(iter(dataset))


def labels(dataset):
    return [label for _, label in dataset]


@pytest.fixture(params=[MXRecordDataset, TFRecordDataset, TFRecordStream])
def dataset(request, tmp_path):
    return request.param((numbered_pack if request.param is MXRecordDataset else numbered_shards)(tmp_path, 6))


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    coco2tfrecord(SHAPES, folder := tmp_path_factory.mktemp("shapes") / "shards", jobs=1)
    return folder


def test_transforms_can_be_set_later_and_on_a_copy_alone(dataset):
    other = copy.copy(dataset)
    dataset.transform, dataset.target_transform = np.shape, str
    other.transforms = lambda image, label: (label, len(image))
    assert (first(dataset), first(other), dataset.transform, other.transform) == (
        ((48, 64, 3), "0"),
        (0, 48),
        np.shape,
        None,
    )
    with pytest.raises(ValueError, match="either transforms"):
        dataset.transforms = max


def test_a_subclass_keeps_the_attributes_that_it_always_had(tmp_path):
    class Own(MXRecordDataset):
        def __init__(self, root):
            self.transforms = str
            super().__init__(root)
            self.target_transform, self.classes, self.targets, self.keys = lambda label: label + 10, 1, 2, 3

        def __getitem__(self, index):
            return self.transforms(self.target_transform(super().__getitem__(index)[1]))

    assert list(Own(numbered_pack(tmp_path, 2))) == ["10", "11"]


def test_classes_and_targets_without_names(dataset):
    assert (dataset.targets, dataset.classes, dataset.num_classes) == (list(range(6)), list("012345"), 6)
    assert dataset.labels.tolist() == pickle.loads(pickle.dumps(dataset)).labels.tolist() == dataset.targets


def test_a_pack_has_keys_and_names(tmp_path):
    path = packs.write(tmp_path, packs.insightface()[::-1])
    put(tmp_path / "train.classes.txt", "ann\nbob\ncy\n")
    faces = MXRecordDataset(path)
    assert (faces.keys, faces.targets, faces.classes) == ([1, 2, 3, 4], [0, 0, 1, 1], ["ann", "bob", "cy"])
    assert MXRecordDataset(path, label_offset=1).classes[1:] == ["ann", "bob", "cy"]


@pytest.mark.parametrize("kind", [TFRecordDataset, TFRecordStream])
def test_the_classes_of_boxes_come_from_the_label_map_or_the_records(shapes, tmp_path, kind):
    from pycocotools.coco import COCO

    names = ["__background__", *(category["name"] for _, category in sorted(COCO(SHAPES).cats.items()))]
    for shard in shapes.glob("*-of-*"):
        put(tmp_path / shard.name, shard.read_bytes())
    assert kind(shapes).classes == kind(tmp_path).classes == names
    assert kind(shapes).targets == [target["labels"].tolist() for _, target in kind(shapes)]


def test_the_classes_of_shards_come_from_their_list(tmp_path):
    put(numbered_shards(tmp_path, 3) / "labels.txt", "0:daisy\n2:rose: red\n")
    assert TFRecordDataset(tmp_path).classes == ["daisy", "1", "rose: red"]


@pytest.mark.parametrize("step", [1, -1])
def test_the_labels_of_a_remote_pack_take_a_few_reads(tmp_path, monkeypatch, step):
    import fsspec

    path = numbered_pack(tmp_path, 500)
    put(path.with_suffix(".idx"), "".join(path.with_suffix(".idx").read_text().splitlines(keepends=True)[::step]))
    for file in tmp_path.iterdir():
        fsspec.filesystem("memory").pipe(f"{tmp_path.name}/{file.name}", file.read_bytes())
    faces, reads, read = MXRecordDataset(f"memory://{tmp_path.name}"), [], RangeReader.read
    monkeypatch.setattr(RangeReader, "read", lambda *arguments: reads.append(arguments) or read(*arguments))
    assert (faces.num_classes, faces.targets, len(reads)) == (500, list(range(500))[::step], 1)


@pytest.mark.parametrize("kind", [TFRecordDataset, TFRecordStream])
def test_splits_of_shards(tmp_path, kind):
    for name, count in [("train", 3), ("validation", 4), ("holdout", 5), ("test2017", 6), ("test2014", 7)]:
        numbered_shards(tmp_path, count, name)
    sizes = {"train": 3, "val": 4, "valid": 4, "holdout": 5, "test2017": 6, "test": 13, ("train", "val"): 7}
    assert {split: len(kind(tmp_path, split=split)) for split in sizes} == sizes
    with pytest.warns(UserWarning, match="test and train and val.*split='train'"):
        assert len(kind(tmp_path)) == 25
    with pytest.raises(RecordkitError, match=r"no split 'test2020'.*'holdout', 'test', 'train', 'val'"):
        kind(tmp_path, split="test2020")


def test_splits_of_packs(tmp_path):
    for folder, name, label in [("", "train", 0), ("", "faces_val", 1), ("test", "train", 2)]:
        packs.write(tmp_path / folder, packs.plain([label]), name)
    assert [labels(MXRecordDataset(tmp_path, split=split)) for split in (None, "train", "val", "test")] == [
        [0],
        [0],
        [1],
        [2],
    ]
    for root, split in [(tmp_path, "extra"), (tmp_path / "train.rec", "val")]:
        with pytest.raises(RecordkitError, match="has no split"):
            MXRecordDataset(root, split=split)


def segmentation(folder, *masks):
    records = [{"image/encoded": jpeg(), MASK: save(mask, "PNG")} for mask in masks]
    return write_shard(folder / "train.tfrecord", records)


@pytest.mark.parametrize("kind", [TFRecordDataset, TFRecordStream])
def test_segmentation_gives_image_and_mask(tmp_path, kind):
    ids = np.random.default_rng(0).choice(np.array([0, 1, 4, 255], np.uint8), (48, 64))
    palette = Image.fromarray(ids)
    palette.putpalette(range(255, -1, -1))
    path = segmentation(tmp_path, Image.fromarray(ids), palette)
    for image, mask in kind(path):
        assert (image.shape, mask.dtype, mask.tolist()) == ((3, 48, 64), torch.int64, ids.tolist())
    assert (kind(path).num_classes, kind(path).targets) == (5, [[0, 1, 4]] * 2)
    image, mask = first(kind(path, decode="numpy", label_offset=1))
    assert (image.shape, np.unique(mask).tolist()) == ((48, 64, 3), [1, 2, 5, 255])


def test_a_mask_of_another_size_is_a_bad_record(tmp_path):
    with pytest.raises(BadRecordError, match=r"record 0.*the mask is 8×9, but the image is 64×48"):
        TFRecordDataset(segmentation(tmp_path, Image.new("L", (8, 9))))[0]


def test_area_and_keypoints_are_those_of_pycocotools(corpus, out):
    from pycocotools.coco import COCO

    path = next((corpus / "coco/tiny_coco_train2017").rglob("person_keypoints*.json"))
    coco2tfrecord(path, out, keypoints=True, jobs=1)
    coco = COCO(path)
    for _, target in TFRecordDataset(out, decode="bytes", keep_area=True, keep_keypoints=True, keep_crowd=True):
        people = coco.imgToAnns[target["image_id"]]
        np.testing.assert_allclose(target["area"], [person["area"] for person in people], rtol=1e-5)
        np.testing.assert_allclose(
            target["keypoints"].flatten(1), [person["keypoints"] for person in people], atol=1e-3
        )


def test_area_and_keypoints_of_a_plain_record(tmp_path):
    box = {
        f"image/object/bbox/{key}": [value]
        for key, value in zip(("xmin", "ymin", "xmax", "ymax"), (0.0, 0.0, 0.5, 0.25), strict=True)
    }
    points = {"image/object/keypoint/x": [0.25, np.nan], "image/object/keypoint/y": [0.125, np.nan]}
    path = write_shard(tmp_path / "a", [{"image/encoded": jpeg(), "image/object/class/label": 1, **box, **points}])
    target = TFRecordDataset(path, keep_area=True, keep_keypoints=True)[0][1]
    assert (target["area"].tolist(), target["keypoints"].tolist()) == ([32 * 12], [[[16, 6, 2], [0, 0, 0]]])
    assert set(TFRecordDataset(path)[0][1]) == {"boxes", "labels", "image_id"}


def test_a_transform_that_leaves_the_boxes_behind_is_pointed_out(shapes):
    with pytest.warns(UserWarning, match="boxes stay where they were.*transforms="):
        TFRecordDataset(shapes, lambda image: image[:, ::2, ::2])[0]
    for harmless in (lambda image: image / 255, lambda image: image.permute(1, 2, 0).numpy(), lambda image: image[0]):
        TFRecordDataset(shapes, harmless)[0]
    MXRecordDataset(TESTDATA / "mxnet/faces", lambda image: image[::2, ::2])[0]


@pytest.mark.parametrize(("count", "workers", "drop_last"), [(203, 4, False), (203, 3, True), (20, 4, False)])
def test_with_batch_size_the_length_of_a_loader_is_exact(tmp_path, count, workers, drop_last):
    stream = TFRecordStream(numbered_shards(tmp_path, count), len, shuffle=True, batch_size=16)
    loader = DataLoader(stream, 16, num_workers=workers, drop_last=drop_last)
    batches = [batch.tolist() for _, batch in loader]
    seen = list(itertools.chain(*batches))
    assert len(batches) == len(loader) and len(set(seen)) == len(seen) == count - drop_last * (count % 16)


def test_without_it_a_wrong_length_is_pointed_out(tmp_path):
    stream = TFRecordStream(numbered_shards(tmp_path, 203))
    with pytest.warns(UserWarning, match="is 13, but its 4 workers make 16 batches.*batch_size=16"):
        len(DataLoader(stream, 16, num_workers=4))
    assert [len(DataLoader(stream, 16)), len(DataLoader(stream, None, num_workers=4)), len(stream)] == [13, 203, 203]


def test_a_state_with_a_batch_size_needs_the_same_one(tmp_path):
    state = TFRecordStream(numbered_shards(tmp_path, 9), batch_size=2).state_dict()
    with pytest.raises(RecordkitError, match="batch_size = 2"):
        TFRecordStream(tmp_path).load_state_dict(state)


def test_a_second_pass_in_the_same_order_is_pointed_out(tmp_path):
    stream, plain = TFRecordStream(numbered_shards(tmp_path, 9), shuffle=True), TFRecordStream(tmp_path)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        order = labels(stream)
        assert labels(plain) == labels(plain)
        with pytest.raises(UserWarning, match="set_epoch"):
            labels(stream)
        stream.set_epoch(0)
        assert labels(stream) == labels(stream) == order


def test_ranks_that_are_known_at_the_start_stay_and_others_are_found_later(tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    late = TFRecordStream(numbered_shards(tmp_path, 6))
    monkeypatch.setenv("RANK", "0")
    early = TFRecordStream(tmp_path)
    monkeypatch.setenv("RANK", "1")
    assert (labels(early), labels(late)) == ([0, 1, 2], [3, 4, 5])
    monkeypatch.setenv("RANK", "0")
    spawned = DataLoader(TFRecordStream(tmp_path, rank=1), None, num_workers=1, multiprocessing_context="spawn")
    assert labels(spawned) == [3, 4, 5]


def test_workers_agree_on_the_epoch_when_it_is_set_while_they_start(tmp_path):
    stream, is_set = TFRecordStream(numbered_shards(tmp_path, 40), len, shuffle=True), multiprocessing.Event()
    expected = labels(DataLoader(stream, None, num_workers=2, multiprocessing_context="fork"))
    options = {"worker_init_fn": lambda worker: worker and is_set.wait(), "multiprocessing_context": "fork"}
    started = iter(DataLoader(stream, None, num_workers=2, **options))
    seen = [next(started)[1]]
    stream.set_epoch(1)
    is_set.set()
    assert seen + labels(started) == expected


def test_the_classes_of_tfds_come_from_its_list(tmp_path):
    record = {"image": jpeg(), "objects/bbox": [0.25, 0.5, 0.5, 0.75], "objects/label": 0}
    write_shard(tmp_path / "pets-train.tfrecord-00000-of-00001", [record])
    put(tmp_path / "objects-label.labels.txt", "cat\n\ndog\n")
    assert TFRecordDataset(tmp_path, split="train").classes == ["__background__", "cat", "dog"]


@pytest.mark.parametrize("kind", [TFRecordDataset, TFRecordStream])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_raw_pixels_of_a_stated_size_are_images(tmp_path, kind, channels):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 7, channels), np.uint8)
    record = {"image_raw": pixels.tobytes(), "height": 5, "width": 7, "depth": channels, "label": 3}
    path = write_shard(tmp_path / "a.tfrecord", [record] * 9 + [record | {"image_raw": pixels.tobytes()[1:]}])
    image, label = first(kind(path))
    assert (image.tolist(), label) == (np.broadcast_to(pixels[..., :3], (5, 7, 3)).tolist(), 3)
    assert first(kind(path, decode="bytes"))[0] == pixels.tobytes()
    with pytest.raises(BadRecordError, match=r"record 9.*raw-size-mismatch"):
        list(kind(path))


@pytest.mark.parametrize("kind", [TFRecordDataset, TFRecordStream])
def test_other_messages_than_examples_point_to_read_records(tmp_path, kind):
    with RecordWriter(tmp_path / "notes.tfrecord") as writer:
        for number in range(5):
            writer.write(b"\x0a\x0a/id/midi/%d\x20\x78" % number)  # A string in field 1, and a number in field 4.
    with pytest.raises(RecordkitError, match="read_records"):
        kind(tmp_path)
