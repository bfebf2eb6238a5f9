"""The objects of one image as COCO's annotations, still without their ids."""

from __future__ import annotations

import json
import math
from typing import Any

from recordkit.core.sample import Outline
from recordkit.images import masks
from recordkit.rules.boxes.masks import MaskInvalid
from recordkit.targets.files.shapes import Shape, shapes_of
from recordkit.targets.files.writer import Annotation
from recordkit.targets.payloads import ATTRIBUTES, has
from recordkit.targets.stream import MendedRecord, Stream


def annotations_of(mended: MendedRecord, stream: Stream, as_found: bool = False) -> list[Annotation]:
    annotations = []
    for index, shape in zip(mended.fixed.kept, shapes_of(mended), strict=True):
        try:
            annotation = _annotation(shape)
        except ValueError as error:
            stream.drop(MaskInvalid().defect(str(error), index))
            continue
        if not as_found:
            annotation |= _beyond_export(shape)
        annotations.append(((shape.thing.label, shape.thing.name), annotation))
    return annotations


def _annotation(shape: Shape) -> dict[str, Any]:
    """Raises ValueError for a mask that cannot be decoded."""
    thing, size = shape.thing, shape.size
    xmin, ymin, xmax, ymax = (value * size[index % 2] for index, value in enumerate(thing.box))
    # Float32 has some seven digits; more would only be noise.
    box = [round(value, 4) for value in (xmin, ymin, xmax - xmin, ymax - ymin)]
    is_in_pixels = thing.area is not None and math.isfinite(thing.area) and not 0 < thing.area <= 1 < box[2] * box[3]
    area = round(thing.area or 0 if is_in_pixels else box[2] * box[3], 4)
    annotation: dict[str, Any] = {"bbox": box, "area": area, "iscrowd": int(thing.crowd)}
    if isinstance(thing.mask, bytes):
        annotation["segmentation"] = masks.to_coco_rle(masks.read_png(thing.mask))
    if points := shape.keypoints():
        triples = [
            (round(x * size[0], 4), round(y * size[1], 4), seen) if math.isfinite(x + y) else (0, 0, 0)
            for x, y, seen in zip(points[0::3], points[1::3], points[2::3], strict=True)
        ]
        annotation["keypoints"] = [value for triple in triples for value in triple]
        annotation["num_keypoints"] = sum(seen > 0 for *_, seen in triples)
    return annotation


def _beyond_export(shape: Shape) -> dict[str, Any]:
    """Polygons, an area that can be trusted, and VOC's flags under `attributes`, where CVAT puts them too."""
    fields: dict[str, Any] = {}
    thing, size = shape.thing, shape.size
    if (polygons := shape.polygons()) is not None:
        fields["segmentation"] = [polygon.round(4).ravel().tolist() for polygon in polygons]
    elif not isinstance(thing.mask, bytes) and (pixels := shape.pixels()) is not None:
        fields["segmentation"] = masks.to_coco_rle(pixels)
    xmin, ymin, xmax, ymax = thing.box
    box_area = (xmax - xmin) * (ymax - ymin) * size[0] * size[1]
    # Evaluation sorts objects into small, medium and large by the area, so a box's own must not be far from it.
    if not (shape.original.area and box_area / 1000 < (thing.area or 0) < 1.5 * box_area):
        pixels = masks.draw(Outline(json.dumps(fields["segmentation"]).encode()), size) if polygons else shape.pixels()
        fields["area"] = (0 if pixels is None else int(pixels.sum())) or round(box_area, 4)
    if attributes := {name: getattr(thing, name) for name in ATTRIBUTES if has(thing, name)}:
        fields["attributes"] = attributes
    return fields
