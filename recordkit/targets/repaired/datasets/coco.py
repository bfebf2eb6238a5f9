"""Mending a COCO file."""

from __future__ import annotations

import contextlib
import itertools
import json
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.sample import Object, Outline, Size
from recordkit.core.text import decode_text
from recordkit.images import masks
from recordkit.sources.coco import coco_json
from recordkit.sources.coco.coco_json import id_key
from recordkit.sources.coco.reader import category_name
from recordkit.targets.repaired.datasets.decisions import Decision
from recordkit.targets.repaired.datasets.editor import Copy, Editor, Judged, plain_number, require_same_objects
from recordkit.targets.repaired.datasets.json_spans import REMOVE, edit_lists
from recordkit.targets.repaired.plan import RequestedEdits

_ID_TYPE = "annotation-id-type"


class CocoEditor(Editor):
    mends = frozenset({"annotation-id-repeated", _ID_TYPE, "annotation-incomplete", "annotation-nonstandard"})

    def refuse_unfit(self, edits: RequestedEdits) -> None:
        if edits.normalize_boxes:
            raise UsageError("--normalize-boxes does not apply to COCO, whose boxes are pixels")
        lowest = min((category.id for category in self.dataset.categories if category.id is not None), default=0)
        if lowest + edits.label_shift < 0:
            raise UsageError(f"--shift-labels {edits.label_shift} would make category {lowest} negative")

    def companions(self) -> Iterable[str]:
        return [self.dataset.path]

    def edit(self, judged: Sequence[Judged], copy: Copy) -> None:
        path = storage.full_path(self.dataset.path)
        data = storage.read_bytes(path)
        document = _Document(judged, copy, *_ids(data))
        edits = {"images": document.image, "annotations": document.annotation, "categories": document.category}
        # pycocotools reads neither UTF-16 nor a byte-order mark, so the copy is plain UTF-8.
        text = edit_lists(decode_text(data), edits)
        if copy.plan.policy.trainer and not len(coco_json.parse(data).info):
            text = text.replace("{", '{"info": {}, ', 1)
        copy.contents[path] = text.encode()
        for key, (_, sample, decision) in document.by_id.items():
            if decision:
                require_same_objects(path, document.seen[key], sample)
        self._keep_images_of_other_files(judged, copy)

    def _keep_images_of_other_files(self, judged: Sequence[Judged], copy: Copy) -> None:
        """COCO's files of keypoints and captions list the same images, and may still need one that is left out."""
        gone = [sample.image_file.path for _, sample, decision in judged if sample.image_file and not decision]
        name = storage.name(self.dataset.path)
        if not gone or "instances_" not in name:
            return
        for kind in ("person_keypoints_", "captions_"):
            twin = storage.full_path(storage.join(storage.parent(self.dataset.path), name.replace("instances_", kind)))
            if twin in copy.files:
                copy.files.update(filter(storage.is_file, map(storage.full_path, gone)))
                copy.notes.append(f"{twin} is copied as it is, so the files of the images that are left out stay.")


def _ids(data: bytes) -> tuple[set[int], dict[str | None, Any]]:
    """The ids of the annotations, and the id of each category by its name."""
    document, ids = coco_json.parse(data), set()
    for raw in coco_json.take_annotations(document):
        with contextlib.suppress(ValueError, RecursionError):
            ids.add(id_key(coco_json.decode_annotation(raw).id))
    categories: dict[str | None, Any] = {
        category_name(entry): entry.id for entry in reversed(document.categories or [])
    }
    return {number for number in ids if isinstance(number, int)}, categories


