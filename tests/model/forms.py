"""A truth in each form of input. Nothing here uses recordkit. Each function gives the path to convert."""

import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq

from tests.model.truth import HEIGHT, WIDTH, Thing, mask_picture, picture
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


def _numbers(box, order):
    x, y, right, bottom = box
    return {
        "xyxy": (x, y, right, bottom),
        "xywh": (x, y, right - x, bottom - y),
        "cxcywh": ((x + right) / 2, (y + bottom) / 2, right - x, bottom - y),
        "yxyx": (y, x, bottom, right),
        "xxyy": (x, right, y, bottom),
        "trbl": (y, right, bottom, x),
    }[order]


def miswritten(truth, form, order):
    """What to give a form, so that the four numbers of each box that it writes are in this order."""
    sides = SIDES if form in (yolo, tfrecord, tfds, rec) else (1,) * 4

    def box(true):
        a, b, c, d = _numbers([value / side for value, side in zip(true, sides, strict=True)], order)
        corners = (a, b, a + c, b + d) if form in (coco, parquet) else (a, b, c, d)
        corners = (a - c / 2, b - d / 2, a + c / 2, b + d / 2) if form is yolo else corners
        return tuple(value * side for value, side in zip(corners, sides, strict=True))

    examples = [e._replace(label=[thing._replace(box=box(thing.box)) for thing in e.label]) for e in truth.examples]
    return truth._replace(examples=examples)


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
    usual = "filename,class" + ",xmin,ymin,xmax,ymax" * (truth.task == "detection")
    for split, examples in truth.splits().items():
        rows = [] if truth.columns else [usual]
        for stem, example in _photos(folder / split, examples):
            things = example.label if truth.task == "detection" else [Thing(example.label, (0, 0, 0, 0))]
            for name, box, _ in things:
                cells = {"filename": f"{stem}.jpg", "class": name, "-": "?"}
                cells |= zip(shards.CORNERS, box, strict=True)
                cells |= zip(("x", "y", "w", "h"), _numbers(box, "xywh"), strict=True)
                cells |= zip(("cx", "cy"), _numbers(box, "cxcywh"), strict=False)
                rows.append(",".join(str(cells[column]) for column in (truth.columns or usual).split(",")))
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


def tfds(folder, truth):
    """With the features of TFDS's own datasets, in the files that it would write."""

    def node(kind, key, **content):
        return {"pythonClassName": f"tensorflow_datasets.core.features.{kind}", key: content}

    def members(features):
        return node("features_dict.FeaturesDict", "featuresDict", features=features)

    def tensor(dtype):
        return node("tensor_feature.Tensor", "tensor", shape={}, dtype=dtype, encoding="none")

    def pixels(channels):
        return {"shape": {"dimensions": ["-1", "-1", str(channels)]}, "dtype": "uint8"}

    def record(example):
        values = {"image": picture(example.number), "image/filename": f"{example.number}.jpg"}
        if truth.task == "classification":
            return values | {"label": truth.classes.index(example.label)}
        if truth.task == "segmentation":
            return values | {"segmentation_mask": mask_picture(example.label, truth.classes)}
        return values | {
            "image/id": example.number,
            "objects/bbox": [value for t in example.label for value in _numbers(_fractions(t.box), "yxyx")],
            "objects/label": [truth.classes.index(thing.name) for thing in example.label],
            "objects/area": [100] * len(example.label),
            "objects/is_crowd": [0] * len(example.label),
        }

    classes = {"numClasses": str(len(truth.classes))}
    label = node("class_label_feature.ClassLabel", "classLabel", **classes)
    box = node("bounding_boxes.BBoxFeature", "boundingBox", shape={"dimensions": ["4"]}, dtype="float32")
    of_objects = members({"bbox": box, "label": label, "area": tensor("int64"), "is_crowd": tensor("bool")})
    objects = node("sequence_feature.Sequence", "sequence", feature=of_objects, length="-1")
    mask = node("labeled_image.LabeledImage", "image", **pixels(1), useColormap=True, label=classes)
    key, features = {
        "detection": ("objects-label", {"image/id": tensor("int64"), "objects": objects}),
        "classification": ("label", {"label": label}),
        "segmentation": ("segmentation_mask", {"segmentation_mask": mask}),
    }[truth.task]
    features["image"] = node("image_feature.Image", "image", **pixels(3))
    features["image/filename"] = node("text_feature.Text", "text")
    put(folder / "features.json", json.dumps(members(features)))
    put(folder / f"{key}.labels.txt", "".join(f"{name}\n" for name in truth.classes))
    splits = []
    for split, examples in truth.splits().items():
        shards.write(folder / f"made-{split}.tfrecord-00000-of-00001", map(record, examples))
        splits.append({"name": split, "shardLengths": [str(len(examples))]})
    put(folder / "dataset_info.json", json.dumps({"name": "made", "version": "1.0.0", "splits": splits}))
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
    "detection": [coco, voc, yolo, labelme, cvat, table, tfrecord, tfds, rec, parquet],
    "classification": [class_folders, table, tfrecord, tfds, rec, parquet],
    "segmentation": [masks, tfrecord, tfds, parquet],
}
