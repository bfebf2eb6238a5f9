"""Mending a YOLO dataset: its label files, its lists of images, and its description, which must lead to the copy."""

from __future__ import annotations

import functools
import itertools
import json
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.sample import Outline, Sample
from recordkit.core.text import Aside, as_decimal
from recordkit.sources.dataset import Dataset
from recordkit.sources.yolo import description, layout
from recordkit.sources.yolo.description import Config
from recordkit.sources.yolo.rows import fields_of
from recordkit.targets.repaired.datasets.decisions import Decision
from recordkit.targets.repaired.datasets.editor import (
    Copy,
    Editor,
    Judged,
    Splice,
    changed_files,
    edit_lines,
    require_same_objects,
    spliced,
)
from recordkit.targets.repaired.datasets.lists import ListedImages
from recordkit.targets.repaired.plan import RequestedEdits

_decimal = functools.partial(as_decimal, digits=8)
_NAMES_ENTRY = re.compile(r"""(?m)^\s*names\s*[=:][ \t]*["']?([^\s\[{#"'][^\r\n"'#]*)""")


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
        return [*_describing_files(self.dataset.path, self._config), *self._lists]

    def edit(self, judged: Sequence[Judged], copy: Copy) -> None:
        for path, (sample, decision) in changed_files(judged).items():
            copy.edit_text(path, functools.partial(self._edited_rows, sample, decision))
        listed = ListedImages(judged, copy)
        for path, split in self._lists.items():
            edit = functools.partial(_edited_entry, listed, copy, path, split)
            copy.edit_text(path, functools.partial(edit_lines, edit=edit))
        for path in _describing_files(self.dataset.path, self._config)[:1]:
            _point_at_the_copy(path, self._config, self._places, copy)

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


def _describing_files(path: str, config: Config) -> list[str]:
    """The description, and then the file of class names that it refers to, if there is one."""
    found = layout.descriptions(path, storage.walk(path))[:1] if storage.is_folder(path) else [path]
    entries = [entry.strip() for file in found for entry in _NAMES_ENTRY.findall(storage.read_text(file))]
    places = (description.locate(entry, Config(config.root, {})) for entry in entries)
    return found + [place for place in places if place and storage.is_file(place)]


def _point_at_the_copy(path: str, config: Config, places: Mapping[str, str | None], copy: Copy) -> None:
    """`places` tell where each entry of a split leads."""
    if storage.suffix(path) in (".yaml", ".yml"):
        copy.edit_text(path, lambda text: _edited_yaml(text, path, config, places, copy))
    elif storage.suffix(path) == ".data":
        copy.edit_text(path, lambda text: edit_lines(text, lambda line: _edited_setting(line, copy)))
    if storage.full_path(path) in copy.contents:
        copy.notes.append(Aside(f"The paths in {storage.name(path)} are changed, so that they lead to the copy."))


def _edited_setting(line: str, copy: Copy) -> str:
    key, _, value = (part.strip() for part in line.partition("="))
    is_copied = storage.is_absolute(value) and storage.full_path(value) in copy.files
    return f"{key} = {copy.path_of(value)}" if is_copied else line


def _edited_yaml(text: str, path: str, config: Config, places: Mapping[str, str | None], copy: Copy) -> str:
    """Without `path`, Ultralytics starts from the folder of the file, wherever that is moved to."""
    import yaml

    home, splices = storage.parent(copy.tree.name_of(path) or "."), list[Splice]()
    has_base = config.base not in (None, "")
    document: Any = yaml.compose(text, yaml.BaseLoader)
    for key, value in document.value:
        if key.value == "path" and has_base:
            if document.flow_style:
                splices.append((value.start_mark.index, value.end_mark.index, '""'))
            else:
                rest = re.compile(r"[^\r\n]*\r?\n?").match(text, value.end_mark.index)
                splices.append((key.start_mark.index, rest.end() if rest else value.end_mark.index, ""))
        if key.value not in config.splits:
            continue
        for entry in value.value if isinstance(value, yaml.SequenceNode) else [value]:
            place = places.get(entry.value)
            if place is None or (name := copy.tree.name_of(place)) is None:
                continue
            relative = posixpath.relpath(name, home)
            is_full = storage.is_absolute(entry.value)
            if (has_base or is_full or not copy.tree.is_in_place(place)) and relative != entry.value:
                splices.append((entry.start_mark.index, entry.end_mark.index, json.dumps(relative, ensure_ascii=False)))
    return spliced(text, set(splices))
