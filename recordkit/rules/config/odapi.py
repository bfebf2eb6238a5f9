"""The Object Detection API's pipeline.config."""

from __future__ import annotations

import dataclasses
import functools
import re
from collections.abc import Iterator
from typing import Any

from recordkit.core.errors import RecordkitError
from recordkit.core.protos import message_classes
from recordkit.core.sample import Severity
from recordkit.core.text import plural, quoted, some_of
from recordkit.layout import labelmap
from recordkit.layout.labelmap import LabelMap
from recordkit.rules.config.base import Feed, Mismatch, TrainerConfig, as_text, box_limit_mismatches, lookup
from recordkit.rules.config.facts import Facts
from recordkit.rules.trainers.catalog import ODAPI

_PREDICTS_MASKS = (
    "model.faster_rcnn.second_stage_box_predictor.mask_rcnn_box_predictor.predict_instance_masks",
    "model.center_net.mask_estimation_task",
)
# Only the fields that say something about the data. The parser passes over all others.
_FIELDS = {
    "Pipeline": [
        "optional Model model",
        "optional Reader train_input_reader",
        "repeated Reader eval_input_reader",
        "optional Evaluation eval_config",
    ],
    "Model": ["optional Detector ssd", "optional Detector faster_rcnn", "optional Detector center_net"],
    "Detector": [
        "optional int32 num_classes",
        "optional Stage second_stage_box_predictor",
        "optional Task mask_estimation_task",
        "repeated Task keypoint_estimation_task",
    ],
    "Stage": ["optional Predictor mask_rcnn_box_predictor"],
    "Predictor": ["optional bool predict_instance_masks"],
    "Task": [],
    "Evaluation": ["optional uint32 num_examples", "optional uint32 batch_size"],
    "Files": ["repeated string input_path"],
    "Reader": [
        "optional Files tf_record_input_reader",
        "optional string label_map_path",
        "optional int32 max_number_of_boxes",
        "optional bool load_instance_masks",
        "optional MaskType mask_type",
        "optional uint32 num_keypoints",
        "repeated float keypoint_type_weight",
        "optional int32 num_additional_channels",
        "optional InputType input_type",
        "repeated float sample_from_datasets_weights",
        "optional uint32 sample_1_of_n_examples",
        "optional bool drop_remainder",
    ],
}
_ENUMS = {
    "MaskType": ("DEFAULT", "NUMERICAL_MASKS", "PNG_MASKS"),
    "InputType": ("INPUT_DEFAULT", "TF_EXAMPLE", "TF_SEQUENCE_EXAMPLE"),
}


@functools.cache
def _pipeline_class() -> Any:
    numbered = {name: [f"{field} {n}" for n, field in enumerate(fields, 1)] for name, fields in _FIELDS.items()}
    return message_classes(numbered, _ENUMS)["Pipeline"]


def parse(text: str, path: str) -> PipelineConfig:
    """The settings in the text of the file at `path`. Raises ValueError if it is no pipeline.config."""
    from google.protobuf import json_format, text_format

    try:
        message = text_format.Merge(re.sub(r"\r\n?", "\n", text), _pipeline_class()(), allow_unknown_field=True)
    except text_format.ParseError as error:
        raise ValueError(f"not a pipeline.config: {labelmap.describe_parse_error(error, text)}") from None
    except RecursionError:
        raise ValueError("not a pipeline.config: it is nested too deeply") from None
    settings = json_format.MessageToDict(message, preserving_proto_field_name=True)
    readers = [("train_input_reader", settings["train_input_reader"])] if "train_input_reader" in settings else []
    others = settings.get("eval_input_reader", [])
    for number, reader in enumerate(others):
        readers.append((f"eval_input_reader[{number}]" if len(others) > 1 else "eval_input_reader", reader))
    if not readers and not settings.get("model"):
        raise ValueError("it has no `model` and no `train_input_reader`, so it is no pipeline.config")
    paths = "tf_record_input_reader.input_path"
    feeds = [
        Feed(name, reader, name == "train_input_reader", f"{name}.{paths}", lookup(reader, paths, []))
        for name, reader in readers
    ]
    return PipelineConfig(path, dataclasses.replace(ODAPI, most_boxes=None), feeds, settings)


