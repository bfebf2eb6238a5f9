"""A program written against the first release, with every public name, keyword and flag. It must keep running.

Its working folder is one that `jobs.lay_out_inputs` has filled. Never adapt it to a later release.
"""

import contextlib
import io
import pickle
import shlex
import sys
from pathlib import Path

import numpy as np

import recordkit
from recordkit import recordio, tfrecord
from recordkit.cli.main import main

SHAPES = "shapes/instances_train.json"
Path("names.txt").write_text("disc\nsquare\ntriangle\n")
Path("pose").mkdir()
Path("pose/a.jpg").write_bytes(Path("shapes/images/001.jpg").read_bytes())
Path("pose/a.txt").write_text("0 0.5 0.5 0.4 0.4 0.5 0.5 2\n")
Path("pose/data.yaml").write_text("train: .\nnames: [cat]\nkpt_shape: [1, 3]\n")

# Functions.
WORKERS = {"jobs": 1, "quiet": True}
CONVERTING = WORKERS | {
    "name": "shapes", "shards": 2, "schema": "odapi", "label_map": Path("names.txt"), "rename": {"round": "disc"},
    "masks": False, "keypoints": False, "keep_empty": True, "strict": True, "max_loss": 50, "max_side": 300,
    "exif": "stored", "val_fraction": 0.2, "compression": None, "seed": 1, "overwrite": True, "resume": True,
    "fast": True, "ray": None,
}  # fmt: skip
report = recordkit.coco2tfrecord(annotations=SHAPES, output="coco", images="shapes/images", **CONVERTING)
assert isinstance(report, recordkit.Report) and recordkit.__version__
assert (report.command, report.ok, report.records, report.written, report.refused) == ("coco2tfrecord", True, 24, 24, 0)
assert {"series", "num_classes", "most_boxes", "label_map"} <= set(report.details)
assert {"name", "records", "shards", "pattern"} <= set(report.details["series"][0])
assert report.boxes == 61 and report.skipped_rules == ["image-damaged"] and report.next_command and report.notes
for convert, dataset in ((recordkit.voc2tfrecord, "voc"), (recordkit.yolo2tfrecord, "yolo")):
    assert convert(dataset=dataset, output=f"{dataset}-out", images=None, image_set="train", **CONVERTING).written == 18
assert recordkit.yolo2tfrecord("pose", "pose-out", keypoints=True, rename=["cat=lion"]).written == 1

report = recordkit.audit(
    paths=["faulty"], select=["boxes", "labels"], ignore="label-gap", fail_on="warning",
    label_map="faulty/label_map.pbtxt", num_classes=3, trainer="garden", batch_size=4, loader_workers=2, images=None,
    html="page.html", overwrite=True, fast=True, ray=None, **WORKERS,
)  # fmt: skip
finding = report.findings[0]
assert isinstance(finding, recordkit.Finding) and not report.ok and report.counts["box-inverted"] == 1
assert len(report.findings) == len(list(report.findings)) == len(report.findings[:]) and report.diagnoses == []
FIELDS = ("rule", "severity", "file", "record", "offset", "image", "image_id", "box", "message", "action")
assert recordkit.Finding(*(getattr(finding, field) for field in FIELDS)) == finding
assert recordkit.Report("audit", True, 0, 0).counts == {}

report = recordkit.repair(
    paths="faulty", output="mended", dry_run=False, shift_labels=0, normalize_boxes=True, drop_duplicates=True,
    keep_empty=False, max_loss=100, overwrite=True, fast=False, ray=None, **WORKERS,
)  # fmt: skip
assert report.details["before"] and report.details["after"] == {}
series = recordkit.info(paths="mended", images=None, full=True, **WORKERS).details["series"][0]
assert {"pattern", "format", "schema", "records", "sampled", "features", "classes", "num_classes"} <= set(series)
assert recordkit.export(paths="mended", output="exported", overwrite=True, **WORKERS).written == series["records"]
assert recordkit.pack(
    sources=["classes"], output="packed/train.rec", layout="plain", shuffle=True, seed=1, images=None, strict=True,
    max_loss=0, overwrite=True, fast=True, **WORKERS,
).written == 24  # fmt: skip
try:
    recordkit.coco2tfrecord(SHAPES, "never", strict=True)
    raise SystemExit("--strict published")
except recordkit.RecordkitError as error:
    assert error.report.details["failure"]
error = recordkit.BadRecordError("message", file="a", record=1, offset=2)
assert (error.file, error.record, error.offset) == ("a", 1, 2) and isinstance(error, recordkit.RecordkitError)

# Datasets.
ITEMS = {
    "transform": None, "target_transform": None, "transforms": lambda *item: item, "decode": "numpy", "target": "auto",
    "label_offset": "auto", "keep_crowd": True, "on_error": "substitute",
}  # fmt: skip
for dataset in (recordkit.MXRecordDataset(root="packed", **ITEMS), recordkit.TFRecordDataset(paths="mended", **ITEMS)):
    assert dataset[0][0].dtype == np.uint8 and dataset.labels.max() + 1 == dataset.num_classes
    assert dataset.substituted == 0 and dataset.transform is None and len(dataset) and repr(dataset)
