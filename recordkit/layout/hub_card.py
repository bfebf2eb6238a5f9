"""The card of a dataset on the Hugging Face Hub: a README.md whose `configs` say which files make which split."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

import msgspec

from recordkit import storage
from recordkit.core.errors import RecordkitError
from recordkit.core.yaml_text import load_yaml
from recordkit.layout.splits import as_split_name

FILE_NAME = "README.md"
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)---", re.DOTALL)
_CONFIGS = re.compile(r"^configs:.*\n(?:(?:[ \t#-].*)?\n)*", re.MULTILINE)
"""The rest of the front matter is not parsed, since it may list tens of thousands of classes."""


class Listed(NamedTuple):
    config: str
    split: str


class _Split(msgspec.Struct):
    split: str
    path: str | list[str]


class _Config(msgspec.Struct):
    config_name: str = "default"
    data_dir: str = ""
    data_files: str | list[str | _Split] = []
    default: str = ""


class Card:
    def __init__(self, path: str) -> None:
        """Raises RecordkitError if its `configs` are malformed."""
        try:
            text = b"\n".join(storage.read_listing(path).splitlines()).decode("utf-8-sig", "replace")
            front = _FRONT_MATTER.match(text)
            block = front and _CONFIGS.search(front[1])
            entries = msgspec.convert((block and load_yaml(block[0])["configs"]) or [], list[str | _Config])
        except ValueError as error:
            raise RecordkitError(f"its configs, which tell the splits, cannot be read: {error}") from None
        configs = [entry for entry in entries if isinstance(entry, _Config)]  # Old cards list only names.
        configs.sort(key=lambda config: config.default.lower() != "true" and config.config_name != "default")
        self._patterns = [pair for config in configs for pair in _patterns_of(config)]
        self.lists_all_files = bool(configs) and all(config.data_files for config in configs)

    def listing(self, name: str) -> Listed | None:
        """Where the file with this path from the card's folder belongs. The default configuration goes first."""
        return next((listed for pattern, listed in self._patterns if _matches(name, pattern)), None)


def _patterns_of(config: _Config) -> Iterator[tuple[str, Listed]]:
    for entry in [config.data_files] if isinstance(config.data_files, str) else config.data_files:
        split = _Split("train", entry) if isinstance(entry, str) else entry
        listed = Listed(config.config_name, as_split_name(split.split))
        for pattern in [split.path] if isinstance(split.path, str) else split.path:
            yield posixpath.normpath(posixpath.join(config.data_dir, pattern)), listed


def _matches(name: str, pattern: str) -> bool:
    """Only `**` reaches into folders, and it may stand for none."""
    if "**" in pattern:
        return fnmatchcase(name, pattern) or fnmatchcase(name, pattern.replace("**/", ""))
    return name.count("/") == pattern.count("/") and fnmatchcase(name, pattern)
