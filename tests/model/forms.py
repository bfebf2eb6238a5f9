"""A truth in each form of input. Nothing here uses recordkit. Each function gives the path to convert."""

import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq

from tests.model.truth import HEIGHT, WIDTH, mask_picture, picture
from tests.support import packs, shards
from tests.support.sources import put, voc_object, voc_xml

SIDES = (WIDTH, HEIGHT) * 2


def _photos(folder, examples):
    """Write the images, and give each example with the stem of its file."""
    for place, example in enumerate(examples):
        put(folder / f"p{example.number}_{place}.jpg", picture(example.number))
        yield f"p{example.number}_{place}", example


def _fractions(box):
    return [value / side for value, side in zip(box, SIDES, strict=True)]


def coco(folder, truth):
    ids = {name: 2 * place + len(truth.classes) % 2 for place, name in enumerate(truth.classes)}
    categories = [{"id": label, "name": name, "keypoints": truth.points} for name, label in ids.items()]
    for split, examples in truth.splits().items():
        images, annotations = [], []
        for number, (stem, example) in enumerate(_photos(folder / split, examples), 1):
            images.append({"id": number, "file_name": f"{stem}.jpg", "width": WIDTH, "height": HEIGHT})
            for name, (x, y, right, bottom), points in example.label:
                entry = {"image_id": number, "category_id": ids[name], "bbox": [x, y, right - x, bottom - y]}
                ordered = sorted(points, key=lambda point: truth.points.index(point[0]))
                entry |= {"keypoints": [value for _, *place in ordered for value in (*place, 2)]} if points else {}
                annotations.append(entry | {"id": len(annotations) + 1})
        document = {"images": images, "annotations": annotations, "categories": categories}
        put(folder / split / "_annotations.coco.json", json.dumps(document))
    return folder


def voc(folder, truth):
    for split, examples in truth.splits().items():
        for stem, example in _photos(folder / split, examples):
            objects = "".join(voc_object(thing.name, thing.box) for thing in example.label)
            put(folder / split / f"{stem}.xml", voc_xml(f"{stem}.jpg", objects, size=""))
    return folder


def yolo(folder, truth):
    for split, examples in truth.splits().items():
        for stem, example in _photos(folder / split / "images", examples):
            rows = ""
            for thing in example.label:
                x, y, right, bottom = _fractions(thing.box)
                rows += f"{truth.classes.index(thing.name)} {(x + right) / 2} {(y + bottom) / 2} "
                rows += f"{right - x} {bottom - y}\n"
            put(folder / split / f"labels/{stem}.txt", rows)
    put(folder / "classes.txt", "\n".join(truth.classes))
    return folder


def labelme(folder, truth):
    for split, examples in truth.splits().items():
        for stem, example in _photos(folder / split, examples):
            shapes = [
                {"label": name, "shape_type": "rectangle", "points": [box[:2], box[2:]]}
                for name, box, _ in example.label
            ]
            put(folder / split / f"{stem}.json", json.dumps({"shapes": shapes, "imagePath": f"{stem}.jpg"}))
    return folder


def cvat(folder, truth):
    images = ""
    for split, examples in truth.splits().items():
        for stem, example in _photos(folder / "images" / split, examples):
            box = '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'
            boxes = "".join(box.format(thing.name, *thing.box) for thing in example.label)
            images += f'<image name="{stem}.jpg" subset="{split}">{boxes}</image>'
    return put(folder / "annotations.xml", f"<annotations><version>1.1</version>{images}</annotations>")


def table(folder, truth):
    for split, examples in truth.splits().items():
        rows = ["filename,class" + ",xmin,ymin,xmax,ymax" * (truth.task == "detection")]
        for stem, example in _photos(folder / split, examples):
            if truth.task == "detection":
                rows += [",".join(map(str, [f"{stem}.jpg", thing.name, *thing.box])) for thing in example.label]
            else:
                rows.append(f"{stem}.jpg,{example.label}")
        put(folder / split / "labels.csv", "\n".join(rows))
    return folder


