"""What `repair` has settled before it writes: the changes that were asked for, and the records to leave out."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from recordkit.core.findings import Finding
from recordkit.core.sample import Defect, Sample
from recordkit.rules.boxes.coordinates import BoxInverted
from recordkit.rules.boxes.geometry import describe_box
from recordkit.rules.fixes import as_pixels, shift_labels
from recordkit.rules.policy import Fixes, Policy
from recordkit.schemas.batch import Origin


@dataclass(frozen=True)
class Edits:
    """The changes of meaning that the user has asked for."""

    label_shift: int = 0
    normalize_boxes: bool = False
    swap_corners: bool = False

    def apply(self, sample: Sample) -> Sample:
        sample = shift_labels(sample, self.label_shift) if self.label_shift else sample
        sample = as_pixels(sample) if self.normalize_boxes and not sample.in_pixels else sample
        return _with_corners_in_order(sample) if self.swap_corners and sample.objects else sample


class RepairPlan(NamedTuple):
    """What an audit of the inputs has shown that the copies need."""

    policy: Policy
    fixes: Fixes
    edits: Edits
    unwanted: Sequence[Finding]
    """One for each record that only the whole dataset shows to be at fault."""
    with_bad_ranges: Collection[str]
    rules_broken: Collection[str]


def repair_policy(policy: Policy, origin: Origin, edits: Edits) -> Policy:
    """The policy for the copy of a file, with the list of classes as the copy will have it."""
    policy = policy.for_origin(origin)
    if policy.label_map and origin.task != "segmentation" and moves_along(policy.label_map.names, origin, edits):
        return dataclasses.replace(policy, label_map=policy.label_map.shifted(edits.label_shift))
    return policy


def moves_along(listed_ids: Collection[int], origin: Origin, edits: Edits) -> bool:
    """Whether a list of classes is shifted with the records. If it starts where they move to, it stays."""
    if edits.label_shift >= 0:
        return 0 in listed_ids
    return min(listed_ids, default=0) + edits.label_shift >= origin.first_label


def _with_corners_in_order(sample: Sample) -> Sample:
    """Each box that is turned the right way round leaves a defect behind, so that the report names it."""
    objects, swaps = list(sample.objects or ()), []
    for index, thing in enumerate(objects):
        xmin, ymin, xmax, ymax = thing.box
        if xmin > xmax or ymin > ymax:
            (xmin, xmax), (ymin, ymax) = sorted((xmin, xmax)), sorted((ymin, ymax))
            objects[index] = replace(thing, box=(xmin, ymin, xmax, ymax))
            message = f"{describe_box(thing)} has its corners exchanged"
            swaps.append(Defect(BoxInverted.name, message, index, "changed", "warning"))
    return replace(sample, objects=objects, defects=(*sample.defects, *swaps)) if swaps else sample
