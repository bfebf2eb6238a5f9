"""YOLO as Ultralytics reads it: data.yaml, and for each split a folder of images and one of label files."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from recordkit import storage
from recordkit.classes.numbering import Numbering
from recordkit.core.errors import UsageError
from recordkit.core.sample import Box, Outline
from recordkit.core.text import as_decimal, plural
from recordkit.layout.splits import split_in
from recordkit.options.shared import KEYPOINTS, MASKS
from recordkit.schemas.batch import Origin
from recordkit.sources.yolo import YOLO
from recordkit.targets.files import shapes
from recordkit.targets.files.base import LooseFiles
from recordkit.targets.files.names import UniqueNames
from recordkit.targets.files.writer import Annotation, Entry, ImageWriter, Staged
from recordkit.targets.options import LABEL_MAP
from recordkit.targets.payloads import has
from recordkit.targets.split_names import NAME
from recordkit.targets.stream import MendedRecord, Stream
from recordkit.targets.target import Files, Job

_DESCRIPTION = "data.yaml"
_BOXES_AS_POLYGONS = "boxes as polygons"


class Row(NamedTuple):
    box: Box
    polygon: str
    """Empty unless polygons are written."""
    keypoints: list[float]


@dataclass(frozen=True)
class YoloWriter(ImageWriter):
    writes_polygons: bool = False

    def annotations(self, mended: MendedRecord, stream: Stream, staged: Staged) -> list[Annotation]:
        rows = []
        for shape in shapes.shapes_of(mended):
            thing, polygon = shape.thing, _polygon(shape) if self.writes_polygons else []
            if polygon is None:  # Ultralytics drops every polygon of a dataset that has one plain box.
                polygon = shapes.corners_of(thing.box)
                staged.counts[_BOXES_AS_POLYGONS] += 1
            rows.append(((thing.label, thing.name), Row(thing.box, _numbers(polygon), shape.keypoints())))
        return rows


def _polygon(shape: shapes.Shape) -> list[float] | None:
    """The object's polygon, in fractions. A row holds only one, so the parts of an object are joined."""
    rings, size = shape.polygons(), shape.size
    if rings is None and (pixels := shape.pixels()) is not None:
        rings = shapes.trace(pixels)
    if not rings:
        return None
    points = (shapes.joined(rings) / size).clip(0, 1)
    return list(points.ravel().tolist()) if (np.ptp(points, axis=0) * size).min() >= 1 else None


