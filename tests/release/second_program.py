"""A program written against what the second release added. It must keep running.

Its working folder is one that `second_jobs.lay_out_inputs` has filled. Never adapt it to a later release.
"""

import json
import subprocess
import sys
import warnings

import numpy as np
import torch
from torch.utils.data import DataLoader, Subset

import recordkit
from recordkit import tfrecord

SHAPES = "shapes/instances_train.json"
ONE = {"jobs": 1, "quiet": True}
warnings.simplefilter("ignore")

# Conversions.
report = recordkit.convert(
    inputs=[SHAPES, "pets/annotations.json"], output="both", to="tfrecord", task="detection", classes=["disc", "cat"],
    exclude_classes="square", min_per_class=1, max_classes=2, renumber=True, rename={"disc": "round"}, limit=12,
    exclude="unwanted.txt", keep_unlabelled=False, val_fraction=0.25, val_by="image", near_duplicates=True,
    shuffle=True, seed=1, short_side=64, quality=80, label_map=["round", "cat"], max_loss=100, **ONE,
)  # fmt: skip
assert report.ok and report.written == 12 and report.details["num_classes"] == 2
assert [series["name"] for series in report.details["series"]] == ["train", "val"]
assert set(report.details["left_out"]) == {"records", "boxes", "classes"} and report.details["summary"]
assert report.checked and report.not_checked and str(report) and json.dumps(report.to_dict())
report = recordkit.convert("voc", "as-yolo", to="yolo", label_map={"disc": 1, "square": 2, "triangle": 3}, **ONE)
assert (report.details["layout"], report.details["splits"]) == ("yolo", {"train": 17, "val": 6})
assert report.details["output"] == "as-yolo" and report.details["not_carried"] == {}
report = recordkit.convert("people", "faces/train.rec", layout="insightface", **ONE)
assert report.details["packs"] == [{"path": "faces/train.rec", "records": 24}] and report.details["num_classes"] == 5
report = recordkit.convert(["mxnet/plain", "mxnet/faces"], "alike/train.rec", same_classes=True, **ONE)
assert recordkit.convert("people", "trial.bin", pairs=40, **ONE).details["pairs"] == {"train": 40}
recordkit.convert("masks", "segments", **ONE)
recordkit.convert("pose/annotations.json", "poses", keypoints=True, **ONE)

# Audits, specs and repairs.
report = recordkit.audit("copies", near_duplicates=True, task="classification", **ONE)
finding = next(finding for finding in report.findings if finding.rule == "duplicate-image")
assert finding.other.image and finding.to_dict()["other"]["file"] == "copies" and report.checked["duplicate-image"]
assert recordkit.info("table.tfrecord", save_spec="spec.yaml", overwrite=True, **ONE).details["series"][0]["profile"]
assert recordkit.audit("table.tfrecord", spec="spec.yaml", **ONE).ok
assert recordkit.audit("as-yolo", trainer="ultralytics", **ONE).ok
assert recordkit.repair("voc", "mended", swap_corners=True, keep_unlabelled=True, **ONE).written == 24
assert recordkit.show("both", limit=4).size[0] > 0

# Datasets and loaders.
dataset = recordkit.TFRecordDataset("both", split="train", keep_area=True)
assert dataset.classes == ["__background__", "round", "cat"] and len(dataset.targets) == len(dataset) == 9
assert "area" in dataset[0][1]
assert recordkit.TFRecordDataset("poses", keep_keypoints=True)[0][1]["keypoints"].shape == (1, 2, 3)
segments = recordkit.TFRecordDataset("segments")
image, mask = item = segments[0]
assert isinstance(item, tuple) and len(item) == 2 and item[1] is mask and mask.shape == image.shape[1:]
images, masks = next(iter(DataLoader(segments, batch_size=1)))
assert images.dtype == torch.uint8 and masks.dtype == torch.int64 and segments.classes[2] == "car"
assert recordkit.TFRecordDataset("segments", transforms=lambda image, mask: (mask, image))[0][0].ndim == 2
assert recordkit.TFRecordDataset("segments", transform=lambda image: image.float())[0][0].dtype == torch.float32
assert len(list(recordkit.TFRecordStream("both", split=["train", "val"], batch_size=4))) == 12
faces = recordkit.MXRecordDataset("faces", split="train")
assert faces.keys[0] == 1 and faces.classes[0] == "person0"
loader = recordkit.BatchLoader(
    Subset(faces, range(20)), batch_size=8, size=(32, 40), crop="random", flip=True, shuffle="blocks", seed=1,
    drop_last=True, threads=2, rank=0, num_replicas=1,
)  # fmt: skip
loader.sampler.set_epoch(epoch=1)
loader.load_state_dict(state=loader.state_dict())
assert [tuple(images.shape) for images, _ in loader] == [(8, 3, 32, 40)] * len(loader)
pairs = recordkit.VerificationPairs("trial.bin")
same = np.array([pair[2] for pair in pairs])
accuracy = pairs.accuracy(first=np.ones((40, 2)), second=np.where(same[:, None], 1.0, -1.0).repeat(2, 1))
assert (accuracy.mean, accuracy.std) == (1, 0) and accuracy.threshold > 0
batch = next(iter(tfrecord.read_batches(paths="table.tfrecord", batch_size=8, keys=["age"], spec="spec.yaml")))
assert batch["age"].ravel().tolist() == list(range(8))
images, _ = next(iter(recordkit.tensorflow.load("both", split="val", decode=True, size=32, batch_size=2, seed=1)))
assert tuple(images.shape) == (2, 32, 32, 3)

# The commands that have no function.
command = [sys.executable, "-m", "recordkit", "cat", "table.tfrecord", "--limit", "1", "--keys", "age", "--bytes"]
assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout) == {"age": [0]}
print("The program ran to its end.")
