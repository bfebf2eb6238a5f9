"""Reading the input of a command that names its format, such as `coco2tfrecord`."""

from __future__ import annotations

from collections.abc import Sequence

from recordkit import storage
from recordkit.core.errors import MissingFileError, RecordkitError, StorageError, UsageError
from recordkit.core.shell import command_line, for_terminal
from recordkit.layout.discovery import discover
from recordkit.layout.packs import find_pack, packs_in
from recordkit.parallel import Runner
from recordkit.schemas.recognition import schema_of
from recordkit.sources import foreign
from recordkit.sources.catalog import detect
from recordkit.sources.class_folders import CLASS_FOLDERS
from recordkit.sources.dataset import ReadOptions
from recordkit.sources.image_list import IMAGE_LIST
from recordkit.sources.inputs import Inputs, gather
from recordkit.sources.listings import one_look
from recordkit.sources.source import Source


@one_look()
def gather_as(source: Source, path: str, options: ReadOptions, runner: Runner, output: str = "OUT") -> Inputs:
    """If the path holds something else, the error names that, and the command that converts it."""
    runner.share(*(p for p in (path, options.images) if p and storage.exists(p)))
    try:
        dataset = source.open(path, options, runner)
    except RecordkitError as error:
        is_about_the_input = isinstance(error, MissingFileError) or not isinstance(error, StorageError)
        if is_about_the_input and (advice := _what_else(source, path, output)):
            # The first complaint helps with a folder, which may hold both. With a file it is only noise.
            raise UsageError(f"{str(error).rstrip('.')}. {advice}" if storage.is_folder(path) else advice) from None
        raise
    has_objects = any(sample.objects is not None for sample in dataset.samples())
    if not has_objects and (advice := _what_else(source, path, output)):
        raise UsageError(advice)
    return Inputs([path], datasets=[dataset], notes=dataset.notes)


def gather_for_pack(paths: Sequence[str], options: ReadOptions, runner: Runner) -> Inputs:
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


def _what_else(source: Source, path: str, output: str) -> str | None:
    folder = storage.as_folder(path)
    is_file = storage.is_file(folder)
    if not (is_file or storage.is_folder(folder)):
        return None
    if is_file and (explanation := foreign.explain(folder)):
        return explanation
    command = for_terminal(command_line("convert", [path], "-o", output))
    detected = detect(folder)
    # Some JSON of other tools is enough like COCO's to be taken for it.
    explanations = [foreign.explain(found) for _, found in detected if storage.is_file(found)]
    if explanations and all(explanations):
        return explanations[0]
    if any(kind is source for kind, _ in detected):
        return None
    if records := [file for file in discover(path).files if not file.defect]:
        return f"{path} holds {'RecordIO' if records[0].is_recordio else 'TFRecord'} data. This converts it: {command}"
    if detected:
        return f"{path} is a {detected[0][0].title} dataset, not {source.title}. This converts it: {command}"
    return foreign.explain(folder)
