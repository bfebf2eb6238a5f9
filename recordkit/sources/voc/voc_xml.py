"""Parsing one Pascal VOC annotation."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from recordkit.core import limits
from recordkit.core.sample import Object, Sample
from recordkit.sources.dataset import add_unreadable
from recordkit.sources.values import flag, number, side

_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)""")


class NotVocError(ValueError):
    """The XML is about something else."""


def declared_encoding(data: bytes) -> str | None:
    """The code page that the XML declaration names, if any. expat itself reads none with several bytes a letter."""
    match = _DECLARED.match(data)
    name = match[1].decode().lower() if match else "utf-8"
    if name.startswith(("utf", "unicode")):
        return None  # The bytes tell the form of Unicode, and editors leave a stale declaration behind.
    return "gb18030" if name.startswith("gb") else name  # Windows says GB2312 and writes the larger GBK.


def parse(text: str) -> Sample:
    """A sample whose name is `<filename>`. Raises ValueError."""
    root = _tree(text)
    if root.tag != "annotation" and root.find("object") is None:
        raise NotVocError(f"the root element is <{root.tag}>, not <annotation>")
    objects: list[Object] = []
    sample = Sample(name=_text(root, "filename"), objects=objects, in_pixels=True)
    sample.width = side(_text(root, "size/width"), "<width>")
    sample.height = side(_text(root, "size/height"), "<height>")
    for element in root.findall("object"):  # Direct children only: a person's <part> is no object.
        origin = f"line {element.get('line')}"
        try:
            objects.append(_object(element, origin))
        except ValueError as error:
            add_unreadable(sample, objects, f"{origin}: {error}")
    return sample


def _object(element: Element, origin: str) -> Object:
    def corner(name: str) -> float:
        value = _text(element, f"bndbox/{name}")
        if value is None:
            raise ValueError(f"<object> has no <bndbox> with <{name}>")
        return number(value, f"<{name}>")

    name = _text(element, "name")
    if name is None:
        raise ValueError("<object> has no <name>")
    return Object(
        (corner("xmin"), corner("ymin"), corner("xmax"), corner("ymax")),
        name=name,
        difficult=flag(_text(element, "difficult"), "<difficult>"),
        truncated=flag(_text(element, "truncated"), "<truncated>"),
        view=_text(element, "pose") or "Unspecified",
        origin=origin,
    )


def _text(element: Element, path: str) -> str | None:
    for tag in path.split("/"):
        child = element.find(tag)
        if child is None:
            return None
        element = child
    return (element.text or "").strip() or None


def _tree(text: str) -> Element:
    """Drives expat itself, to refuse entities, bound the depth and know each element's line."""
    builder, parser, depth = TreeBuilder(), expat.ParserCreate("utf-8"), 0
    body = text.lstrip()
    skipped_lines = text.count("\n", 0, len(text) - len(body))

    def line() -> int:
        return parser.CurrentLineNumber + skipped_lines

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > limits.MAX_NESTING:
            raise ValueError(f"line {line()}: elements are nested past the limit of {limits.MAX_NESTING}")
        builder.start(tag.rpartition(":")[2].lower(), {"line": str(line())})

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag.rpartition(":")[2].lower())

    def refuse_entity(name: str, *details: object) -> None:
        raise ValueError(f"line {line()}: the entity {name!r} is never expanded; write its text in its place")

    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    parser.buffer_text = True
    try:
        parser.Parse(body.encode(errors="replace"), True)
    except expat.ExpatError as error:
        place = f"line {error.lineno + skipped_lines}, column {error.offset + 1}"
        raise ValueError(f"{place}: not XML: {expat.ErrorString(error.code)}") from None
    return builder.close()
