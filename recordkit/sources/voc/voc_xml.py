"""Parsing one Pascal VOC annotation."""

from __future__ import annotations

import contextlib
import itertools
from xml.etree.ElementTree import Element

from recordkit import storage
from recordkit.core.errors import MissingFileError
from recordkit.core.sample import Defect, Object, Sample
from recordkit.core.text import quoted
from recordkit.sources import shapes, xml_tree
from recordkit.sources.dataset import add_unreadable
from recordkit.sources.values import flag, number, side

_ROTATED = "<robndbox>"


def read(with_masks: bool, path: str) -> Sample | None:
    """A sample whose name is `<filename>`, or None if the XML is about something else."""
    try:
        root = xml_tree.parse(storage.read_text(path, xml_tree.declared_encoding))
        return _sample(root, with_masks) if root.tag == "annotation" or root.find("object") is not None else None
    except (MissingFileError, ValueError) as error:
        return Sample(defects=(Defect("annotation-unreadable", str(error)),))


def _sample(root: Element, with_masks: bool) -> Sample:
    objects: list[Object] = []
    sample = Sample(name=_text(root, "filename"), objects=objects, in_pixels=True)
    sample.width = side(_text(root, "size/width"), "<width>")
    sample.height = side(_text(root, "size/height"), "<height>")
    for element in root.findall("object"):  # Direct children only: a person's <part> is no object.
        origin = f"line {element.get(xml_tree.LINE)}"
        try:
            objects.append(_object(element, origin, with_masks))
            for tag in ("difficult", "truncated"):
                if (mark := _text(element, tag)) and not mark.lstrip("+-").isdecimal():
                    message = f"{origin}: <{tag}> is {quoted(mark)}, on which `int()` in the usual loaders raises"
                    sample.defects += (
                        Defect("annotation-nonstandard", f"{message}; write 0 or 1", severity="warning"),
                    )
        except ValueError as error:
            add_unreadable(sample, objects, f"{origin}: {error}")
    return sample


def was_rotated(thing: Object) -> bool:
    return str(thing.origin).endswith(_ROTATED)


def _object(element: Element, origin: str, with_mask: bool) -> Object:
    """`<bndbox>` gives the box. Without one, it is the box around `<robndbox>` or `<polygon>`."""
    name = _text(element, "name")
    if name is None:
        raise ValueError("<object> has no <name>")
    has_box = bool(element.findall("bndbox/*"))
    shape = None
    if not has_box:
        shape = _shape(element)
    elif with_mask:
        with contextlib.suppress(ValueError):  # The rule about masks reports an object that is left without one.
            shape = _shape(element)
    if shape is None or has_box:
        xmin, ymin, xmax, ymax = (_number(element, "bndbox", tag) for tag in ("xmin", "ymin", "xmax", "ymax"))
    else:
        xmin, ymin, xmax, ymax = shape.box
        origin += f", {_ROTATED}" if element.find("robndbox") is not None else ""
    return Object(
        (xmin, ymin, xmax, ymax),
        name=name,
        difficult=flag(_text(element, "difficult"), "<difficult>"),
        truncated=flag(_text(element, "truncated"), "<truncated>"),
        view=_text(element, "pose") or "Unspecified",
        mask=shapes.outline([shape]) if shape and with_mask else None,
        origin=origin,
    )


def _shape(element: Element) -> shapes.Shape | None:
    if element.find("robndbox") is not None:  # As roLabelImg saves it, with the angle in radians.
        x, y, width, height, angle = (_number(element, "robndbox", tag) for tag in ("cx", "cy", "w", "h", "angle"))
        if not abs(angle) < 7:
            raise ValueError(f"<angle> is {angle:g}, which is more than a full turn; it must be in radians")
        return shapes.rectangle((x, y), width, height, angle)
    polygon = element.find("polygon")
    if polygon is None:
        return None
    # The points are <x1>, <y1>, <x2> and so on, or each has an element with <x> and <y>.
    pairs = [(_text(point, "x"), _text(point, "y")) for point in polygon if point.find("x") is not None]
    texts = {child.tag: child.text for child in polygon}
    numbered = itertools.takewhile(lambda n: f"x{n}" in texts, itertools.count(int("x0" not in texts)))
    pairs += [(texts[f"x{n}"], texts.get(f"y{n}")) for n in numbered]
    return shapes.polygon([(number(x, "a point's x"), number(y, "a point's y")) for x, y in pairs])


def _number(element: Element, parent: str, tag: str) -> float:
    value = _text(element, f"{parent}/{tag}")
    if value is None:
        raise ValueError(f"<object> has no <{parent}> with <{tag}>")
    return number(value, f"<{tag}>")


def _text(element: Element, path: str) -> str | None:
    for tag in path.split("/"):
        child = element.find(tag)
        if child is None:
            return None
        element = child
    return (element.text or "").strip() or None
