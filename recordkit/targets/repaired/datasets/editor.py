"""What an editor is: it carries the decisions on a dataset's samples back into that format's own files."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from recordkit import storage
from recordkit.core.errors import StorageError
from recordkit.core.sample import Sample
from recordkit.core.text import decode_text
from recordkit.sources.dataset import Dataset
from recordkit.targets.repaired.datasets.decisions import Decision
from recordkit.targets.repaired.datasets.tree import Tree
from recordkit.targets.repaired.plan import RepairPlan, RequestedEdits

Splice = tuple[int, int, str]
"""The start and end of a stretch of text, and what takes its place."""

_LINE = re.compile(r"([^\r\n]*)(\r\n|\r|\n|\Z)")


class Judged(NamedTuple):
    split: str
    sample: Sample
    decision: Decision | None
    """None if it is left out."""


@dataclass
class Copy:
    """The copy as it is being put together. Files are known by the full paths of the originals."""

    tree: Tree
    output: str
    plan: RepairPlan
    files: set[str]
    """The files that are copied."""
    contents: dict[str, bytes] = field(default_factory=dict)
    """The new content of each file that is edited."""
    notes: list[str] = field(default_factory=list)
    edited: set[int | None] = field(default_factory=set)
    """The keys of the samples that stay and are changed."""

    def edit_text(
        self, path: str, edit: Callable[[str], str], encoding_of: Callable[[bytes], str | None] = lambda data: None
    ) -> None:
        """An edited file keeps its encoding."""
        path = storage.full_path(path)
        data = self.contents[path] if path in self.contents else storage.read_bytes(path)
        encoding = encoding_of(data)
        text = decode_text(data, encoding)
        if (edited := edit(text)) != text:
            self.contents[path] = edited.encode(encoding or json.detect_encoding(data))

    def path_of(self, path: str) -> str | None:
        """The full path of a file's copy."""
        name = self.tree.name_of(path)
        return name and storage.join(storage.full_path(self.output), name)


class Editor:
    """To repair another format, subclass this and enter it in `EDITORS`."""

    folder_for_strays: ClassVar[str] = "images"
    """Where files go that lie far from the dataset's own folder."""
    mends: ClassVar[frozenset[str]] = frozenset()
    """The rules about its files that it mends by itself, where the fixes know nothing."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset

    def refuse_unfit(self, edits: RequestedEdits) -> None:
        """Raise UsageError for a change that has no meaning in this format."""

    def companions(self) -> Iterable[str]:
        """The files that describe the dataset, beyond those that its samples name."""
        return ()

    def edit(self, judged: Sequence[Judged], copy: Copy) -> None:
        """`judged` has every sample of the dataset, in order."""
        raise NotImplementedError


def changed_files(judged: Sequence[Judged]) -> dict[str, tuple[Sample, Decision]]:
    """By its annotation file, each sample whose objects change. Several lists may name the same one."""
    return {
        s.annotation_file or "": (s, decision) for _, s, decision in judged if decision and decision.changes_objects
    }


def spliced(text: str, splices: Iterable[Splice]) -> str:
    pieces, reached = [], 0
    for start, end, new in sorted(splices):
        pieces += [text[reached:start], new]
        reached = end
    return "".join([*pieces, text[reached:]])


def edit_lines(text: str, edit: Callable[[str], str | None]) -> str:
    """Put each line that is not blank, stripped, through `edit`, which gives None to remove it."""

    def lines() -> Iterator[str]:
        for whole, end in _LINE.findall(text):
            line = whole.replace("\ufeff", "").strip()
            if (edited := edit(line) if line else line) is not None:
                yield (whole if edited == line else edited) + end

    return "".join(lines())


def plain_number(value: float, digits: int = 4) -> float:
    """Without the noise of arithmetic, and without a point if it is whole."""
    value = round(value, digits)
    return int(value) if float(value).is_integer() else value


def require_same_objects(path: str, count: int, sample: Sample) -> None:
    if count != len(sample.objects or ()):
        raise StorageError(f"{path} changed while it was being read; run the command again")
