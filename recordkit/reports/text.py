"""Reports for a terminal, as lines with a style. The caller escapes and colours them."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from recordkit.core.findings import Finding, Findings, place_of
from recordkit.core.report import ReportFields
from recordkit.core.sample import Location
from recordkit.core.shell import for_terminal
from recordkit.core.text import Aside, plural, some_of
from recordkit.rules import catalog
from recordkit.rules.rule import Wording

WIDTH = 110
_SHOWN_PER_RULE = 5


class Line(NamedTuple):
    text: str = ""
    style: str | None = None
    """ "error", "warning", "good", "strong" or "faint"."""


def render(report: ReportFields, every_finding: bool = False) -> Iterator[Line]:
    for diagnosis in report.diagnoses:
        yield from wrapped(f"Diagnosis: {diagnosis.message}", style="strong")
        if diagnosis.command:
            yield Line(f"  {for_terminal(diagnosis.command)}")
        yield Line()
    for rule in worst_first(report.findings):
        yield from _rule_lines(rule, report, every_finding)
    notes = report.notes if every_finding else without_asides(report.notes)
    for note in notes:
        yield from wrapped(f"Note: {note}")
    if notes:
        yield Line()
    yield from readings(report.details.get("read_as", []))
    if "failure" in report.details:
        yield from wrapped(f"Nothing was published: {report.details['failure']}", style="error")
        return
    yield from _SUMMARIES.get(report.command, _conversion)(report)
    if "baseline" in report.details:
        yield Line(describe_baseline(report.details["baseline"]))
    if report.command == "audit" and (every_finding or not report.findings.total("error")):
        yield from _coverage(report, every_finding)
    if command := report.details.get("view_command"):
        yield Line(f"To look at them: {for_terminal(command)}")
    if report.next_command:
        yield Line(f"Next: {for_terminal(report.next_command)}")
    if command := report.details.get("repair_command"):
        yield Line(f"For a mended copy in the same format: {for_terminal(command)}")


def outcome(report: ReportFields, sentence: str) -> Line:
    return Line(sentence, "good" if report.ok else "error")


def without_asides(sentences: Sequence[str]) -> list[str]:
    return [sentence for sentence in sentences if not isinstance(sentence, Aside)]


def readings(inputs: Sequence[Mapping[str, Any]]) -> Iterator[Line]:
    """Inputs that were read alike share a line, since a shell may have named a thousand shards."""
    groups: dict[str, list[Mapping[str, Any]]] = {}
    for reading in inputs:
        groups.setdefault(", ".join(filter(None, (reading["format"], reading["task"]))), []).append(reading)
    for kind, members in groups.items():
        splits = Counter[str]()
        for reading in members:
            splits.update(reading["splits"])
        paths = some_of((reading["path"] for reading in members), len(members), 2)
        counts = some_of((f"{name} {count:,}" for name, count in splits.items()), len(splits), 10)
        yield Line(f"Read {paths} as {kind}: {counts}.")


def worst_first(findings: Findings) -> list[str]:
    return sorted(findings.counts, key=lambda rule: (findings.worst_severity(rule), -findings.counts[rule], rule))


def wording_of(rule: str, report: ReportFields) -> Wording:
    """A rule's symptom and fix, in the words for the data that the report is about."""
    return catalog.rule_named(rule).worded_for(report.details.get("data_kinds", ()))


def describe_place(place: Finding | Location) -> str:
    if isinstance(place, Location):
        return str(place)
    return str(place_of(place)) + ("" if place.box is None else f", box {place.box}")


def verdict(report: ReportFields) -> str:
    errors, warnings = (report.findings.total(severity) for severity in ("error", "warning"))
    new = "new " if "baseline" in report.details else ""
    found = plural(errors, f"{new}error") if errors else f"No {new}errors"
    return found + (f", {plural(warnings, f'{new}warning')}" if warnings else "")


def describe_baseline(baseline: Mapping[str, Any]) -> str:
    count = baseline["gone"]
    gone = f" {count:,} that it lists {'is' if count == 1 else 'are'} gone." if count else ""
    return f"{baseline['file']} accepts {plural(baseline['accepted'], 'finding')}.{gone}"


def what_was_checked(report: ReportFields) -> list[str]:
    """A sentence for each number of records that some rules examined."""
    by_count: dict[int, list[str]] = {}
    for rule, count in report.checked.items():
        by_count.setdefault(count, []).append(rule)
    return [f"In {plural(count, 'record')}: {', '.join(by_count[count])}." for count in sorted(by_count, reverse=True)]


def wrapped(text: str, indent: str = "", style: str | None = None) -> Iterator[Line]:
    wrapper = textwrap.TextWrapper(WIDTH, indent, indent + "  ", break_long_words=False, break_on_hyphens=False)
    return (Line(line, style) for line in wrapper.wrap(text))


