"""COCO: for each split, an annotation file and the images in a folder beside it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from recordkit.classes.numbering import Numbering
from recordkit.core.text import Aside, plural, whole_number
from recordkit.layout.splits import is_split_name
from recordkit.options.shared import KEYPOINTS, MASKS
from recordkit.sources.coco import COCO
from recordkit.targets.files import shapes
from recordkit.targets.files.base import LooseFiles
from recordkit.targets.files.coco_annotations import annotations_of
from recordkit.targets.files.names import UniqueNames
from recordkit.targets.files.writer import Annotation, Entry, ImageWriter, Staged
from recordkit.targets.options import LABEL_MAP
from recordkit.targets.payloads import DETAILS
from recordkit.targets.split_names import NAME
from recordkit.targets.stream import MendedRecord, Stream
from recordkit.targets.target import Files

FILE_NAME = "annotations.json"


class CocoWriter(ImageWriter):
    def annotations(self, mended: MendedRecord, stream: Stream, staged: Staged) -> list[Annotation]:
        return annotations_of(mended, stream, self.fixes.as_found)


class CocoDataset(LooseFiles):
    name = "coco"
    options = (NAME, LABEL_MAP, MASKS, KEYPOINTS)  # Masks and keypoints are written anyway.
    tasks = ("detection",)
    source = COCO
    writer = CocoWriter
    holds = DETAILS

    def where(self, split: str) -> str:
        """Readers take the split from the folder's name only if that is a usual one."""
        return f"{split}/{FILE_NAME if is_split_name(split) else f'instances_{split}.json'}"

    def numbering(self) -> Numbering:
        """COCO's ids count from 1, but inputs that count from 0 keep theirs if they have no class 0."""
        has_zero = any(entry.rank == 0 for entry in self.classes.kept)
        first = 1 if has_zero or self.settings[LABEL_MAP] else min(1, self.classes.first_label)
        return Numbering(first, self.earlier_classes(), self.job.folder, needs_names=True, holds_keypoints=True)

    def arrange(self, splits: Mapping[str, Sequence[Entry]]) -> Files:
        files, names = Files(), dict(self.classes.stored.names)
        annotations = [pair for entries in splits.values() for entry in entries for pair in entry.annotations]
        if any(label is None for (label, _), _ in annotations):  # Only `export` lets such objects pass.
            names[max(names, default=0) + 1] = "unnamed"
        if not self.salvages:
            self._complete(annotations)
        for split, entries in splits.items():
            images, document = self._document(entries, names)
            files |= {self.below(split) + name: staged for name, staged in images.items()}
            files[self.where(split)] = document
        return files

    def _document(self, entries: Sequence[Entry], names: Mapping[int, str]) -> tuple[Files, bytes]:
        """The images of one split, and its annotation file."""
        unique, files = UniqueNames(), Files()
        images: list[dict[str, Any]] = []
        annotations: list[dict[str, Any]] = []
        for position, (entry, image_id) in enumerate(zip(entries, self._image_ids(entries), strict=True)):
            name = unique.take_for_image(entry.name, f"{position:08}", entry.suffixes)
            files[f"images/{name}"] = entry.staged
            images.append({"id": image_id, "file_name": name, "width": entry.size[0], "height": entry.size[1]})
            for (label, _), fields in entry.annotations:
                ids = {"id": len(annotations) + 1, "image_id": image_id, "category_id": label or max(names)}
                annotations.append(ids | fields)
        points = {label: {"keypoints": of_class} for label, of_class in self.classes.keypoints.items()}
        categories = [{"id": label, "name": name, **points.get(label, {})} for label, name in sorted(names.items())]
        document = {"info": {}, "licenses": [], "images": images, "annotations": annotations, "categories": categories}
        # pycocotools opens the file in the system's encoding, so only ASCII is safe.
        return files, json.dumps(document, separators=(",", ":")).encode()

    def _complete(self, annotations: Sequence[Annotation]) -> None:
        """pycocotools raises for an annotation that lacks the mask or the keypoints that the others have."""
        notes = self.job.report.notes
        lengths = {label: len(fields["keypoints"]) for (label, _), fields in annotations if "keypoints" in fields}
        lengths |= {label: 3 * len(names) for label, names in self.classes.keypoints.items() if lengths}
        if lengths:
            for (label, _), fields in annotations:
                length = lengths.get(label) or max(lengths.values())
                fields["keypoints"] = (points := fields.get("keypoints", [])) + [0] * (length - len(points))
                fields.setdefault("num_keypoints", 0)
        bare = [fields for _, fields in annotations if "segmentation" not in fields]
        if 0 < len(bare) < len(annotations):
            for fields in bare:
                x, y, width, height = fields["bbox"]
                fields["segmentation"] = [shapes.corners_of((x, y, round(x + width, 4), round(y + height, 4)))]
            notes.append(f"The box stands in for the mask of {plural(len(bare), 'object')}, since the others have one.")
        if any("attributes" in fields for _, fields in annotations):
            notes.append(
                Aside("Difficult and truncated flags and poses are under `attributes`, which pycocotools ignores.")
            )

    def _image_ids(self, entries: Sequence[Entry]) -> Sequence[int]:
        """The source ids, if they can serve as COCO's."""
        ids = [whole_number(entry.image_id) or 0 for entry in entries]
        if all(ids) and len(set(ids)) == len(ids):
            return ids
        if any(entry.image_id for entry in entries):
            self.job.note("The source ids are not distinct numbers from 1, so images are numbered anew.")
        return range(1, len(entries) + 1)
