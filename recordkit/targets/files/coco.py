"""COCO: annotations.json, and the images in a folder beside it."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

from recordkit.core.sample import ClassKey, Feature, Object, Size
from recordkit.core.text import text_of, whole_number
from recordkit.images import masks
from recordkit.rules.boxes.masks import MaskInvalid
from recordkit.schemas.roles import KEYPOINT
from recordkit.targets.files.base import Entry, ImageWriter, LooseFiles, Staged
from recordkit.targets.files.classes import Classes
from recordkit.targets.files.names import UniqueNames
from recordkit.targets.target import Mended, Stream


class CocoWriter(ImageWriter):
    def annotations(self, mended: Mended, stream: Stream, staged: Staged) -> list[tuple[ClassKey, Any]]:
        annotations = []
        names = (mended.record.features or {}).get(KEYPOINT + "text", Feature(None, []))
        for index, thing in zip(mended.fixed.kept, mended.sample.objects or (), strict=True):
            key, count = (thing.label, thing.name), len(thing.keypoints or ()) // 3
            try:
                annotations.append((key, _annotation(thing, mended.size)))
            except ValueError as error:
                stream.drop(MaskInvalid().defect(str(error), index))
            if count and names.kind == "bytes" and len(names.values) == count * len(mended.inspection.boxes):
                staged.keypoint_names.setdefault(
                    key, list(map(text_of, names.values[index * count : (index + 1) * count]))
                )
        return annotations


def _annotation(thing: Object, size: Size) -> dict[str, Any]:
    """Raises ValueError for a mask that cannot be decoded."""
    xmin, ymin, xmax, ymax = (value * size[index % 2] for index, value in enumerate(thing.box))
    # Float32 has some seven digits; more would only be noise.
    box = [round(value, 4) for value in (xmin, ymin, xmax - xmin, ymax - ymin)]
    is_in_pixels = thing.area is not None and math.isfinite(thing.area) and not 0 < thing.area <= 1 < box[2] * box[3]
    area = round(thing.area or 0 if is_in_pixels else box[2] * box[3], 4)
    annotation: dict[str, Any] = {"bbox": box, "area": area, "iscrowd": int(thing.crowd)}
    if isinstance(thing.mask, bytes):
        annotation["segmentation"] = masks.to_coco_rle(masks.read_png(thing.mask))
    if points := thing.keypoints:
        triples = [
            (round(x * size[0], 4), round(y * size[1], 4), seen) if math.isfinite(x + y) else (0, 0, 0)
            for x, y, seen in zip(points[0::3], points[1::3], points[2::3], strict=True)
        ]
        annotation["keypoints"] = [value for triple in triples for value in triple]
        annotation["num_keypoints"] = sum(seen > 0 for *_, seen in triples)
    return annotation


class CocoFiles(LooseFiles):
    name = "coco"
    writer = CocoWriter
    holds_boxes = True

    def arrange(self, entries: Sequence[Entry], classes: Classes) -> dict[str, str | bytes]:
        unique, files = UniqueNames(), dict[str, str | bytes]()
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for position, (entry, image_id) in enumerate(zip(entries, self._image_ids(entries), strict=True)):
            name = unique.take_for_image(entry.name, f"{position:08}", entry.suffixes)
            files[f"images/{name}"] = entry.staged
            images.append({"id": image_id, "file_name": name, "width": entry.size[0], "height": entry.size[1]})
            for key, fields in entry.annotations:
                annotations.append(
                    {"id": len(annotations) + 1, "image_id": image_id, "category_id": classes.ids[key]} | fields
                )
        points = {
            classes.ids[key]: {"keypoints": names} for key, names in self.keypoint_names.items() if key in classes.ids
        }
        categories = [
            {"id": label, "name": name, **points.get(label, {})} for label, name in sorted(classes.names.items())
        ]
        document = {"info": {}, "licenses": [], "images": images, "annotations": annotations, "categories": categories}
        # pycocotools opens the file in the system's encoding, so only ASCII is safe.
        return files | {"annotations.json": json.dumps(document, separators=(",", ":")).encode()}

    def summary(self) -> Iterable[tuple[str, str]]:
        return [("COCO", self.job.folder)]

    def _image_ids(self, entries: Sequence[Entry]) -> Sequence[int]:
        """The source ids, if they can serve as COCO's."""
        ids = [whole_number(entry.image_id) or 0 for entry in entries]
        if all(ids) and len(set(ids)) == len(ids):
            return ids
        if any(entry.image_id for entry in entries):
            self.job.report.notes.append("The source ids are not distinct numbers from 1, so images are numbered anew.")
        return range(1, len(entries) + 1)
