"""Text from files and text for people."""

import codecs
import re
from collections.abc import Iterable
from itertools import islice

# C0 and C1 controls, line separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_LINE_END = re.compile(r"\r\n|\r|\n")


def marked_encoding(data: bytes) -> str | None:
    """The encoding that the first bytes give away: a byte-order mark, or the zeros of UTF-16."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if len(data) >= 2 and (data[0] == 0) != (data[1] == 0):
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return None


def decode_text(data: bytes, declared: str | None = None) -> str:
    """Decode a file as people save it. Raises ValueError, since a guessed code page would rename classes."""
    encoding = marked_encoding(data) or declared or "utf-8"
    try:
        return data.decode(encoding).lstrip("\ufeff").rstrip("\x1a")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line}: byte 0x{data[error.start]:02x} is not {encoding.upper()}; save the file as UTF-8"
        ) from None
    except LookupError:
        raise ValueError(f"line 1: unknown encoding {quoted(encoding)}; save the file as UTF-8") from None


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, with their numbers from 1."""
    stripped = (line.replace("\ufeff", "").strip() for line in _LINE_END.split(text))
    return [(number, line) for number, line in enumerate(stripped, 1) if line]


def printable(text: str) -> str:
    """Escape whatever could steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def valid_unicode(text: str) -> str:
    """Escape the lone surrogates that stand for undecodable bytes in file names."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def quoted(value: object, limit: int = 60) -> str:
    text = repr(value)
    return text if len(text) <= limit else text[: limit - 3] + "..."


def plural(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith(("x", "s", "ch")) else "s"
    return f"{count:,} {noun}{ending}"


def some_of(items: Iterable[object], total: int, shown: int = 5) -> str:
    text = ", ".join(str(item) for item in islice(items, shown))
    return text if total <= shown else f"{text} and {total - shown:,} more"


def byte_size(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.0f} bytes" if unit == "bytes" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"


def whole_number(text: str | None) -> int | None:
    """The value of plain ASCII digits that fit an int64."""
    if text and len(text) <= 64 and text.isascii() and text.isdecimal() and int(text) < 1 << 63:
        return int(text)
    return None
