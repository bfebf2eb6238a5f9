"""What a target is: one format that samples are written in.

The engine asks a target for its pieces. For each piece, a worker reads the part, runs the rules and the fixes, and
streams what is left to the piece's writer. The target then says which staged files make up the output.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from recordkit import storage
from recordkit.classes.numbering import Numbering
from recordkit.core.report import ReportFields
from recordkit.core.sample import ClassKey, Defect, Location
from recordkit.core.shell import command_line
from recordkit.core.text import some_of
from recordkit.layout import inventory
from recordkit.options.option import Option, Settings
from recordkit.options.shared import KEEP_EMPTY, OVERWRITE, SEED
from recordkit.parallel import Runner
from recordkit.rules import catalog
from recordkit.rules.boxes.coordinates import NoBoxes
from recordkit.rules.labels.absent import ClassNotInVal
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.inputs import Inputs
from recordkit.sources.parts import Part
from recordkit.targets.counts import Counts
from recordkit.targets.options import SHUFFLE, VAL_BY, VAL_FRACTION
from recordkit.targets.plan import Plan
from recordkit.targets.stream import Writer

Files = dict[str, str | bytes]
"""For each name in the output folder, the name of a staged file or else the content. The last appears last."""


@dataclass
class Job:
    inputs: Plan
    output: str
    """The output as the user named it, which may be a file in `folder`."""
    folder: str
    staging: str
    """The hidden folder that writers put their files in."""
    settings: Settings
    runner: Runner
    report: ReportFields

    @property
    def seed(self) -> int | None:
        """That of the shuffle, or None if the records keep their order."""
        return None if self.settings[SHUFFLE] is False else self.settings[SEED]

    def note(self, sentence: str) -> None:
        """Say something in the report, once."""
        if sentence not in self.report.notes:
            self.report.notes.append(sentence)

    def find(self, defect: Defect) -> None:
        """Report a defect of the input as a whole."""
        self.report.findings.append(catalog.finding(Location(self.inputs.read_paths[0]), defect))


class Piece(NamedTuple):
    """What one task reads, and how it writes that."""

    part: Part
    writer: Writer


class Written(NamedTuple):
    """A finished piece."""

    piece: Piece
    receipt: Any
    counts: Counts
    first_record: int
    """What to add to the record numbers that the writer saw."""

    @property
    def split(self) -> str:
        return self.piece.part.origin.split_name or "train"


@dataclass
class Publication:
    files: Files
    replaced: Sequence[str] = ()
    """The files in the output folder that give way to these, which only --overwrite allows."""
    is_allowed: bool = False
    """Whether they may give way without it."""


class Target:
    """To add one, subclass this and `Writer` in a file of its own, and enter it in `targets.catalog.TARGETS`."""

    name: ClassVar[str]
    options: ClassVar[Sequence[Option[Any]]] = ()
    suffix: ClassVar[str] = ""
    """If the output is named as a file: what that name ends in, by which `convert` also chooses this target."""
    doing: ClassVar[str] = "Writing"
    """The title of the progress bar."""
    is_resumable: ClassVar[bool] = False
    """Whether finished pieces outlive a failure, for --resume."""
    allows_any_loss: ClassVar[bool] = False
    salvages: ClassVar[bool] = False
    """Whether it writes what it can even though a whole input file cannot be read."""
    copies_unread_files: ClassVar[bool] = False
    """Whether such a file is in the output as it was."""
    advice_if_taken: ClassVar[str] = "use --overwrite to replace it"

    def __init__(self, job: Job) -> None:
        """Raises UsageError if the inputs cannot be written in this format."""
        self.job, self.inputs, self.settings = job, job.inputs, job.settings
        self.written: list[Written] = []

    @classmethod
    def read_options(cls, asked: ReadOptions) -> ReadOptions:
        """What to read of a source. A format that has a place for masks may want them without being asked."""
        return asked

    @classmethod
    def copies_records(cls, inputs: Inputs, settings: Settings) -> bool:
        """Whether the records of these files can stay as they are."""
        return True

    @classmethod
    def needs_index(cls, inputs: Inputs, settings: Settings) -> bool:
        """Whether the labels must be read beforehand even where a list tells the classes."""
        return not cls.copies_records(inputs, settings)

    @classmethod
    def folder_of(cls, output: str) -> str:
        """The folder that the files go into."""
        return storage.parent(output) if cls.suffix and storage.suffix(output) == cls.suffix else output

    def replaced(self) -> Sequence[str]:
        """The files in the folder that would give way, as far as that is known before any work is done."""
        return ()

    def numbering(self) -> Numbering:
        """How the format numbers classes, and which are in the output already. By default they keep their ids."""
        return Numbering(self.inputs.classes.first_label)

    def plan(self) -> Sequence[Piece]:
        raise NotImplementedError

    def collect(self, results: Iterable[Written]) -> None:
        """Take the finished pieces. They come in the order of the plan, while the later ones are being written."""
        self.written = list(results)

    def finish(self) -> Publication:
        """Called once the losses have been found acceptable. It also puts its details into the report."""
        raise NotImplementedError

    def summary(self) -> Iterable[tuple[str, str]]:
        """What the text report says of the output, as names and values."""
        return [("output", self.job.output)]

    def written_by_split(self) -> dict[str, list[Written]]:
        by_split: dict[str, list[Written]] = {split: [] for split in self.inputs.splits}
        for written in self.written:
            by_split[written.split].append(written)
        return by_split

    def with_inventory(
        self,
        files: Files,
        is_outdated: inventory.NameTest,
        facts: inventory.Inventory | None = None,
        renewed: Collection[str] = (),
    ) -> Publication:
        """The publication of files that no manifest lists. Those among `renewed` give way without --overwrite."""
        job = self.job
        replaced = inventory.add_to(files, job.folder, job.staging, job.settings[OVERWRITE], is_outdated, facts)
        return Publication(files, [name for name in replaced if name not in renewed or name not in files])

    def note_unlisted_neighbours(self, neighbours: Sequence[str]) -> None:
        """`neighbours` are record files that stay in the output folder."""
        classes = self.inputs.classes
        if neighbours and not classes.numbering.earlier.names and (classes.stored.names or classes.is_renumbered):
            self.job.note(
                f"{self.job.folder} also holds {some_of(neighbours, shown=3)} without a list of classes, so "
                "the ids there may mean other classes than these. Convert all splits in one run."
            )

    def report_classes_not_in_val(self, classes_by_split: Sequence[Collection[ClassKey]]) -> None:
        """If --val-fraction has drawn the second split from the first, name each class that it did not get."""
        if self.settings[VAL_FRACTION] and self.settings[VAL_BY] == "image" and len(classes_by_split) > 1:
            for _, defect in ClassNotInVal().compare(Location(self.inputs.read_paths[0]), *classes_by_split[:2]):
                self.job.find(defect)

    def audit_command(self, *paths: str) -> str:
        """The command that checks the output, and accepts the images without boxes that the user has kept."""
        ignore = ["--ignore", NoBoxes.name] if self.settings[KEEP_EMPTY] else []
        return command_line("audit", paths, *ignore)

    def existing(self, names: Iterable[str]) -> list[str]:
        """Those of the names that a file in the output folder has."""
        return [name for name in names if storage.is_file(storage.join(self.job.folder, name))]

    def differing(self, contents: Mapping[str, bytes]) -> list[str]:
        """The files of these names that are in the output folder with other content."""
        folder = self.job.folder
        return [
            name for name in self.existing(contents) if storage.read_bytes(storage.join(folder, name)) != contents[name]
        ]
