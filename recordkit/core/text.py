"""Text from files and text for people."""

import difflib
import json
import re
from collections.abc import Iterable
from itertools import islice

# C0 and C1 controls, line separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")
_LINE_END = re.compile(r"\r\n|\r|\n")


class Aside(str):
    """A sentence of a report that does not change what the user does next. The text report has it only with --all."""


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """Decode any form of Unicode, unless the file states its `encoding`.

    Raises ValueError for other bytes, since a guessed code page would rename classes.
    """
    try:
        return data.decode(encoding or json.detect_encoding(data)).lstrip("\ufeff").rstrip("\x1a")
    except UnicodeDecodeError as error:
        line, byte = error.object.count(b"\n", 0, error.start) + 1, error.object[error.start]
        raise ValueError(
            f"line {line}: byte 0x{byte:02x} is not {error.encoding.upper()}; save the file as UTF-8"
        ) from None
    except LookupError:
        raise ValueError(f"line 1: unknown encoding {quoted(encoding)}; save the file as UTF-8") from None


def is_plain_utf8(start: bytes) -> bool:
    """Whether a file that starts with these bytes is UTF-8 without a byte-order mark, and so needs no decoding."""
    return json.detect_encoding(start) == "utf-8"


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers from 1."""
    stripped = (line.replace("\ufeff", "").strip() for line in _LINE_END.split(text))
    return [(number, line) for number, line in enumerate(stripped, 1) if line]


def printable(text: str) -> str:
    """Escape whatever could steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), valid_unicode(text))


def valid_unicode(text: str) -> str:
    """Spell a file name's bytes that are not UTF-8 as `text_of` spells those in a record: `caf\\xe9`."""
    if text.isascii():
        return text
    return _LONE_SURROGATE.sub(lambda match: f"\\x{ord(match[0]) & 0xFF:02x}", text)


def text_of(data: bytes) -> str:
    """A name from a record as text. A byte that is not UTF-8 is spelled as an escape, so that nothing is lost."""
    return data.decode(errors="backslashreplace")


def quoted(value: object, limit: int = 60) -> str:
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 3] + "..."


def plural(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith(("x", "s", "ch")) else "s"
    return f"{count:,} {noun}{ending}"


def some_of(items: Iterable[object], total: int | None = None, shown: int = 5) -> str:
    """The first few of the items, as in "a, b, c and 12 more". `total` is their number, if not all are given."""
    if total is None:
        total = len(items := list(items))
    text = ", ".join(str(item) for item in islice(items, shown))
    return text if total <= shown else f"{text} and {total - shown:,} more"


def byte_size(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.0f} bytes" if unit == "bytes" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def as_decimal(value: float, digits: int) -> str:
    """With at most so many digits after the point, and never with an exponent."""
    return f"{value:.{digits}f}".rstrip("0").rstrip(".")


def whole_number(text: str | None) -> int | None:
    """The value of plain ASCII digits that fit an int64."""
    if text and len(text) <= 64 and text.isascii() and text.isdecimal() and int(text) < 1 << 63:
        return int(text)
    return None


def nearest_name(name: str, known: Iterable[str]) -> str | None:
    """The known name that this one misspells, if any. A different word, as `house` is to `horse`, does not count."""
    folded = {_letters(candidate): candidate for candidate in known}
    wanted = _letters(name)
    close = difflib.get_close_matches(wanted, folded, 10, 0.6)
    return next((folded[candidate] for candidate in close if _is_slip(wanted, candidate)), None)


def _letters(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.casefold()[:100])


def _is_slip(first: str, second: str) -> bool:
    """A plural, a doubled letter, two letters exchanged, or one letter more or less in a long word.

    One letter for another makes a new word too often (horse, house), unless the name is longer still.
    """
    short, long = sorted((first, second), key=len)
    if re.findall(r"\d+", short) != re.findall(r"\d+", long):
        return False
    if len(short) == len(long):
        unlike = [index for index in range(len(short)) if short[index] != long[index]]
        is_exchange = len(unlike) == 2 and unlike[1] - unlike[0] == 1 and sorted(short) == sorted(long)
        return not unlike or is_exchange or (len(unlike) == 1 and len(short) >= 6)
    extra = [index for index in range(len(long)) if long[:index] + long[index + 1 :] == short]
    return long in (short + "s", short + "es") or len(extra) > 1 or (bool(extra) and len(long) >= 6)
