"""What a rule is. To add one, subclass `Rule` and enter it in `catalog.RULES`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

from msgspec.structs import replace

from recordkit.core.findings import Located
from recordkit.core.sample import Defect, Location, Sample, Severity
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.policy import FixOptions, Policy
from recordkit.schemas.batch import Origin

EvidenceType = TypeVar("EvidenceType", bound="Evidence")
TallyType = TypeVar("TallyType", bound="Tally")
Reread = Callable[[Mapping[int, Sequence[int]], Callable[[Sample], Any]], Iterable[Any]]
"""Gives a function's result for some records of each part, named by their offsets in a file or their positions."""


@dataclass(frozen=True)
class Subject:
    """The records that a rule has something to say about. Coverage is the count of these."""

    applies: Callable[[InspectedBatch], object]
    """Whether a batch can hold such records, judged by its origin and policy."""
    test: Callable[[Inspection], object] | None = None
    """Whether a record of such a batch is among them. None means that all are."""

    def count(self, batch: InspectedBatch) -> int:
        if not self.applies(batch):
            return 0
        return len(batch if self.test is None else batch.having(self.test))

    def records(self, batch: InspectedBatch) -> Sequence[Inspection]:
        return batch.records if self.test is None else batch.having(self.test)


class Need(NamedTuple):
    """Something without which a rule cannot run."""

    is_met: Callable[[Policy], object]
    advice: str
    """A sentence for the report, with `{rules}` for the names of the rules that did not run."""
    is_extra: bool = True
    """Whether an audit is complete without it, so that only --all gives the advice."""


class Evidence:
    """What rules over the whole dataset keep of the records. Several rules may share one kind.

    Each task observes its batches in an instance of its own, and the driver merges those in the order of the input.
    """

    def observe(self, batch: InspectedBatch) -> None:
        raise NotImplementedError

    def merge(self, other: Any, part: int, first_record: int) -> None:
        """Add what the task for part number `part` saw. Its record numbers count from `first_record`."""
        raise NotImplementedError

    def settle(self, reread: Reread) -> None:
        """Work out what needs some records once more. It is called after the last `merge`, and before any `finish`."""


@dataclass(eq=False)
class Tally(Evidence):
    """Evidence that is kept apart for each group of records, such as a file, a series or a split."""

    origin: Origin
    """That of the group's first part."""
    policy: Policy

    @staticmethod
    def group_of(batch: InspectedBatch) -> Hashable | None:
        """What the group of the batch's origin is known by. None means that there is nothing to keep."""
        raise NotImplementedError


class Observations:
    """All the evidence of one task, or of a whole audit, by its class."""

    def __init__(self, policy: Policy, kinds: Collection[type[Evidence]], first_path: str = "") -> None:
        self.policy = policy
        self.first_path = first_path
        """The place for a finding about the input as a whole."""
        self._whole = {kind: kind() for kind in kinds if not issubclass(kind, Tally)}
        self._tallies = {kind: dict[Hashable, Tally]() for kind in kinds if issubclass(kind, Tally)}

    def __getitem__(self, kind: type[EvidenceType]) -> EvidenceType:
        return cast(EvidenceType, self._whole[kind])

    def each(self, kind: type[TallyType]) -> list[TallyType]:
        """The tally of each group, in the order of the input."""
        return cast(list[TallyType], list(self._tallies[kind].values()))

    def observe(self, batch: InspectedBatch) -> None:
        for evidence in self._whole.values():
            evidence.observe(batch)
        for kind, tallies in self._tallies.items():
            if not tallies and (group := kind.group_of(batch)) is not None:  # A task reads one part, and so one group.
                tallies[group] = kind(batch.origin, batch.policy)
            for tally in tallies.values():
                tally.observe(batch)

    def merge(self, other: Observations, part: int, first_record: int) -> None:
        for kind, evidence in self._whole.items():
            evidence.merge(other[kind], part, first_record)
        for kind, tallies in self._tallies.items():
            for group, later in other._tallies[kind].items():
                if group not in tallies:
                    tallies[group] = kind(later.origin, self.policy.for_origin(later.origin))
                tallies[group].merge(later, part, first_record)

    def settle(self, reread: Reread) -> None:
        for evidence in self._whole.values():
            evidence.settle(reread)


