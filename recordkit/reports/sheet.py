"""A contact sheet: many records in one picture, each with a caption that finds it again."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw

from recordkit.core.text import plural, printable, valid_unicode
from recordkit.reports import strips
from recordkit.reports.overlays import ALERT, FAINT, Color, font
from recordkit.reports.pictures import Drawing, draw
from recordkit.reports.shown import ShownRecord, describe_fault
from recordkit.reports.text import Line

_INK: Color = (25, 28, 32)
_PAPER: Color = (244, 244, 242)
_TILE = 320
_GAP = 8
_LINE = 16
_COLUMNS = 6
_FAULTS_NAMED = 2
_REASONS_NAMED = 3


class Sheet(NamedTuple):
    image: Image.Image
    drawn: list[bool]
    """For each record, whether its tile has a picture."""
    omitted: list[list[str]]
    """For each record, what its tile does not show."""

    def lines(self, path: str) -> Iterator[Line]:
        """What was drawn on the file, and what was not."""
        drawn, total = sum(self.drawn), plural(len(self.drawn), "record")
        if all(self.drawn):
            yield Line(f"Drew {total} on {path}.", "good")
        elif drawn:
            yield Line(f"Drew {drawn:,} of {total} on {path}.", "warning")
        else:
            yield Line(f"No picture could be made of the {total}, so {path} has only captions.", "warning")
        yield from map(Line, self.omissions())

    def omissions(self) -> Iterator[str]:
        """Sentences about all that was not drawn."""
        reasons = Counter(
            f"no picture: {phrase}" if not is_drawn else phrase
            for is_drawn, phrases in zip(self.drawn, self.omitted, strict=True)
            for phrase in phrases
        )
        named = reasons.most_common(_REASONS_NAMED)
        yield from (f"For {plural(count, 'record')}, {phrase.rstrip('.')}." for phrase, count in named)
        if rest := reasons.total() - sum(count for _, count in named):
            yield f"The captions name {plural(rest, 'more thing')} that could not be drawn."


def contact_sheet(records: Sequence[ShownRecord], paths: Sequence[str]) -> Sheet:
    """`paths` are all the input files. A caption leaves out the folder that they share."""
    side = _TILE if len(records) > 1 else 3 * _TILE
    columns = min(_COLUMNS, math.ceil(math.sqrt(len(records) * 1.5)), len(records))
    has_strips = any(map(strips.cameras_of, records))
    if has_strips:
        side, columns = (2 * _TILE, min(3, len(records))) if len(records) > 1 else (4 * _TILE, 1)
    if columns % 2 and any(fault.other for record in records for fault in record.faults):
        columns += 1  # So that each pair of copies lies in one row.
    folder = _shared_folder(paths)
    drawings = [(strips.draw_strips if strips.cameras_of(one) else draw)(one, side) for one in records]
    captions = [list(_caption(*pair, folder, side)) for pair in zip(records, drawings, strict=True)]
    rows = [range(start, min(start + columns, len(records))) for start in range(0, len(records), columns)]
    own_heights = [(one.image.height if one.image else _TILE // 2) if has_strips else side for one in drawings]
    tiles = [max(own_heights[index] for index in row) for row in rows]
    lines = [max(len(captions[index]) for index in row) for row in rows]
    heights = [tile + 2 * _GAP + _LINE * count for tile, count in zip(tiles, lines, strict=True)]
    sheet = Image.new("RGB", (columns * (side + _GAP) + _GAP, sum(heights) + _GAP), "white")
    canvas, top = ImageDraw.Draw(sheet), _GAP
    for row, tile, height in zip(rows, tiles, heights, strict=True):
        for column, index in enumerate(row):
            left, image = _GAP + column * (side + _GAP), drawings[index].image
            canvas.rectangle((left, top, left + side - 1, top + tile - 1), _PAPER)
            if image:
                sheet.paste(image, (left + (side - image.width) // 2, top + (tile - image.height) // 2))
            else:
                canvas.text((left + side / 2, top + tile / 2), "no picture", FAINT, font(), "mm")
            for number, (line, color) in enumerate(captions[index]):
                canvas.text((left, top + tile + 3 + number * _LINE), line, color, font())
        top += height
    return Sheet(sheet, [bool(drawing.image) for drawing in drawings], [drawing.omitted for drawing in drawings])


def _locator(shown: ShownRecord, folder: str) -> str:
    """The record's address, less the folder that all on the sheet share."""
    place = shown.place
    if shown.origin.file and place.record is None:
        return f"{valid_unicode(place.file).removeprefix(folder)}, offset {place.offset}"
    return valid_unicode(place.address or place.image_id or "").removeprefix(folder)


def _shared_folder(paths: Sequence[str]) -> str:
    """The folder that all the paths lie in, with its last slash. The paths may be URLs."""
    start = os.path.commonprefix(list(paths))  # noqa: RUF071 (commonpath would spoil the slashes of a URL)
    return valid_unicode(start[: max(start.rfind("/"), start.rfind(os.sep)) + 1])


def _caption(shown: ShownRecord, drawing: Drawing, folder: str, width: int) -> Iterator[tuple[str, Color]]:
    sample, origin = shown.sample, shown.origin
    about = [
        (name := shown.class_name(sample.label, sample.label_name)) and f"class {name}",
        sample.name if origin.file else origin.split and (origin.split_name or origin.split),
        *strips.about(shown),
    ]
    faults = list(map(describe_fault, shown.faults))
    if len(faults) > _FAULTS_NAMED:
        faults[_FAULTS_NAMED:] = [f"and {plural(len(faults) - _FAULTS_NAMED, 'more finding')}"]
    is_explained = drawing.image is None and any(fault.box is None for fault in shown.faults)
    paragraphs = [
        (_locator(shown, folder), _INK),
        (", ".join(filter(None, about)), FAINT),
        *((fault, ALERT) for fault in faults),
        *((phrase, FAINT) for phrase in drawing.omitted if not is_explained),
    ]
    for text, color in paragraphs:
        yield from ((line, color) for line in _wrapped(printable(text[:400]), width))


def _wrapped(text: str, width: int, most_lines: int = 3) -> Iterator[str]:
    """Lines that fit in `width` pixels, broken at a space where there is one."""
    for number in range(1, most_lines + 1):
        if not text:
            return
        end = len(text)
        while end > 1 and (length := font().getlength(text[:end])) > width - 6:
            end = min(end - 1, max(1, int(end * width / length)))
        if end < len(text) and number == most_lines:
            yield text[: end - 2] + "..."
            return
        if end < len(text) and text.rfind(" ", 0, end + 1) > end // 3:
            end = text.rfind(" ", 0, end + 1)
        yield text[:end]
        text = text[end:].lstrip()