class PipelineConfig(TrainerConfig):
    def label_map_files(self) -> list[str]:
        files = (self.find_file(feed.settings.get("label_map_path")) for feed in self.feeds)
        return list(dict.fromkeys(filter(None, files)))

    def not_checked(self, facts: Facts) -> Iterator[str]:
        if not self.settings.get("model"):
            yield f"The class count, since the model in {self.path} is no ssd, faster_rcnn or center_net."

    def model_mismatches(self, facts: Facts) -> Iterator[Mismatch]:
        labels = self._label_map(next(iter(self.label_map_files()), None)) or LabelMap()
        used = max((labels.ids.get(name or "", label) or 0 for label, name in facts.classes), default=0)
        highest = max([used, *labels.names])
        for architecture, model in self.settings.get("model", {}).items():
            if (classes := model.get("num_classes", 0)) < highest:
                where = "the records" if used == highest else "the label map"
                cause = f"the highest class id in {where} is {highest}"
                severity: Severity | None = None if classes < used or not facts.records else "warning"
                yield Mismatch(f"model.{architecture}.num_classes", model.get("num_classes"), cause, highest, severity)

    def feed_mismatches(self, feed: Feed, facts: Facts) -> Iterator[Mismatch]:
        checks = [*self._label_map_mismatches(feed, facts), *self._list_mismatches(feed)]
        if facts.records:
            checks += [*self._mask_mismatches(feed, facts), *self._content_mismatches(feed, facts)]
        yield from (mismatch._replace(field=f"{feed.name}.{mismatch.field}") for mismatch in checks)
        if compressed := sorted(filter(None, facts.compressions)):
            cause = f"those shards are compressed with {compressed[0]}, which it cannot read; write them without"
            yield Mismatch(feed.paths_field, list(map(as_text, feed.patterns)), cause)
        if facts.records and not feed.is_training:
            yield from self._evaluation_mismatches(feed, facts.records)

    def _label_map(self, path: str | None) -> LabelMap | None:
        try:
            return labelmap.read(path) if path else None
        except RecordkitError:
            return None  # The rule about label maps reports it.

    def _label_map_mismatches(self, feed: Feed, facts: Facts) -> Iterator[Mismatch]:
        written = feed.settings.get("label_map_path")
        file, value = self.find_file(written), as_text(written) if written else None
        beside = next((as_text(path) for path in sorted(facts.label_maps) if as_text(path) != value), None)
        advice = "" if beside else "; set it to the path of the records' label map"
        if written and not file and self.can_try(written):
            yield Mismatch("label_map_path", value, f"there is no such file{advice}", beside)
        elif not written and any(label is None for label, _ in facts.classes):
            yield Mismatch("label_map_path", None, f"the records give classes by name only{advice}", beside)
        if not (labels := self._label_map(file)):
            return
        first = self.label_map_files()[0]
        if unknown := sorted({name for _, name in facts.classes if name and name.strip() not in labels.ids}):
            cause = f"that lacks {some_of(map(quoted, unknown))}, whose boxes are dropped{advice}"
            yield Mismatch("label_map_path", value, cause, beside)
        elif (other := self._label_map(first)) and any(other.ids.get(n, i) != i for n, i in labels.ids.items()):
            yield Mismatch("label_map_path", value, "the training data's map gives other ids", as_text(first))

    def _list_mismatches(self, feed: Feed) -> Iterator[Mismatch]:
        for name, count, each in (
            ("sample_from_datasets_weights", len(feed.patterns), "input path"),
            ("keypoint_type_weight", feed.settings.get("num_keypoints", 0), "keypoint"),
        ):
            if (weights := feed.settings.get(name)) and len(weights) != count:
                yield Mismatch(name, weights, f"it needs one value for each {each}", f"a list of {count}")

    def _mask_mismatches(self, feed: Feed, facts: Facts) -> Iterator[Mismatch]:
        is_wanted = any(lookup(self.settings, path, False) is not False for path in _PREDICTS_MASKS)
        is_loaded = feed.settings.get("load_instance_masks", False)
        mask_type = feed.settings.get("mask_type", "NUMERICAL_MASKS")
        if is_wanted and not is_loaded and feed.is_training:
            yield Mismatch("load_instance_masks", False, "the model predicts masks", True)
        if is_loaded and facts.without_masks:
            cause = f"boxes have no masks in {facts.without_masks}"
            yield Mismatch("load_instance_masks", True, f"{cause}; convert with --masks, or set it to false")
        if (is_loaded or is_wanted) and facts.mask_kinds - {"bytes" if mask_type == "PNG_MASKS" else "float"}:
            kind, wanted = ("numbers", "NUMERICAL_MASKS") if mask_type == "PNG_MASKS" else ("PNG images", "PNG_MASKS")
            yield Mismatch("mask_type", mask_type, f"the masks are {kind}", wanted)

    def _content_mismatches(self, feed: Feed, facts: Facts) -> Iterator[Mismatch]:
        yield from box_limit_mismatches("max_number_of_boxes", feed.settings.get("max_number_of_boxes", 100), facts)
        needs_keypoints = bool(lookup(self.settings, "model.center_net.keypoint_estimation_task"))
        for name, found, is_needed, what in (
            ("num_keypoints", facts.keypoints, needs_keypoints, "an object has {} keypoints"),
            ("num_additional_channels", facts.additional_channels, False, "a record has {} additional channels"),
        ):
            stated = feed.settings.get(name, 0)
            if (stated or is_needed) and found - {stated}:
                cause = what.format(" or ".join(map(str, sorted(found))))
                if len(found) == 1:
                    yield Mismatch(name, stated, cause, max(found))
                else:
                    yield Mismatch(name, stated, f"{cause}; write all records alike")
        stated, has_sequences = feed.settings.get("input_type", "TF_EXAMPLE"), bool(facts.sequences)
        if (stated == "TF_SEQUENCE_EXAMPLE") != has_sequences:
            kind, wanted = ("SequenceExamples", "TF_SEQUENCE_EXAMPLE") if has_sequences else ("Examples", "TF_EXAMPLE")
            yield Mismatch("input_type", stated, f"the records are {kind}", wanted)

    def _evaluation_mismatches(self, feed: Feed, records: int) -> Iterator[Mismatch]:
        """People may mean to evaluate on a part of the data, so these are warnings."""
        if (step := feed.settings.get("sample_1_of_n_examples", 1)) > 1:
            yield Mismatch(f"{feed.name}.sample_1_of_n_examples", step, "that leaves records out", 1, "warning")
        batch = lookup(self.settings, "eval_config.batch_size") or 1
        if feed.settings.get("drop_remainder", True) and records % batch:
            cause = f"batches of {batch} then leave out {plural(records % batch, 'record')}"
            yield Mismatch(f"{feed.name}.drop_remainder", True, cause, False, "warning")
        stated = lookup(self.settings, "eval_config.num_examples")
        is_the_only_set = len(self.settings["eval_input_reader"]) == 1
        if stated and stated != records and is_the_only_set:
            cause = f"the evaluation data has {plural(records, 'record')}"
            yield Mismatch("eval_config.num_examples", stated, cause, records, "warning")
