"""Pascal VOC: JPEGImages, with Annotations for boxes or SegmentationClass for masks, and a list for each split."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping, Sequence
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
from msgspec.structs import replace

from recordkit import storage
from recordkit.classes.numbering import Numbering
from recordkit.core.text import as_decimal, numbered_lines, plural, printable
from recordkit.images import masks
from recordkit.images.class_masks import IGNORED, read_class_mask
from recordkit.images.index_table import class_ids, voc_colour
from recordkit.options.shared import MASKS
from recordkit.sources.voc import VOC
from recordkit.sources.written import VOC_CLASSES
from recordkit.targets.files.base import LooseFiles
from recordkit.targets.files.names import UniqueNames, line_names
from recordkit.targets.files.shapes import shapes_of
from recordkit.targets.files.writer import Annotation, Entry, ImageWriter, Staged
from recordkit.targets.payloads import ATTRIBUTES, has
from recordkit.targets.split_names import NAME
from recordkit.targets.stream import MendedRecord, Stream
from recordkit.targets.target import Files

_LIST_HEADER = "# label:color_rgb:parts:actions\n"
_PALETTE = b"".join(voc_colour(index).to_bytes(3, "big") for index in range(256))
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_COVERED = "covered masks"


class VocWriter(ImageWriter):
    def annotations(self, mended: MendedRecord, stream: Stream, staged: Staged) -> list[Annotation]:
        things = mended.sample.objects or ()
        return [((thing.label, thing.name), replace(thing, mask=None, keypoints=None, origin=None)) for thing in things]

    def mask(self, mended: MendedRecord, staged: Staged) -> bytes | None:
        from PIL import Image

        mask = mended.sample.class_mask
        pixels = _instance_map(mended, staged) if mask is None else class_ids(read_class_mask(mask))
        if pixels is None:
            return None
        image, output = Image.fromarray(pixels), BytesIO()
        image.putpalette(_PALETTE)
        image.save(output, "PNG", compress_level=3)
        return output.getvalue()


def _instance_map(mended: MendedRecord, staged: Staged) -> masks.Mask | None:
    """Value n marks the nth object. A pixel has one value, so the smaller of two objects lies on top."""
    drawn = {value: shape for value, shape in enumerate(shapes_of(mended), 1) if has(shape.original, "mask")}
    if not drawn:
        return None
    instances, areas = np.zeros(mended.size[::-1], np.uint8), dict[int, int]()
    for value in sorted(drawn, key=lambda value: -(drawn[value].thing.area or 0)):
        if value < IGNORED and (pixels := drawn[value].pixels()) is not None:
            instances[pixels > 0], areas[value] = value, int(np.count_nonzero(pixels))
    visible = np.bincount(instances.ravel(), minlength=IGNORED)
    staged.counts[_COVERED] += sum(value not in areas or int(visible[value]) < areas[value] for value in drawn)
    return instances


class VocDataset(LooseFiles):
    name = "voc"
    options = (NAME, MASKS)  # Masks are written anyway.
    tasks = ("detection", "segmentation")
    source = VOC
    writer = VocWriter
    holds = ("mask", "crowd", *ATTRIBUTES)
    class_files = (VOC_CLASSES,)

    def where(self, split: str) -> str:
        return f"ImageSets/{'Segmentation' if self.task == 'segmentation' else 'Main'}/{split}.txt"

    def belongs_to_these_splits(self, name: str) -> bool:
        if name.startswith("ImageSets/"):
            return name in map(self.where, self.replaced_splits)
        return "/" in name and storage.stem(name) in self._outdated_stems

    def numbering(self) -> Numbering:
        return (
            super().numbering()
            if self.task == "segmentation"
            else Numbering(self.classes.first_label, needs_names=True)
        )

    def arrange(self, splits: Mapping[str, Sequence[Entry]]) -> Files:
        unique, files, lists = UniqueNames(), Files(), Files()
        staying = (name for name in self.earlier_files if name.startswith("JPEGImages/"))
        for stem in {storage.stem(name) for name in staying} - self._outdated_stems:
            unique.take(stem)
        for split, entries in splits.items():
            stems = []
            for position, entry in enumerate(entries):
                stem, suffix = unique.take_stem(entry.name, f"{split}_{position:08}", entry.suffixes)
                files[f"JPEGImages/{stem}{suffix}"] = entry.staged
                if self.task == "detection":
                    files[f"Annotations/{stem}.xml"] = _xml(entry, stem + suffix)
                if entry.mask:
                    files[f"Segmentation{'Object' if self.task == 'detection' else 'Class'}/{stem}.png"] = entry.mask
                stems.append(stem)
            lists[self.where(split)] = "".join(f"{stem}\n" for stem in stems).encode()
        return files | lists | (self._object_list() if self.task == "detection" else self._class_list())

    def add_notes(self, files: Files) -> None:
        notes = self.job.report.notes
        if crowds := self.counts["crowd"]:
            notes.append(f"VOC has no crowds, so {plural(crowds, 'crowd')} became `difficult`, which is not scored.")
        if self.counts["mask"]:
            covered = self.counts[_COVERED]
            lost = f" Others cover some or all of {plural(covered, 'mask')}." if covered else ""
            notes.append(f"The masks are in SegmentationObject, as one image for up to 254 objects.{lost}")
        if others := sum(name.startswith("JPEGImages/") and not name.endswith(".jpg") for name in files):
            notes.append(f"{plural(others, 'image')} stayed PNG. For a loader that takes only .jpg, add --quality 95.")
        super().add_notes(files)

    @functools.cached_property
    def _outdated_stems(self) -> set[str]:
        """The images that the earlier lists of these splits name, and that no other list does."""
        new_lists, ours, others = set(map(self.where, self.replaced_splits)), set[str](), set[str]()
        for name in (name for name in self.earlier_files if name.startswith("ImageSets/")):
            lines = numbered_lines(storage.read_bytes(storage.join(self.job.folder, name)).decode(errors="replace"))
            (ours if name in new_lists else others).update(line for _, line in lines)
        return ours - others

    def _object_list(self) -> Files:
        """Datumaro and CVAT refuse a class that is neither VOC's own nor in this list. It gives no colours."""
        earlier = [category.name for category in self.earlier.categories] if self.earlier else []
        names = dict.fromkeys(["background", *earlier, *self.classes.stored.names.values()])
        return {VOC_CLASSES: "".join([_LIST_HEADER, *(f"{printable(name)}:::\n" for name in names)]).encode()}

    def _class_list(self) -> Files:
        """As CVAT writes it: a line for each pixel value, with its name and colour."""
        names, take, lines = self.classes.stored.names, line_names("^#|:"), []
        for label in range(max(names, default=-1) + 1):
            name = self.spelled(names[label], take) if label in names else label
            lines.append(f"{name}:{','.join(map(str, _PALETTE[3 * label : 3 * label + 3]))}::\n")
        return {VOC_CLASSES: "".join([_LIST_HEADER, *lines]).encode()} if lines else {}


