"""`recordkit convert`, and the commands that name its source or its target for it."""

from __future__ import annotations

from collections.abc import Callable

from recordkit import storage
from recordkit.commands.command import OUTPUT, PATHS, Argument, command, read_options, runner_for
from recordkit.core.errors import MissingFileError, UsageError
from recordkit.core.report import Report
from recordkit.engine.convert import run_conversion
from recordkit.layout.packs import find_pack, packs_in
from recordkit.options.option import Option, Settings
from recordkit.options.shared import IMAGE_SET, IMAGES, OVERWRITE, RAY
from recordkit.parallel import Runner
from recordkit.sources.class_folders import CLASS_FOLDERS
from recordkit.sources.coco import COCO
from recordkit.sources.dataset import Dataset, ReadOptions
from recordkit.sources.image_list import IMAGE_LIST
from recordkit.sources.inputs import Inputs, gather
from recordkit.sources.pack import read_pack
from recordkit.sources.source import Source
from recordkit.sources.voc import VOC
from recordkit.sources.yolo import YOLO
from recordkit.targets.catalog import TARGETS
from recordkit.targets.files.coco import CocoFiles
from recordkit.targets.files.folders import ClassFolderFiles
from recordkit.targets.rec import Pack
from recordkit.targets.rec.class_ids import samples_of
from recordkit.targets.shards import Shards
from recordkit.targets.target import Target

TO: Option[str | None] = Option(
    "to",
    str,
    None,
    "The format to write; by default rec if OUT ends in .rec, else tfrecord.",
    choices=lambda: [target.name for target in TARGETS],
)
_TARGET_OPTIONS = list(dict.fromkeys(option for target in TARGETS for option in target.options))


@command(
    [Argument("inputs", "INPUT...", "Datasets, shards or packs.", is_repeated=True), OUTPUT],
    [TO, IMAGES, IMAGE_SET, *_TARGET_OPTIONS, RAY],
)
def convert(inputs: storage.Paths, output: storage.PathLike, settings: Settings) -> Report:
    """Convert a dataset to another format, checking every example.

    If nothing is published, RecordkitError is raised with its `report`.
    """
    name = settings[TO] or (Pack if storage.suffix(storage.as_path(output)) == ".rec" else Shards).name
    target = next(target for target in TARGETS if target.name == name)
    for option in _TARGET_OPTIONS:
        if option not in target.options and settings.is_changed(option):
            raise UsageError(f"{option.flag} does not apply to --to {name}")
    return _convert("convert", lambda runner: gather(inputs, runner, read_options(settings)), output, target, settings)


@command(
    [Argument("annotations", "ANNOTATIONS.json", "The COCO annotation file."), OUTPUT], [IMAGES, *Shards.options, RAY]
)
def coco2tfrecord(annotations: storage.PathLike, output: storage.PathLike, settings: Settings) -> Report:
    """Convert a COCO dataset to checked TFRecord shards.

    If nothing is published, RecordkitError is raised with its `report`.
    """
    return _to_shards(COCO, annotations, output, settings)


@command([Argument("dataset", "DIR", "The dataset's folder."), OUTPUT], [IMAGES, IMAGE_SET, *Shards.options, RAY])
def voc2tfrecord(dataset: storage.PathLike, output: storage.PathLike, settings: Settings) -> Report:
    """Convert a Pascal VOC dataset to checked TFRecord shards.

    If nothing is published, RecordkitError is raised with its `report`.
    """
    return _to_shards(VOC, dataset, output, settings)


@command(
    [Argument("dataset", "DATA.yaml|DIR", "The dataset's description or its folder."), OUTPUT],
    [IMAGES, IMAGE_SET, *Shards.options, RAY],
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
    [IMAGES, *Pack.options],
)
def pack(sources: storage.Paths, output: storage.PathLike, settings: Settings) -> Report:
    """Pack checked images as a .rec and .idx.

    If nothing is published, RecordkitError is raised with its `report`.
    """
    paths = storage.as_list(sources)
    Pack.folder_of(storage.as_path(output))  # A wrong name is refused before a large source is read.

    def read(runner: Runner) -> Inputs:
        return Inputs(paths, datasets=[_read_labelled(path, read_options(settings), runner) for path in paths])

    return _convert("pack", read, output, Pack, settings)


@command([PATHS, OUTPUT], [OVERWRITE])
def export(paths: storage.Paths, output: storage.PathLike, settings: Settings) -> Report:
    """Write records back as COCO JSON and images, or as class folders.

    Images are copied byte for byte. `ok` is False if a record or an object had to be left out.
    """
    report = Report("export")
    with runner_for(settings) as runner:
        inputs = gather(paths, runner)
        target = CocoFiles if any(schema.is_detection for schema in inputs.schemas.values()) else ClassFolderFiles
        run_conversion(report, inputs, storage.as_path(output), target, settings, runner)
    report.ok = not report.findings.total("error")
    return report


def _convert(
    name: str, read: Callable[[Runner], Inputs], output: storage.PathLike, target: type[Target], settings: Settings
) -> Report:
    report = Report(name)
    with runner_for(settings) as runner:
        runner.start_workers()
        run_conversion(report, read(runner), storage.as_path(output), target, settings, runner)
    return report


def _to_shards(source: Source, dataset: storage.PathLike, output: storage.PathLike, settings: Settings) -> Report:
    path = storage.as_path(dataset)

    def read(runner: Runner) -> Inputs:
        runner.share(*(p for p in (path, settings[IMAGES]) if p and (storage.is_file(p) or storage.is_folder(p))))
        opened = source.open(path, read_options(settings), runner)
        return Inputs([path], datasets=[opened], notes=opened.notes)

    return _convert(f"{source.name}2tfrecord", read, output, Shards, settings)


def _read_labelled(path: str, options: ReadOptions, runner: Runner) -> Dataset:
    """To `pack`, a folder means its class folders if it has any images, and else its pack."""
    if storage.is_folder(path):
        if samples_of(dataset := CLASS_FOLDERS.open(path, options, runner)):
            return dataset
        if not packs_in(path):
            raise MissingFileError(f"{path}: no image is there")
    elif storage.suffix(path) in (*IMAGE_LIST.suffixes, ".txt"):
        return IMAGE_LIST.open(path, options, runner)
    return read_pack(find_pack(path))
