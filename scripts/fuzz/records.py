"""Fuzz targets for record files, images, label maps, COCO, VOC and YOLO."""

import contextlib
import functools
import gzip
import pickle
import shutil
import tempfile
import zlib
from collections.abc import Callable
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

import recordkit
from recordkit.containers import index_text, verification
from recordkit.core.sample import Location, Outline, Sample, StoredFile
from recordkit.images import masks
from recordkit.layout import labelmap
from recordkit.rules.catalog import RULES
from recordkit.rules.checker import Checker, can_run
from recordkit.rules.fixes import fix
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.policy import Fixes, Policy
from recordkit.schemas.batch import Batch, Origin, Record
from recordkit.tfrecord import RecordWriter, read_records

TESTDATA = Path(__file__).parents[2] / "testdata"

_scratch = functools.cache(tempfile.TemporaryDirectory)


def _put(name: str, data: bytes) -> Path:
    path = Path(_scratch().name, name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path


def _image(image_format: str = "JPEG", mode: str = "RGB") -> bytes:
    output, exif = BytesIO(), Image.Exif()
    exif[274] = 6 if mode == "L" else 1
    Image.radial_gradient("L").resize((24, 16)).convert(mode).save(output, image_format, exif=exif)
    return output.getvalue()


def _mend(path: Path) -> None:
    """What repair says is left must be what an audit of its copy finds."""
    output = path.parent.with_name("repaired")
    shutil.rmtree(output, ignore_errors=True)
    try:
        repaired = recordkit.repair(path, output, max_loss=100, jobs=1)
    except recordkit.RecordkitError:
        return
    report = recordkit.audit(output / path.name, jobs=1)
    if (repaired.ok, repaired.details["after"]) != (report.ok, report.counts):
        raise AssertionError(list(report.findings))


def _inspect(sample: Sample, policy: Policy) -> Inspection:
    batch = InspectedBatch(Batch(Origin("", "", None, "unlabelled", 0), [Record(Location(""), sample)]), policy)
    Checker([rule for rule in RULES if can_run(rule, policy)]).check(batch)
    return batch.records[0]


def _convert(convert: Callable[..., recordkit.Report], path: Path, **options: bool) -> None:
    """Whatever a converter writes must audit clean."""
    recordkit.audit(path, jobs=1)
    with tempfile.TemporaryDirectory() as output:
        try:
            convert(path, output, jobs=1, max_loss=100, **options)
        except recordkit.RecordkitError:
            return
        if not (report := recordkit.audit(output, jobs=1)).ok:
            raise AssertionError(list(report.findings))


def tfrecord(data: bytes) -> None:
    _mend(_put("tfrecord/a.tfrecord", data))


def example(data: bytes) -> None:
    with RecordWriter(path := _put("example/a.tfrecord", b"")) as writer:
        writer.write(data)
    _mend(path)


def recordio(data: bytes) -> None:
    _mend(_put("recordio/a.rec", data))


def index_file(data: bytes) -> None:
    with contextlib.suppress(index_text.BadIndexError):
        list(index_text.read_pairs(StoredFile(str(_put("index/a.idx", data)), len(data))))


def image(data: bytes) -> None:
    """Whatever the fixes let through must pass the checks."""
    sample = Sample(image=data)
    fixed = fix(_inspect(sample, Policy(is_source=True)), Fixes()).sample
    if fixed and (left := [d for d in _inspect(fixed, Policy()).defects if d.rule != "image-oversized"]):
        raise AssertionError(left)


def mask(data: bytes) -> None:
    with contextlib.suppress(ValueError):
        masks.draw(Outline(data), (5, 4))


def label_map(data: bytes) -> None:
    try:
        labels = labelmap.read(str(_put("labels/labels.txt", data)))
    except recordkit.RecordkitError:
        return
    if labelmap.parse(labels.to_pbtxt().decode()).names != labels.names:
        raise AssertionError("the label map changed on its way through a file")


def pairs(data: bytes) -> None:
    with contextlib.suppress(ValueError):
        verification.parse(data)


def coco(data: bytes) -> None:
    _put("coco/a.jpg", _image())
    _convert(recordkit.coco2tfrecord, _put("coco/a.json", data), masks=True, keypoints=b"keypoints" in data)


def voc(data: bytes) -> None:
    _put("voc/a.jpg", _image())
    _convert(recordkit.voc2tfrecord, _put("voc/a.xml", data).parent)


def yolo(data: bytes) -> None:
    description, _, rows = data.partition(b"\f")
    if b"/" in description or b"\\" in description or b".." in description:
        return  # It could name any folder of this machine.
    _put("yolo/a.jpg", _image())
    _put("yolo/a.txt", rows)
    _convert(recordkit.yolo2tfrecord, _put("yolo/data.yaml", description))


def targets() -> dict[str, tuple[Callable[[bytes], None], list[bytes]]]:
    shard = next((TESTDATA / "v1" / "shards").glob("*.tfrecord"))
    records = list(read_records(shard))[:2]
    start = shard.read_bytes()[: sum(len(record) + 16 for record in records)]
    arrays = ([np.frombuffer(b"ab", np.uint8), b"cd"], [np.True_])
    formats = [
        ("JPEG", "RGB"),
        ("JPEG", "L"),
        ("PNG", "L"),
        ("PNG", "P"),
        ("BMP", "RGB"),
        ("GIF", "P"),
        ("TIFF", "RGB"),
    ]
    box = "<bndbox><xmin>1</xmin><ymin>2.5</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    seeds: dict[Callable[[bytes], None], list[bytes]] = {
        tfrecord: [start, gzip.compress(start, mtime=0), zlib.compress(start)],
        example: [*records, *read_records(TESTDATA / "tensorflow" / "sequence.tfrecord")],
        recordio: [(TESTDATA / name / "train.rec").read_bytes() for name in ("v1/pack", "mxnet/detection")],
        index_file: [b"1\t0\n2\t40\n0\t80\n", b"0 19\r\n19 19"],
        image: [_image(*arguments) for arguments in formats],
        mask: [b"[[0,0,4,0,4,3.5]]", b'{"size":[4,5],"counts":"5220003"}', b'{"size":[4,5],"counts":[5,15]}'],
        label_map: [b"item { id: 1 name: 'a' display_name: \"b\" }\nitem { id: 2, name: 'c' }", b"cat\ndog\n"],
        pairs: [pickle.dumps(arrays, protocol) for protocol in (0, 2, 4, 5)],
        coco: [
            b'{"images":[{"id":1,"file_name":"a.jpg","width":24,"height":16}],"categories":[{"id":1,"name":"a"}],'
            b'"annotations":[{"id":1,"image_id":1,"category_id":1,"bbox":[1,2.5,8,8],"area":3,"iscrowd":0,'
            b'"segmentation":[[1,1,9,1,9,9]],"keypoints":[1,1,2]}]}'
        ],
        voc: [
            '<?xml version="1.0" encoding="utf-8"?><annotation><filename>a.jpg</filename><size><width>24</width>'
            f"<height>16</height></size><object><name>a</name><difficult>0</difficult>{box}</object></annotation>".encode()
        ],
        yolo: [b"train: .\nnc: 2\nnames: [a, b]\f0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.9 0.1 0.5 0.9\n"],
    }
    return {target.__name__: (target, inputs) for target, inputs in seeds.items()}
