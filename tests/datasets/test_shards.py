import numpy as np
import psutil
import pytest
from pycocotools.coco import COCO
from torch.utils.data import DataLoader

from recordkit import BadRecordError, RecordkitError, TFRecordDataset, coco2tfrecord, collate_detection, convert
from tests.support.images import jpeg
from tests.support.running import SHAPES
from tests.support.shards import LABEL, TEXT, detection, sound, write
from tests.support.sources import Coco, put


def test_targets_are_those_of_pycocotools(out):
    coco2tfrecord(SHAPES, out, shards=3, masks=True)
    coco, dataset = COCO(SHAPES), TFRecordDataset(out)
    seen = []
    for images, targets in DataLoader(dataset, batch_size=4, shuffle=True, num_workers=2, collate_fn=collate_detection):
        for image, target in zip(images, targets, strict=True):
            size, objects = coco.imgs[target["image_id"]], coco.imgToAnns[target["image_id"]]
            assert image.shape == (3, size["height"], size["width"])
            boxes = [[x, y, x + w, y + h] for x, y, w, h in (entry["bbox"] for entry in objects)]
            np.testing.assert_allclose(target["boxes"], boxes, atol=1e-3)
            np.testing.assert_array_equal(target["masks"], [coco.annToMask(entry) for entry in objects])
            assert target["labels"].tolist() == [entry["category_id"] for entry in objects]
            seen.append(target["image_id"])
    assert (sorted(seen), dataset.num_classes) == (sorted(coco.imgToAnns), 4)


def test_crowds_empty_images_names_and_offsets(tmp_path):
    crowd = detection(boxes=[(0, 0, 1, 1)] * 2, labels=[1, 2], more={"image/object/is_crowd": [1, 0]})
    named = detection(more={LABEL: None, TEXT: "dog", "image/source_id": "a.jpg"})
    path = write(tmp_path / "a.tfrecord", [crowd, detection(boxes=[]), named, detection(labels=[0])])
    put(tmp_path / "label_map.pbtxt", "item { id: 5 name: 'dog' }")
    dataset = TFRecordDataset(path)
    assert [dataset[n][1]["labels"].tolist() for n in range(3)] == [[2], [], [5]]
    assert (dataset[1][1]["boxes"].shape, dataset[2][1]["image_id"]) == ((0, 4), 2)
    assert TFRecordDataset(path, keep_crowd=True)[0][1]["iscrowd"].tolist() == [1, 0]
    with pytest.raises(BadRecordError, match="label_offset=1"):
        dataset[3]
    assert TFRecordDataset(path, label_offset=1)[3][1]["labels"].tolist() == [1]


def test_other_schemas(tmp_path):
    tfds = write(
        tmp_path / "a", [{"image": jpeg(), "objects/bbox": [0.25, 0.5, 0.5, 0.75], "objects/label": 0, "image/id": 9}]
    )
    target = TFRecordDataset(tfds)[0][1]
    assert (target["boxes"].tolist(), target["labels"].tolist(), target["image_id"]) == ([[32, 12, 48, 24]], [1], 9)
    classes = write(tmp_path / "b", [{"image/encoded": jpeg(), "image/class/label": 7}])
    assert TFRecordDataset(classes, np.shape)[0] == ((48, 64, 3), 7)
    features = TFRecordDataset(write(tmp_path / "c", [{"fare": [1.5], "name": "x"}]))[0]
    assert (features["fare"].tolist(), features["name"]) == ([1.5], [b"x"])


def test_checksums_are_verified(tmp_path):
    path = write(tmp_path / "a.tfrecord", sound(3))
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    with pytest.raises(BadRecordError, match=r"a\.tfrecord: record 1, offset \d+: the payload fails"):
        TFRecordDataset(put(path, bytes(data)))[1]
    assert [target["image_id"] for _, target in TFRecordDataset(path, on_error="substitute")] == [101, 103, 103]
    with pytest.raises(BadRecordError, match="5 bytes short"):
        TFRecordDataset(put(path, write(path, sound(3)).read_bytes()[:-5]))


def test_open_files_are_bounded(tmp_path):
    for shard in range(150):
        write(tmp_path / f"a-{shard:05}-of-00150", [{"n": 2 * shard}, {"n": 2 * shard + 1}])
    before = psutil.Process().num_fds()
    dataset = TFRecordDataset(tmp_path / "a@150")
    assert [int(item["n"][0]) for item in dataset] == list(range(300))
    assert psutil.Process().num_fds() - before <= 32


def test_compressed_shards_point_to_the_stream(tmp_path):
    with pytest.raises(RecordkitError, match="TFRecordStream"):
        TFRecordDataset(write(tmp_path / "a", sound(), "GZIP"))


@pytest.mark.parametrize("box", [(-5, 0.1, 0.5, 0.5), (0.1, -0.2, 0.5, 0.5), (0.1, 0.1, 1.2, 0.5)])
def test_a_box_far_past_any_border_is_a_bad_record(tmp_path, box):
    with pytest.raises(BadRecordError, match="box-out-of-bounds"):
        TFRecordDataset(write(tmp_path / "a.tfrecord", [detection(boxes=[box])]))[0]


def test_an_image_under_a_key_of_ones_own_stays_a_feature_unless_a_class_is_asked_for(tmp_path):
    write(tmp_path / "a.tfrecord", [{"photo": jpeg(number), "label": number} for number in range(3)])
    assert TFRecordDataset(tmp_path)[2] == {"photo": [jpeg(2)], "label": [2]}
    image, label = TFRecordDataset(tmp_path, target="class")[2]
    assert (image.shape, label) == ((48, 64, 3), 2)


def test_folders_whose_class_lists_disagree_give_a_warning(tmp_path):
    for name in ("cat", "ant"):
        write(tmp_path / name / "a.tfrecord", [{"image/encoded": jpeg(), "image/class/label": 0}])
        (tmp_path / name / "labels.txt").write_text(f"0:{name}\n")
    with pytest.warns(UserWarning, match="Class 0 is"):
        assert len(TFRecordDataset([tmp_path / "cat", tmp_path / "ant"]).classes) == 1


def test_any_series_beside_train_is_a_split(out):
    for name in ("train", "dev"):
        write(out / f"{name}.tfrecord", [{"x": 1}])
    with pytest.warns(UserWarning, match="dev and train"):
        assert len(TFRecordDataset(out)) == 2
    assert len(TFRecordDataset(out, split="dev")) == 1


def test_an_image_without_objects_has_a_target_of_the_usual_form(tmp_path, out):
    coco = Coco(tmp_path, sound=0).add("empty.jpg", boxes=[]).add("full.jpg", keypoints=[12, 12, 2, 20, 20, 2])
    convert(coco.save(), out, masks=True, keypoints=True, keep_empty=True, shuffle=False, jobs=1)
    _, target = TFRecordDataset(out, keep_keypoints=True)[0]
    assert (target["masks"].shape, target["keypoints"].shape) == ((0, 48, 64), (0, 2, 3))
