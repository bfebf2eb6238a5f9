"""The part of `audit` that turns `--trainer`, `--config` and `--label-map` into a policy, and reports on them."""

from __future__ import annotations

import dataclasses

from recordkit import storage
from recordkit.containers.files import RecordFile
from recordkit.core.errors import RecordkitError, StorageError, UsageError
from recordkit.core.report import ReportFields
from recordkit.core.text import some_of
from recordkit.engine.trainer_view import label_map_files
from recordkit.layout.given_labels import read_given
from recordkit.layout.labelmap import LabelMap
from recordkit.options.option import path_option
from recordkit.parallel import Runner
from recordkit.rules.config import rule as config_rule
from recordkit.rules.policy import Policy
from recordkit.rules.trainers.catalog import Trainer, trainer_named
from recordkit.rules.trainers.input_code import LabelMapInvalid
from recordkit.schemas.schema import Schema
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.gathering import gather
from recordkit.sources.inputs import Inputs

CONFIG = path_option(
    "config",
    "Compare a pipeline.config or Model Garden's YAML with the data. Without a PATH, audit its inputs.",
    topic="training setup",
)


def with_trainer(
    policy: Policy,
    paths: storage.Paths | None,
    name: str | None,
    config_file: str | None,
    labels: str | LabelMap | None,
) -> Policy:
    """The policy with its trainer, its config and its label map. A config says which trainer it is for."""
    if paths is None and not config_file:
        raise UsageError("name a PATH to audit, or a --config whose inputs to audit")
    trainer, config = trainer_named(name), None
    files = [labels] if isinstance(labels, str) else []
    if config_file:
        is_local_copy = paths is not None and not any(map(storage.is_remote, [config_file, *storage.as_list(paths)]))
        config = config_rule.read_config(config_file, may_go_online=not is_local_copy)
        if name not in (None, config.trainer.name):
            raise UsageError(f"{config_file} is for {config.trainer.title}; leave out --trainer {name}")
        trainer, files = config.trainer, files + config.label_map_files()
    given = labels or next(iter(files), None)
    try:
        label_map = None if given is None else read_given(given)
    except RecordkitError as error:
        is_judged = trainer and trainer.reads_label_map and isinstance(given, str) and storage.is_file(given)
        if isinstance(error, StorageError) or not is_judged:
            raise
        label_map = None  # The audit reports what is wrong with it.
    return dataclasses.replace(
        policy, trainer=trainer, config=config, label_map=label_map, label_map_files=tuple(files)
    )


def gather_for_trainer(paths: storage.Paths | None, policy: Policy, runner: Runner, options: ReadOptions) -> Inputs:
    config, trainer = policy.config, policy.trainer
    if paths is None and config and not config.input_paths:
        if not any(feed.patterns for feed in config.feeds):
            raise UsageError(f"{config.path} names no input files; name a PATH to audit")
        return Inputs([config.path])
    inputs = gather(config.input_paths if config and paths is None else paths or [], runner, options)
    if config and not inputs.files:
        raise UsageError(f"{config.path} describes TFRecord shards; convert the dataset, and audit those")
    sources = {dataset.source for dataset in inputs.datasets}
    if trainer and trainer.source and (sources or inputs.files) and trainer.source not in sources:
        kind = trainer.source.upper()
        raise UsageError(f"{trainer.title} reads {kind} datasets, and this is none; leave out --trainer")
    return inputs


def describe_trainer(report: ReportFields, inputs: Inputs, policy: Policy) -> None:
    """Add what was and was not checked for the trainer, and the kinds of data that the rules' texts are worded for."""
    report.details["data_kinds"] = _kinds(inputs, policy)
    if policy.config:
        report.notes += policy.config.notes
    if (trainer := policy.trainer) is None:
        return
    if unfit := [file.path for file in inputs.files if not _can_read(trainer, file, inputs.schemas[file.path])]:
        kinds = " or ".join(trainer.tasks)
        report.notes.append(
            f"--trainer {trainer.name} stands for TFRecord shards for {kinds}, and these are none, so it is not known "
            f"that {trainer.title} reads them: {some_of(unfit, shown=3)}."
        )
    elif trainer.reads_label_map and not label_map_files(inputs, policy):
        report.checked.pop(LabelMapInvalid.name, None)
        report.not_checked.append("The label map's file, since none is beside the shards; name it with --label-map.")


def _can_read(trainer: Trainer, file: RecordFile, schema: Schema) -> bool:
    """A file that cannot be read at all has its finding, and a trainer of source datasets reads no record file."""
    return bool(file.defect or trainer.source) or (file.format == "tfrecord" and schema.task in trainer.tasks)


def _kinds(inputs: Inputs, policy: Policy) -> list[str]:
    """What is true of all the inputs, the most specific first."""
    schemas = [(inputs.schemas[file.path], file.format) for file in inputs.readable_files]
    each: list[tuple[str | None, ...]] = [(schema.name, form, schema.task) for schema, form in schemas]
    each = each or [(file.format,) for file in inputs.files if file.format == "parquet"]
    each += [(dataset.source, "source", dataset.task) for dataset in inputs.datasets]
    shared = [kind for kind in each[0] if kind and all(kind in other for other in each)] if each else []
    return list(dict.fromkeys([*([policy.trainer.name] if policy.trainer else []), *shared]))