def _xml(entry: Entry, file_name: str) -> bytes:
    def add(parent: ElementTree.Element, tag: str, **children: object) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag) if tag else parent
        for name, value in children.items():
            ElementTree.SubElement(element, name).text = _NOT_IN_XML.sub("_", str(value))
        return element

    root = add(ElementTree.Element("annotation"), "", folder="JPEGImages", filename=file_name)
    add(root, "size", width=entry.size[0], height=entry.size[1], depth=1 if entry.is_grey else 3)
    add(root, "", segmented=int(entry.mask is not None))
    for key, thing in entry.annotations:
        flags = {"truncated": int(bool(thing.truncated)), "difficult": int(bool(thing.difficult or thing.crowd))}
        element = add(root, "object", name=key[1], pose=thing.view or "Unspecified", **flags)
        corners = [value * entry.size[index % 2] for index, value in enumerate(thing.box)]
        digits = 2 if min(corners[2] - corners[0], corners[3] - corners[1]) > 0.1 else 8
        texts = (as_decimal(value, digits) for value in corners)
        add(element, "bndbox", **dict(zip(("xmin", "ymin", "xmax", "ymax"), texts, strict=True)))
    ElementTree.indent(root)
    return (ElementTree.tostring(root, "unicode") + "\n").encode()
