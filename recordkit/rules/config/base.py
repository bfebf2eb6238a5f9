"""What the configuration files of all trainers have in common: inputs with paths, and fields that can be wrong."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recordkit import storage
from recordkit.core.sample import Severity
from recordkit.core.text import quoted, some_of
from recordkit.rules.config.facts import Facts
from recordkit.rules.trainers.catalog import Trainer

_FOLDERS_ABOVE = 3
_SIDE_SUFFIXES = (".config", ".csv", ".idx", ".json", ".pbtxt", ".txt", ".yaml")


class Mismatch(NamedTuple):
    field: str
    value: object
    """None if the field is not set."""
    cause: str
    wanted: object = None
    """The value to set. None if no value would do, and then `cause` says what will."""
    severity: Severity | None = None

    def __str__(self) -> str:
        advice = "" if self.wanted is None else f"; set it to {_spelled(self.wanted)}"
        return f"{self.field} is {_spelled(self.value)}, but {self.cause}{advice}"


def _spelled(value: object) -> str:
    if isinstance(value, list):
        return f"[{some_of(map(_spelled, value), shown=8)}]"
    return "not set" if value is None else str(value).lower() if isinstance(value, bool) else str(value)[:300]


def as_text(path: str) -> str:
    """A path as both kinds of file spell it."""
    return f'"{path}"'


@dataclass
class Feed:
    """One input of the trainer: its training data, or one set to evaluate on."""

    name: str
    """The field of the config that holds its settings, such as `train_input_reader`."""
    settings: Mapping[str, Any]
    is_training: bool
    paths_field: str
    patterns: Sequence[str]
    matches: dict[str, list[str]] = field(default_factory=dict)
    """The files that each pattern matches. A pattern that was not tried is absent."""

    def files(self) -> set[str]:
        """The absolute paths of all that its patterns match."""
        return {storage.absolute(file) for files in self.matches.values() for file in files}


@dataclass
class TrainerConfig:
    """A subclass for each trainer fills this in from its file, and knows what the fields must agree with."""

    path: str
    trainer: Trainer
    """Without the limits that this file sets."""
    feeds: list[Feed]
    settings: Mapping[str, Any]
    input_paths: list[str] = field(default_factory=list)
    """The patterns that match something, as they lead there from the working directory."""
    notes: list[str] = field(default_factory=list)
    may_go_online: bool = True
    """False leaves the URLs in the file alone, for an audit of a local copy of the data."""

    def label_map_files(self) -> list[str]:
        """The label maps that the config names and that exist. That of the training data comes first."""
        return []

    def mask_classes(self) -> int | None:
        """How many values the pixels of a class mask may take."""
        return None

    def feed_mismatches(self, feed: Feed, facts: Facts) -> Iterator[Mismatch]:
        raise NotImplementedError

    def model_mismatches(self, facts: Facts) -> Iterator[Mismatch]:
        """`facts` are those of all inputs together."""
        raise NotImplementedError

    def not_checked(self, facts: Facts) -> Iterator[str]:
        return iter(())

    def find_inputs(self) -> None:
        for feed in self.feeds:
            for pattern in filter(self.can_try, feed.patterns):
                spelling, files = self._locate(pattern)
                feed.matches[pattern] = files
                if any(map(is_shard, files)) and spelling not in self.input_paths:
                    self.input_paths.append(spelling)

    def can_try(self, path: str) -> bool:
        return self.may_go_online or not storage.is_remote(path)

    def find_file(self, path: str | None) -> str | None:
        files = self._locate(path)[1] if path and self.can_try(path) else []
        return files[0] if files else None

    def path_mismatches(self, feed: Feed, facts: Facts) -> Iterator[Mismatch]:
        patterns = [as_text(pattern) for pattern in sorted(facts.patterns)]
        wanted = patterns[0] if len(patterns) == 1 else patterns or None
        advice = "" if wanted else "; set it to the path or pattern of your shards"
        if not feed.patterns:
            yield Mismatch(feed.paths_field, None, f"the trainer needs it{advice}", wanted)
        for pattern, files in feed.matches.items():
            if not files:
                yield Mismatch(feed.paths_field, as_text(pattern), f"no file matches that{advice}", wanted)
            elif others := [file for file in files if not is_shard(file)]:
                cause = f"that takes {quoted(storage.name(others[0]))} for a shard{advice}"
                yield Mismatch(feed.paths_field, as_text(pattern), cause, wanted)

    def overlap_mismatches(self) -> Iterator[Mismatch]:
        """People do evaluate on their training data while they try a model out, so this is a warning."""
        for trained, other in itertools.permutations(self.feeds, 2):
            if trained.is_training and (shared := sorted(filter(is_shard, trained.files() & other.files()))):
                names = some_of(map(storage.name, shared), shown=3)
                cause = f"{other.name} reads {names} too, so its scores will be too good"
                yield Mismatch(trained.paths_field, list(map(as_text, trained.patterns)), cause, None, "warning")

    def _locate(self, pattern: str) -> tuple[str, list[str]]:
        """Trainers start from their working directory. That is this one, or else probably one near the file."""
        folders = [storage.parent(self.path)]
        for _ in range(_FOLDERS_ABOVE):
            folders.append(storage.parent(folders[-1]))
        is_absolute = storage.is_absolute(pattern)
        for folder in [None] if is_absolute else [None, *dict.fromkeys(folders)]:
            spelling = storage.join(folder, pattern) if folder else pattern
            if storage.is_file(spelling):
                files = [spelling]
            else:
                spelling = storage.join(storage.escape(folder), pattern) if folder else pattern
                files = list(filter(storage.is_file, storage.glob(spelling))) if storage.is_pattern(pattern) else []
            if files:
                note = f"Relative paths in {self.path} were found from {folder}, so start the trainer there."
                self.notes += [note] if folder and note not in self.notes else []
                return spelling, files
        return pattern, []


def is_shard(path: str) -> bool:
    return storage.suffix(path) not in _SIDE_SUFFIXES


def lookup(settings: Any, path: str, default: Any = None) -> Any:
    """The value at a path such as `task.model.num_classes`."""
    for key in path.split("."):
        if not isinstance(settings, Mapping) or key not in settings:
            return default
        settings = settings[key]
    return settings


def box_limit_mismatches(field: str, limit: int, facts: Facts) -> Iterator[Mismatch]:
    if 0 <= limit < facts.most_boxes:
        cause = f"an image has {facts.most_boxes} boxes ({facts.fullest}), and the rest are cut off"
        yield Mismatch(field, limit, cause, facts.most_boxes)
