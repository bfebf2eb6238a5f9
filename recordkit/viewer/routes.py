"""What the page can ask for. Records are named by their row, so no request leads to a file outside the inputs."""

from __future__ import annotations

import functools
from typing import Annotated, Any

import msgspec
import numpy as np

from recordkit.commands import lookup
from recordkit.commands.advice import applying_marks
from recordkit.core.address import Address
from recordkit.core.errors import UsageError
from recordkit.core.shell import for_terminal
from recordkit.core.text import printable, quoted
from recordkit.engine.marks.finding import listed_classes
from recordkit.reports.report import lines_of
from recordkit.viewer import describing, episodes, tiles
from recordkit.viewer.listing import Query
from recordkit.viewer.marking import MOST_AT_ONCE, Change
from recordkit.viewer.session import Session
from recordkit.viewer.table import css_color

_MOST_ITEMS = 200
_Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]


class Asked(msgspec.Struct):
    """The parameters of a request, beside those of its query."""

    row: _Count = 0
    object: _Count | None = None
    start: _Count = 0
    length: Annotated[int, msgspec.Meta(ge=0, le=MOST_AT_ONCE)] = 0
    side: Annotated[int, msgspec.Meta(ge=1, le=tiles.LARGEST_SIDE)] = 256
    masks: bool = True
    camera: str = ""
    step: _Count = 0
    text: Annotated[str, msgspec.Meta(max_length=4096)] = ""


class Routes:
    """Each gives JSON values, or the bytes of a JPEG."""

    TO_GET = ("state", "items", "ids", "counts", "classes", "record", "picture", "find", "report", "command")

    def __init__(self, session: Session, reading_flags: list[str]) -> None:
        self._session, self._reading_flags = session, reading_flags

    def get(self, name: str, parameters: dict[str, str]) -> Any:
        return getattr(self, name)(*(msgspec.convert(parameters, kind, strict=False) for kind in (Asked, Query)))

    def state(self, asked: Asked, query: Query) -> Any:
        return self._overview | describing.state(self._session)

    def items(self, asked: Asked, query: Query) -> Any:
        listings = self._session.listings()
        total, wanted, are_pairs = listings.items(query, asked.start, min(asked.length, _MOST_ITEMS))
        items = describing.items(self._session, listings, wanted, self._overview["columns"] is not None)
        return {"total": total, "are_pairs": are_pairs, "items": items}

    def ids(self, asked: Asked, query: Query) -> Any:
        return self._session.listings().items(query, asked.start, asked.length)[1]

    def counts(self, asked: Asked, query: Query) -> Any:
        listings = self._session.listings()
        counts = listings.counts(query, asked.text)
        colors = map(css_color, listings.table.first_keys([title for title, _ in counts["classes"]]))
        return counts | {"colors": list(colors)}

    def classes(self, asked: Asked, query: Query) -> Any:
        """The classes that something in this row can be given, whose titles hold the text."""
        table, folded = self._session.table, asked.text.casefold()
        own = self._session.book.classes[table.locate(asked.row)[0].origin.path]
        numbers = zip(table.index.keys, table.class_of_key.tolist(), strict=False)
        found = (table.titles[number] for (other, _), number in numbers if other.path == own.path)
        titles = listed_classes(own) or dict.fromkeys(found)
        fitting = (title for title in titles if title and folded in title.casefold())
        return sorted(fitting, key=lambda title: (title != asked.text, not title.casefold().startswith(folded)))[:100]

    def record(self, asked: Asked, query: Query) -> Any:
        return describing.record(self._session, self._session.listings(), asked.row)

    def picture(self, asked: Asked, query: Query) -> bytes:
        shown = self._session.records.one(self._session.table, asked.row)
        if asked.camera:
            return episodes.frame(shown, asked.camera, asked.step, asked.side)
        return tiles.picture(shown, asked.side, asked.object, asked.masks)

    def find(self, asked: Asked, query: Query) -> Any:
        """The record that has this name, or else this address, or else the first whose name holds the text."""
        session, text, box = self._session, asked.text, asked.object
        listings = session.listings()
        table = listings.table
        rows = table.named(text, is_whole=True).nonzero()[0] if text else np.array([asked.row])
        if not len(rows):
            try:
                rows, box = table.rows_at([lookup.addressed(session.inputs, text).place])[1], Address.parse(text).box
            except UsageError:
                rows = table.named(text).nonzero()[0]
        if not len(rows):
            so_far = " among the records that are indexed so far" * (session.stage == "indexing")
            raise UsageError(f"no image has the address or name {quoted(text)}{so_far}")
        return {"row": int(rows[0]), "box": box, "position": listings.position(query, int(rows[0]), box)}

    def report(self, asked: Asked, query: Query) -> Any:
        audited = self._session.audited
        return [(printable(text), style) for text, style in lines_of(audited.report)] if audited else []

    def command(self, *request: object) -> str:
        book = self._session.book
        return for_terminal(applying_marks(book.path, book.marked.values(), self._session.inputs, self._reading_flags))

    def mark(self, body: bytes) -> Any:
        return {"undo": self._session.book.apply(msgspec.json.decode(body, type=Change), self._session.table)}

    @functools.cached_property
    def _overview(self) -> dict[str, Any]:
        return describing.overview(self._session)
