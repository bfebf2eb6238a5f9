"""Mending a YOLO dataset: its label files and its lists of images."""

from __future__ import annotations

import functools
import itertools
import json
from collections.abc import Iterable, Sequence

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.sample import Outline, Sample
from recordkit.core.text import as_decimal
from recordkit.sources.dataset import Dataset
from recordkit.sources.yolo import description
from recordkit.sources.yolo.rows import fields_of
from recordkit.targets.repaired.datasets.decisions import Decision
from recordkit.targets.repaired.datasets.editor import (
    Copy,
    Editor,
    Judged,
    changed_files,
    edit_lines,
    require_same_objects,
)
from recordkit.targets.repaired.datasets.lists import ListedImages
from recordkit.targets.repaired.datasets.yolo_description import describing_files, point_at_the_copy
from recordkit.targets.repaired.plan import RequestedEdits

_decimal = functools.partial(as_decimal, digits=8)


class YoloEditor(Editor):
    folder_for_strays = "data"

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        self._config = config = description.read(dataset.path)
        self._places = description.locate_splits(config)
        self._lists = {
            place: split
            for split, entries in reversed(config.splits.items())
            for place in map(self._places.get, entries)
            if place and not storage.is_folder(place)
        }

    def refuse_unfit(self, edits: RequestedEdits) -> None:
        if edits.label_shift:
            raise UsageError("--shift-labels does not apply to YOLO, whose classes always count from 0")

    def companions(self) -> Iterable[str]:
        return [*describing_files(self.dataset.path, self._config), *self._lists]

    def edit(self, judged: Sequence[Judged], copy: Copy) -> None:
        for path, (sample, decision) in changed_files(judged).items():
            copy.edit_text(path, functools.partial(self._edited_rows, sample, decision))
        listed = ListedImages(judged, copy)
        for path, split in self._lists.items():
            edit = functools.partial(_edited_entry, listed, copy, path, split)
            copy.edit_text(path, functools.partial(edit_lines, edit=edit))
        for path in describing_files(self.dataset.path, self._config)[:1]:
            point_at_the_copy(path, self._config, self._places, copy)

    def _edited_rows(self, sample: Sample, decision: Decision, text: str) -> str:
        positions = itertools.count()

        def edited(line: str) -> str | None:
            if line.startswith("#"):
                return line
            if (index := next(positions)) in decision.dropped:
                return None
            if index in decision.relabelled:
                line = f"{decision.relabelled[index][0]}{line.removeprefix(fields_of(line)[0])}"
            return self._moved_row(line, sample, index, decision) if index in decision.moved else line

        text = edit_lines(text, edited)
        require_same_objects(sample.annotation_file or "", next(positions), sample)
        return text

    def _moved_row(self, line: str, sample: Sample, index: int, decision: Decision) -> str:
        """A polygon stays a polygon, and what follows a box, such as its keypoints, stays behind it."""
        label, *fields = fields_of(line)
        thing = decision.reread.get(index) or (sample.objects or [])[index]
        if isinstance(thing.mask, Outline):
            fields = [_decimal(min(max(value, 0), 1)) for value in json.loads(thing.mask.json)[0]]
        else:
            xmin, ymin, xmax, ymax = decision.moved[index]
            fields[:4] = map(_decimal, ((xmin + xmax) / 2, (ymin + ymax) / 2, xmax - xmin, ymax - ymin))
            old, step = (sample.objects or [])[index].keypoints or (), (self._config.keypoint_shape or (0, 0))[1]
            for place, value in enumerate(thing.keypoints or ()):
                if value != old[place]:
                    fields[4 + place // 3 * step + place % 3] = _decimal(value)
        return " ".join([label, *fields])


def _edited_entry(listed: ListedImages, copy: Copy, list_path: str, split: str, line: str) -> str | None:
    """A line that gives an image's full path would lead a trainer back to the original, and so gets the copy's."""
    if listed.is_left_out(line, list_path, split):
        return None
    image = listed.find(line, list_path)
    is_full = storage.is_absolute(line) and storage.is_file(line)
    is_moved = image is not None and copy.tree.is_in_place(image) != copy.tree.is_in_place(storage.full_path(list_path))
    return copy.path_of(image) or line if image and (is_full or is_moved) else line
