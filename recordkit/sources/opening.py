"""Opening the PATHs that are datasets: by the source that detects them, or by the one that a command names."""

from __future__ import annotations

import dataclasses

from recordkit import storage
from recordkit.core.errors import MissingFileError, RecordkitError, StorageError, UsageError
from recordkit.core.sample import Defect, Location
from recordkit.core.shell import command_line, for_terminal
from recordkit.core.text import plural
from recordkit.layout import inventory
from recordkit.layout.discovery import ARRAY_RECORDS, discover, no_input
from recordkit.layout.splits import splits_of_files
from recordkit.layout.unfinished import unfinished_above
from recordkit.parallel import Runner
from recordkit.sources import foreign
from recordkit.sources.catalog import SOURCES, detect, notes_on_others
from recordkit.sources.dataset import ReadOptions, in_image_set
from recordkit.sources.inputs import Inputs
from recordkit.sources.listings import files_in, one_look
from recordkit.sources.source import Source
from recordkit.sources.tables.sources import detect_with
from recordkit.sources.verification import VERIFICATION


def dataset_suffixes() -> frozenset[str]:
    return foreign.SUFFIXES.union(*(source.suffixes for source in SOURCES), [".txt"])


def add_datasets(inputs: Inputs, runner: Runner, options: ReadOptions | None) -> None:
    """Read the PATHs that hold no record files, and name the datasets that gave way to record files."""
    found = inputs.found
    for path in sorted(set(found.with_images) - set(found.others)):
        if options and (detected := detect(path)):
            inputs.notes.append(
                f"{path} also holds a {detected[0][0].title} dataset, which is passed over for its record files."
            )
    for path in found.passed_over:
        if storage.suffix(path) in VERIFICATION.suffixes and detect(path):
            found.passed_over[path] = "as verification pairs (name the file too, and an audit looks for leaks into it)"
    for path in found.others:
        _add_those_at(path, inputs, runner, options)
    if options and options.columns and not any(detect_with(options.columns, path) for path in found.others):
        raise UsageError("--columns is for a CSV whose rows have as many cells as it has names, and none is here")
    inputs.datasets = in_image_set(inputs.datasets, options.image_set if options else None)


def _add_those_at(path: str, inputs: Inputs, runner: Runner, options: ReadOptions | None) -> None:
    detected = detect_with(options.columns, path) if options and options.columns else []
    detected, found = detected or detect(path, options.task if options else None), inputs.found
    if detected and options is None:
        raise UsageError(f"{path} is a {detected[0][0].title} dataset; this command takes shards and .rec files")
    if not detected and not any(storage.contains(path, place.file) for place, _ in found.defects):
        if others := [file for file, reason in found.passed_over.items() if reason == ARRAY_RECORDS]:
            advice = "Have TensorFlow Datasets build it with --file_format=tfrecord"
            raise no_input(path, f". {plural(len(others), 'file')} passed over, {ARRAY_RECORDS}. {advice}")
        raise _nothing_to_read(path, takes_datasets=options is not None)
    found.defects += unfinished_above(path)
    told = {file: source.split_in_name(file) for source, file in detected if storage.is_file(file)}
    splits = splits_of_files(told, [path])
    for source, dataset_path in detected:
        try:
            own = dataclasses.replace(options or ReadOptions(), split=splits.get(dataset_path))
            inputs.datasets.append(dataset := source.open(dataset_path, own, runner))
            inputs.notes += [note for note in dataset.notes if note not in inputs.notes]
        except (StorageError, UsageError):
            raise
        except RecordkitError as error:
            explanation = foreign.explain(dataset_path) if storage.is_file(dataset_path) and not own.columns else None
            if explanation and len(detected) == 1:
                raise UsageError(explanation) from None
            message = explanation or str(error).removeprefix(f"{dataset_path}: ")
            found.defects.append((Location(dataset_path), Defect("annotation-unreadable", message)))
    if inputs.datasets and storage.is_folder(path):
        listing = inputs.datasets[-1].listings[path] = files_in(path)
        if inventory.FILE_NAME not in listing.own:
            inputs.notes += notes_on_others(path, listing, [source for source, _ in detected])
        documents = {file.path for file in listing.values() if storage.suffix(file.path) == ".json"}
        unread = documents - {dataset_path for _, dataset_path in detected}
        for document in unread.difference(*(dataset.left_out for dataset in inputs.datasets)):
            inputs.datasets[-1].left_out[document] = "as JSON that is not read as annotations"


def _nothing_to_read(path: str, takes_datasets: bool) -> RecordkitError:
    explanation = foreign.explain(path)
    if explanation and storage.is_file(path):
        return UsageError(explanation)
    titles = ", ".join(dict.fromkeys(source.title for source in SOURCES))
    nor = f", nor a dataset that we read ({titles})" if takes_datasets else ""
    return no_input(storage.as_given(path), f"{nor}. {explanation}" if explanation else nor)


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
