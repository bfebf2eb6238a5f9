"""Every job that writes, run on testdata/, and the digests of what each one wrote.

Run as a module with a release first on PYTHONPATH, it prints that release's digests.
"""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from tests.support.images import pixels
from tests.support.running import COMMAND, SHAPES, TESTDATA
from tests.support.sources import put, voc_object, voc_xml

COCO = "coco2tfrecord shapes/instances_train.json"
JOBS = {
    "coco": COCO,
    "coco-split": f"{COCO} --shards 3 --val-fraction 0.25 --seed 7 --name shapes --keep-empty",
    "coco-slim": f"{COCO} --schema slim --fast --rename disc=round",
    "coco-gzip": f"{COCO} --compression gzip",
    "coco-masks": f"{COCO} --masks",
    "coco-small": f"{COCO} --max-side 100",
    "voc": "voc2tfrecord voc --shards 2",
    "voc-list": "voc2tfrecord voc --image-set val --schema slim",
    "yolo": "yolo2tfrecord yolo/data.yaml",
    "repair": "repair faulty",
    "repair-all": "repair faulty --drop-duplicates --keep-empty",
    "repair-shifted": "repair tensorflow/shapes.tfrecord --shift-labels 1",
    "repair-packs": "repair mxnet",
    "export-shards": "export v1/shards",
    "export-faces": "export mxnet/faces",
    "export-plain": "export mxnet/plain",
    "export-detection": "export mxnet/detection",
    "pack": "pack classes",
    "pack-shuffled": "pack classes --shuffle --seed 3",
    "pack-faces": "pack classes --layout insightface",
    "pack-list": "pack classes.lst",
    "pack-merged": "pack mxnet/plain v1/pack",
    "pack-detection": "pack mxnet/detection",
    "index-shards": "index v1/shards",
    "index-pack": "index mxnet/faces",
}


def lay_out_inputs(folder):
    """testdata/, and its COCO dataset again as VOC, YOLO, class folders and a .lst."""
    shutil.copytree(TESTDATA, folder, dirs_exist_ok=True)
    coco = json.loads(SHAPES.read_text())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    lists, rows = {"train": "", "val": ""}, ""
    for number, image in enumerate(coco["images"]):
        name, width, height = image["file_name"], image["width"], image["height"]
        stem, data = Path(name).stem, (SHAPES.parent / "images" / name).read_bytes()
        boxes = [(a["category_id"], *a["bbox"]) for a in coco["annotations"] if a["image_id"] == image["id"]]
        split = "train" if number % 4 else "val"
        lists[split] += f"{stem}\n"
        objects = "".join(voc_object(names[label], (x, y, x + w, y + h)) for label, x, y, w, h in boxes)
        put(folder / "voc/JPEGImages" / name, data)
        put(folder / f"voc/Annotations/{stem}.xml", voc_xml(name, objects, size=""))
        put(folder / "yolo/images" / split / name, data)
        put(
            folder / f"yolo/labels/{split}/{stem}.txt",
            "".join(
                f"{list(names).index(label)} {(x + w / 2) / width} {(y + h / 2) / height} {w / width} {h / height}\n"
                for label, x, y, w, h in boxes
            ),
        )
        put(folder / "classes" / "abc"[number % 3] / name, data)
        rows += f"{2 * number}\t{number % 3}\t0.5\t{'abc'[number % 3]}/{name}\n"
    for split, stems in lists.items():
        put(folder / f"voc/ImageSets/Main/{split}.txt", stems)
    put(folder / "yolo/data.yaml", f"train: images/train\nval: images/val\nnames: {list(names.values())}\n")
    put(folder / "classes.lst", rows)
    return folder


def digests(job, inputs):
    output = inputs / "out" / job
    target = output / "train.rec" if job.startswith("pack") else output
    command = [*COMMAND, *shlex.split(JOBS[job]), "-o", str(target)]
    result = subprocess.run(command, cwd=inputs, capture_output=True, text=True, env=os.environ)
    files = sorted(path for path in output.rglob("[!.]*") if path.is_file())
    contents = {path.relative_to(output).as_posix(): _portable(job, path) for path in files}
    return {"status": result.returncode} | {name: hashlib.sha256(c).hexdigest()[:16] for name, c in contents.items()}


def _portable(job, path):
    """The file's bytes, less what depends on the processor or on the build of a compression library."""
    from recordkit.tfrecord import parse_example, read_records

    if job not in ("coco-gzip", "coco-masks") or path.suffix == ".pbtxt":
        return path.read_bytes()
    if path.suffix == ".json":
        return repr(json.loads(path.read_text())["series"]["train"]["options"]).encode()
    if job == "coco-gzip":
        return zlib.decompress(path.read_bytes(), 31)
    records = [parse_example(payload) for payload in read_records(path)]
    return b"".join(pixels(mask).tobytes() for record in records for mask in record["image/object/mask"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        laid_out = lay_out_inputs(Path(scratch))
        json.dump({job: digests(job, laid_out) for job in JOBS}, sys.stdout, indent=1)
