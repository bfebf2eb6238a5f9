"""Editing single entries of the lists in a JSON object, so that all other text stays as it is."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

EntryEdit = Callable[[Any], Any]
"""Gives the entry itself if it stays as it is, another value to replace it, or REMOVE."""

REMOVE = object()

_decode = json.JSONDecoder().raw_decode
_PUNCTUATION = re.compile(r"\s*[,:]?\s*")


def edit_lists(text: str, edits: Mapping[str, EntryEdit]) -> str:
    """`text` is a sound JSON object. Only one entry at a time is decoded, so a large file takes little memory."""
    pieces: list[str] = []
    reached, position = 0, _skip(text, text.index("{") + 1)
    while text[position] != "}":
        key, position = _decode(text, position)
        position = _skip(text, position)
        if text[position] == "[":
            pieces.append(text[reached : position + 1])
            reached = _edit_entries(text, position + 1, edits.get(key, lambda entry: entry), pieces)
            position = _skip(text, _skip(text, reached) + 1)
        else:
            position = _skip(text, _decode(text, position)[1])
    return "".join([*pieces, text[reached:]])


def _edit_entries(text: str, end: int, edit: EntryEdit, pieces: list[str]) -> int:
    """Add the entries that stay to `pieces`, and return where the list's last entry ends."""
    is_first = True
    while text[start := _skip(text, end)] != "]":
        gap = text[end:start]
        entry, end = _decode(text, start)
        if (edited := edit(entry)) is not REMOVE:
            pieces.append(gap.rpartition(",")[2] if is_first else gap)
            pieces.append(text[start:end] if edited is entry else json.dumps(edited))
            is_first = False
    return end


def _skip(text: str, position: int) -> int:
    match = _PUNCTUATION.match(text, position)
    return match.end() if match else position
