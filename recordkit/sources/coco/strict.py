"""A COCO file as pycocotools reads it. mmdetection, detectron2 and torchvision all read through that library.

Our reader forgives loose types and absent fields. This second pass, which only an audit makes, names them.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import msgspec

from recordkit import storage
from recordkit.core.findings import Located
from recordkit.core.sample import Defect, Location, Sample
from recordkit.core.text import is_plain_utf8, quoted
from recordkit.sources.coco import coco_json, shapes
from recordkit.sources.coco.coco_json import Annotation, id_key, is_number

_MOST_SCORED = 100
_ANY_MASK = re.compile(rb'"segmentation"\s*:\s*(?:\[\s*(?:\[\s*)?[-\d]|\{\s*")')


def tolerated(path: str, samples: Sequence[Sample], is_stated: bool) -> Iterator[Located]:
    """`samples` are the reader's, one for each entry of `images`. `is_stated` says that --trainer names pycocotools."""
    data = storage.read_bytes(path)
    if not is_plain_utf8(data) or data.endswith(b"\x1a"):
        message = "it is UTF-16, or has a byte-order or end mark, which `json.load` refuses; save it as plain UTF-8"
        yield Location(path), Defect("annotation-nonstandard", message)
    document = coco_json.parse(data)
    has_masks = _ANY_MASK.search(coco_json.as_utf8(data)) is not None
    del data
    if is_stated and not len(document.info):
        message = 'it has no `info`, on which `loadRes` of pycocotools 2.0.9 and 2.0.10 raises; add "info": {}'
        yield Location(path), Defect("annotation-incomplete", message, severity="warning")
    categories = document.categories or []
    for title, entries in (("images", document.images), ("categories", categories)):
        for defect in _id_list_defects(title, [entry.id for entry in entries]):
            yield Location(path), defect
    places: dict[Any, tuple[Any, Location]] = {}
    for image, sample in zip(document.images, samples, strict=False):
        place = Location(path, image=sample.name, image_id=sample.image_id)
        places.setdefault(id_key(image.id), (image.id, place))
        yield from ((place, defect) for defect in _image_defects(image, sample, has_masks))
    annotations = _Annotations(path, places, categories, has_masks, is_stated)
    yield from annotations.defects(coco_json.take_annotations(document))


def _id_list_defects(title: str, ids: list[Any]) -> Iterator[Defect]:
    others = [(position, value) for position, value in enumerate(ids) if value is not None and not is_number(value)]
    if not others:
        return
    start = f"{title}[{others[0][0]}] has the id {quoted(others[0][1])}"
    if len(others) < len(ids) or not all(isinstance(value, str) for _, value in others):
        yield Defect("annotation-id-type", f"{start}; COCOeval cannot sort ids unless all are numbers")
    else:  # Loaders that always pass lists of ids get by.
        message = f"{start}; all these ids are text, which pycocotools takes for a list of letters if given just one"
        yield Defect("annotation-id-type", message, severity="warning")


def _image_defects(image: coco_json.Image, sample: Sample, has_masks: bool) -> Iterator[Defect]:
    fields = {"file_name": image.file_name or image.coco_url, "width": image.width, "height": image.height}
    if absent := [name for name, value in fields.items() if not value]:
        yield Defect("annotation-incomplete", f"the image has no {_listed(absent)}")
    for name in ("width", "height"):
        if (value := fields[name]) and not (type(value) is int or (is_number(value) and not has_masks)):
            yield Defect("annotation-nonstandard", f"the image's {name} is {quoted(value)}; write a whole number")
    path = sample.image_file.path if sample.image_file else None
    if isinstance(image.file_name, str) and image.file_name and path and not path.endswith(f"/{image.file_name}"):
        written = [part for part in image.file_name.split("/") if part not in ("", ".", "..")]
        if storage.split_url(storage.absolute(path)).path.split("/")[-len(written) :] != written:
            message = f"no folder leads from its `file_name` to {path}, so loaders do not find it"
            yield Defect("annotation-nonstandard", message)


