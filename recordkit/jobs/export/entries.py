"""Export's tasks: first list what each record holds, then write its image under the name it was given."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recordkit import storage
from recordkit.core.findings import Location
from recordkit.core.sample import Defect, Features, Object, Sample
from recordkit.core.statistics import ClassKey
from recordkit.core.text import text_of
from recordkit.images import masks
from recordkit.images.probe import SUFFIXES
from recordkit.jobs.losses import Outcome, refusal
from recordkit.jobs.spans import Span, SpanReader
from recordkit.rules import catalog
from recordkit.rules.boxes import describe_box
from recordkit.rules.inspect import inspect
from recordkit.schemas.recognition import decode
from recordkit.schemas.roles import KEYPOINT
from recordkit.schemas.schema import Decoded

# The image is exported as it is, damaged or not; these leave nothing to export.
_HOPELESS = ("unparsable-record", "missing-feature", "wrong-type", "length-mismatch", "image-missing")


class Entry(NamedTuple):
    record: int | None
    offset: int
    name: str | None
    image_id: str | None
    suffixes: tuple[str, ...]
    """Those that are true of the image's format."""
    size: tuple[int, int]
    label: ClassKey
    vector: list[float] | None
    annotations: list[tuple[ClassKey, dict[str, Any]]]
    """Each object's class, and its other fields in COCO's form."""


@dataclass
class Listed:
    outcome: Outcome = field(default_factory=Outcome)
    entries: list[Entry] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)
    keypoint_names: dict[ClassKey, list[str]] = field(default_factory=dict)


class ImageTask(NamedTuple):
    span: Span
    paths: dict[int, str]
    """By the offset of the record."""


def list_entries(reader: SpanReader) -> Listed:
    span, listed = reader.span, Listed()
    for record, offset, payload in reader:
        sample, features, _ = (
            decode(payload, span.schema)
            if isinstance(payload, bytes)
            else Decoded(Sample(defects=(payload,)), None, span.schema)
        )
        if sample is None:
            continue
        place = Location(span.file.path, record, offset, sample.name, sample.image_id)
        defects, picture, _, _ = inspect(sample, span.policy)
        causes = [d for d in defects if d in sample.defects or d.rule in _HOPELESS]
        if not causes and span.schema.is_detection and picture.frame is None:
            causes = [d for d in defects if d.rule == "image-undecodable"]  # Boxes cannot be scaled without a size.
        if causes or not sample.image:
            listed.outcome.refuse(place, map(refusal, causes))
            continue
        size = picture.frame or (0, 0)
        annotations = []
        for index, thing in enumerate(sample.objects or ()):
            try:
                annotation = _annotation(thing, size) | _keypoints(features or {}, index, sample, size, listed)
                annotations.append(((thing.label, thing.name), annotation))
            except ValueError as error:
                rule = "mask-invalid" if all(map(math.isfinite, thing.box)) else "box-not-finite"
                listed.outcome.findings.append(catalog.finding(place, Defect(rule, str(error), index, "dropped")))
                listed.outcome.dropped += 1
        suffixes = SUFFIXES.get(picture.info.format, ()) if picture.info else ()
        label = (sample.label, sample.label_name)
        listed.entries.append(
            Entry(record, offset, sample.name, sample.image_id, suffixes, size, label, sample.vector, annotations)
        )
        listed.keys.update(features or ())
        listed.outcome.records += 1
        listed.outcome.written += 1
        listed.outcome.boxes_written += len(annotations)
    return listed


def write_images(task: ImageTask) -> None:
    for folder in {storage.parent(path) for path in task.paths.values()}:
        storage.make_folder(folder)
    for _, offset, payload in SpanReader(task.span):
        if offset in task.paths and isinstance(payload, bytes):
            sample = decode(payload, task.span.schema)[0]
            storage.write_bytes(task.paths[offset], (sample and sample.image) or b"")


def _annotation(thing: Object, size: tuple[int, int]) -> dict[str, Any]:
    """Raises ValueError."""
    if not all(map(math.isfinite, thing.box)):
        raise ValueError(f"{describe_box(thing)} is not finite")
    xmin, ymin, xmax, ymax = (value * size[index % 2] for index, value in enumerate(thing.box))
    # Float32 has some seven digits; more would only be noise.
    box = [round(value, 4) for value in (xmin, ymin, xmax - xmin, ymax - ymin)]
    is_in_pixels = thing.area is not None and math.isfinite(thing.area) and not 0 < thing.area <= 1 < box[2] * box[3]
    area = round(thing.area or 0 if is_in_pixels else box[2] * box[3], 4)
    annotation: dict[str, Any] = {"bbox": box, "area": area, "iscrowd": int(thing.crowd)}
    if isinstance(thing.mask, bytes):
        annotation["segmentation"] = masks.to_coco_rle(masks.read_png(thing.mask))
    return annotation


def _keypoints(features: Features, index: int, sample: Sample, size: tuple[int, int], listed: Listed) -> dict[str, Any]:
    objects = sample.objects or []
    xs, ys, seen, names = (
        features[key].values if (key := KEYPOINT + name) in features else []
        for name in ("x", "y", "visibility", "text")
    )
    count = len(xs) // len(objects)
    if not count or len(ys) != len(xs):
        return {}
    own = slice(index * count, (index + 1) * count)
    if len(names) == len(xs) and isinstance(names[0], bytes):
        pair = (objects[index].label, objects[index].name)
        listed.keypoint_names.setdefault(pair, [text_of(name) for name in names[own]])
    points = zip(xs[own], ys[own], seen[own] or [2] * count, strict=True)
    triples = [
        (round(x * size[0], 4), round(y * size[1], 4), v) if math.isfinite(x + y) else (0, 0, 0) for x, y, v in points
    ]
    return {
        "keypoints": [value for triple in triples for value in triple],
        "num_keypoints": sum(v > 0 for *_, v in triples),
    }