class _Document:
    """Edits the entries of one file, which must come in the order in which the reader met them."""

    def __init__(
        self, judged: Sequence[Judged], copy: Copy, annotation_ids: set[int], categories: dict[str | None, Any]
    ) -> None:
        self._images, self._copy, self._spelled = iter(judged), copy, categories
        self.by_id: dict[str | None, Judged] = {}
        for entry in judged:
            self.by_id.setdefault(entry.sample.image_id, entry)
        self.seen: Counter[str | None] = Counter()
        # pycocotools takes id 0 for "no match", so for a trainer that reads COCO that id counts as taken.
        trainer = copy.plan.policy.trainer
        self._used_ids: set[int | str] = {0} if trainer and trainer.source else set()
        self._new_ids = itertools.count(max([0, *annotation_ids]) + 1)
        self._mends_types = _ID_TYPE in copy.plan.rules_broken

    def category(self, entry: dict[str, Any]) -> Any:
        return _changed(entry, {"id": self._category_id(entry["id"])})

    def image(self, entry: dict[str, Any]) -> Any:
        _, sample, decision = next(self._images)
        if decision is None:
            return REMOVE
        sides = zip(("width", "height"), decision.size, strict=True)
        changes = {name: side for name, side in sides if type(entry.get(name)) is not int or entry[name] < 1}
        return self._note(sample.key, entry, changes | {"id": self._id(entry["id"])})

    def annotation(self, entry: Any) -> Any:
        key = id_key(entry.get("image_id")) if isinstance(entry, dict) else None
        if key is None or str(key) not in self.by_id:
            return REMOVE
        (_, sample, decision), index = self.by_id[str(key)], self.seen[str(key)]
        self.seen[str(key)] += 1
        if decision is None or index in decision.dropped or index >= len(sample.objects or ()):
            return REMOVE
        category = (
            self._spelled[decision.relabelled[index][1]] if index in decision.relabelled else entry["category_id"]
        )
        changes = {
            "id": self._annotation_id(entry.get("id")),
            "image_id": self._id(entry["image_id"]),
            "category_id": self._category_id(category),
        }
        return self._note(sample.key, entry, changes | _fields(entry, (sample.objects or [])[index], index, decision))

    def _id(self, value: Any) -> Any:
        """Ids that are spelled in several ways all get the plain one."""
        return id_key(value) if self._mends_types else value

    def _category_id(self, value: Any) -> Any:
        key, shift = id_key(value), self._copy.plan.edits.label_shift
        return key + shift if shift and isinstance(key, int) else self._id(value)

    def _annotation_id(self, value: Any) -> Any:
        """The first annotation with an id keeps it."""
        key = id_key(value)
        if key is None or key in self._used_ids or (self._mends_types and not isinstance(key, int)):
            return next(self._new_ids)
        self._used_ids.add(key)
        return self._id(value)

    def _note(self, key: int | None, entry: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        if (edited := _changed(entry, changes)) is not entry:
            self._copy.edited.add(key)
        return edited


def _fields(entry: dict[str, Any], thing: Object, index: int, decision: Decision) -> dict[str, Any]:
    """The new box, and the fields that pycocotools needs and that the annotation itself implies."""
    changes: dict[str, Any] = {}
    xmin, ymin, xmax, ymax = decision.in_pixels(index) if index in decision.moved else thing.box
    if index in decision.moved or not (entry.get("bbox") and all(map(_is_number, entry["bbox"]))):
        changes["bbox"] = list(map(plain_number, (xmin, ymin, xmax - xmin, ymax - ymin)))
    outline, meant = entry.get("segmentation"), decision.reread.get(index, thing)
    if isinstance(meant.mask, Outline) and meant.mask != thing.mask:
        changes["segmentation"] = outline = [list(map(plain_number, part)) for part in json.loads(meant.mask.json)]
    if meant.keypoints and meant.keypoints != thing.keypoints:
        changes["keypoints"] = list(map(plain_number, meant.keypoints))
    if isinstance(outline, list) and outline and not any(isinstance(value, list) for value in outline):
        changes["segmentation"] = [outline]
    if meant.area is None or (index in decision.moved and not outline):
        changes["area"] = plain_number(_mask_area(outline, decision.size) or (xmax - xmin) * (ymax - ymin))
    elif not _is_number(entry["area"]):
        changes["area"] = plain_number(meant.area)
    if entry.get("iscrowd") not in (0, 1):
        changes["iscrowd"] = int(thing.crowd)
    if thing.keypoints and "num_keypoints" not in entry:
        changes["num_keypoints"] = sum(seen > 0 for seen in thing.keypoints[2::3])
    return changes


def _mask_area(segmentation: Any, size: Size) -> int:
    try:
        return int(masks.draw(Outline(json.dumps(segmentation).encode()), size).sum()) if segmentation else 0
    except ValueError:
        return 0


def _is_number(value: Any) -> bool:
    return type(value) is int or (type(value) is float and math.isfinite(value))


def _changed(entry: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """The entry itself if it has these values already. 7.0 is another value than 7."""
    is_same = all(type(entry.get(key)) is type(value) and entry[key] == value for key, value in changes.items())
    return entry if is_same else entry | changes
