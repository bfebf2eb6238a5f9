"""The rules that hold only for a trainer that `--trainer` names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from recordkit.core.numbers import FLOAT32_EXACT
from recordkit.core.sample import Defect
from recordkit.core.text import quoted, text_of
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.policy import Policy
from recordkit.rules.rule import Rule, Subject
from recordkit.rules.subjects import BOXES, EXAMPLES, TRAINER

_NUMBER = {"int64": rb"\s*[-+]?\d+\s*", "float32": rb"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*"}


class TrainerRule(Rule):
    needs = TRAINER

    def is_mended_by_repair(self, policy: Policy) -> bool:
        return False


def _source_id(record: Inspection) -> bytes:
    feature = (record.record.features or {}).get("image/source_id")
    return bytes(feature.values[0][:100]) if feature and feature.kind == "bytes" and feature.values else b""


def _reads_source_ids(batch: InspectedBatch) -> bool:
    """Without a trainer, there may be one that does."""
    trainer = batch.policy.trainer
    return bool(EXAMPLES.applies(batch) and (trainer.source_id if trainer else batch.origin.task))


def _wanted_type(record: Inspection) -> str:
    return (record.policy.trainer and record.policy.trainer.source_id) or ""


class SourceIdNotNumeric(TrainerRule):
    name = "source-id-not-numeric"
    family = "trainer"
    finds = "With `--trainer garden` or `efficientdet`, an `image/source_id` that is not a number."
    symptom = "The input pipeline fails, in Model Garden only once evaluation starts."
    fix = "Convert again with recordkit, or set `regenerate_source_id` in the trainer."
    errors = ("StringToNumberOp could not correctly convert string",)
    subject = Subject(_reads_source_ids, _source_id)

    def check(self, record: Inspection) -> Iterable[Defect]:
        if re.fullmatch(_NUMBER[_wanted_type(record)], source_id := _source_id(record)):
            return ()
        return [self.defect(f"source id {quoted(text_of(source_id))} is not a number")]


class SourceIdTooLarge(TrainerRule):
    name = "source-id-too-large"
    family = "trainer"
    finds = "With `--trainer efficientdet`, a source id past 2^24; with `garden`, one past int64."
    symptom = "Ids are rounded to float32, so evaluation scores detections against the wrong images."
    fix = "Number the images from 1."
    subject = Subject(_reads_source_ids, _source_id)

    def check(self, record: Inspection) -> Iterator[Defect]:
        source_id, wanted = _source_id(record), _wanted_type(record)
        if not re.fullmatch(_NUMBER[wanted], source_id):
            return
        if wanted == "float32" and abs(float(source_id)) > FLOAT32_EXACT:
            yield self.defect(f"source id {quoted(text_of(source_id))} is past 2^24, where float32 starts to round")
        elif wanted == "int64" and abs(int(source_id)) >= 1 << 63:
            yield self.defect(f"source id {quoted(text_of(source_id))} does not fit an int64")


class TooManyBoxes(TrainerRule):
    name = "too-many-boxes"
    family = "trainer"
    finds = "With `--trainer efficientdet`, 100 boxes or more in one image; with `slim`, more than 100."
    symptom = "An assertion while the boxes are padded, or boxes that are cut off silently."
    fix = "Raise the trainer's limit to the value in the message."
    errors = ("ERROR: please increase config.max_instances_per_image",)
    subject = Subject(
        lambda batch: batch.origin.task and (not batch.policy.trainer or batch.policy.trainer.most_boxes), BOXES.test
    )

    def check(self, record: Inspection) -> Iterator[Defect]:
        trainer, count = record.policy.trainer, len(record.boxes)
        if trainer and trainer.most_boxes and count > trainer.most_boxes:
            needed = (
                count + 100 - trainer.most_boxes
            )  # A limit of 100 that admits only 99 must be one more than the count.
            yield self.defect(f"{count} boxes; set {trainer.most_boxes_setting} to {needed} or more")
