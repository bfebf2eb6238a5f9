"""The card of a dataset on the Hugging Face Hub: a README.md whose `configs` say which files make which split."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import msgspec

from recordkit import storage
from recordkit.core.errors import RecordkitError, StorageError
from recordkit.core.findings import Located
from recordkit.core.passed_over import PassedOver
from recordkit.core.sample import Defect, Location
from recordkit.core.text import some_of
from recordkit.core.yaml_text import load_yaml
from recordkit.layout.splits import as_split_name

_FILE_NAME = "README.md"
_FOLDERS_BELOW_A_CARD = 2  # As in CONFIG/SPLIT/0000.parquet.
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)---", re.DOTALL)
_CONFIGS = re.compile(r"^configs:.*\n(?:(?:[ \t#-].*)?\n)*", re.MULTILINE)
"""The rest of the front matter is not parsed, since it may list tens of thousands of classes."""


class Listed(NamedTuple):
    card: str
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


class Cards:
    """What the cards above a job's Parquet files say of them."""

    def __init__(self) -> None:
        self.listed: dict[str, Listed] = {}
        """By the path of each file that some card lists."""

    def read(self, paths: Sequence[str], given: str, are_named: bool, defects: list[Located]) -> PassedOver:
        """Gives those of the files of the PATH `given` that `datasets` would not load."""
        unlisted: PassedOver = {}
        for folder, names in _by_folder_above(paths, given).items():
            if not storage.is_file(card_path := storage.join(folder, _FILE_NAME)):
                continue
            try:
                card = _Card(card_path)
            except StorageError:
                raise
            except RecordkitError as error:
                defects.append((Location(card_path), Defect("manifest-mismatch", str(error))))
                continue
            listed = {path: entry for path, name in names.items() if (entry := card.listing(name))}
            self.listed = listed | self.listed  # The nearest card comes first.
            if listed and card.lists_all_files and not are_named:
                unlisted |= dict.fromkeys(names, f"as not among the data_files of {card_path} (name it to read it)")
        return {path: reason for path, reason in unlisted.items() if path not in self.listed}

    def notes(self) -> Iterator[str]:
        configurations: dict[str, set[str]] = defaultdict(set)
        for listed in self.listed.values():
            configurations[listed.card].add(listed.config)
        for card, names in configurations.items():
            if len(names) > 1:
                yield (
                    f"These configurations of {card} are read as one dataset: {some_of(sorted(names))}. "
                    "Name the folder or the files of one to keep it apart."
                )


def _by_folder_above(paths: Sequence[str], given: str) -> dict[str, dict[str, str]]:
    """For each folder that may hold a card, the files below it with their paths from there."""
    below: dict[str, dict[str, str]] = defaultdict(dict)
    for path in paths:
        folder = path
        for _ in range(_FOLDERS_BELOW_A_CARD + 1):
            folder = storage.parent(folder)
            if storage.is_remote(folder) and not storage.is_below(given, folder):
                break
            below[folder][path] = storage.relative(path, folder)
    return below


class _Card:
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
        self._patterns = [pair for config in configs for pair in _patterns_of(config, path)]
        self.lists_all_files = bool(configs) and all(config.data_files for config in configs)

    def listing(self, name: str) -> Listed | None:
        """Where the file with this path from the card's folder belongs. The default configuration goes first."""
        return next((listed for pattern, listed in self._patterns if _matches(name, pattern)), None)


def _patterns_of(config: _Config, card: str) -> Iterator[tuple[str, Listed]]:
    for entry in [config.data_files] if isinstance(config.data_files, str) else config.data_files:
        split = _Split("train", entry) if isinstance(entry, str) else entry
        listed = Listed(card, config.config_name, as_split_name(split.split))
        for pattern in [split.path] if isinstance(split.path, str) else split.path:
            yield posixpath.normpath(posixpath.join(config.data_dir, pattern)), listed


def _matches(name: str, pattern: str) -> bool:
    """Only `**` reaches into folders, and it may stand for none."""
    if "**" in pattern:
        return fnmatchcase(name, pattern) or fnmatchcase(name, pattern.replace("**/", ""))
    return name.count("/") == pattern.count("/") and fnmatchcase(name, pattern)
