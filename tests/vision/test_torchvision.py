"""The datasets with real torchvision. `make test-vision` runs this folder, in an environment of its own."""

import pickle
import re
import subprocess
import sys
import warnings

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import v2

from recordkit import MXRecordDataset, TFRecordDataset, TFRecordStream, VerificationPairs, coco2tfrecord
from tests.support.images import jpeg, save
from tests.support.numbered import numbered_shards, write_shard
from tests.support.running import ROOT, SHAPES, TESTDATA
from tests.support.sources import put

FACES = TESTDATA / "mxnet/faces"
FLOATS = v2.ToDtype(torch.float32, scale=True)
HALF = ([0.5] * 3, [0.5] * 3)
RESIZING = [
    v2.Compose([v2.Resize((64, 64)), v2.ToImage()]),
    v2.Compose([v2.Resize((64, 64)), FLOATS, v2.Normalize(*HALF)]),
    v2.Compose([v2.RandomApply([v2.ColorJitter(0.2)]), v2.RandomResizedCrop(64), v2.PILToTensor()]),
    v2.Compose([v2.Identity(), v2.Resize((64, 64)), v2.ToPILImage(), v2.ToImage()]),
    v2.Resize((64, 64)),
    v1.Compose([v1.RandomResizedCrop(64), v1.ToTensor()]),
    v1.Compose([v1.Resize((64, 64)), lambda image: image.convert("RGB"), v1.ToTensor()]),
    v1.RandomResizedCrop(64),
    torch.nn.Sequential(v1.Resize((64, 64)), v1.ConvertImageDtype(torch.float32)),
]
FOR_ARRAYS = [
    v1.Compose([v1.ToPILImage(), v1.Resize(64), v1.ToTensor(), v1.Normalize(*HALF)]),
    v1.Compose([v1.ToTensor(), v1.Resize(64)]),
    v1.Compose([v1.Lambda(lambda array: array[::2].copy()), v1.ToTensor()]),
    v2.Compose([v2.ToImage(), v2.Resize(64), FLOATS]),
    v2.Compose([torch.from_numpy, FLOATS]),
]


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    coco2tfrecord(SHAPES, folder := tmp_path_factory.mktemp("shapes") / "shards", masks=True, jobs=1)
    return folder


@pytest.mark.parametrize("pipeline", RESIZING, ids=range(len(RESIZING)))
def test_a_pipeline_gets_images_that_it_can_work_on(tmp_path, pipeline):
    stream = TFRecordStream(numbered_shards(tmp_path / "shards", 3))
    stream.transform = pipeline
    pairs = VerificationPairs(put(tmp_path / "a.bin", pickle.dumps(([jpeg()] * 2, [True]))), pipeline)
    for dataset in (MXRecordDataset(FACES, pipeline), stream, pairs):
        assert next(iter(dataset))[0].shape == (3, 64, 64)


def test_a_pipeline_gives_what_it_gives_under_image_folder():
    expected = RESIZING[0](MXRecordDataset(FACES, decode="pil")[0][0])
    image, label = MXRecordDataset(FACES, transforms=RESIZING[0])[0]
    assert torch.equal(image, expected) and label == 0


@pytest.mark.parametrize("pipeline", FOR_ARRAYS, ids=range(len(FOR_ARRAYS)))
def test_a_pipeline_for_arrays_still_gets_them(pipeline):
    assert torch.equal(MXRecordDataset(FACES, pipeline)[0][0], pipeline(MXRecordDataset(FACES)[0][0]))


def test_boxes_and_masks_follow_a_joint_transform(shapes):
    image, target = TFRecordDataset(shapes)[0]
    flipped, moved = TFRecordDataset(shapes, transforms=v2.RandomHorizontalFlip(1))[0]
    assert torch.equal(flipped, image.flip(-1)) and torch.equal(moved["masks"], target["masks"].flip(-1))
    assert torch.allclose(moved["boxes"][:, 0], image.shape[2] - target["boxes"][:, 2])


@pytest.mark.parametrize("step", [v2.RandomHorizontalFlip(), v1.Resize(32), v2.Compose([FLOATS, v2.RandomRotation(9)])])
def test_a_geometric_transform_of_the_image_alone_is_pointed_out(shapes, step):
    with pytest.warns(UserWarning, match="boxes stay where they were.*transforms="):
        TFRecordDataset(shapes, step)


def test_keypoints_that_stay_behind_are_pointed_out(shapes):
    with pytest.warns(UserWarning, match="not the keypoints"):
        TFRecordDataset(shapes, transforms=v2.RandomHorizontalFlip(), keep_keypoints=True)


@pytest.mark.parametrize("pipeline", [v1.ToTensor(), v2.Compose([v2.ColorJitter(0.2), FLOATS])])
def test_other_transforms_of_box_data_work_and_stay_quiet(shapes, pipeline):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert TFRecordDataset(shapes, pipeline)[0][0].dtype == torch.float32


def test_a_class_mask_is_resized_without_blending(tmp_path):
    ids = np.random.default_rng(0).choice(np.array([0, 7, 255], np.uint8), (48, 64))
    record = {"image/encoded": jpeg(), "image/segmentation/class/encoded": save(Image.fromarray(ids), "PNG")}
    pipeline = v2.Compose([v2.Resize((20, 30)), FLOATS])
    image, mask = TFRecordDataset(write_shard(tmp_path / "a", [record]), transforms=pipeline)[0]
    assert (image.shape, type(mask), mask.unique().tolist()) == ((3, 20, 30), tv_tensors.Mask, [0, 7, 255])
    assert torch.nn.functional.cross_entropy(torch.zeros(1, 8, 20, 30), mask[None], ignore_index=255) > 0


def test_the_detector_example_trains(shapes):
    command = [sys.executable, ROOT / "examples/train_detector.py", shapes]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", result.stdout)]
    assert result.returncode == 0 and min(losses[-5:]) < losses[0], result.stderr
