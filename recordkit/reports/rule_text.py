"""The text and the JSON that `rules` prints."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from recordkit.reports.json import listing_as_json
from recordkit.reports.text import Line, wrapped
from recordkit.rules.rule import Rule


def rules_as_json(rules: Iterable[Rule]) -> str:
    keys = ("name", "family", "severity", "finds", "symptom", "fix", "errors")
    return listing_as_json("rules", [{key: getattr(rule, key) for key in keys} for rule in rules])


def rule_table(rules: Iterable[Rule]) -> Iterator[Line]:
    family = None
    for rule in rules:
        if rule.family != family:
            family = rule.family
            yield Line(family, "strong")
        summary = rule.finds.partition(". ")[0].rstrip(".")
        yield Line(f"  {rule.name:<22} {rule.severity:<8} {summary if len(summary) <= 76 else summary[:73] + '...'}")
    yield Line()
    yield Line("`recordkit rules NAME` tells a rule's symptom in training, and its fix.", "faint")


def rule_lines(rules: Iterable[Rule]) -> Iterator[Line]:
    for rule in rules:
        yield Line(f"{rule.name} ({rule.severity}, family {rule.family})", "strong")
        for title, text in (("Finds", rule.finds), ("In training", rule.symptom), ("Fix", rule.fix)):
            yield from wrapped(f"{title}: {text}", "  ")
        yield from (Line(f"  Seen as: {error}", "faint") for error in rule.errors)
        yield Line()
