"""Model Garden's experiment YAML. It only overrides a preset, so a field that it leaves out has no certain value."""

from __future__ import annotations

import csv
import dataclasses
import itertools
import math
from collections.abc import Iterator
from typing import Any

import msgspec

from recordkit import storage
from recordkit.core.text import plural, quoted, some_of, whole_number
from recordkit.core.yaml_text import load_yaml
from recordkit.rules.config.base import Feed, Mismatch, TrainerConfig, as_text, box_limit_mismatches, lookup
from recordkit.rules.config.facts import ATTRIBUTE, Facts
from recordkit.rules.trainers.catalog import GARDEN

_CLASSES = "task.model.num_classes"
_CONSTANTS = {"true": True, "yes": True, "false": False, "no": False, "null": None, "~": None, "": None}
_FILE_TYPES = {None: "tfrecord", "gzip": "tfrecord_compressed"}
_OF_KNOWN_TASKS = {
    "model": "anchor backbone decoder detection_generator detection_head head include_mask input_size mask_head "
    "mask_roi_aligner mask_sampler max_level min_level norm_activation num_classes outer_boxes_scale roi_aligner "
    "roi_generator roi_sampler rpn_head",
    "model.backbone": "type dilated_resnet efficientnet mobiledet mobilenet resnet revnet spinenet spinenet_mobile vit",
    "parser": "aug_policy aug_rand_hflip aug_rand_jpeg aug_rand_vflip aug_scale_max aug_scale_min aug_type "
    "keep_aspect_ratio mask_crop_size match_threshold max_num_instances num_channels pad rpn_batch_size_per_im "
    "rpn_fg_fraction rpn_match_threshold rpn_unmatched_threshold skip_crowd_during_training unmatched_threshold",
    "decoder.simple_decoder": "attribute_names mask_binarize_threshold regenerate_source_id",
}
"""The fields of RetinaNet and Mask R-CNN. The file does not name its task, so any other field shows another one."""


class _Image(msgspec.Struct):
    id: int


class _Truth(msgspec.Struct):
    images: list[_Image]


def parse(text: str, path: str) -> GardenConfig:
    """The settings in the text of the file at `path`. Raises ValueError if it is no experiment's YAML."""
    settings = _typed(load_yaml(text))
    if not isinstance(lookup(settings, "task"), dict):
        hint = "; a YOLO dataset's data.yaml is given as the PATH" if lookup(settings, "names") else ""
        raise ValueError(f"it has no `task`, so it is no experiment of Model Garden{hint}")
    feeds = []
    for name in ("task.train_data", "task.validation_data"):
        data = lookup(settings, name)
        if isinstance(data, dict) and (data.get("input_path") or not data.get("tfds_name")):
            feeds.append(
                Feed(name, data, name == "task.train_data", f"{name}.input_path", _patterns(data.get("input_path")))
            )
    required = tuple(key for key in GARDEN.required if key != "image/source_id")
    by_name = any(lookup(feed.settings, "decoder.type") == "label_map_decoder" for feed in feeds)
    with_boxes = tuple(
        key.replace("class/label", "class/text") if by_name else key for key in GARDEN.required_with_boxes
    )
    trainer = dataclasses.replace(
        GARDEN, most_boxes=None, source_id=None, required=required, required_with_boxes=with_boxes
    )
    return GardenConfig(path, trainer, feeds, settings)


def _typed(value: Any) -> Any:
    """Our loader keeps every scalar as text, and leaves YAML's merge key in place."""
    if isinstance(value, dict):
        own = {key: _typed(inner) for key, inner in value.items()}
        inherited = own.pop("<<", None)
        return inherited | own if isinstance(inherited, dict) else own
    if isinstance(value, list):
        return list(map(_typed, value))
    text = str(value)
    if (number := whole_number(text.removeprefix("-"))) is not None:
        return -number if text.startswith("-") else number
    return _CONSTANTS.get(text.lower(), value)


