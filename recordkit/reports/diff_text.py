"""The text that `diff` prints."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from recordkit.core.changes import KINDS, Change, Changes
from recordkit.core.report import ReportFields
from recordkit.core.text import plural, some_of
from recordkit.reports import text
from recordkit.reports.text import Line, describe_place, without_asides, wrapped

_SHOWN = 3
_BEFORE_SPLITS = {"added": " to", "removed": " from"}


def diff_lines(report: ReportFields, in_full: bool) -> Iterator[Line]:
    changes: Changes = report.details["changes"]
    yield text.outcome(report, verdict(report))
    for sentence in summary(changes, in_full):
        yield from wrapped(sentence, "  ")
    for sentence in report.not_checked:
        yield from wrapped(f"Not compared: {sentence}")
    yield Line()
    for kind in listed_kinds(changes):
        shown = (change for change in changes.all() if change.kind == kind) if in_full else changes.examples[kind]
        entries = (f"{_places(change)}: {describe(change)}" for change in shown)
        yield from _section(Line(headline(kind, changes), "strong"), entries, changes.topics[kind].total(), in_full)
    if report.findings:
        entries = (f"{describe_place(finding)}: {finding.message}" for finding in report.findings)
        yield from _section(Line("Damaged, and so not compared", "error"), entries, len(report.findings), in_full)
    for note in report.notes if in_full else without_asides(report.notes):
        yield from wrapped(f"Note: {note}")
    yield from readings(report)


def _section(title: Line, entries: Iterator[str], count: int, in_full: bool) -> Iterator[Line]:
    yield title
    yield from (Line(f"  {entry}") for entry in islice(entries, None if in_full else _SHOWN))
    if count > _SHOWN and not in_full:
        yield Line(f"  and {count - _SHOWN:,} more; --all lists every one", "faint")
    yield Line()


def readings(report: ReportFields) -> Iterator[Line]:
    for side in "AB":
        own = [reading for reading in report.details["read_as"] if reading["side"] == side]
        yield from (Line(f"{side}: {line.text}") for line in text.readings(own))


def verdict(report: ReportFields) -> str:
    counts = report.details["summary"]
    if report.ok:
        return f"No differences in {plural(counts['same'], 'record')}."
    damage = f" Damage in {plural(len(report.findings), 'place')}." if report.findings else ""
    return f"{counts['added']:,} added, {counts['removed']:,} removed, {counts['changed']:,} changed, " + (
        f"{counts['same']:,} the same.{damage}"
    )


def summary(changes: Changes, in_full: bool = False) -> Iterator[str]:
    """A sentence for each kind of change, and for the first classes that were renamed."""
    renamed = changes.examples.get("class-renamed", [])
    if renamed and in_full:
        renamed = [change for change in changes.all() if change.kind == "class-renamed"]
    for change in renamed:
        yield f"`{change.before}` is now `{change.after}` in {plural(change.count, change.what or '')}"
    if renamed and (more := changes.topics["class-renamed"].total() - len(renamed)):
        yield f"{plural(more, 'more class')} renamed"
    for kind in listed_kinds(changes):
        topics = changes.topics[kind]
        shown = (topic if len(topics) == 1 else f"{topic} ({count:,})" for topic, count in topics.most_common(4))
        yield f"{headline(kind, changes)}{_BEFORE_SPLITS.get(kind, ':')} {some_of(shown, len(topics), 4)}"


def listed_kinds(changes: Changes) -> list[str]:
    return [kind for kind in KINDS if kind in changes.topics and kind != "class-renamed"]


def headline(kind: str, changes: Changes) -> str:
    noun, words = KINDS[kind]
    return f"{plural(changes.topics[kind].total(), noun)} {words}"


def describe(change: Change) -> str:
    values = " -> ".join(str(value) for value in (change.before, change.after) if value is not None)
    return " ".join(filter(None, (_BEFORE_SPLITS.get(change.kind, "").strip(), change.what, values)))


def _places(change: Change) -> str:
    """The address in B, or in A for what is gone. The JSON has both."""
    entry = change.to_dict()
    address, name = entry["a" if change.kind == "object-removed" or not change.b else "b"], entry["name"]
    return address if not name or name.rpartition("/")[2] in address else f"{address} ({name[:200]})"
