"""File names from data: none can leave its folder, hide itself, or land on another."""

import re
from collections.abc import Callable

from recordkit import storage
from recordkit.core.text import printable, valid_unicode
from recordkit.sources.finder import fold
from recordkit.targets.split_names import free_name

_FORBIDDEN = re.compile('[\x00-\x1f\x7f-\x9f<>:"|?*/\\\\\u2028-\u202e\u2066-\u2069]')
_SEPARATOR = re.compile(r"/|\\(?!x[89a-f][0-9a-f]|udc[89a-f][0-9a-f])")  # Not the escape of a byte that is not UTF-8.
_WINDOWS_DEVICE = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")
_LONGEST_BYTES = 200


class UniqueNames:
    """The names given out in one folder. Those that differ only in case count as the same, as on macOS."""

    def __init__(self) -> None:
        self._taken: dict[str, int] = {}

    def take(self, stem: str, suffix: str = "") -> str:
        stem = _FORBIDDEN.sub("_", valid_unicode(stem)).strip(". ").encode()[:_LONGEST_BYTES].decode(errors="ignore")
        stem = f"_{stem}" if not stem or _WINDOWS_DEVICE.match(stem) or stem == "__MACOSX" else stem
        name = first = stem + suffix
        while fold(name) in self._taken:
            self._taken[fold(first)] += 1
            name = f"{stem}-{self._taken[fold(first)]}{suffix}"
        self._taken[fold(name)] = 1
        return name

    def take_for_image(self, name: str | None, fallback: str, suffixes: tuple[str, ...]) -> str:
        """The last part of `name`, with an extension that is true of the image."""
        return self.take(*_stem_and_suffix(name, fallback, suffixes))

    def take_stem(self, name: str | None, fallback: str, suffixes: tuple[str, ...]) -> tuple[str, str]:
        """The same in two parts, for formats that find an image's annotation by the name without the extension."""
        stem, suffix = _stem_and_suffix(name, fallback, suffixes)
        # Loaders of these formats look for .jpg and .png, and not for .jfif or .JPEG.
        return self.take(stem), suffixes[0] if suffixes else suffix


def line_names(forbidden: str = "") -> Callable[[str], str]:
    """A function that spells each class for a list with one on each line, and no two alike."""
    taken: set[str] = set()

    def take(name: str) -> str:
        spelling = printable(" ".join(name.split()))
        return free_name(re.sub(forbidden, "_", spelling) if forbidden else spelling, taken)

    return take


def _stem_and_suffix(name: str | None, fallback: str, suffixes: tuple[str, ...]) -> tuple[str, str]:
    last = _SEPARATOR.split(name or "")[-1]
    if storage.suffix(last) in suffixes:
        return storage.stem(last), last[last.rindex(".") :]
    return storage.stem(last) or fallback, suffixes[0] if suffixes else ".bin"
