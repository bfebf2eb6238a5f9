"""Holding Examples to what a spec states, or the side files of TensorFlow Datasets."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from recordkit.containers.tfrecord.table import Table
from recordkit.rules.inspection import InspectedBatch
from recordkit.rules.rule import Rule
from recordkit.rules.subjects import EXAMPLES
from recordkit.specs.spec import Spec
from recordkit.specs.violations import Violation

if TYPE_CHECKING:
    from recordkit.typed.description import Description


def spec_for(batch: InspectedBatch) -> Spec | None:
    """The spec that the user gave, or else the one beside the shards."""
    return (batch.policy.spec or batch.origin.contents.spec) if EXAMPLES.applies(batch) else None


def description_for(batch: InspectedBatch) -> Description | None:
    """The typed features that features.json states or the first records suggest, under those of the user's spec."""
    if not EXAMPLES.applies(batch):
        return None
    own, spec = batch.origin.contents.typed, batch.policy.spec
    given = spec.description if spec else None
    return replace(own, features=own.features | given.features) if own and given else own or given


def record_violations(rule: Rule, batch: InspectedBatch, find: Callable[[Table, Spec], Iterable[Violation]]) -> None:
    """Add a defect to each record that `find` names. A batch without any is never decoded record by record."""
    if (spec := spec_for(batch)) is None:
        return
    for row, key, message in find(batch.batch.table, spec):
        record = batch.records[row]
        # The decoder has judged the keys of the record's schema. Its error stands, and its warning gives way.
        said = [defect for defect in record.sample.defects if key in defect.message.replace(",", " ").split()]
        if not any(defect.rule == rule.name for defect in said):
            record.defects = [d for d in record.defects if not (d in said and d.severity == "warning")]
            record.defects.append(rule.defect(message))
