"""Findings, and a list of them that takes little memory however long it grows."""

from __future__ import annotations

import bisect
import tempfile
import weakref
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple, overload

import msgspec

from recordkit.core.address import with_object
from recordkit.core.sample import Defect, Location, Severity

EXAMPLES_PER_RULE = 8
_BATCH = 2000
_IN_MEMORY_BYTES = 4 << 20


Located = tuple[Location, Defect]


class Finding(msgspec.Struct, frozen=True, gc=False, eq=False):
    """One broken rule at one place. `record` and `box` count from 0; what does not apply is None.

    `action` is what a converter, `repair` or `pack` did about it: "refused", "dropped", "clipped" or "changed".
    `other` is the place of the record that this one repeats, for the rules about copies. `path` is the
    file of the image, in a dataset that has one for each. An audit's findings have a `fingerprint`, which is the same
    for the same fault when the records are shuffled, resharded or moved.
    """

    rule: str
    severity: Severity
    file: str
    record: int | None
    offset: int | None
    image: str | None
    image_id: str | None
    box: int | None
    message: str
    action: str | None = None
    other: Location | None = None
    path: str | None = None
    fingerprint: str | None = None

    def __eq__(self, other: object) -> bool:
        """The fingerprint does not count, so that a finding equals one that a program makes of its other fields."""
        return isinstance(other, Finding) and msgspec.structs.astuple(self)[:-1] == msgspec.structs.astuple(other)[:-1]

    def __hash__(self) -> int:
        return hash(msgspec.structs.astuple(self)[:-1])

    @property
    def address(self) -> str | None:
        """The record, as `--record` and `--exclude` take it. `:K` after it is its object K."""
        record = place_of(self).address
        return None if record is None else with_object(record, self.box)

    def to_dict(self) -> dict[str, Any]:
        """The finding as the JSON report has it."""
        other = self.other and self.other._asdict() | {"address": self.other.address}
        fields = msgspec.structs.asdict(self) | {"other": other, "address": self.address}
        for place in filter(None, (fields, other)):
            del place["path"]
        return fields


def place_of(finding: Finding) -> Location:
    return Location(finding.file, finding.record, finding.offset, finding.image, finding.image_id, finding.path)


def renumbered(finding: Finding, first_record: int) -> Finding:
    if not first_record or finding.record is None:
        return finding
    return msgspec.structs.replace(finding, record=finding.record + first_record)


class TemporaryBytes:
    """Append-only bytes that move to a temporary file when they grow."""

    def __init__(self) -> None:
        self._file: IO[bytes] = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.size = 0

    def append(self, data: bytes | bytearray) -> int:
        start = self._file.seek(self.size)
        self.size += self._file.write(data)
        return start

    def read(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)

    def __getstate__(self) -> tuple[bytes]:
        return (self.read(0, self.size),)

    def __setstate__(self, state: tuple[bytes]) -> None:
        TemporaryBytes.__init__(self)
        self.append(state[0])


class _Batch(NamedTuple):
    position: int
    start: int
    size: int
    first_record: int


class Findings(Sequence[Finding]):
    """Every finding of a run, compressed in batches, with exact counts and the first examples of each rule."""

    def __init__(self, findings: Iterable[Finding] = ()) -> None:
        self.counts: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        """How many of each rule's findings are errors. The others are warnings."""
        self.actions: Counter[tuple[str, str]] = Counter()
        self.examples: dict[str, list[Finding]] = {}
        self._spool = TemporaryBytes()
        self._batches: list[_Batch] = []
        self._stored = 0
        self._pending: list[Finding] = []
        self.extend(findings)

    def append(self, finding: Finding) -> None:
        self.counts[finding.rule] += 1
        if finding.severity == "error":
            self.errors[finding.rule] += 1
        if finding.action:
            self.actions[finding.rule, finding.action] += 1
        self._keep_example(finding)
        self._pending.append(finding)
        if len(self._pending) >= _BATCH:
            self._flush()

    def extend(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.append(finding)

    def merge(self, other: Findings, first_record: int = 0) -> None:
        """Add the findings of a task that numbered its records from 0 instead of from `first_record`."""
        if not other.counts:
            return
        self._flush()
        other._flush()
        self.counts.update(other.counts)
        self.errors.update(other.errors)
        self.actions.update(other.actions)
        for examples in other.examples.values():
            for finding in examples:
                self._keep_example(renumbered(finding, first_record))
        for batch in other._batches:
            start = self._spool.append(other._spool.read(batch.start, batch.size))
            self._batches.append(
                _Batch(self._stored + batch.position, start, batch.size, batch.first_record + first_record)
            )
        self._stored += other._stored

    def total(self, severity: Severity) -> int:
        return self.errors.total() if severity == "error" else len(self) - self.errors.total()

    def worst_severity(self, rule: str) -> Severity:
        return "error" if self.errors[rule] else "warning"

    def __len__(self) -> int:
        return self._stored + len(self._pending)

    def __iter__(self) -> Iterator[Finding]:
        for batch in self._batches:
            yield from self._load(batch)
        yield from self._pending

    @overload
    def __getitem__(self, index: int) -> Finding: ...
    @overload
    def __getitem__(self, index: slice) -> list[Finding]: ...
    def __getitem__(self, index: int | slice) -> Finding | list[Finding]:
        if isinstance(index, slice):
            wanted = range(len(self))[index]
            found = [finding for position, finding in enumerate(self) if position in wanted]
            return found if wanted.step > 0 else found[::-1]
        position = range(len(self))[index]
        if position >= self._stored:
            return self._pending[position - self._stored]
        batch = self._batches[bisect.bisect_right(self._batches, position, key=lambda batch: batch.position) - 1]
        return self._load(batch)[position - batch.position]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence):
            return NotImplemented
        return len(self) == len(other) and all(ours == theirs for ours, theirs in zip(self, other, strict=True))

    def __repr__(self) -> str:
        return f"<{len(self)} findings: {dict(self.counts)}>"

    def _keep_example(self, finding: Finding) -> None:
        examples = self.examples.setdefault(finding.rule, [])
        if len(examples) < EXAMPLES_PER_RULE:
            examples.append(finding)

    def _flush(self) -> None:
        if self._pending:
            packed = zlib.compress(msgspec.msgpack.encode(self._pending), 1)
            self._batches.append(_Batch(self._stored, self._spool.append(packed), len(packed), 0))
            self._stored += len(self._pending)
            self._pending = []

    def _load(self, batch: _Batch) -> list[Finding]:
        packed = zlib.decompress(self._spool.read(batch.start, batch.size))
        findings = msgspec.msgpack.decode(packed, type=list[Finding])
        return [renumbered(finding, batch.first_record) for finding in findings]
