"""The XML that CVAT exports as "CVAT for images"."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from xml.etree.ElementTree import Element

import numpy as np

from recordkit import storage
from recordkit.core.errors import RecordkitError, UsageError, errors_about
from recordkit.core.sample import Defect, Sample, StoredFile
from recordkit.core.text import decode_text, plural, quoted, whole_number
from recordkit.images.masks import Mask
from recordkit.images.probe import check_pixel_limit
from recordkit.layout.splits import as_split_name, choose_split
from recordkit.parallel import Runner
from recordkit.sources import shapes, xml_tree
from recordkit.sources.dataset import Category, Dataset, ReadOptions
from recordkit.sources.finder import image_stems
from recordkit.sources.image_folders import NamedImages
from recordkit.sources.patches import Patch
from recordkit.sources.shapes import Drawn, LeftOut, Shape
from recordkit.sources.source import Source, start_of
from recordkit.sources.values import number, side

_START = re.compile(rb"<annotations(?:\s[^<>]*)?>\s*<(?:!--|(?:version|meta|image|track)[\s>])")
_LABELS_WITHOUT_AREA = ("tag", "points", "polyline", "skeleton", "cuboid")


class Cvat(Source):
    name = "cvat"
    title = "CVAT"
    has_outlines = True
    suffixes = (".xml",)
    notices = frozenset({"annotation-unreadable"})
    makes_up_class_ids = True
    is_last_resort = True
    how_to_choose = "name its XML file to read it"
    preferred_for = "classification"

    def recognises(self, file: StoredFile) -> bool:
        return _START.search(start_of(file)) is not None

    def find(self, folder: str, files: storage.Listing) -> list[str]:
        """An XML file that is named after an image is VOC's, and is not opened."""
        documents = files.ending_in(".xml").values()
        stems = image_stems(files) if documents else set()
        return [file.path for file in documents if storage.stem(file.path) not in stems and self.recognises(file)]

    def read(self, path: str, options: ReadOptions, runner: Runner) -> Dataset:
        root = _parse(path)
        dataset = Dataset(path, {}, [])
        by_subset: dict[str, list[Element]] = defaultdict(list)
        # A project's export has the subset on each image. That of a task or a job has it once.
        of_all = (root.findtext("meta/task/subset") or root.findtext("meta/job/subset") or "").strip()
        for image in root.findall("image"):
            by_subset[image.get("subset") or of_all or "default"].append(image)
        if not by_subset:
            raise RecordkitError(f"{path} lists no image")
        finder = NamedImages(dataset, options.images)
        images: list[tuple[Sample, Element]] = []
        is_unnamed = list(by_subset) == ["default"]
        split_of = {subset: as_split_name(options.split or "train" if is_unnamed else subset) for subset in by_subset}
        wanted = choose_split(dict.fromkeys(split_of.values()), options.image_set, path)
        for subset, elements in by_subset.items():
            if (split := split_of[subset]) in wanted:
                samples = finder.samples(path, split, [image.get("name", "") for image in elements], subset)
                images += zip(samples, elements, strict=True)
                dataset.splits.setdefault(split, []).extend(samples)
        _annotate(dataset, root, images, options)
        return dataset


def _parse(path: str) -> Element:
    with errors_about(path):
        data = storage.read_listing(path)
        root = xml_tree.parse(decode_text(data, xml_tree.declared_encoding(data)))
    if root.find("track") is not None:
        raise UsageError(f'{path} is "CVAT for video", whose tracks are not read. Export it as "CVAT for images 1.1".')
    return root


def _annotate(dataset: Dataset, root: Element, images: Sequence[tuple[Sample, Element]], options: ReadOptions) -> None:
    labels = {_name(label): label for label in root.findall("meta/*/labels/label")}
    kinds = Counter(child.tag for _, image in images for child in image)
    left_out: LeftOut = Counter()
    for sample, image in images:
        sample.in_pixels = True
        try:
            sample.width, sample.height = side(image.get("width"), "width"), side(image.get("height"), "height")
        except ValueError as error:
            sample.defects += (Defect("annotation-unreadable", f"line {image.get(xml_tree.LINE)}: {error}"),)
        left_out.update(("attribute", quoted(item.get("name"))) for item in image.iter("attribute"))
    if kinds["tag"] and (options.task == "classification" or not (options.task or kinds.keys() & _PARSERS.keys())):
        tagged = [(sample, [_label(tag) for tag in image.findall("tag")]) for sample, image in images]
        listed = [name for name, label in labels.items() if (label.findtext("type") or "any") in ("any", "tag")]
        names = [*listed, *sorted({name for _, tags in tagged for name in tags})]
        left_out["tag", "after an image's first"] = shapes.classify(dataset, tagged, names)
        del kinds["tag"]
    else:
        _add_objects(dataset, labels, images, options)
        elements = [child for _, image in images for child in image if child.tag in _PARSERS]
        left_out["`occluded` mark", ""] = sum(element.get("occluded") == "1" for element in elements)
        if turned := sum(e.tag == "box" and bool(e.get("rotation", "").strip("0.")) for e in elements):
            dataset.notes.append(f"{plural(turned, 'rotated box')}: each is read as the upright box around it.")
        kinds = Counter({tag: count for tag, count in kinds.items() if tag not in _PARSERS})
    left_out.update({(f"<{tag}> element", ""): count for tag, count in kinds.items()})
    shapes.note_left_out(dataset, left_out)


