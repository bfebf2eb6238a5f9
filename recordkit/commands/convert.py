"""`recordkit convert`, and the commands that name its source or its target for it."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from recordkit import storage
from recordkit.commands.command import OUTPUT, PATHS, Argument, command, read_options, runner_for
from recordkit.core.errors import MissingFileError, UsageError
from recordkit.engine.choosing import Preset, choose
from recordkit.engine.choosing.options import (
    CHOOSING,
    CLASSES,
    EXCLUDE_CLASSES,
    MAX_CLASSES,
    MIN_PER_CLASS,
    RENUMBER,
    SAME_CLASSES,
    TASK,
)
from recordkit.engine.convert import run_conversion
from recordkit.layout.packs import find_pack, packs_in
from recordkit.options.option import Option, Settings, choice_option
from recordkit.options.shared import (
    COLUMNS,
    FAST,
    IMAGE_SET,
    IMAGES,
    KEEP_EMPTY,
    KEEP_UNLABELLED,
    KEYPOINTS,
    MASKS,
    MAX_LOSS,
    NEAR_DUPLICATES,
    OVERWRITE,
    RAY,
    RESUME,
    SEED,
    STRICT,
)
from recordkit.parallel import Runner
from recordkit.reports.report import Report
from recordkit.rules.boxes.readings import BOX_READING
from recordkit.schemas.recognition import schema_of
from recordkit.sources.class_folders import CLASS_FOLDERS
from recordkit.sources.coco import COCO
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.gathering import gather
from recordkit.sources.image_list import IMAGE_LIST
from recordkit.sources.inputs import Inputs
from recordkit.sources.opening import gather_as
from recordkit.sources.source import Source
from recordkit.sources.voc import VOC
from recordkit.sources.yolo import YOLO
from recordkit.targets.catalog import TARGETS, target_named_by
from recordkit.targets.checks import EXIF, IMAGE_OPTIONS, MAX_SIDE, MIN_BOX_SIZE
from recordkit.targets.files.export import export_target
from recordkit.targets.options import (
    COMPRESSION,
    DETECTION_SCHEMA,
    LABEL_MAP,
    POOL,
    RENAME,
    SHARDS,
    SHUFFLE,
    TEST_FRACTION,
    VAL_BY,
    VAL_FRACTION,
)
from recordkit.targets.rec import LAYOUT, JoinedPack
from recordkit.targets.shards import Shards
from recordkit.targets.split_names import NAME
from recordkit.targets.target import Target
from recordkit.targets.tfds import target_for_shards

TO = choice_option(
    "to",
    "The format to write; by default rec, parquet or pairs if OUT ends in .rec, .parquet or .bin, else tfrecord.",
    lambda: [target.name for target in TARGETS],
    topic="output",
)
_PACK_SHUFFLE = Option("shuffle", bool, False, "Shuffle the images, as DALI needs them.", topic="arranging")
_SUFFIXES_OF_FILES = (".bin", ".json", ".parquet", ".rec", ".record", ".tfrecord", ".tfrecords", ".yaml", ".zip")
_CHOOSING_CLASSES = (CLASSES, EXCLUDE_CLASSES, MIN_PER_CLASS, MAX_CLASSES)
_CHECKING = (FAST, STRICT, MAX_LOSS, OVERWRITE)
_NEAR_DUPLICATES = dataclasses.replace(
    NEAR_DUPLICATES,
    help="With --val-fraction or --test-fraction, also keep resized and re-saved copies of an image in one split.",
    topic="arranging",
)
_ARRANGING = (POOL, VAL_FRACTION, TEST_FRACTION, VAL_BY, _NEAR_DUPLICATES, SHUFFLE, SEED, SAME_CLASSES)
_OF_EVERY_TARGET = (
    IMAGES,
    COLUMNS,
    TO,
    TASK,
    IMAGE_SET,
    *CHOOSING,
    MIN_BOX_SIZE,
    BOX_READING,
    KEEP_EMPTY,
    KEEP_UNLABELLED,
    *_ARRANGING,
    *IMAGE_OPTIONS,
    *_CHECKING,
    RAY,
)
_OF_SOME_TARGETS = [option for target in TARGETS for option in target.options if option not in _OF_EVERY_TARGET]
_OF_CONVERTERS: tuple[Option[Any], ...] = (
    *(NAME, SHARDS, DETECTION_SCHEMA, LABEL_MAP, MASKS, KEYPOINTS, KEEP_EMPTY, MAX_SIDE, EXIF, VAL_FRACTION),
    BOX_READING,
    *(TEST_FRACTION, POOL, KEEP_UNLABELLED, _NEAR_DUPLICATES, COMPRESSION, SEED, RENAME, *_CHECKING, RESUME, RAY),
)


@command(
    [Argument("inputs", "INPUT...", "Datasets, shards or packs.", is_repeated=True), OUTPUT],
    [*_OF_EVERY_TARGET, *_OF_SOME_TARGETS],
)
def convert(inputs: storage.Paths, output: storage.PathLike, settings: Settings) -> Report:
    """Convert, filter, split, merge or shuffle datasets, checking every example.

    If nothing is published, RecordkitError is raised with its `report`.
    """
    suffix = storage.suffix(storage.as_path(output))
    name = settings[TO] or (target_named_by(storage.as_path(output)) or Shards).name
    target = next(target for target in TARGETS if target.name == name)
    for option in _OF_SOME_TARGETS:
        if option not in target.options and settings.is_changed(option):
            raise UsageError(f"{option.flag} does not apply to --to {name}")
    asked = read_options(settings)
    # Polygons are drawn into class masks.
    asked = dataclasses.replace(asked, masks=asked.masks or asked.task == "segmentation")

    read = functools.partial(gather, inputs, options=target.read_options(asked))
    pick = functools.partial(target_for_shards, settings, storage.as_path(output))
    report = _convert("convert", read, output, pick if target is Shards else target, settings)
    if suffix in _SUFFIXES_OF_FILES and suffix != target.suffix:
        report.notes.append(f"{storage.as_path(output)} is a folder, though it is named like a file.")
    leaves_gaps = any(map(settings.is_changed, _CHOOSING_CLASSES)) and not settings[RENUMBER]
    if leaves_gaps and report.details.get("num_classes"):
        report.notes.append("The classes keep their ids, and num_classes counts any gaps; --renumber closes them.")
    return report


@command(
    [Argument("annotations", "ANNOTATIONS.json|DIR", "The COCO annotation file, or a folder of splits."), OUTPUT],
    [IMAGES, *_OF_CONVERTERS],
)
def coco2tfrecord(annotations: storage.PathLike, output: storage.PathLike, settings: Settings) -> Report:
    """Convert a COCO dataset to checked TFRecord shards.

    If nothing is published, RecordkitError is raised with its `report`.
    """
    return _to_shards(COCO, annotations, output, settings)


@command([Argument("dataset", "DIR", "The dataset's folder."), OUTPUT], [IMAGES, IMAGE_SET, *_OF_CONVERTERS])
def voc2tfrecord(dataset: storage.PathLike, output: storage.PathLike, settings: Settings) -> Report:
    """Convert a Pascal VOC dataset to checked TFRecord shards.

    If nothing is published, RecordkitError is raised with its `report`.
    """
    return _to_shards(VOC, dataset, output, settings)


@command(
    [Argument("dataset", "DATA.yaml|DIR", "The dataset's data.yaml, obj.data or folder."), OUTPUT],
    [IMAGES, IMAGE_SET, *_OF_CONVERTERS],
)
def yolo2tfrecord(dataset: storage.PathLike, output: storage.PathLike, settings: Settings) -> Report:
    """Convert a YOLO dataset to checked TFRecord shards.

    If nothing is published, RecordkitError is raised with its `report`.
    """
    return _to_shards(YOLO, dataset, output, settings)


@command(
    [
        Argument("sources", "SOURCE...", "Folders of class folders, .lst or .rec files.", is_repeated=True),
        OUTPUT._replace(metavar="OUT/train.rec", help="The .rec to write."),
    ],
    [IMAGES, LAYOUT, _PACK_SHUFFLE, SEED, *_CHECKING],
)
def pack(sources: storage.Paths, output: storage.PathLike, settings: Settings) -> Report:
    """Pack checked images as a .rec and .idx.

    If nothing is published, RecordkitError is raised with its `report`.
    """
    paths = storage.as_list(sources)
    if storage.suffix(storage.as_path(output)) != ".rec":
        raise UsageError(f"the output must be named like {storage.join(storage.as_path(output), 'train.rec')}")
    settings = settings.with_value(_PACK_SHUFFLE, settings[_PACK_SHUFFLE])  # Its default is not that of `convert`.
    read = functools.partial(_gather_for_pack, paths, read_options(settings))
    return _convert("pack", read, output, JoinedPack, settings, Preset(joins_inputs=True))


@command([PATHS, OUTPUT], [OVERWRITE])
def export(paths: storage.Paths, output: storage.PathLike, settings: Settings) -> Report:
    """Unpack records unchanged, as COCO, class folders, or images with masks.

    Images are copied byte for byte. `ok` is False if a record or an object had to be left out.
    """
    report = _convert(
        "export", functools.partial(gather, paths), output, export_target, settings, Preset(as_found=True)
    )
    report.ok = not report.findings.total("error")
    return report


def _to_shards(source: Source, dataset: storage.PathLike, output: storage.PathLike, settings: Settings) -> Report:
    path, options = storage.as_path(dataset), read_options(settings)
    read = functools.partial(gather_as, source, path, options, output=storage.as_path(output))
    return _convert(f"{source.name}2tfrecord", read, output, Shards, settings, Preset(checks_renames=False))


def _convert(
    name: str,
    read: Callable[[Runner], Inputs],
    output: storage.PathLike,
    target: type[Target] | Callable[[Inputs], type[Target]],
    settings: Settings,
    preset: Preset = Preset(),  # noqa: B008
) -> Report:
    """Every command here comes down to this. `target` may be a function that picks one for the inputs."""
    report = Report(name)
    with runner_for(settings) as runner:
        runner.start_workers()
        inputs = read(runner)
        kind = target if isinstance(target, type) else target(inputs)
        plan = choose(inputs, kind, settings, runner, report, preset)
        run_conversion(report, plan, storage.as_path(output), kind, settings, runner)
    return report


def _gather_for_pack(paths: Sequence[str], options: ReadOptions, runner: Runner) -> Inputs:
    """To `pack`, a folder means its class folders if it has any images, and else its pack."""
    datasets, packs = [], []
    for path in map(storage.as_folder, paths):
        if storage.is_folder(path):
            if any((dataset := CLASS_FOLDERS.open(path, options, runner)).splits.values()):
                datasets.append(dataset)
                continue
            if not packs_in(path):
                raise MissingFileError(f"{path}: no image is there")
        if storage.suffix(path) in (*IMAGE_LIST.suffixes, ".txt") and not storage.is_folder(path):
            datasets.append(IMAGE_LIST.open(path, options, runner))
        elif schema_of(file := find_pack(path)).has_images:
            packs.append(file.path)
        else:
            raise UsageError(f"{path} is not a pack of images; a SOURCE is a folder of class folders, a .lst or a .rec")
    inputs = gather(packs, runner) if packs else Inputs([])
    inputs.paths, inputs.datasets = list(paths), datasets
    return inputs
