"""Fuzz targets for the formats of annotations, and for the editors with which `repair` mends them."""

import base64
import json
from pathlib import Path

from scripts.fuzz import jobs
from scripts.fuzz.mutations import in_json, in_text
from scripts.fuzz.scratch import class_mask, folder_with, parted, picture
from scripts.fuzz.target import Target

_BOXES: list[jobs.Options] = [{"to": to} for to in ("tfrecord", "rec", "coco", "voc", "yolo")]
_OUTLINES = [*_BOXES, {"masks": True}, {"to": "coco", "masks": True}, {"task": "segmentation"}]
_REPAIRS: list[jobs.Options] = [{}, {"swap_corners": True}, {"keep_empty": True}, {"drop_duplicates": True}]


def coco(data: bytes) -> None:
    jobs.convert(_coco(data), **jobs.one_of([*_OUTLINES, {"keypoints": True}], data))


def coco_repair(data: bytes) -> None:
    jobs.repair(_coco(data), **jobs.one_of(_REPAIRS, data))


def voc(data: bytes) -> None:
    jobs.convert(_voc(data), **jobs.one_of(_OUTLINES, data))


def voc_repair(data: bytes) -> None:
    jobs.repair(_voc(data), **jobs.one_of(_REPAIRS, data))


def yolo(data: bytes) -> None:
    if folder := _yolo(data):
        jobs.convert(folder, **jobs.one_of([*_OUTLINES, {"keypoints": True}], data))


def yolo_repair(data: bytes) -> None:
    if folder := _yolo(data):
        jobs.repair(folder, **jobs.one_of([*_REPAIRS, {"normalize_boxes": True}], data))


def named_columns(data: bytes) -> None:
    columns = jobs.one_of([{"columns": names} for names in ("filename,-,-,class,x,y,w,h", "filename,bbox")], data)
    jobs.convert(_beside_images({"labels.csv": data}) / "labels.csv", **columns, boxes="cxcywh,percent")


def csv(data: bytes) -> None:
    jobs.convert(_beside_images({"labels.csv": data}) / "labels.csv", **jobs.one_of([*_BOXES, {"to": "folders"}], data))


def cvat(data: bytes) -> None:
    options = jobs.one_of([*_OUTLINES, {"task": "classification"}], data)
    jobs.convert(_beside_images({"annotations.xml": data}) / "annotations.xml", **options)


def labelme(data: bytes) -> None:
    jobs.convert(_beside_images({"a.json": data}), **jobs.one_of([*_OUTLINES, {"task": "classification"}], data))


def lst(data: bytes) -> None:
    options = jobs.one_of([{"to": "rec"}, {"to": "tfrecord"}, {"to": "folders"}], data)
    jobs.convert(_beside_images({"train.lst": data}) / "train.lst", **options)


def _beside_images(files: dict[str, bytes]) -> Path:
    return folder_with(files | {"a.jpg": picture(), "b.jpg": picture(angle=90)})


def _coco(data: bytes) -> Path:
    return _beside_images({"instances.json": data}) / "instances.json"


def _voc(data: bytes) -> Path:
    files = parted(data, "Annotations/a.xml", "Annotations/b.xml", "ImageSets/Main/train.txt")
    images = {"JPEGImages/a.jpg": picture(), "JPEGImages/b.jpg": picture(angle=90)}
    return folder_with(files | images | {"SegmentationObject/a.png": class_mask("P")})


def _yolo(data: bytes) -> Path | None:
    """None for a description that could name any folder of this machine."""
    files = parted(data, "data.yaml", "a.txt", "b.txt", "train.txt")
    return None if any(part in files["data.yaml"] for part in (b"/", b"\\", b"..")) else _beside_images(files)


def _coco_seeds() -> list[bytes]:
    thing = {"image_id": 1, "category_id": 1, "bbox": [1, 2.5, 8, 8], "area": 3, "iscrowd": 0}
    document = {
        "images": [{"id": n, "file_name": f"{name}.jpg", "width": 24, "height": 16} for n, name in enumerate("ab", 1)],
        "categories": [{"id": 1, "name": "a", "keypoints": ["k"]}, {"id": 2, "name": "b"}],
        "annotations": [
            thing | {"id": 1, "segmentation": [[1, 1, 9, 1, 9, 9]], "keypoints": [1, 1, 2]},
            thing | {"id": 2, "image_id": 2, "segmentation": {"size": [16, 24], "counts": [20, 8, 356]}},
            {"id": 2, "image_id": 2, "category_id": 2, "bbox": [9, 9, 30, 5]},
        ],
    }
    return [json.dumps(document).encode()]


