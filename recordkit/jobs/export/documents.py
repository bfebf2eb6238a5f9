"""The annotation files of an export."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from recordkit.core.statistics import ClassKey
from recordkit.core.text import whole_number
from recordkit.jobs.export.classes import Classes
from recordkit.jobs.export.entries import Entry


def own_ids(entries: Sequence[Entry]) -> list[int] | None:
    """The source ids, if they can serve as COCO's image ids."""
    ids = [whole_number(entry.image_id) or 0 for entry in entries]
    return ids if all(ids) and len(set(ids)) == len(ids) else None


def coco(
    entries: Sequence[Entry], files: Sequence[str], classes: Classes, keypoint_names: Mapping[ClassKey, list[str]]
) -> bytes:
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for entry, file, image_id in zip(entries, files, own_ids(entries) or range(1, len(entries) + 1), strict=True):
        images.append({"id": image_id, "file_name": file, "width": entry.size[0], "height": entry.size[1]})
        for pair, fields in entry.annotations:
            annotations.append(
                {"id": len(annotations) + 1, "image_id": image_id, "category_id": classes.ids[pair]} | fields
            )
    points = {classes.ids[pair]: {"keypoints": names} for pair, names in keypoint_names.items() if pair in classes.ids}
    categories = [{"id": label, "name": name, **points.get(label, {})} for label, name in sorted(classes.names.items())]
    document = {"info": {}, "licenses": [], "images": images, "annotations": annotations, "categories": categories}
    # pycocotools opens the file in the system's encoding, so only ASCII is safe.
    return json.dumps(document, separators=(",", ":")).encode()


def label_list(entries: Sequence[Entry], files: Sequence[str]) -> bytes:
    """As im2rec and `pack` read it."""
    rows = ([*map(repr, entry.vector or [0]), file] for entry, file in zip(entries, files, strict=True))
    return "".join("\t".join([str(index), *row]) + "\n" for index, row in enumerate(rows)).encode()
