"""Running a set of rules on batches, and counting what each one examined."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from recordkit.core.text import Aside
from recordkit.rules.features.own_keys import check_own_keys
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.policy import Policy
from recordkit.rules.rule import Need, Rule


class Checker:
    """`rules` are those that run. What the others would have examined is counted too, for the report to name."""

    def __init__(self, rules: Sequence[Rule], counted: Sequence[Rule] | None = None) -> None:
        self._counted = rules if counted is None else counted
        self._running = {rule.name for rule in rules}
        self._with_checks = {rule.name for rule in rules if has_check(rule)}
        self.examined: Counter[str] = Counter()

    def check(self, batch: InspectedBatch) -> None:
        """Add each rule's defects to those of the batch's records."""
        examined: Counter[str] = Counter()
        for rule in self._counted:
            if not (count := rule.examined(batch)):
                continue
            examined[rule.name] = count
            if rule.name in self._with_checks:
                for record in rule.screen(batch):
                    record.defects += list(rule.check(record))
        self.examined += examined | check_own_keys(batch, self._running)


def has_check(rule: Rule) -> bool:
    """Whether a rule looks at single records."""
    return type(rule).check is not Rule.check or type(rule).screen is not Rule.screen


def can_run(rule: Rule, policy: Policy) -> bool:
    return rule.needs is None or bool(rule.needs.is_met(policy))


def not_checked(rules: Iterable[Rule], examined: Mapping[str, int], policy: Policy) -> list[str]:
    """Sentences about the rules whose needs the policy does not meet, if the data holds what they examine."""
    by_need: dict[Need, list[str]] = {}
    for rule in rules:
        if examined.get(rule.name) and rule.needs and not can_run(rule, policy):
            by_need.setdefault(rule.needs, []).append(rule.name)
    sentences = ((need, need.advice.format(rules=", ".join(names))) for need, names in by_need.items())
    return [Aside(sentence) if need.is_extra else sentence for need, sentence in sentences]