class YoloDataset(LooseFiles):
    name = "yolo"
    options = (NAME, LABEL_MAP, MASKS, KEYPOINTS)
    tasks = ("detection",)
    source = YOLO
    class_files = (_DESCRIPTION,)

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        settings = job.settings
        if settings[MASKS] and settings[KEYPOINTS]:
            raise UsageError("a YOLO row holds a polygon or keypoints; give only one of --masks and --keypoints")
        self._has_polygons = self._writes_polygons()
        self.holds = ("mask",) if self._has_polygons else ("keypoints",)
        self._points = 0

    def numbering(self) -> Numbering:
        earlier, has_points = self.earlier_classes(), not self._has_polygons
        return Numbering(0, earlier, self.job.folder, allows_gaps=False, needs_names=True, holds_keypoints=has_points)

    def new_writer(self, origin: Origin, piece: int) -> ImageWriter:
        return YoloWriter(*self.checks(origin), self.job.staging, piece, writes_polygons=self._has_polygons)

    def arrange(self, splits: Mapping[str, Sequence[Entry]]) -> Files:
        files = Files()
        self._points = self._keypoint_count(splits)
        for split, entries in splits.items():
            unique = UniqueNames()
            for stem in ("classes", "labels"):  # A label file of that name would be taken for the list of classes.
                unique.take(stem)
            for position, entry in enumerate(entries):
                stem, suffix = unique.take_stem(entry.name, f"{position:08}", entry.suffixes)
                rows = (f"{label} {self._values(row)}\n" for (label, _), row in entry.annotations)
                files[f"{split}/images/{stem}{suffix}"] = entry.staged
                files[f"{split}/labels/{stem}.txt"] = "".join(rows).encode()
        return files | {_DESCRIPTION: self._description([*self._other_splits, *splits], self.classes.stored.names)}

    def add_notes(self, files: Files) -> None:
        super().add_notes(files)
        notes = self.job.report.notes
        if self.counts["mask"] and not self._has_polygons and not self._other_splits:
            notes.append("With --masks, each row holds the object's polygon in place of its box.")
        if count := self.counts[_BOXES_AS_POLYGONS]:
            notes.append(f"The box stands in for the polygon of {plural(count, 'object')}, since all rows need one.")

    def summary(self) -> Iterable[tuple[str, str]]:
        yield from super().summary()
        yield "data", storage.join(self.job.folder, _DESCRIPTION)
        yield "task", "segment" if self._has_polygons else "pose" if self._points else "detect"

    def _writes_polygons(self) -> bool:
        """Ultralytics takes one kind of row for a whole dataset, so a split that is added follows the others."""
        settings, earlier = self.settings, self._earlier_rows_are_polygons()
        if earlier is None:
            return settings[MASKS] or (not settings[KEYPOINTS] and self._were_drawn_as_polygons())
        if settings[KEYPOINTS if earlier else MASKS]:
            kind, flag = ("polygons", KEYPOINTS.flag) if earlier else ("boxes", MASKS.flag)
            raise UsageError(f"the splits in {self.job.folder} hold {kind}; leave out {flag}, or use another folder")
        return earlier

    def _earlier_rows_are_polygons(self) -> bool | None:
        """None if the splits that stay have no row."""
        staying = {storage.join(self.job.folder, name) for name in self.staying_files}
        samples = (s for s in (self.earlier.samples() if self.earlier else ()) if s.annotation_file in staying)
        return next((thing.mask is not None for sample in samples for thing in sample.objects or ()), None)

    def _were_drawn_as_polygons(self) -> bool:
        """COCO gives each object a box too. In other formats a polygon is all there is, so it stays one."""
        datasets = [dataset for dataset in self.inputs.datasets if not dataset.reader.has_boxes_of_its_own]
        samples = (sample for dataset in datasets for sample in dataset.samples())
        outlines = (thing.mask for sample in samples for thing in sample.objects or () if has(thing, "mask"))
        return any(isinstance(outline, Outline) and outline.json.lstrip().startswith(b"[") for outline in outlines)

    def _keypoint_count(self, splits: Mapping[str, Sequence[Entry]]) -> int:
        rows = (row for entries in splits.values() for entry in entries for _, row in entry.annotations)
        count = 0 if self._has_polygons else max((len(row.keypoints) // 3 for row in rows), default=0)
        before = len(self.earlier.categories[0].keypoints) if self.earlier else 0
        if self._other_splits and count > before:
            raise UsageError(f"these objects have {count} keypoints, and those in {self.job.folder} have {before}")
        return max(count, before)

    def _values(self, row: Row) -> str:
        if row.polygon:
            return row.polygon
        xmin, ymin, xmax, ymax = row.box
        values = [(xmin + xmax) / 2, (ymin + ymax) / 2, xmax - xmin, ymax - ymin]
        for start in range(0, 3 * self._points, 3):
            x, y, seen = row.keypoints[start : start + 3] or (0, 0, 0)
            # Ultralytics takes an image with a point outside it for corrupt, so such a point goes to the border.
            is_labelled = seen and math.isfinite(x + y)
            values += [min(max(x, 0), 1), min(max(y, 0), 1), seen] if is_labelled else [0, 0, 0]
        return _numbers(values)

    @functools.cached_property
    def _other_splits(self) -> list[str]:
        """The splits that earlier runs wrote, and that this one does not replace."""
        folders = (name.split("/") for name in self.staying_files)
        return sorted({parts[0] for parts in folders if parts[1:2] == ["labels"]})

    def _description(self, splits: Sequence[str], names: Mapping[int, str]) -> bytes:
        """It has no `path`, so that Ultralytics starts from the file's own folder wherever that is moved."""
        import yaml

        roles, notes = {split: split_in(split) for split in splits}, self.job.report.notes
        for split in (split for split, role in dict(roles).items() if role is None):
            roles[split] = "test" if "train" in roles.values() else "train"
            notes.append(f"Ultralytics knows only train, val and test, so {split} is entered as {roles[split]}.")
        content: dict[str, Any] = {}
        for role in ("train", "val", "test"):
            if folders := [f"{split}/images" for split in splits if roles[split] == role]:
                content[role] = folders[0] if len(folders) == 1 else folders
        if "val" not in content:
            notes.append("Ultralytics also needs a split val; --val-fraction 0.1 sets one aside.")
        content |= {"nc": len(names), "names": dict(sorted(names.items()))}
        if self._points:
            content |= {"kpt_shape": [self._points, 3]} | self._mirrored_points()
        return yaml.safe_dump(content, sort_keys=False, allow_unicode=True).encode()

    def _mirrored_points(self) -> dict[str, list[int]]:
        """`flip_idx` lets Ultralytics mirror images. Unless stated, it follows from names such as left_eye."""
        stated = {tuple(dataset.flipped_keypoints) for dataset in self.inputs.datasets}
        if len(stated) == 1 and len(flipped := stated.pop()) == self._points:
            return {"flip_idx": list(flipped)}
        choices = set(self.classes.keypoints.values())
        names = choices.pop() if len(choices) == 1 else ()
        twins = [n.replace("left", "right") if "left" in n else n.replace("right", "left") for n in names]
        is_known = len(names) == self._points and sorted(twins) == sorted(names) and tuple(twins) != names
        return {"flip_idx": [names.index(twin) for twin in twins]} if is_known else {}


def _numbers(values: Iterable[float]) -> str:
    return " ".join(as_decimal(abs(value), 7) for value in values)
