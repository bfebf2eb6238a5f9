"""The objects of one image as COCO's annotations, still without their ids."""

from __future__ import annotations

import json
import math
from typing import Any

from recordkit.core.sample import ClassKey, Object, Outline, Size
from recordkit.images import masks
from recordkit.rules.boxes.masks import MaskInvalid
from recordkit.targets.files import shapes
from recordkit.targets.files.writer import PROPERTIES, ImageWriter, Staged, originals
from recordkit.targets.target import MendedRecord, Stream

_ATTRIBUTES = {"difficult": "difficult flags", "truncated": "truncated flags", "view": "poses"}


class CocoWriter(ImageWriter):
    def annotations(self, mended: MendedRecord, stream: Stream, staged: Staged) -> list[tuple[ClassKey, Any]]:
        return annotations_of(mended, stream, self.fixes.as_found)


def annotations_of(mended: MendedRecord, stream: Stream, as_found: bool = False) -> list[tuple[ClassKey, Any]]:
    annotations = []
    for index, original, thing in zip(mended.fixed.kept, originals(mended), mended.sample.objects or (), strict=True):
        try:
            annotation = _annotation(thing, mended.size)
        except ValueError as error:
            stream.drop(MaskInvalid().defect(str(error), index))
            continue
        if not as_found:
            annotation |= _beyond_export(original, thing, mended)
        annotations.append(((thing.label, thing.name), annotation))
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
    if points := shapes.keypoints_of(thing):
        triples = [
            (round(x * size[0], 4), round(y * size[1], 4), seen) if math.isfinite(x + y) else (0, 0, 0)
            for x, y, seen in zip(points[0::3], points[1::3], points[2::3], strict=True)
        ]
        annotation["keypoints"] = [value for triple in triples for value in triple]
        annotation["num_keypoints"] = sum(seen > 0 for *_, seen in triples)
    return annotation


def _beyond_export(original: Object, thing: Object, mended: MendedRecord) -> dict[str, Any]:
    """Polygons, an area that can be trusted, and VOC's flags under `attributes`, where CVAT puts them too."""
    fields: dict[str, Any] = {}
    frame, size = mended.inspection.picture.frame or mended.size, mended.size
    if (polygons := shapes.polygons_of(original, frame, size)) is not None:
        fields["segmentation"] = [polygon.round(4).ravel().tolist() for polygon in polygons]
    elif not isinstance(thing.mask, bytes) and (pixels := shapes.pixels_of(original, thing, frame, size)) is not None:
        fields["segmentation"] = masks.to_coco_rle(pixels)
    xmin, ymin, xmax, ymax = thing.box
    box_area = (xmax - xmin) * (ymax - ymin) * size[0] * size[1]
    # Evaluation sorts objects into small, medium and large by the area, so a box's own must not be far from it.
    if not (original.area and box_area / 1000 < (thing.area or 0) < 1.5 * box_area):
        if polygons is not None:
            pixels = masks.draw(Outline(json.dumps(fields["segmentation"]).encode()), size)
        else:
            pixels = shapes.pixels_of(original, thing, frame, size)
        fields["area"] = (0 if pixels is None else int(pixels.sum())) or round(box_area, 4)
    if attributes := {name: getattr(thing, name) for name, kind in _ATTRIBUTES.items() if PROPERTIES[kind](thing)}:
        fields["attributes"] = attributes
    return fields
