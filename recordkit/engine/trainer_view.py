"""What an audit finds only by reading the annotations and label maps as a trainer will."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from recordkit import storage
from recordkit.core.findings import Located
from recordkit.core.sample import Location
from recordkit.layout import labelmap_strict
from recordkit.rules.annotation_files.faults import ToleratedRule
from recordkit.rules.policy import Policy
from recordkit.rules.rule import Rule
from recordkit.rules.trainers.input_code import LabelMapInvalid, TrainerRule
from recordkit.sources.inputs import Inputs


def defects_for_trainers(inputs: Inputs, policy: Policy, rules: Sequence[Rule]) -> Iterator[Located]:
    """This reads files again, so it does nothing unless one of `rules` would report the result."""
    trainer = policy.trainer
    if not any(isinstance(rule, ToleratedRule | TrainerRule) for rule in rules):
        return
    for dataset in inputs.datasets:
        if dataset.tolerated:
            yield from dataset.tolerated(trainer is not None and trainer.source == dataset.source)
    for path in label_map_files(inputs, policy):
        for problem in labelmap_strict.problems(storage.read_bytes(path)):
            yield Location(path), LabelMapInvalid().defect(problem)


def label_map_files(inputs: Inputs, policy: Policy) -> list[str]:
    """The label maps that the trainer will load: those that were named, or else those beside the shards."""
    if not (policy.trainer and policy.trainer.reads_label_map):
        return []
    return list(dict.fromkeys(policy.label_map_files or inputs.found.label_maps.values()))
