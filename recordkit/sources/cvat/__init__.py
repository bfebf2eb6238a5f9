"""The XML that CVAT exports as "CVAT for images"."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element

from recordkit import storage
from recordkit.core.errors import RecordkitError, UsageError, errors_about
from recordkit.core.sample import Defect, Sample, StoredFile
from recordkit.core.text import decode_text, plural, quoted
from recordkit.layout.splits import as_split_name
from recordkit.parallel import Runner
from recordkit.sources import shapes, xml_tree
from recordkit.sources.cvat.elements import PARSERS, value_of
from recordkit.sources.dataset import Category, Dataset, ReadOptions
from recordkit.sources.finder import image_stems
from recordkit.sources.image_folders import NamedImages
from recordkit.sources.shapes import Drawn, LeftOut, Shape
from recordkit.sources.source import Source, start_of
from recordkit.sources.splits import choose_split
from recordkit.sources.values import side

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
    if kinds["tag"] and (options.task == "classification" or not (options.task or kinds.keys() & PARSERS.keys())):
        tagged = [(sample, [_label(tag) for tag in image.findall("tag")]) for sample, image in images]
        listed = [name for name, label in labels.items() if (label.findtext("type") or "any") in ("any", "tag")]
        names = [*listed, *sorted({name for _, tags in tagged for name in tags})]
        left_out["tag", "after an image's first"] = shapes.classify(dataset, tagged, names)
        del kinds["tag"]
    else:
        _add_objects(dataset, labels, images, options)
        elements = [child for _, image in images for child in image if child.tag in PARSERS]
        left_out["`occluded` mark", ""] = sum(element.get("occluded") == "1" for element in elements)
        if turned := sum(e.tag == "box" and bool(e.get("rotation", "").strip("0.")) for e in elements):
            dataset.notes.append(f"{plural(turned, 'rotated box')}: each is read as the upright box around it.")
        kinds = Counter({tag: count for tag, count in kinds.items() if tag not in PARSERS})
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
    elements = sorted((child for child in image if child.tag in PARSERS), key=_depth)
    boxes = Counter((_label(e), e.get("group_id")) for e in elements if e.tag == "box")
    drawn = []
    for element in elements:
        name, group, origin = _label(element), element.get("group_id"), f"line {element.get(xml_tree.LINE)}"
        is_alone = group in (None, "", "0") or boxes[name, group] > 1
        try:
            if not name:
                raise ValueError(f"<{element.tag}> has no label")
            shape: Shape | ValueError = PARSERS[element.tag](element)
        except ValueError as error:
            shape = error
        drawn.append(Drawn(name, origin, shape, None if is_alone else group))
    return drawn


def _depth(element: Element) -> float:
    try:
        return value_of(element, "z_order", "0")
    except ValueError:
        return 0


def _name(label: Element) -> str:
    return (label.findtext("name") or "").strip()


def _label(element: Element) -> str:
    return element.get("label", "").strip()


CVAT = Cvat()
