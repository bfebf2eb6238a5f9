"""COCO: for each split, an annotation file and the images in a folder beside it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from recordkit import storage
from recordkit.core.errors import UsageError, errors_about
from recordkit.core.sample import ClassKey
from recordkit.core.text import plural, whole_number
from recordkit.layout.splits import is_split_name
from recordkit.options.shared import KEYPOINTS, MASKS
from recordkit.sources.coco import coco_json
from recordkit.targets.files import shapes
from recordkit.targets.files.base import Files, LooseFiles
from recordkit.targets.files.classes import Classes
from recordkit.targets.files.coco_annotations import CocoWriter
from recordkit.targets.files.export import Export
from recordkit.targets.files.names import UniqueNames
from recordkit.targets.files.numbering import ClassIds, title_of
from recordkit.targets.files.writer import PROPERTIES, Entry
from recordkit.targets.options import LABEL_MAP
from recordkit.targets.split_names import NAME

_FILE_NAME = "annotations.json"


class CocoDataset(LooseFiles):
    name = "coco"
    options = (NAME, LABEL_MAP, MASKS, KEYPOINTS)  # Masks and keypoints are written anyway.
    tasks = ("detection",)
    writer = CocoWriter
    holds = tuple(PROPERTIES)

    def where(self, split: str) -> str:
        """Readers take the split from the folder's name only if that is a usual one."""
        return f"{split}/{_FILE_NAME if is_split_name(split) else f'instances_{split}.json'}"

    def arrange(self, splits: Mapping[str, Sequence[Entry]]) -> Files:
        classes, files = self.number_classes(splits, self._earlier_classes(), first=1, allows_gaps=True), Files()
        self._complete(
            [pair for entries in splits.values() for entry in entries for pair in entry.annotations], classes
        )
        for split, entries in splits.items():
            images, document = self.document(entries, classes)
            files |= {f"{split}/{name}": staged for name, staged in images.items()} | {self.where(split): document}
        return files

    def document(self, entries: Sequence[Entry], classes: Classes | ClassIds) -> tuple[Files, bytes]:
        """The images of one split, and its annotation file."""
        unique, files = UniqueNames(), Files()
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
        return files, json.dumps(document, separators=(",", ":")).encode()

    def _complete(self, annotations: Sequence[tuple[ClassKey, dict[str, Any]]], classes: ClassIds) -> None:
        """pycocotools raises for an annotation that lacks the mask or the keypoints that the others have."""
        notes, categories = self.job.report.notes, [c for d in self.job.inputs.datasets for c in d.categories]
        named = {title_of((c.id, c.name)): list(c.keypoints) for c in categories if c.keypoints}
        self.keypoint_names |= {key: named[title_of(key)] for key in classes.ids if title_of(key) in named}
        lengths = {classes.ids[key]: len(fields["keypoints"]) for key, fields in annotations if "keypoints" in fields}
        lengths |= {classes.ids[key]: 3 * len(names) for key, names in self.keypoint_names.items() if lengths}
        if lengths:
            for key, fields in annotations:
                length = lengths.get(classes.ids[key]) or max(lengths.values())
                fields["keypoints"] = (points := fields.get("keypoints", [])) + [0] * (length - len(points))
                fields.setdefault("num_keypoints", 0)
        bare = [fields for _, fields in annotations if "segmentation" not in fields]
        if 0 < len(bare) < len(annotations):
            for fields in bare:
                x, y, width, height = fields["bbox"]
                fields["segmentation"] = [shapes.corners_of((x, y, round(x + width, 4), round(y + height, 4)))]
            notes.append(f"The box stands in for the mask of {plural(len(bare), 'object')}, since the others have one.")
        if any("attributes" in fields for _, fields in annotations):
            notes.append("Difficult and truncated flags and poses are under `attributes`, which pycocotools ignores.")

    def _earlier_classes(self) -> dict[int, str]:
        """The classes of the splits that are in the output already and stay there."""
        names: dict[int, str] = {}
        for name in self.earlier_files:
            if name == self.where(name.partition("/")[0]) and not self.belongs_to_these_splits(name):
                path = storage.join(self.job.folder, name)
                with errors_about(path):
                    categories = coco_json.parse(storage.read_bytes(path)).categories or []
                for category in (category for category in categories if isinstance(category.id, int)):
                    if names.setdefault(category.id, str(category.name)) != str(category.name):
                        raise UsageError(f"{path} names class {category.id} unlike another split; use another folder")
        return names

    def _image_ids(self, entries: Sequence[Entry]) -> Sequence[int]:
        """The source ids, if they can serve as COCO's."""
        ids = [whole_number(entry.image_id) or 0 for entry in entries]
        if all(ids) and len(set(ids)) == len(ids):
            return ids
        note = "The source ids are not distinct numbers from 1, so images are numbered anew."
        if any(entry.image_id for entry in entries) and note not in self.job.report.notes:
            self.job.report.notes.append(note)
        return range(1, len(entries) + 1)


class CocoFiles(Export, CocoDataset):
    """What `export` writes for detection data."""

    def files_of_split(self, entries: Sequence[Entry], classes: Classes) -> Files:
        images, document = self.document(entries, classes)
        return images | {_FILE_NAME: document}

    def summary(self) -> Iterable[tuple[str, str]]:
        return [("COCO", self.job.folder)]