images, targets = recordkit.collate_detection(batch=[dataset[0], dataset[1]])
assert len(images) == 2 and {"boxes", "labels", "image_id", "iscrowd"} <= set(targets[0])
stream = recordkit.TFRecordStream(
    paths="mended", shuffle=True, seed=1, rank=0, num_replicas=2, even=False, buffer_size=4, **ITEMS
)
stream.set_epoch(epoch=1)
stream.load_state_dict(state=stream.state_dict())
assert len(list(stream)) == len(stream) and stream.substituted == 0
Path("lfw.bin").write_bytes(pickle.dumps(([Path("pose/a.jpg").read_bytes()] * 2, [True])))
pairs = recordkit.VerificationPairs(path="lfw.bin", transform=None, decode="pil")
assert len(pairs) == 1 and pairs[0][2] is True

# The public modules.
with tfrecord.RecordWriter(path="a.tfrecord", compression="gzip") as writer:
    writer.write(payload=tfrecord.serialize_example(features={"a": 1}))
writer.close()
assert [tfrecord.parse_example(payload=p)["a"][0] for p in tfrecord.read_records(paths="a.tfrecord")] == [1]
assert "image/encoded" in recordkit.tensorflow.feature_spec(schema="slim")
assert set(next(iter(recordkit.tensorflow.load(paths="v1/shards")))) == set(recordkit.tensorflow.feature_spec())
header = recordio.IRHeader(flag=0, label=1, id=2, id2=0)
with recordio.MXIndexedRecordIO(idx_path="a.idx", uri="a.rec", flag="w", key_type=int) as pack:
    pack.write_idx(idx=0, buf=recordio.pack_img(header=header, img=images[0], quality=9, img_fmt=".png"))
    pack.write(buf=recordio.pack(header=header, s=b"x"))
pack = recordio.MXIndexedRecordIO("a.idx", "a.rec", "r")
pack.seek(idx=0)
assert (pack.keys, pack.idx, pack.tell()) == ([0], {0: 0}, 0)
assert (recordio.unpack_img(s=pack.read_idx(idx=0), iscolor=1)[1] == images[0]).all()
plain = recordio.MXRecordIO(uri="a.rec", flag="r")
plain.close()
plain.open()
plain.reset()
assert plain.read() and recordio.unpack(s=plain.read()) == (header, b"x") and plain.is_open and not plain.writable

# The command line.
READING = "--format json --max-pixels 100000000 --max-record-mb 256"
RUNNING = f"{READING} --jobs 1 --quiet"
CONVERTER = (
    f"{RUNNING} --name shapes --shards 2 --schema odapi --label-map names.txt --rename round=disc --keep-empty "
    "--strict --max-loss 50 --max-side 300 --exif upright --val-fraction 0.2 --compression zlib --seed 1 "
    "--overwrite --resume --fast --all"
)
COMMANDS = {
    "--version": 0,
    "-h": 0,
    f"coco2tfrecord {SHAPES} --output c1 --images shapes/images --masks {CONVERTER}": 0,
    f"voc2tfrecord voc -o c2 --images voc/JPEGImages --image-set train {CONVERTER}": 0,
    f"yolo2tfrecord yolo -o c3 --images yolo --image-set train {CONVERTER}": 0,
    "yolo2tfrecord pose -o c4 --keypoints -q": 0,
    "audit faulty --select boxes --ignore no-boxes,label-gap --fail-on warning --label-map names.txt --num-classes 3 "
    f"--trainer slim --batch-size 4 --loader-workers 1 --images . --html page.html --overwrite --all "
    f"--fast {RUNNING}": 1,
    f"info voc --images voc/JPEGImages --full {RUNNING}": 0,
    f"show faulty --record 1 --record 2 --output sheet.png --images . --overwrite {READING}": 0,
    "repair faulty -o c5 --dry-run --shift-labels 0 --normalize-boxes --drop-duplicates --keep-empty --max-loss 100 "
    f"--overwrite --all --fast {RUNNING}": 0,
    f"index mended --output c6 --overwrite {RUNNING}": 0,
    "pack classes.lst -o c7/train.rec --layout plain --shuffle --seed 1 --images classes --strict --max-loss 0 "
    f"--overwrite --all --fast {RUNNING}": 0,
    f"export mended -o c8 --overwrite --all {RUNNING}": 0,
    "rules boxes --format json": 0,
    **{
        f"{name} --ray auto --help": 0 for name in ("audit", "repair", "coco2tfrecord", "voc2tfrecord", "yolo2tfrecord")
    },
}
for command, status in COMMANDS.items():
    sys.argv = ["recordkit", *shlex.split(command)]
    try:
        with contextlib.redirect_stdout(io.StringIO()):
            main()
    except SystemExit as stop:
        assert (stop.code or 0) == status, command
print("The program ran to its end.")
