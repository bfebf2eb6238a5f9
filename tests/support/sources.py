"""Small COCO, VOC and YOLO datasets."""

import json

from tests.support.images import jpeg


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


class Coco:
    def __init__(self, folder, sound=6, categories=((1, "cat"), (2, "dog"))):
        self.folder = folder
        self.images, self.annotations = [], []
        self.categories = [{"id": label, "name": name} for label, name in categories]
        for number in range(sound):
            self.add(f"sound{number}.jpg", category_id=categories[-1 - number % min(2, len(categories))][0])

    def add(self, name, image=None, declared=(64, 48), file_name=None, boxes=([10, 10, 20, 20],), **fields):
        image_id = len(self.images) + 1
        if image is not False:
            put(self.folder / "images" / name, jpeg(image_id) if image is None else image)
        self.images.append(
            {"id": image_id, "file_name": file_name or name, "width": declared[0], "height": declared[1]}
        )
        for box in boxes:
            x, y = 10, 10
            defaults = {"category_id": self.categories[-1]["id"], "segmentation": [[x, y, x + 20, y, x + 20, y + 20]]}
            self.annotations.append(
                {"id": len(self.annotations) + 1, "image_id": image_id, "bbox": box} | defaults | fields
            )
        return self

    @property
    def document(self):
        return {"images": self.images, "annotations": self.annotations, "categories": self.categories}

    def save(self, name="annotations.json"):
        return put(self.folder / name, json.dumps(self.document))


def voc_object(name="dog", box=(8, 12, 32, 36), more=""):
    corners = "".join(
        f"<{tag}>{value}</{tag}>" for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
    )
    return f"<object><name>{name}</name><bndbox>{corners}</bndbox>{more}</object>"


def voc_xml(filename, objects=None, size="<size><width>64</width><height>48</height></size>"):
    objects = voc_object() if objects is None else objects
    return f"<annotation>\n<filename>{filename}</filename>\n{size}\n{objects}\n</annotation>\n"


def voc(folder, sound=6, **objects_by_stem):
    stems = {f"sound{number}": None for number in range(sound)} | objects_by_stem
    for seed, (stem, objects) in enumerate(stems.items()):
        put(folder / f"{stem}.jpg", jpeg(seed))
        put(folder / f"{stem}.xml", voc_xml(f"{stem}.jpg", objects))
    return folder


def yolo(folder, sound=6, split="", names="cat\n", **rows_by_stem):
    stems = {f"sound{number}": "0 0.5 0.5 0.25 0.5\n" for number in range(sound)} | rows_by_stem
    for seed, (stem, rows) in enumerate(stems.items()):
        put(folder / split / "images" / f"{stem}.jpg", jpeg(seed + 100 * len(split)))
        if rows is not None:
            put(folder / split / "labels" / f"{stem}.txt", rows)
    if names:
        put(folder / "classes.txt", names)
    return folder
