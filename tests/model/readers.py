"""Reading each target back, with TensorFlow, pycocotools or the format's description. Each gives Examples."""

import contextlib
import io
import json
import re
import struct
from xml.etree import ElementTree

import numpy as np
import pyarrow.parquet as pq
import yaml
from PIL import Image
from pycocotools.coco import COCO

from tests.model.truth import BANDS, HEIGHT, WIDTH, Example, Thing, number_of
from tests.support import packs, shards
from tests.support.masks import MASK

SIDES = (WIDTH, HEIGHT) * 2


def _pixels(fractions):
    return tuple(round(value * side) for value, side in zip(fractions, SIDES, strict=False))


def _things(things):
    return tuple(sorted(things))


def _bands(data, names):
    row = np.asarray(Image.open(io.BytesIO(data)))[0, :: WIDTH // BANDS]
    return tuple(None if value == 255 else names[value] for value in row.tolist())


def _numbered_lines(path):
    return {int(line.partition(":")[0]): line.partition(":")[2] for line in path.read_text().splitlines()}


def tfrecord(folder, task):
    if task == "detection":
        items = re.findall(r'id: (\d+)\s+name: "(.*)"', (folder / "label_map.pbtxt").read_text())
        names = {int(label): name for label, name in items}
    else:
        names = _numbered_lines(folder / "labels.txt")
    for path in folder.glob("*-of-*"):
        for record in map(shards.parsed, shards.payloads(path)):
            if task == "detection":
                label = _things(_objects_of_example(record, names))
            else:
                label = _bands(record[MASK][0], names) if MASK in record else names[record["image/class/label"][0]]
            yield Example(number_of(record["image/encoded"][0]), path.name.rsplit("-", 3)[0], label)


def _objects_of_example(record, names):
    labels, texts = record.get(shards.LABEL, []), record.get(shards.TEXT)
    assert not texts or [text.decode() for text in texts] == [names[label] for label in labels]
    columns = (record.get(f"image/object/keypoint/{key}", []) for key in ("text", "x", "y"))
    points = [(text.decode(), *_pixels(place)) for text, *place in zip(*columns, strict=True)]
    for place, (label, box) in enumerate(zip(labels, shards.boxes_of(record) if labels else [], strict=True)):
        yield Thing(names[label], _pixels(box), tuple(sorted(points[3 * place : 3 * place + 3])))


def tfds(folder, task):
    """As TFDS finds and counts the records. That it decodes such ones is tested in tests/tfds, since it is slow."""
    key = {"detection": "objects-label", "classification": "label", "segmentation": "segmentation_mask"}[task]
    names = (folder / f"{key}.labels.txt").read_text().splitlines()
    assert len(set(names)) == len(names) and f'"numClasses": "{len(names)}"' in (folder / "features.json").read_text()
    for split in json.loads((folder / "dataset_info.json").read_text())["splits"]:
        for number, length in enumerate(lengths := split["shardLengths"]):
            name = split["filepathTemplate"].format(
                SHARD_X_OF_Y=f"{number:05}-of-{len(lengths):05}", FILEFORMAT="tfrecord"
            )
            payloads = shards.payloads(folder / name)
            assert len(payloads) == int(length)
            for record in map(shards.parsed, payloads):
                if task == "detection":
                    boxes = np.reshape(record.get("objects/bbox", []), (-1, 4))[:, [1, 0, 3, 2]].tolist()
                    pairs = zip(record.get("objects/label", []), boxes, strict=True)
                    label = _things(Thing(names[label], _pixels(box)) for label, box in pairs)
                else:
                    label = _bands(record[key][0], names) if task == "segmentation" else names[record[key][0]]
                yield Example(number_of(record["image"][0]), split["name"], label)


def rec(folder, task):
    for path in folder.glob("*.rec"):
        listed, data = path.with_suffix(".classes.txt"), path.read_bytes()
        names = listed.read_text().splitlines() if listed.exists() else []  # A pack without any box has no classes.
        for line in path.with_suffix(".idx").read_text().splitlines():
            start = int(line.split()[1])
            magic, length, count, first = struct.unpack_from("<4sIIf", data, start)
            assert magic == packs.MAGIC and length < 1 << 29
            values = struct.unpack_from(f"<{count}f", data, start + 32) or [first]
            rows = (values[row : row + 5] for row in range(2, len(values), 5))
            things = (Thing(names[int(row[0])], _pixels(row[1:])) for row in rows)
            label = _things(things) if task == "detection" else names[int(values[0])]
            yield Example(number_of(data[start + 32 + 4 * count : start + 8 + length]), path.stem, label)


def parquet(folder, task):
    """`datasets` takes the features of one file for all. That it loads such files is tested in tests/parquet."""
    tables = {path: pq.read_table(path) for path in folder.glob("data/*")}
    (metadata,) = {tuple(sorted(table.schema.metadata.items())) for table in tables.values()}
    (_, theirs), (_, ours) = metadata
    features, points = json.loads(theirs)["info"]["features"], json.loads(ours)["keypoints"]
    for path, table in tables.items():
        for row in table.to_pylist():
            if task == "detection":
                label = _things(_objects_of_row(row["objects"], features["objects"]["category"]["feature"], points))
            elif task == "segmentation":
                names = json.loads((folder / "id2label.json").read_text())
                label = _bands(row["mask"]["bytes"], {int(label): name for label, name in names.items()})
            else:
                label = features["label"]["names"][row["label"]]
            yield Example(number_of(row["image"]["bytes"]), path.name.partition("-")[0], label)


def _objects_of_row(objects, category, names_of_points):
    for place, (label, (x, y, width, height)) in enumerate(zip(objects["category"], objects["bbox"], strict=True)):
        values = [round(value) for value in objects["keypoints"][place]] if names_of_points else []
        points = sorted(zip(names_of_points.get(str(label), ()), values[0::3], values[1::3], strict=False))
        yield Thing(category["names"][label], tuple(map(round, (x, y, x + width, y + height))), tuple(points))


def coco(folder, task):
    meanings = {}
    for path in folder.glob("*/*.json"):
        with contextlib.redirect_stdout(io.StringIO()):
            dataset = COCO(path)
        for label, category in dataset.cats.items():
            assert meanings.setdefault(label, category["name"]) == category["name"]
        for image in dataset.imgs.values():
            things = []
            for entry in dataset.imgToAnns[image["id"]]:
                category, (x, y, width, height) = dataset.cats[entry["category_id"]], entry["bbox"]
                values = [round(value) for value in entry.get("keypoints", ())]
                points = sorted(zip(category.get("keypoints", ()), values[0::3], values[1::3], strict=False))
                things.append(Thing(category["name"], tuple(map(round, (x, y, x + width, y + height))), tuple(points)))
            data = (path.parent / "images" / image["file_name"]).read_bytes()
            yield Example(number_of(data), path.parent.name, _things(things))


def voc(folder, task):
    names = [line.partition(":")[0] for line in (folder / "labelmap.txt").read_text().splitlines()[1:]]
    for path in folder.glob("ImageSets/*/*.txt"):
        for stem in path.read_text().splitlines():
            if task == "segmentation":
                label = _bands((folder / f"SegmentationClass/{stem}.png").read_bytes(), names)
            else:
                elements = ElementTree.parse(folder / f"Annotations/{stem}.xml").findall("object")
                label = _things(
                    Thing(element.findtext("name"), tuple(round(float(side.text)) for side in element.find("bndbox")))
                    for element in elements
                )
                assert {thing.name for thing in label} <= set(names)
            yield Example(number_of((folder / f"JPEGImages/{stem}.jpg").read_bytes()), path.stem, label)


def yolo(folder, task):
    names = yaml.safe_load((folder / "data.yaml").read_text())["names"]
    assert list(names) == list(range(len(names)))
    for path in folder.glob("*/images/*"):
        split, things = path.parents[1], []
        for row in (split / f"labels/{path.stem}.txt").read_text().splitlines():
            label, x, y, width, height, *more = map(float, row.split())
            if more and len(more) % 2 == 0:  # A polygon.
                xs, ys = [x, width, *more[0::2]], [y, height, *more[1::2]]
                box = _pixels((min(xs), min(ys), max(xs), max(ys)))
            else:
                box = _pixels((x - width / 2, y - height / 2, x + width / 2, y + height / 2))
            things.append(Thing(names[int(label)], box))
        yield Example(number_of(path.read_bytes()), split.name, _things(things))


def folders(folder, task):
    """A folder's name has `_` in place of a slash."""
    for path in folder.glob("*/images/*" if task == "segmentation" else "*/*/*.jpg"):
        label = path.parent.name.replace("_", "/")
        if task == "segmentation":
            mask = path.parents[1] / f"masks/{path.stem}.png"
            label = _bands(mask.read_bytes(), _numbered_lines(folder / "labels.txt"))
        yield Example(number_of(path.read_bytes()), path.parents[1].name, label)


READERS = {
    "detection": [tfrecord, tfds, rec, parquet, coco, voc, yolo],
    "classification": [tfrecord, tfds, rec, parquet, folders],
    "segmentation": [tfrecord, tfds, parquet, voc, folders],
}
