"""Parsing a COCO file, without building the polygons that make up most of it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from isal import isal_zlib
from msgspec import Raw, Struct

from recordkit.core.text import decode_text, is_plain_utf8

MANY_ANNOTATIONS = 200_000
NO_ANNOTATIONS = Raw(b"[]")

_BATCH = 2000
_STRING_OR_CONSTANT = re.compile(rb'("[^"\\]*(?:\\.[^"\\]*)*")|NaN|-?Infinity')
_NOT_COCO = "a COCO file is an object with the lists images, annotations and categories"


# Exports are loose with types, so the fields take anything and the reader judges each value.
class Image(Struct, gc=False):
    id: Any = None
    file_name: Any = None
    coco_url: Any = None
    width: Any = None
    height: Any = None


class Category(Struct, gc=False):
    id: Any = None
    name: Any = None
    supercategory: Any = None
    keypoints: Any = None


class Annotation(Struct, gc=False):
    id: Any = None
    image_id: Any = None
    category_id: Any = None
    bbox: Any = None
    area: Any = None
    iscrowd: Any = None
    segmentation: Raw = Raw()
    keypoints: Raw = Raw()
    num_keypoints: Any = None
    attributes: Any = None


class Document(Struct):
    images: list[Image]
    categories: list[Category] | None = None
    annotations: Raw = NO_ANNOTATIONS
    """The text of the whole list, since all of them decoded would take ten times the memory."""
    info: Raw = Raw()


decode_annotation = msgspec.json.Decoder(Annotation).decode
_split = msgspec.json.Decoder(list[Raw] | None).decode


def id_key(value: Any) -> int | str | None:
    """An id in one spelling, whether it was written 7, 7.0 or "7"."""
    if type(value) is int or value is None:
        return value
    text = str(value).strip()
    return int(match[1]) if (match := re.fullmatch(r"(-?\d{1,40})(\.0*)?", text, re.ASCII)) else text


def is_number(value: Any) -> bool:
    """Whether a JSON value is a number that arithmetic with floats can take."""
    return type(value) in (int, float) and abs(value) < 1e100


def as_utf8(data: bytes) -> bytes:
    return data if is_plain_utf8(data) else decode_text(data).encode()


def parse(data: bytes) -> Document:
    """Raises ValueError, with the line and column."""
    data = as_utf8(data)
    if not data.isascii():
        decode_text(data)  # The parser would not say where a byte is not UTF-8.
    try:
        try:
            return _document(data)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # Python's json module writes NaN and Infinity, which are not JSON. The stand-ins keep every position.
            data = _STRING_OR_CONSTANT.sub(lambda match: match[1] or b'"?"'.ljust(len(match[0])), data.rstrip(b"\x1a"))
            return _document(data)
    except msgspec.ValidationError as error:
        raise ValueError(f"{error}; {_NOT_COCO}") from None
    except msgspec.DecodeError as error:
        raise ValueError(_with_place(str(error), data)) from None
    except RecursionError:
        raise ValueError("the JSON is nested past the limit of this Python, which is about 1,000 levels") from None


def _document(data: bytes) -> Document:
    document = msgspec.json.decode(data, type=Document)
    if memoryview(document.annotations)[0] not in b"[n":  # A list, or null.
        raise msgspec.ValidationError("Expected `array` - at `$.annotations`")
    return document


def take_annotations(document: Document) -> Iterator[Raw]:
    """Any one of them keeps the whole file in memory, so those of a large file move into compressed batches."""
    entries, document.annotations = _split(document.annotations) or [], NO_ANNOTATIONS
    if len(entries) < MANY_ANNOTATIONS:
        return iter(entries)
    starts = range(0, len(entries), _BATCH)[::-1]  # Last first, since they are popped.
    batches = [isal_zlib.compress(msgspec.json.encode(entries[start : start + _BATCH]), 1) for start in starts]
    return (entry for _ in starts for entry in _split(isal_zlib.decompress(batches.pop())) or ())


def _with_place(message: str, data: bytes) -> str:
    match = re.search(r" \(byte (\d+)\)", message)
    position = int(match[1]) if match else len(data)
    line, column = data.count(b"\n", 0, position) + 1, position - data.rfind(b"\n", 0, position)
    cause = message.replace(match[0], "") if match else "the JSON ends early; the file may be cut short"
    return f"line {line}, column {column}: {cause}"
