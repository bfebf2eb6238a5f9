"""Mending a Pascal VOC dataset: its XML files, its lists of images, and its instance maps."""

from __future__ import annotations

import functools
import html
import re
from collections.abc import Iterable, Sequence
from io import BytesIO
from xml.etree.ElementTree import Element

import numpy as np

from recordkit import storage
from recordkit.core.errors import UsageError
from recordkit.core.sample import Sample
from recordkit.images.probe import open_with_pillow
from recordkit.sources import xml_tree
from recordkit.sources.finder import fold
from recordkit.targets.repaired.datasets.decisions import Decision
from recordkit.targets.repaired.datasets.editor import (
    Copy,
    Editor,
    Judged,
    Splice,
    changed_files,
    edit_lines,
    plain_number,
    require_same_objects,
    spliced,
)
from recordkit.targets.repaired.datasets.lists import ListedImages
from recordkit.targets.repaired.plan import RequestedEdits

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAG = re.compile(r"\s+(-1|\d)$")  # What follows the name in the lists of one class, and of the layout task.
_MASK_FOLDERS = ("segmentationclass", "segmentationobject")


class VocEditor(Editor):
    folder_for_strays = "JPEGImages"

    def refuse_unfit(self, edits: RequestedEdits) -> None:
        if edits.normalize_boxes:
            raise UsageError("--normalize-boxes does not apply to VOC, whose boxes are pixels")
        if edits.label_shift:
            raise UsageError("--shift-labels does not apply to VOC, whose classes have names and no ids")

    def companions(self) -> Iterable[str]:
        files = (file.path for listing in self.dataset.listings.values() for file in listing.values())
        return [path for path in files if "/imagesets/" in fold(f"/{path}") and storage.suffix(path) == ".txt"]

    def edit(self, judged: Sequence[Judged], copy: Copy) -> None:
        for path, (sample, decision) in changed_files(judged).items():
            copy.edit_text(path, functools.partial(_edited_xml, sample, decision), xml_tree.declared_encoding)
            if sample.instance_map and decision.dropped:
                copy.contents[storage.full_path(sample.instance_map.path)] = _renumbered(sample, decision)
        listed = ListedImages(judged, copy)
        for path in dict.fromkeys(self.companions()):
            try:
                copy.edit_text(path, functools.partial(_edited_list, listed, path))
            except ValueError as error:
                copy.notes.append(f"{path} is copied as it is, since it cannot be read: {error}.")
        self._remove_masks_without_image(judged, copy)

    def _remove_masks_without_image(self, judged: Sequence[Judged], copy: Copy) -> None:
        stems = [(storage.stem(sample.annotation_file or ""), decision) for _, sample, decision in judged]
        gone = {stem for stem, _ in stems} - {stem for stem, decision in stems if decision}
        for file in (file for listing in self.dataset.listings.values() for file in listing.values()):
            if storage.stem(file.path) in gone and fold(storage.name(storage.parent(file.path))) in _MASK_FOLDERS:
                copy.files.discard(storage.full_path(file.path))


def _edited_list(listed: ListedImages, path: str, text: str) -> str:
    has_flags = all(_FLAG.search(line.strip()) for line in text.splitlines() if line.strip())
    split = storage.stem(path) if fold(storage.name(storage.parent(path))) in ("main", "imagesets") else ""

    def kept(line: str) -> str | None:
        entry = (_FLAG.sub("", line) if has_flags else line).removesuffix(".xml")
        return None if listed.is_left_out(entry, path, split) else line

    return edit_lines(text, kept)


def _edited_xml(sample: Sample, decision: Decision, text: str) -> str:
    """Only the values that change and the objects that go are touched, so comments and layout stay."""
    body = text.lstrip()
    # Latin-1 has a letter for each byte, so that expat's positions are positions in the string.
    data = body.encode().decode("latin-1")
    spans: dict[Element, list[int]] = {}
    objects, splices = xml_tree.parse(body, spans).findall("object"), list[Splice]()
    require_same_objects(sample.annotation_file or "", len(objects), sample)

    def put(element: Element, content: str) -> None:
        splices.append((data.index(">", spans[element][0]) + 1, spans[element][1], content))

    for index in decision.dropped:
        start, content_end = spans[objects[index]]
        opened = data.index(">", start) + 1
        end = opened if data[opened - 2] == "/" else data.index(">", content_end) + 1
        while data[start - 1].isspace():
            start -= 1
        splices.append((start, end, ""))
    for index, (_, name) in decision.relabelled.items():
        # Character references suit every encoding that the file may have.
        escaped = html.escape(name or "", quote=False).encode("ascii", "xmlcharrefreplace").decode()
        put(objects[index].findall("name")[0], escaped)
    for index in decision.moved:
        old_box = (sample.objects or [])[index].box
        for tag, old, new in zip(_CORNERS, old_box, map(plain_number, decision.in_pixels(index)), strict=True):
            if new != plain_number(old) and (corner := objects[index].find(f"bndbox[1]/{tag}")) is not None:
                put(corner, str(new))
    return text[: len(text) - len(body)] + spliced(data, splices).encode("latin-1").decode()


def _renumbered(sample: Sample, decision: Decision) -> bytes:
    """Value n of an instance map marks the nth object, so the later ones move up when one goes."""
    data = storage.read_bytes(sample.instance_map.path if sample.instance_map else "")
    image, values = open_with_pillow(data, load=True), np.arange(256, dtype=np.uint8)
    if image.mode not in ("P", "L"):
        return data
    kept = [index + 1 for index in range(min(254, len(sample.objects or ()))) if index not in decision.dropped]
    values[[index + 1 for index in decision.dropped if index < 254]] = 0
    values[kept] = range(1, len(kept) + 1)
    image.frombytes(values[np.asarray(image)].tobytes())
    output = BytesIO()
    image.save(output, "PNG")
    return output.getvalue()