def class_folders(folder, truth):
    for split, examples in truth.splits().items():
        for name in truth.classes:
            list(_photos(folder / split / name, [example for example in examples if example.label == name]))
    return folder


def masks(folder, truth):
    for split, examples in truth.splits().items():
        for stem, example in _photos(folder / "images" / split, examples):
            put(folder / "masks" / split / f"{stem}.png", mask_picture(example.label, truth.classes))
    put(folder / "classes.txt", "\n".join(truth.classes))
    return folder


def tfrecord(folder, truth):
    def features(example):
        shared = {"image/encoded": picture(example.number), "image/format": "jpeg"}
        if truth.task == "classification":
            return shared | {"image/class/label": truth.classes.index(example.label)}
        shared |= {"image/width": WIDTH, "image/height": HEIGHT, "image/filename": f"{example.number}.jpg"}
        if truth.task == "segmentation":
            mask = mask_picture(example.label, truth.classes)
            return shared | {"image/segmentation/class/encoded": mask, "image/segmentation/class/format": "png"}
        boxes = [_fractions(thing.box) for thing in example.label]
        labels = [truth.classes.index(thing.name) + 1 for thing in example.label]
        return shards.detection(example.number, boxes, labels, b"") | shared

    for split, examples in truth.splits().items():
        shards.write(folder / f"{split}-00000-of-00001.tfrecord", map(features, examples))
    if truth.task == "detection":
        items = (f'item {{ id: {label} name: "{name}" }}\n' for label, name in enumerate(truth.classes, 1))
        put(folder / "label_map.pbtxt", "".join(items))
    else:
        put(folder / "labels.txt", "".join(f"{label}:{name}\n" for label, name in enumerate(truth.classes)))
    return folder


def rec(folder, truth):
    def label(example):
        if truth.task == "classification":
            return truth.classes.index(example.label)
        return [2, 5, *(value for t in example.label for value in (truth.classes.index(t.name), *_fractions(t.box)))]

    for split, examples in truth.splits().items():
        packs.write(folder, [(key, label(e), picture(e.number)) for key, e in enumerate(examples)], split)
        put(folder / f"{split}.classes.txt", "\n".join(truth.classes))
    return folder


def parquet(folder, truth):
    """Of the features that `datasets` would state, only the names of the classes matter."""
    classes = {"names": truth.classes, "_type": "ClassLabel"}
    features = {"label": classes, "objects": [{"category": classes}]}
    (folder / "data").mkdir(parents=True)

    def row(example):
        image = {"image": {"bytes": picture(example.number), "path": None}}
        if truth.task == "classification":
            return image | {"label": truth.classes.index(example.label)}
        if truth.task == "segmentation":
            return image | {"annotation": {"bytes": mask_picture(example.label, truth.classes), "path": None}}
        boxes = ((name, [x, y, right - x, bottom - y]) for name, (x, y, right, bottom), _ in example.label)
        return image | {"objects": [{"bbox": box, "category": truth.classes.index(name)} for name, box in boxes]}

    for split, examples in truth.splits().items():
        rows = pa.Table.from_pylist(list(map(row, examples)))
        rows = rows.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
        pq.write_table(rows, folder / f"data/{split}-00000-of-00001.parquet", row_group_size=3)
    if truth.task == "segmentation":
        put(folder / "id2label.json", json.dumps(dict(enumerate(truth.classes))))
    return folder


def zipped(form):
    def write(folder, truth):
        form(folder, truth)
        return shutil.make_archive(folder, "zip", folder)

    return write


FORMS = {
    "detection": [coco, voc, yolo, labelme, cvat, table, tfrecord, rec, parquet],
    "classification": [class_folders, table, tfrecord, rec, parquet],
    "segmentation": [masks, tfrecord, parquet],
}
