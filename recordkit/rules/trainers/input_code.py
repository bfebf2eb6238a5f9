"""The rules that hold only for a trainer that `--trainer` names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from recordkit.core.numbers import FLOAT32_EXACT
from recordkit.core.sample import Defect
from recordkit.core.text import plural, quoted, text_of
from recordkit.rules.inspection import InspectedBatch, Inspection
from recordkit.rules.rule import Rule, Subject
from recordkit.rules.subjects import BOXES, EXAMPLES, TRAINER

_NUMBER = {"int64": rb"\s*[-+]?\d+\s*", "float32": rb"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*"}


class TrainerRule(Rule):
    needs = TRAINER
    is_repairable = False


def _source_id(record: Inspection) -> bytes:
    feature = (record.record.features or {}).get("image/source_id")
    return bytes(feature.values[0][:100]) if feature and feature.kind == "bytes" and feature.values else b""


def _reads_source_ids(batch: InspectedBatch) -> bool:
    """Without a trainer, there may be one that does."""
    trainer = batch.policy.trainer
    return bool(EXAMPLES.applies(batch) and (trainer.source_id if trainer else batch.origin.task == "detection"))


def _wanted_type(record: Inspection) -> str:
    return (record.policy.trainer and record.policy.trainer.source_id) or ""


class SourceIdNotNumeric(TrainerRule):
    name = "source-id-not-numeric"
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
    finds = (
        "With `--trainer efficientdet`, 100 boxes or more in one image; with `garden` or `slim`, more than 100. With "
        "`odapi`, more than 100 is a warning."
    )
    symptom = "An assertion while the boxes are padded, or boxes that are cut off silently."
    fix = "Raise the trainer's limit to the value in the message."
    errors = ("ERROR: please increase config.max_instances_per_image",)
    subject = Subject(
        lambda batch: batch.origin.task and (not batch.policy.trainer or batch.policy.trainer.most_boxes), BOXES.test
    )

    def check(self, record: Inspection) -> Iterator[Defect]:
        trainer, count = record.policy.trainer, len(record.boxes)
        if trainer and trainer.most_boxes and count > trainer.most_boxes:
            needed = count + trainer.spare_boxes
            yield self.defect(f"{count} boxes; set {trainer.most_boxes_setting} to {needed} or more")


def _may_be_odapi(batch: InspectedBatch) -> bool:
    """Without a trainer, it may be the one that reads label maps."""
    trainer, origin = batch.policy.trainer, batch.origin
    return origin.format == "tfrecord" and origin.task == "detection" and (not trainer or trainer.reads_label_map)


class LabelMapInvalid(TrainerRule):
    name = "label-map-invalid"
    finds = (
        "With `--trainer odapi`, a label map that the Object Detection API cannot parse, that gives id 0 to anything "
        "but `background`, or that repeats an id or a name."
    )
    symptom = "Training stops as it starts, or two classes become one."
    fix = "Correct it at the place in the message. Each class is written as `item { id: 1 name: 'cat' }`."
    errors = (
        "Label map id 0 is reserved for the background label",
        "Label map ids should be >= 0",
        "text_format.ParseError",
    )
    subject = Subject(_may_be_odapi)


class ClassTextUnmatched(TrainerRule):
    name = "class-text-unmatched"
    finds = (
        "With `--trainer odapi`, class text that is empty, or that differs from the label map's name only in white "
        "space."
    )
    symptom = "The text overrides the stored id and must match exactly, so the box is dropped or gets another class."
    fix = "Write the names exactly as the label map has them. A line end usually comes from a file of names."
    subject = Subject(_may_be_odapi, BOXES.test)

    def check(self, record: Inspection) -> Iterator[Defect]:
        texts, labels = (record.record.features or {}).get("image/object/class/text"), record.policy.label_map
        if not texts or texts.kind != "bytes" or len(texts.values) != len(record.boxes):
            return
        for index, text in enumerate(map(text_of, texts.values)):
            name = text.strip()
            if not name:
                yield self.defect(f"its class text is {quoted(text)}, which names no class", index)
            elif labels and name in labels.ids:  # Other rules report a name that is unknown altogether.
                if text != (spelling := labels.spellings.get(name, name)):
                    yield self.defect(
                        f"its class text is {quoted(text)}, but the label map has {quoted(spelling)}", index
                    )
            elif not labels and text != name:
                yield self.defect(f"its class text {quoted(text)} has white space around it", index)


class TrainerCannotRead(TrainerRule):
    name = "trainer-cannot-read"
    finds = (
        "Something that only the trainer named by `--trainer` cannot read. For `odapi`, an optional feature of the "
        "wrong kind or length. For `ultralytics`, files that are not where it looks, and images and values that it "
        "refuses."
    )
    symptom = "The trainer raises, leaves the image out, or pairs values with the wrong boxes."
    fix = "Correct it at the place in the message."
    errors = ("'train' and 'val' are required in all data YAMLs", "non-normalized or out of bounds coordinates")

    def examined(self, batch: InspectedBatch) -> int:
        trainer = batch.policy.trainer
        is_a_yolo_set = self.name in batch.origin.noticed and (not trainer or trainer.source)
        return len(batch) if is_a_yolo_set or _may_be_odapi(batch) else 0

    def screen(self, batch: InspectedBatch) -> Iterable[Inspection]:
        return batch.records

    def check(self, record: Inspection) -> Iterator[Defect]:
        trainer, features, info = record.policy.trainer, record.record.features or {}, record.picture.info
        if trainer is None:
            return
        if info and min(info.size) < trainer.smallest_side:
            yield self.defect(f"it is {info.width}x{info.height}; {trainer.title} needs {trainer.smallest_side} pixels")
        if info and info.format in trainer.unknown_formats:
            yield self.defect(f"it is a {info.format.upper()} image, which {trainer.title} leaves out")
        for key, kind in trainer.optional:
            if (feature := features.get(key)) is None or feature.kind is None:
                continue
            if feature.kind != kind:
                yield self.defect(f"{key} holds {feature.kind} values, but {trainer.title} parses it as {kind}")
            elif key.startswith("image/object/") and len(feature.values) not in (0, boxes := len(record.boxes)):
                yield self.defect(f"{key} has {plural(len(feature.values), 'value')} for {plural(boxes, 'box')}")
