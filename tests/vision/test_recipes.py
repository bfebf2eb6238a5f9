"""The recipes in docs/frameworks.md that need timm or torchvision run as they are printed."""

import pickle
import re

import numpy as np
import pytest
import torch

from recordkit import MXRecordDataset
from tests.support.running import ROOT, TESTDATA
from tests.support.sources import put

TIMM, ARCFACE_DATASET, ARCFACE_VERIFICATION = re.findall(
    r"(?ms)^```py\n(.*?)^```", (ROOT / "docs/frameworks.md").read_text("utf-8")
)
FACES = TESTDATA / "mxnet/faces"


def run(code):
    names = {}
    exec(code, names)
    return names


def test_timm_trains(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = run(TIMM)
    assert names["images"].shape == (8, 3, 64, 64) and names["model"].fc.weight.grad.any()


def test_the_dataset_for_arcface_gives_the_pixels_from_minus_one_to_one():
    faces = run(ARCFACE_DATASET)["MXFaceDataset"](root_dir=str(FACES), local_rank=0)
    for (image, label), (pixels, expected) in zip(faces, MXRecordDataset(FACES, decode="tensor"), strict=True):
        assert label == expected
        assert any(torch.allclose(image, side / 127.5 - 1, atol=1e-6) for side in (pixels, pixels.flip(2)))


def test_the_verification_for_arcface_tells_copies_from_other_faces(tmp_path):
    images = [image for image, _ in MXRecordDataset(FACES, decode="bytes")]
    pairs = [(images[number], images[number if number % 2 else number - 5]) for number in range(20)]
    content = [image for pair in pairs for image in pair], [first is second for first, second in pairs]
    names = run(ARCFACE_VERIFICATION)
    torch.manual_seed(0)
    backbone = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 112 * 112, 32))
    data = names["load_bin"](str(put(tmp_path / "lfw.bin", pickle.dumps(content))), (112, 112))
    _, _, accuracy, deviation, xnorm, embeddings = names["test"](data, backbone, 10, 10)
    assert (accuracy, deviation, np.shape(embeddings)) == (1, 0, (2, 40, 32))
    assert xnorm == pytest.approx(np.linalg.norm(embeddings, axis=2).mean())