def _patterns(value: Any) -> list[str]:
    entries = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [value]
    return [part.strip() for entry in entries if isinstance(entry, str) for part in entry.split(",") if part.strip()]


def _number(settings: Any, path: str) -> int | None:
    value = lookup(settings, path)
    return value if type(value) is int else None


class GardenConfig(TrainerConfig):
    def path_mismatches(self, feed: Feed, facts: Facts) -> Iterator[Mismatch]:
        if "input_path" in feed.settings:  # Otherwise it is given on the command line.
            yield from super().path_mismatches(feed, facts)

    def _foreign_field(self, facts: Facts) -> str | None:
        """A field that shows a detector, such as YOLO, whose defaults and numbering of classes we do not know."""
        owners = [lookup(self.settings, "task"), *(feed.settings for feed in self.feeds)]
        for owner, (path, known) in itertools.product(owners, _OF_KNOWN_TASKS.items()):
            if "detection" in facts.tasks and isinstance(fields := lookup(owner, path), dict):
                names = [*fields, *([fields["type"]] if isinstance(fields.get("type"), str) else [])]
                if name := next((name for name in names if name not in known.split()), None):
                    return f"{path}.{name}"
        return None

    def not_checked(self, facts: Facts) -> Iterator[str]:
        if field := self._foreign_field(facts):
            yield (
                f"The class count and the fields that {self.path} leaves out, since {field} shows a task other than "
                "RetinaNet and Mask R-CNN, whose defaults recordkit does not know."
            )
        elif _number(self.settings, _CLASSES) is None:
            yield f"The class count, since {self.path} does not set {_CLASSES}."

    def mask_classes(self) -> int | None:
        return _number(self.settings, _CLASSES)

    def model_mismatches(self, facts: Facts) -> Iterator[Mismatch]:
        ids = {name: label for feed in self.feeds for name, label in (self._class_ids(feed) or {}).items()}
        highest = max((ids.get(name or "", label) or 0 for label, name in facts.classes), default=-1)
        classes = None if self._foreign_field(facts) else _number(self.settings, _CLASSES)
        if classes is not None and classes <= highest:
            yield Mismatch(_CLASSES, classes, f"the highest class id is {highest}, and id 0 counts too", highest + 1)
        if lookup(self.settings, "task.model.include_mask") is True and facts.without_masks:
            cause = f"boxes have no masks in {facts.without_masks}"
            yield Mismatch("task.model.include_mask", True, f"{cause}; convert with --masks, or set it to false")

    def feed_mismatches(self, feed: Feed, facts: Facts) -> Iterator[Mismatch]:
        found = list(self._file_mismatches(feed, facts))
        if "detection" in facts.tasks:
            limit = _number(feed.settings, "parser.max_num_instances")
            is_known = not self._foreign_field(facts)
            if is_known or limit is not None:
                found += box_limit_mismatches("parser.max_num_instances", 100 if limit is None else limit, facts)
            found += self._decoder_mismatches(feed, facts) if is_known else ()
        yield from (mismatch._replace(field=f"{feed.name}.{mismatch.field}") for mismatch in found)
        if facts.records and not feed.is_training:
            yield from self._evaluation_mismatches(feed, facts)

    def _file_mismatches(self, feed: Feed, facts: Facts) -> Iterator[Mismatch]:
        if name := feed.settings.get("tfds_name"):
            yield Mismatch("tfds_name", name, "input_path is set too, and only one may be", "''")
        stated = feed.settings.get("file_type", "tfrecord")
        wanted = [_FILE_TYPES.get(compression) for compression in facts.compressions]
        if None in wanted or len(wanted) > 1:
            yield Mismatch("file_type", stated, "no value reads these shards; write all plain, or all with gzip")
        elif wanted and stated != wanted[0]:
            state = "not compressed" if None in facts.compressions else "compressed with gzip"
            yield Mismatch("file_type", stated, f"the shards are {state}", wanted[0])

    def _decoder_mismatches(self, feed: Feed, facts: Facts) -> Iterator[Mismatch]:
        kind = lookup(feed.settings, "decoder.type") or "simple_decoder"
        decoder = f"decoder.{kind}"
        if facts.without_numeric_id and not lookup(feed.settings, f"{decoder}.regenerate_source_id"):
            cause = f"image/source_id is absent or no whole number in {facts.without_numeric_id}"
            yield Mismatch(f"{decoder}.regenerate_source_id", False, cause, True)
        names = lookup(feed.settings, f"{decoder}.attribute_names")
        if isinstance(names, list) and (absent := [name for name in names if str(name) not in facts.attributes]):
            wanted = [name for name in names if name not in absent]
            yield Mismatch(f"{decoder}.attribute_names", names, f"no record has {ATTRIBUTE}{absent[0]}", wanted)
        if kind != "label_map_decoder":
            if any(label is None for label, _ in facts.classes):
                yield Mismatch("decoder.type", kind, "the records give classes by name only", "label_map_decoder")
        elif any(name is None for _, name in facts.classes):
            yield Mismatch("decoder.type", kind, "the records give classes by id only", "simple_decoder")
        elif self.can_try(written := str(lookup(feed.settings, f"{decoder}.label_map") or "")):
            wanted_file = "a .csv file with a row `id,name` for each class, and no header"
            if (ids := self._class_ids(feed)) is None:
                cause = "that is no such list" if self.find_file(written) else "there is no such file"
                yield Mismatch(f"{decoder}.label_map", as_text(written), cause, wanted_file)
            elif unknown := sorted({name for _, name in facts.classes if name and name not in ids}):
                cause = f"that lacks {some_of(map(quoted, unknown))}"
                yield Mismatch(f"{decoder}.label_map", as_text(written), cause, wanted_file)

    def _class_ids(self, feed: Feed) -> dict[str, int] | None:
        """The id of each class name, if the feed reads names and its list can be read."""
        file = self.find_file(str(lookup(feed.settings, "decoder.label_map_decoder.label_map") or ""))
        if lookup(feed.settings, "decoder.type") != "label_map_decoder" or not file or not file.endswith(".csv"):
            return None
        try:
            return {name: int(label) for label, name in csv.reader(storage.read_bytes(file).decode().splitlines())}
        except (ValueError, csv.Error):
            return None

    def _evaluation_mismatches(self, feed: Feed, facts: Facts) -> Iterator[Mismatch]:
        steps, batch = _number(self.settings, "trainer.validation_steps"), _number(feed.settings, "global_batch_size")
        if steps and batch and 0 < steps * batch < facts.records:
            cause = f"batches of {batch} then cover {steps * batch:,} of {plural(facts.records, 'record')}"
            yield Mismatch("trainer.validation_steps", steps, cause, math.ceil(facts.records / batch), "warning")
        written = str(lookup(self.settings, "task.annotation_file") or "")
        if written and self.can_try(written) and (problem := self._truth_problem(self.find_file(written), feed, facts)):
            yield Mismatch(
                "task.annotation_file", as_text(written), problem, "'', which takes the truth from the records"
            )

    def _truth_problem(self, file: str | None, feed: Feed, facts: Facts) -> str | None:
        if file is None:
            return "there is no such file"
        try:
            ids = {image.id for image in msgspec.json.decode(storage.read_bytes(file), type=_Truth).images}
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            return f"that is no COCO file with numbered images ({error})"
        kind = lookup(feed.settings, "decoder.type") or "simple_decoder"
        if lookup(feed.settings, f"decoder.{kind}.regenerate_source_id"):
            return "regenerate_source_id gives the records other ids than it has"
        absent = sorted(facts.source_ids - ids)
        return f"it has no image for the source ids {some_of(absent)}" if absent else None