def _add_objects(
    dataset: Dataset, labels: Mapping[str, Element], images: Sequence[tuple[Sample, Element]], options: ReadOptions
) -> None:
    """Ids count from 1 in the order of the labels, as they do in CVAT's own COCO export."""
    for sample, image in images:
        shapes.add_objects(sample, _drawn(image), options)
    things = [thing for sample, _ in images for thing in sample.objects or () if thing.name]
    used = {thing.name for thing in things if thing.name}
    ids = {name: label for label, name in enumerate([*labels, *sorted(used - set(labels))], 1)}
    for thing in things:
        thing.label = ids[thing.name or ""]
    if labels and (unlisted := sorted(used - set(labels))):
        dataset.notes.append(f"Classes that <labels> does not list are added: {quoted(unlisted, 200)}.")
    dataset.categories = [
        Category(label, name)
        for name, label in ids.items()
        if name in used or (name and labels[name].findtext("type") not in _LABELS_WITHOUT_AREA)
    ]


def _drawn(image: Element) -> list[Drawn]:
    """From the back to the front. Several boxes in one group are related objects, and not the parts of one."""
    elements = sorted((child for child in image if child.tag in _PARSERS), key=_depth)
    boxes = Counter((_label(e), e.get("group_id")) for e in elements if e.tag == "box")
    drawn = []
    for element in elements:
        name, group, origin = _label(element), element.get("group_id"), f"line {element.get(xml_tree.LINE)}"
        is_alone = group in (None, "", "0") or boxes[name, group] > 1
        try:
            if not name:
                raise ValueError(f"<{element.tag}> has no label")
            shape: Shape | ValueError = _PARSERS[element.tag](element)
        except ValueError as error:
            shape = error
        drawn.append(Drawn(name, origin, shape, None if is_alone else group))
    return drawn


def _depth(element: Element) -> float:
    try:
        return _value_of(element, "z_order", "0")
    except ValueError:
        return 0


def _name(label: Element) -> str:
    return (label.findtext("name") or "").strip()


def _label(element: Element) -> str:
    return element.get("label", "").strip()


def _value_of(element: Element, name: str, default: str | None = None) -> float:
    text = element.get(name) or default
    if text is None:
        raise ValueError(f"<{element.tag}> has no {name}")
    return number(text, name)


def _box(element: Element) -> Shape:
    """The corners of a rotated box are those before it is turned. It becomes the upright box around it."""
    left, top, right, bottom = (_value_of(element, name) for name in ("xtl", "ytl", "xbr", "ybr"))
    if not (radians := _rotation(element)):
        return Shape((left, top, right, bottom))
    return shapes.rectangle(((left + right) / 2, (top + bottom) / 2), right - left, bottom - top, radians)


def _ellipse(element: Element) -> Shape:
    x, y, x_radius, y_radius = (_value_of(element, name) for name in ("cx", "cy", "rx", "ry"))
    return shapes.ellipse((x, y), x_radius, y_radius, _rotation(element))


def _rotation(element: Element) -> float:
    return math.radians(_value_of(element, "rotation", "0") % 360)


def _polygon(element: Element) -> Shape:
    pairs = [point.split(",") for point in element.get("points", "").split(";") if point.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"points is {quoted(element.get('points'))}, not x,y;x,y;x,y")
    return shapes.polygon([(number(x, "a point's x"), number(y, "a point's y")) for x, y in pairs])


def _mask(element: Element) -> Shape:
    """The runs go row by row through the patch, and start with the background."""
    place = [_value_of(element, name) for name in ("left", "top", "width", "height")]
    if not all(abs(value) < 1 << 31 for value in place) or min(place[2:]) < 1:
        raise ValueError("its left, top, width and height are not those of a patch")
    left, top, width, height = map(round, place)
    check_pixel_limit(width, height)
    texts = element.get("rle", "").split(",")
    runs = [run for text in texts if (run := whole_number(text.strip())) is not None]
    if len(runs) < len(texts) or sum(runs) != width * height:
        raise ValueError(f"rle is not a list of runs that cover the patch of {width}x{height} pixels")

    def pixels() -> Mask:
        return (np.arange(len(runs)) & 1).astype(np.uint8).repeat(runs).reshape(height, width)

    return Shape((left, top, left + width, top + height), patch=Patch(left, top, width, height, pixels))


_PARSERS: dict[str, Callable[[Element], Shape]] = {"box": _box, "ellipse": _ellipse, "polygon": _polygon, "mask": _mask}
"""The parser for each tag whose shape encloses an area. It raises ValueError for one that cannot be read."""


CVAT = Cvat()
