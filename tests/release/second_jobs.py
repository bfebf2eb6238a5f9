"""The jobs that the second release added, and the digests of what each one wrote.

Run as a module with a release first on PYTHONPATH, it prints that release's digests.
"""

import contextlib
import hashlib
import io
import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from recordkit.cli.commands import build_app
from recordkit.tfrecord import RecordWriter, parse_example, read_records, serialize_example
from tests.release import jobs
from tests.support.images import save
from tests.support.running import SHAPES
from tests.support.sources import Coco, put

COCO = "convert shapes/instances_train.json -o OUT"
JOBS = {
    # Each target, from files and from records.
    **{f"coco-to-{to}": f"{COCO} --to {to}" for to in ("tfrecord", "rec", "coco", "voc", "yolo")},
    **{f"shards-to-{to}": f"convert v1/shards -o OUT --to {to}" for to in ("tfrecord", "rec", "coco", "voc", "yolo")},
    **{f"classes-to-{to}": f"convert splits -o OUT --to {to}" for to in ("tfrecord", "rec", "folders")},
    **{f"pack-to-{to}": f"convert mxnet/faces -o OUT --to {to}" for to in ("tfrecord", "rec", "folders")},
    **{f"masks-to-{to}": f"convert masks -o OUT --to {to}" for to in ("tfrecord", "voc", "folders")},
    **{f"{name}-to-shards": f"convert {name} -o OUT" for name in ("voc", "yolo", "boxes.csv", "labelme", "cvat.xml")},
    **{f"{name}-to-coco": f"convert {name} -o OUT --to coco" for name in ("voc", "yolo", "mxnet/detection")},
    "faces": "convert people -o OUT/train.rec --layout insightface",
    "pairs": "convert people -o OUT/trial.bin --pairs 40 --seed 2",
    "list": "convert classes.lst --images classes -o OUT/train.rec --no-shuffle",
    "keypoints": "convert pose/annotations.json -o OUT --keypoints",
    "keypoints-to-yolo": "convert pose/annotations.json -o OUT --to yolo",
    "polygons-to-yolo": f"{COCO} --to yolo --masks",
    "examples": "convert table.tfrecord -o OUT --shards 3 --seed 4",
    "reshard": "convert v1/shards -o OUT --shards 3 --no-shuffle --name again",
    # Each kind of choosing.
    "classes": f"{COCO} --classes disc,triangle",
    "classes-renumbered": f"{COCO} --exclude-classes disc --renumber --keep-empty",
    "classes-of-shards": "convert v1/shards -o OUT --classes square --renumber",
    "classes-of-masks": "convert masks -o OUT --exclude-classes car --renumber",
    "commonest": f"{COCO} --max-classes 2 --to yolo",
    "frequent": "convert people -o OUT/train.rec --min-per-class 5 --renumber",
    "renamed": f"{COCO} --rename disc=square --to coco",
    "label-map": f"{COCO} --label-map names.txt",
    "label-map-to-yolo": f"{COCO} --label-map names.txt --to yolo",
    "label-map-to-rec": "convert splits -o OUT --to rec --label-map letters.txt",
    "excluded": f"{COCO} --exclude unwanted.txt",
    "excluded-by-report": "convert faulty -o OUT --exclude report.json --max-loss 100",
    "limited": f"{COCO} --limit 7 --seed 3",
    "limited-in-order": "convert v1/shards -o OUT --limit 5 --no-shuffle",
    "image-set": "convert voc -o OUT --image-set val",
    "boxes-as-masks": f"{COCO} --task segmentation",
    "boxes-as-classes": f"{COCO} --task classification --classes disc --max-loss 100",
    "masks-as-boxes": "convert masks -o OUT --task detection",
    # A user's split must not move.
    **{f"val-{seed}": f"{COCO} --val-fraction 0.3 --seed {seed}" for seed in (0, 1, 42)},
    "val-of-shards": "convert v1/shards -o OUT --val-fraction 0.25 --seed 5",
    "val-of-examples": "convert table.tfrecord -o OUT --val-fraction 0.2",
    "val-of-files": f"{COCO} --val-fraction 0.2 --seed 9 --to yolo",
    "val-of-copies": "convert copies -o OUT --val-fraction 0.5 --to folders",
    "val-of-near-copies": "convert classes -o OUT --val-fraction 0.5 --near-duplicates --to folders",
    "val-of-faces": "convert people -o OUT/train.rec --val-fraction 0.3 --val-by class --seed 1",
    "val-of-a-pack": "convert mxnet/faces -o OUT/train.rec --val-fraction 0.4 --val-by class",
    # Merging.
    "merged": "convert shapes/instances_train.json pets/annotations.json -o OUT",
    "merged-forms": "convert pets/annotations.json v1/shards yolo -o OUT --seed 2",
    "merged-to-coco": "convert pets/annotations.json voc -o OUT --to coco",
    "merged-packs": "convert mxnet/plain v1/pack -o OUT/train.rec",
    "merged-packs-alike": "convert mxnet/plain mxnet/faces -o OUT/train.rec --same-classes",
    # A second run into one folder.
    **{
        f"twice-{to}": f"{COCO} --to {to}; convert pets/annotations.json -o OUT --to {to} --name val"
        for to in ("tfrecord", "coco", "voc", "yolo")
    },
    "twice-rec": "convert splits/train -o OUT/train.rec; convert splits/val -o OUT/val.rec",
    "twice-pack": "pack splits/train -o OUT/train.rec; pack splits/val -o OUT/val.rec",
    "twice-masks": "convert masks -o OUT --to folders; convert masks -o OUT --to folders --name val --classes car",
    "overwritten": f"{COCO} --shards 3; convert pets/annotations.json -o OUT --overwrite",
    # Specs, and the repair of files.
    "spec": "info table.tfrecord --save-spec OUT/spec.yaml",
    "repair-by-spec": "repair table.tfrecord -o OUT --spec v2/spec.yaml",
    **{f"repair-{name}": f"repair {name} -o OUT" for name in ("shapes", "voc", "yolo")},
    "export-masks": "convert masks -o OUT/shards; export OUT/shards -o OUT/files",
}