class _Annotations:
    """Judges the annotations one by one, and keeps what it needs to compare them."""

    def __init__(
        self,
        path: str,
        images: dict[Any, tuple[Any, Location]],
        categories: list[coco_json.Category],
        has_masks: bool,
        is_stated: bool,
    ) -> None:
        self._path, self._images, self._has_masks, self._is_stated = path, images, has_masks, is_stated
        self._categories = {id_key(category.id): category for category in categories}
        self._first_with_id: dict[Any, int] = {}
        ids = [*(own for own, _ in images.values()), *(category.id for category in categories)]
        self._has_numbered_lists = all(type(own) is int for own in ids)

    def defects(self, entries: Iterable[msgspec.Raw]) -> Iterator[Located]:
        areas, crowds = shapes.Areas(), 0
        scored: Counter[tuple[Any, Any]] = Counter()
        for position, raw in enumerate(entries):
            try:
                entry = coco_json.decode_annotation(raw)
            except (msgspec.DecodeError, RecursionError, UnicodeError):
                continue  # The reader has reported it, as it has an annotation without an image.
            image_key = id_key(entry.image_id)
            place = self._images[image_key][1] if image_key in self._images else Location(self._path)
            is_plain = self._is_plain(entry, position)
            for defect in () if is_plain else (*self._id_defects(entry, position), *self._field_defects(entry)):
                yield place, msgspec.structs.replace(defect, message=f"annotations[{position}]: {defect.message}")
            areas.observe(entry, position, place)
            if entry.iscrowd in (1, "1"):
                crowds += 1
            elif image_key in self._images:
                scored[image_key, id_key(entry.category_id)] += 1
        yield from areas.defects()
        if crowds and not scored:
            message = "every annotation has `iscrowd` 1, so none is trained on or scored; set it to 0"
            yield Location(self._path), Defect("annotation-nonstandard", message)
        for (image_key, category), count in scored.items():
            if count > _MOST_SCORED:
                message = f"it has {count:,} objects of category {category}; set COCOeval's `maxDets` to that or more"
                yield self._images[image_key][1], Defect("too-many-to-score", message)

    def _is_plain(self, entry: Annotation, position: int) -> bool:
        """A quick test that clears nearly all annotations of a sound file."""
        return (
            type(entry.id) is type(entry.image_id) is type(entry.category_id) is int
            and self._first_with_id.setdefault(entry.id, position) == position
            and self._has_numbered_lists
            and entry.iscrowd == 0
            and is_number(entry.area)
            and type(entry.bbox) is list
            and len(entry.bbox) == 4
            and str not in map(type, entry.bbox)
            and (entry.num_keypoints is not None or not len(entry.keypoints))
            and not (self._has_masks and shapes.segmentation_problem(entry.segmentation))
        )

    def _id_defects(self, entry: Annotation, position: int) -> Iterator[Defect]:
        if isinstance(entry.id, list | dict):
            yield Defect("annotation-id-type", f"its id is {quoted(entry.id)}, not a number")
        elif entry.id is not None:
            if (first := self._first_with_id.setdefault(entry.id, position)) != position:
                yield Defect("annotation-id-repeated", f"its id {quoted(entry.id)} is that of annotations[{first}] too")
            if isinstance(entry.id, str) and not isinstance(id_key(entry.id), int):
                message = f"its id {quoted(entry.id)} is no number, on which COCOeval raises"
                yield Defect("annotation-id-type", message, severity=None if self._is_stated else "warning")
        image, category = self._images.get(id_key(entry.image_id)), self._categories.get(id_key(entry.category_id))
        for owner, given, own in (
            ("image", entry.image_id, image and image[0]),
            ("category", entry.category_id, category and category.id),
        ):
            if own is not None and given != own:
                message = f"its {owner}_id is {quoted(given)}, but the {owner}'s id is {quoted(own)}"
                yield Defect("annotation-id-type", message)

    def _field_defects(self, entry: Annotation) -> Iterator[Defect]:
        fields = {"id": entry.id, "bbox": entry.bbox or None, "area": entry.area, "iscrowd": entry.iscrowd}
        absent = [name for name, value in fields.items() if value is None]
        category = self._categories.get(id_key(entry.category_id))
        if category and category.keypoints and entry.num_keypoints is None and not shapes.is_blank(entry.keypoints):
            absent.append("num_keypoints")
        if absent:
            yield Defect("annotation-incomplete", f"it has no {_listed(absent)}")
        if self._has_masks and (problem := shapes.segmentation_problem(entry.segmentation)):
            yield Defect("annotation-incomplete", problem)
        if type(entry.bbox) is list and any(isinstance(value, str) and value != "?" for value in entry.bbox):
            yield Defect("annotation-nonstandard", f"its bbox {quoted(entry.bbox)} holds text; write numbers")
        if entry.area is not None and not is_number(entry.area):
            shown = "not finite" if entry.area == "?" else quoted(entry.area)
            yield Defect("annotation-nonstandard", f"its area is {shown}; write a number")
        if entry.iscrowd not in (None, 0, 1):
            yield Defect("annotation-nonstandard", f"its iscrowd is {quoted(entry.iscrowd)}; write the number 0 or 1")


def _listed(fields: list[str]) -> str:
    return " and no ".join(f"`{field}`" for field in fields)
