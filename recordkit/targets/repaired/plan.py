"""What `repair` has settled before it writes: the changes that were asked for, and the records to leave out."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from recordkit.core.findings import Finding
from recordkit.core.sample import Sample
from recordkit.rules.boxes.readings import Reading
from recordkit.rules.fixes import shift_labels
from recordkit.rules.policy import FixOptions, Policy
from recordkit.schemas.batch import Origin


@dataclass(frozen=True)
class RequestedEdits:
    """The changes of meaning that the user has asked for."""

    label_shift: int = 0
    normalize_boxes: bool = False
    reading: Reading | None = None
    """What --boxes, --normalize-boxes and --swap-corners come to."""

    def apply(self, sample: Sample) -> Sample:
        """The reading is left to the fixes."""
        return shift_labels(sample, self.label_shift) if self.label_shift else sample


class RepairPlan(NamedTuple):
    """What an audit of the inputs has shown that the copies need."""

    policy: Policy
    fixes: FixOptions
    edits: RequestedEdits
    unwanted: Sequence[Finding]
    """One for each record that only the whole dataset shows to be at fault."""
    with_bad_ranges: Collection[str]
    rules_broken: Collection[str]


def repair_policy(policy: Policy, origin: Origin, edits: RequestedEdits) -> Policy:
    """The policy for the copy of a file, with the list of classes as the copy will have it."""
    policy = policy.for_origin(origin)
    if policy.label_map and origin.task != "segmentation" and moves_along(policy.label_map.names, origin, edits):
        return dataclasses.replace(policy, label_map=policy.label_map.shifted(edits.label_shift))
    return policy


def moves_along(listed_ids: Collection[int], origin: Origin, edits: RequestedEdits) -> bool:
    """Whether a list of classes is shifted with the records. If it starts where they move to, it stays."""
    if edits.label_shift >= 0:
        return 0 in listed_ids
    return min(listed_ids, default=0) + edits.label_shift >= origin.first_label