class SecondLook(NamedTuple):
    """What only the whole dataset showed to be odd is named by reading the parts that hold it again."""

    parts: Collection[int]
    check: Callable[[Inspection], Iterable[Defect]]
    """It goes to the workers, so it must pickle."""


class Wording(NamedTuple):
    """A rule's symptom and fix for one kind of data. What is left empty keeps the rule's usual text."""

    symptom: str = ""
    fix: str = ""


def without_boxes(symptom: str) -> dict[str, Wording]:
    return dict.fromkeys(("classification", "segmentation"), Wording(symptom))


class Rule:
    """One thing that can be wrong with data: its text, its check and its fix.

    A rule with neither `check` nor `finish` reports the defects that the readers record under its name.
    """

    name: str
    family: str
    """The catalog sets it for the rules that it lists."""
    severity: Severity = "error"
    finds: str
    symptom: str
    """What it does to training."""
    fix: str
    wordings: ClassVar[Mapping[str, Wording]] = {}
    """Other texts, by a kind of data: the name of a trainer, source or schema; "source", or the format of a record
    file; or a task."""
    errors: tuple[str, ...] = ()
    """Messages that trainers print for it, which a user may paste into a search."""
    subject: Subject
    needs: Need | None = None
    uses_pixels = False
    """Whether it sees more if images are decoded. If no rule does, none is decoded."""
    on_error: str | None = "refused"
    """What a job that writes does about an error that is not that of one box, and `on_warning` about a warning."""
    on_warning: str | None = None
    is_a_loss = True
    """Whether a refusal for it counts against --max-loss. Some are expected of sound datasets."""
    is_repairable = True
    """Whether `recordkit repair` can get rid of its errors."""
    needs_an_audit = False
    """Whether only an audit checks it in full, so that a conversion must not claim to have done so."""
    is_counted_by_message = False
    """Whether many findings share few messages, so that a long report counts each message."""
    evidence: tuple[type[Evidence], ...] = ()
    """What `finish` and `second_look` read."""

    def worded_for(self, kinds: Sequence[str]) -> Wording:
        """The symptom and the fix for data of these kinds, of which the most specific comes first."""
        texts = [*(self.wordings[kind] for kind in kinds if kind in self.wordings), Wording(self.symptom, self.fix)]
        return Wording(next(t.symptom for t in texts if t.symptom), next(t.fix for t in texts if t.fix))

    def examined(self, batch: InspectedBatch) -> int:
        """How many records of the batch it judges."""
        return self.subject.count(batch)

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        """The records to `check`. A rule that can clear many at once gives only the rest."""
        return self.subject.records(batch)

    def check(self, record: Inspection) -> Iterable[Defect]:
        """The defects of one record."""
        return ()

    def finish(self, seen: Observations) -> Iterable[Located]:
        """The defects that show once every record has been observed."""
        return ()

    def second_look(self, seen: Observations) -> Iterable[SecondLook]:
        return ()

    def could_find_anything(self, seen: Observations) -> bool:
        """False if the data lacked what the rule compares its records with. They then do not count as checked."""
        return True

    def not_checked(self, seen: Observations) -> Iterable[str]:
        """Sentences about what the rule met in the data and could not judge."""
        return ()

    def action(self, defect: Defect, record: Inspection | None, fixes: FixOptions) -> str | None:
        """What a job that writes does about a defect: "refused", "dropped", "clipped", "changed" or nothing.

        `record` is None for a defect that `finish` or a second look found.
        """
        if (defect.severity or self.severity) == "warning":
            return self.on_warning
        return self.on_error if defect.box is None else "dropped"

    def mend(self, defect: Defect, record: Inspection | None, fixes: FixOptions) -> Defect:
        """The defect as a job that writes reports it."""
        return replace(defect, action=self.action(defect, record, fixes))

    def is_mended_by_repair(self, policy: Policy) -> bool:
        """Whether `is_repairable` holds for the errors that an audit under this policy finds."""
        return self.is_repairable

    def defect(
        self, message: str, box: int | None = None, severity: Severity | None = None, other: Location | None = None
    ) -> Defect:
        return Defect(self.name, message, box, None, severity, other)
