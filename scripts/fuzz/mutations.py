"""Changes that keep an input well-formed, so that it gets past the parser to the code that uses its values."""

import copy
import json
import math
import random
import re
from collections.abc import Iterator
from typing import Any

_NUMBERS = [0, 1, 2, 3, -1, 16, 24, 255, 0.0, 0.5, 1.0, 1.01, -0.01, 1e-9, 1e30, 1e308, 1 << 24, 1 << 31, 1 << 63]
_WORDS = ["", " ", "a", "b", "1", "1,5", "nan", "-inf", "é", "²", "\0", ".", "a b", "a.jpg", "val", "x" * 300]
_VALUES: list[Any] = [*_NUMBERS, *_WORDS, math.nan, math.inf, 10**400, "\ud800", None, True, [], [[]], {}]

_NUMBER = re.compile(rb"-?\d+(?:\.\d+)?")
_WORD = re.compile(rb"\w[\w.]*")
_PIECE = re.compile(rb"""<(\w+)[^<>]*/>|<(\w+)[^<>]*>.*?</\2>| \w+="[^"]*"|[^\n\f<]*\n""", re.DOTALL)


def in_text(data: bytes, generator: random.Random) -> bytes:
    """Replace a number or a word, or else remove, repeat or move a line, an XML element or an attribute."""
    pattern = generator.choice([_NUMBER, _NUMBER, _WORD, _PIECE])
    start = generator.randrange(len(data) + 1)
    match = pattern.search(data, start) or pattern.search(data)
    if match is None:
        return data + b"\n"
    other = pattern.search(data, generator.randrange(len(data))) or match
    if pattern is _PIECE:
        new = generator.choice([b"", match[0] * 2, match[0] + other[0]])
    else:
        odd = generator.choice(_WORDS if generator.random() < 0.4 else _NUMBERS)
        new = other[0] if generator.random() < 0.3 else str(odd).encode()
    return data[: match.start()] + new + data[match.end() :]


def in_json(data: bytes, generator: random.Random) -> bytes:
    """Replace, remove or repeat one value. Another value of the document often takes its place."""
    try:
        document = json.loads(data)
        places = list(_places(document))
    except (ValueError, RecursionError):
        places = []
    if not places:
        return in_text(data, generator)
    (parent, key), (other_parent, other_key) = generator.choices(places, k=2)
    other, chance = copy.deepcopy(other_parent[other_key]), generator.random()
    if chance < 0.15:
        del parent[key]
    elif chance < 0.3 and isinstance(parent, list):
        parent.insert(key, parent[key])
    elif chance < 0.3 and isinstance(other_key, str):
        parent[other_key] = other
    elif chance < 0.5:
        parent[key] = other
    else:
        is_kept_a_number = isinstance(parent[key], int | float) and chance < 0.8
        parent[key] = generator.choice(_NUMBERS if is_kept_a_number else _VALUES)
    return json.dumps(document).encode()


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    """Each list or dict below a value, once with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
