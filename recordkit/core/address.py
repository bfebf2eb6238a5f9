"""The address that names a record everywhere: `FILE#N`, or the path of its image. `:K` after it names object K."""

from __future__ import annotations

import re
from typing import NamedTuple

_ADDRESS = re.compile(r"(?s)(?P<path>.*?)(?:#(?P<record>[0-9]{1,18}))?(?::(?P<box>[0-9]{1,9}))?")


class Address(NamedTuple):
    path: str
    record: int | None = None
    """Its key in a pack that has an index, and else its position in its file, from 0."""
    box: int | None = None

    @classmethod
    def parse(cls, text: str) -> Address:
        match = _ADDRESS.fullmatch(text)
        assert match is not None
        record, box = (None if match[name] is None else int(match[name]) for name in ("record", "box"))
        return cls(match["path"], record, box)


def with_object(address: str, box: int | None) -> str:
    """The address of an object of this record, or that of the record if `box` is None."""
    return address if box is None else f"{address}:{box}"