def _voc_seeds() -> list[bytes]:
    box = "<bndbox><xmin>{}</xmin><ymin>2.5</ymin><xmax>{}</xmax><ymax>9</ymax></bndbox>".format
    turned = "<robndbox><cx>9</cx><cy>8</cy><w>6</w><h>4</h><angle>0.5</angle></robndbox>"
    polygon = "<polygon><x1>1</x1><y1>1</y1><x2>9</x2><y2>1</y2><x3>9</x3><y3>9</y3></polygon>"

    def xml(name: str, *shapes: str) -> str:
        objects = "".join(f"<object><name>a</name><difficult>0</difficult>{shape}</object>" for shape in shapes)
        size = "<size><width>24</width><height>16</height></size>"
        return (
            f'<?xml version="1.0" encoding="utf-8"?><annotation><filename>{name}</filename>{size}{objects}</annotation>'
        )

    return [f"{xml('a.jpg', box(5, 5), box(1, 9), box(9, 30))}\f{xml('b.jpg', turned, polygon)}\fa\nb\n".encode()]


def _labelme_seeds() -> list[bytes]:
    shapes: list[dict[str, object]] = [
        {"label": "a", "shape_type": kind, "points": points, "group_id": 1}
        for kind, points in (("polygon", [[1, 1], [9, 1], [9, 9]]), ("circle", [[8, 8], [9, 9]]))
    ]
    patch = base64.b64encode(class_mask()).decode()
    shapes.append({"label": "b", "shape_type": "mask", "points": [[0, 0], [23, 15]], "mask": patch})
    document = {"shapes": shapes, "flags": {"a": True}, "imagePath": "a.jpg", "imageWidth": 24, "imageHeight": 16}
    return [json.dumps(document | more).encode() for more in ({}, {"imageData": base64.b64encode(picture()).decode()})]


def targets() -> list[Target]:
    yolo_seeds = [
        b"train: .\nnc: 2\nnames: [a, b]\n\f0 0.5 0.5 0.2 0.2\n1 0.9 0.5 0.4 0.2\n\f1 0.1 0.1 1.2 0.1 0.5 0.9\n",
        b"path: .\ntrain: train.txt\nkpt_shape: [1, 3]\nnames:\n  0: a\n"
        b"\f0 0.5 0.5 0.2 0.2 0.5 0.5 2\n\f0 12 8 6 4 12 8 2\n\f./a.jpg\nb.jpg\n",
    ]
    csv_seeds = [
        b"filename;width;height;class;xmin;ymin;xmax;ymax\na.jpg;24;16;a;1,5;2;9;9\nb.jpg;24;16;b;1;2;9;9\n",
        b"image,label,x1,y1,x2,y2,split,iscrowd\na.jpg,1,0.1,0.1,0.5,0.5,train,0\nb.jpg,2,0.1,0.1,0.5,0.5,val,0\n",
        b"image,label\na.jpg,3\nb.jpg,4\n",
    ]
    cvat_seed = (
        b"<annotations><version>1.1</version><meta><task><labels><label><name>a</name></label></labels></task>"
        b'</meta><image name="a.jpg" width="24" height="16" subset="Train"><tag label="a"/>'
        b'<box label="a" xtl="4" ytl="4" xbr="9" ybr="9" rotation="30" z_order="1"/>'
        b'<polygon label="a" points="1,1;9,1;9,9" group_id="1"/><ellipse label="a" cx="8" cy="8" rx="3" ry="2"/>'
        b'<mask label="a" rle="1, 3, 2" left="9" top="9" width="3" height="2" group_id="1"/></image></annotations>'
    )
    lst_seeds = [
        b"0\t1.000\ta.jpg\n1\t0.000\tb.jpg\n",
        b"0\t2\t5\t0\t0.1\t0.1\t0.5\t0.5\ta.jpg\n1\t2\t5\t1\t0.1\t0.1\t0.5\t0.5\tb.jpg\n",
        b"1\tfaces/a.jpg\t0\n0\tfaces/b.jpg\t1\t5\n",
    ]
    return [
        *(Target(run, _coco_seeds(), in_json) for run in (coco, coco_repair)),
        *(Target(run, _voc_seeds(), in_text) for run in (voc, voc_repair)),
        *(Target(run, yolo_seeds, in_text) for run in (yolo, yolo_repair)),
        Target(csv, csv_seeds, in_text),
        Target(named_columns, csv_seeds, in_text),
        Target(cvat, [cvat_seed], in_text),
        Target(labelme, _labelme_seeds(), in_json),
        Target(lst, lst_seeds, in_text),
    ]