def _rule_lines(rule: str, report: ReportFields, every_finding: bool) -> Iterator[Line]:
    findings = report.findings
    count, severity = findings.counts[rule], findings.worst_severity(rule)
    actions = {action: times for (name, action), times in sorted(findings.actions.items()) if name == rule}
    parts = [f"{times:,} {action}" for action, times in actions.items()]
    if sum(actions.values()) < count:
        parts.insert(0, f"{count:,}")
    if not actions and 0 < (errors := findings.errors[rule]) < count:
        parts = [plural(errors, "error"), plural(count - errors, "warning")]
    if not actions and report.ok and report.written and severity == "error":  # The user has asked for them.
        actions, parts = {"kept": count}, [f"{count:,} kept"]
    # What a job has dealt with is no longer an error of its result.
    title, style = (rule, "warning") if actions else (f"{severity}: {rule}", severity)
    yield Line(f"{title} ({', '.join(parts)})", style)
    shown = (f for f in findings if f.rule == rule) if every_finding else findings.examples[rule][:_SHOWN_PER_RULE]
    for finding in shown:
        yield Line(f"  {describe_place(finding)}: {finding.message}")
    if count > _SHOWN_PER_RULE and not every_finding:
        yield Line(f"  and {count - _SHOWN_PER_RULE:,} more; --all lists every one", "faint")
        if catalog.rule_named(rule).is_counted_by_message:
            yield from _commonest_messages(rule, findings)
    if report.command == "audit":
        text = wording_of(rule, report)
        yield from wrapped(f"In training: {text.symptom}", "  ", "faint")
        yield from wrapped(f"Fix: {text.fix}", "  ", "faint")
    yield Line()


def _commonest_messages(rule: str, findings: Findings) -> Iterator[Line]:
    """The commonest messages of a rule, without the place in a file with which some of them start."""
    counts = Counter[str]()
    for message in (finding.message for finding in findings if finding.rule == rule):
        gist = message.partition(": ")[2] if message.startswith(("line ", "annotation")) else message
        if gist in counts or len(counts) < 1000:
            counts[gist] += 1
    return (Line(f"  {count:,} times: {gist}") for gist, count in counts.most_common(10))


def _audit(report: ReportFields) -> Iterator[Line]:
    details = report.details
    scope = plural(report.records, "record" if details["files"] else "image")
    scope += f" with {plural(report.boxes, 'box')}" if report.boxes else ""
    about = [*([plural(details["files"], "file")] if details["files"] else []), *details["schemas"]]
    yield outcome(report, f"{verdict(report)} in {scope}" + (f" ({', '.join(about)})." if about else "."))


def _coverage(report: ReportFields, in_full: bool) -> Iterator[Line]:
    if not in_full:
        unseen = without_asides(report.not_checked)
        extras = ", and the checks that options add" if len(unseen) < len(report.not_checked) else ""
        yield Line(f"{plural(len(report.checked), 'rule')} ran. --all lists them{extras}.", "faint")
        yield from (line for sentence in unseen for line in wrapped(f"Not checked: {sentence}"))
        return
    for title, sentences in (("Checked", what_was_checked(report)), ("Not checked", report.not_checked)):
        if sentences:
            yield Line(f"{title}:", "faint")
        for sentence in sentences:
            yield from wrapped(sentence, "  ", "faint")


def _written(report: ReportFields, noun: str, verb: str = "Wrote") -> Line:
    boxes = f" with {plural(report.boxes, 'box')}" if report.boxes else ""
    refused = f"; refused {report.refused:,}" if report.refused else ""
    return outcome(report, f"{verb} {plural(report.written or 0, noun)}{boxes}{refused}.")


def _conversion(report: ReportFields) -> Iterator[Line]:
    yield _written(report, "record")
    yield from (Line(f"  {name + ':':<13} {value}") for name, value in report.details["summary"])


def _repair(report: ReportFields) -> Iterator[Line]:
    details = report.details
    if rules := sorted({*details["before"], *details["after"]}):
        yield Line(f"{'':<24}{'before':>10}{'after':>10}", "strong")
        for rule in rules:
            yield Line(f"{rule:<24}{details['before'].get(rule, 0):>10,}{details['after'].get(rule, 0):>10,}")
        yield Line()
    yield _written(report, "record", "A dry run: would write" if details["dry_run"] else "Wrote")
    edited, copied = details["edited"], (report.written or 0) - details["edited"]
    yield Line(f"Of {details['input_records']:,} read, {edited:,} edited and {copied:,} copied as they were.")
    if not report.ok:
        yield Line("Errors are left, as the column 'after' shows.", "error")


def _index(report: ReportFields) -> Iterator[Line]:
    indexes = report.details["indexes"]
    yield outcome(report, f"Wrote {plural(len(indexes), 'index')} for {plural(report.records, 'record')}.")
    yield from (Line(f"  {path}") for path in indexes[:_SHOWN_PER_RULE])


_SUMMARIES: dict[str, Callable[[ReportFields], Iterator[Line]]] = {
    "audit": _audit,
    "repair": _repair,
    "index": _index,
    "info": lambda report: iter(()),
}