def lay_out_inputs(folder):
    """The first release's inputs, and one in each form that the second learnt to read."""
    jobs.lay_out_inputs(folder)
    photos = [path.read_bytes() for path in sorted((SHAPES.parent / "images").iterdir())]
    for number, photo in enumerate(photos):
        split = "val" if number % 4 == 3 else "train"
        put(folder / "splits" / split / "bcd"[number % 3 + (split == "train") - 1] / f"{number}.jpg", photo)
        put(folder / "people" / f"person{min(number // 4, 4)}" / f"{number}.jpg", photo)
        put(folder / "copies" / "ab"[number % 2] / f"{number}.jpg", photos[number % 10])
    for number, photo in enumerate(photos[:6]):
        width, height = Image.open(io.BytesIO(photo)).size
        ids = np.zeros((height, width), np.uint8)
        ids[:20, :30], ids[30:50, 40:60] = 1, 2 + number % 2
        put(folder / f"masks/images/{number}.jpg", photo)
        put(folder / f"masks/masks/{number}.png", save(Image.fromarray(ids), "PNG"))
        shapes = [{"label": "ab"[number % 2], "points": [[5, 5], [40, 8], [20, 30]], "shape_type": "polygon"}]
        put(folder / f"labelme/{number}.jpg", photo)
        put(folder / f"labelme/{number}.json", json.dumps({"shapes": shapes, "imagePath": f"{number}.jpg"}))
    put(folder / "masks/classes.txt", "background\nroad\ncar\nsky\n")
    rows = (f"labelme/{number}.jpg,{'xyz'[number % 3]},{number},4,30,40\n" for number in range(6))
    put(folder / "boxes.csv", "filename,class,xmin,ymin,xmax,ymax\n" + "".join(rows))
    corners = 'xtl="3" ytl="4" xbr="30" ybr="40"'
    images = (f'<image name="labelme/{n}.jpg"><box label="{"qp"[n % 2]}" {corners}/></image>' for n in range(6))
    put(folder / "cvat.xml", f"<annotations><version>1.1</version>{''.join(images)}</annotations>")
    pets, pose = Coco(folder / "pets", 0, ((1, "cat"), (3, "square"), (7, "dog"))), Coco(folder / "pose", 0)
    for number in range(6):
        small = photos[number + 10]
        size = Image.open(io.BytesIO(small)).size
        pets.add(f"pet{number}.jpg", small, size, category_id=(1, 3, 7)[number % 3])
        pose.add(f"pose{number}.jpg", small, size, keypoints=[12, 14, 2, 20 + number, 25, 1], num_keypoints=2)
    pose.categories[1]["keypoints"] = ["left_eye", "right_eye"]
    pets.save()
    pose.save()
    with RecordWriter(folder / "table.tfrecord") as writer:
        for number in range(40):
            writer.write(serialize_example({"age": number, "weights": [number / 4, 1.5], "town": f"t{number % 3}"}))
    put(folder / "names.txt", "triangle\nhexagon\ndisc\nsquare\n")
    put(folder / "letters.txt", "d\nc\nb\na\n")
    put(folder / "unwanted.txt", "003.jpg\nimages/004.jpg\n9\n")
    put(folder / "report.json", (folder / "v2/audit.json").read_bytes())
    return folder


def run(command):
    """In this process, since starting one for each job would take most of the time. Gives the exit status."""
    arguments = [*shlex.split(command), "--jobs", "1", "--quiet"]
    with contextlib.redirect_stdout(io.StringIO()):
        return build_app(arguments)(arguments, standalone_mode=False)


def digests(job):
    """The working folder must be one that `lay_out_inputs` has filled."""
    output = Path("out") / job.replace("/", "-")
    output.mkdir(parents=True)
    statuses = [run(command.replace("OUT", str(output))) for command in JOBS[job].split(";")]
    files = {path.relative_to(output).as_posix(): path for path in sorted(output.rglob("[!.]*")) if path.is_file()}
    by_folder = {}
    for name, path in files.items():  # One digest for all the files of a folder keeps the list short.
        folder, _, last = name.rpartition("/")
        digest = by_folder.setdefault(f"{folder}/" if folder else name, hashlib.sha256())
        digest.update(last.encode() + _portable(path, "masks" in job))
    return {"status": statuses} | {name: digest.hexdigest()[:16] for name, digest in by_folder.items()}


def _portable(path, draws_masks):
    """The file's bytes, less what depends on the build of the library that compresses a PNG."""
    data = path.read_bytes()
    if draws_masks and path.name == "recordkit.json":
        return repr({name: series["options"] for name, series in json.loads(data)["series"].items()}).encode()
    if draws_masks and "-of-" in path.name:
        records = (sorted(parse_example(payload).items()) for payload in read_records(path))
        return repr([(key, list(map(_pixels, values))) for record in records for key, values in record]).encode()
    return _pixels(data)


def _pixels(value):
    if isinstance(value, bytes):
        return Image.open(io.BytesIO(value)).tobytes() if value.startswith(b"\x89PNG") else value
    return value.item()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(lay_out_inputs(Path(scratch)))
        json.dump({job: digests(job) for job in JOBS}, sys.stdout, indent=1)
