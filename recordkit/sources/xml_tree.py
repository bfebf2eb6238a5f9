"""XML that cannot make its reader expand an entity or open another file."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from recordkit.core import limits

LINE = "#line"
"""The attribute that holds the number of each element's line. No attribute in a file can have this name."""

_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)""")


def declared_encoding(data: bytes) -> str | None:
    """The code page that the XML declaration names, if any. expat itself reads none with several bytes a letter."""
    match = _DECLARED.match(data)
    name = match[1].decode().lower() if match else "utf-8"
    if name.startswith(("utf", "unicode")):
        return None  # The bytes tell the form of Unicode, and editors leave a stale declaration behind.
    return "gb18030" if name.startswith("gb") else name  # Windows says GB2312 and writes the larger GBK.


def parse(text: str, spans: dict[Element, list[int]] | None = None) -> Element:
    """The root, with all tags in lower case and without their namespaces. Raises ValueError.

    `spans` is filled with where each element starts and its content ends, in bytes of UTF-8 from the first `<`.
    """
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
        element = builder.start(tag.rpartition(":")[2].lower(), attributes | {LINE: str(line())})
        if spans is not None:
            spans[element] = [parser.CurrentByteIndex]

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        element = builder.end(tag.rpartition(":")[2].lower())
        if spans is not None:
            spans[element].append(parser.CurrentByteIndex)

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
